"""Compiling counts of matches into attention. See `compiler/clashes.py` for the codes.

The head attends evenly to BOS and to the positions that match, and its layer's norm divides by
BOS's share. That gives a sum over the matches, just as a uniform head gives a prefix sum.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from crasp.base.linear import LinearForm, weighted
from crasp.circuit.forms import BOS, ONE, UNIT, complement, plus, single
from crasp.circuit.signals import Clashes, MatchSum, Neuron
from crasp.compiler.c_rasp.logic import Boolean, Logic
from crasp.compiler.clashes import clashing_symbols
from crasp.language.printer import format_pattern
from crasp.machine.matching import Pattern
from crasp.network.limits import ExactLengths

MAX_LENGTH = 65_536  # crasp's runtime takes quadratic time for a match


class Matches:
    def __init__(self, logic: Logic) -> None:
        self.logic, self.builder = logic, logic.builder
        self._clashes = cache(self._find_clashes)

    def total(self, formula: Boolean, back: int, pattern: Pattern, sign_only: bool) -> int:
        """The count of the formula as it was `back` positions before each match.

        No match may come sooner than that, as a lookback gives anything until then. With
        `sign_only`, it may be any number that is 0 with the count, and otherwise at least 1.
        """
        builder, form = self.builder, self.logic.form(formula)
        name = f"#[{format_pattern(pattern)}] {builder.describe(form)}"
        name += f" at j - {back}" * bool(back)
        form = self._zero_at_bos(form)
        if back and form:
            form = self._earlier(form, back)  # which is j + 1 where the formula held
            if sign_only:
                name += ", each times j + 1"
            else:
                form = single(builder.boolean({Neuron(form): 1, Neuron(plus(form, -1)): -1}))
        exact = replace(builder.bounds[self._position].exact, bfloat16=None)
        exact &= ExactLengths(*[MAX_LENGTH] * 4)
        return builder.attend(MatchSum(form, self._clashes(pattern)), name, 0, exact)

    @property
    def _position(self) -> int:
        return self.builder.prefix_sum(single(ONE))

    def _find_clashes(self, pattern: Pattern) -> Clashes:
        def flag(codes: frozenset[int], back: int) -> LinearForm:
            mask = sum(2 << code for code in codes)
            return self._earlier(single(self.builder.indicator(mask)), back)

        clashes = [
            (flag(queries, match.query), flag(keys, match.key))
            for match in pattern
            for queries, keys in clashing_symbols(self.builder.alphabet.symbols, match)
        ]
        if back := max(match.key for match in pattern):
            clashes.append((UNIT, self._zero_at_bos(self._until(back))))
        if back := max(match.query for match in pattern):
            clashes.append((self._until(back), complement(single(BOS))))
        # Where every symbol matches every other, the layer still needs some score to be told by.
        return tuple(dict.fromkeys(clashes)) or ((single(BOS), complement(single(BOS))),)

    def _zero_at_bos(self, form: LinearForm) -> LinearForm:
        return weighted((form, 1), (single(BOS), -self.builder.at_bos(form)))

    def _earlier(self, form: LinearForm, back: int) -> LinearForm:
        return single(self.builder.lookback(form, back)) if back else form

    def _until(self, position: int) -> LinearForm:
        """It is positive up to this position, and 0 after it."""
        left = weighted((single(self._position), -1))
        return single(self.builder.margin(plus(left, min(position, MAX_LENGTH) + 1)))
