"""The syntax tree of a RASP program. A user's Python function is one opaque node; the rest is data.

Nodes compare by identity and may be nested very deeply, so nothing recurses over them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from crasp.base.outputs import Value

Relation = Literal["<", "<=", "==", "!=", ">=", ">"]
Reduction = Literal["sum", "mean", "first", "last", "min", "max"]


@dataclass(frozen=True, eq=False, repr=False)
class Compound:
    operands: tuple[Node, ...]


class Tokens(Compound):
    """The input."""


class Indices(Compound):
    """0, 1, 2, …"""


class Length(Compound):
    """The number of tokens, at every position."""


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Compound):
    value: Value


@dataclass(frozen=True, eq=False, repr=False)
class Row(Compound):
    """A value for each position, which fixes the input's length."""

    values: tuple[Value, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Compound):
    """One of `scalars.OPERATORS`, position by position."""

    operator: str


@dataclass(frozen=True, eq=False, repr=False)
class Call(Compound):
    """A user's function, position by position. Equal arguments must give equal results."""

    function: Callable[..., Value]


@dataclass(frozen=True, eq=False, repr=False)
class Attend(Compound):
    """Of (selector, values): each query's selected values, reduced; `default` if there are none."""

    reduction: Reduction
    default: Value


class Width(Compound):
    """Of (selector,): how many keys each query selects."""


@dataclass(frozen=True, eq=False, repr=False)
class Select(Compound):
    """Of (keys, queries): whether key `test` query. A test is a relation or a user's function."""

    test: Relation | Callable[[Value, Value], object]


@dataclass(frozen=True, eq=False, repr=False)
class Combine(Compound):
    """Of one or two selectors."""

    operator: Literal["~", "&", "|", "^"]


@dataclass(frozen=True, eq=False, repr=False)
class Named(Compound):
    """Its one operand, a sequence or a selector. A `.rasp` text names it on this `line`."""

    name: str
    line: int | None = None


SequenceNode = Tokens | Indices | Length | Constant | Row | Apply | Call | Attend | Width | Named
Node = SequenceNode | Select | Combine
