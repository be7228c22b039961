"""Best-first search over formulas, by minimum description length.

A formula's score is the bits that it takes to write down, plus those that it takes to give the
labels once its verdicts are known. A step fills one hole of a formula with the best test of all.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np

from crasp.base.arrays import Array
from crasp.base.deadline import check_time
from crasp.learning.search import terms as t
from crasp.learning.search.holes import Hole, holes, whole, without_each
from crasp.learning.search.neighbours import Neighbours
from crasp.learning.search.stock import Stock
from crasp.learning.search.tables import Tests
from crasp.learning.search.terms import FALSE, TRUE, Compare, Formula
from crasp.learning.search.words import Bits, Ends, ones

T = TypeVar("T")

NODE = 1.5  # bits
MAX_COST = 400
_HOLES = 32  # of one formula, in one step
_MAX_TESTS = 40
_CHOICES = 3  # tests that are tried in a hole


class Attempt(NamedTuple):
    formula: Formula
    errors: int
    surprise: float  # bits of the labels, given the verdicts

    @property
    def cost(self) -> float:
        return t.shared_cost(self.formula)

    @property
    def score(self) -> float:
        return NODE * self.cost + self.surprise


class Scorer:
    """`surprise[a, r]` is for a formula that holds on a accepted words and r rejected ones."""

    def __init__(self, ends: Ends) -> None:
        self.ends, self.accepted, self.rejected = ends, ones(ends.accepted), ones(ends.rejected)
        logs = np.log2(np.arange(self.accepted + self.rejected + 1).clip(1)).cumsum()
        a, r = np.ogrid[: self.accepted + 1, : self.rejected + 1]
        ways = (logs[a + r] - logs[a] - logs[r]).astype(np.float32)
        self.total = float(ways[-1, -1])
        useful = a * self.rejected >= r * self.accepted
        errors = (self.accepted - a + r).astype(np.float32)
        self.surprise = np.where(useful, ways + ways[::-1, ::-1], self.total) + np.log2(errors + 1)

    def hits(self, bits: Bits) -> tuple[int, int]:
        return ones(bits & self.ends.accepted), ones(bits & self.ends.rejected)

    def attempt(self, formula: Formula) -> Attempt:
        a, r = self.hits(self.ends.truth(formula))
        return Attempt(formula, self.accepted - a + r, float(self.surprise[a, r]))

    def support(self, formula: Formula) -> float:
        """The least ratio, over its tests, of the bits that one saves to those that it costs."""
        own, ratios = self.attempt(formula), []
        for test, *others in without_each(self.ends, formula):
            saved = min(self.attempt(other).surprise for other in others) - own.surprise
            ratios.append(saved / (NODE * (t.cost(test) + 1)))
        return min(ratios, default=0 if own.errors else np.inf)

    def best_tests(self, tests: Tests, hole: Hole, weight: float, most: int) -> list[Formula]:
        """For the hole, each as it is or negated. The surprise counts `weight` times."""
        if not len(tests):
            return []
        free = hole.high & ~hole.low
        a, r = (_hits(tests.columns, free & x) for x in (self.ends.accepted, self.ends.rejected))
        (a0, r0), (a1, r1) = self.hits(hole.low), self.hits(hole.low | free)
        table = weight * self.surprise[a0 : a1 + 1, r0 : r1 + 1]
        either = np.minimum(table, table[::-1, ::-1])
        either[0, 0] = either[-1, -1] = np.inf  # A constant does as well as these.
        cells = a.astype(np.int32) * table.shape[1] + r
        scores = either.ravel().take(cells) + (NODE * tests.costs)
        perfect = np.flatnonzero((cells == r1 - r0) | (cells == table.size - 1 - (r1 - r0)))
        chosen = [*perfect[np.argsort(scores[perfect], kind="stable")[:most]].tolist()]
        near = np.flatnonzero(scores < scores.min() + 30)
        near = near[np.argsort(scores[near], kind="stable")[:200]]
        chosen += near[np.sort(np.unique(cells[near], return_index=True)[1])[:most]].tolist()
        return [
            tests.term(k) if table[a[k], r[k]] == either[a[k], r[k]] else t.negated(tests.term(k))
            for k in dict.fromkeys(chosen)
        ]


def _hits(columns: Array, mask: Bits) -> Array:
    total = np.zeros(columns.shape[1], np.uint16)
    for limb in np.flatnonzero(mask):
        total += np.bitwise_count(columns[limb] & mask[limb])
    return total


class Descent:
    """With `is_clear` it keeps to the stock's clear tests. The surprise counts `weight` times."""

    def __init__(self, scorer: Scorer, stock: Stock, is_clear: bool, random: Random) -> None:
        self._scorer, self._stock, self._random = scorer, stock, random
        self._tests = stock.clear_tests if is_clear else stock.tests
        self._neighbours = None if is_clear else Neighbours(stock)
        self._known: dict[tuple[object, ...], list[Formula]] = {}

    def attempts(
        self, starts: Iterable[Formula], steps: int, weight: float, most: int = _MAX_TESTS
    ) -> Iterator[Attempt]:
        """All that are met with at `most` so many tests, until half of the steps gain nothing."""
        queue: list[tuple[float, int, Formula]] = []
        cheapest: dict[bytes, float] = {}
        numbers, best, idle = count(), np.inf, 0
        for _ in range(steps + 1):
            idle += 1
            for formula in starts:
                if t.cost(formula) > MAX_COST or t.depth(formula) > self._stock.language.depth:
                    continue
                yield (found := self._scorer.attempt(formula))
                key = self._scorer.ends.truth(formula).tobytes()
                if found.cost < cheapest.get(key, np.inf):
                    cheapest[key], score = found.cost, NODE * found.cost + weight * found.surprise
                    heapq.heappush(queue, (score, next(numbers), formula))
                    best, idle = (score, 0) if score < best else (best, idle)
            if not queue or idle > (steps // 2 if cheapest.get(self._goal) is None else 2):
                return
            formula = heapq.heappop(queue)[-1]
            starts = self.steps(formula, weight, len(list(t.leaves(formula))) < most)

    @property
    def _goal(self) -> bytes:
        return self._scorer.ends.accepted.tobytes()

    def steps(self, formula: Formula, weight: float, may_grow: bool = True) -> Iterator[Formula]:
        ends, neighbours = self._scorer.ends, self._neighbours
        own = tuple(x._replace(holds=True) for x in t.leaves(formula) if isinstance(x, Compare))
        wrong = ends.truth(formula) ^ ends.accepted
        found = [
            hole
            for hole in self._holes(formula)
            if hole.replaces or (may_grow and (hole.high & ~hole.low & wrong).any())
        ]
        for hole in self._random.sample(found, _HOLES) if len(found) > _HOLES else found:
            check_time()
            tests: list[Formula] = [TRUE, FALSE] * bool(hole.replaces)
            tests += self._best(hole, weight, None, lambda _: self._tests)
            if neighbours and own:
                tests += self._best(hole, weight, own, neighbours.of_counts)
            if neighbours and isinstance(hole.replaces, Compare):
                test = hole.replaces._replace(holds=True)
                tests += self._best(hole, weight, test, neighbours.of_test)
            yield from map(hole.filled, tests)

    def _best(self, hole: Hole, weight: float, of: T, table: Callable[[T], Tests]) -> list[Formula]:
        key = hole.low.tobytes(), hole.high.tobytes(), weight, of
        if key not in self._known:
            self._known[key] = self._scorer.best_tests(table(of), hole, weight, _CHOICES)
        return self._known[key]

    def _holes(self, formula: Formula) -> Iterator[Hole]:
        """Also a new case, for a symbol or for where one of its tests fails."""
        ends = self._scorer.ends
        yield from holes(ends, formula)
        cases = [*map(t.negated, t.leaves(formula))][:4] + self._stock.symbols[:4]
        for case in dict.fromkeys(cases):
            yield whole(ends).beside(ends, formula, False).beside(ends, case, True)
            other = t.negated(case) if case in self._stock.symbols else case
            yield whole(ends).beside(ends, formula, True).beside(ends, other, False)
