"""What the forward passes share. Activations have the shape (dimensions, positions)."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from crasp.base.arrays import Array, Matrix, Reals
from crasp.network.runtime import Memory


def inverse_rms(values: Matrix, width: int, epsilon: float) -> Matrix:
    squares: Matrix = np.einsum("dn,dn->n", values, values)
    squares /= width
    squares += epsilon
    np.sqrt(squares, out=squares)
    np.reciprocal(squares, out=squares)
    return squares


class Reader:
    """An input projection, without the columns that are all zero."""

    def __init__(self, projection: Matrix) -> None:
        columns = np.flatnonzero(projection.any(axis=0))
        self._columns = columns if 2 * len(columns) < projection.shape[1] else None
        self._projection = projection if self._columns is None else projection[:, columns]

    def read(self, stream: Matrix, scale: Matrix | None = None) -> Matrix:
        """Each position is first multiplied by its `scale`."""
        used = stream if self._columns is None else stream[self._columns]
        return self._projection @ (used if scale is None else used * scale)


class Piece:
    """Consecutive tokens, in which each BOS starts a new word."""

    def __init__(self, tokens: Array, bos: int, memory: Memory) -> None:
        self.memory = memory
        self.starts = np.flatnonzero(tokens == bos)
        self.counts = np.arange(1.0, len(tokens) + 1)  # tokens of the word so far: i + 1
        if self.starts.size:
            self.lengths = np.diff(self.starts, append=len(tokens))
            self.counts[self.starts[0] :] -= np.repeat(self.starts, self.lengths)
        self.counts[: self.starts[0] if self.starts.size else None] += memory.continued

    def running_sums(self, values: Matrix, key: Hashable) -> Reals:
        """Sums over each word so far. They go on from the last piece's with the same key."""
        sums = values.astype(np.float64)
        sums[:, 0] += self.memory.arrays.get(key, 0)
        np.cumsum(sums, axis=1, out=sums)
        if self.starts.size:
            earlier = sums[:, self.starts] - values[:, self.starts].astype(np.float64)
            sums[:, self.starts[0] :] -= np.repeat(earlier, self.lengths, axis=1)
        self.memory.arrays[key] = sums[:, -1].copy()
        return sums

    def finish(self) -> None:
        self.memory.read += len(self.counts)
        self.memory.continued = int(self.counts[-1])
