"""Keys as integer ranks, and the ranks that lie below, at and above each query."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from fractions import Fraction
from functools import cached_property

import numpy as np

from crasp.base.arrays import Array
from crasp.base.outputs import Value
from crasp.rasp.evaluation.columns import Coded, Column, Numbers
from crasp.rasp.scalars import EXACT

_EXACT_IN_FLOATS = 2**26  # Distinct fractions of such terms are distinct and in order as floats.


class Unranked(Exception):
    """These values have to be compared one pair at a time."""


class Ranks:
    """Equal keys have equal `codes`, which are below `bound`, and in order if the keys have one."""

    def __init__(self, keys: Column) -> None:
        self._keys = keys = keys.lowest() if isinstance(keys, Numbers) else keys
        self._low: int | None = None
        if isinstance(keys, Coded):
            coded = keys.coded()
            self._kinds = _kinds(coded.table)
            found = list(dict.fromkeys(coded.table))
            self._table = sorted(found) if _ordered(self._kinds) else found
            ranks = np.array([self._numbers[value] for value in coded.table])
            self.codes, self.bound = ranks[coded.codes], len(found)
            return
        self._kinds = {int} if keys.bottom is None else {int, Fraction}
        low, high = int(keys.top.min()), int(keys.top.max())
        if keys.bottom is None and high - low <= 4 * len(keys.top):
            self._low, self.codes, self.bound = low, keys.integers - low, high - low + 1
        elif keys.bottom is None or keys.magnitude < _EXACT_IN_FLOATS:
            values = keys.integers if keys.bottom is None else keys.top / keys.bottom
            self._sorted, self._first, self.codes = np.unique(values, True, True)
            self.bound = len(self._sorted)
        else:
            self.__init__(keys.coded())  # type: ignore[misc]

    @property
    def ordered(self) -> bool:
        return _ordered(self._kinds)

    def locate(self, queries: Column, order: bool) -> tuple[Array, Array]:
        """The ranks from the first result up to the second are those equal to each query."""
        keys = self._keys
        if isinstance(keys, Numbers) and isinstance(queries, Numbers):
            top, bottom = queries.integers, queries.bottom
            if keys.bottom is None:
                up, down = (top, top) if bottom is None else (-(-top // bottom), top // bottom)
                if self._low is None:
                    return self._sorted.searchsorted(up), self._sorted.searchsorted(down, "right")
                first, end = up - self._low, down - (self._low - 1)
                return first.clip(0, self.bound), end.clip(0, self.bound)
            if queries.magnitude < _EXACT_IN_FLOATS:
                values = top if bottom is None else top / bottom
                return self._sorted.searchsorted(values), self._sorted.searchsorted(values, "right")
        coded = queries.coded()
        kinds = self._kinds | _kinds(coded.table)
        if {float, Fraction} <= kinds or (order and not _ordered(kinds)):
            raise Unranked
        if _ordered(kinds):
            starts = [bisect_left(self._table, value) for value in coded.table]
            ends = [bisect_right(self._table, value) for value in coded.table]
        else:
            starts = [self._numbers.get(value, 0) for value in coded.table]
            ends = [self._numbers.get(value, -1) + 1 for value in coded.table]
        return np.array(starts)[coded.codes], np.array(ends)[coded.codes]

    @cached_property
    def _table(self) -> list[Value]:
        """The value of each rank."""
        if self._low is not None:
            return list(range(self._low, self._low + self.bound))
        return self._keys.take(self._first).tolist()

    @cached_property
    def _numbers(self) -> dict[Value, int]:
        return {value: rank for rank, value in enumerate(self._table)}


def _kinds(table: list[Value]) -> set[type]:
    """The types, if equality and hashing can be trusted for them."""
    kinds = set(map(type, table))
    if not kinds <= {*EXACT, float, str, type(None)} or {float, Fraction} <= kinds:
        raise Unranked
    if float in kinds and any(value != value for value in table):
        raise Unranked
    return kinds


def _ordered(kinds: set[type]) -> bool:
    return kinds == {str} or kinds <= {*EXACT, float}
