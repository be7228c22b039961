"""Dividing source text into statements, and parsing each with the grammar."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from crasp.base.text import shortened
from crasp.language.diagnostics import Diagnostic, Span
from crasp.language.names import plain_name
from crasp.language.types import MAX_NESTING, TOO_DEEP

MAX_TOKENS = 500_000

_INFIX = {"OR", "AND", "EQUALS", "RELATION", "PLUS", "MINUS", "TIMES"}
_JOINING = _INFIX | {"_QUESTION", "_COLON", "_IF", "_ELSE", "DEFINE", "COMMA"}
_CLOSERS = {"LPAR": "RPAR", "BACK": "RPAR", "LSQB": "RSQB"}
_KEYWORDS = {"alphabet", "if", "else", "min", "max", "true", "false", "not", "and", "or"}
RANGES = "ranges look like [j <= i], [j < i], [j = i - 2] or [i - 5 <= j <= i - 1]"
_STRAY_HINTS = {
    '"': "this quotation mark is never closed",
    "\\": "write <= for \\leq, # for \\#, and for \\land, or for \\lor and not for \\neg",
    "/": "C-RASP has no division, and comments start with //",
    ".": "numbers are integers",
    "\0": "the file may be UTF-16; save it as UTF-8",
    **dict.fromkeys("'`‘’“”", 'write a symbol in straight double quotes, as in "a"'),
}


@cache
def _grammar() -> Lark:
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", start=["statement", "between"])


def is_name(text: str) -> bool:
    return [(token.type, token.value) for token in _grammar().lex(text)] == [("NAME", text)]


@dataclass
class Statement:
    """The tokens of one definition or alphabet line, and the comments that go with it.

    `above` has an empty string for each run of blank lines.
    """

    tokens: list[Token] = field(default_factory=list)
    above: list[str] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)

    @property
    def name(self) -> str | None:
        first = self.tokens[0]
        return plain_name(first.value) if first.type == "NAME" else None

    @property
    def is_alphabet(self) -> bool:
        return self.tokens[0].type in ("_ALPHABET", "_HEADER")

    def parse(self) -> Tree[Token]:
        parser: Any = _grammar().parse_interactive(start="statement")
        opened: list[Token] = []
        for index, token in enumerate(self.tokens):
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
            elif token in _KEYWORDS:
                hint = f"{token} is a keyword and cannot be a name"
            return Diagnostic(token, f"expected a definition, not {found}", hint)
        hint = ""
        if token.type == "RPAR" and "COMMA" in expected:
            hint = "min and max take two or more counts"
        elif token.type == "LPAR" and previous.type == "NAME":
            hint = "the position marks are (i) and (j)"
        elif "PERCENT" in (token.type, *(t.type for t in self.tokens[max(index - 3, 0) : index])):
            hint = "a periodic predicate looks like i % 3 = 1"
        elif token.type == "HASH" and "$END" in expected:
            hint = "multiply with *, and start comments with //"
        return Diagnostic(token, f"expected {_expectation(expected)}, not {found}", hint)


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


def split_statements(source: str, limited: bool) -> tuple[list[Statement], list[str]]:
    """The statements, and the comment lines after the last one.

    A statement goes on past the end of a line inside brackets and around an operator, unless the
    next line starts a definition. So a missing bracket spoils one statement only.
    """
    tokens = _tokens(source, MAX_TOKENS if limited else len(source))
    statements: list[Statement] = []
    comments: list[str] = []
    names: set[str | None] = set()
    current: Statement | None = None
    line = depth = 0
    gap = False  # whether a line has ended since the last token of code

    def starts_definition(index: int) -> bool:
        kinds = [token.type for token in tokens[index : index + 3] if token.type != "MARK"][:2]
        is_new = plain_name(tokens[index].value) not in names
        return kinds == ["NAME", "DEFINE"] or (kinds == ["NAME", "EQUALS"] and is_new)

    for index, token in enumerate(tokens):
        assert token.line is not None
        if token.line > line + 1 and index:
            comments.append("")
        gap |= token.line > line
        line = token.line + token.count("\n")
        if token.type == "COMMENT":
            beside = not gap and statements
            (statements[-1].beside if beside else comments).extend(_comment_lines(token))
            gap |= line > token.line
            continue
        if token.type == "SEMICOLON":
            current = None
            continue
        if current is not None and gap:
            joined = depth > 0 or token.type in _JOINING or current.tokens[-1].type in _JOINING
            if not joined or (token.type == "NAME" and starts_definition(index)):
                current = None
        if current is None:
            current, depth = Statement([token], above=comments), 0
            statements.append(current)
            names.add(current.name)
        else:
            current.tokens.append(token)
            current.beside += filter(None, comments)
        comments, gap = [], False
        depth += (token.type in _CLOSERS) - (token.type in _CLOSERS.values())
    return statements, comments


def _tokens(source: str, limit: int) -> list[Token]:
    tokens: list[Token] = []
    depth = 0
    for token in _grammar().lex(source):
        tokens.append(token)
        if token.type in ("LPAR", "RPAR"):
            depth += 1 if token.type == "LPAR" else -1
            if depth > MAX_NESTING:
                raise Diagnostic(token, TOO_DEEP)
        if len(tokens) > limit:
            raise Diagnostic(token, f"the program has over {limit:,} tokens, which is the limit")
    return tokens


def _comment_lines(token: Token) -> list[str]:
    if token.startswith("//"):
        return [token.value.rstrip()]
    if len(token) < 4 or not token.endswith("*/"):
        raise Diagnostic(token, "this comment is never closed", "add the matching */")
    lines = (line.strip().lstrip("*").strip() for line in token[2:-2].splitlines())
    return [f"// {line}" for line in lines if line]
