"""Reducing the values in each query's slices: by prefix sums, or by the least priority in a run."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction
from itertools import repeat

import numpy as np

from crasp.base.arrays import Array
from crasp.base.outputs import Value
from crasp.rasp import forms as f
from crasp.rasp.evaluation.columns import (
    LIMIT,
    Coded,
    Column,
    Numbers,
    chosen,
    compact,
    constant,
    from_values,
)
from crasp.rasp.evaluation.ranks import Ranks, Unranked
from crasp.rasp.evaluation.slices import Selection, Slice, slices
from crasp.rasp.plan import Fault
from crasp.rasp.scalars import is_number, reduced

MAX_SUM_BITS = 2**31  # of the common denominator, times the positions


def width(selection: Selection, size: int) -> Array:
    counts = np.zeros(size, np.int64)
    for _, queries, starts, ends in slices(selection, size):
        counts[queries] += ends - starts
    return counts


def attend(node: f.Attend, selection: Selection, values: Column, size: int) -> Column:
    if node.reduction in ("sum", "mean"):
        found, result = _added(node, selection, values, size)
    else:
        found, result = _picked(node, selection, values, size)
    return compact(chosen(found, result, constant(node.default, size)))


def _picked(
    node: f.Attend, selection: Selection, values: Column, size: int
) -> tuple[Array, Column]:
    order = np.arange(size)  # the positions, the most wanted first
    if node.reduction == "last":
        order = order[::-1]
    elif node.reduction != "first":
        try:
            if not (ranks := Ranks(values)).ordered:
                raise Unranked
        except Unranked:
            return _one_by_one(node, selection, values, size)
        order = np.argsort(ranks.codes if node.reduction == "min" else -ranks.codes, kind="stable")
    priorities, best = np.empty(size, np.int32 if size < 2**31 else np.int64), np.full(size, size)
    priorities[order] = np.arange(size)
    for keys, queries, starts, ends in slices(selection, size):
        best[queries] = np.minimum(best[queries], _least(priorities[keys], starts, ends, size))
    return best < size, values.take(order[best % size])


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


def _added(node: f.Attend, selection: Selection, values: Column, size: int) -> tuple[Array, Column]:
    whole = values if isinstance(values, Numbers) and values.bottom is None else None
    small = whole if whole and whole.magnitude * size < LIMIT else None
    counts, some, sums = (np.zeros(size, np.int64) for _ in range(3))
    for order, queries, starts, ends in slices(selection, size):
        if len(order):
            counts[queries] += ends - starts
            some[queries] += order[starts.clip(max=len(order) - 1)] * (ends > starts)
            if small:
                sums[queries] += _run_sums(small.top[order], starts, ends)
    if counts.max() <= 1:
        return counts > 0, values.take(some)
    divisors = counts.clip(1) if node.reduction == "mean" else None
    if small:
        return counts > 0, Numbers(sums, divisors)

    # What is not a small integer is put over one denominator, in Python's integers.
    coded = values.coded()
    floats = np.array([type(value) is float for value in coded.table])
    if not all(map(is_number, coded.table)):
        return _one_by_one(node, selection, values, size)
    fractions, denominator = list(map(Fraction, coded.table)), 1
    for factor in {fraction.denominator for fraction in fractions}:
        if (denominator := math.lcm(denominator, factor)).bit_length() * size > MAX_SUM_BITS:
            message = "the exact sum of so many unlike fractions is too large; round them first"
            raise Fault(None, OverflowError(message))
    scaled = [x.numerator * (denominator // x.denominator) for x in fractions]
    fits = max(denominator, *map(abs, scaled)) * size < LIMIT
    terms = np.array(scaled, np.int64 if fits else object)[coded.codes]
    sums, inexact = np.zeros(size, terms.dtype), np.zeros(size, bool)
    for order, queries, starts, ends in slices(selection, size):
        sums[queries] += _run_sums(terms[order], starts, ends)
        inexact[queries] |= _run_sums(floats[coded.codes[order]], starts, ends) > 0
    if fits and not inexact.any():
        bottom = np.full(size, denominator) * (1 if divisors is None else divisors)
        total: Column = Numbers(sums, bottom)
    else:
        times = repeat(1) if divisors is None else divisors.tolist()
        cases = zip(sums.tolist(), times, inexact.tolist(), strict=False)
        try:
            total = from_values(
                [x / (denominator * k) if r else Fraction(x, denominator * k) for x, k, r in cases]
            )
        except OverflowError:
            return _one_by_one(node, selection, values, size)
    return counts > 0, chosen(counts == 1, values.take(some * (counts == 1)), total)


def _run_sums(values: Array, starts: Array, ends: Array) -> Array:
    sums = np.zeros(len(values) + 1, object if values.dtype == object else np.int64)
    np.cumsum(values, out=sums[1:])
    result: Array = sums[ends] - sums[starts]
    return result


def _one_by_one(
    node: f.Attend, selection: Selection, values: Column, size: int
) -> tuple[Array, Column]:
    """For odd values, most often on the way to an error. The earliest query goes first."""
    listed, results = values.tolist(), list[Value]()
    counts = width(selection, size)
    while (start := len(results)) < size:
        stop = start + max(int(np.searchsorted(np.cumsum(counts[start:]), 4 * size + 10**6)), 1)
        selected: list[list[int]] = [[] for _ in range(start, stop)]
        for order, queries, starts, ends in slices(selection, size):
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
