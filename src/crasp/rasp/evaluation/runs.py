"""Attention in one long word, over a selector's slices: by prefix sums, or the least in a run."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from crasp.base.arrays import Array
from crasp.base.outputs import Value
from crasp.rasp import forms as f
from crasp.rasp.evaluation.columns import Coded, Column
from crasp.rasp.evaluation.slices import Selection, Slice, slices
from crasp.rasp.plan import Fault
from crasp.rasp.scalars import reduced


@dataclass
class Runs:
    """An `attention.Selected`. Its slices are made again for each use, so that none is kept."""

    selection: Selection
    size: int

    def widths(self) -> Array:
        counts = np.zeros(self.size, np.int64)
        for _, queries, starts, ends in slices(self.selection, self.size):
            counts[queries] += ends - starts
        return counts

    def sums(self, *values: Array) -> tuple[Array, Array, list[Array]]:
        counts, some = np.zeros(self.size, np.int64), np.zeros(self.size, np.int64)
        totals = [np.zeros(self.size, np.result_type(x, np.int64)) for x in values]
        for order, queries, starts, ends in slices(self.selection, self.size):
            if len(order):
                counts[queries] += ends - starts
                some[queries] += order.take(starts, mode="clip") * (ends > starts)
                for total, terms in zip(totals, values, strict=True):
                    running = np.zeros(len(order) + 1, total.dtype)
                    np.cumsum(terms[order], out=running[1:])
                    total[queries] += running[ends] - running[starts]
        return counts, some * (counts == 1), totals

    def least(self, priorities: Array) -> Array:
        best = np.full(self.size, self.size)
        for keys, queries, starts, ends in slices(self.selection, self.size):
            found = _least(priorities[keys], starts, ends, self.size)
            best[queries] = np.minimum(best[queries], found)
        return best

    def one_by_one(self, node: f.Attend, values: Column) -> tuple[Array, Column]:
        """The earliest query goes first."""
        listed, results = values.tolist(), list[Value]()
        counts, size = self.widths(), self.size
        while (start := len(results)) < size:
            stop = start + max(int(np.searchsorted(np.cumsum(counts[start:]), 4 * size + 10**6)), 1)
            selected: list[list[int]] = [[] for _ in range(start, stop)]
            for order, queries, starts, ends in slices(self.selection, size):
                numbers = np.arange(size)[queries]
                wanted = (start <= numbers) & (numbers < stop) & (ends > starts)
                for k in np.flatnonzero(wanted).tolist():
                    selected[numbers[k] - start] += order[starts[k] : ends[k]].tolist()
            try:
                for keys in selected:
                    found = [listed[key] for key in sorted(keys)]
                    results.append(reduced(node.reduction, found) if found else node.default)
            except (TypeError, ValueError, ArithmeticError) as cause:
                raise Fault(len(results), cause) from None
        return counts > 0, Coded(np.arange(size), results)


def _least(values: Array, starts: Array, ends: Array, empty: int) -> Array:
    """The least of each run. Two overlapping blocks of a power of two cover it."""
    result, lengths = np.full(len(starts), empty), ends - starts
    levels = np.frexp(lengths)[1].astype(np.int8)
    for level in range(1, int(levels.max(initial=0)) + 1):
        block = 1 << level - 1
        runs = np.flatnonzero(levels == level)
        result[runs] = np.minimum(values[starts[runs]], values[ends[runs] - block])
        values = np.minimum(values[:-block], values[block:])
    return result


def matrix(runs: Iterable[Slice], size: int, rows: int) -> Array:
    """Whether each of the first `rows` queries selects each key."""
    result = np.zeros((rows, size), bool)
    for order, queries, starts, ends in runs:
        listed = np.arange(size)[queries]
        wanted = (listed < rows) & (starts < ends)
        runs = (column[wanted].tolist() for column in (listed, starts, ends))
        for query, start, end in zip(*runs, strict=True):
            result[query, order[start:end]] = True
    return result
