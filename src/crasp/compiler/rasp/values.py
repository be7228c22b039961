"""How a circuit holds a RASP sequence, given that signals are only integers.

A number is a `Ratio` of two integers, so that means stay exact. Anything else, such as a string, is
a `Table`: the signals hold a code, and only the compiler knows which value each code stands for.
A function of such a value then costs no neurons, as it just changes the table.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from crasp.base.arrays import Integers
from crasp.base.linear import LinearForm, weighted
from crasp.base.outputs import Value
from crasp.circuit.signals import Neuron
from crasp.compiler.rasp.builder import MAX_ROUNDED, Int, RaspBuilder, Refusal, TooLarge, total
from crasp.rasp.scalars import EXACT, plain

MAX_TABLE = 2**18
MAX_OUTPUTS = 1500  # numbers that get a token each. More are a ratio of two logits.
MAX_TOKENS = 2**17  # for outputs that are not all numbers
_FEW_KINKS = 32
_DECIMAL = 1000  # the largest denominator that floats are tried with
_ROUNDING = 2.0**-50  # of one operation on floats, relative to its operands


@dataclass(frozen=True)
class Ratio:
    """top / bottom, from `low` to `high`. The interpreter's value is within `error` of it."""

    top: Int
    bottom: Int
    low: Fraction
    high: Fraction
    error: float = 0
    boolean: bool = False

    @staticmethod
    def whole(value: Int, boolean: bool = False) -> Ratio:
        return Ratio(value, Int.of(1), Fraction(value.low), Fraction(value.high), 0, boolean)

    @property
    def magnitude(self) -> Fraction:
        return max(self.high, -self.low)

    @property
    def cases(self) -> int:
        return self.top.reduced()[0].size * self.bottom.reduced()[0].size

    @property
    def is_whole(self) -> bool:
        return self.bottom == Int.of(1)


@dataclass(frozen=True, eq=False)
class Table:
    """`values[codes[r₁ − low, r₂ − low, …]]` for the integers `roots`. The values are distinct."""

    roots: tuple[Int, ...]
    codes: Integers
    values: Sequence[Value]

    @staticmethod
    def of(roots: tuple[Int, ...], entries: Iterable[Value]) -> Table:
        codes, values = numbered(entries)
        return Table(roots, codes.reshape([root.size for root in roots]), values)

    @staticmethod
    def constant(value: Value) -> Table:
        return Table.of((), [value])


Compiled = Ratio | Table


@dataclass(frozen=True)
class OptionalRatio:
    """A fraction where something was `found`, and elsewhere a default that is not a number.

    It can be an output as it is. Most other uses make a table of it.
    """

    found: Int
    number: Ratio
    default: Value


class Square(NamedTuple):
    """A table's row and column. If it `is_folded`, they are the digits of an entry's number."""

    roots: tuple[Int, ...]
    is_folded: bool
    made_of: frozenset[int]


class TableLookup(NamedTuple):
    """A table in the circuit: `result` should be `entries[roots]`, by the signals in `made_of`."""

    roots: tuple[Int, ...]
    entries: Integers
    result: Int
    made_of: frozenset[int]
    square: Square | None


def numbered(entries: Iterable[Value]) -> tuple[Integers, list[Value]]:
    """Numbers go in order, so that a linear function keeps linear codes."""
    numbers: dict[object, int] = {}
    codes, values = [], list[Value]()
    for value in entries:
        try:
            key = type(value), repr(value) if isinstance(value, float | tuple) else value
            codes.append(numbers.setdefault(key, len(values)))
        except TypeError:  # It cannot be hashed.
            codes.append(numbers.setdefault(id(value), len(values)))
        if codes[-1] == len(values):
            values.append(value)
    if not set(map(type, values)) <= EXACT:
        return np.array(codes, np.int64), values
    order = sorted(range(len(values)), key=values.__getitem__)
    return np.argsort(order)[codes], [values[code] for code in order]


def rounding_error(magnitude: Fraction) -> float:
    return _ROUNDING * float(magnitude + 1)


def too_many(size: int) -> Refusal:
    return Refusal(
        f"it has to be tabulated for {size:,} cases, and the limit is {MAX_TABLE:,}; write it with "
        "operators on ints and Fractions, give it arguments with fewer values, or use a smaller "
        "max_length"
    )


class Converter:
    """Converts between the two kinds. `token` is the code of the current symbol.

    Numbers that have to be rounded give up `spare_bits` of precision, as room for later steps.
    """

    def __init__(self, builder: RaspBuilder, spare_bits: int) -> None:
        self.builder, self.spare_bits, self.has_rounded = builder, spare_bits, False
        self.token = builder.entry(range(builder.symbols), "tokens")
        self.lookups: dict[tuple[object, ...], TableLookup] = {}
        self._squares: dict[LinearForm, Square] = {}

    def table(self, value: Compiled) -> Table:
        if isinstance(value, Table):
            return value
        if value.error:
            raise Refusal(
                "it needs the exact value of a result that the model has only to rounding, such as "
                "a sum of floats or a mean of means; use ints and Fractions, or use .value for sums"
            )
        (top, unit), (bottom, divisor) = value.top.reduced(), value.bottom.reduced()
        if value.cases > MAX_TABLE:
            raise too_many(value.cases)
        roots = tuple(root for root in (top, bottom) if root.size > 1)
        tops = range(top.low * unit, top.high * unit + 1, unit)
        bottoms = range(bottom.low * divisor, bottom.high * divisor + 1, divisor)
        if value.is_whole:
            return Table.of(roots, map(bool, tops) if value.boolean else tops)
        # A pair that cannot occur takes the place of one that may.
        ratios = (
            min(max(Fraction(*pair), value.low), value.high) for pair in product(tops, bottoms)
        )
        return Table.of(roots, map(plain, ratios))

    def number(self, value: Compiled, exact: bool = True) -> Ratio | None:
        """None if it is not a number or, when that is asked for, not an exact one."""
        if isinstance(value, Ratio):
            return None if exact and value.error else value
        kinds = set(map(type, value.values))
        if not kinds <= {*EXACT, float} or (exact and float in kinds):
            return None
        if float in kinds and not all(map(math.isfinite, value.values)):
            return None
        ratios = list(map(Fraction, value.values))
        magnitude = max(abs(ratio) for ratio in ratios)
        near = [x.limit_denominator(_DECIMAL) for x in ratios] if float in kinds else ratios
        bottom = _common_denominator(near, MAX_ROUNDED / max(magnitude, Fraction(1)))
        if bottom is not None and _distance(near, ratios) < 1e-12:
            bottoms = [bottom] * len(near)
        elif exact:
            bottoms = [x.denominator for x in near]
        else:
            return self.fixed_point(value, MAX_ROUNDED)
        tops = [int(x * k) for x, k in zip(near, bottoms, strict=True)]
        error = _distance(near, ratios) + rounding_error(magnitude) * (float in kinds)
        top, over = self.looked_up(value, tops), self.looked_up(value, bottoms)
        return Ratio(top, over, min(near), max(near), error, kinds == {bool})

    def fixed_point(self, table: Table, limit: int) -> Ratio:
        """Numbers to the nearest multiple of a power of two, with tops of at most `limit`."""
        ratios = list(map(Fraction, table.values))
        magnitude = max(abs(ratio) for ratio in ratios)
        self.has_rounded = True
        if (room := int((limit >> self.spare_bits) / max(magnitude, Fraction(1)))) < 1:
            raise TooLarge
        bottom = 1 << room.bit_length() - 1
        near = [Fraction(round(x * bottom), bottom) for x in ratios]
        top = self.looked_up(table, [int(x * bottom) for x in near])
        error = _distance(near, ratios) + rounding_error(magnitude)
        return Ratio(top, Int.of(bottom), min(near), max(near), error)

    def ratio(self, value: OptionalRatio) -> Ratio:
        """With a bottom of 0 for the default."""
        return replace(value.number, bottom=self.builder.product(value.found, value.number.bottom))

    def truth(self, value: Compiled) -> Int:
        if isinstance(value, Ratio) and not value.error:
            nonzero = self.builder.positive(value.top) + self.builder.positive(-value.top)
            return nonzero.within(0, 1)
        table = self.table(value)
        try:
            return self.looked_up(table, [int(bool(x)) for x in table.values])
        except ValueError as error:
            raise Refusal(str(error)) from None

    def code(self, table: Table) -> Int:
        return self.looked_up(table, range(len(table.values)))

    def coded(self, table: Table) -> Table:
        """The same over one root that has no more values than it needs."""
        code = self.code(table)
        return Table.of((code,) if code.size > 1 else (), table.values)

    def looked_up(self, table: Table, integers: Sequence[int]) -> Int:
        """An integer for each of the table's values."""
        if max(map(abs, integers)) > 4 * MAX_ROUNDED:
            raise TooLarge
        entries, roots = np.array(integers, np.int64)[table.codes], list(table.roots)
        for axis in reversed(range(len(roots))):
            if (entries == entries.take([0], axis)).all():
                entries = np.asarray(entries.take(0, axis))
                del roots[axis]
        low, high = int(entries.min()), int(entries.max())
        start = len(self.builder.requested)
        result = self._function(roots, entries).within(low, high)
        self.remember(roots, entries, result, start)
        return result

    def remember(self, roots: Sequence[Int], entries: Integers, result: Int, start: int) -> None:
        """Note a table for the check. Its signals are those requested from `start` on."""
        square = self._squares.pop(result.form, None)
        if roots and result.size > 1:
            made_of = frozenset(self.builder.requested[start:])
            self.lookups[*roots, result] = TableLookup(
                tuple(roots), entries, result, made_of, square
            )

    def _function(self, roots: list[Int], entries: Integers) -> Int:
        builder, first = self.builder, int(entries.flat[0])
        steps = [np.diff(entries, axis=axis) for axis in range(len(roots))]
        slopes = [int(step.flat[0]) for step in steps]
        line = total((root - root.low) * k for root, k in zip(roots, slopes, strict=True)) + first
        if all((step == k).all() for step, k in zip(steps, slopes, strict=True)):
            return line
        if roots == [self.token]:
            return builder.entry(entries.tolist())
        if len(roots) == 1:
            (root,), bends = roots, np.diff(steps[0])
            kinks = np.flatnonzero(bends).tolist()
            if len(kinks) <= _FEW_KINKS and abs(bends).sum() * root.size < MAX_ROUNDED:
                neurons = [(root - (root.low + k + 1), 1, int(bends[k])) for k in kinks]
                rest = entries - (first + slopes[0] * np.arange(root.size))
                return line + builder.mlp(neurons, int(rest.min()), int(rest.max()))

        # One neuron for each row of a square table: its own switch, times the entry of the column.
        is_folded = len(roots) != 2 or max(entries.shape) > max(4 * min(entries.shape), 32)
        if is_folded:
            strides = [math.prod(entries.shape[axis + 1 :]) for axis in range(len(roots))]
            flat = total((root - root.low) * k for root, k in zip(roots, strides, strict=True))
            side = math.isqrt(entries.size - 1) + 1
            roots = builder.digits(flat, side, 2)[::-1]
            entries = np.resize(entries, (roots[0].size, roots[1].size))
        start = len(builder.requested)
        rows, columns = ([self.is_at(root, k) for k in range(root.size)] for root in roots)
        switches: dict[tuple[int, ...], list[Int]] = {}
        for switch, row in zip(rows, entries.tolist(), strict=True):
            switches.setdefault(tuple(row), []).append(switch)
        forms = [column.form for column in columns]
        weights = {
            Neuron(
                builder.checked(total(group)),
                weighted(*zip(forms, row, strict=True)),
            ): 1
            for row, group in switches.items()
            if any(row)
        }
        result = builder.neurons(weights, int(entries.min()), int(entries.max()))
        made_of = frozenset(builder.requested[start:])
        self._squares[result.form] = Square(tuple(roots), is_folded, made_of)
        return result

    def is_at(self, root: Int, offset: int) -> Int:
        """Whether the root is its lowest value plus this offset."""
        if root == self.token:
            return self.builder.entry([int(code == offset) for code in range(root.size)])
        if root.size == 2:  # A signal of its own, so that a table's sums have one term.
            return self.builder.stored(self.builder.equals(root, root.low + offset))
        return self.builder.equals(root, root.low + offset)


def _common_denominator(ratios: Iterable[Fraction], limit: Fraction | float) -> int | None:
    bottom = 1
    for ratio in ratios:
        if (bottom := math.lcm(bottom, ratio.denominator)) > max(limit, 1):
            return None
    return bottom


def _distance(near: Sequence[Fraction], ratios: Sequence[Fraction]) -> float:
    return float(max(abs(a - b) for a, b in zip(near, ratios, strict=True)))
