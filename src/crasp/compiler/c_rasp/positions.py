"""Compiling periodic and local predicates into heads that use the rotary embedding.

A lookback head copies a value from a fixed distance back. A periodic head scores BOS by a sine of
the position, so it attends to BOS in one half of each cycle and away from it in the other. Two
such halves, shifted by one position, pick out one remainder.
"""

from __future__ import annotations

import math
from fractions import Fraction

from crasp.base.linear import LinearForm, weighted
from crasp.circuit.forms import BOS, single
from crasp.circuit.signals import PeriodicHead, PrefixSum
from crasp.compiler.c_rasp.builder import UNLIMITED
from crasp.compiler.c_rasp.counts import Counts
from crasp.compiler.c_rasp.logic import Boolean
from crasp.network.limits import ExactLengths

_GROUPED_RADIX = 32
_BFLOAT16_RADIX = 59  # a larger one could go wrong before the cast check fires
_DRIFT = 2.0**-22  # relative error of an angle: two roundings in the frequency, two in products
_NOISE = {"float32": 2.0**-20, "bfloat16": 3.05 * 2.0**-8}  # of a score, as an angle
_DECISIVE = 128  # exp(-128) is 0 in float32


class PositionalPredicates:
    def __init__(self, counts: Counts) -> None:
        self.counts, self.logic, self.builder = counts, counts.logic, counts.builder
        self.is_periodic = False

    def delay(self, formula: Boolean, distance: int) -> Boolean:
        """The formula `distance` positions back. Until there is such a position, it is false."""
        lookback = self.builder.lookback(self.logic.form(formula), distance)
        position = self.counts.linear([(self.counts.counter(self.logic.true), 1)], -distance)
        reached = self.counts.compare(position, zero=False)
        return self.logic.all([self.logic.positive(single(lookback)), reached])

    def phase(self, period: int, residue: int) -> Boolean:
        """i % period = residue, one digit of a mixed radix at a time.

        Given i ≡ r modulo `known`, each digit tells r from r + known, r + 2·known, …, so a long
        period needs no more precision than its largest prime factor.
        """
        self.is_periodic = True
        conditions, known = [], 1
        for radix in _radices(period):
            cycle = known * radix
            start = residue % cycle - Fraction(known, 4)
            conditions.append(self._half(cycle, start, radix))
            if radix > 2:
                conditions.append(self.logic.negation(self._half(cycle, start + known, radix)))
            known = cycle
        return self.logic.all(conditions)

    def cast_check(self) -> LinearForm:
        """A prefix sum that is 0 unless the rotary frequencies have been rounded to bfloat16.

        `model.to(torch.bfloat16)` does that, and periodic heads then drift out of step. This head
        goes through exactly six cycles at each position, so it always sees the same angle. With a
        rounded frequency the angle drifts, which shows by position 32, before any other head fails.
        """
        head = self._periodic_head(Fraction(1, 6), Fraction(-1, 24), math.pi / 2, True, "drift")
        return single(self.builder.attend(PrefixSum(single(head)), "drift so far", 0, UNLIMITED))

    def _half(self, cycle: int, start: Fraction, radix: int) -> Boolean:
        """Whether i lies in the half of the cycle that begins at `start`."""
        start %= cycle
        name = f"i % {cycle} not in half from {math.ceil(start) % cycle}"
        head = self._periodic_head(
            Fraction(cycle), start, math.pi / (2 * radix), radix <= _BFLOAT16_RADIX, name
        )
        outside_at_bos = -start % cycle > Fraction(cycle, 2)
        outside = weighted((single(head), 1), (single(BOS), int(outside_at_bos)))
        return self.logic.negation(self.logic.positive(outside))

    def _periodic_head(
        self, cycle: Fraction, start: Fraction, clearance: float, bfloat16: bool, name: str
    ) -> int:
        """`clearance` is the least angle between a position that matters and a change of sign.

        What noise leaves of it is shared: 7/8 for drift, and 1/8 to make the score decisive.
        """
        slack = clearance - _NOISE["bfloat16" if bfloat16 else "float32"]
        length = int(slack * 7 / 8 / (2 * math.pi / cycle * _DRIFT))
        exact = UNLIMITED & ExactLengths(
            UNLIMITED.runtime, length, length if bfloat16 else None, length
        )
        return self.builder.attend(
            PeriodicHead(cycle, start, _DECISIVE / math.sin(slack / 8)), name, 0, exact
        )


def _radices(period: int) -> list[int]:
    """Factors of the period: small primes multiplied together, and large ones alone."""
    radices: list[int] = []
    prime = 2
    while period > 1:
        if prime * prime > period:
            prime = period
        if period % prime:
            prime += 1
            continue
        period //= prime
        if radices and radices[-1] * prime <= _GROUPED_RADIX:
            radices[-1] *= prime
        else:
            radices.append(prime)
    return radices
