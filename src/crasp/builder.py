"""Making programs in Python."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import NoReturn, SupportsIndex

from crasp.alphabet import quote, symbol_fault
from crasp.errors import ProgramError
from crasp.language import nodes as n
from crasp.language.listing import BadOutput, Listing
from crasp.language.names import NEXT_EOS, next_name, plain_name
from crasp.language.statements import is_name
from crasp.language.types import Mistyped, Type, infer
from crasp.program import Program
from crasp.text import shortened

# A Python object used twice is written out twice, unless it has more nodes than this. Then it
# gets a name, so that the program's text stays about as long as the code that built it.
_REPEATED_SIZE = 30


class Expression:
    """A Boolean or a count. Combine them with `& | ~`, `+ - *` and the comparisons."""

    __array_ufunc__ = None  # NumPy integers on the left defer to the operators here.

    def __init__(self, node: n.Node, type: Type) -> None:
        self.node, self.type = node, type

    def __and__(self, other: Operand) -> Expression:
        return _apply("&", n.And, self, other)

    def __rand__(self, other: Operand) -> Expression:
        return _apply("&", n.And, other, self)

    def __or__(self, other: Operand) -> Expression:
        return _apply("|", n.Or, self, other)

    def __ror__(self, other: Operand) -> Expression:
        return _apply("|", n.Or, other, self)

    def __invert__(self) -> Expression:
        return _apply("~", n.Not, self)

    def __add__(self, other: Operand) -> Expression:
        return _apply("+", n.Add, self, other)

    def __radd__(self, other: Operand) -> Expression:
        starts_a_sum = type(other) is int and other == 0 and not self.type.boolean
        return self if starts_a_sum else _apply("+", n.Add, other, self)

    def __sub__(self, other: Operand) -> Expression:
        return _apply("-", n.Subtract, self, other)

    def __rsub__(self, other: Operand) -> Expression:
        return _apply("-", n.Subtract, other, self)

    def __mul__(self, other: Operand) -> Expression:
        return _apply("*", n.Multiply, self, other)

    def __rmul__(self, other: Operand) -> Expression:
        return _apply("*", n.Multiply, other, self)

    def __neg__(self) -> Expression:
        return _apply("-", n.Negate, self)

    def __lt__(self, other: Operand) -> Expression:
        return self._compare("<", other)

    def __le__(self, other: Operand) -> Expression:
        return self._compare("<=", other)

    def __eq__(self, other: Operand) -> Expression:  # type: ignore[override]
        return self._compare("=", other)

    def __ne__(self, other: Operand) -> Expression:  # type: ignore[override]
        return self._compare("!=", other)

    def __ge__(self, other: Operand) -> Expression:
        return self._compare(">=", other)

    def __gt__(self, other: Operand) -> Expression:
        return self._compare(">", other)

    def __bool__(self) -> NoReturn:
        raise ProgramError(
            "Python's and, or, not, if, min, max and chained comparisons cannot take a C-RASP "
            "expression; use &, |, ~, crasp.where, crasp.minimum and crasp.maximum, "
            "with brackets around each comparison"
        )

    def __repr__(self) -> str:
        return f"<crasp.Expression: a {'Boolean' if self.type.boolean else 'count'}>"

    def _compare(self, relation: n.Relation, other: Operand) -> Expression:
        return _apply(relation, partial(n.Compare, relations=(relation,)), self, other)


Operand = Expression | SupportsIndex | str
"""An expression, an integer, `True`, `False`, or a string, which tests for that symbol."""


def symbol(name: str) -> Expression:
    """`Q_name`: whether this symbol stands at the current position."""
    return _apply("symbol", lambda _: n.Symbol(_checked_symbol(name)))


def count(
    formula: Operand, *, strict: bool = False, back: int | tuple[int, int] | None = None
) -> Expression:
    """`#[j <= i] formula`, or `#[j < i] formula` when strict.

    `back=2` is `#[j = i - 2]`, and `back=(1, 5)` is `#[i - 5 <= j <= i - 1]`.
    """
    nearest, farthest = int(bool(strict)), None
    if back is not None:
        bounds = back if isinstance(back, tuple | list) else (back, back)
        if strict or len(bounds) != 2:
            raise ProgramError("back is one distance, or the nearest and farthest, without strict")
        nearest, farthest = map(_integer, bounds)
    counts_one = type(formula) is int and formula == 1
    make = partial(n.Count, nearest=nearest, farthest=farthest)
    return _apply("count", make, True if counts_one else formula)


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
    return reduce(operator.and_, [*map(_expression, formulas)] or [_expression(True)])


def any_of(formulas: Iterable[Operand]) -> Expression:
    """The disjunction of the formulas; false if there are none."""
    return reduce(operator.or_, [*map(_expression, formulas)] or [_expression(False)])


def _expression(value: Operand) -> Expression:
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
    operands = [_expression(value) for value in values]
    node = make(tuple(operand.node for operand in operands))
    try:
        return Expression(node, infer(node, [operand.type for operand in operands]))
    except Mistyped as fault:
        place = label if fault.operand is None else f"operand {fault.operand + 1} of {label}"
        advice = "; in Python, & and | need brackets around comparisons" if label in "&|" else ""
        raise ProgramError(f"{place}: {fault.message}{advice}") from None


def _checked_symbol(name: str) -> str:
    if fault := symbol_fault(name):
        raise ProgramError(f"{shortened(repr(name))}: {fault}")
    return str(name)


def _comment_lines(comment: str) -> tuple[str, ...]:
    return tuple(f"// {line}".rstrip() for line in str(comment).splitlines())


def symbols_of(symbols: Iterable[str]) -> tuple[str, ...]:
    """A string's characters, or the items of a list, checked as symbols."""
    if not isinstance(symbols, Iterable):
        raise ProgramError(
            f"expected a string or a list of symbols, not {shortened(repr(symbols))}"
        )
    listed = tuple(map(_checked_symbol, symbols))
    return tuple(sorted(listed)) if isinstance(symbols, set | frozenset) else listed


class Builder:
    """Collects definitions. The last one is the verdict.

    `alphabet` is a string of one-character symbols or a list of symbols. Without it, words may
    contain symbols that the program does not test.
    """

    def __init__(self, alphabet: Iterable[str] | None = None, comment: str = "") -> None:
        self._declared = None if alphabet is None else symbols_of(alphabet)
        self._symbols = set(self._declared or ())
        if self._declared is not None and not 0 < len(self._declared) == len(self._symbols):
            raise ProgramError("an alphabet needs at least one symbol, and each symbol only once")
        self._header = _comment_lines(comment)
        self._definitions: list[n.Definition] = []
        self._names: dict[str, Expression] = {}
        self._parts: dict[n.Node, n.Name] = {}  # repeated objects that were given a name
        self._part_names: set[str] = set()

    def define(self, name: str, value: Operand, comment: str = "") -> Expression:
        """Add a definition, and return its name for use in later ones."""
        if not isinstance(name, str) or not is_name(name) or name in ("i", "j"):
            raise ProgramError(
                f"{shortened(repr(name))} is not a name: use letters, digits and _, "
                "start with a letter, and avoid keywords, i and j"
            )
        name = plain_name(name)
        if name in self._names or name in self._part_names:
            raise ProgramError(f"{shortened(name)} is already defined")
        expression = _expression(value)
        node = self._with_parts_named(name, expression.node)
        beside = " ".join(_comment_lines(" ".join(str(comment).split())))
        self._definitions.append(n.Definition(name, node, expression.type.boolean, beside=beside))
        self._names[name] = Expression(n.Name(name), expression.type.named)
        return self._names[name]

    def allow(self, token: str | None, formula: Operand, comment: str = "") -> Expression:
        """Define when a generator may produce a symbol or, for None, may end the word."""
        name = NEXT_EOS if token is None else next_name(_checked_symbol(token))
        return self.define(name, formula, comment)

    def build(self) -> Program:
        if not self._definitions:
            raise ProgramError("the program has no definitions, so it has no verdict")
        listing = Listing(tuple(self._definitions), self._declared, self._header)
        try:
            listing.check_outputs()
        except BadOutput as fault:
            raise ProgramError(fault.message) from None
        return Program(listing)

    def _with_parts_named(self, name: str, root: n.Node) -> n.Node:
        nodes = list(n.postorder(root, lambda node: () if node in self._parts else node.operands))
        for node in nodes:
            self._check_leaf(name, node)
        uses = Counter(operand for node in nodes for operand in node.operands)
        written: dict[n.Node, tuple[n.Node, int]] = {}  # each node's new form and its size
        for node in nodes:
            if node in self._parts or not isinstance(node, n.Compound):
                written[node] = self._parts.get(node, node), 1
                continue
            operands, sizes = zip(*(written[operand] for operand in node.operands), strict=True)
            new, size = replace(node, operands=operands), 1 + sum(sizes)
            if uses[node] > 1 and size > _REPEATED_SIZE:
                self._parts[node] = self._define_part(name, new)
            written[node] = (self._parts[node], 1) if node in self._parts else (new, size)
        return written[root][0]

    def _define_part(self, whole: str, node: n.Node) -> n.Name:
        part = f"part_{len(self._parts) + 1}"
        while part in self._names or part == whole:
            part += "'"
        self._part_names.add(part)
        boolean = isinstance(node, n.Not | n.And | n.Or | n.Compare)
        self._definitions.append(n.Definition(part, node, boolean))
        return n.Name(part)

    def _check_leaf(self, name: str, node: n.Node) -> None:
        if isinstance(node, n.Name):
            own = self._names.get(node.name)
            if own is None or own.node is not node:
                raise ProgramError(f"{name} uses {node.name}, which another builder defined")
        elif isinstance(node, n.Symbol) and self._declared and node.symbol not in self._symbols:
            found = shortened(quote(node.symbol))
            raise ProgramError(f"{name} tests {found}, which is not in the alphabet")
