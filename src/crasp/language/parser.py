"""From source text to checked definitions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lark import Token, Tree

from crasp.base.alphabet import quote, symbol_fault, unquote
from crasp.base.errors import ProgramError
from crasp.base.graphs import postorder
from crasp.base.text import closest, composed, shortened, visible
from crasp.language import dialects, positions
from crasp.language import nodes as n
from crasp.language.chains import Item, read_chain
from crasp.language.diagnostics import Diagnostic, Span
from crasp.language.listing import BadOutput, Listing
from crasp.language.names import markup_in, next_symbol, plain_name, subscript, symbol_test
from crasp.language.statements import Statement, split_statements
from crasp.language.terms import Term, combine, leaf
from crasp.language.types import BOOLEAN, Type

MAX_SOURCE = 5_000_000  # characters
_MAX_DIAGNOSTICS = 10


def parse_listing(text: str, filename: str, limited: bool = True, whole: bool = True) -> Listing:
    """Text that crasp wrote itself need not be `limited` in size.

    Text that is still being typed is not `whole`, and needs no verdict.
    """
    if limited:
        check_size(text, filename)
    source = "\n".join(composed(text).removeprefix("\ufeff").splitlines())
    diagnostics: list[Diagnostic] = []
    try:
        statements, footer = split_statements(source, limited)
        reader = _Reader(source, statements)
        diagnostics = reader.read_all()
        if not diagnostics:
            if whole and not reader.definitions:
                raise ProgramError(f"{visible(filename)} has no definitions, so it has no verdict")
            return reader.listing(footer, whole)
    except Diagnostic as diagnostic:
        diagnostics.append(diagnostic)
    diagnostics.sort(key=lambda diagnostic: diagnostic.span.start)
    raise ProgramError("\n".join(diagnostic.render(source, filename) for diagnostic in diagnostics))


def check_size(text: str, filename: str) -> None:
    if len(text) > MAX_SOURCE:
        raise ProgramError(f"{visible(filename)} is over the limit of {MAX_SOURCE:,} characters")


class _AlreadyReported(Exception):
    """A use of a definition that has an error of its own."""


class _Reader:
    """Reads statements in order, keeping what is known of the names and symbols."""

    def __init__(self, source: str, statements: list[Statement]) -> None:
        self.source, self.statements = source, statements
        self.foreign = dialects.has_header(statements)
        self.unique = dialects.unique_names(statements)
        self.heads = {s.name: s.tokens[0] for s in reversed(statements) if s.name is not None}
        self.scope: dict[str, tuple[n.Name | n.Periodic, Type]] = {}
        self.broken: set[str | None] = set()
        self.definitions: list[n.Definition] = []
        self.declared: dict[str, None] | None = None
        self.header: tuple[str, ...] = ()
        self.comments: list[str] = []  # of import lines, for the next definition

    def read_all(self) -> list[Diagnostic]:
        statements = dialects.in_our_terms(self.statements) if self.foreign else self.statements
        diagnostics: list[Diagnostic] = []
        # The alphabet goes first wherever it stands, because symbol tests are checked against it.
        for statement in sorted(statements, key=lambda statement: not statement.is_alphabet):
            try:
                self._read(statement)
            except _AlreadyReported:
                self.broken.add(statement.name)
            except Diagnostic as diagnostic:
                self.broken.add(statement.name)
                diagnostics.append(diagnostic)
                if len(diagnostics) == _MAX_DIAGNOSTICS:
                    break
        return diagnostics

    def listing(self, footer: list[str], whole: bool) -> Listing:
        definitions = self.definitions
        if self.foreign and whole:
            definitions = dialects.with_verdict_last(definitions, list(self.unique.values()))
        declared = None if self.declared is None else tuple(self.declared)
        listing = Listing(tuple(definitions), declared, self.header, (*self.comments, *footer))
        try:
            if whole:
                listing.check_outputs()
        except BadOutput as fault:
            head = [s.tokens[0] for s in self.statements if s.name == fault.name][-1]
            raise Diagnostic(head, fault.message, fault.hint) from None
        return listing

    def _read(self, statement: Statement) -> None:
        tree = statement.parse()
        if statement.is_alphabet:
            self._alphabet(statement)
        elif tree.data == "imports":
            name = statement.tokens[1]
            if predicate := dialects.imported(name):
                self.scope[name.value] = predicate, BOOLEAN
            self.comments += [*statement.above, *statement.beside]
        else:
            self._definition(statement, tree)

    def _alphabet(self, statement: Statement) -> None:
        keyword, *listed = statement.tokens
        if self.declared is not None:
            raise Diagnostic(keyword, "the alphabet is declared twice", "merge the two lines")
        symbols: dict[str, None] = {}
        for token in listed:
            if token.type != "COMMA":
                symbol = unquote(token) if token.type == "STRING" else token.value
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
        if symbol := next_symbol(name):
            self._check_plain(head, symbol, name)
        reassignable = not self.foreign and tree.children[-2] == "="
        if self.heads[name] is not head and not reassignable:
            message = f"{shortened(name)} is already defined on line {self.heads[name].line}"
            raise Diagnostic(head, message, "give this definition another name")
        term = self._expression(tree.children[-1])
        stray = mark if mark.type == "MARK" and "j" in mark else term.j_mark
        if stray is not None:
            hint = f"write {stray.replace('j', 'i')}, which is the current position"
            raise Diagnostic(stray, f"{stray} can only be used inside a count", hint)
        unique = self.unique[id(statement)]
        self.scope[name] = n.Name(unique), term.type.named
        above, beside = (*self.comments, *statement.above), " ".join(statement.beside)
        self.definitions.append(n.Definition(unique, term.node, term.type.boolean, above, beside))
        self.comments = []

    def _expression(self, root: Tree[Token] | Token) -> Term:
        assert isinstance(root, Tree)
        items: dict[int, Item] = {}
        for tree in postorder(root, lambda t: [c for c in t.children if isinstance(c, Tree)]):
            parts = [items.pop(id(child), child) for child in tree.children]
            items[id(tree)] = self._item(tree.data, parts)
        term = items[id(root)]
        assert isinstance(term, Term)
        return term

    def _item(self, rule: str, parts: list[Any]) -> Item:
        """The meaning of one rule of the grammar, given the meanings of its parts."""
        if rule == "chain":
            return read_chain(parts, self.source, tight=self.foreign)
        if rule == "question":
            return combine(n.Conditional, parts[0].span.to(parts[2].span), *parts)
        if rule == "if_else":
            then, condition, otherwise = parts
            return combine(n.Conditional, then.span.to(otherwise.span), condition, then, otherwise)

        first = parts[0]
        span = Span.of(first).to(Span.of(parts[-1]))
        match rule:
            case "counter":
                return positions.bounded_counter(parts, span)
            case "predicate":
                return positions.named_counter(parts[2], span)
            case "back":
                return positions.back_counter(parts, span)
            case "periodic":
                return positions.periodic(parts, span, from_zero=self.foreign)
            case "group":
                inner: Term = parts[1]
                return replace(inner, span=span)
            case "extreme":
                return combine(n.Minimum if first.type == "MIN" else n.Maximum, span, *parts[2::2])
            case "truth":
                return leaf(n.Truth(first.type == "TRUE"), span)
            case "number":
                return leaf(n.Number(positions.integer(first)), span)
        term = (
            self._name(first, span) if rule == "name" else self._test(unquote(first), first, span)
        )
        if len(parts) == 1:
            return term
        mark = parts[1]
        return replace(term, i_mark=mark) if "i" in mark else replace(term, j_mark=mark)

    def _name(self, token: Token, span: Span) -> Term:
        name = plain_name(token.value)
        if name in self.broken:
            raise _AlreadyReported
        if name in self.scope:
            node, found = self.scope[name]
            return Term(node, found, span)
        if name in self.heads:
            if self.foreign:
                raise Diagnostic(token, f"{shortened(name)} depends on itself")
            message = f"{shortened(name)} is used before its definition on line "
            hint = "a definition can only use the ones above it"
            raise Diagnostic(token, message + str(self.heads[name].line), hint)
        if name.startswith("Q_") and name != "Q_":
            return self._test(subscript(name), token, span)
        raise Diagnostic(token, f"unknown name {shortened(name)}", self._guess(name))

    def _guess(self, name: str) -> str:
        if name in ("i", "j"):
            return f"{name} is for ranges, marks and {name} % m = r; the position as a count is #1"
        if name == "pos_even":
            return "add the line #import pos_even"
        tests = [symbol_test(symbol) for symbol in self.declared or ()]
        if self.declared is None or name not in self.declared:
            guess = closest(name, [*self.scope, *tests, "true", "false"])
            if guess is not None:
                return f"did you mean {shortened(guess)}?"
        return f"to test for the symbol, write {shortened(symbol_test(name))}"

    def _check_plain(self, token: Token, symbol: str, exact: str) -> None:
        """With no alphabet to check it against, markup would become a symbol that no word has."""
        if self.declared is None and (markup := markup_in(token.value)):
            hint = f"write the symbol as words have it; for this very text, {shortened(exact)}"
            raise Diagnostic(
                token, f"{markup} would be part of the symbol {shortened(symbol)}", hint
            )

    def _test(self, symbol: str, token: Token, span: Span) -> Term:
        _checked_symbol(symbol, span)
        self._check_plain(token, symbol, symbol_test(symbol))
        if self.declared is not None and symbol not in self.declared:
            guess = closest(symbol, self.declared)
            hint = "add it to the alphabet line"
            if guess is not None:
                hint = f"did you mean {shortened(symbol_test(guess))}?"
            raise Diagnostic(span, f"{shortened(quote(symbol))} is not in the alphabet", hint)
        return leaf(n.Symbol(symbol), span)


def _checked_symbol(symbol: str, where: Span | Token) -> str:
    if fault := symbol_fault(symbol):
        raise Diagnostic(where, fault)
    return symbol
