"""Deep tests, of the form "a b, after an a, after a c…", which no enumeration by size would reach.

If such a test holds on all the words of a class, so does the shorter one that it extends. So only
those are extended, a level at a time, and first those that rule out the most other words.
"""

from __future__ import annotations

import numpy as np

from crasp.base.arrays import hashed
from crasp.base.deadline import check_time
from crasp.learning.search import terms as t
from crasp.learning.search.tables import Table, Tests, stacked, tests_of
from crasp.learning.search.terms import TRUE, Count, Formula
from crasp.learning.search.words import Ends, ones, packed

_TIMES = (1, 2, 3)
_EXCEPTIONS = 0.06  # the share of a class that may be mislabelled


def chains(ends: Ends, symbols: list[Formula], width: int, depth: int) -> Tests:
    found = [tests_of(ends, [])]
    for side in (ends.accepted, ends.rejected):
        level: list[Formula] = [TRUE]
        seen: set[int] = set()
        for _ in range(depth):
            tests, bodies = _extended(ends, symbols, level)
            found.append(tests)
            misses = np.bitwise_count(side & ~tests.rows).sum(axis=1, dtype=int)
            kept = np.bitwise_count(~side & tests.rows).sum(axis=1, dtype=int)
            level = []
            for k in np.lexsort((kept, tests.costs.round(1), np.minimum(misses, 1))):
                if misses[k] <= _EXCEPTIONS * ones(side) and bodies[k] not in seen:
                    seen.add(bodies[k])
                    level.append(tests.term(int(k)))
                    if len(level) == width:
                        break
            if not level or misses.min() > 0 < len(seen) - 4 * width:
                break
    return stacked(found)


def _extended(ends: Ends, symbols: list[Formula], level: list[Formula]) -> tuple[Tests, list[int]]:
    """For each test and symbol, whether they hold together once, twice or three times."""
    within, rows, keys = ends.within, [], []
    guards = tests_of(within, symbols).rows
    for test in level:
        check_time()
        bodies = guards & within.truth(test)
        totals = within.totals(bodies)
        rows.append(packed(totals[:, None] >= np.array(_TIMES, totals.dtype)[:, None]))
        keys.append(hashed(bodies)[:, None] + np.array(_TIMES, np.uint64))
    shape = len(level), len(symbols), len(_TIMES)
    extra = [4 + (times > 1) * (t.ZERO_TEST + times - 1 + t.FIRST - 1) for times in _TIMES]
    costs = np.array([t.cost(x) if x != TRUE else -1.7 for x in level])[:, None, None] + extra

    def term(k: int) -> Formula:
        test, symbol, times = np.unravel_index(k, shape)
        return t.exists(Count(t.join(True, [level[test], symbols[symbol]])), _TIMES[times])

    bits = np.concatenate(rows).reshape(-1, len(ends.used)) & ends.used
    return Table(bits, np.broadcast_to(costs, shape).ravel(), term), np.ravel(keys).tolist()
