"""The one head of a layer in a RASP model: softmax attention that looks both ways."""

from __future__ import annotations

import numpy as np

from crasp.base.arrays import Array, Matrix
from crasp.base.errors import ModelError
from crasp.targets.activations import Reader
from crasp.targets.olmo2.weights import Layer, Weights

STILL = 1e-30  # the frequency of a rotary pair that does not rotate
_FOREIGN = "the model's attention is not of the kind that crasp compiles"


def folded(layer: Layer, network: Weights) -> tuple[Matrix, Matrix]:
    """The queries and keys with their norms, which only multiply, as ε absorbs their inputs."""
    if max(abs(layer.query).max(), abs(layer.key).max()) > 2.0**-8:
        raise ModelError(_FOREIGN)
    scale = np.float32(network.epsilon**-0.5)
    query = layer.query * (layer.query_norm * scale)[:, None]
    return query, layer.key * (layer.key_norm * scale)[:, None]


class SoftmaxHead:
    """The norms are folded into `query` and `key`. That is exact, but with `scale` it would not be.

    Only the first rotary pair rotates. It scores query·key·sin(frequency·distance), from the two
    rows of `rotating`.
    """

    def __init__(self, layer: Layer, network: Weights) -> None:
        size = network.shape.head
        query, key = folded(layer, network)
        self.scale = np.float32(size**-0.5)
        self.frequency, *others = network.frequencies
        rotates = query[0].any() or key[size // 2].any() or max(others) > 2 * STILL
        if network.shape.heads != 1 or rotates:
            raise ModelError(_FOREIGN)
        self.rotating = (-query[size // 2] * self.scale, key[0]) if key[0].any() else None
        static = query.any(axis=1) & key.any(axis=1)
        self.query, self.key = query[static], key[static]
        used = layer.value.any(axis=1)
        self.value, self.output = layer.value[used], layer.output[:, used]
        rows = [self.query, self.key, self.value, *(self.rotating or ())]
        self._reader = Reader(np.vstack(rows))

    def project(self, stream: Matrix, positions: Array) -> tuple[Matrix, Matrix, Matrix]:
        """The queries, the keys and the values."""
        rows, size = self._reader.read(stream), len(self.query)
        queries, keys = rows[:size], rows[size : 2 * size]
        queries *= self.scale
        if self.rotating is None:
            return queries, keys, rows[2 * size :]
        sine, cosine = np.sin(self.frequency * positions), np.cos(self.frequency * positions)
        return (
            np.concatenate([queries, rows[-2] * (sine, -cosine)], dtype=np.float32),
            np.concatenate([keys, rows[-1] * (cosine, sine)], dtype=np.float32),
            rows[2 * size : -2],
        )
