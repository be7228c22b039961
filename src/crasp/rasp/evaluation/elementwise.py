"""Operators on columns: in int64 where nothing can overflow, or else once for each case."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from crasp.base.arrays import Array
from crasp.base.outputs import Value
from crasp.rasp.evaluation.columns import LIMIT, Column, Numbers, chosen, distinct, tabled
from crasp.rasp.evaluation.short import mapped
from crasp.rasp.plan import Fault
from crasp.rasp.scalars import OPERATORS, RELATIONS


def apply(operator: str, operands: Sequence[Column]) -> Column:
    if operator == "where":
        return chosen(truth(operands[0]), operands[1], operands[2])
    numbers = [operand for operand in operands if isinstance(operand, Numbers)]
    if len(numbers) == len(operands):
        for attempt in (numbers, (number.lowest() for number in numbers)):
            if (result := _in_int64(operator, *attempt)) is not None:
                return result
    return tabulate(OPERATORS[operator], operands)


def truth(column: Column) -> Array:
    numbers = column if isinstance(column, Numbers) else tabulate(bool, [column])
    assert isinstance(numbers, Numbers)
    return numbers.top.astype(bool, copy=False)


def tabulate(function: Callable[..., Value], operands: Sequence[Column]) -> Column:
    """Call the function once for each combination of values, in the order that they first occur."""
    coded = [operand.coded() for operand in operands]
    first, codes = distinct(*((column.codes, len(column.table)) for column in coded))
    order = np.argsort(first)
    try:
        results = mapped(function, [column.take(first[order]).tolist() for column in coded])
    except Fault as fault:
        fault.position = int(first[order[fault.position]])
        raise
    return tabled(np.argsort(order)[codes], results)


def _in_int64(operator: str, a: Numbers, b: Numbers | None = None) -> Numbers | None:
    if operator in ("not", "bool"):
        return Numbers(a.top == 0 if operator == "not" else a.top != 0)
    if b is None:
        return _unary(operator, a)
    if operator in ("and", "or"):
        return Numbers((np.logical_and if operator == "and" else np.logical_or)(a.top, b.top))
    whole = a.bottom is None and b.bottom is None
    if whole and operator in RELATIONS:
        return Numbers(RELATIONS[operator](a.top, b.top))
    if whole and operator in ("&", "|", "^"):
        mixed = a.booleans is not None or b.booleans is not None
        booleans = np.logical_and(a.is_boolean, b.is_boolean) if mixed else None
        return Numbers(OPERATORS[operator](a.top, b.top), None, booleans)
    sizes = a.magnitude, b.magnitude
    if (sum(sizes) if whole and operator != "*" else 2 * sizes[0] * sizes[1]) >= LIMIT:
        return None
    if operator == "*":
        return Numbers(a.integers * b.integers, _product(a.bottom, b.bottom))
    # Over a common denominator, the two are x and y.
    x = a.integers if b.bottom is None else a.integers * b.bottom
    y = b.integers if a.bottom is None else b.integers * a.bottom
    if operator in RELATIONS:
        return Numbers(RELATIONS[operator](x, y))
    if operator in ("+", "-"):
        return Numbers(x + y if operator == "+" else x - y, _product(a.bottom, b.bottom))
    if operator not in ("/", "//", "%") or not y.all():
        return None
    if operator == "/":
        return Numbers(x * np.sign(y), np.abs(y))
    return Numbers(x // y) if operator == "//" else Numbers(x % y, _product(a.bottom, b.bottom))


def _unary(operator: str, a: Numbers) -> Numbers | None:
    top, bottom = a.integers, a.bottom
    if operator in ("neg", "pos", "abs"):
        return Numbers(OPERATORS[operator](top), bottom)
    if operator not in ("round", "floor", "ceil", "trunc", "int"):
        return None
    if bottom is None:
        return Numbers(top)
    whole, rest = np.divmod(top, bottom)
    if operator == "round":  # Halves go to the even neighbour.
        return Numbers(whole + (2 * rest + whole % 2 > bottom))
    up = operator == "ceil" or (operator != "floor" and top < 0)
    return Numbers(whole + ((rest > 0) & up))


def _product(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else a * b
