"""Faults at a place in the source, and the one renderer for them."""

from __future__ import annotations

from dataclasses import dataclass

from lark import Token

from crasp.base.text import visible, width

_CONTEXT = 80  # characters shown on either side of a fault in a long line


@dataclass(frozen=True)
class Span:
    """Offsets into the source."""

    start: int
    end: int

    @staticmethod
    def of(token: Token) -> Span:
        assert token.start_pos is not None
        assert token.end_pos is not None
        return Span(token.start_pos, token.end_pos)

    def to(self, last: Span) -> Span:
        return Span(self.start, last.end)


class Diagnostic(Exception):
    def __init__(self, where: Span | Token, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.span = where if isinstance(where, Span) else Span.of(where)
        self.message, self.hint = message, hint

    def render(self, source: str, filename: str) -> str:
        start = self.span.start
        line = source.count("\n", 0, start) + 1
        before = source[source.rfind("\n", 0, start) + 1 : start]
        after = source[start : start + _CONTEXT + 1].partition("\n")[0]
        lead = _shown(before if len(before) <= _CONTEXT else "…" + before[-_CONTEXT:])
        rest = _shown(after if len(after) <= _CONTEXT else after[:_CONTEXT] + "…")
        carets = "^" * max(1, width(_shown(after[: self.span.end - start])))
        gutter = " " * len(str(line))
        lines = [
            f"{visible(filename)}:{line}:{len(before) + 1}: {visible(self.message)}",
            f"  {line} | {lead}{rest}",
            f"  {gutter} | {' ' * width(lead)}{carets}",
            *(f"  {visible(hint)}" for hint in self.hint.splitlines()),
        ]
        return "\n".join(lines)


def _shown(code: str) -> str:
    return visible("".join(" " if c.isspace() else c for c in code))
