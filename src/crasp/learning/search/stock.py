"""The tests that a round of the search starts from: all the cheapest, up to a number."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, islice, product
from math import isqrt
from typing import NamedTuple

import numpy as np

from crasp.base.deadline import check_time
from crasp.learning.search import terms as t
from crasp.learning.search.chains import chains
from crasp.learning.search.holes import Hole, whole
from crasp.learning.search.tables import (
    Sums,
    Table,
    Tests,
    all_pairs,
    comparisons,
    single,
    stacked,
    sums_of,
    tests_of,
    up_to_negation,
    with_negations,
    zero_tests,
)
from crasp.learning.search.terms import TRUE, Count, Formula, Linear, Phase, Test
from crasp.learning.search.words import Ends, ones

NOTHING = Linear(())
_MAX_PERIOD = 30


class Effort(NamedTuple):
    """How much of each thing a round has."""

    tests: int  # at the ends of words
    inner: int  # tests that are counted
    counts: int
    others: int  # sums that a count is compared with
    chains: int  # of each length
    steps: int
    period: int
    window: int


class Language(NamedTuple):
    """What a formula may use. It tests the codes below `symbols`."""

    symbols: int
    extensions: bool
    depth: int


class Stock:
    def __init__(self, ends: Ends, language: Language, effort: Effort) -> None:
        self.ends, self.within, self.language, self.effort = ends, ends.within, language, effort
        self.symbols: list[Formula] = [Test(code) for code in range(language.symbols)]
        self.guards = sorted(self._guards(), key=t.cost)
        self.simple = [Count(x) for x in (*self.symbols, TRUE, *self.guards[len(self.symbols) :])]
        self.simple += self._local_counts()
        self.simple.sort(key=t.cost)
        self.others = sums_of(ends, self._other_sums(self.simple, effort.others)).distinct()

    @cached_property
    def inner(self) -> Tests:
        """What a count's body is made of, at every position."""
        within, most = self.within, self.effort.inner
        parts = [tests_of(within, self.guards)]
        if self.language.depth > 1:
            simple = self.simple[: min(max(len(self.symbols) + 1, most // 20), 64)]
            sums = sums_of(within, _multiples(simple))
            others = sums_of(within, self._other_sums(simple, most // 10))
            parts.append(comparisons(within, sums, others, 3 * most))
        tests = with_negations(within, up_to_negation(within, stacked(parts)))
        return stacked([tests.distinct(2 * most + len(self.guards)), self._breaches]).distinct()

    @cached_property
    def _breaches(self) -> Tests:
        """That a simple sum is out of the range in which it stays all through one class's words."""
        within, found = self.within, []
        counts = self.simple[: len(self.symbols) + 1] * (self.language.depth > 1)
        forms: list[t.Form] = [((x, 1),) for x in counts]
        forms += [((x, 1), (y, -1)) for x, y in combinations(counts, 2)]
        windows = [((x, 1),) for x in self._local_counts() if counts]
        for form in forms[: self.effort.inner] + windows[: self.effort.inner]:
            values = within.value(Linear(form))
            for sign, extreme in ((1, np.maximum), (-1, np.minimum)):
                reached = sign * extreme.reduceat(values, within.starts).astype(int)
                for side in np.split(reached[: ones(self.ends.used)], [ones(self.ends.accepted)]):
                    if side.size and side.max() < reached.max():
                        found.append(
                            t.compare(((x, sign * k) for x, k in form), int(side.max()) + 1)
                        )
        return tests_of(within, found)

    @cached_property
    def counts(self) -> Sums:
        """The simple counts, and those of an inner test that may be joined with a guard."""
        hole = whole(self.within)
        guards = self.guards[: self.effort.counts // 20]
        holes = [hole, *(hole.beside(self.within, x, y) for y in (True, False) for x in guards)]
        costs = [0, *(t.cost(x) + y for y in (1, 1.5) for x in guards)]
        deep = self.counted(holes, costs, self.effort.counts)
        return stacked([sums_of(self.ends, _multiples(self.simple)), deep]).distinct()

    @cached_property
    def clear_tests(self) -> Tests:
        """Those that are easiest to read, and to prove things of: a deep count is 0, or not."""
        ends, effort = self.ends, self.effort
        parts = [tests_of(ends, [*self.guards, *self._phases(_MAX_PERIOD)])]
        if self.language.depth:
            simple = sums_of(ends, _multiples(self.simple)).distinct()
            counts = self.simple[: len(self.symbols) + 1]
            basic = sums_of(ends, map(single, counts))
            scaled = sums_of(ends, (single(x, k) for x in counts[:8] for k in range(1, 13)))
            local = sums_of(ends, map(single, self.simple[len(self.symbols) + 1 :][:200]))
            parts += [
                comparisons(ends, simple, self.others, effort.tests // 4),
                comparisons(ends, basic, sums_of(ends, [NOTHING]), effort.tests // 2),
                comparisons(ends, scaled, scaled, effort.tests // 2),
                all_pairs(ends, local.distinct(isqrt(effort.tests))),
                zero_tests(self.counts),
                tests_of(ends, (t.exists(Count(x)) for x in self._breaches.terms())),
                chains(ends, self.symbols, effort.chains, self.language.depth),
            ]
        return up_to_negation(ends, stacked(parts))

    @cached_property
    def tests(self) -> Tests:
        most = self.effort.tests * bool(self.language.depth)
        others = comparisons(self.ends, self.counts, self.others, most)
        return up_to_negation(self.ends, stacked([self.clear_tests, others]))

    def counted(self, holes: list[Hole], costs: list[float], most: int) -> Sums:
        """The counts of the cheapest ways to put an inner test into one of the holes."""
        inner, within = self.inner, self.within
        totals = np.add.outer(costs, inner.costs + 3).ravel()
        chosen = np.sort(np.argsort(totals, kind="stable")[:most])
        places, tests = np.divmod(chosen, len(inner))
        rows = []
        for place, hole in enumerate(holes):
            check_time()
            rows.append(within.totals(hole.low | hole.high & inner.rows[tests[places == place]]))
        fills, term = [hole.filled for hole in holes], inner.term
        return Table(
            np.concatenate(rows),
            totals[chosen],
            lambda k: single(Count(fills[places[k]](term(int(tests[k]))))),
        )

    def _guards(self) -> Iterator[Formula]:
        """Tests of the current symbol and, with extensions, of its place and those before it."""
        symbols, effort = self.symbols, self.effort
        yield from symbols
        if len(symbols) > 2:
            yield from map(t.negated, symbols)
        if 3 < len(symbols) < 8:
            yield from (t.join(False, pair) for pair in combinations(symbols, 2))
        if not self.language.extensions:
            return
        phases = self._phases(effort.period)
        backs = [[t.exists(Count(x, k, k)) for x in symbols] for k in range(1, effort.window + 1)]
        yield from phases
        yield from (back for row in backs for back in row)
        pairs = product([*backs[0], *phases, *(x for row in backs[1:] for x in row)], symbols)
        yield from (t.join(True, pair) for pair in islice(pairs, effort.inner))
        for size in range(2, effort.window + 1):
            if len(symbols) ** (size + 1) <= effort.inner:
                yield from (t.join(True, parts) for parts in product(symbols, *backs[:size]))

    def _phases(self, period: int) -> list[Formula]:
        periods = range(2, period + 1) if self.language.extensions else ()
        return [Phase(m, residue) for m in periods for residue in range(m)]

    def _local_counts(self) -> list[Count]:
        if not self.language.extensions:
            return []
        return [Count(x, 0, k) for k in range(1, 3 * self.effort.window) for x in self.symbols]

    def _other_sums(self, counts: list[Count], most: int) -> list[Linear]:
        """0, and the cheapest sums of one count or two."""
        terms = [(count, k) for count in counts for k in (1, -1, 2, 3, -2, 4)]
        terms.sort(key=lambda term: t.form_cost((term,)) + (term[1] < 0))
        forms: list[t.Form] = [(term,) for term in terms]
        forms += [(x, y) for x, y in combinations(terms[:16], 2) if x[0] != y[0]]
        forms.sort(key=lambda form: t.form_cost(form) + sum(k < 0 for _, k in form))
        return [NOTHING, *map(Linear, forms[: max(most, len(self.symbols) + 1)])]


def _multiples(counts: list[Count]) -> list[Linear]:
    return [*map(single, counts), *(single(count, k) for count in counts[:8] for k in (2, 3))]
