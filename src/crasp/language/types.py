"""The typing rules, shared by the parser and the builder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import assert_never

from crasp.language import nodes as n

MAX_PERIOD = MAX_WINDOW = 1_000_000
MAX_NESTING = 10_000
TOO_DEEP = f"this is nested more than {MAX_NESTING:,} deep, which is the limit"
LOOKS_AHEAD = "a count cannot look past the current position"
USE_RASP = "C-RASP has no future counts; RASP has, in crasp.rasp and in .rasp files"
MAX_DIGITS = 1000
_MAX_MAGNITUDE = 10**MAX_DIGITS
TOO_LARGE = f"this value can have more than {MAX_DIGITS:,} digits, which is the limit"


@dataclass(frozen=True)
class Type:
    """A Boolean or a count. At position i ≥ 1, a count lies within ±`magnitude`·i."""

    boolean: bool
    constant: bool = False
    magnitude: int = 1
    nesting: int = 0

    @property
    def named(self) -> Type:
        """The type of a name for such an expression."""
        return Type(self.boolean, self.constant, self.magnitude)


BOOLEAN = Type(boolean=True)
_LOGICAL = (n.Not, n.And, n.Or, n.Count, n.Implies, n.Iff)  # whose operands are Booleans


class Mistyped(Exception):
    """A broken rule. `operand` is the index of the operand at fault, if it is just one."""

    def __init__(self, message: str, hint: str = "", operand: int | None = None) -> None:
        super().__init__(message)
        self.message, self.hint, self.operand = message, hint, operand


def infer(node: n.Node, operands: Sequence[Type]) -> Type:
    """The type of a node, given the types of its operands."""
    found = _infer(node, operands)
    if not operands:
        return found
    # A run such as A + B - C or P and Q and R is one level, however long it is.
    continues = any(isinstance(node, run) and isinstance(node.operands[0], run) for run in n.RUNS)
    nesting = max(x.nesting + (k > 0 or not continues) for k, x in enumerate(operands))
    if nesting > MAX_NESTING:
        raise Mistyped(TOO_DEEP, "name some of its parts")
    return Type(found.boolean, found.constant, found.magnitude, nesting)


def _infer(node: n.Node, operands: Sequence[Type]) -> Type:
    logical = isinstance(node, _LOGICAL)
    logical |= isinstance(node, n.Over) and node.function in ("all", "any")
    for index, operand in enumerate(operands):
        boolean = logical or (isinstance(node, n.Conditional) and index == 0)
        if operand.boolean and not boolean:
            hint = "count it with #P, or turn it into a number with (P ? 1 : 0)"
            raise Mistyped("expected a count, but this is a Boolean", hint, index)
        if boolean and not operand.boolean:
            hint = "compare it with something, as in C > 0"
            raise Mistyped("expected a Boolean, but this is a count", hint, index)

    magnitudes = [operand.magnitude for operand in operands]
    match node:
        case n.Symbol() | n.Truth() | n.Not() | n.And() | n.Or() | n.Compare():
            return BOOLEAN
        case n.Implies() | n.Iff():
            return BOOLEAN
        case n.Over():
            return operands[0]
        case n.Name() | n.Member():
            raise AssertionError("a name has the type of its definition")
        case n.Periodic(period, residue):
            if not 1 <= period <= MAX_PERIOD:
                raise Mistyped(f"a period must be between 1 and {MAX_PERIOD:,}")
            if not 0 <= residue < period:
                hint = f"the remainders are 0 to {period - 1}"
                raise Mistyped(f"dividing by {period} never leaves this remainder", hint)
            return BOOLEAN
        case n.Count(nearest=nearest, farthest=farthest, matches=matches):
            distances = [nearest, *(back for match in matches for back in match[:2])]
            if min(distances) < 0:
                hint = "bound j from above, as in [j < i] or [i - 5 <= j <= i]"
                raise Mistyped(LOOKS_AHEAD, f"{hint}\n{USE_RASP}")
            if farthest is not None and farthest < nearest:
                raise Mistyped("this range has no positions", "its lower bound is above its upper")
            if max(*distances, farthest or 0) > MAX_WINDOW:
                raise Mistyped(f"a window can reach at most {MAX_WINDOW:,} positions back")
            return Type(boolean=False)
        case n.Number(value):
            magnitude = abs(value)
        case n.Add() | n.Subtract():
            magnitude = sum(magnitudes)
        case n.Multiply():
            if not any(operand.constant for operand in operands):
                hint = "one side of * must be an integer, as in 2 * C"
                raise Mistyped("C-RASP cannot multiply two counts", hint)
            magnitude = magnitudes[0] * magnitudes[1]
        case n.Negate() | n.Minimum() | n.Maximum() | n.Conditional():
            magnitude = max(magnitudes)
        case _:
            assert_never(node)
    if magnitude >= _MAX_MAGNITUDE:
        raise Mistyped(TOO_LARGE)
    return Type(False, all(operand.constant for operand in operands), magnitude)
