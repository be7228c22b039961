"""The parts of a design: features, the heads and neurons that compute them, and their margins.

Attention gives a count divided by the number of tokens that it spreads over. Such a feature is
*diluted*. Its range and the margins of tests on it are in whole counts, and its `dilution` is the
most tokens that there can be.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from crasp.features.forms import BOS, ONE, Form
from crasp.network.vocabulary import Vocabulary

SILU_MINIMUM = -0.28  # rounded down


class Step(NamedTuple):
    """`up` where the gate is at least `margin`, and 0 where it is at most −`margin`.

    It takes two neurons, whose difference is flat on both sides.
    """

    gate: Form
    margin: float = 0.5
    up: Form = ONE


class Ramp(NamedTuple):
    """ReLU(gate), for a gate that is never between −`margin` and `margin`.

    It takes one neuron. One that is not `steep` is SiLU(gate), which only keeps the sign.
    `hush` comes off the gate at BOS, and must be enough to leave it far below 0 there.
    """

    gate: Form
    margin: float
    steep: bool = True
    hush: float = 0

    @property
    def up(self) -> Form:
        return ONE


Unit = Step | Ramp
RAMP_ERROR = 0.5  # the share of its margin by which a ramp's gate may be off


def whole_gate(unit: Unit) -> Form:
    return unit.gate - BOS * unit.hush if isinstance(unit, Ramp) else unit.gate


class Score(NamedTuple):
    """query(i) · key(j) · cos(frequency · (i − j) − phase)"""

    query: Form
    key: Form
    frequency: float = 0
    phase: float = 0


@dataclass(frozen=True, eq=False)
class Head:
    """It attends equally to the positions with the highest sum of `scores`.

    Those positions `lead` all others by so much, with scores no larger than `level` either way. At
    most `active` of the queries are on at once. Unless the head is `even`, the positions that tie
    have equal values. If it is, their scores are 0.
    """

    scores: tuple[Score, ...] = ()
    lead: float = 1
    level: float = 1
    active: int = 1
    even: bool = False


class Embedded(NamedTuple):
    """1 at these tokens. The id after the pad's stands for all of the output's own tokens."""

    ids: frozenset[int]


class Gathered(NamedTuple):
    """The mean of a value over the positions that a head attends to."""

    head: Head
    value: Form


class Computed(NamedTuple):
    """A weighted sum of an MLP's units."""

    units: tuple[tuple[Unit, float], ...]


Source = Embedded | Gathered | Computed


@dataclass(eq=False)
class Variable:
    """Features that are written together. At most one of several is on.

    An `alarm` is 0 on any input that the model answers. What is `irrelevant` may be read, but
    cannot change an answer.
    """

    name: str
    meaning: str
    features: list[int] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)  # of the trace, whose value it is
    kept: bool = False
    alarm: bool = False
    irrelevant: bool = False


class Feature(NamedTuple):
    """It is from `low` to `high`. Diluted or not, it is within `extent` at any length."""

    source: Source
    variable: Variable
    label: str
    low: float
    high: float
    extent: tuple[float, float]
    dilution: int

    def forms(self) -> Iterator[Form]:
        match self.source:
            case Gathered(head, value):
                yield value
                for score in head.scores:
                    yield from score[:2]
            case Computed(units):
                for unit, _ in units:
                    yield from (whole_gate(unit), unit.up)


class Reading(NamedTuple):
    """A form that may be off by `allowed` where its true value is no larger than `size`."""

    form: Form
    size: float
    allowed: float
    in_every_type: bool = True  # or only in float32, which traces use


@dataclass(frozen=True)
class Design:
    """All that a target needs to make weights.

    The logits of `answers` are the program's; the rest of `logits` adds the guard and the special
    tokens. The model is right where all of `needs` hold. `wishes` are for traces. A
    feature of 1 may stand in the stream as up to `loudest`, which withstands noise on the weights,
    but makes training slower to change them.
    """

    vocabulary: Vocabulary
    max_length: int
    features: list[Feature]
    answers: list[Form]
    logits: list[Form]  # of each token
    needs: list[Reading]
    wishes: list[Reading]
    loudest: float = 1

    @property
    def max_tokens(self) -> int:
        return self.max_length + 1 + self.vocabulary.closing
