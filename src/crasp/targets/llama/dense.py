"""Hiding a program: a random basis for the stream, and decoys in the heads and neurons left over.

A decoy reads the program's features, so that it is as active as the real parts and correlated with
them. It writes only to dimensions that nothing but other decoys reads.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crasp.base.arrays import Reals
from crasp.features.parts import SILU_MINIMUM
from crasp.targets.llama.layout import BALLAST, DECOY_PEAK, DECOYS, Layout

_READS = 3  # features, by each row of a decoy
_GATE, _SCORE = 8, 2  # the size of the weights with which it reads them


def random_axes(width: int, generator: np.random.Generator) -> Reals:
    """The ballast is not turned. In every coordinate, it would round the features away."""
    mixed, axes = width - BALLAST, np.eye(width)
    turned, triangle = np.linalg.qr(generator.standard_normal((mixed, mixed)))
    axes[:mixed, :mixed] = turned * np.sign(np.diag(triangle))
    return axes


def add_decoys(
    layout: Layout,
    layer: int,
    heads: Sequence[tuple[Reals, Reals, Reals, Reals]],
    neurons: Sequence[tuple[Reals, Reals, Reals]],
) -> None:
    """Fill in these rows. Over all layers, no decoy dimension gets more than its peak."""
    generator, shape, features = layout.generator, layout.shape, layout.design.features
    assert generator is not None
    decoys = np.arange(DECOYS) + shape.width - BALLAST - DECOYS
    allowance = DECOY_PEAK / (2 * shape.layers)

    def fill(rows: Sequence[Reals], step: int, size: float) -> Reals:
        """The result is the most that each row can read."""
        known = [k for k, at in layout.steps.items() if k and at < step and k not in layout.guard]
        peaks = {layout.dimensions[k]: max(map(abs, features[k].extent)) for k in known}
        peaks |= dict.fromkeys(decoys.tolist() if step > 2 else [], DECOY_PEAK)
        dimensions, sizes = np.array([(layout.dimensions[0], 1.0), *peaks.items()]).T
        chosen = generator.integers(len(dimensions), size=(len(rows), _READS))
        weights = size * generator.standard_normal(chosen.shape)
        for row, places, numbers in zip(rows, dimensions[chosen].astype(int), weights, strict=True):
            np.add.at(row, places, numbers)
        most: Reals = (np.abs(weights) * sizes[chosen]).sum(axis=1)
        return most

    def spread(rows: Sequence[Reals], most: Reals) -> None:
        weights = generator.standard_normal((len(rows), DECOYS))
        weights *= allowance / (most @ np.abs(weights))
        for row, numbers in zip(rows, weights, strict=True):
            row[decoys] = numbers

    queries, keys, values, outputs = ([row for x in heads for row in x[k]] for k in range(4))
    fill([*queries, *keys], 2 * layer + 1, _SCORE * shape.head**-0.25)
    spread(outputs, fill(values, 2 * layer + 1, 1))
    gates, ups, downs = zip(*neurons, strict=True)
    spread(
        downs,
        (fill(gates, 2 * layer + 2, _GATE) - SILU_MINIMUM) * fill(ups, 2 * layer + 2, 1 / _GATE),
    )
