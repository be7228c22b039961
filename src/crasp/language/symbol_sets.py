"""Sets of symbols, as in `{a, ..., z}`, and the `for σ in Σ if σ != a` that runs over them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from operator import eq, ge, gt, le, lt, ne

from lark import Token

from crasp.base.alphabet import quote, unquote
from crasp.base.text import shortened
from crasp.language.chains import RELATIONS
from crasp.language.diagnostics import Diagnostic, Span
from crasp.language.nodes import Binders, Relation
from crasp.language.runs import could_skip, place_of
from crasp.language.scope import checked_symbol

MAX_SYMBOLS = 500_000  # of an alphabet or a set that is written with dots
MAX_VARIABLES = 20  # at once
_EXAMPLE = "write for σ in Σ, or for σ in {a, b} if σ != τ"
_COMPARISONS = {"<": lt, "<=": le, "=": eq, "!=": ne, ">=": ge, ">": gt}


def symbol_of(token: Token) -> str:
    if token.type not in ("STRING", "NAME", "NUMBER") and not token.isidentifier():
        raise Diagnostic(token, f"expected a symbol, not {shortened(token)}", "put it in quotes")
    return checked_symbol(unquote(token) if token.type == "STRING" else token.value, token)


def read_symbols(tokens: Sequence[Token], where: str) -> tuple[str, ...]:
    """A list with or without commas, in which dots stand for the numbers or letters between."""
    items, symbols = [token for token in tokens if token.type != "COMMA"], dict[str, None]()
    for index, token in enumerate(items):
        for symbol in _between(items, index) if token.type == "DOTS" else [symbol_of(token)]:
            if symbol in symbols:
                raise Diagnostic(token, f"this symbol is already in the {where}", "remove it")
            if len(symbols) == MAX_SYMBOLS:
                raise Diagnostic(token, f"the {where} has over {MAX_SYMBOLS:,} symbols, the limit")
            symbols[symbol] = None
    return tuple(symbols)


def _between(items: Sequence[Token], index: int) -> Iterator[str]:
    def place(k: int) -> tuple[int, int] | None:
        return (
            place_of(symbol_of(items[k]))
            if 0 <= k < len(items) and items[k].type != "DOTS"
            else None
        )

    before, first, last = (place(index + step) for step in (-2, -1, 1))
    if not (first and last and first[0] == last[0] and first < last):
        hint = "they stand between two rising numbers or letters, as in a ... z"
        raise Diagnostic(items[index], "it is not clear what these dots stand for", hint)
    if could_skip(before, first):
        hint = "dots go in steps of 1, so write these symbols out"
        raise Diagnostic(items[index], "these dots could skip symbols, as in 0, 2, ..., 8", hint)
    return map(chr if first[0] else str, range(first[1] + 1, last[1]))


def read_binders(
    tokens: Sequence[Token], outer: Collection[str], alphabet: Collection[str] | None
) -> Binders:
    """The tokens from `for` on. `outer` are the variables that are already bound."""
    return _Binders(tokens, outer, alphabet).read()


class _Binders:
    def __init__(
        self, tokens: Sequence[Token], outer: Collection[str], alphabet: Collection[str] | None
    ) -> None:
        end = Span.of(tokens[-1]).end
        self.rest = [Token("END", "the end", end, end_pos=end + 1), *reversed(tokens)]
        self.outer, self.alphabet = outer, alphabet
        self.variables: dict[str, tuple[str, ...] | None] = {}
        self.conditions: list[tuple[str, Relation, str]] = []

    def read(self) -> Binders:
        while len(self.rest) > 1:
            if self.rest[-1].type == "AND":
                self.rest.pop()
            elif not self._take("for", ",", "if", "with", "where"):
                raise self._expected("for, if or the end")
            if len(self.rest) > 2 and self.rest[-2] in RELATIONS:
                self._condition()
            else:
                self._range()
        return Binders(tuple(self.variables.items()), tuple(self.conditions))

    def _expected(self, what: str) -> Diagnostic:
        return Diagnostic(
            self.rest[-1], f"expected {what}, not {shortened(self.rest[-1])}", _EXAMPLE
        )

    def _take(self, *texts: str) -> bool:
        return self.rest[-1] in texts and self.rest[-1].type != "END" and bool(self.rest.pop())

    def _range(self) -> None:
        if len(self.rest) > 2 and self.rest[-2].type == "NAME" and self.rest[-2] != "in":
            self._take("all", "each", "every")
        names = [self._variable()]
        while self._take(","):
            names.append(self._variable())
        if not self._take("in", "∈"):
            raise self._expected("in")
        if self.rest[-1] in ("Σ", "alphabet"):
            self._need_alphabet(self.rest.pop(), "Σ")
            symbols = None
        else:
            symbols = read_symbols(items := self._braced(), "set")
            for bound in (x for x in items if self._is_variable(x) and x not in names):
                hint = f"for the symbol write {quote(bound)}; a variable goes in a condition"
                raise Diagnostic(bound, "a set cannot hold a variable", hint)
        self.variables |= dict.fromkeys(names, symbols)
        if self._take("-", "−", "∖", "\\"):
            left_out = [self._side(x) for x in self._braced() if x.type != "COMMA"]
            self.conditions += [(name, "!=", side) for name in names for side in left_out]

    def _variable(self) -> str:
        if not re.fullmatch(r"[^\W\d_][^\W_]*", token := self.rest[-1]) or token.type != "NAME":
            raise self._expected("a variable")
        if token in ("i", "j", "Σ") or self._is_variable(token):
            raise Diagnostic(token, f"{shortened(token)} already has a meaning here", "rename it")
        if len(self.outer) + len(self.variables) == MAX_VARIABLES:
            raise Diagnostic(token, f"there are over {MAX_VARIABLES} variables, which is the limit")
        self.variables[token.value] = ()
        return str(self.rest.pop())

    def _braced(self) -> list[Token]:
        if not self._take("{"):
            raise self._expected("Σ or a set in braces")
        items = []
        while not self._take("}"):
            if len(self.rest) == 1:
                raise self._expected("}")
            items.append(self.rest.pop())
        return items

    def _condition(self) -> None:
        left, sign = self.rest.pop(), self.rest.pop()
        if len(self.rest) == 1:
            raise self._expected("a variable or a symbol")
        sides = self._side(left), self._side(self.rest.pop())
        if RELATIONS[sign] not in ("=", "!="):
            self._need_alphabet(sign, "the order of symbols")
        if not any(map(self._is_variable, sides)):
            raise Diagnostic(left, "neither side of this condition is a variable", _EXAMPLE)
        self.conditions.append((sides[0], RELATIONS[sign], sides[1]))

    def _side(self, token: Token) -> str:
        if self._is_variable(token):
            return str(token)
        known = [self.alphabet or (), *filter(None, self.variables.values())]
        if not any(symbol_of(token) in symbols for symbols in known):
            raise Diagnostic(token, f"{shortened(token)} is neither a variable nor a symbol here")
        return quote(symbol_of(token))

    def _is_variable(self, text: str) -> bool:
        return text in self.variables or text in self.outer

    def _need_alphabet(self, token: Token, what: str) -> None:
        if self.alphabet is None:
            hint = 'add a line such as alphabet "a" "b", or Σ = {a, b}'
            raise Diagnostic(token, f"{what} needs an alphabet, and none is declared", hint)


def bindings(
    binders: Binders, outer: Mapping[str, str], order: Mapping[str, int]
) -> Iterator[dict[str, str]]:
    """Each choice of symbols that meets the conditions. `order` has the alphabet's symbols.

    A symbol that is not among those comes after them, in the order of its text.
    """
    names = [name for name, _ in binders.variables]
    literals = {x: unquote(x) for a, _, b in binders.conditions for x in (a, b) if x[0] == '"'}

    def rank(side: str, values: Mapping[str, str]) -> tuple[int, str]:
        symbol = literals.get(side) or values[side]
        return order.get(symbol, len(order)), symbol

    for symbols in product(*(order if x is None else x for _, x in binders.variables)):
        values = {**outer, **dict(zip(names, symbols, strict=True))}
        if all(_COMPARISONS[r](rank(a, values), rank(b, values)) for a, r, b in binders.conditions):
            yield values
