"""Attention both ways for RASP: one head a layer, with a channel for each value that it moves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from crasp.circuit.builder import Circuit
from crasp.circuit.forms import BOS, ONE, single
from crasp.circuit.signals import Aggregate
from crasp.targets.olmo2.layout import (
    ATTENTION_SCALE,
    HEAD_ALIGNMENT,
    IDENTITY_NORM,
    QUIET_SCALE,
    Layout,
    divide_by_first_channel,
    query_scale,
)
from crasp.targets.olmo2.softmax import STILL
from crasp.targets.olmo2.weights import Layer, Weights

GAIN = 256  # at least. Rounding may take half of a lead of 1, and exp(−128) is 0 in float32.
_FREQUENCY = 2.0**-20  # so low that the sine of a distance is linear


class BidirectionalLayout(Layout):
    def __init__(self, circuit: Circuit, steps: dict[int, int]) -> None:
        super().__init__(circuit, steps)
        size = _head_size(circuit)
        self.shape = self.shape_with(1, size)
        self.frequencies = (_FREQUENCY, *[STILL] * (size // 2 - 1))
        self.cost = self.width * (4 * (size - 1) + 3 * self.mlp_size)

    @staticmethod
    def sharing(circuit: Circuit) -> Callable[[list[Any], Any], bool]:
        room = _head_size(circuit) - 1  # The first channel is for the norm.
        return lambda present, source: present[0].head == source.head and len(present) < room

    def write_attention(self, network: Weights) -> None:
        reads: dict[int, dict[int, Aggregate]] = defaultdict(dict)
        for index, signal in self.circuit.signals.items():
            if isinstance(signal.source, Aggregate):
                reads[self.steps[index] // 2][self.dimensions[index]] = signal.source
        for number, channels in reads.items():
            self._write_head(network.layers[number], channels)

    def _write_head(self, layer: Layer, reads: dict[int, Aggregate]) -> None:
        head, size = next(iter(reads.values())).head, len(layer.query)
        gain = query_scale(GAIN, size)
        layer.query_norm[:] = IDENTITY_NORM * gain
        layer.key_norm[:] = IDENTITY_NORM
        rows = (row for row in range(size) if row % (size // 2))
        for (query, key), row in zip(head.scores, rows, strict=False):
            self.write_form(layer.query[row], query, QUIET_SCALE)
            self.write_form(layer.key[row], key, QUIET_SCALE)
        if head.slope:
            height = head.slope / _FREQUENCY / gain * size**0.5
            self.write_form(layer.query[size // 2], single(ONE), -height * QUIET_SCALE)
            self.write_form(layer.key[0], single(BOS), QUIET_SCALE)

        for channel, (dimension, read) in enumerate(reads.items(), start=1):
            self.write_form(layer.value[channel], read.form)
            layer.output[dimension, channel] = 1 if head.sums else QUIET_SCALE
            layer.attention_norm[dimension] = ATTENTION_SCALE if head.sums else IDENTITY_NORM
        if head.sums:
            self.write_form(layer.value[0], single(BOS))
            divide_by_first_channel(layer, self.width)


def _head_size(circuit: Circuit) -> int:
    reads = [x.source for x in circuit.signals.values() if isinstance(x.source, Aggregate)]
    size = max(len(read.head.scores) for read in reads) + 2  # with the rotary pair that is used
    return size + -size % HEAD_ALIGNMENT
