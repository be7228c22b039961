"""From the parse tree of one expression to a typed term."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from itertools import islice, product
from typing import Any

from lark import Token, Tree

from crasp.base.alphabet import unquote
from crasp.base.deadline import check_time
from crasp.base.graphs import postorder
from crasp.language import nodes as n
from crasp.language import positions
from crasp.language.chains import Item, counted, read_chain
from crasp.language.diagnostics import Span
from crasp.language.families import MAX_NODES, Typed, Values
from crasp.language.names import member_name, plain_name, variables_in
from crasp.language.scope import Scope
from crasp.language.symbol_sets import read_binders
from crasp.language.terms import Term, combine, leaf
from crasp.language.types import BOOLEAN

_Variables = dict[str, tuple[str, ...] | None]  # with their symbols, or None for the alphabet


class ExpressionReader:
    """Names that have variables stay in the term as members, for `lookup` to fill in."""

    def __init__(self, scope: Scope, foreign: bool, objects: bool) -> None:
        self.scope, self.foreign, self.objects = scope, foreign, objects
        self.has_binders = self.uses_renamed = False
        self._members: dict[n.Member, tuple[Token, list[str]]] = {}

    def read(self, root: Tree[Token] | Token, binders: n.Binders) -> Term:
        assert isinstance(root, Tree)
        bound: dict[int, _Variables] = {id(root): dict(binders.variables)}
        items: dict[int, Any] = {}

        def branches(tree: Tree[Token]) -> list[Tree[Token]]:
            found = [child for child in tree.children if isinstance(child, Tree)]
            variables = bound[id(tree)]
            if str(tree.data) == "over":
                tokens = list((clauses := found.pop()).scan_values(bool))
                items[id(clauses)] = own = read_binders(tokens, variables, self.scope.alphabet)
                variables = variables | dict(own.variables)
            for child in found:
                bound[id(child)] = variables
            return found

        for tree in postorder(root, branches):
            check_time()
            parts = [items.pop(id(child), child) for child in tree.children]
            # A rule's name may be a token, which compares slowly.
            items[id(tree)] = self._item(str(tree.data), parts, bound.pop(id(tree)))
        term: Term = items[id(root)]
        return term

    def lookup(self, node: n.Name | n.Member, values: Values) -> Typed:
        if isinstance(node, n.Name):
            return node, self.scope.types[node.name]
        token, variables = self._members[node]
        name = _member(node.name, tuple([(x, values[x]) for x in variables]))
        found = self.scope.lookup(name, token)
        self.uses_renamed |= isinstance(found[0], n.Name) and found[0].name != name
        return found

    def _item(self, rule: str, parts: list[Any], variables: _Variables) -> Item:
        """The meaning of one rule of the grammar, given the meanings of its parts."""
        if rule == "chain":
            return read_chain(parts, self.scope.source.text, tight=self.foreign)
        if rule == "question":
            return combine(n.Conditional, parts[0].span.to(parts[2].span), *parts)
        if rule == "if_else":
            then, condition, otherwise = parts
            return combine(n.Conditional, then.span.to(otherwise.span), condition, then, otherwise)

        first = parts[0]
        span = Span.of(first).to(Span.of(parts[-1]))
        match rule:
            case "counter":
                return positions.bounded_counter(parts, span, self.objects)
            case "matches":
                counter = positions.bounded_counter([first.update("HASH", "#"), first], span, True)
                return counted(counter, leaf(n.Truth(True), span))
            case "predicate":
                return positions.named_counter(first, parts[2], span)
            case "back":
                return positions.back_counter(parts, span)
            case "periodic":
                return positions.periodic(parts, span, from_zero=self.foreign)
            case "group":
                inner: Term = parts[1]
                return replace(inner, span=span)
            case "extreme":
                return combine(n.Minimum if first.type == "MIN" else n.Maximum, span, *parts[2::2])
            case "over":
                self.has_binders = True
                return combine(lambda x: n.Over(x, first.value, parts[3]), span, parts[2])
            case "truth":
                return leaf(n.Truth(first.type == "TRUE"), span)
            case "number":
                return leaf(n.Number(positions.integer(first)), span)
            case "name":
                term = Term(*self._name(first, variables), span)
            case _:
                term = leaf(self.scope.test(unquote(first), first), span)
        return term if len(parts) == 1 else positions.marked(term, parts[1])

    def _name(self, token: Token, variables: _Variables) -> Typed:
        """A member has the type of the first that is defined. The rest are checked later."""
        name = plain_name(token.value)
        if not variables or not (used := list(dict.fromkeys(variables_in(name, variables)))):
            return self.scope.lookup(name, token)
        self._members[member := n.Member(name)] = token, used
        sets = (variables[x] or self.scope.alphabet or [x] for x in used)
        names = (_member(name, tuple(zip(used, x, strict=True))) for x in product(*sets))
        first = next(names)
        if first not in self.scope.values and not name.startswith("Q_"):
            first = next((x for x in islice(names, MAX_NODES) if x in self.scope.values), first)
        is_test = name.startswith("Q_") and first not in self.scope.values
        return member, BOOLEAN if is_test else self.scope.lookup(first, token)[1]


@lru_cache(maxsize=4096)
def _member(name: str, values: tuple[tuple[str, str], ...]) -> str:
    return member_name(name, dict(values))
