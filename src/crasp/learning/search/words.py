"""Labelled words as arrays, on which terms are evaluated.

A word has a slot for each position from 0, padded to a multiple of 64. A formula's values are then
bits, and a count at the word's end is a population count.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from crasp.base.arrays import Array, Flags, Integers
from crasp.base.deadline import check_time
from crasp.learning.search.terms import Compare, Count, Formula, Join, Linear, Phase, Test

Bits = Array  # of uint64
_SHORT = 1000  # symbols, up to which the sums that are searched fit 16 bits


def packed(flags: Flags) -> Bits:
    """Along the last axis, whose size is a multiple of 64."""
    return np.packbits(flags, axis=-1, bitorder="little").view(np.uint64)


def ones(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum())


class Places:
    """Where terms are evaluated. Those that are not `used` are padding."""

    def __init__(self, codes: Array, positions: Array, used: Flags, kept: int) -> None:
        self.codes, self.positions, self.used = codes, positions, packed(used)
        self.longest = int(positions[used].max(initial=0))
        self.dtype: Any = np.int16 if self.longest <= _SHORT else np.int32
        self.truth = lru_cache(16 * kept)(self._truth)
        self.count = lru_cache(kept)(self._count)

    def value(self, linear: Linear) -> Array:
        total = np.full(len(self.codes), linear.constant, self.dtype)
        for count, factor in linear.form:
            total += self.count(count) if factor == 1 else factor * self.count(count)
        return total

    def _truth(self, formula: Formula) -> Bits:
        check_time()
        match formula:
            case Join(parts, is_and):
                operator = np.bitwise_and if is_and else np.bitwise_or
                return reduce(operator, map(self.truth, parts), self.used * np.uint64(is_and))
            case Test(code):
                flags = self.codes == code
            case Phase(period, residue):
                flags = self.positions % period == residue
            case Compare(form, bound, is_equal):
                total = self.value(Linear(form))
                flags = total == bound if is_equal else total >= bound
        return (packed(flags) if formula.holds else ~packed(flags)) & self.used

    def _count(self, count: Count) -> Array:
        raise NotImplementedError


class Positions(Places):
    """Every position of every word, but 0, which no count includes."""

    def __init__(self, words: Sequence[Integers]) -> None:
        sizes = np.array([len(word) for word in words])
        self.widths = sizes // 64 * 64 + 64
        self.starts = self.widths.cumsum() - self.widths
        self.ends = self.starts + sizes
        positions = (np.arange(self.widths.sum()) - self.starts.repeat(self.widths)).astype("i4")
        used = (positions > 0) & (positions <= sizes.repeat(self.widths))
        codes = np.full(len(positions), -1, np.int16)
        codes[used] = np.concatenate(words)
        super().__init__(codes, positions, used, kept=256)

    def totals(self, rows: Bits) -> Array:
        """For each row, the number of its bits in each word."""
        counts = np.bitwise_count(rows)
        if counts.shape[-1] == len(self.starts):
            return counts.astype(self.dtype)
        totals = counts[..., self.starts // 64].astype(self.dtype)
        for limb in range(1, self.longest // 64 + 1):
            longer = np.flatnonzero(self.widths > 64 * limb)
            totals[..., longer] += counts[..., self.starts[longer] // 64 + limb]
        return totals

    def _count(self, count: Count) -> Array:
        body, nearest, farthest = count
        if nearest or farthest is not None:
            near = self._delayed(body, nearest)
            return near if farthest is None else near - self._delayed(body, farthest + 1)
        flags = np.unpackbits(self.truth(body).view(np.uint8), bitorder="little")
        total: Array = flags.cumsum(dtype=self.dtype)  # The difference undoes any overflow.
        total -= total[self.starts].repeat(self.widths)
        return total

    def _delayed(self, body: Formula, distance: int) -> Array:
        return np.multiply(np.roll(self.count(Count(body)), distance), self.positions > distance)


class Ends(Places):
    """The last position of each word. The accepted words come first."""

    def __init__(self, accepted: Sequence[Integers], rejected: Sequence[Integers]) -> None:
        size = len(words := [*accepted, *rejected])
        words += [words[0][:0]] * (-size % 64)
        self.within = within = Positions(words)
        numbers = np.arange(len(words))
        ends = within.ends
        super().__init__(within.codes[ends], within.positions[ends], numbers < size, kept=4096)
        self.accepted = packed(numbers < len(accepted))
        self.rejected = self.used & ~self.accepted

    def _count(self, count: Count) -> Array:
        if count == Count(count.body):
            return self.within.totals(self.within.truth(count.body))
        return np.asarray(self.within.count(count)[self.within.ends])
