"""A selector as slices: orders of the keys in which each query selects one run.

Comparisons are split into disjoint boxes, each an interval of ranks for some keys. Equalities group
the keys, one inequality sorts them within a group, and any further one is cut into aligned
power-of-two blocks, which are equalities again. Anything else is tested a chunk of queries at a
time.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from crasp.base.arrays import Array
from crasp.base.graphs import postorder
from crasp.rasp import cases
from crasp.rasp import forms as f
from crasp.rasp.evaluation.columns import LIMIT, Column, distinct, is_constant
from crasp.rasp.evaluation.elementwise import apply, tabulate, truth
from crasp.rasp.evaluation.ranks import Ranks, Unranked
from crasp.rasp.evaluation.short import tester
from crasp.rasp.plan import Fault
from crasp.rasp.scalars import OPERATORS

CHUNK = 1 << 21  # pairs of a key and a query


@dataclass(frozen=True, eq=False)
class Selection:
    """A selector that has not been worked out: a test of two columns, or a combination."""

    node: f.Select | f.Combine
    columns: tuple[Column, ...] = ()
    operands: tuple[Selection, ...] = ()
    operator: str = ""


class Slice(NamedTuple):
    """Query `queries[k]` selects the keys `order[starts[k]:ends[k]]`."""

    order: Array
    queries: Array | slice
    starts: Array
    ends: Array


class _Range(NamedTuple):
    """The key's code lies from the query's `low` up to its `high`; one code at most if `point`."""

    codes: Array
    bound: int
    low: Array
    high: Array
    point: bool


def slices(selection: Selection, size: int) -> Iterator[Slice]:
    """No key is in two slices of one query."""
    parts = list(postorder(selection, lambda part: part.operands))
    try:
        boxes = _Splitter(parts).boxes()
    except (Unranked, Fault):  # The chunks will say which query has no value.
        yield from _chunks(parts, size)
        return
    for box in boxes:
        yield from _box_slices(*box, size)


class _Splitter:
    """A part that reads only keys, or only queries, is worked out at once as a mask."""

    def __init__(self, parts: list[Selection]) -> None:
        self.parts, self._ranks = parts, cache(Ranks)
        self.masks: dict[Selection, tuple[int, Array]] = {}  # the side, and where it holds
        ordered: dict[tuple[Column, ...], bool] = {}
        for part in parts:
            if isinstance(node := part.node, f.Combine):
                found = [self.masks[x] for x in part.operands if x in self.masks]
                if len(found) == len(part.operands) and found[0][0] == found[-1][0]:
                    self.masks[part] = found[0][0], combined(node, [mask for _, mask in found])
            elif any(map(is_constant, part.columns)):
                run: Any = tabulate if callable(node.test) else apply
                holds = run(node.test, part.columns)
                self.masks[part] = int(not is_constant(part.columns[1])), truth(holds)
            elif callable(node.test):
                raise Unranked
            else:
                ordered[part.columns] = ordered.get(part.columns) or node.test not in ("==", "!=")
        self.places = {pair: self._ranks(pair[0]).locate(pair[1], o) for pair, o in ordered.items()}

    def boxes(self) -> Iterator[tuple[list[_Range], list[Array], list[Array]]]:
        """Ranges, masks of keys and masks of queries. Too many cases is an error at once."""
        if (found := cases.split(self.parts[-1], self._condition)) is None:
            raise Unranked
        return map(self._box, found)

    def _condition(self, part: Selection) -> cases.Condition | None:
        if part in self.masks:
            return cases.Condition(part, cases.TRUTH, [1])
        if isinstance(part.node, f.Select):
            return cases.Condition.of_order(part.columns, str(part.node.test))
        return None

    def _box(self, case: cases.Case) -> tuple[list[_Range], list[Array], list[Array]]:
        ranges: dict[Column, _Range] = {}
        masks: tuple[list[Array], list[Array]] = [], []
        for variable, outcomes in case.items():
            if isinstance(variable, Selection):
                side, mask = self.masks[variable]
                masks[side].append(mask if outcomes[0] else ~mask)
                continue
            assert isinstance(variable, tuple)
            ranks, (start, end) = self._ranks(variable[0]), self.places[variable]
            first, last = (np.broadcast_to(rank, len(start)) for rank in (0, ranks.bound))
            edges = [first, start, end, last]
            low, high, point = edges[outcomes[0] + 1], edges[outcomes[-1] + 2], outcomes == (0,)
            if (other := ranges.get(variable[0])) is not None:
                low, high = np.maximum(low, other.low), np.minimum(high, other.high)
                point |= other.point
            ranges[variable[0]] = _Range(ranks.codes, ranks.bound, low, high, point)
        return list(ranges.values()), *masks


def combined(node: f.Combine, masks: list[Array]) -> Array:
    result: Array = ~masks[0] if node.operator == "~" else OPERATORS[node.operator](*masks)
    return result


def _box_slices(
    ranges: list[_Range], key_masks: list[Array], query_masks: list[Array], size: int
) -> Iterator[Slice]:
    def where(masks: list[Array]) -> Array | slice:
        together = np.logical_and.reduce(masks) if masks else np.True_
        return slice(None) if together.all() else np.flatnonzero(together)

    ranges.sort(key=lambda r: (not r.point, r.bound))
    keys = np.arange(size)[kept := where(key_masks)]
    queries = where([*query_masks, *(r.low < r.high for r in ranges)])
    ranges = [
        _Range(r.codes[kept], r.bound, r.low[queries], r.high[queries], r.point) for r in ranges
    ]
    count = size if isinstance(queries, slice) else len(queries)
    if len(keys) and count:
        low, high = np.broadcast_to(0, count), np.broadcast_to(1, count)
        group = _Range(np.broadcast_to(0, len(keys)), 1, low, high, True)
        yield from _nested(keys, queries, group, ranges)


def _nested(
    keys: Array, queries: Array | slice, group: _Range, ranges: list[_Range]
) -> Iterator[Slice]:
    """The slices within `group`, a point. The points come first among the ranges."""
    while ranges and (ranges[0].point or len(ranges) == 1):
        group, ranges = _within(group, ranges[0]), ranges[1:]
    if not ranges:
        codes, bound, low, high, _ = group
        order = keys
        if (codes[1:] < codes[:-1]).any():
            order = keys[np.argsort(codes.astype(np.min_scalar_type(bound)), kind="stable")]
        if bound <= 8 * len(keys) + 1000:
            offsets = np.concatenate([[0], np.cumsum(np.bincount(codes, minlength=bound))])
            yield Slice(order, queries, offsets[low], offsets[high])
        else:
            codes = np.sort(codes)
            yield Slice(order, queries, _search(codes, low), _search(codes, high))
        return

    (codes, bound, low, high, _), rest = ranges[0], ranges[1:]
    numbers = np.arange(len(low)) if isinstance(queries, slice) else queries
    while (alive := low < high).any():
        for block, odd in ((low, low & 1), (high - 1, high & 1)):
            if len(some := np.flatnonzero(alive & (odd == 1))):
                point = _Range(codes, bound, block[some], block[some] + 1, True)
                parts = [r._replace(low=r.low[some], high=r.high[some]) for r in (group, *rest)]
                yield from _nested(keys, numbers[some], parts[0], [point, *parts[1:]])
        codes, bound, low, high = codes >> 1, bound // 2 + 1, (low + 1) >> 1, high >> 1


def _within(group: _Range, inner: _Range) -> _Range:
    """One range for both, in the order of the group and then of the inner codes."""
    if group.bound == 1:
        return inner
    codes, bound, own = group.codes, group.bound, group.low
    if bound * inner.bound >= LIMIT:
        first, both = distinct((np.concatenate([codes, own]), bound))
        codes, bound, own = both[: len(codes)], len(first), both[len(codes) :]
    base = own * inner.bound
    codes = codes * inner.bound + inner.codes
    return _Range(codes, bound * inner.bound, base + inner.low, base + inner.high, inner.point)


def _search(codes: Array, targets: Array) -> Array:
    """Looking the targets up in order is several times as fast, as it stays in the cache."""
    order, found = np.argsort(targets), np.empty(len(targets), np.intp)
    found[order] = codes.searchsorted(targets[order])
    return found


def _chunks(parts: list[Selection], size: int) -> Iterator[Slice]:
    """Queries with the same values share a row, and a test sees a pair of values once a chunk."""
    tests = {part: [column.coded() for column in part.columns] for part in parts if part.columns}
    first, kinds = distinct(*((queries.codes, len(queries.table)) for _, queries in tests.values()))
    by_position = np.argsort(first)
    first, kinds = first[by_position], np.argsort(by_position)[kinds]
    members = np.argsort(kinds, kind="stable")
    offsets = np.concatenate([[0], np.cumsum(np.bincount(kinds))])
    step = max(CHUNK // size // (len(parts) // 16 + 1), 1)
    for start in range(0, len(first), step):
        rows, matrices = first[start : start + step], dict[Selection, Array]()
        for part in parts:
            if isinstance(node := part.node, f.Combine):
                matrices[part] = combined(node, [matrices[operand] for operand in part.operands])
                continue
            keys, queries = tests[part]
            codes, inverse = np.unique(queries.codes[rows], return_inverse=True)
            values = [queries.table[code] for code in codes.tolist()]
            test = tester(node, keys.table, values)
            table = np.empty((len(codes), len(keys.table)), bool)
            for place, (row, query) in enumerate(zip(table, values, strict=True)):
                try:
                    row[:] = list(map(bool, map(test, keys.table, [query] * len(row))))
                except Exception as cause:  # A user's function may raise anything.
                    raise Fault(int(rows[inverse == place][0]), cause) from None
            matrices[part] = table[inverse][:, keys.codes]
        matrix = matrices[parts[-1]]
        ends = np.cumsum(counts := matrix.sum(axis=1))
        queries_here = members[offsets[start] : offsets[start + len(rows)]]
        local = kinds[queries_here] - start
        yield Slice(np.nonzero(matrix)[1], queries_here, (ends - counts)[local], ends[local])
