"""RASP's positions, widths and reductions as attention heads.

One selected value is copied as a category. Several numbers are averaged into one dimension, whose
possible values are listed so that later steps can tell them apart.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from crasp.base.outputs import Value
from crasp.compiler.ordinary.selectors import Conjunction, Selection, Selectors, finds_itself
from crasp.compiler.ordinary.tables import Tables
from crasp.compiler.ordinary.values import (
    Binary,
    Category,
    Number,
    Scalar,
    Sequential,
    Table,
    label,
)
from crasp.compiler.rasp.builder import Refusal
from crasp.compiler.rasp.values import numbered
from crasp.features.forms import BOS, ONE, Form
from crasp.features.parts import Head, Score, Variable
from crasp.rasp import forms as f
from crasp.rasp.scalars import EXACT, OPERATORS, is_number, plain

_MOST_SUMS = 2**16  # that are listed on the way to the means
_MOST_ADDITIONS = 2**21
_CLOSEST = 1e-5  # that two listed values may be, as a share of their range
_A_NUMBER = object()


class Attention:
    """With `approximate`, a mean of floats or one with very many values is not listed."""

    def __init__(self, tables: Tables, approximate: bool) -> None:
        self.tables, self.builder, self.approximate = tables, tables.builder, approximate
        self.selectors, self.limit = Selectors(tables), tables.builder.max_length
        self.scalars: list[Scalar] = []
        self.optional: dict[
            Table, tuple[Table, Table, Value]
        ] = {}  # number, if found, else default

    @cached_property
    def indices(self) -> Table:
        """A head for each bit chooses between BOS and EOS, as BOS's score turns with distance."""
        builder, vocabulary, bits = self.builder, self.builder.vocabulary, []
        eos = builder.tokens([vocabulary.eos], "EOS")
        others = builder.all_but([vocabulary.bos, vocabulary.eos], "neither BOS nor EOS")
        for bit in range((self.limit - 1).bit_length()):
            frequency = math.pi / 2**bit
            turning = Score(ONE, BOS, frequency, (frequency + math.pi) / 2)
            head = Head((turning, Score(ONE, others * -1)), lead=math.sin(frequency / 2), active=2)
            variable = Variable(f"index bit {bit}", f"bit {bit} of the index")
            off, on = (builder.gathered(head, x, variable, k) for x, k in ((BOS, "0"), (eos, "1")))
            bits.append((off, on))
        table = Table.over(Binary("indices", range(self.limit), bits, distinct=True))
        self.tables.meanings[table] = "indices"
        return table

    @cached_property
    def length(self) -> Table:
        return self._width([], "length", uniform=True)

    def _listed(self, root: Scalar, mixed: bool = False) -> Table:
        self.scalars.append(root)
        table = Table.over(root, mixed)
        self.tables.meanings[table] = root.name
        return table

    def one_mean(self, table: Table) -> Table:
        """A sum of several means is one number, which can be compared without taking them apart."""
        tables = self.tables
        if len(table.roots) < 2 or not (form := tables.line(table)):
            return table
        rising = sorted(table.values)
        if not set(map(type, rising)) <= EXACT:
            return table
        levels = np.array(list(map(float, rising)))
        root = Scalar(tables.meaning, rising, form, tables.symbol, levels, uniform=table.uniform)
        return self._listed(root, table.mixed)

    def width(self, selection: Selection) -> Table:
        cases, name = self.selectors.cases(selection), self.tables.meaning
        known = {"uniform": selection.uniform, "distinct": self.selectors.ranks(selection)}
        if len(cases) < 2:
            return self._width(cases[0], name, **known) if cases else Table.constant(0)
        parts = [self._width(case, f"a part of {name}") for case in cases]
        whole = reduce(lambda *x: self.tables.apply(lambda a, b: min(a + b, self.limit), x), parts)
        return Table.over(Category(name, whole.values, self.tables.flags(whole), **known))

    def _width(self, conjunction: Conjunction, name: str, **known: bool) -> Table:
        """The selected keys and BOS share the attention evenly."""
        head = self.selectors.head(conjunction, even=True, counts=True)
        widths = range(finds_itself(conjunction), self._most(conjunction) + 1)
        form = self.builder.count(head, self.tables.symbol, f"{name}, over 1 more", (0, widths[-1]))
        unit, levels = self.builder.share(head), np.array(widths, float)
        return self._listed(Scalar(name, widths, form, unit, levels, **known))

    def _most(self, conjunction: Conjunction) -> int:
        return 1 if any(relation.selects_one for relation in conjunction) else self.limit

    def found(self, selection: Selection) -> Table:
        """Whether anything is selected."""
        true = Table.constant(True)
        parts = [
            self._copied(x, true, False, selection.uniform) for x in self.selectors.cases(selection)
        ]
        either = OPERATORS["or"]
        return reduce(lambda *x: self.tables.apply(either, x), parts, Table.constant(False))

    def attend(self, node: f.Attend, selection: Selection, values: Sequential) -> Sequential:
        conjunction, uniform = self.selectors.conjunction(selection), selection.uniform
        if conjunction is None:
            return Table.constant(node.default)
        one = self._most(conjunction) == 1
        if isinstance(values, Number):
            if values.bottom != self.tables.symbol or not (
                one or node.reduction in ("mean", "sum")
            ):
                raise unlisted()
            return self._approximate(
                conjunction, values, node.default, node.reduction == "sum" and not one
            )
        if node.reduction != "sum" and _finds_its_like(
            conjunction, values, node.reduction == "mean"
        ):
            return values
        if one or node.reduction not in ("mean", "sum"):
            rank = None if one else self._rank(node.reduction, values)
            return self._copied(conjunction, values, node.default, uniform, rank)
        if values.is_numeric:
            return self._summed(conjunction, values, node.default, node.reduction == "sum", uniform)
        return self._partly_numeric(node, conjunction, values, uniform)

    def _rank(self, reduction: str, values: Table) -> Table:
        """The key that is wanted has the highest."""
        table = self.indices if reduction in ("first", "last") else values
        try:
            order = sorted(range(len(table.values)), key=table.values.__getitem__)
            rising = [table.values[k] for k in order]
            if not all(map(OPERATORS["<"], rising, rising[1:])):
                raise TypeError
        except (TypeError, ValueError):
            raise Refusal(
                f"its values, such as {label(table.values)}, have no strict order"
            ) from None
        ranks = np.argsort(order if reduction in ("last", "max") else order[::-1])
        return table.mapped(ranks.tolist())

    def _copied(
        self,
        conjunction: Conjunction,
        values: Table,
        default: Value,
        uniform: bool,
        rank: Table | None = None,
    ) -> Table:
        """The value at the key that wins. BOS holds the default."""
        entries = [*values.values, *[default] * (not finds_itself(conjunction))]
        codes, found = numbered(entries)
        if len(found) == 1:
            return replace(Table.constant(found[0]), mixed=values.mixed)
        sources = [Form() for _ in found]
        for code, form in zip(codes.tolist(), [*self.tables.flags(values), BOS], strict=False):
            sources[code] += form
        head, name = self.selectors.head(conjunction, rank), self.tables.meaning
        variable = self.builder.variable(name)
        pairs = zip(sources, found, strict=True)
        flags = [self.builder.gathered(head, form, variable, label([x])) for form, x in pairs]
        return Table.over(Category(name, found, flags, uniform=uniform), values.mixed)

    def _partly_numeric(
        self, node: f.Attend, conjunction: Conjunction, values: Table, uniform: bool
    ) -> Table:
        """What is not a number passes through alone, and among others has no value."""
        tables, numbers = self.tables, list(filter(is_number, values.values))
        if any(type(value) is float and not is_number(value) for value in values.values):
            raise Refusal("it may add up floats that are not finite")
        odd = values.mapped(_A_NUMBER if is_number(x) else x for x in values.values)
        rank = values.mapped(int(not is_number(x)) for x in values.values) if numbers else None
        other = self._copied(conjunction, odd, node.default, uniform, rank)
        width = self._width(conjunction, f"the width of {tables.meaning}")
        several = width.mapped(x > 1 for x in width.values)
        if not numbers:
            tables.fault(several)
            return other
        tables.fault(tables.apply(lambda x, many: many and x is not _A_NUMBER, [other, several]))
        filled = values.mapped(x if is_number(x) else numbers[0] for x in values.values)
        summed = self._summed(conjunction, filled, numbers[0], node.reduction == "sum", uniform)
        if isinstance(summed, Number):
            raise unlisted()
        return tables.apply(lambda x, number: number if x is _A_NUMBER else x, [other, summed])

    def _summed(
        self, conjunction: Conjunction, values: Table, default: Value, whole: bool, uniform: bool
    ) -> Sequential:
        """The mean of the selected numbers or, if it is to be `whole`, their sum."""
        tables, kinds = self.tables, set(map(type, values.values))
        exact, certain = kinds <= EXACT, finds_itself(conjunction)
        numbers = sorted(set(map(Fraction, values.values)))
        own = not whole and not certain and exact and type(default) in (int, Fraction)
        found = _outcomes(numbers, self.limit, whole) if exact or kinds == {float} else None
        besides = {Fraction(default)} if own else {Fraction(0)} if whole else set()
        outcomes = sorted(found | besides) if found else []
        if not outcomes or not _far_apart(outcomes) or (self.approximate and not exact):
            if whole and kinds <= {bool, int}:  # An integer is exact or refused.
                raise unlisted()
            return self._approximate(conjunction, tables.number(values), default, whole)

        # The head is given numbers from 0 to 1 or, for a sum, from −1 to 1.
        low = Fraction(0) if whole else outcomes[0]
        span = max(map(abs, numbers if whole else [outcomes[-1] - low])) or Fraction(1)
        value = tables.number(values.mapped((Fraction(x) - low) / span for x in values.values)).top
        value += BOS * float((default - low) / span if own else 0)
        levels = np.array([float((x - low) / span) for x in outcomes])
        head = self.selectors.head(conjunction, even=True, counts=whole)
        if whole:
            form = self.builder.count(head, value, tables.meaning, (levels[0], levels[-1]))
        else:
            form = self.builder.mean(head, value, tables.meaning)
        unit = self.builder.share(head) if whole else tables.symbol
        listed = list(map(plain if exact else float, outcomes))
        root = Scalar(tables.meaning, listed, form, unit, levels, uniform=uniform)
        result = self._listed(root, values.mixed or bool in kinds)
        if certain or own or (whole and exact and type(default) is int and default == 0):
            return result
        some = self._copied(conjunction, Table.constant(True), False, uniform)
        either = tables.apply(lambda there, x: x if there else default, [some, result])
        self.optional[either] = result, some, default
        return either

    def _approximate(
        self, conjunction: Conjunction, values: Number, default: Value, whole: bool
    ) -> Number:
        builder, symbol, name = self.builder, self.tables.symbol, self.tables.meaning
        head = self.selectors.head(conjunction, even=True, counts=whole)
        certain, low, high = finds_itself(conjunction), values.low, values.high
        if whole:
            if not certain and not (is_number(default) and default == 0):
                raise unlisted()
            low, high = min(low, 0) * self.limit, max(high, 0) * self.limit
            return Number(
                builder.count(head, values.top, name, (low, high)), builder.share(head), low, high
            )
        if certain or is_number(default):
            stand_in = low if certain else self.tables.number(Table.constant(default)).low
            form = builder.mean(head, values.top + BOS * (0 if certain else stand_in), name)
            return Number(form, symbol, min(low, stand_in), max(high, stand_in))
        found = builder.gathered(head, symbol, f"whether {name} selects anything")
        return Number(builder.mean(head, values.top, name), found, low, high, (default,))


def unlisted() -> Refusal:
    return Refusal(
        "it needs a mean or a sum whose possible values are too many, or too close together, to be "
        'told apart; use ints, a smaller max_length, or target="olmo2"'
    )


def _finds_its_like(conjunction: Conjunction, values: Table, averages: bool) -> bool:
    """Whether each position selects itself, and besides only others with its own value."""
    if averages and (not values.is_numeric or values.mixed or bool in map(type, values.values)):
        return False
    return finds_itself(conjunction) and any(
        x.keys is values and (x.matrix.sum(axis=1) <= 1).all() for x in conjunction
    )


def _outcomes(numbers: Sequence[Fraction], most: int, whole: bool) -> set[Fraction] | None:
    """The means, or the sums, of up to so many of these, unless there are too many."""
    denominator = math.lcm(*(x.denominator for x in numbers))
    steps = [int(x * denominator) for x in numbers]
    sums, seen, work = {0}, set[tuple[int, int]](), 0
    for count in range(1, most + 1):
        if (work := work + len(sums) * len(steps)) > _MOST_ADDITIONS or len(seen) > _MOST_SUMS:
            return None
        sums = {x + step for x in sums for step in steps}
        if whole:  # A sum that fewer numbers made has led to all that it can.
            sums = {x for x in sums if (x, 1) not in seen}
        seen.update((x, 1 if whole else count) for x in sums)
    return {Fraction(x, count * denominator) for x, count in seen}


def _far_apart(numbers: Sequence[Fraction]) -> bool:
    gaps = (b - a for a, b in pairwise(numbers))
    return min(gaps, default=0) >= Fraction(_CLOSEST) * (numbers[-1] - numbers[0])
