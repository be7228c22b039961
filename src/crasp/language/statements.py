"""A statement's tokens, parsing them with the grammar, and what to say when that fails."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from crasp.base.deadline import check_time
from crasp.base.text import shortened
from crasp.language.diagnostics import Diagnostic, Span
from crasp.language.names import plain_name

_CLOSERS = {"LPAR": "RPAR", "BACK": "RPAR", "LSQB": "RSQB"}
KEYWORDS = {"alphabet", "if", "else", "min", "max", "true", "false", "not", "and", "or"}
RANGES = "ranges look like [j <= i], [j < i], [j = i - 2] or [i - 5 <= j <= i - 1]"
_STRAY_HINTS = {
    '"': "this quotation mark is never closed",
    "^": "C-RASP has no powers, and a periodic predicate looks like MOD_2^0",
    "/": "C-RASP has no division, and comments start with //",
    ".": "numbers are integers",
    "\0": "the file may be UTF-16; save it as UTF-8",
    **dict.fromkeys("'`‘’“”", 'write a symbol in straight double quotes, as in "a"'),
}


@cache
def _grammar() -> Lark:
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", start=["statement", "between"])


def lex(text: str) -> Iterator[Token]:
    return _grammar().lex(text)


def is_name(text: str) -> bool:
    return [(token.type, token.value) for token in lex(text)] == [("NAME", text)]


@dataclass
class Statement:
    """The tokens of one definition or alphabet line, and the comments that go with it.

    `above` has an empty string for each run of blank lines. It is `temporal` if it has a count in
    the temporal logic's form.
    """

    tokens: list[Token] = field(default_factory=list)
    above: list[str] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)
    temporal: bool = False
    fault: Diagnostic | None = None

    @cached_property
    def name(self) -> str | None:
        """None unless it defines just one name."""
        first = self.tokens[0]
        return plain_name(first.value) if first.type == "NAME" and not self.is_family else None

    @cached_property
    def is_family(self) -> bool:
        last = next((x for x in reversed(self.tokens) if x.type in ("FOR", "RPAR")), None)
        return last is not None and last.type == "FOR"

    @property
    def is_mode(self) -> bool:
        return self.tokens == ["#", "cstar"]

    @property
    def is_alphabet(self) -> bool:
        return self.tokens[0].type in ("_ALPHABET", "_HEADER")

    def parse(self) -> Tree[Token]:
        if self.fault:
            raise self.fault
        parser: Any = _grammar().parse_interactive(start="statement")
        opened: list[Token] = []
        for index, token in enumerate(self.tokens):
            check_time()
            try:
                parser.feed_token(token)
            except UnexpectedToken:
                raise self._unexpected(index, opened, parser.accepts()) from None
            if token.type in _CLOSERS:
                opened.append(token)
            elif token.type in _CLOSERS.values():
                opened.pop()
        try:
            tree: Tree[Token] = parser.feed_eof()
        except UnexpectedToken:
            if opened:
                closer = "]" if opened[-1].type == "LSQB" else ")"
                hint = f"add the matching {closer}"
                raise Diagnostic(opened[-1], "this bracket is never closed", hint) from None
            last = self.tokens[-1]
            end = Span.of(last).end
            message = f"expected {_expectation(parser.accepts())} after {shortened(last)}"
            raise Diagnostic(Span(end, end + 1), message) from None
        return tree

    def _unexpected(self, index: int, opened: list[Token], expected: set[str]) -> Diagnostic:
        token, previous = self.tokens[index], self.tokens[max(index - 1, 0)]
        found = shortened(token)
        if token.type == "STRAY" and token[0] == "\\":
            hint = f"define it above the program, as in \\newcommand{{{found}}}{{…}}"
            return Diagnostic(token, f"unknown LaTeX macro {found}", hint)
        if self.is_alphabet:
            hint = 'list the symbols in double quotes, as in alphabet "a" "b"'
            return Diagnostic(token, f"expected a symbol, not {found}", hint)
        if previous == "Q_":
            return Diagnostic(token, "expected a symbol after Q_", f'write Q_"{token[0]}"')
        if token.type == "STRAY":
            hint = _STRAY_HINTS.get(token[0], "")
            return Diagnostic(token, f"unexpected character {shortened(token[0])}", hint)
        if opened and opened[-1].type == "LSQB":
            return Diagnostic(token, f"unexpected {found}", RANGES)
        if token.type in _CLOSERS.values() and not opened and "$END" in expected:
            return Diagnostic(token, "this bracket closes nothing", "remove it, or open it")
        if index == 0:
            hint = "a definition looks like C := #Q_a"
            if token.type in ("HASH", "PERCENT"):
                hint = "comments start with //"
            elif token in KEYWORDS:
                hint = f"{token} is a keyword and cannot be a name"
            return Diagnostic(token, f"expected a definition, not {found}", hint)
        hint = ""
        if token.type in ("RPAR", "COMMA") and opened and self._follows_function(opened[-1]):
            hint = "all, any and sum run over symbols, as in all(C_σ > 0 for σ in Σ)"
        elif token.type == "RPAR" and "COMMA" in expected:
            hint = "min and max take two or more counts"
        elif token.type == "LPAR" and previous.type == "NAME":
            hint = "the position marks are (i) and (j)"
        elif "PERCENT" in (token.type, *(t.type for t in self.tokens[max(index - 3, 0) : index])):
            hint = "a periodic predicate looks like i % 3 = 1"
        elif token.type == "HASH" and "$END" in expected:
            hint = "multiply with *, and start comments with //"
        return Diagnostic(token, f"expected {_expectation(expected)}, not {found}", hint)

    def _follows_function(self, bracket: Token) -> bool:
        return any(a.type == "FUNCTION" and b is bracket for a, b in pairwise(self.tokens))


def _expectation(expected: set[str]) -> str:
    for terminal, words in (
        ("DEFINE", ":="),
        ("HASH", "an expression"),
        ("STRING", "a symbol"),
        ("_COLON", "an operator or the : of the conditional"),
        ("_ELSE", "an operator or the else of the conditional"),
        ("COMMA", "an operator or a comma"),
        ("RPAR", "an operator or )"),
        ("$END", "an operator or the end of the line"),
        ("NUMBER", "an integer"),
        ("EQUALS", "="),
        ("NAME", "a name"),
    ):
        if terminal in expected:
            return words
    return "("
