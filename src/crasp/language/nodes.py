"""The syntax tree: expressions as they were written, and the definitions that name them.

Nodes compare by identity and may be nested very deeply, so nothing recurses over them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

from crasp.base.graphs import postorder

Relation = Literal["<", "<=", "=", "!=", ">=", ">"]


class Leaf:
    operands: ClassVar[tuple[()]] = ()


@dataclass(frozen=True, eq=False)
class Symbol(Leaf):
    """Whether this symbol stands at the current position."""

    symbol: str


@dataclass(frozen=True, eq=False)
class Truth(Leaf):
    value: bool


@dataclass(frozen=True, eq=False)
class Number(Leaf):
    value: int


@dataclass(frozen=True, eq=False)
class Periodic(Leaf):
    """`i % period = residue`"""

    period: int
    residue: int


@dataclass(frozen=True, eq=False)
class Name(Leaf):
    """The value of an earlier definition."""

    name: str


@dataclass(frozen=True, eq=False)
class Compound:
    operands: tuple[Node, ...]


class Not(Compound):
    """`not P`"""


class And(Compound):
    """`P and Q`"""


class Or(Compound):
    """`P or Q`"""


class Negate(Compound):
    """`-C`"""


class Add(Compound):
    """`C + D`"""


class Subtract(Compound):
    """`C - D`"""


class Multiply(Compound):
    """`C * D`, where one of the two is a constant."""


class Minimum(Compound):
    """`min(C, D, ...)`"""


class Maximum(Compound):
    """`max(C, D, ...)`"""


class Conditional(Compound):
    """`P ? C : D`"""


@dataclass(frozen=True, eq=False)
class Compare(Compound):
    """A chain such as `C < D <= E`: one relation between each two operands."""

    relations: tuple[Relation, ...]


@dataclass(frozen=True, eq=False)
class Count(Compound):
    """The number of positions j ≥ 1 where P holds, with `nearest` ≤ i − j ≤ `farthest`."""

    nearest: int = 0
    farthest: int | None = None


Node = (
    Symbol | Truth | Number | Periodic | Name | Not | And | Or | Compare
    | Count | Negate | Add | Subtract | Multiply | Minimum | Maximum | Conditional
)  # fmt: skip
Operator = Callable[[tuple[Node, ...]], Node]
RUNS = (And, Or, Add | Subtract)  # the operators that continue one another, as in A + B - C


@dataclass(frozen=True, eq=False)
class Definition:
    """One line of a program, with the comment lines above it and the comment beside it."""

    name: str
    value: Node
    boolean: bool
    above: tuple[str, ...] = ()
    beside: str = ""


def walk(root: Node) -> Iterator[Node]:
    return postorder(root, lambda node: node.operands)


def tested_symbols(definitions: Iterable[Definition]) -> tuple[str, ...]:
    """The symbols that have a test, in order of appearance."""
    nodes = (node for definition in definitions for node in walk(definition.value))
    return tuple(dict.fromkeys(node.symbol for node in nodes if isinstance(node, Symbol)))


def count_depth(definitions: Iterable[Definition]) -> int:
    """The deepest nesting of `#`, through names too."""
    named: dict[str, int] = {}
    for definition in definitions:
        depths: dict[Node, int] = {}
        for node in walk(definition.value):
            if isinstance(node, Name):
                depths[node] = named[node.name]
            else:
                below = max((depths[operand] for operand in node.operands), default=0)
                depths[node] = below + isinstance(node, Count)
        named[definition.name] = depths[definition.value]
    return max(named.values())
