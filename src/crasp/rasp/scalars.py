"""What RASP's operators do to single values. Every evaluator and the compiler follow this.

Division and means are exact fractions, and a whole fraction is an int. A float stays a float, and a
fraction that is compared with one is rounded first, so that a mean of 1/10 equals 0.1.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, partialmethod

from crasp.base.outputs import Value, bits
from crasp.base.text import shortened
from crasp.rasp.forms import Reduction

MAX_BITS = 10_000  # of a product or a power of integers
MAX_ITEMS = 10_000_000  # of a string or a list that an operator makes

EXACT = {bool, int, Fraction}
_SEQUENCES = (str, list, tuple)
RELATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


def _comparison(test: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def compare(a: Value, b: Value) -> Value:
        if type(a) is not type(b) and {type(a), type(b)} == {float, Fraction}:
            return test(float(a), float(b))
        return test(a, b)

    return compare


def _check(size: float, limit: int, unit: str) -> None:
    if size > limit:
        raise OverflowError(f"the result would pass the limit of {limit:,} {unit}")


def _add(a: Value, b: Value) -> Value:
    if isinstance(a, _SEQUENCES) and isinstance(b, _SEQUENCES):
        _check(len(a) + len(b), MAX_ITEMS, "items")
    return a + b


def _multiply(a: Value, b: Value) -> Value:
    if type(a) in EXACT and type(b) in EXACT:
        _check(min(bits(a), bits(b)) * 2, MAX_BITS, "bits")
    for items, times in ((a, b), (b, a)):
        if isinstance(items, _SEQUENCES) and isinstance(times, int):
            _check(len(items) * times, MAX_ITEMS, "items")
    return a * b


def _divide(a: Value, b: Value) -> Value:
    if b == 0:
        raise ZeroDivisionError("division by zero")
    return Fraction(a, b) if type(a) in EXACT and type(b) in EXACT else a / b


def _power(a: Value, b: Value) -> Value:
    if type(a) in EXACT and isinstance(b, int):
        _check((bits(a) - 1) * abs(b), MAX_BITS, "bits")
        return a**b if b >= 0 else _divide(1, a**-b)
    return a**b


def _remainder(a: Value, b: Value) -> Value:
    if isinstance(a, str):
        raise TypeError("a string has no remainder")
    return a % b


def _shift_left(a: Value, b: Value) -> Value:
    _check(b, MAX_BITS, "bits")
    return a << b


def _look_up(table: Value, key: Value) -> Value:
    try:
        return table[key]
    except LookupError:
        raise LookupError(f"there is no entry {shortened(repr(key))}") from None


OPERATORS: dict[str, Callable[..., Value]] = {
    **{name: _comparison(test) for name, test in RELATIONS.items()},
    "+": _add,
    "-": operator.sub,
    "*": _multiply,
    "/": _divide,
    "//": operator.floordiv,
    "%": _remainder,
    "**": _power,
    "<<": _shift_left,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "in": lambda item, items: item in items,
    "not": operator.not_,
    "neg": operator.neg,
    "pos": operator.pos,
    "abs": abs,
    "round": round,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "str": str,
    "int": int,
    "float": float,
    "bool": bool,
    "where": lambda condition, then, otherwise: then if condition else otherwise,
    "lookup": _look_up,
}


class _Mean(Fraction):
    """It stands in for one of Tracr's floats, so it is compared as RASP's operators compare it."""

    def _compared(self, name: str, other: Value) -> Value:
        return OPERATORS[name](Fraction(self), Fraction(other) if type(other) is _Mean else other)

    __lt__, __le__, __eq__, __ge__, __gt__ = map(
        partial(partialmethod, _compared), ["<", "<=", "==", ">=", ">"]
    )
    __hash__ = Fraction.__hash__


class PassingNone:
    """A function as Tracr calls it. It gives None for None, and a mean of 1/10 equals 0.1."""

    def __init__(self, function: Callable[..., Value]) -> None:
        self.function, self.__name__ = function, getattr(function, "__name__", "function")

    def __call__(self, *values: Value) -> Value:
        if any(value is None for value in values):
            return None
        result = self.function(*(_Mean(x) if type(x) is Fraction else x for x in values))
        return Fraction(result) if type(result) is _Mean else result


def reduced(reduction: Reduction, values: Sequence[Value]) -> Value:
    """Of one or more values, in order of position. A single one passes through, whatever it is."""
    if len(values) == 1 or reduction == "first":
        return values[0]
    if reduction not in ("sum", "mean"):
        return values[-1] if reduction == "last" else (min if reduction == "min" else max)(values)
    divisor = len(values) if reduction == "mean" else 1
    if (types := set(map(type, values))) <= EXACT:
        return sum(values) if divisor == 1 else Fraction(sum(values), divisor)
    if types <= {*EXACT, float}:
        if not all(math.isfinite(value) for value in values if type(value) is float):
            return sum(values) / divisor
        return float(sum(map(Fraction, values)) / divisor)  # rounded once, so order has no effect
    odd = next(value for value in values if type(value) not in (*EXACT, float))
    raise TypeError(
        f"{len(values):,} positions are selected, and only numbers have a {reduction}, not "
        f"{shortened(repr(odd))}; select one position, or use .first or .last"
    )


def is_number(value: Value) -> bool:
    """Exact, or a finite float."""
    return type(value) in EXACT or (type(value) is float and math.isfinite(value))


def plain(value: Value) -> Value:
    """A whole fraction as an int, and a NumPy scalar as Python's."""
    if type(value) is Fraction:
        return value.numerator if value.denominator == 1 else value
    return value.item() if getattr(value, "shape", None) == () else value


def plain_row(row: list[Value]) -> tuple[list[Value], set[type]]:
    """Plain values, and their types."""
    types = set(map(type, row))
    if types <= {bool, int, str, float}:
        return row, types
    row = list(map(plain, row))
    return row, set(map(type, row))


def counts_booleans(types: set[type]) -> bool:
    """Among other exact numbers in one word's row, False and True become 0 and 1."""
    return bool in types and len(types) > 1 and types <= EXACT


def settled(row: list[Value]) -> list[Value]:
    """One word's row, as it is passed on."""
    row, types = plain_row(row)
    return [+value for value in row] if counts_booleans(types) else row
