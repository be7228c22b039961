"""The part of a C-RASP model that answers `<error>` wherever the rest could be wrong.

Most users load a checkpoint with plain `from_pretrained`, so the weights have to notice for
themselves that the input is malformed or too long, or that the arithmetic is not what the error
bound assumes. Each alarm here is exactly 0 when all is well, and positive otherwise.

Two kinds of attention kernel have to be told apart. A fused one adds up the values and then
divides, which is exact. The others multiply each value by a rounded 1/(i + 1) first, and are only
right on short words. The *clock*, 7·(i − 6), shows which one is running:

- At position 6 it is exactly 0 under a fused kernel. With a rounded 1/7 in float32 it is not, in
  any order of addition.
- At position 2 it is −28. In bfloat16 a fused kernel gives −27.875, and the others −28.125.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from crasp.base.linear import LinearForm, weighted
from crasp.circuit.forms import BOS, ONE, bfloat16_ceiling, plus, single
from crasp.circuit.signals import Canary, Neuron, NeuronSum, PrefixSum
from crasp.compiler.c_rasp.builder import CraspBuilder
from crasp.network.limits import TOO_LONG, ExactLengths

_STEP, _ZERO = 7, 6  # of the clock
_NO_BOS = 2**36  # With no BOS to divide by, the clock is above this.
_FAINT = 2.0**-24
# Under the wrong arithmetic a reused dimension keeps traces of its past, which may be negative. The
# canary's dimension has no past, so its alarm outweighs the others by this much.
_FIRST = 2**36
_BFLOAT16_ERROR = 0.012  # of a prefix sum, from three roundings
_TF32_INTEGERS = 2**12  # TF32 and bfloat16 both round the next one down to this


class Guard(NamedTuple):
    """`early` signals keep it within two layers, and `loud` ones grow with the word."""

    alarm: LinearForm
    early: list[int]
    loud: list[int]


def add_guard(builder: CraspBuilder, exact: ExactLengths, attends: bool) -> Guard:
    """A program that never `attends` cannot be upset by other positions, nor by the length."""
    start = -_STEP * _ZERO
    clock = builder.guard(PrefixSum(((ONE, _STEP), (BOS, start - _STEP))), "clock")
    errors: dict[Neuron, float] = {
        Neuron(plus(single(clock), -_NO_BOS)): 1,
        # After two BOS, the first symbol moves the clock by only half a step.
        Neuron(((ONE, start + 5), (BOS, -8), (clock, -1))): 1,
        # A BOS after a symbol finds the clock already running.
        Neuron(plus(single(clock), -start - 2), single(BOS)): 1,
    }
    if exact.bfloat16 is None:
        weights = ((BOS, _TF32_INTEGERS + 1), (builder.copy(BOS, 1), -_TF32_INTEGERS))
        errors[Neuron(((ONE, 1), (builder.guard(PrefixSum(weights), "in float32"), -2)))] = 1
    signed = _add_sum(builder, errors, "signed error", onto=builder.guard(Canary(), "canary"))
    if not attends:
        return Guard(((signed, _FIRST),), [signed], [clock])
    sides = {Neuron(((signed, sign),)): 1.0 for sign in (1, -1)}
    so_far = builder.guard(PrefixSum(single(signed)), "errors so far")
    error = _add_sum(builder, sides, "error", onto=signed)

    # Where bfloat16 has to hold a length, it is rounded up. The error bound has room for that.
    tokens = exact.float32 + 1
    tokens = tokens if exact.bfloat16 is None else bfloat16_ceiling(tokens)
    beyond = builder.guard(PrefixSum(((ONE, 1), (BOS, -tokens))), TOO_LONG)
    eager = _STEP * (exact.float32_eager - _ZERO)
    eager = bfloat16_ceiling(math.ceil(eager + abs(eager) * _BFLOAT16_ERROR) + 1)
    # The second is faint, so that on a malformed input its noise cannot cancel another alarm.
    past_eager = Neuron(plus(single(clock), -eager), single(_unfused(builder, clock)))
    # Where unfused attention goes all the way, its rounding must not count as a symbol too many.
    past = plus(((beyond, 2),), -1) if exact.float32 <= exact.float32_eager else single(beyond)
    too_long = _add_sum(builder, {Neuron(past): 1, past_eager: _FAINT}, "too long")

    alarm = weighted((single(error), _FIRST), (single(so_far), 1), (single(too_long), 1))
    return Guard(alarm, [error, so_far, too_long], [clock, beyond])


def _unfused(builder: CraspBuilder, clock: int) -> int:
    """A sum that is 0 under fused attention, and positive from position 6 under any other."""
    near_zero: dict[Neuron, float] = {}
    for sign in (1, -1):  # x − (x − 1) for x = 2²⁴·|clock|, which rounds to 0 once x is large
        near_zero[Neuron(((clock, sign * 2**24),))] = 1
        near_zero[Neuron(((ONE, -1), (clock, sign * 2**24)))] = -1
    # A hat from −28.11 to −28.33, whose weights bfloat16 holds
    hat: dict[Neuron, float] = {
        Neuron(((ONE, -253 - k), (clock, -9))): weight for k, weight in enumerate([1, -2, 1])
    }
    signs = (
        _add_sum(builder, near_zero, "clock just off 0"),
        _add_sum(builder, hat, "clock just below -28"),
    )
    return builder.guard(PrefixSum(tuple((sign, 1) for sign in signs)), "unfused attention")


def _add_sum(
    builder: CraspBuilder, neurons: Mapping[Neuron, float], name: str, onto: int | None = None
) -> int:
    return builder.guard(NeuronSum(tuple(sorted(neurons.items())), onto=onto), name)
