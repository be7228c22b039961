"""From source text to checked definitions."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from lark import Token, Tree

from crasp.base.alphabet import quote, unquote
from crasp.base.collector import collector_paused
from crasp.base.deadline import check_time
from crasp.base.errors import ProgramError
from crasp.base.files import MAX_SOURCE, check_size
from crasp.base.progress import Task
from crasp.base.text import composed, shortened, visible
from crasp.language import dialects, families
from crasp.language import nodes as n
from crasp.language.diagnostics import Diagnostic, Source
from crasp.language.expressions import ExpressionReader
from crasp.language.listing import BadOutput, Listing
from crasp.language.names import (
    OUTPUT,
    label_row,
    member_name,
    next_symbol,
    plain_label,
    plain_name,
    variables_in,
)
from crasp.language.repeats import with_repeats, without_repeats
from crasp.language.scope import AlreadyReported, Scope, checked_symbol
from crasp.language.splitting import split_statements
from crasp.language.statements import Statement, lex
from crasp.language.symbol_sets import bindings, read_binders, read_symbols
from crasp.language.terms import Term, combine, leaf
from crasp.language.types import BOOLEAN, Mistyped, Type

_MAX_LATEX = 1_000_000  # tokens
_MAX_DIAGNOSTICS = 10


def parse_listing(text: str, filename: str, limited: bool = True) -> Listing:
    """Text that crasp wrote itself need not be `limited` in size."""
    if limited:
        check_size(text, filename)
    source = _source(text)
    with Task("reading the program"), collector_paused():
        shorter, repeats = without_repeats(source.text)
        with suppress(ProgramError):
            if repeats:
                reader, rest = _parsed(Source(shorter), filename, limited, whole=False)
                if not reader.reassigns and (listing := with_repeats(rest, repeats)):
                    return listing
        return _parsed(source, filename, limited, whole=True)[1]


def parse_placed(text: str, filename: str) -> tuple[Listing, dict[str, int]]:
    """The listing, and the line of the text that has each definition, counting from 1."""
    check_size(text, filename)
    reader, listing = _parsed(_source(text), filename, limited=True, whole=True)
    return listing, {name: reader.source.line(head) for name, head in reader.places.items()}


class Draft:
    """A program that is still being typed, and so needs no verdict."""

    def __init__(self, text: str, filename: str) -> None:
        check_size(text, filename)
        self._reader, self.listing = _parsed(_source(text), filename, limited=True, whole=False)

    def extend(self, text: str) -> list[n.Definition]:
        """Add lines that only define new names, in time that does not depend on the earlier ones.

        If they do anything else, or have a fault, the listing stays as it was and this gives
        nothing. The draft is then of no further use, and the whole text must be read again.
        """
        reader, source = self._reader, _source(text)
        if len(text) > MAX_SOURCE or _is_latex(source.text):
            return []
        first = len(reader.definitions)
        with suppress(Diagnostic):
            statements, _ = split_statements(source.text, limited=True, latex=False)
            if reader.go_on_with(source, statements) and not reader.read_all():
                self.listing = reader.listing([], whole=False)
                return reader.definitions[first:]
        return []


def _source(text: str) -> Source:
    return Source("\n".join(composed(text).removeprefix("\ufeff").splitlines()))


def _parsed(source: Source, filename: str, limited: bool, whole: bool) -> tuple[_Reader, Listing]:
    diagnostics: list[Diagnostic] = []
    try:
        if latex := _is_latex(source.text):
            from crasp.language.latex import plain_source  # Most programs do without its tables.

            source = plain_source(source.text, _MAX_LATEX if limited else sys.maxsize - 1)
        statements, footer = split_statements(source.text, limited, latex)
        reader = _Reader(source, statements)
        diagnostics = reader.read_all()
        if not diagnostics:
            if whole and not reader.definitions:
                raise ProgramError(f"{visible(filename)} has no definitions, so it has no verdict")
            return reader, reader.listing(footer, whole)
    except Diagnostic as diagnostic:
        diagnostics.append(diagnostic)
    diagnostics.sort(key=lambda diagnostic: diagnostic.span.start)
    raise source.error(diagnostics, filename)


def _is_latex(text: str) -> bool:
    """Whether it has a backslash or a dollar sign that would otherwise be an error."""
    if "\\" not in text and "$" not in text:
        return False
    return any(token.type == "STRAY" and token[0] in "\\$" for token in lex(text))


class _Reader:
    """Reads statements in order, and makes a definition of each, or several of a family."""

    def __init__(self, source: Source, statements: list[Statement]) -> None:
        self.source, self.objects = source, any(statement.is_mode for statement in statements)
        self.statements, self.foreign = statements, dialects.has_header(statements)
        self.unique = dialects.unique_names(statements)
        self.scope = Scope(source, statements, self.foreign)
        self.definitions: list[n.Definition] = []
        self.places: dict[str, Token] = {}  # of the head of each definition
        self.labels = Counter[str]()
        self.header: tuple[str, ...] = ()
        self.comments: list[str] = []  # of import lines, for the next definition
        self.room = families.MAX_NODES

    @property
    def reassigns(self) -> bool:
        return any(self.unique.get(id(x)) != x.name for x in self.statements)

    def go_on_with(self, source: Source, statements: list[Statement]) -> bool:
        """Take further statements, if they cannot change what the earlier ones mean."""
        heads = [statement.tokens[0] for statement in statements]
        names = [name for statement in statements if (name := statement.name)]
        if (
            self.foreign
            or any(
                x.type not in ("NAME", "LABEL") or x.startswith("Q_") or x == OUTPUT for x in heads
            )
            or len(set(names)) < len(names)
            or any(name in self.scope.heads for name in names)
        ):
            return False
        self.source, self.statements = source, statements
        self.unique = dialects.unique_names(statements)
        self.scope.go_on_with(source, statements)
        return True

    def read_all(self) -> list[Diagnostic]:
        statements = dialects.in_our_terms(self.statements) if self.foreign else self.statements
        diagnostics: list[Diagnostic] = []
        # The alphabet goes first wherever it stands, because symbol tests are checked against it.
        for statement in sorted(statements, key=lambda statement: not statement.is_alphabet):
            check_time()
            try:
                self._read(statement)
            except AlreadyReported:
                self.scope.break_off(statement)
            except Diagnostic as diagnostic:
                self.scope.break_off(statement)
                diagnostics.append(diagnostic)
                if len(diagnostics) == _MAX_DIAGNOSTICS:
                    break
        return diagnostics

    def listing(self, footer: list[str], whole: bool) -> Listing:
        definitions, declared = self.definitions, self.scope.alphabet
        if self.foreign and whole and all(x.label is None for x in definitions):
            written = sorted(self.places, key=lambda name: self.places[name].start_pos or 0)
            definitions = dialects.with_verdict_last(definitions, written)
        alphabet, notes = None if declared is None else tuple(declared), (*self.comments, *footer)
        listing = Listing(tuple(definitions), alphabet, self.header, notes, self.objects)
        try:
            if whole:
                listing.check_outputs()
        except BadOutput as fault:
            raise Diagnostic(self.places[fault.name], fault.message, fault.hint) from None
        return listing

    def _read(self, statement: Statement) -> None:
        if statement.is_mode:
            self.header += (*statement.above, *statement.beside)
            return
        if statement.is_alphabet:
            keyword, *listed = statement.tokens
            if not listed or any(x.type not in ("STRING", "NAME", "NUMBER") for x in listed):
                statement.parse()  # A plain list needs no grammar, and may be very long.
            if self.scope.alphabet is not None:
                raise Diagnostic(keyword, "the alphabet is declared twice", "merge the two lines")
            self.scope.alphabet = {x: k for k, x in enumerate(read_symbols(listed, "alphabet"))}
            self.header = (*statement.above, *statement.beside)
        elif (tree := statement.parse()).data == "imports":
            name = statement.tokens[1]
            if predicate := dialects.imported(name):
                self.scope.values[name.value] = predicate, BOOLEAN
            self.comments += [*statement.above, *statement.beside]
        else:
            self._definitions(statement, tree)

    def _definitions(self, statement: Statement, tree: Tree[Token]) -> None:
        head, parts, binders = statement.tokens[0], list(tree.children), n.Binders()
        if statement.is_family:
            clauses = parts.pop()
            assert isinstance(clauses, Tree)
            binders = read_binders(list(clauses.scan_values(bool)), (), self.scope.alphabet)
        *_, sign, body = parts
        if (name := statement.name) is not None:
            self._check_name(name, head, reassigns=not self.foreign and sign == "=")
        reader = ExpressionReader(self.scope, self.foreign, self.objects)
        term = reader.read(body, binders)
        _check_marks(term, statement.tokens[1])
        term = _as_condition(term) if head.type == "LABEL" else term
        line = self._line(head, term, binders)
        is_plain, first = not (binders.variables or reader.has_binders), len(self.definitions)
        members = [({}, (term.node, term.type))] if is_plain else self._members(line, head, reader)
        for values, (node, found) in members:
            self._add(statement, line, values, node, found)
        if not (added := self.definitions[first:]):
            raise Diagnostic(head, "this family has no members", "check what follows for")
        # Written with its variables, the line could not name an assignment that was renamed.
        if not (is_plain or reader.uses_renamed or self.unique.get(id(statement)) != name):
            self.definitions[first:] = (replace(definition, line=line) for definition in added)
        above, beside = (*self.comments, *statement.above), " ".join(statement.beside)
        if above or beside:
            self.definitions[first] = replace(self.definitions[first], above=above, beside=beside)
        self.comments = []

    def _line(self, head: Token, term: Term, binders: n.Binders) -> n.Line:
        variables = [variable for variable, _ in binders.variables]
        if head.type == "NAME":
            name = plain_name(head.value)
            for variable in (x for x in variables if x not in variables_in(name, variables)):
                hint = f"put it in the subscript, or write all(… for {variable} in Σ)"
                raise Diagnostic(head, f"the name of this family lacks its {variable}", hint)
            return n.Line(name, term.node, binders)
        label = head[len(OUTPUT) :].strip()[1:-1].strip()
        if label not in variables:
            label = quote(checked_symbol(unquote(label) if label[0] == '"' else label, head))
        return n.Line(label, term.node, binders, is_label=True)

    def _members(
        self, line: n.Line, head: Token, reader: ExpressionReader
    ) -> Iterator[tuple[families.Values, families.Typed]]:
        order = self.scope.alphabet or {}
        self.room -= families.size(line, len(order))
        if self.room < 0:
            limit = f"{families.MAX_NODES:,} operators and operands, which is the limit"
            raise Diagnostic(head, f"written out, the families have over {limit}")
        expansion = families.Expansion(reader.lookup, order)
        for values in bindings(line.binders, {}, order):
            try:
                yield values, expansion.expand(line.value, values)
            except Mistyped as fault:
                place = "".join(f"for {x} = {shortened(quote(values[x]))}: " for x in values)
                raise Diagnostic(head, place + fault.message, fault.hint) from None

    def _add(
        self, statement: Statement, line: n.Line, values: families.Values, node: n.Node, found: Type
    ) -> None:
        head, label = statement.tokens[0], None
        if line.is_label:
            label = plain_label(values.get(line.head) or unquote(line.head))
            self.labels[label] += 1
            unique = label_row(label, self.labels[label])
        else:
            name = unique = member_name(line.head, values) if values else line.head
            if values:
                self._check_name(name, head, reassigns=False)
            else:
                unique = self.unique[id(statement)]
            self.scope.define(name, unique, found.named, head)
        self.places[unique] = head
        self.definitions.append(n.Definition(unique, node, found.boolean, label=label))

    def _check_name(self, name: str, head: Token, reassigns: bool) -> None:
        if name in ("i", "j"):
            raise Diagnostic(head, f"{name} is a position and cannot be defined", "rename it")
        if symbol := next_symbol(name):
            self.scope.check_plain(head, symbol, name)
        first = self.scope.heads.get(name, head)
        if name in self.scope.members or (first is not head and not reassigns):
            first, second = sorted((first, head), key=lambda token: token.start_pos or 0)
            message = f"{shortened(name)} is already defined on line {self.source.line(first)}"
            hint = (
                "give this definition another name or, if both are meant, write one line:\n"
                "join them with and, or chain comparisons, as in C_a = C_b = C_c"
            )
            raise Diagnostic(second, message, hint)


def _as_condition(term: Term) -> Term:
    """What an OUTPUT line has. Papers also put a count of one position there, which is 0 or 1."""
    if isinstance(term.node, n.Count) and term.node.nearest == term.node.farthest:
        at_least = partial(n.Compare, relations=(">=",))
        return combine(at_least, term.span, term, leaf(n.Number(1), term.span))
    if not term.type.boolean:
        hint = "it says where the label holds, so compare this with something, as in C > 0"
        raise Diagnostic(term.span, "an OUTPUT line must be a Boolean", hint)
    return term


def _check_marks(term: Term, after_head: Token) -> None:
    mark = after_head if after_head.type == "MARK" else None
    if mark is not None and any(map(str.isdigit, mark)):
        raise Diagnostic(mark, "a definition is at the current position", "write (i)")
    if (stray := mark if mark is not None and "j" in mark else term.j_mark) is not None:
        hint = f"write {stray.replace('j', 'i')}, which is the current position"
        raise Diagnostic(stray, f"{stray} can only be used inside a count", hint)
