"""The one head of a layer in a RASP model: softmax attention that looks both ways."""

from __future__ import annotations

import numpy as np

from crasp.base.arrays import Matrix
from crasp.base.errors import ModelError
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

    def attend(self, stream: Matrix) -> Matrix:
        # The scores have the shape (queries, keys).
        scores: Matrix = (self.query @ stream * self.scale).T @ (self.key @ stream)
        if self.rotating is not None:
            query, key = (row @ stream for row in self.rotating)
            keys = np.flatnonzero(key)
            back = np.arange(len(query))[:, None] - keys
            scores[:, keys] += query[:, None] * key[keys] * np.sin(self.frequency * back)
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        mixed: Matrix = (self.value @ stream) @ scores.T / scores.sum(axis=1)
        return mixed
