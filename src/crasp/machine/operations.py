"""The counter machine: the one lowered form that the interpreter and the compiler start from.

Its state is the position, one counter for each distinct counted formula, and a short history of
each formula that is looked back at. A count of matches has a counter for each token that it has
seen. A step reads a symbol and evaluates the operations in order. An operand is the index of an
earlier operation.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import assert_never

from crasp.base.deadline import check_time
from crasp.base.graphs import reachable
from crasp.base.linear import LinearForm
from crasp.language.nodes import Match


@dataclass(frozen=True)
class Test:
    """Whether the current symbol has this code."""

    code: int


@dataclass(frozen=True)
class Phase:
    """Whether the position leaves this remainder."""

    period: int
    residue: int


@dataclass(frozen=True)
class Given:
    """A row of values that is supplied with the word instead of computed."""

    row: int


@dataclass(frozen=True)
class Negation:
    operand: int


@dataclass(frozen=True)
class All:
    """A conjunction; true when it has no operands."""

    operands: tuple[int, ...]


@dataclass(frozen=True)
class Positive:
    operand: int


@dataclass(frozen=True)
class Zero:
    operand: int


@dataclass(frozen=True)
class Counter:
    """The number of positions, up to the current one, where the formula held."""

    formula: int


@dataclass(frozen=True)
class Before:
    """A counter's value before the current position."""

    counter: int


@dataclass(frozen=True)
class Matched:
    """The number of positions so far where the formula held and the tokens match."""

    formula: int
    matches: tuple[Match, ...]


@dataclass(frozen=True)
class History:
    """A record of a formula's past values."""

    formula: int


@dataclass(frozen=True)
class Delay:
    """A history's value `distance` ≥ 1 positions back; false if that is before position 1."""

    history: int
    distance: int


@dataclass(frozen=True)
class Linear:
    """A constant plus multiples of counts."""

    terms: LinearForm
    constant: int


@dataclass(frozen=True)
class Choice:
    condition: int
    then: int
    otherwise: int


Pure = Test | Phase | Negation | All | Positive | Zero | Delay | Linear | Choice
Stateful = Counter | Before | Matched | History | Given
Operation = Pure | Stateful


def operands(operation: Operation) -> tuple[int, ...]:
    match operation:
        case Test() | Phase() | Given():
            return ()
        case Negation(index) | Positive(index) | Zero(index):
            return (index,)
        case Counter(index) | Before(index) | Matched(index) | History(index) | Delay(index):
            return (index,)
        case All(indices):
            return indices
        case Linear(terms):
            return tuple(index for index, _ in terms)
        case Choice(condition, then, otherwise):
            return (condition, then, otherwise)
        case _:
            assert_never(operation)


@dataclass(frozen=True)
class Machine:
    """Distinct operations, the one behind each name, and the definition that each came from.

    `outputs` has the Booleans that the program's `Output` describes, the verdict first.
    `rows` is the trace: the symbol tests that the program uses, and then the names.
    """

    operations: tuple[Operation, ...]
    outputs: tuple[int, ...] = ()
    names: Mapping[str, int] = field(default_factory=dict)
    origins: tuple[str, ...] = ()
    rows: Mapping[str, int] = field(default_factory=dict)

    @property
    def verdict(self) -> int:
        return self.outputs[0]

    def needed(self, roots: Iterable[int], through_state: bool = True) -> list[int]:
        """The operations that the roots depend on, in order."""

        def read(index: int) -> tuple[int, ...]:
            check_time()
            operation = self.operations[index]
            return operands(operation) if through_state or isinstance(operation, Pure) else ()

        return sorted(reachable(roots, read))
