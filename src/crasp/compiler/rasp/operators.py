"""Operators and functions at each position: as arithmetic if possible, or else by a table."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain

import numpy as np

from crasp.base.outputs import Value
from crasp.compiler.rasp.builder import Int, Refusal, TooLarge
from crasp.compiler.rasp.functions import CallLog, as_formula
from crasp.compiler.rasp.values import (
    MAX_OUTPUTS,
    MAX_TABLE,
    Compiled,
    Converter,
    OptionalRatio,
    Ratio,
    Table,
    numbered,
    rounding_error,
    too_many,
)
from crasp.models.decoding import can_be_saved
from crasp.rasp import forms as f
from crasp.rasp.plan import Plan
from crasp.rasp.scalars import OPERATORS, RELATIONS, PassingNone, is_number, plain

_SMALL_TABLE = 32
_INEXACT = ("+", "-", "*", "/", "neg", "pos", "abs", "float")  # which bound their error
_DIRECT = (*_INEXACT[:-1], *RELATIONS, "//", "%", "floor", "ceil", "trunc", "int", "round")
_LOGIC = ("not", "bool", "and", "or", "&", "|", "^")
_NO_VALUE = object()


class Operators:
    """`faults` collects, for the step being compiled, Booleans that hold where it has no value.

    `calls` remembers what functions gave, for when the check finds a difference.
    """

    def __init__(self, converter: Converter) -> None:
        self.converter, self.builder = converter, converter.builder
        self.faults: list[Int] = []
        self.calls: list[CallLog] = []

    def apply(self, operator: str, operands: Sequence[Compiled]) -> Compiled:
        tables = [operand for operand in operands if isinstance(operand, Table)]
        roots = _roots(tables)
        if len(tables) == len(operands) and (len(roots) < 2 or _size(roots) <= _SMALL_TABLE):
            return self.tabulate(OPERATORS[operator], operands)
        if operator == "where":
            return self.where(self.converter.truth(operands[0]), operands[1], operands[2])
        refusal = None
        for attempt in (self._exactly, self._by_table, self._to_rounding):
            faults = len(self.faults)
            try:
                if (result := attempt(operator, operands)) is not None:
                    return result
            except Refusal as reason:
                refusal = refusal or reason
                del self.faults[faults:]
        assert refusal is not None
        raise refusal

    def call(
        self,
        function: Callable[..., Value],
        operands: Sequence[Compiled | OptionalRatio],
        wrapped: Callable[..., Value] | None = None,
    ) -> Compiled | OptionalRatio:
        """A function by its table or, if that is too large, by the arithmetic in it.

        A table is made by calling `wrapped`, if that is given.
        """
        try:
            return self.tabulate(wrapped or function, list(map(self.completed, operands)))
        except Refusal:
            found, arguments = Int.of(1), list(operands)
            as_tracr = isinstance(function, PassingNone)
            if isinstance(function, PassingNone):
                function = function.function
                for k, operand in enumerate(operands):
                    present, arguments[k] = self._without_none(operand)
                    found = self.builder.product(found, present)
            numbers = [
                x
                for x in arguments
                if not isinstance(x, OptionalRatio) and self.converter.number(x, False)
            ]
            formula = as_formula(function, len(operands)) if len(numbers) == len(operands) else None
            if formula is None:
                raise
        value = self._arithmetic(formula, numbers, as_tracr)
        self.faults = [self.builder.product(found, fault) for fault in self.faults]
        return self.or_default(found, value, None)

    def _without_none(
        self, value: Compiled | OptionalRatio
    ) -> tuple[Int, Compiled | OptionalRatio]:
        """Where a value is not None, and the value with something else in place of None."""
        if isinstance(value, OptionalRatio) and value.default is None:
            return value.found, value.number
        if isinstance(value, Table) and len(value.values) > 1:
            present = self.converter.looked_up(value, [x is not None for x in value.values])
            some = next(x for x in value.values if x is not None)
            return present, self.tabulate(lambda x: some if x is None else x, [value])
        return Int.of(1), value

    def _arithmetic(self, formula: Plan, arguments: Sequence[Compiled], as_tracr: bool) -> Compiled:
        results: list[Compiled] = []
        for node, operands in formula.steps:
            parts = [results[operand] for operand in operands]
            match node:
                case f.Row(values=(number,)):
                    results.append(arguments[number])
                case f.Constant(value=value):
                    results.append(Table.constant(value))
                case f.Apply(operator="/"):  # In Python, two ints give a float.
                    results.append(self._rounded(self.apply("/", parts)))
                case f.Apply(operator=operator):
                    # Python compares a Fraction with a float exactly. Tracr's means are rounded.
                    direct = any(isinstance(formula.steps[x].node, f.Row) for x in operands)
                    if operator in RELATIONS and not (as_tracr and direct):
                        parts = list(map(self._without_floats, parts))
                    results.append(self.apply(operator, parts))
        return results[-1]

    def _without_floats(self, value: Compiled) -> Compiled:
        return self.tabulate(Fraction, [value]) if isinstance(value, Table) else value

    def _rounded(self, value: Compiled) -> Ratio:
        number = self.converter.number(value, exact=False)
        if number is None:
            raise Refusal("it can be infinite")
        return replace(number, error=number.error + rounding_error(number.magnitude))

    def tabulate(self, function: Callable[..., Value], operands: Sequence[Compiled]) -> Table:
        """The function is called once for each combination of values that the roots allow."""
        tables = list(map(self.converter.table, operands))
        roots, apart = _roots(tables), math.prod(len(table.values) for table in tables)
        if len(roots) > 1 and _size(roots) > max(apart, 2 * _SMALL_TABLE):
            tables = list(map(self.converter.coded, tables))
        roots = _roots(tables)
        if _size(roots) > MAX_TABLE:
            raise too_many(_size(roots))
        shape = [root.size for root in roots]
        grid = dict(zip(roots, np.indices(shape, sparse=True), strict=True))
        columns = [np.broadcast_to(x.codes[tuple(grid[r] for r in x.roots)], shape) for x in tables]
        cases, where = np.unique(
            np.stack([x.ravel() for x in columns], 1), axis=0, return_inverse=True
        )
        listed = (
            [x.values[k] for k in codes] for x, codes in zip(tables, cases.T.tolist(), strict=True)
        )
        arguments, results, cause = list(zip(*listed, strict=True)), [], None
        for case in arguments:
            try:
                results.append(plain(function(*case)))
            except Exception as error:  # A user's function may raise anything.
                results.append(_NO_VALUE)
                cause = cause or error
        given = list(zip(arguments, results, strict=True))
        self.calls.append(CallLog(function, lambda: (x for x in given if x[1] is not _NO_VALUE)))
        if cause is not None:
            some = next((x for x in results if x is not _NO_VALUE), _NO_VALUE)
            if some is _NO_VALUE:
                raise Refusal(f"it has no value on any input: {cause}")
            missing = np.array([x is _NO_VALUE for x in results], np.int64)[where].reshape(shape)
            self.faults.append(self.converter.looked_up(Table(roots, missing, [0, 1]), [0, 1]))
            results = [some if x is _NO_VALUE else x for x in results]
        codes, values = numbered(results)
        if len(values) == 1:
            return Table.constant(values[0])
        return Table(roots, codes[where].reshape(shape), values)

    def or_default(self, found: Int, value: Compiled, default: Value) -> Compiled | OptionalRatio:
        odd = not is_number(default) and can_be_saved(default) and found.size > 1
        if odd and isinstance(value, Ratio) and (value.error or value.cases > MAX_OUTPUTS):
            return OptionalRatio(found, value, default)
        return self.where(found, value, Table.constant(default))

    def completed(self, value: Compiled | OptionalRatio) -> Compiled:
        if isinstance(value, OptionalRatio):
            return self.where(value.found, value.number, Table.constant(value.default))
        return value

    def where(self, condition: Int, then: Compiled, otherwise: Compiled) -> Compiled:
        if condition.size == 1:
            return then if condition.low else otherwise
        branches, choice = (then, otherwise), self.builder.choice
        exact = not any(isinstance(branch, Ratio) and branch.error for branch in branches)
        with suppress(TooLarge):
            a, b = (self.converter.number(branch, exact) for branch in branches)
            if a is not None and b is not None:
                if a.bottom.size == b.bottom.size == 1:
                    a, b = self.alike(a, b)
                top, bottom = choice(condition, a.top, b.top), choice(condition, a.bottom, b.bottom)
                low, high = min(a.low, b.low), max(a.high, b.high)
                return Ratio(top, bottom, low, high, max(a.error, b.error), a.boolean and b.boolean)
        first, second = map(self.converter.table, branches)
        codes, values = numbered(chain(first.values, second.values))
        count = len(first.values)
        own = self.converter.looked_up(first, codes[:count].tolist())
        code = choice(condition, own, self.converter.looked_up(second, codes[count:].tolist()))
        return Table.of((code,) if code.size > 1 else (), values[code.low : code.high + 1])

    def alike(self, a: Ratio, b: Ratio) -> tuple[Ratio, Ratio]:
        """Over one denominator."""
        if a.bottom.form == b.bottom.form:
            return a, b
        divisor = math.gcd(*(k for x in (a, b) for _, k in x.bottom.form))
        x, y, product = b.bottom.divided(divisor), a.bottom.divided(divisor), self.builder.product
        bottom = product(a.bottom, x)
        a = replace(a, top=product(a.top, x), bottom=bottom)
        return a, replace(b, top=product(b.top, y), bottom=bottom)

    def _exactly(self, operator: str, operands: Sequence[Compiled]) -> Compiled | None:
        if operator in _LOGIC:
            return self._logic(operator, operands)
        if operator in RELATIONS:
            operands = [_as_compared(x, operands) for x in operands]
        numbers = [self.converter.number(x) for x in operands] if operator in _DIRECT else [None]
        found = [number for number in numbers if number is not None]
        if len(found) < len(operands) or (operator == "round" and len(operands) > 1):
            return None
        return self._unary(operator, *found) if len(found) == 1 else self._binary(operator, *found)

    def _by_table(self, operator: str, operands: Sequence[Compiled]) -> Compiled:
        return self.tabulate(OPERATORS[operator], operands)

    def _to_rounding(self, operator: str, operands: Sequence[Compiled]) -> Compiled | None:
        numbers = [self.converter.number(x, exact=False) for x in operands if operator in _INEXACT]
        found = [number for number in numbers if number is not None]
        if len(found) < len(operands):
            return None
        a, b = found[0], found[-1]
        result = self._unary(operator, a) if len(found) == 1 else self._binary(operator, a, b)
        error = a.error + b.error
        if operator == "*":
            error = a.error * float(b.magnitude) + b.error * (float(a.magnitude) + a.error)
        elif operator == "/":
            nearest = max(b.low, -b.high, 0 if b.error else Fraction(1, b.bottom.high))
            least = float(nearest) - b.error
            if least <= 0:
                return None
            error = (a.error + float(result.magnitude) * b.error) / least
        return replace(result, error=error + rounding_error(result.magnitude), boolean=False)

    def _logic(self, operator: str, operands: Sequence[Compiled]) -> Ratio | None:
        def is_boolean(x: Compiled) -> bool:
            return x.boolean if isinstance(x, Ratio) else set(map(type, x.values)) == {bool}

        def is_bit(x: Compiled) -> bool:
            if isinstance(x, Ratio):
                return x.is_whole and not x.error and x.low >= 0 and x.high <= 1
            return all(type(value) in (bool, int) and value in (0, 1) for value in x.values)

        if operator in "&|^" and not all(map(is_bit, operands)):
            return None
        a, *others = map(self.converter.truth, operands)
        if not others:
            return Ratio.whole(1 - a if operator == "not" else a, boolean=True)
        both, b = self.builder.product(a, others[0]), others[0]
        result = both if operator in ("and", "&") else a + b - both * (2 if operator == "^" else 1)
        boolean = operator not in "&|^" or all(map(is_boolean, operands))
        return Ratio.whole(result.within(0, 1), boolean)

    def _unary(self, operator: str, a: Ratio) -> Ratio:
        negated = Ratio(-a.top, a.bottom, -a.high, -a.low)
        if operator in ("neg", "pos", "float"):
            return negated if operator == "neg" else replace(a, boolean=False)
        if operator == "abs":
            top = (a.top + self.builder.relu(-a.top) * 2).within(0, a.top.magnitude)
            return Ratio(top, a.bottom, max(a.low, -a.high, Fraction(0)), a.magnitude)
        if a.is_whole or operator == "floor":
            return Ratio.whole(self.floor(a))
        if operator == "ceil":
            return Ratio.whole(-self.floor(negated))
        if operator != "round":
            negative = self.builder.positive(-a.top)
            return Ratio.whole(self.builder.choice(negative, -self.floor(negated), self.floor(a)))
        # Halves go to the even neighbour.
        whole = self.floor(a)
        rest = (a.top - self.builder.product(whole, a.bottom)).within(0, a.bottom.high - 1)
        odd = (whole - self.builder.quotient(whole, 2) * 2).within(0, 1)
        rounded = whole + self.builder.positive(rest * 2 + odd - a.bottom)
        return Ratio.whole(rounded.within(round(a.low), round(a.high)))

    def floor(self, a: Ratio) -> Int:
        low, high = math.floor(a.low), math.floor(a.high)
        if a.bottom.size == 1:
            return self.builder.quotient(a.top, a.bottom.low).within(low, high)
        return self.builder.divided(a.top, a.bottom, low, high)

    def _binary(self, operator: str, a: Ratio, b: Ratio) -> Ratio:
        builder = self.builder
        if operator == "*":
            return self._times(a, b)
        if operator in ("/", "//", "%"):
            b = self._divisor(b)
            ratio = self._times(a, self._inverse(b))
            if operator == "/":
                return ratio
            whole = Ratio.whole(self.floor(ratio))
            if operator == "//":
                return whole
            rest = self._binary("-", a, self._times(whole, b))
            step = Fraction(rest.is_whole and b.is_whole)
            return _bounded(rest, min(b.low + step, Fraction(0)), max(b.high - step, Fraction(0)))
        x, y = self.alike(a, b)
        if operator == "+":
            return _bounded(Ratio(x.top + y.top, x.bottom, a.low + b.low, a.high + b.high))
        gap = x.top - y.top
        if operator == "-":
            return _bounded(Ratio(gap, x.bottom, a.low - b.high, a.high - b.low))
        if operator in ("==", "!="):
            holds = builder.equals(gap)
        else:
            holds = builder.positive(gap if operator in (">", "<=") else -gap)
        return Ratio.whole(1 - holds if operator in ("!=", "<=", ">=") else holds, boolean=True)

    def _times(self, a: Ratio, b: Ratio) -> Ratio:
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        product = self.builder.product
        if a.bottom.form == b.top.form or a.top.form == b.bottom.form:  # a mean times its count
            top, bottom = (a.top, b.bottom) if a.bottom.form == b.top.form else (b.top, a.bottom)
        else:
            top, bottom = product(a.top, b.top), product(a.bottom, b.bottom)
        return _bounded(Ratio(top, bottom, min(corners), max(corners)))

    def _divisor(self, b: Ratio) -> Ratio:
        """Where it is 0, which is a fault, it becomes 1/bottom."""
        if (zero := self.builder.equals(b.top)) == Int.of(0):
            return b
        if zero == Int.of(1):
            raise Refusal("it has no value on any input: division by zero")
        self.faults.append(zero)
        top = (b.top + zero).within(b.top.low or 1, max(b.top.high, 1))
        return replace(b, top=top, high=max(b.high, Fraction(1, b.bottom.low)))

    def _inverse(self, b: Ratio) -> Ratio:
        if b.top.low > 0:
            least = max(b.low, Fraction(b.top.low, b.bottom.high))
            return Ratio(b.bottom, b.top, 1 / b.high, 1 / least)
        sign = self.builder.positive(b.top) * 2 - 1
        size = self.builder.product(sign, b.top).within(1, b.top.magnitude)
        reach = Fraction(b.bottom.high, size.low)
        return Ratio(self.builder.product(sign, b.bottom), size, -reach, reach)


def _bounded(a: Ratio, low: Fraction | None = None, high: Fraction | None = None) -> Ratio:
    """With the value's range and the top's, each narrowed by the other."""
    ratios = [
        Fraction(x, y) for x in (a.top.low, a.top.high) for y in (a.bottom.low, a.bottom.high)
    ]
    low = max(a.low, min(ratios), a.low if low is None else low)
    high = min(a.high, max(ratios), a.high if high is None else high)
    tops = [x * y for x in (low, high) for y in (a.bottom.low, a.bottom.high)]
    top = a.top.within(math.ceil(min(tops)), math.floor(max(tops)))
    return replace(a, top=top, low=low, high=high)


def _as_compared(value: Compiled, operands: Sequence[Compiled]) -> Compiled:
    """Fractions are rounded to be compared with a float, so it stands for the simplest one."""
    if not isinstance(value, Table) or not any(isinstance(x, Ratio) for x in operands):
        return value
    ratios = [
        Fraction(x).limit_denominator(2**20) if type(x) is float and math.isfinite(x) else x
        for x in value.values
    ]
    same = all(x is y or float(x) == y for x, y in zip(ratios, value.values, strict=True))
    return replace(value, values=list(map(plain, ratios))) if same else value


def _roots(tables: Sequence[Table]) -> tuple[Int, ...]:
    return tuple(dict.fromkeys(root for table in tables for root in table.roots))


def _size(roots: Sequence[Int]) -> int:
    return math.prod(root.size for root in roots)
