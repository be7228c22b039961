"""Tests that are too dear for the stock, but a small step from those that a formula has."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from crasp.learning.search import terms as t
from crasp.learning.search.holes import holes
from crasp.learning.search.stock import NOTHING, Stock
from crasp.learning.search.tables import (
    Sums,
    Table,
    Tests,
    comparisons,
    single,
    stacked,
    sums_of,
)
from crasp.learning.search.terms import Compare, Count, Formula, Linear

_MAX_FACTOR, _MAX_TERMS = 6, 5


class Neighbours:
    def __init__(self, stock: Stock) -> None:
        self._stock, self._ends, self._most = stock, stock.ends, stock.effort.tests // 8
        self.of_test = lru_cache(12)(self._of_test)
        self.of_counts = lru_cache(4)(self._of_counts)
        self._bodies = lru_cache(12)(self._other_bodies)

    def _of_test(self, test: Compare) -> Tests:
        """With another bound, or with a term added, dropped, scaled, replaced or changed within."""
        ends, stock, most = self._ends, self._stock, self._most
        size = t.form_cost(test.form)
        parts = [comparisons(ends, sums_of(ends, [Linear(test.form)]), self._only(), 400)]
        others: list[t.Form] = []
        for k, (count, factor) in enumerate(test.form):
            rest = test.form[:k] + test.form[k + 1 :]
            own = [single(count, factor + x) for x in (-1, 1) if abs(factor + x) <= _MAX_FACTOR]
            own += [single(x, factor) for x in self._other_ranges(count)]
            changed = stacked(
                [sums_of(ends, [*own, NOTHING]), _scaled(self._bodies(count), factor)]
            )
            changed.costs = size - t.form_cost(((count, factor),)) + changed.costs
            without = [Linear(_times(rest, -1), x) for x in dict.fromkeys([test.bound, 0])]
            parts.append(
                comparisons(ends, changed, sums_of(ends, without, [0] * len(without)), most)
            )
            others += [_times(rest, sign) for sign in (1, -1) if rest]
        if len(test.form) < _MAX_TERMS:
            others += [_times(test.form, sign) for sign in (1, -1)]
        others = list(dict.fromkeys(others))
        parts.append(comparisons(ends, stock.counts, sums_of(ends, map(Linear, others)), 2 * most))
        return stacked(parts)

    def _of_counts(self, tests: tuple[Formula, ...]) -> Tests:
        """Other comparisons of the counts in these tests, and counts of the tests themselves."""
        ends, stock = self._ends, self._stock
        counts = list(dict.fromkeys(x for test in tests for x in t.outer_counts(test)))
        known = sums_of(ends, map(single, counts), [t.REPEAT + 1] * len(counts))
        bodies = [x for test in tests for x in (test, t.negated(test))]
        bodies = [x for x in bodies if 1 < t.depth(x) < stock.language.depth]
        sums = [known]
        for body in bodies:
            guards = [t.TRUE, *stock.guards[: 2 * len(stock.symbols)]]
            sums.append(sums_of(ends, (single(Count(t.join(True, [body, x]))) for x in guards)))
        others = stacked([stock.others, known])
        return stacked(
            [
                comparisons(ends, x, others, self._most // 4)
                for x in (sums[0], stacked(sums[1:] or sums))
            ]
        )

    def _only(self) -> Sums:
        return sums_of(self._ends, [NOTHING])

    def _other_ranges(self, count: Count) -> list[Count]:
        body, nearest, farthest = count
        ranges: list[tuple[int, int | None]] = [(0, None), (1, None)]
        if self._stock.language.extensions:
            ranges += [(k, None) for k in (2, 3)] + [(k, k) for k in (1, 2)]
            if farthest is not None:
                ranges += [(nearest + x, farthest + y) for x in (-1, 0, 1) for y in (-1, 0, 1, 4)]
        return [Count(body, a, b) for a, b in ranges if 0 <= a <= (a if b is None else b)]

    def _other_bodies(self, count: Count) -> Sums:
        """With a part of the body dropped, replaced or given a neighbour."""
        stock, within = self._stock, self._ends.within
        found = list(holes(within, count.body))
        bodies = [x.filled(y) for x in found if x.replaces for y in _nearby(x.replaces)]
        listed = sums_of(self._ends, (single(count._replace(body=x)) for x in bodies))
        if count != Count(count.body):
            return listed
        costs = [t.cost(hole.filled(t.Test(-2))) - 1 for hole in found]
        return stacked([listed, stock.counted(found, costs, stock.effort.counts // 2)]).distinct()


def _nearby(formula: Formula) -> list[Formula]:
    found: list[Formula] = [t.TRUE, t.FALSE, t.negated(formula)]
    if isinstance(formula, Compare):
        form, bound, is_equal, _ = formula
        near = [t.compare(form, bound + x, is_equal) for x in (-2, -1, 1, 2)]
        near += [t.compare(form, bound + x, not is_equal) for x in (-1, 0, 1)]
        near += [t.compare([*form, (x, k)], bound, is_equal) for x, _ in form for k in (-1, 1)]
        found += [*near, *map(t.negated, near)]
    return found


def _times(form: t.Form, factor: int) -> t.Form:
    return tuple((count, k * factor) for count, k in form)


def _scaled(sums: Sums, factor: int) -> Sums:
    term = sums.term
    return Table(
        np.multiply(sums.rows, factor), sums.costs, lambda k: Linear(_times(term(k).form, factor))
    )
