"""Faults at a place in the source, and the one renderer for them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from lark import Token

from crasp.base.errors import Place, ProgramError
from crasp.base.text import visible, width

_CONTEXT = 80  # characters shown on either side of a fault in a long line


class Span(NamedTuple):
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


@dataclass(frozen=True)
class Source:
    """The text that is parsed. If that was made from `pasted` text, it is in pieces.

    A piece begins at one of `offsets`, and came from the span of the same index in `origins`.
    """

    text: str
    pasted: str | None = None
    offsets: Sequence[int] = ()
    origins: Sequence[Span] = ()

    def _origin(self, span: Span) -> Span:
        if not self.origins:
            return span
        first, last = (
            self.origins[max(bisect_right(self.offsets, x) - 1, 0)]
            for x in (span.start, max(span.end - 1, span.start))
        )
        return Span(first.start, max(first.end, last.end))

    @cached_property
    def _starts(self) -> list[int]:
        """Of each line, and of the one after the last."""
        lengths = (len(line) + 1 for line in (self.pasted or self.text).split("\n"))
        return [0, *accumulate(lengths)]

    def _place(self, span: Span) -> Place:
        start, end = self._origin(span)
        line = min(bisect_right(self._starts, start), len(self._starts) - 1)
        length = min(end, self._starts[line] - 1) - start
        return Place(line, start - self._starts[line - 1] + 1, max(length, 1))

    def line(self, token: Token) -> int:
        return self._place(Span.of(token)).line

    def error(
        self, faults: Sequence[Diagnostic], filename: str, kind: type[ProgramError] = ProgramError
    ) -> ProgramError:
        error = kind("\n".join(self._render(fault, filename) for fault in faults))
        error.places = tuple(self._place(fault.span) for fault in faults)
        return error

    def _render(self, fault: Diagnostic, filename: str) -> str:
        source, span = self.pasted or self.text, self._origin(fault.span)
        start, (line, column, _) = span.start, self._place(fault.span)
        before = source[start - column + 1 : start]
        after = source[start : start + _CONTEXT + 1].partition("\n")[0]
        lead = _shown(before if len(before) <= _CONTEXT else "…" + before[-_CONTEXT:])
        rest = _shown(after if len(after) <= _CONTEXT else after[:_CONTEXT] + "…")
        carets = "^" * max(1, width(_shown(after[: span.end - start])))
        gutter = " " * len(str(line))
        lines = [
            f"{visible(filename)}:{line}:{len(before) + 1}: {visible(fault.message)}",
            f"  {line} | {lead}{rest}",
            f"  {gutter} | {' ' * width(lead)}{carets}",
            *(f"  {visible(hint)}" for hint in fault.hint.splitlines()),
        ]
        return "\n".join(lines)


def _shown(code: str) -> str:
    return visible("".join(" " if c.isspace() else c for c in code))
