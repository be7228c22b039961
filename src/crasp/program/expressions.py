"""C-RASP expressions as Python objects, for the builder."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import NoReturn, SupportsIndex

from crasp.base.alphabet import checked_symbol
from crasp.base.errors import ProgramError
from crasp.base.text import shortened
from crasp.language import nodes as n
from crasp.language.types import Mistyped, Type, infer

_Method = Callable[["Expression", "Operand"], "Expression"]


def _binary(sign: str, make: n.Operator) -> tuple[_Method, _Method]:
    """An operator's method, and the reflected one."""
    return lambda a, b: _apply(sign, make, a, b), lambda a, b: _apply(sign, make, b, a)


def _comparison(relation: n.Relation) -> _Method:
    return _binary(relation, partial(n.Compare, relations=(relation,)))[0]


class Expression:
    """A Boolean or a count. Combine them with `& | ~`, `+ - *` and the comparisons."""

    __array_ufunc__ = None  # NumPy integers on the left defer to the operators here.

    def __init__(self, node: n.Node, type: Type) -> None:
        self.node, self.type = node, type

    __and__, __rand__ = _binary("&", n.And)
    __or__, __ror__ = _binary("|", n.Or)
    __sub__, __rsub__ = _binary("-", n.Subtract)
    __mul__, __rmul__ = _binary("*", n.Multiply)
    __add__ = _binary("+", n.Add)[0]
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("="), _comparison("!=")  # type: ignore[assignment]

    def __radd__(self, other: Operand) -> Expression:
        starts_a_sum = type(other) is int and other == 0 and not self.type.boolean
        return self if starts_a_sum else _apply("+", n.Add, other, self)

    def __invert__(self) -> Expression:
        return _apply("~", n.Not, self)

    def __neg__(self) -> Expression:
        return _apply("-", n.Negate, self)

    def __bool__(self) -> NoReturn:
        raise ProgramError(
            "Python's and, or, not, if, min, max and chained comparisons cannot take a C-RASP "
            "expression; use &, |, ~, crasp.where, crasp.minimum and crasp.maximum, "
            "with brackets around each comparison"
        )

    def __repr__(self) -> str:
        return f"<crasp.Expression: a {'Boolean' if self.type.boolean else 'count'}>"


Operand = Expression | SupportsIndex | str
"""An expression, an integer, `True`, `False`, or a string, which tests for that symbol."""


def symbol(name: str) -> Expression:
    """`Q_name`: whether this symbol stands at the current position."""
    return _apply("symbol", lambda _: n.Symbol(checked_symbol(name)))


def count(
    formula: Operand,
    *,
    strict: bool = False,
    back: int | tuple[int, int] | None = None,
    match: Iterable[Sequence[int]] = (),
) -> Expression:
    """`#[j <= i] formula`, or `#[j < i] formula` when strict.

    `back=2` is `#[j = i - 2]`, and `back=(1, 5)` is `#[i - 5 <= j <= i - 1]`.
    `match=[(1, 0)]` adds the condition `c_{j-1} = c_i`, and `[(1, 0, 2)]` adds `c_{j-1} = c_i + 2`.
    """
    nearest, farthest = int(bool(strict)), None
    if back is not None:
        bounds = back if isinstance(back, tuple | list) else (back, back)
        if strict or len(bounds) != 2:
            raise ProgramError("back is one distance, or the nearest and farthest, without strict")
        nearest, farthest = map(_integer, bounds)
    counts_one = type(formula) is int and formula == 1
    try:
        matches = tuple(dict.fromkeys(n.Match(*map(_integer, (d, g, *t))) for d, g, *t in match))
    except (TypeError, ValueError):
        raise ProgramError("match is a list of pairs or triples, as in [(1, 0)]") from None
    make = partial(n.Count, nearest=nearest, farthest=farthest, matches=matches)
    return _apply("count", make, True if counts_one else formula)


def counted(formula: Operand, nearest: int, farthest: int | None) -> Expression:
    """Over any range of distances back, which may have no far end."""
    return _apply("count", partial(n.Count, nearest=nearest, farthest=farthest), formula)


def periodic(period: int, residue: int = 0) -> Expression:
    """`i % period = residue`"""
    return _apply("periodic", lambda _: n.Periodic(_integer(period), _integer(residue)))


def where(condition: Operand, then: Operand, otherwise: Operand) -> Expression:
    """`condition ? then : otherwise`"""
    return _apply("where", n.Conditional, condition, then, otherwise)


def minimum(first: Operand, second: Operand, *others: Operand) -> Expression:
    return _apply("minimum", n.Minimum, first, second, *others)


def maximum(first: Operand, second: Operand, *others: Operand) -> Expression:
    return _apply("maximum", n.Maximum, first, second, *others)


def all_of(formulas: Iterable[Operand]) -> Expression:
    """The conjunction of the formulas; true if there are none."""
    return reduce(operator.and_, [*map(as_expression, formulas)] or [as_expression(True)])


def any_of(formulas: Iterable[Operand]) -> Expression:
    """The disjunction of the formulas; false if there are none."""
    return reduce(operator.or_, [*map(as_expression, formulas)] or [as_expression(False)])


def as_expression(value: Operand) -> Expression:
    if isinstance(value, Expression):
        return value
    if isinstance(value, str):
        return symbol(value)
    if isinstance(value, bool):
        return _apply("truth", lambda _: n.Truth(value))
    number = _integer(value, "an expression, an integer or a symbol")
    return _apply("integer", lambda _: n.Number(number))


def _integer(value: SupportsIndex, expected: str = "an integer") -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ProgramError(f"expected {expected}, not {shortened(repr(value))}") from None


def _apply(label: str, make: n.Operator, *values: Operand) -> Expression:
    operands = [as_expression(value) for value in values]
    node = make(tuple(operand.node for operand in operands))
    try:
        return Expression(node, infer(node, [operand.type for operand in operands]))
    except Mistyped as fault:
        place = label if fault.operand is None else f"operand {fault.operand + 1} of {label}"
        advice = "; in Python, & and | need brackets around comparisons" if label in "&|" else ""
        raise ProgramError(f"{place}: {fault.message}{advice}") from None
