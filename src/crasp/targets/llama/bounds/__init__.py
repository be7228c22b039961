"""Deriving the gains from the margins, and with them the float types in which a model is right.

Two *ballast* dimensions hold a large constant that nothing reads. It sets the RMSNorm, which then
only multiplies by a known number, but for a small *drift* that the features themselves cause.

The errors are followed from the embedding to the logits. Each gate's error comes off its margin,
and its gain makes what is left large enough for SiLU or the softmax to saturate. A type in which
too little is left is struck off. docs/reference/llama.md has the assumptions.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from crasp.base.arrays import Flags, Reals
from crasp.base.errors import CompileError
from crasp.base.text import shortened
from crasp.features.forms import Form
from crasp.features.parts import Embedded, Gathered, Head, Reading
from crasp.targets.llama.bounds.errors import (
    FLOAT16,
    LLAMA_CPP,
    NARROW,
    ROUNDING,
    SUMMING,
    TYPES,
    Errors,
    Outgrown,
    Ranges,
    Rows,
)
from crasp.targets.llama.bounds.heads import Gathering
from crasp.targets.llama.bounds.mlp import Mlp
from crasp.targets.llama.layout import DECOY_PEAK, DECOYS, Layout

EPSILON = 1e-6
# Best first. A low one needs small weights. A generator's loss always has a gradient, and a higher
# one keeps that from reaching back through its gates.
_SATURATIONS = {False: (10, 16, 24), True: (16, 10, 24)}
_MOST_BALLAST, _MOST_DRIFT = 2**14, 0.02
# In a dense model rounding reaches every direction. For each unit of the features' norm, these are
# eight standard deviations of what a matrix product adds, and six of what storing the stream does.
_PRODUCT_NOISE, _STORAGE_NOISE = 1.5, 2.6


class Imprecise(CompileError):
    """Not even float32 is sure to get a value right."""


class Gains(NamedTuple):
    """`scale` is the stream's root mean square. The lists have an item for each layer."""

    scale: float
    heads: list[dict[Head, float]]
    units: list[Reals]
    types: dict[str, bool]  # whether the model is right in each
    wishes: list[bool]  # whether each is granted


class Bounds:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.design = layout, layout.design
        self.dense, ranges = layout.generator is not None, Ranges(layout.design.features)
        self.kept = [members for variable, members in layout.variables.items() if variable.kept]
        self.mlps = [Mlp(units, ranges) if units else None for units in layout.units]
        tokens = self.design.max_tokens + 1
        self.attention = [
            [Gathering(x, self._values(to), ranges, tokens, not number) for x, to in layer.items()]
            for number, layer in enumerate(layout.heads)
        ]
        self.needs = Rows([x.form for x in self.design.needs], ranges)
        self.wishes = Rows([x.form for x in self.design.wishes] or [Form()], ranges)
        self.squares = self._squares()

    def _values(self, written: list[int]) -> dict[int, Form]:
        sources = ((k, self.design.features[k].source) for k in written)
        return {k: source.value for k, source in sources if isinstance(source, Gathered)}

    def _squares(self) -> Reals:
        """The most that the squares of the features can add up to, after each step."""
        layout, tokens = self.layout, Counter[int]()
        squares = np.zeros(2 * layout.shape.layers + 1)
        squares[1] = DECOYS * DECOY_PEAK**2 * self.dense
        for variable, members in layout.variables.items():
            features = [self.design.features[k] for k in members]
            embedded = [x.source.ids for x in features if isinstance(x.source, Embedded)]
            if embedded and not variable.kept:
                tokens.update(token for ids in embedded for token in ids)
            elif not variable.alarm:
                peak = max(abs(end) for feature in features for end in feature.extent)
                squares[layout.steps[members[0]]] += peak**2
        squares = np.cumsum(squares) + max(tokens.values())
        # All embeddings have one norm, unless a flag in them is patched.
        squares[0] = sum(len(x) == 1 and not layout.steps[x[0]] for x in self.kept)
        return squares

    def best(self) -> Gains:
        """The first ballast that float32 takes, and the saturation that most types do."""
        furthest = 0
        for scale in self._scales():
            found = []
            for saturation in _SATURATIONS[self.design.vocabulary.output.generates]:
                try:
                    found.append(self._attempt(scale, saturation))
                except Outgrown as error:
                    furthest = max(furthest, error.feature, key=self.layout.steps.__getitem__)
            if found:
                return max(found, key=lambda gains: sum(gains.types.values()))
        variable = self.design.features[furthest].variable
        remedy = "a smaller max_length" + ", no dense" * self.dense + ", no keep" * bool(self.kept)
        raise Imprecise(
            f"{shortened(self.layout.names[variable])} ({variable.meaning}) cannot be compiled for "
            f"Llama: at length {self.design.max_length:,}, rounding in float32 could outgrow its "
            f'margin; use {remedy}, or target="olmo2"'
        )

    def _scales(self) -> Iterator[float]:
        """More ballast means less drift, but larger weights."""
        drift = min(max(self.design.max_length / 25_000, _MOST_DRIFT / 5), _MOST_DRIFT)
        ballasts = [math.sqrt(self.squares[-1] / (2 * x)) for x in (drift, _MOST_DRIFT)]
        first, least, most = (
            max(math.ceil(math.log2(ballast / self.layout.shape.width**0.5)), 0)
            for ballast in (*ballasts, _MOST_BALLAST)
        )
        for power in (first, *range(first - 1, least - 1, -1), *range(first + 1, most + 1)):
            yield 2.0**power

    def _attempt(self, scale: float, saturation: int) -> Gains:
        shape, errors = self.layout.shape, Errors(len(self.design.features), saturation)
        ballast, size = scale * shape.width**0.5, self.squares[-1] ** 0.5
        drifts = self.squares / (2 * ballast**2) + EPSILON / scale**2
        errors.right &= ~LLAMA_CPP | self.design.vocabulary.output.causal
        errors.reading += 2 * ROUNDING + 4 * SUMMING
        errors.underflow += FLOAT16 * 2.0**-25 * (scale + 2)
        errors.noise += self.dense * _PRODUCT_NOISE * size * SUMMING
        stored = (
            np.diff(np.sqrt(2 * np.arange(shape.layers) + 6), prepend=0) * size / shape.width**0.5
        )
        heads, units = [], []
        for number, (attention, mlp) in enumerate(zip(self.attention, self.mlps, strict=True)):
            errors.noise += self.dense * _STORAGE_NOISE * stored[number] * ROUNDING
            errors.drift[:] = drifts[2 * number] * (1 if number else ~NARROW)
            heads.append({part.head: part.gain(errors, shape.head) for part in attention})
            for part in attention:
                part.write(errors, heads[-1][part.head], self.dense)
            errors.drift[:] = drifts[2 * number + 1]
            units.append(mlp.gains(errors) if mlp else np.zeros(0))
            if mlp:
                mlp.write(errors, units[-1], self.dense)
        errors.reading += ROUNDING
        needs, wishes = self.design.needs, self.design.wishes
        purposes = [max(need.form.features, default=0) for need in needs]
        errors.require(_fulfilled(needs, self.needs, errors), purposes)
        granted = _fulfilled(wishes, self.wishes, errors)[0].tolist() if wishes else []
        types = dict(zip(TYPES, errors.right.ravel().tolist(), strict=True))
        return Gains(scale, heads, units, types, granted)


def _fulfilled(readings: Sequence[Reading], rows: Rows, errors: Errors) -> Flags:
    sizes, allowed, everywhere = np.array([x[1:] for x in readings], float).T
    return np.asarray((rows.error(errors, sizes) <= allowed) | (NARROW & (everywhere == 0)))
