"""Causal attention for one query after another, each in about logarithmic time.

The selector is split into disjoint cases, as in `slices.py`. Within a case, equalities choose a
group of keys by hashing, comparisons of indices a stretch of that group, and one inequality a
stretch of each of its sorted blocks. Any further test is tried on each different key.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from crasp.base.graphs import postorder
from crasp.base.outputs import Value
from crasp.rasp import cases
from crasp.rasp import forms as f
from crasp.rasp.plan import Plan
from crasp.rasp.scalars import EXACT, OPERATORS, is_number
from crasp.rasp.structure import Line

Row = list[Value]
Stretch = tuple["_Keys", int, int]
_RELATIONS = {(-1,): "<", (-1, 0): "<=", (0,): "==", (0, 1): ">=", (1,): ">"}


class Attention:
    """A step that attends or takes a width. `at` is called for each position in turn."""

    def __init__(
        self, plan: Plan, index: int, rows: list[Row], lines: Sequence[Line | None]
    ) -> None:
        node, (selector, *values) = plan.steps[index]
        self._node = node if isinstance(node, f.Attend) else None
        self._values = rows[values[0]] if values else []
        self._cases = [_Case(tests) for tests in _split(plan, selector, rows, lines)]
        reduction = self._node.reduction if self._node else None
        extreme = min if reduction in ("first", "min") else max
        self._pick: Callable[[Sequence[int]], int] = extreme
        if reduction in ("min", "max"):  # The first of equal values wins.
            self._pick = lambda positions: extreme(sorted(positions), key=self._values.__getitem__)

    def at(self, position: int) -> Value:
        found: list[Stretch] = []
        for case in self._cases:
            found += case.advance(position)
        count, node, values = (
            sum([end - start for _, start, end in found]),
            self._node,
            self._values,
        )
        if node is None:
            return count
        if count <= 1:
            return values[found[0][0].positions[found[0][1]]] if count else node.default
        if node.reduction not in ("sum", "mean"):
            best = (x for keys, start, end in found for x in keys.picks(self._pick, start, end))
            return values[self._pick(list(best))]
        total = floats = 0
        for keys, start, end in found:
            sums, inexact = keys.prefix_sums(values, end)
            total, floats = total + sums[end] - sums[start], floats + inexact[end] - inexact[start]
        mean = Fraction(total, count) if node.reduction == "mean" else total
        return float(mean) if floats else mean


class _Keys:
    """Positions, in an order in which a query selects a stretch. The rest is made when needed."""

    __slots__ = ("_blocks", "_picks", "_sums", "positions")

    def __init__(self, positions: list[int]) -> None:
        self.positions = positions
        self._sums: tuple[list[Value], list[int]] = [0], [0]
        self._picks: dict[tuple[int, int], int] = {}
        self._blocks: dict[tuple[int, int], tuple[_Keys, Row]] = {}

    def prefix_sums(self, values: Row, end: int) -> tuple[list[Value], list[int]]:
        """Of the exact values, and of how many are floats. What is no number counts as 0."""
        sums, floats = self._sums
        for position in self.positions[len(sums) - 1 : end]:
            if inexact := type(value := values[position]) not in EXACT:
                value = Fraction(value) if is_number(value) else 0
            sums.append(sums[-1] + value)
            floats.append(floats[-1] + inexact)
        return self._sums

    def picks(self, pick: Callable[[Sequence[int]], int], start: int, end: int) -> Iterator[int]:
        """Positions among which is the stretch's best."""
        for block in _aligned(start, end):
            if block not in self._picks:
                self._picks[block] = pick(self.positions[slice(*block)])
            yield self._picks[block]

    def sorted_blocks(
        self, order: Callable[[int], Value], start: int, end: int
    ) -> Iterator[tuple[_Keys, Row]]:
        for block in _aligned(start, end):
            if block not in self._blocks:
                positions = sorted(self.positions[slice(*block)], key=order)
                self._blocks[block] = _Keys(positions), list(map(order, positions))
            yield self._blocks[block]


def _aligned(start: int, end: int) -> Iterator[tuple[int, int]]:
    """A range as blocks, each of which starts at a multiple of its size, a power of two."""
    while start < end:
        size = min(end & -end, 1 << (end - start).bit_length() - 1)
        yield end - size, end
        end -= size


class _Test(NamedTuple):
    """That `test(keys[j], queries[i])` is `wanted`. `kind` says how its keys can be found."""

    kind: str
    keys: Row
    queries: Row
    test: Callable[[Value, Value], object]
    wanted: bool = True
    outcomes: tuple[int, ...] = ()
    rank: Callable[[Value], Value] | None = None  # for values that have no order of their own

    def holds(self, key: Value, position: int) -> bool:
        return bool(self.test(key, self.queries[position])) == self.wanted

    def narrowed(self, keys: Row, position: int, start: int, end: int) -> tuple[int, int]:
        """The part of a stretch of these sorted keys in which it holds."""
        query = self.rank(self.queries[position]) if self.rank else self.queries[position]
        least, greatest = self.outcomes[0], self.outcomes[-1]
        if least >= 0:
            start = (bisect_right if least else bisect_left)(keys, query, start, end)
        if greatest <= 0:
            end = (bisect_left if greatest else bisect_right)(keys, query, start, end)
        return start, end


class _Case:
    """The keys so far, for tests that all have to hold."""

    def __init__(self, tests: list[_Test]) -> None:
        def of(kind: str) -> list[_Test]:
            return [test for test in tests if test.kind == kind]

        self._of_keys, self._of_queries = of("key"), of("query")
        self._equal, self._indices = of("equal"), of("index")
        ordered = of("order")
        shared = [x.keys is ordered[0].keys and x.rank is ordered[0].rank for x in ordered]
        self._ordered = [x for x, first in zip(ordered, shared, strict=True) if first]
        self._others = of("other") + [
            x for x, first in zip(ordered, shared, strict=True) if not first
        ]
        self._groups: dict[tuple[Value, ...], dict[tuple[Value, ...], _Keys]] = {}

    def advance(self, i: int) -> list[Stretch]:
        """Add the key at i, and give what the query there selects."""
        equal, others = self._equal, self._others
        if not self._of_keys or all(x.holds(x.keys[i], i) for x in self._of_keys):
            group = self._groups.setdefault(tuple([x.keys[i] for x in equal]) if equal else (), {})
            if (kind := tuple([x.keys[i] for x in others]) if others else ()) not in group:
                group[kind] = _Keys([])
            group[kind].positions.append(i)
        if self._of_queries and not all(x.holds(x.keys[i], i) for x in self._of_queries):
            return []
        low, high, found = 0, i + 1, list[Stretch]()
        for test in self._indices:
            low, high = test.narrowed(test.keys, i, low, high)
        group = self._groups.get(tuple([x.queries[i] for x in equal]) if equal else (), {})
        for kind, keys in group.items():
            if others and not all(x.holds(key, i) for x, key in zip(others, kind, strict=True)):
                continue
            positions = keys.positions
            start = bisect_left(positions, low) if low else 0
            end = bisect_left(positions, high) if high <= i else len(positions)
            if self._ordered:
                found += self._by_value(keys, i, start, end)
            elif start < end:
                found.append((keys, start, end))
        return found

    def _by_value(self, keys: _Keys, i: int, start: int, end: int) -> Iterator[Stretch]:
        row, rank = self._ordered[0].keys, self._ordered[0].rank
        order = (lambda j: rank(row[j])) if rank else row.__getitem__
        for block, values in keys.sorted_blocks(order, start, end):
            low, high = 0, len(values)
            for test in self._ordered:
                low, high = test.narrowed(values, i, low, high)
            if low < high:
                yield block, low, high


@dataclass(frozen=True, eq=False)
class _Part:
    index: int
    operator: str
    operands: tuple[_Part, ...]


def _split(
    plan: Plan, selector: int, rows: list[Row], lines: Sequence[Line | None]
) -> Iterator[list[_Test]]:
    """The tests of each disjoint case."""
    steps, parts = plan.steps, dict[int, _Part]()
    conditions: dict[_Part, cases.Condition] = {}
    ordered: set[Hashable] = set()  # the pairs of rows that some test puts in order
    for k in postorder(selector, lambda k: filter(plan.is_selector, steps[k].operands)):
        node, operands = steps[k]
        if isinstance(node, f.Combine):
            parts[k] = _Part(k, node.operator, tuple(map(parts.__getitem__, operands)))
            continue
        assert isinstance(node, f.Select)
        part = parts[k] = _Part(k, "", ())
        if callable(node.test) or any(isinstance(steps[x].node, f.Constant) for x in operands):
            conditions[part] = cases.Condition(k, cases.TRUTH, [1])
        else:
            conditions[part] = cases.Condition.of_order(operands, node.test)
            ordered |= set() if node.test in ("==", "!=") else {operands}
    numbers: dict[Value, int] = {}

    def number(value: Value) -> int:
        return numbers.setdefault(value, len(numbers))

    def test(variable: Any, outcomes: tuple[int, ...]) -> _Test:
        if isinstance(variable, int):
            node, (keys, queries) = steps[variable]
            assert isinstance(node, f.Select)
            kind = "query" if isinstance(steps[keys].node, f.Constant) else "other"
            kind = "key" if isinstance(steps[queries].node, f.Constant) else kind
            function = node.test if callable(node.test) else OPERATORS[node.test]
            return _Test(kind, rows[keys], rows[queries], function, bool(outcomes[0]))
        keys, queries = variable
        made = partial(_Test, keys=rows[keys], queries=rows[queries], outcomes=outcomes)
        relation = OPERATORS[_RELATIONS[outcomes]]
        if (line := lines[keys]) and line.slope > 0 and (lines[queries] or outcomes != (0,)):
            return made("index", test=relation)
        if outcomes == (0,) or variable in ordered:
            return made("equal" if outcomes == (0,) else "order", test=relation)
        return made("order", test=lambda k, q: relation(number(k), number(q)), rank=number)

    if (found := cases.split(parts[selector], conditions.get)) is None:
        raise OverflowError("the selector has too many cases")
    return ([test(*item) for item in case.items()] for case in found)
