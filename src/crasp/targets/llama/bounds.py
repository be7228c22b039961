"""Deriving the gains from the margins, and with them the float types in which a model is right.

Two *ballast* dimensions hold a large constant that nothing reads. It sets the RMSNorm, which then
only multiplies by a known number, but for a small *drift* that the features themselves cause.

The errors are followed from the embedding to the logits. Each gate's error comes off its margin,
and its gain makes what is left large enough for SiLU or the softmax to saturate. A type in which
too little is left is struck off. docs/llama.md has the assumptions.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from crasp.base.arrays import Flags, Reals
from crasp.base.errors import CompileError
from crasp.base.text import shortened
from crasp.features.forms import BOS, ONE, Form
from crasp.features.parts import RAMP_ERROR, Embedded, Gathered, Head, Reading, Step, Unit, Variable
from crasp.targets.llama.errors import (
    FLOAT16_MAX,
    ROUNDING,
    SUMMING,
    TYPES,
    Errors,
    Ranges,
    Rows,
    rounding_of,
)
from crasp.targets.llama.layout import DECOY_PEAK, DECOYS, Layout

EPSILON = 1e-6
_SATURATIONS = (16, 10, 24)  # best first. SiLU(−h) and a softmax weight e^−h are taken as 0.
_MOST_BALLAST = 2**14
_WORST_SUM = 3 / 8  # n equal terms, added in turn, are off by at most this times n roundings
_FLOAT16 = np.array([[0], [0], [1]])
_SHORT = np.array([[0], [1], [1]])


class Imprecise(CompileError):
    """Not even float32 is sure to get a value right."""


@dataclass
class Gains:
    """`scale` is the stream's root mean square. `units` has a gain for each unit of each layer."""

    scale: float
    saturation: int
    errors: Errors
    right: Flags = field(default_factory=lambda: np.ones(len(TYPES), bool))
    units: list[Reals] = field(default_factory=list)
    heads: list[dict[Head, float]] = field(default_factory=list)
    wishes: list[bool] = field(default_factory=list)

    @property
    def types(self) -> list[str]:
        return [name for name, right in zip(TYPES, self.right, strict=True) if right]


def offsets(margins: Reals) -> Reals:
    """How far the gates of a step's two neurons are on either side of its own."""
    return 2.0 ** np.floor(np.log2(margins / 2))


class _Mlp:
    def __init__(self, units: dict[Unit, list[tuple[int, float]]], ranges: Ranges) -> None:
        self.gates = Rows([unit.gate for unit in units], ranges)
        self.ups = Rows([unit.up for unit in units], ranges)
        self.margins = np.array([unit.margin for unit in units])
        self.steps = np.array([isinstance(unit, Step) for unit in units])
        self.steep = np.array([isinstance(unit, Step) or unit.steep for unit in units])
        self.plain = np.array([unit.up == ONE for unit in units])
        self.offsets = offsets(self.margins / self.gates.dilution) * self.steps
        self.first = [written[0][0] for written in units.values()]
        writes = [(k, number, x) for number, to in enumerate(units.values()) for k, x in to]
        features, numbers, self.weights = np.array(sorted(writes)).T
        self.numbers = numbers.astype(np.intp)
        self.features, self.starts = np.unique(features.astype(np.intp), return_index=True)

    def by_feature(self, operation: np.ufunc, values: Reals) -> Reals:
        result: Reals = operation.reduceat(values, self.starts, axis=-1)
        return result


class _Attention:
    def __init__(self, head: Head, written: list[int], values: list[Form], ranges: Ranges) -> None:
        self.head, self.features = head, written
        at_bos = [dict(value.terms).get(1, 0.0) for value in values]
        self.at_bos = np.abs(at_bos)
        self.values = Rows([x - BOS * k for x, k in zip(values, at_bos, strict=True)], ranges)
        self.hard, self.soft = (
            (Rows([x.query for x in part], ranges), Rows([x.key for x in part], ranges))
            if part
            else None
            for part in (head.hard, head.soft)
        )


class Bounds:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.design = layout, layout.design
        self.dense, features = layout.generator is not None, layout.design.features
        self.ranges = ranges = Ranges(features)
        kept = [layout.steps[x[0]] for variable, x in layout.variables.items() if variable.kept]
        self.patched, self.patched_embeddings = bool(kept), kept.count(0)
        self.mlps = [_Mlp(units, ranges) if units else None for units in layout.units]
        self.attention = [
            [_Attention(x, to, [self._value(k) for k in to], ranges) for x, to in layer.items()]
            for layer in layout.heads
        ]
        # The most that the squares of the features can add up to, after each step
        squares = np.zeros(2 * layout.shape.layers + 1)
        squares[1] = DECOYS * DECOY_PEAK**2 * self.dense
        tokens = Counter[int]()
        for variable, members in layout.variables.items():
            peaks = [max(map(abs, features[k].extent)) ** 2 for k in members]
            if isinstance(features[members[0]].source, Embedded) and not variable.kept:
                tokens.update(t for k in members for t in cast("Embedded", features[k].source).ids)
            elif not variable.alarm:
                squares[layout.steps[members[0]]] += max(peaks)
        self.squares = np.cumsum(squares) + max(tokens.values())
        self.needs = Rows([x.form for x in self.design.needs], ranges)
        self.wishes = Rows([x.form for x in self.design.wishes] or [Form()], ranges)

    def _value(self, index: int) -> Form:
        source = self.design.features[index].source
        assert isinstance(source, Gathered)
        return source.value

    def best(self) -> Gains:
        """The first ballast with which float32 is right, and the saturation that most types take."""
        failure = None
        for scale in self._scales():
            found = []
            for saturation in _SATURATIONS:
                try:
                    found.append(self._attempt(scale, saturation))
                except Imprecise as error:
                    failure = failure or error
            if found:
                return min(found, key=lambda gains: -gains.right.sum())
        assert failure is not None
        raise failure

    def _scales(self) -> Iterator[float]:
        """More ballast means less drift, but larger weights and, in a dense model, more rounding."""
        width = self.layout.shape.width
        drift = min(max(self.design.max_length / 25_000, 0.004), 0.02)
        first, least, most = (
            max(math.ceil(math.log2(ballast / width**0.5)), 0)
            for ballast in (
                math.sqrt(self.squares[-1] / (2 * drift)),
                math.sqrt(self.squares[-1] / (2 * 0.02)),
                _MOST_BALLAST,
            )
        )
        for power in (first, *range(first - 1, least - 1, -1), *range(first + 1, most + 1)):
            yield 2.0**power

    def _attempt(self, scale: float, saturation: int) -> Gains:
        errors = Errors(len(self.design.features))
        gains = Gains(scale, saturation, errors)
        shape = self.layout.shape
        ballast = scale * shape.width**0.5
        errors.reading += 2 * ROUNDING + 4 * SUMMING
        errors.underflow += _FLOAT16 * 2.0**-25 * (scale + 2)
        # In a dense model every coordinate holds some ballast, which every sum and step rounds.
        errors.noise += self.dense * 1.5 * ballast * SUMMING
        roundings = (
            self.dense
            * 2.6
            * scale
            * np.diff(np.sqrt(2 * np.arange(shape.layers + 1) + 4), prepend=0)
        )
        drifts = self.squares / (2 * ballast**2) + EPSILON / scale**2
        for number, (heads, mlp) in enumerate(zip(self.attention, self.mlps, strict=True)):
            gains.heads.append({})
            errors.noise += (
                roundings[number + 1] * ROUNDING + (not number) * roundings[0] * ROUNDING
            )
            # All embeddings have one norm, unless they are patched.
            patched = self.patched_embeddings / (2 * ballast**2) * (1 - _SHORT)
            drift = drifts[2 * number] if number else patched
            for head in heads:
                self._attend(head, gains, np.broadcast_to(drift, _SHORT.shape), first=not number)
            units = self._compute(mlp, gains, drifts[2 * number + 1]) if mlp else np.zeros(0)
            gains.units.append(units)
        errors.reading += ROUNDING
        self._require(gains, self._fulfilled(self.design.needs, self.needs, errors), None)
        if self.design.wishes:
            gains.wishes = self._fulfilled(self.design.wishes, self.wishes, errors)[0].tolist()
        return gains

    @staticmethod
    def _fulfilled(readings: Sequence[Reading], rows: Rows, errors: Errors) -> Flags:
        sizes, allowed, everywhere = np.array([x[1:] for x in readings], float).T
        return np.asarray((rows.error(errors, sizes) <= allowed) | (everywhere < _SHORT))

    def _require(self, gains: Gains, holds: Flags, features: Sequence[int] | None) -> None:
        """Strike off the types in which any of these fails, each for the sake of a feature."""
        gains.right &= holds.all(axis=1)
        if gains.right[0]:
            return
        place = int(holds[0].argmin())
        index = features[place] if features else max(self.design.needs[place].form.features)
        variable: Variable = self.design.features[index].variable
        remedy = "a smaller max_length" + ", no dense" * self.dense + ", no keep" * self.patched
        raise Imprecise(
            f"{shortened(self.layout.names[variable])} ({variable.meaning}) cannot be compiled for "
            f"Llama: at length {self.design.max_length:,}, rounding in float32 could outgrow its "
            f'margin; use {remedy}, or target="olmo2"'
        )

    def _compute(self, mlp: _Mlp, gains: Gains, drift: float) -> Reals:
        errors, gates, ups = gains.errors, mlp.gates, mlp.ups
        margins = mlp.margins / gates.dilution
        whole = margins - mlp.offsets
        left = whole - gates.error(errors, mlp.margins) / gates.dilution
        least = np.where(mlp.steps, 0.25, 1 - RAMP_ERROR) * whole
        self._require(gains, left >= least, mlp.first)
        room = np.minimum(left[gains.right].min(axis=0), 0.75 * whole) * (1 - drift)
        gain = np.where(mlp.steep, _rounded_up(gains.saturation / room), 1)
        gains.right[2] &= bool((gain * (gates.peak + mlp.offsets) < FLOAT16_MAX).all())

        # A step is the difference of its neurons over `spread`, so their own roundings grow by that.
        spread = np.where(mlp.steps, 2 * mlp.offsets, 1)
        top = np.maximum(gates.top, 0) + mlp.offsets
        biases = sum(rounding_of(gain * (gates.constant + x * mlp.offsets)) for x in (1, -1)) / gain
        summed = 2 * SUMMING * np.sqrt(gates.sizes) * (top + 2 * np.abs(gates.constant))
        separate = 4 * ROUNDING * top + biases + summed + 2 * gates.noise(errors)
        leak = mlp.steep * gains.saturation * math.exp(-gains.saturation) / (gain * spread)
        own = np.where(mlp.steps, separate / spread + leak, 3 * ROUNDING)
        own = own + ~mlp.plain * ups.share(errors)
        common = 2 * drift + 5 * ROUNDING + 2 * (errors.noise + errors.underflow)
        sizes = np.maximum(ups.most, -ups.least)
        amounts = leak * sizes + ~mlp.plain * ups.error(errors) * np.where(mlp.steps, 1, top)

        weights, own = np.abs(mlp.weights), own[:, mlp.numbers]
        signed = (mlp.weights < 0) | (ups.least < 0)[mlp.numbers]
        cancels = mlp.by_feature(np.maximum, signed) & (
            np.diff(mlp.starts, append=len(weights)) > 1
        )
        errors.share[:, mlp.features] = common + ~cancels * mlp.by_feature(np.maximum, own)
        errors.amount[:, mlp.features] = mlp.by_feature(np.add, weights * amounts[:, mlp.numbers])
        errors.amount[:, mlp.features] += cancels * mlp.by_feature(
            np.add, weights * own * sizes[mlp.numbers]
        )
        if self.dense:  # Large activations are rounded into every direction.
            large = np.maximum((mlp.steps * top / spread * ups.peak)[mlp.numbers] * weights - 2, 0)
            errors.noise += 2 * ROUNDING * np.linalg.norm(large)
        return gain

    def _attend(self, part: _Attention, gains: Gains, drift: Reals, first: bool) -> None:
        errors, head, values = gains.errors, part.head, part.values
        tokens = self.design.max_tokens + 1
        uneven, gain, leak = np.zeros(_SHORT.shape), 0.0, 0.0
        reach, tilt = 0.0, np.zeros(_SHORT.shape)
        if part.soft:
            reach = float((part.soft[0].peak * part.soft[1].peak).sum())
            tilt = self._score_error(part.soft, head.soft, len(head.soft), reach, errors, drift)
        if part.hard:
            error = self._score_error(part.hard, head.hard, head.active, head.level, errors, drift)
            left = head.lead - 2 * error
            self._require(gains, left >= head.lead / 4, part.features)
            room = min(left[gains.right].min(), 0.75 * head.lead)
            gain = float(_rounded_up((gains.saturation + math.log(tokens) + 2 * reach) / room))
            leak = math.exp(-gains.saturation)
            tops = np.maximum(part.hard[1].top, 0) * part.hard[0].peak
            highest = gain * max(tops.sum(), head.level) * self.layout.shape.head**0.5
            gains.right[2] &= highest < FLOAT16_MAX
            if head.even:
                uneven += gain * self._score_error(
                    part.hard, head.hard, head.active, 0, errors, drift
                )
        gains.heads[-1][head] = gain
        self._require(gains, uneven + tilt < 0.1, part.features)

        terms = np.where(self.ranges.dilution[part.features] > 1, tokens, 1)
        size = np.maximum(values.most, -values.least)
        signed = (values.most > 0) & (values.least < 0)
        inner = values.share(errors) + drift + ROUNDING
        amount = values.error(errors)
        if first and not self.dense:
            # The embedding holds 0 and 1, so short floats read small integers from it exactly.
            exact = _SHORT * self._is_whole(part)
            inner, amount = np.where(exact, inner[:1], inner), np.where(exact, amount[:1], amount)
        if head.scores:
            # A count is only compared with BOS's share, and so the softmax's total cancels.
            inner = (
                inner + np.where(terms > 1, 1.125, 2.25) * uneven + 2 * ROUNDING * bool(head.soft)
            )
        summing = _WORST_SUM * tokens * SUMMING
        sums = summing * (size > 0)
        bos = 2 * part.at_bos * (size > 0)
        errors.share[:, part.features] = inner + sums + 3 * ROUNDING + summing * bool(head.scores)
        errors.amount[:, part.features] = (
            inner * (bos + signed * terms * size)
            + sums * (bos + signed * terms * size / 2)
            + terms * amount
            + 0.55 * tilt * (values.most - values.least + part.at_bos)
            + part.at_bos * (errors.noise + errors.underflow)
            + leak * (values.peak + part.at_bos)
        )

    def _is_whole(self, part: _Attention) -> Flags:
        """Whether bfloat16 holds each weight, and each value that a token can have."""
        values = part.values
        unit = 2.0 ** np.ceil(np.log2(np.maximum(values.weight, 2.0**-100) / 256))
        counts = values.factors / np.repeat(unit, values.sizes)
        whole = values.greatest(np.abs(counts - np.rint(counts))) == 0
        return np.asarray(whole & (rounding_of(part.at_bos)[1] == 0))

    def _score_error(
        self,
        sides: tuple[Rows, Rows],
        scores: Sequence[tuple[Form, Form, float, float]],
        active: int,
        level: float,
        errors: Errors,
        drift: Reals,
    ) -> Reals:
        """Where the true score is no larger than `level`."""
        queries, keys = sides
        frequencies = np.array([score[2] for score in scores])
        shares = queries.share(errors) + keys.share(errors) + 2 * drift + 6 * ROUNDING
        error = shares.max(axis=1, keepdims=True) * level
        error += active * (queries.peak * keys.error(errors)).max(axis=1, keepdims=True)
        noise = queries.noise(errors)
        error += ((queries.error(errors) - noise) * keys.peak).sum(axis=1, keepdims=True)
        error += np.linalg.norm(noise * keys.peak, axis=1, keepdims=True)
        # Casting a whole model also rounds its rotary frequencies.
        angles = self.design.max_tokens * (rounding_of(frequencies) + 4 * SUMMING * frequencies)
        turning = (angles + 4 * ROUNDING * (frequencies > 0)) * queries.peak * keys.peak
        total: Reals = error + turning.sum(axis=1, keepdims=True)
        return total


def _rounded_up(numbers: Reals | float) -> Reals:
    """To four bits, so that the weights of logic gates are exact in every type."""
    fractions, exponents = np.frexp(numbers)
    rounded: Reals = np.ldexp(np.ceil(fractions * 16), exponents - 4)
    return rounded
