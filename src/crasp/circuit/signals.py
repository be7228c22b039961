"""Integer signals, each of which will occupy one residual dimension.

A signal is looked up in the embedding, gathered by attention, or computed by an MLP.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from math import tau
from typing import ClassVar

from crasp.base.linear import LinearForm
from crasp.circuit.forms import BOS, ONE, UNIT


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


Clashes = tuple[tuple[LinearForm, LinearForm], ...]


@dataclass(frozen=True)
class MatchSum:
    """The sum of a form over the positions so far whose keys clash with none of the queries.

    A query and its key clash if both are on. Each is exactly 0 or else at least 3/4, and at BOS
    every key is 0.
    """

    form: LinearForm
    clashes: Clashes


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
    """An integer for each symbol, for each of BOS, EOS and padding, and for all other tokens."""

    values: tuple[int, ...]
    special: tuple[int, int, int] = (0, 0, 0)
    other: int = 0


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


Causal = PrefixSum | Lookback | MatchSum | PeriodicHead
Attended = Causal | Aggregate
Embedded = Indicator | Canary | TokenValue
Source = Embedded | Attended | NeuronSum


@dataclass(frozen=True)
class Signal:
    """`origin` is the definition that it was made for."""

    source: Source
    name: str
    origin: str

    @property
    def inputs(self) -> set[int]:
        match self.source:
            case Aggregate(head, form):
                return read_by([form, *(side for pair in head.scores for side in pair)])
            case Indicator() | Canary() | TokenValue():
                return set()
            case PrefixSum() | Lookback() | PeriodicHead():
                return {BOS, *(signal for signal, _ in self.source.form)}
            case MatchSum(form, clashes):
                return {BOS} | read_by([form, *(side for pair in clashes for side in pair)])
            case NeuronSum(neurons, _, onto):
                read = {signal for n, _ in neurons for signal, _ in (*n.gate, *n.up)}
                return read if onto is None else {onto, *read}


def read_by(forms: Iterable[LinearForm]) -> set[int]:
    return {signal for form in forms for signal, _ in form}
