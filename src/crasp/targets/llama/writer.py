"""Writing a design into Llama's matrices, once its gains are known.

The matrices are first written as if each norm were the identity. `balance` then gives the norm the
weights that make it nearly so, and moves part of any large gain into them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from crasp.base.arrays import Matrix, Reals
from crasp.features.builder import power_below
from crasp.features.forms import ONE, Form
from crasp.features.parts import Embedded, Gathered, Head, Step, Unit, whole_gate
from crasp.targets.llama import Llama
from crasp.targets.llama.bounds import EPSILON, Gains
from crasp.targets.llama.bounds.mlp import offsets
from crasp.targets.llama.dense import add_decoys, random_axes
from crasp.targets.llama.layout import BALLAST, Layout
from crasp.targets.llama.weights import Layer

# Noise and training move every weight by about as much, and so do least harm if none is small.
_READING = 1 / 4  # what a norm multiplies the features by
_DOWN = 1 / 2  # about the weight by which a step's neurons write
_RAMP = 1 / 4  # A ramp's `up` weight is this times the geometric mean of it and the `down` weight.
_LARGE = 1000  # a weight past which the norm takes a share
_LOUD_BALLAST = 4096


def unit_of(layout: Layout, gains: Gains) -> float:
    """What stands in the stream for 1. It scales the whole stream, and so no norm's output."""
    ballast = gains.scale * layout.shape.width**0.5
    return max(min(layout.design.loudest, power_below(_LOUD_BALLAST / ballast)), 1)


def write(layout: Layout, gains: Gains) -> Llama:
    shape, causal = layout.shape, layout.design.vocabulary.output.causal
    still = [0.0] * (shape.head // 2 - len(layout.frequencies))
    axes = None if layout.generator is None else random_axes(shape.width, layout.generator)
    network = Llama.zeros(shape, EPSILON, (*layout.frequencies, *still), causal)
    writer = _Writer(layout, gains, axes)
    writer.store(network.embedding, writer.embedding())
    for number, layer in enumerate(network.layers):
        writer.layer(number, layer)
    unembedding = writer.rows(layout.design.logits)
    writer.balance(network.final_norm, [(network.unembedding, unembedding)])
    return network if axes is None else replace(network, axes=axes.astype(np.float32))


class _Writer:
    def __init__(self, layout: Layout, gains: Gains, axes: Reals | None) -> None:
        self.layout, self.gains, self.axes, self.shape = layout, gains, axes, layout.shape
        self.unit = unit_of(layout, gains)

    def rows(self, forms: Sequence[Form]) -> Reals:
        matrix = np.zeros((len(forms), self.shape.width))
        for row, form in zip(matrix, forms, strict=True):
            self._put(row, form)
        return matrix

    def _put(self, row: Reals, form: Form, factor: float = 1) -> None:
        for feature, coefficient in form.terms:
            row[self.layout.dimensions[feature]] += coefficient * factor

    def embedding(self) -> Reals:
        """The ballast gives every token the same norm. Most of it is exact in bfloat16."""
        layout, (tokens, width) = self.layout, self.shape[:2]
        table, last = np.zeros((tokens, width)), layout.design.vocabulary.pad + 1
        for index, dimension in layout.dimensions.items():
            if isinstance(source := layout.design.features[index].source, Embedded):
                table[list(source.ids - {last}), dimension] = 1
                table[last:, dimension] = last in source.ids
        if layout.design.vocabulary.output.causal:
            # A pad on the left sees only masked keys. If it asked for anything, the mask and a low
            # score could overflow float16 at all of them, and its NaN would spread to the word.
            table[layout.design.vocabulary.pad, layout.dimensions[0]] = 0
        missing = self.gains.scale**2 * width - (table**2).sum(axis=1)
        unit = power_below(missing.min() ** 0.5) / 128
        table[:, -BALLAST] = most = missing.min() ** 0.5 // unit * unit
        table[:, -1] = np.sqrt(missing - most**2)
        return table

    def layer(self, number: int, layer: Layer) -> None:
        shape, layout = self.shape, self.layout
        # Without decoys, the heads that are in use come first, and the others stay 0.
        used = len(layout.heads[number]) if layout.generator is None else shape.heads
        query, key, value, output = np.zeros((4, used, shape.head, shape.width))
        places = iter(layout.head_numbers[number])
        for (head, written), k in zip(layout.heads[number].items(), places, strict=False):
            self._scores(head, self.gains.heads[number][head], query[k], key[k])
            self._values(written, value[k], output[k])
        gate, up, down = np.zeros((3, shape.neurons, shape.width))
        free = iter(layout.order(shape.neurons))
        for (unit, to), gain in zip(
            layout.units[number].items(), self.gains.units[number], strict=True
        ):
            self._neurons(unit, gain, to, ((gate[k], up[k], down[k]) for k in free))
        if layout.generator is not None:
            heads = [(query[k], key[k], value[k], output[k]) for k in places]
            add_decoys(layout, number, heads, [(gate[k], up[k], down[k]) for k in free])
        rows = slice(used * shape.head)
        reads = (layer.query, query), (layer.key, key), (layer.value, value)
        self.balance(
            layer.attention_norm, [(to[rows], x.reshape(-1, shape.width)) for to, x in reads]
        )
        self.balance(layer.mlp_norm, [(layer.gate, gate), (layer.up, up)])
        self.store(layer.output.T[rows], output.reshape(-1, shape.width))
        self.store(layer.down.T, down)

    def _scores(self, head: Head, gain: float, query: Reals, key: Reals) -> None:
        half, turning = self.shape.head // 2, self.layout.frequencies
        still = (k + side for k in range(len(turning), half) for side in (0, half))
        factor = gain * self.shape.head**0.5
        for score in head.scores:
            if not (score.query.terms and score.key.terms):
                continue
            sizes = [max(abs(x) for _, x in side.terms) for side in (score.query, score.key)]
            share = power_below(math.sqrt(2 * factor * sizes[0] / sizes[1]))
            channel = turning.index(score.frequency) if score.frequency else next(still)
            self._put(key[channel], score.key, share)
            self._put(query[channel], score.query, factor / share * math.cos(score.phase))
            if score.frequency:
                self._put(
                    query[channel + half], score.query, -factor / share * math.sin(score.phase)
                )

    def _values(self, written: list[int], value: Reals, output: Reals) -> None:
        for channel, index in enumerate(written):
            source = self.layout.design.features[index].source
            assert isinstance(source, Gathered)
            self._put(value[channel], source.value)
            output[channel, self.layout.dimensions[index]] = 1

    def _neurons(
        self,
        unit: Unit,
        gain: float,
        written: list[tuple[int, float]],
        free: Iterable[tuple[Reals, Reals, Reals]],
    ) -> None:
        features = self.layout.design.features
        if isinstance(unit, Step):
            dilution = max(features[k].dilution for k in unit.gate.features or [0])
            offset = float(offsets(np.array(unit.margin / dilution)))
            shifts, product = [(offset, 1), (-offset, -1)], 1 / (2 * offset * gain)
            share = power_below(2 * product / _DOWN) * power_below(self.unit**0.5)
        else:
            shifts, product = [(0, 1)], 1 / gain
            share = power_below(_RAMP * math.sqrt(product * written[0][1]))
        for (shift, sign), (gate, up, down) in zip(shifts, free, strict=False):
            self._put(gate, whole_gate(unit), gain)
            self._put(gate, ONE, gain * shift)
            self._put(up, unit.up, share)
            for feature, weight in written:
                down[self.layout.dimensions[feature]] = sign * weight * product / share

    def balance(self, norm: Matrix, reads: Sequence[tuple[Matrix, Reals]]) -> None:
        """Store a norm and the matrices that read it. All factors are powers of two."""
        matrices = [x if self.axes is None else x @ self.axes.T for _, x in reads]
        largest = (
            np.max([np.abs(x).max(axis=0, initial=0) for x in matrices], axis=0) / _READING + 1e-30
        )
        usual = self.gains.scale * _READING
        powers = np.minimum(
            np.ceil(np.log2(largest / _LARGE)), np.rint(np.log2(largest / usual) / 2)
        )
        boosts = 2.0 ** np.maximum(powers, 0)
        norm[:] = usual * boosts
        norm[-BALLAST:] = 0
        for (target, _), matrix in zip(reads, matrices, strict=True):
            target[:] = matrix / (_READING * boosts)

    def store(self, target: Matrix, rows: Reals) -> None:
        """Vectors that are added to the stream."""
        rows = rows * self.unit
        target[:] = rows if self.axes is None else rows @ self.axes.T
