"""The counter machine: the one lowered form that the interpreter and the compiler start from.

Its state is one counter for each distinct counted formula. A step reads a symbol and evaluates
the operations in order. An operand is the index of an earlier operation.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import assert_never


@dataclass(frozen=True)
class Test:
    """Whether the current symbol has this code."""

    code: int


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
class Linear:
    """A constant plus multiples of counts, as (operand, coefficient) pairs."""

    terms: tuple[tuple[int, int], ...]
    constant: int


@dataclass(frozen=True)
class Choice:
    condition: int
    then: int
    otherwise: int


Operation = Test | Negation | All | Positive | Zero | Counter | Before | Linear | Choice


def operands(operation: Operation) -> tuple[int, ...]:
    match operation:
        case Test():
            return ()
        case Negation(index) | Positive(index) | Zero(index) | Counter(index) | Before(index):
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
    """Distinct operations, the one behind each name, and the definition that each came from."""

    operations: tuple[Operation, ...]
    names: Mapping[str, int]
    origins: tuple[str, ...]
    verdict: int

    def needed(self, roots: Iterable[int], through_counters: bool = True) -> list[int]:
        """The operations that the roots depend on, in order."""
        found = set(roots)
        stack = list(found)
        while stack:
            operation = self.operations[stack.pop()]
            if through_counters or not isinstance(operation, Counter):
                fresh = set(operands(operation)) - found
                found |= fresh
                stack += fresh
        return sorted(found)
