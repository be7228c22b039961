"""LaTeX's tokens, and the macros that a paper defines above its program."""

from __future__ import annotations

import re
from itertools import islice
from typing import NamedTuple

from crasp.base.text import shortened
from crasp.language.diagnostics import Diagnostic, Span

# A % is a comment, except in a remainder such as i % 2.
_TOKEN = re.compile(
    r"""(?P<remainder>(?:(?<=[\w)])|(?<=[\w)][ ]))%(?=[ ]*[0-9]+[ ]*(?:[=!<>)$]|\\[nlg]e|\n|\Z)))
    | %[^\n]* | //[^\n]* | \\[A-Za-z]+ | \\[\s\S] | \$\$ | :=
    | "(?:[^"\\\n]|\\["\\])*" | [^\W_]+ | [^\S\n]+ | [\s\S]""",
    re.VERBOSE,
)
_USE = 10  # tokens that each use of a macro counts for, so that an endless one is soon stopped
_DEFINING = {
    "\\newcommand", "\\renewcommand", "\\providecommand", "\\DeclareRobustCommand",
    "\\DeclareMathOperator", "\\def",
}  # fmt: skip


class Bit(NamedTuple):
    """A token. A run of letters and digits is one."""

    text: str
    start: int
    end: int

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


class Bits:
    """Tokens that are yet to be read."""

    def __init__(self, bits: list[Bit]) -> None:
        self.stack = bits[::-1]

    def peek(self) -> str:
        """The text of the next token that is not white space."""
        return next((bit.text for bit in reversed(self.stack) if not bit.text.isspace()), "")

    def take(self) -> Bit:
        while (bit := self.stack.pop()).text.isspace():
            pass
        return bit

    def accept(self, text: str) -> bool:
        return self.peek() == text and bool(self.take())

    def argument(self, user: Bit, whole_word: bool = False) -> list[Bit]:
        """What is in braces, or else one token. TeX takes one letter of a word."""
        if self.peek() in ("", "}"):
            raise Diagnostic(user.span, f"{shortened(user.text)} lacks an argument")
        text, start, end = first = self.take()
        if text == "{":
            return self.until("}", first)
        if whole_word or not text[1:].isalnum() or not text[0].isalnum():
            return [first]
        self.stack.append(Bit(text[1:], min(start + 1, end - 1), end))
        return [Bit(text[0], start, start + 1)]

    def optional(self) -> list[Bit] | None:
        """What is in square brackets, if they come at once."""
        return self.until("]", self.take()) if self.stack and self.stack[-1].text == "[" else None

    def until(self, closer: str, opener: Bit) -> list[Bit]:
        inside, depth = list[Bit](), 0
        while self.stack:
            if (bit := self.stack.pop()).text == closer and not depth:
                return inside
            depth += (bit.text == "{") - (bit.text == "}")
            inside.append(bit)
        message = f"this {shortened(opener.text)} is never closed"
        raise Diagnostic(opener.span, message, f"add the matching {closer}")


class _Macro(NamedTuple):
    parameters: int
    default: list[Bit] | None  # of the first, if it is optional
    body: list[Bit]


def expanded(text: str, limit: int) -> list[Bit]:
    """The tokens, with the paper's macros written out. A body takes the place of its use."""
    found = ((x[0], *x.span()) for x in _TOKEN.finditer(text) if x[0][0] != "%" or x["remainder"])
    bits, macros, done = Bits([Bit(*x) for x in islice(found, limit + 1)]), dict[str, _Macro](), []
    room = limit - len(bits.stack)
    while bits.stack:
        bit = bits.stack.pop()
        if room < 0:
            hint = "a macro may be using itself" if macros else ""
            raise Diagnostic(bit.span, f"the LaTeX has over {limit:,} tokens, the limit", hint)
        if bit.text in _DEFINING:
            name, macro = _definition(bit, bits)
            macros[name] = macro
        elif bit.text in macros:
            written = _use(bit, macros[bit.text], bits, room)
            bits.stack += reversed(written)
            room -= len(written) + _USE
        else:
            done.append(bit)
    return done


def _definition(command: Bit, bits: Bits) -> tuple[str, _Macro]:
    bits.accept("*")
    name = "".join(bit.text for bit in bits.argument(command)).strip()
    count, default = "0", None
    if command.text == "\\def":
        while bits.accept("#"):
            count = bits.argument(command)[0].text
    elif bits.peek() == "[":
        count = "".join(bit.text for bit in bits.until("]", bits.take())).strip()
        default = bits.optional()
    if (
        not re.fullmatch(r"\\([A-Za-z]+|.)", name)
        or not re.fullmatch("[0-9]", count)
        or (command.text == "\\def" and bits.peek() != "{")
    ):
        hint = "only simple macros are read, such as \\newcommand{\\both}[2]{#1 \\land #2}"
        raise Diagnostic(command.span, "cannot read this macro's definition", hint)
    body = bits.argument(command)
    if command.text == "\\DeclareMathOperator":
        body = [
            *(command._replace(text=x) for x in ("\\mathrm", "{")),
            *body,
            command._replace(text="}"),
        ]
    return name, _Macro(int(count), default, body)


def _use(use: Bit, macro: _Macro, bits: Bits, room: int) -> list[Bit]:
    arguments = []
    if macro.default is not None:
        given = bits.optional()
        arguments.append(
            [use._replace(text=x.text) for x in macro.default] if given is None else given
        )
    arguments += [bits.argument(use) for _ in range(macro.parameters - len(arguments))]
    written, body = list[Bit](), iter(macro.body)
    for bit in body:
        text = next(body, bit).text if bit.text == "#" else bit.text
        if bit.text == "#" and text[0] in "123456789"[: len(arguments)]:
            written += arguments[int(text[0]) - 1]
            text = text[1:]
        elif bit.text == "#":
            raise Diagnostic(bit.span, f"{use.text} has no such parameter", "a count is \\#")
        written += [use._replace(text=text)] * bool(text)
        if len(written) > room:
            break
    return written
