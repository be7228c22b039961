"""Attention weights for pictures, worked out from any model's weights as OLMo 2 defines them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from crasp.base.arrays import Matrix, Reals
from crasp.targets.olmo2.weights import Layer, Network


def attention_patterns(
    network: Network, layer: Layer, stream: Matrix
) -> Iterator[tuple[int, Reals]]:
    """Each head that carries a value, with its weights as (queries, keys)."""
    size, positions = network.shape.head, np.arange(stream.shape[1])
    angles = np.outer(network.frequencies * 2, positions)

    def heads(projection: Matrix, norm: Matrix) -> Reals:
        values = projection.astype(float) @ stream
        values *= norm[:, None] / np.sqrt((values**2).mean(axis=0) + network.epsilon)
        values = values.reshape(-1, size, len(positions))
        turned = np.concatenate([-values[:, size // 2 :], values[:, : size // 2]], axis=1)
        rotated: Reals = values * np.cos(angles) + turned * np.sin(angles)
        return rotated

    queries, keys = heads(layer.query, layer.query_norm), heads(layer.key, layer.key_norm)
    for head in np.flatnonzero(layer.value.reshape(len(keys), -1).any(axis=1)).tolist():
        scores = queries[head].T @ keys[head] / size**0.5
        if network.causal:
            scores[positions > positions[:, None]] = -np.inf
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        yield head, weights / weights.sum(axis=1, keepdims=True)
