"""The syntax tree: expressions as they were written, and the definitions that name them.

Nodes compare by identity and may be nested very deeply, so nothing recurses over them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar, Literal, NamedTuple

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
class Member(Leaf):
    """A name or a symbol test with a variable in its subscript, such as `C_σ` or `Q_σ`."""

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


class Implies(Compound):
    """`P -> Q`"""


class Iff(Compound):
    """`P <-> Q`"""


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


class Match(NamedTuple):
    """`c_{j-key} = c_{i-query}`. With `+ shift`, even 0, the two tokens have to be numbers."""

    key: int = 0
    query: int = 0
    shift: int | None = None


@dataclass(frozen=True, eq=False)
class Count(Compound):
    """The number of positions j ≥ 1 where P and all `matches` hold.

    They have `nearest` ≤ i − j ≤ `farthest`.
    """

    nearest: int = 0
    farthest: int | None = None
    matches: tuple[Match, ...] = ()


class Binders(NamedTuple):
    """`for σ in Σ for τ in {a, b} if τ != σ`, where None stands for Σ.

    A side of a condition is a variable, or a symbol in quotes.
    """

    variables: tuple[tuple[str, tuple[str, ...] | None], ...] = ()
    conditions: tuple[tuple[str, Relation, str], ...] = ()


@dataclass(frozen=True, eq=False)
class Over(Compound):
    """`all(P for σ in Σ)`, and the same with any, sum, min and max."""

    function: str
    binders: Binders


Node = (
    Symbol | Truth | Number | Periodic | Name | Not | And | Or | Implies | Iff | Compare
    | Count | Negate | Add | Subtract | Multiply | Minimum | Maximum | Conditional | Member | Over
)  # fmt: skip
Operator = Callable[[tuple[Node, ...]], Node]
RUNS = (And, Or, Add | Subtract)  # the operators that continue one another, as in A + B - C


@dataclass(frozen=True, eq=False)
class Line:
    """A line as it was written. Only here are there `Member` and `Over` nodes.

    The head is a name or, if the line gives a label, a variable or a symbol in quotes.
    """

    head: str
    value: Node
    binders: Binders
    is_label: bool = False


@dataclass(frozen=True, eq=False)
class Definition:
    """A name and its value, with the comment lines above it and the comment beside it.

    An OUTPUT line has a `label`. What was written out from a line with variables has that `line`.
    """

    name: str
    value: Node
    boolean: bool
    above: tuple[str, ...] = ()
    beside: str = ""
    label: str | None = None
    line: Line | None = None


def walk(root: Node) -> Iterator[Node]:
    return postorder(root, lambda node: node.operands)


def walk_all(definitions: Iterable[Definition]) -> Iterator[Node]:
    """A value that several definitions have is gone through once."""
    return chain.from_iterable(map(walk, dict.fromkeys(x.value for x in definitions)))


def tested_symbols(definitions: Iterable[Definition]) -> tuple[str, ...]:
    """The symbols that have a test, in order of appearance."""
    nodes = walk_all(definitions)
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
