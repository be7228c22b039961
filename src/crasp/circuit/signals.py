"""Integer signals, each of which will occupy one residual dimension.

A signal is looked up in the embedding, gathered by attention, or computed by an MLP.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import tau
from typing import ClassVar

from crasp.circuit.forms import BOS, FLOAT32_INTEGERS, ONE, UNIT, LinearForm
from crasp.network.limits import ExactLengths

MAX_SIGNALS = 200_000
RUNTIME_SUM = 2**33  # an MLP's norm ignores signals up to this size
UNLIMITED = ExactLengths(RUNTIME_SUM, *[FLOAT32_INTEGERS - 1] * 3)


@dataclass(frozen=True)
class Indicator:
    """1 on a set of tokens. Bit 0 of the mask is BOS, and bit c + 1 is the symbol with code c."""

    mask: int
    copy: int = 0


@dataclass(frozen=True)
class Canary:
    """A number in every token's embedding that an MLP subtracts again.

    Something is left if the MLP multiplies in a narrower type than the stream's, as with TF32, if
    its norm is not the identity, or if its activation is not ReLU. At a pad, whose embedding has
    nothing else, all of it is left.
    """

    value: ClassVar[float] = 1 + 2**-12


@dataclass(frozen=True)
class PrefixSum:
    """The sum of a form over the positions so far, BOS included."""

    form: LinearForm


@dataclass(frozen=True)
class Lookback:
    """(i + 1) times a form's value `distance` positions back."""

    form: LinearForm
    distance: int


@dataclass(frozen=True)
class PeriodicHead:
    """0 at BOS and where sin(2π(i − start)/cycle) is positive, and i + 1 elsewhere.

    BOS's score is `gain` times that sine, and the value is 1 on every other token.
    """

    cycle: Fraction
    start: Fraction
    gain: float
    form: ClassVar[LinearForm] = ((ONE, 1), (BOS, -1))

    @property
    def frequency(self) -> float:
        return tau / self.cycle


@dataclass(frozen=True, order=True)
class Neuron:
    """ReLU(gate) · up"""

    gate: LinearForm
    up: LinearForm = UNIT


@dataclass(frozen=True)
class NeuronSum:
    """A sum of neurons, each times a weight. It is added to whatever erasing `onto` leaves."""

    neurons: tuple[tuple[Neuron, float], ...]
    copy: int = 0
    onto: int | None = None


@dataclass(frozen=True)
class TokenValue:
    """An integer for each symbol, and 0 on other tokens. The rest of these are for RASP."""

    values: tuple[int, ...]


@dataclass(frozen=True)
class SelectorHead:
    """Attention both ways, to the positions with the highest Σ query·key, which is an integer.

    A head that `sums` has BOS among them, and divides by its share. With a `slope`, BOS also
    scores that much for each position that it lies back.
    """

    scores: tuple[tuple[LinearForm, LinearForm], ...]
    sums: bool = False
    slope: float = 0


@dataclass(frozen=True)
class Aggregate:
    """The mean of a form over the positions that a head attends to, or its sum."""

    head: SelectorHead
    form: LinearForm


Attended = PrefixSum | Lookback | PeriodicHead
Embedded = Indicator | Canary | TokenValue
Source = Embedded | Attended | NeuronSum | Aggregate


@dataclass(frozen=True)
class Size:
    """A bound on an integer's magnitude at position i: `fixed` + `slope`·i."""

    fixed: int
    slope: int = 0

    def within(self, limit: int) -> int:
        """The last position at which the bound is at most `limit`; 0 if it never is."""
        if self.fixed > limit:
            return 0
        return (limit - self.fixed) // self.slope if self.slope else RUNTIME_SUM


@dataclass(frozen=True)
class Signal:
    """`size` is None if the value is only right to rounding, as a prefix sum's is."""

    source: Source
    name: str
    origin: str
    at_bos: int
    size: Size | None
    exact: ExactLengths

    @property
    def inputs(self) -> set[int]:
        match self.source:
            case Aggregate(head, form):
                return read_by([form, *(side for pair in head.scores for side in pair)])
            case Indicator() | Canary() | TokenValue():
                return set()
            case PrefixSum() | Lookback() | PeriodicHead():
                return {BOS, *(signal for signal, _ in self.source.form)}
            case NeuronSum(neurons, _, onto):
                read = {signal for n, _ in neurons for signal, _ in (*n.gate, *n.up)}
                return read if onto is None else {onto, *read}


def read_by(forms: Iterable[LinearForm]) -> set[int]:
    return {signal for form in forms for signal, _ in form}


def live(signals: Sequence[Signal], roots: Iterable[int]) -> dict[int, Signal]:
    """The constant, the roots and all that they read, in order."""
    needed = {ONE, *roots}
    for index in reversed(range(len(signals))):
        if index in needed:
            needed |= signals[index].inputs
    return {index: signals[index] for index in sorted(needed)}
