"""Causal attention for C-RASP: sharing out a layer's outputs among heads, and aiming the heads.

Outputs that attend alike share a head, with a channel each. A prefix sum needs no scores at all.
Lookbacks and periodic heads get their scores from the rotary embedding alone. A match uses channels
that do not rotate, and has a layer to itself, as the norm divides by BOS's share in its head.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from crasp.base.linear import LinearForm
from crasp.circuit.builder import Circuit
from crasp.circuit.forms import BOS, ONE, single
from crasp.circuit.signals import Causal, Clashes, Lookback, MatchSum, PeriodicHead
from crasp.targets.olmo2.bidirectional import GAIN
from crasp.targets.olmo2.heads import LADDER
from crasp.targets.olmo2.layout import (
    ATTENTION_SCALE,
    HEAD_ALIGNMENT,
    IDENTITY_NORM,
    QUIET_SCALE,
    ROOT_EPSILON,
    Layout,
    divide_by_first_channel,
    query_scale,
)
from crasp.targets.olmo2.softmax import STILL
from crasp.targets.olmo2.weights import Layer, Weights, parameters

# PyTorch on Apple's GPUs rounds the queries of such heads once more than the error bound allows.
_PRESCALED_SIZES = (32, 64, 72, 80, 96, 128, 256)
_LOOKBACK_GAIN = 512  # times the gap of 0.4 that rounding leaves between the peak and the rest

HeadPattern = PeriodicHead | int | Clashes | None
"""Where a head looks: at BOS periodically, a distance back, at matches, or everywhere alike."""


def _clashes(source: Causal) -> Clashes | None:
    return source.clashes if isinstance(source, MatchSum) else None


def _pattern(source: Causal) -> HeadPattern:
    if isinstance(source, Lookback):
        return source.distance
    return source if isinstance(source, PeriodicHead) else _clashes(source)


class CausalLayout(Layout):
    def __init__(self, circuit: Circuit, steps: dict[int, int]) -> None:
        super().__init__(circuit, steps)
        # By layer and pattern, each value and the dimensions that its average goes to. A layer
        # starts with BOS alone, whose mean in a uniform head is 1/(i + 1).
        layers: dict[int, dict[HeadPattern, dict[LinearForm, list[int]]]] = {}
        for index, signal in circuit.signals.items():
            if isinstance(source := signal.source, Causal):
                patterns = layers.setdefault(
                    steps[index] // 2, {_clashes(source): {single(BOS): []}}
                )
                channels = patterns.setdefault(_pattern(source), {})
                channels.setdefault(source.form, []).append(self.dimensions[index])
        used = {pattern for layer in layers.values() for pattern in layer}
        distances = [pattern for pattern in used if isinstance(pattern, int)]
        self.ladder = LADDER if distances else ()
        if any(isinstance(x, tuple) for x in used):  # Its words are short, and its heads many.
            self.ladder = self.ladder[: max([circuit.exact.runtime, *distances]).bit_length() + 1]
        needed = (*self.ladder, *sorted({x.frequency for x in used if isinstance(x, PeriodicHead)}))
        needed += (STILL,) * max((-(-len(x) // 2) for x in used if isinstance(x, tuple)), default=0)
        # Room for the rotary pairs or, if there are none, for a single head a layer
        size = 2 * len(needed) or max(len(layer[None]) for layer in layers.values())
        size += -size % HEAD_ALIGNMENT
        while needed and size in _PRESCALED_SIZES:
            size += HEAD_ALIGNMENT
        self.frequencies = needed and (*needed, *[1.0] * (size // 2 - len(needed)))
        self.heads = {
            number: [
                (pattern, list(channels.items())[start : start + size])
                for pattern, channels in layer.items()
                for start in range(0, len(channels), size)
            ]
            for number, layer in layers.items()
        }
        self.shape = self.shape_with(max(map(len, self.heads.values())), size)
        self.cost = parameters(self.shape)

    @staticmethod
    def sharing(circuit: Circuit) -> Callable[[list[Any], Any], bool]:
        return lambda present, source: _clashes(present[0]) == _clashes(source)

    def write_attention(self, network: Weights) -> None:
        size = self.shape.head
        for number, heads in self.heads.items():
            layer = network.layers[number]
            for head, (pattern, channels) in enumerate(heads):
                self._aim(layer, slice(head * size, (head + 1) * size), pattern)
                for channel, (form, dimensions) in enumerate(channels, start=head * size):
                    self.write_form(layer.value[channel], form)
                    layer.output[dimensions, channel] = 1
                    layer.attention_norm[dimensions] = ATTENTION_SCALE
            divide_by_first_channel(layer, self.width)

    def _aim(self, layer: Layer, rows: slice, pattern: HeadPattern) -> None:
        """A rotary pair with key 1 and a query at angle −φ scores cos(ω(i − j) − φ)."""
        if pattern is None:
            return
        if isinstance(pattern, tuple):
            self._match(layer, rows, pattern)
            return
        if isinstance(pattern, PeriodicHead):
            angles = {
                pattern.frequency: math.tau * float(pattern.start / pattern.cycle) + math.pi / 2
            }
            gain, keyed = pattern.gain, BOS
        else:
            angles = {frequency: frequency * pattern for frequency in self.ladder}
            gain, keyed = _LOOKBACK_GAIN, ONE
        query, key = layer.query[rows], layer.key[rows]
        for frequency, angle in angles.items():
            pair = self.frequencies.index(frequency)
            query[pair, self.dimensions[ONE]] = math.cos(angle)
            query[pair + len(query) // 2, self.dimensions[ONE]] = -math.sin(angle)
            key[pair, self.dimensions[keyed]] = 1
        layer.query_norm[rows] = ROOT_EPSILON * query_scale(gain, len(query))
        layer.key_norm[rows] = ROOT_EPSILON

    def _match(self, layer: Layer, rows: slice, clashes: Clashes) -> None:
        """Each clash lowers the score, so BOS and the matches tie at exactly 0."""
        still = np.flatnonzero(np.equal(self.frequencies * 2, STILL)) + rows.start
        for channel, (query, key) in zip(still, clashes, strict=False):
            self.write_form(layer.query[channel], query, -QUIET_SCALE)
            self.write_form(layer.key[channel], key, QUIET_SCALE)
        layer.query_norm[rows] = IDENTITY_NORM * query_scale(GAIN, self.shape.head)
        layer.key_norm[rows] = IDENTITY_NORM
