"""A sequence's values as arrays: small exact numbers directly, and anything else by a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from crasp.base.arrays import Array
from crasp.base.outputs import Value
from crasp.rasp.scalars import EXACT, plain, plain_row

LIMIT = 2**62


@dataclass(frozen=True, eq=False)
class Numbers:
    """Booleans or int64, over positive denominators if there are any. Not in lowest terms.

    `booleans` marks the integers that stand for False and True, if only some do.
    """

    top: Array
    bottom: Array | None = None
    booleans: Array | None = None

    @property
    def is_boolean(self) -> Array | bool:
        return bool(self.top.dtype == bool) if self.booleans is None else self.booleans

    @cached_property
    def magnitude(self) -> int:
        """At least 1, and at least the size of every numerator and denominator."""
        parts = [self.top] if self.bottom is None else [self.top, self.bottom]
        return max(1, *(max(int(part.max()), -int(part.min())) for part in parts))

    @property
    def integers(self) -> Array:
        return self.top.astype(np.int64, copy=False)

    def take(self, indices: Array) -> Numbers:
        bottom, booleans = (x if x is None else x[indices] for x in (self.bottom, self.booleans))
        return Numbers(self.top[indices], bottom, booleans)

    def lowest(self) -> Numbers:
        if self.bottom is None:
            return self
        divisor = np.gcd(self.top, self.bottom)
        bottom = self.bottom // divisor
        return Numbers(self.top // divisor, None if (bottom == 1).all() else bottom, self.booleans)

    def coded(self) -> Coded:
        numbers = self.lowest()
        parts = [x for x in (numbers.top, numbers.bottom, numbers.booleans) if x is not None]
        first, codes = distinct(*map(shifted, parts))
        found = numbers.take(first)
        table = found.top.tolist()
        if found.bottom is not None:
            table = list(map(plain, map(Fraction, table, found.bottom.tolist())))
        if found.booleans is not None:
            for index in np.flatnonzero(found.booleans).tolist():
                table[index] = bool(table[index])
        return Coded(codes, table)

    def array(self) -> Array:
        """An array whose `tolist` gives the values."""
        if self.bottom is None and self.booleans is None:
            return self.top
        return self.coded().array()

    def tolist(self) -> list[Value]:
        return self.array().tolist()  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Coded:
    """`table[codes[position]]`. Entries may repeat, and may be unused."""

    codes: Array
    table: list[Value]

    def take(self, indices: Array) -> Coded:
        return Coded(self.codes[indices], self.table)

    def coded(self) -> Coded:
        """With only the entries that are used, and each string once."""
        first, codes = distinct((self.codes, len(self.table)))
        table = [self.table[code] for code in self.codes[first].tolist()]
        if len(table) > 1 and set(map(type, table)) == {str} and len(set(table)) < len(table):
            merged = _by_value(table)
            return Coded(merged.codes[codes], merged.table)
        return Coded(codes, table)

    def array(self) -> Array:
        return np.fromiter(self.table, object, len(self.table)).take(self.codes)

    def tolist(self) -> list[Value]:
        return self.array().tolist()  # type: ignore[no-any-return]


Column = Numbers | Coded


def tabled(codes: Array, table: list[Value]) -> Column:
    """The column with these entries, all of which are used."""
    table, types = plain_row(table)
    numbers = _numbers(table, types)
    return Coded(codes, table) if numbers is None else numbers.take(codes)


def from_values(values: Sequence[Value]) -> Column:
    if isinstance(values, str):
        points = np.frombuffer(values.encode("utf-32-le", "surrogatepass"), np.uint32)
        first, codes = distinct(shifted(points))
        return Coded(codes, list(map(chr, points[first].tolist())))
    values, types = plain_row(list(values))
    if (numbers := _numbers(values, types)) is not None:
        return numbers
    if types == {str}:
        return _by_value(values)
    return Coded(np.arange(len(values)), values)


def constant(value: Value, size: int) -> Column:
    if (numbers := _numbers([value], {type(value)})) is None:
        return Coded(np.broadcast_to(0, size), [value])
    bottom = None if numbers.bottom is None else np.broadcast_to(numbers.bottom, size)
    return Numbers(np.broadcast_to(numbers.top, size), bottom)


def is_constant(column: Column) -> bool:
    """Cheap, and only sometimes true of a column that is."""
    if isinstance(column, Coded):
        return len(column.table) == 1
    return column.top.strides == (0,) and (column.bottom is None or column.bottom.strides == (0,))


def chosen(condition: Array, then: Column, otherwise: Column) -> Column:
    if condition.all() or not condition.any():
        return then if condition[0] else otherwise
    if isinstance(then, Numbers) and isinstance(otherwise, Numbers):
        top = np.where(condition, then.top, otherwise.top)
        bottom = booleans = None
        if then.bottom is not None or otherwise.bottom is not None:
            first, second = (1 if x.bottom is None else x.bottom for x in (then, otherwise))
            bottom = np.where(condition, first, second)
        if top.dtype != bool and any(x.is_boolean is not False for x in (then, otherwise)):
            booleans = condition & then.is_boolean | ~condition & otherwise.is_boolean
        return Numbers(top, bottom, booleans)
    a, b = then.coded(), otherwise.coded()
    return compact(Coded(np.where(condition, a.codes, b.codes + len(a.table)), a.table + b.table))


def compact(column: Column) -> Column:
    if isinstance(column, Numbers):
        return column
    coded = column.coded()
    return tabled(coded.codes, coded.table)


def settled(column: Column, words: int) -> Column:
    """What `scalars.settled` does to each word's row. The words' positions are interleaved."""

    def throughout(flags: Array) -> Array:
        return np.tile(flags.reshape(-1, words).all(axis=0), len(flags) // words)

    if isinstance(column, Numbers):
        if column.booleans is None:
            return column
        if (kept := throughout(column.booleans)).all():
            return Numbers(column.top != 0)
        return Numbers(column.top, column.bottom, kept if kept.any() else None)
    types = list(map(type, column.table))
    if bool not in types or {int, Fraction}.isdisjoint(types):
        return column
    boolean, exact = (
        np.array([kind in kinds for kind in types])[column.codes] for kinds in ({bool}, EXACT)
    )
    true = np.array([value is True for value in column.table])[column.codes]
    counted = boolean & throughout(exact) & ~throughout(boolean)
    return compact(Coded(np.where(counted, len(types) + true, column.codes), [*column.table, 0, 1]))


def shifted(values: Array) -> tuple[Array, int]:
    """Integers as codes from 0, in order, and a bound on the codes."""
    low, high = int(values.min()), int(values.max())
    if high - low < LIMIT // len(values):
        return values.astype(np.int64) - low, high - low + 1
    found, codes = np.unique(values, return_inverse=True)
    return codes, len(found)


def distinct(*parts: tuple[Array, int]) -> tuple[Array, Array]:
    """The first position of each combination of codes, and the combination at each position."""
    (codes, bound), size = parts[0], len(parts[0][0])
    for more, factor in parts[1:]:
        if bound * factor >= LIMIT:
            first, codes = distinct((codes, bound))
            bound = len(first)
        codes, bound = codes * factor + more, bound * factor
    if bound > 4 * size + 1000:
        _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
        return first, codes
    first = np.full(bound, size)
    np.minimum.at(first, codes, np.arange(size))
    used = first < size
    return first[used], codes if used.all() else (np.cumsum(used) - 1)[codes]


def _numbers(values: list[Value], types: set[type]) -> Numbers | None:
    if not types <= EXACT:
        return None
    if types == {bool}:
        return Numbers(np.array(values, bool))
    parts = [values]
    if Fraction in types:
        parts = [[x.numerator for x in values], [x.denominator for x in values]]
    if any(max(part) >= LIMIT or min(part) <= -LIMIT for part in parts):
        return None
    top, *bottom = (np.array(part, np.int64) for part in parts)
    booleans = np.array([type(x) is bool for x in values]) if bool in types else None
    return Numbers(top, bottom[0] if bottom else None, booleans)


def _by_value(values: list[str]) -> Coded:
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return Coded(np.fromiter(map(numbers.__getitem__, values), np.int64, len(values)), [*numbers])
