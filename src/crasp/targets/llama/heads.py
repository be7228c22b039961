"""Llama's heads, as the forward pass in NumPy takes them."""

from __future__ import annotations

import numpy as np

from crasp.base.arrays import Array, Matrix
from crasp.targets.llama.weights import Layer, Weights


class Head:
    """One head with its norm's weight folded in, and without the channels that do nothing.

    Its queries and keys begin with one channel of each pair that turns, and then the other.
    """

    def __init__(self, network: Weights, layer: Layer, number: int) -> None:
        size = network.shape.head
        own, self.number = slice(number * size, (number + 1) * size), number
        query, key, value = (
            matrix[own] * layer.attention_norm for matrix in (layer.query, layer.key, layer.value)
        )
        carried = value.any(axis=1) & layer.output[:, own].any(axis=0)
        self.value: Matrix = value[carried]
        self.output: Matrix = layer.output[:, own][:, carried]

        angles = np.array(network.frequencies)
        asks, offers = (np.asarray(x.any(axis=1)).reshape(2, -1) for x in (query, key))
        turning = np.flatnonzero(asks.any(axis=0) & offers.any(axis=0) & (angles != 0))
        still = np.flatnonzero(asks & offers & (angles == 0))
        channels = np.concatenate([turning, turning + size // 2, still])
        self.query: Matrix = query[channels]
        self.key: Matrix = key[channels]
        self.scale = np.float32(size**-0.5)
        self.frequencies: Matrix = 1 / (1 / angles[turning]).astype(np.float32)  # as transformers

    @property
    def is_uniform(self) -> bool:
        return not len(self.query)

    def sides(self, normed: Matrix, positions: Array) -> tuple[Matrix, Matrix]:
        """The queries and the keys, whose products are the scores."""
        queries, keys = self.query @ normed, self.key @ normed
        if pairs := len(self.frequencies):
            angles = np.outer(self.frequencies, positions.astype(np.float32))
            cos, sin = np.cos(angles), np.sin(angles)
            for side in (queries, keys):
                first, second = side[:pairs], side[pairs : 2 * pairs]
                first[:], second[:] = first * cos - second * sin, second * cos + first * sin
        queries *= self.scale
        return queries, keys


def working_heads(network: Weights, layer: Layer) -> list[Head]:
    written = np.asarray(layer.output.any(axis=0)).reshape(network.shape.heads, -1).any(axis=1)
    heads = (Head(network, layer, number) for number in np.flatnonzero(written).tolist())
    return [head for head in heads if len(head.value)]
