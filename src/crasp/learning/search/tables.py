"""Many terms at once, as rows of values. A term is made only once it is chosen."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Generic, TypeVar

import numpy as np

from crasp.base.arrays import Array, Integers, Reals, hashed
from crasp.base.deadline import check_time
from crasp.learning.search import terms as t
from crasp.learning.search.terms import Count, Formula, Linear
from crasp.learning.search.words import Bits, Places, packed

T = TypeVar("T")
_SORTING = 5e-7  # seconds for a row
_CHUNK = 1 << 19  # values that are worked on at once, so that they stay in the cache


@dataclass
class Table(Generic[T]):
    """A row has a formula's bits, or a sum's integers. Its cost is an estimate."""

    rows: Array
    costs: Reals
    term: Callable[[int], T]

    def __len__(self) -> int:
        return len(self.costs)

    @cached_property
    def columns(self) -> Array:
        return np.ascontiguousarray(self.rows.T)

    def terms(self) -> list[T]:
        return [self.term(k) for k in range(len(self))]

    def taken(self, chosen: Integers) -> Table[T]:
        term = self.term
        return Table(self.rows[chosen], self.costs[chosen], lambda k: term(int(chosen[k])))

    def distinct(self, most: int | None = None) -> Table[T]:
        """The cheapest of the rows with each value, cheapest first."""
        check_time(_SORTING * len(self))
        order = np.argsort(self.costs, kind="stable")
        _, firsts = np.unique(hashed(self.rows)[order], return_index=True)
        return self.taken(order[np.sort(firsts)[:most]])


Tests = Table[Formula]
Sums = Table[Linear]


def stacked(tables: Sequence[Table[T]]) -> Table[T]:
    starts, makers = [0, *accumulate(map(len, tables))], [table.term for table in tables]

    def term(k: int) -> T:
        return makers[part := bisect_right(starts, k) - 1](k - starts[part])

    rows, costs = (np.concatenate([getattr(x, key) for x in tables]) for key in ("rows", "costs"))
    return Table(rows, costs, term)


def tests_of(places: Places, formulas: Iterable[Formula]) -> Tests:
    listed = list(formulas)
    rows = np.array([places.truth(x) for x in listed], np.uint64).reshape(-1, len(places.used))
    return Table(rows, np.array([t.cost(x) for x in listed]), listed.__getitem__)


def sums_of(places: Places, sums: Iterable[Linear], costs: Iterable[float] = ()) -> Sums:
    listed = list(sums)
    rows = np.empty((len(listed), len(places.codes)), places.dtype)
    for row, linear in zip(rows, listed, strict=True):
        check_time()
        row[:] = places.value(linear)
    found = np.array(list(costs) or [t.form_cost(x.form) for x in listed])
    return Table(rows, found, listed.__getitem__)


def single(count: Count, factor: int = 1) -> Linear:
    return Linear(((count, factor),))


def with_negations(places: Places, tests: Tests) -> Tests:
    term = tests.term
    others = Table(~tests.rows & places.used, tests.costs + 0.01, lambda k: t.negated(term(k)))
    return stacked([tests, others])


def up_to_negation(places: Places, tests: Tests) -> Tests:
    """One test for each way of splitting the places in two."""
    check_time(2 * _SORTING * len(tests))
    limb = int(np.argmax(places.used != 0))
    first = places.used[limb] & ~(places.used[limb] - np.uint64(1) * (places.used[limb] != 0))
    flipped, term = tests.rows[:, limb] & first != 0, tests.term
    rows = np.where(flipped[:, None], ~tests.rows, tests.rows) & places.used
    return Table(
        rows, tests.costs, lambda k: t.negated(term(k)) if flipped[k] else term(k)
    ).distinct()


def zero_tests(sums: Sums) -> Tests:
    term = sums.term
    return Table(
        packed(sums.rows > 0), sums.costs - t.ZERO_TEST, lambda k: t.compare(term(k).form, 1)
    )


def comparisons(places: Places, sums: Sums, others: Sums, most: int) -> Tests:
    """About the `most` cheapest tests of the form sum - other ≥ bound, or = bound.

    The cheaper the two are, the farther from 0 the bounds go.
    """
    pairs = _cheapest_pairs(sums.costs, others.costs, most, places.longest)
    return _compared(places, sums, others, *pairs)


def all_pairs(places: Places, sums: Sums) -> Tests:
    left, right = np.triu_indices(len(sums), 1)
    return _compared(places, sums, sums, left, right, 0 * left)


def _compared(
    places: Places, sums: Sums, others: Sums, left: Integers, right: Integers, radii: Integers
) -> Tests:
    step, found = max(_CHUNK // len(places.codes), 1), []
    for start in range(0, max(len(left), 1), step):
        check_time()
        pairs = np.arange(start, min(start + step, len(left)))
        values = sums.rows[left[pairs]] - others.rows[right[pairs]]
        low = np.maximum(values.min(axis=1) + 1, -radii[pairs])
        sizes = np.maximum(np.minimum(values.max(axis=1), radii[pairs] + 1) - low + 1, 0)
        local = np.arange(len(pairs)).repeat(sizes)
        bounds = (low + sizes - sizes.cumsum())[local] + np.arange(len(local))
        found.append((_at_least(values, local, bounds, step), pairs[local], bounds))
    rows, pairs, bounds = map(np.concatenate, zip(*found, strict=True))
    equal = np.flatnonzero(pairs[1:] == pairs[:-1])  # x = b is x ≥ b and not x ≥ b + 1.
    rows = np.concatenate([rows, rows[equal] & ~rows[equal + 1]]) & places.used
    is_equal = np.arange(len(rows)) >= len(pairs)
    pairs, bounds = (np.concatenate([x, x[equal]]) for x in (pairs, bounds))
    left, right, numbers = left[pairs], right[pairs], np.abs(bounds - ((bounds > 0) & ~is_equal))
    costs = sums.costs[left] + others.costs[right] + t.EQUALITY * is_equal
    costs += (numbers > 0) * (t.FIRST + t.DOUBLING * np.log2(np.maximum(numbers, 1)))
    makers = sums.term, others.term

    def term(k: int) -> Formula:
        first, second = makers[0](int(left[k])), makers[1](int(right[k]))
        form = [*first.form, *((count, -factor) for count, factor in second.form)]
        bound = int(bounds[k]) - first.constant + second.constant
        return t.compare(form, bound, bool(is_equal[k]))

    return Table(rows, costs, term)


def _at_least(values: Array, chosen: Integers, bounds: Integers, step: int) -> Bits:
    rows = np.empty((len(chosen), values.shape[1] // 64), np.uint64)
    for start in range(0, len(chosen), step):
        part = slice(start, start + step)
        rows[part] = packed(values[chosen[part]] >= bounds[part, None].astype(values.dtype))
    return rows


def _cheapest_pairs(
    first: Reals, second: Reals, most: int, longest: int
) -> tuple[Integers, Integers, Integers]:
    """Indices into each, and how far from 0 the pair's bounds may be."""

    def radius(slack: Reals) -> Integers:
        doublings = np.minimum((slack - t.FIRST) / t.DOUBLING, 30)
        return np.minimum(np.exp2(doublings), longest).astype(np.int64)

    (a, times_a), (b, times_b) = (
        np.unique(x.round(1), return_counts=True) for x in (first, second)
    )
    totals, times = np.add.outer(a, b).ravel(), np.outer(times_a, times_b).ravel()
    limit, high = totals.min(initial=1000), totals.max(initial=0) + 20
    for _ in range(12):
        middle = (limit + high) / 2
        within = totals <= middle
        made = times[within] @ (4 * radius(middle - totals[within]) + 3)
        limit, high = (middle, high) if made <= most else (limit, middle)
    order = np.argsort(second, kind="stable")
    sizes = np.searchsorted(second[order], limit + 0.1 - first, side="right")
    left = np.arange(len(first)).repeat(sizes)
    right = order[np.arange(len(left)) - (sizes.cumsum() - sizes)[left]]
    left, right = left[:most], right[:most]
    return left, right, radius(limit - first[left] - second[right])
