"""From source text to checked definitions."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from lark import Token, Tree

from crasp.alphabet import quote, symbol_fault
from crasp.errors import ProgramError
from crasp.language import nodes as n
from crasp.language.chains import RELATIONS, Counter, Item, read_chain
from crasp.language.diagnostics import Diagnostic, Span
from crasp.language.listing import Listing
from crasp.language.printer import symbol_test
from crasp.language.statements import Statement, plain_name, split_statements
from crasp.language.terms import Term, combine, leaf
from crasp.language.types import MAX_DIGITS, TOO_LARGE, Mistyped, Type, require_verdict
from crasp.text import closest, shortened, visible

MAX_SOURCE = 5_000_000  # characters
_MAX_DIAGNOSTICS = 10
_STRICT = {"j<=i": False, "i>=j": False, "j<i": True, "i>j": True}


def parse_listing(text: str, filename: str) -> Listing:
    if len(text) > MAX_SOURCE:
        raise ProgramError(f"{visible(filename)} is over the limit of {MAX_SOURCE:,} characters")
    source = "\n".join(text.removeprefix("\ufeff").splitlines())
    statements, footer = split_statements(source)
    reader = _Reader(source, statements)
    diagnostics: list[Diagnostic] = []
    # The alphabet goes first wherever it stands, because symbol tests are checked against it.
    for statement in sorted(statements, key=lambda s: s.tokens[0].type != "_ALPHABET"):
        try:
            reader.read(statement)
        except _AlreadyReported:
            reader.broken.add(statement.name)
        except Diagnostic as diagnostic:
            reader.broken.add(statement.name)
            diagnostics.append(diagnostic)
            if len(diagnostics) == _MAX_DIAGNOSTICS:
                break
    if not diagnostics and reader.definitions:
        verdict = reader.definitions[-1].name
        try:
            require_verdict(shortened(verdict), reader.types[verdict])
        except Mistyped as fault:
            diagnostics.append(Diagnostic(reader.heads[verdict], fault.message, fault.hint))
    if diagnostics:
        raise ProgramError("\n".join(fault.render(source, filename) for fault in diagnostics))
    if not reader.definitions:
        raise ProgramError(f"{visible(filename)} has no definitions, so it has no verdict")
    declared = None if reader.declared is None else tuple(reader.declared)
    return Listing(tuple(reader.definitions), declared, reader.header, tuple(footer))


class _AlreadyReported(Exception):
    """A use of a definition that has an error of its own."""


class _Reader:
    """Reads statements in order, keeping what is known of the names and symbols."""

    def __init__(self, source: str, statements: list[Statement]) -> None:
        self.source = source
        self.heads = {s.name: s.tokens[0] for s in reversed(statements) if s.name is not None}
        self.types: dict[str, Type] = {}
        self.broken: set[str | None] = set()
        self.definitions: list[n.Definition] = []
        self.declared: dict[str, None] | None = None
        self.header: tuple[str, ...] = ()

    def read(self, statement: Statement) -> None:
        tree = statement.parse()
        if tree.data == "alphabet":
            self._alphabet(statement)
        else:
            self._definition(statement, tree)

    def _alphabet(self, statement: Statement) -> None:
        keyword, *listed = statement.tokens
        if self.declared is not None:
            raise Diagnostic(keyword, "the alphabet is declared twice", "merge the two lines")
        symbols: dict[str, None] = {}
        for token in listed:
            if token.type != "COMMA":
                symbol = _unquote(token) if token.type == "STRING" else token.value
                if symbol in symbols:
                    raise Diagnostic(token, "this symbol is already in the alphabet", "remove it")
                symbols[_checked_symbol(symbol, token)] = None
        self.declared = symbols
        self.header = (*statement.above, *statement.beside)

    def _definition(self, statement: Statement, tree: Tree[Token]) -> None:
        head, mark = statement.tokens[:2]
        name = plain_name(head.value)
        if name in ("i", "j"):
            raise Diagnostic(head, f"{name} is a position and cannot be defined", "rename it")
        if self.heads[name] is not head:
            message = f"{shortened(name)} is already defined on line {self.heads[name].line}"
            raise Diagnostic(head, message, "give this definition another name")
        term = self._expression(tree.children[-1])
        stray = mark if mark.type == "MARK" and "j" in mark else term.j_mark
        if stray is not None:
            hint = "write (i), which is the current position"
            raise Diagnostic(stray, "(j) can only be used inside a count", hint)
        self.types[name] = term.type
        above, beside = tuple(statement.above), " ".join(statement.beside)
        self.definitions.append(n.Definition(name, term.node, term.type.boolean, above, beside))

    def _expression(self, root: Tree[Token] | Token) -> Term:
        assert isinstance(root, Tree)
        items: dict[int, Item] = {}
        for tree in n.postorder(root, lambda t: [c for c in t.children if isinstance(c, Tree)]):
            parts = [items.pop(id(child), child) for child in tree.children]
            items[id(tree)] = self._item(tree.data, parts)
        term = items[id(root)]
        assert isinstance(term, Term)
        return term

    def _item(self, rule: str, parts: list[Any]) -> Item:
        """The meaning of one rule of the grammar, given the meanings of its parts."""
        if rule == "chain":
            return read_chain(parts, self.source)
        if rule == "question":
            return combine(n.Conditional, parts[0].span.to(parts[2].span), *parts)
        if rule == "if_else":
            then, condition, otherwise = parts
            return combine(n.Conditional, then.span.to(otherwise.span), condition, then, otherwise)

        first = parts[0]
        span = Span.of(first).to(Span.of(parts[-1]))
        match rule:
            case "counter":
                return Counter(span, _strict(parts, span))
            case "group":
                inner: Term = parts[1]
                return replace(inner, span=span)
            case "extreme":
                return combine(n.Minimum if first.type == "MIN" else n.Maximum, span, *parts[2::2])
            case "truth":
                return leaf(n.Truth(first.type == "TRUE"), span)
            case "number":
                if len(first) > MAX_DIGITS:
                    raise Diagnostic(span, TOO_LARGE)
                return leaf(n.Number(int(first)), span)
        term = self._name(first, span) if rule == "name" else self._test(_unquote(first), span)
        if len(parts) == 1:
            return term
        mark = parts[1]
        return replace(term, i_mark=mark) if "i" in mark else replace(term, j_mark=mark)

    def _name(self, token: Token, span: Span) -> Term:
        name = plain_name(token.value)
        if name in self.types:
            return Term(n.Name(name), self.types[name], span)
        if name in self.broken:
            raise _AlreadyReported
        if name in self.heads:
            message = f"{shortened(name)} is used before its definition on line "
            hint = "a definition can only use the ones above it"
            raise Diagnostic(token, message + str(self.heads[name].line), hint)
        if name.startswith("Q_") and name != "Q_":
            symbol = name[2:]
            if symbol.startswith("{") and symbol.endswith("}"):
                symbol = symbol[1:-1]
            return self._test(symbol, span)
        raise Diagnostic(token, f"unknown name {shortened(name)}", self._guess(name))

    def _guess(self, name: str) -> str:
        if name in ("i", "j"):
            return f"{name} can only be used in the range of a count and in the mark ({name})"
        tests = [symbol_test(symbol) for symbol in self.declared or ()]
        if self.declared is None or name not in self.declared:
            guess = closest(name, [*self.types, *tests, "true", "false"])
            if guess is not None:
                return f"did you mean {shortened(guess)}?"
        return f"to test for the symbol, write {shortened(symbol_test(name))}"

    def _test(self, symbol: str, span: Span) -> Term:
        _checked_symbol(symbol, span)
        if self.declared is not None and symbol not in self.declared:
            guess = closest(symbol, self.declared)
            hint = "add it to the alphabet line"
            if guess is not None:
                hint = f"did you mean {shortened(symbol_test(guess))}?"
            raise Diagnostic(span, f"{shortened(quote(symbol))} is not in the alphabet", hint)
        return leaf(n.Symbol(symbol), span)


def _strict(tokens: list[Token], span: Span) -> bool:
    if len(tokens) == 1:
        return False
    _, _, left, relation, right, _ = tokens
    bounds = left + RELATIONS[relation] + right
    if bounds not in _STRICT:
        raise Diagnostic(span, "a count cannot have this range", "write [j <= i] or [j < i]")
    return _STRICT[bounds]


def _unquote(token: Token) -> str:
    return re.sub(r'\\(["\\])', r"\1", token[token.index('"') + 1 : token.rindex('"')])


def _checked_symbol(symbol: str, where: Span | Token) -> str:
    if fault := symbol_fault(symbol):
        raise Diagnostic(where, fault)
    return symbol
