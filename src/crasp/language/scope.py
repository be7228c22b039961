"""What the names and symbols of a program mean, as far as it has been read."""

from __future__ import annotations

import re

from lark import Token

from crasp.base.alphabet import quote, symbol_fault
from crasp.base.text import closest, shortened
from crasp.language import nodes as n
from crasp.language.diagnostics import Diagnostic, Source, Span
from crasp.language.names import markup_in, split_name, subscript, symbol_test
from crasp.language.statements import Statement
from crasp.language.types import BOOLEAN, Type


class AlreadyReported(Exception):
    """A use of a definition that has an error of its own."""


class Scope:
    """`heads` has where each name is first defined, and `members` the names that families made."""

    def __init__(self, source: Source, statements: list[Statement], foreign: bool) -> None:
        self.foreign, self.heads = foreign, dict[str, Token]()
        self.go_on_with(source, statements)
        self.values: dict[str, tuple[n.Name | n.Periodic, Type]] = {}
        self.types: dict[str, Type] = {}  # by the name that a definition ends up with
        self.members: set[str] = set()
        self.alphabet: dict[str, int] | None = None
        self._broken: set[str | None] = set()
        self._broken_families: set[str] = set()

    def go_on_with(self, source: Source, statements: list[Statement]) -> None:
        self.source = source
        self.heads |= {name: s.tokens[0] for s in reversed(statements) if (name := s.name)}
        self.temporal = any(statement.temporal for statement in statements)

    def define(self, name: str, unique: str, found: Type, head: Token) -> None:
        if name not in self.heads:
            self.members.add(name)
            self.heads[name] = head
        self.values[name], self.types[unique] = (n.Name(unique), found), found

    def break_off(self, statement: Statement) -> None:
        self._broken.add(statement.name)
        if statement.is_family or statement.fault:
            self._broken_families.add(split_name(statement.tokens[0].value)[0])

    def lookup(self, name: str, token: Token) -> tuple[n.Node, Type]:
        if name in self._broken:
            raise AlreadyReported
        if name in self.values:
            return self.values[name]
        if name in self.heads:
            if self.foreign:
                raise Diagnostic(token, f"{shortened(name)} depends on itself")
            message = f"{shortened(name)} is used before its definition on line "
            hint = "a definition can only use the ones above it"
            raise Diagnostic(token, message + str(self.source.line(self.heads[name])), hint)
        if name.startswith("Q_") and name != "Q_":
            return self.test(subscript(name), token), BOOLEAN
        # The temporal logic writes a symbol's test as the symbol.
        letter = self.alphabet is None and re.fullmatch("[a-hk-z]", name)
        if self.temporal and (letter or name in (self.alphabet or ())):
            return self.test(name, token), BOOLEAN
        if split_name(name)[0] in self._broken_families:
            raise AlreadyReported
        raise Diagnostic(token, f"unknown name {shortened(name)}", self._guess(name))

    def test(self, symbol: str, token: Token) -> n.Symbol:
        checked_symbol(symbol, token)
        self.check_plain(token, symbol, symbol_test(symbol))
        if self.alphabet is not None and symbol not in self.alphabet:
            guess = closest(symbol, self.alphabet)
            hint = "add it to the alphabet line"
            if guess is not None:
                hint = f"did you mean {shortened(symbol_test(guess))}?"
            raise Diagnostic(token, f"{shortened(quote(symbol))} is not in the alphabet", hint)
        return n.Symbol(symbol)

    def check_plain(self, token: Token, symbol: str, exact: str) -> None:
        """With no alphabet to check it against, markup would become a symbol that no word has."""
        if self.alphabet is None and (markup := markup_in(token.value)):
            hint = f"write the symbol as words have it; for this very text, {shortened(exact)}"
            raise Diagnostic(
                token, f"{markup} would be part of the symbol {shortened(symbol)}", hint
            )

    def _guess(self, name: str) -> str:
        if name in ("i", "j"):
            return f"{name} is for ranges, marks and {name} % m = r; the position as a count is #1"
        if name == "pos_even":
            return "add the line #import pos_even"
        tests = [symbol_test(symbol) for symbol in self.alphabet or ()]
        if self.alphabet is None or name not in self.alphabet:
            guess = closest(name, [*self.values, *tests, "true", "false"])
            if guess is not None:
                return f"did you mean {shortened(guess)}?"
        return f"to test for the symbol, write {shortened(symbol_test(name))}"


def checked_symbol(symbol: str, where: Span | Token) -> str:
    if fault := symbol_fault(symbol):
        raise Diagnostic(where, fault)
    return symbol
