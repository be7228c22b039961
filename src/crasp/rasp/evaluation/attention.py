"""Reducing the values that each query selects, however the selector is held."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import repeat
from typing import Protocol

import numpy as np

from crasp.base.arrays import Array
from crasp.rasp import forms as f
from crasp.rasp.evaluation.columns import (
    LIMIT,
    Column,
    Numbers,
    chosen,
    compact,
    constant,
    from_values,
)
from crasp.rasp.evaluation.ranks import Ranks, Unranked
from crasp.rasp.plan import Fault
from crasp.rasp.scalars import is_number

MAX_SUM_BITS = 2**31  # of the common denominator, times the positions


class Selected(Protocol):
    """The keys that each of `size` queries selects. Every result has an entry for each query."""

    size: int

    def widths(self) -> Array: ...

    def sums(self, *values: Array) -> tuple[Array, Array, list[Array]]:
        """The widths, the selected position where there is just one, and the sum of each array."""

    def least(self, priorities: Array) -> Array:
        """These are below `size`, which is the result where nothing is selected."""

    def one_by_one(self, node: f.Attend, values: Column) -> tuple[Array, Column]:
        """For odd values, most often on the way to an error: where there is a result, and that."""


def attend(node: f.Attend, selected: Selected, values: Column) -> Column:
    try:
        reduce = _added if node.reduction in ("sum", "mean") else _picked
        found, result = reduce(node, selected, values)
    except Unranked:
        found, result = selected.one_by_one(node, values)
    return compact(chosen(found, result, constant(node.default, selected.size)))


def _picked(node: f.Attend, selected: Selected, values: Column) -> tuple[Array, Column]:
    size = selected.size
    order = np.arange(size)  # the positions, the most wanted first
    if node.reduction == "last":
        order = order[::-1]
    elif node.reduction != "first":
        if not (ranks := Ranks(values)).ordered:
            raise Unranked
        codes = ranks.codes if node.reduction == "min" else ranks.bound - ranks.codes
        order = np.argsort(codes.astype(np.min_scalar_type(ranks.bound)), kind="stable")
    priorities = np.empty(size, np.int32 if size < 2**31 else np.int64)
    priorities[order] = np.arange(size)
    best = selected.least(priorities)
    return best < size, values.take(order.take(best, mode="clip"))


def _added(node: f.Attend, selected: Selected, values: Column) -> tuple[Array, Column]:
    size = selected.size
    whole = values if isinstance(values, Numbers) and values.bottom is None else None
    small = whole if whole and whole.magnitude * size < LIMIT else None
    counts, some, totals = selected.sums(*([small.top] if small else []))
    if counts.max() <= 1:
        return counts > 0, values.take(some)
    divisors = counts.clip(1) if node.reduction == "mean" else None
    if small:
        passed = None  # A single Boolean passes through.
        if small.is_boolean is not False:
            passed = (counts == 1) & np.broadcast_to(small.is_boolean, size)[some]
        return counts > 0, Numbers(totals[0], divisors, passed)

    # What is not a small integer is put over one denominator, in Python's integers.
    coded = values.coded()
    floats = np.array([type(value) is float for value in coded.table])
    if not all(map(is_number, coded.table)):
        raise Unranked
    fractions, denominator = list(map(Fraction, coded.table)), 1
    for factor in {fraction.denominator for fraction in fractions}:
        if (denominator := math.lcm(denominator, factor)).bit_length() * size > MAX_SUM_BITS:
            message = "the exact sum of so many unlike fractions is too large; round them first"
            raise Fault(None, OverflowError(message))
    scaled = [x.numerator * (denominator // x.denominator) for x in fractions]
    fits = max(denominator, *map(abs, scaled)) * size < LIMIT
    terms = np.array(scaled, np.int64 if fits else object)[coded.codes]
    *_, (sums, inexact) = selected.sums(terms, floats[coded.codes])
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
            raise Unranked from None
    return counts > 0, chosen(counts == 1, values.take(some), total)
