"""Softmax attention in NumPy, over many words at once."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from crasp.base.arrays import Array, Flags, Integers, Matrix
from crasp.network.runtime import Memory
from crasp.targets.activations import Piece

# exp(-CUTOFF) is taken as 0. That is far below float32's precision, and keeps out denormals.
CUTOFF = np.float32(40)
_LEAST = np.exp(-CUTOFF)
_SCORES = 1 << 17  # this many stay in the processor's cache
_MIN_QUERIES, _MAX_QUERIES = 64, 128  # in a block


class Head(Protocol):
    @property
    def value(self) -> Matrix: ...

    def sides(self, normed: Matrix, positions: Array, /) -> tuple[Matrix, Matrix]:
        """The queries and the keys, whose products are the scores."""


class _Batch(NamedTuple):
    """Words of much the same length, as (words, length). The shorter ones repeat their end."""

    tokens: Integers
    real: Flags | None  # None if they are all as long
    stretch: slice | None = None  # of the tokens, if they also stand end to end

    def take(self, values: Matrix) -> Matrix:
        if self.stretch is None:
            return values.take(self.tokens, axis=1)
        return values[:, self.stretch].reshape(len(values), *self.tokens.shape)

    def put(self, values: Matrix, found: Matrix) -> None:
        if self.stretch is not None:
            self.take(values)[:] = found
        elif self.real is None:
            values[:, self.tokens] = found
        else:
            values[:, self.tokens[self.real]] = found[:, self.real]


class Words(Piece):
    """A piece whose first word may have begun earlier, and whose last may go on."""

    def __init__(self, tokens: Array, bos: int, memory: Memory, causal: bool) -> None:
        super().__init__(tokens, bos, memory)
        self.causal = causal
        self.firsts = self.starts if tokens[0] == bos else np.append(0, self.starts)
        self.sizes = np.diff(self.firsts, append=len(tokens))
        self.resumed = int(self.sizes[0]) if self.counts[0] > 1 else 0  # tokens of such a word
        self._ones = np.ones(
            (1, len(tokens)), np.float32
        )  # Their weighted sum is softmax's divisor.

    @cached_property
    def _batches(self) -> list[_Batch]:
        firsts, sizes = (x[bool(self.resumed) :] for x in (self.firsts, self.sizes))
        classes, batches = np.ceil(4 * np.log2(sizes)), []
        for chosen in (classes == x for x in set(classes.tolist())):
            starts, lengths = firsts[chosen, None], sizes[chosen, None]
            places = np.arange(lengths.max())
            step = max(_SCORES // (len(places) * min(len(places), _MAX_QUERIES)), 1)
            for part in slices(len(starts), step):
                real = places < lengths[part]
                tokens = starts[part] + np.minimum(places, lengths[part] - 1)
                whole, first, end = real.all(), tokens[0, 0], tokens[-1, -1] + 1
                stretch = slice(first, end) if whole and end - first == tokens.size else None
                batches.append(_Batch(tokens, None if whole else real, stretch))
        return batches

    def average(self, values: Matrix, key: Hashable) -> Matrix:
        """What heads with equal scores give."""
        if self.causal:
            return (self.running_sums(values, key) / self.counts).astype(np.float32)
        means = np.add.reduceat(values, self.firsts, axis=1, dtype=np.float64) / self.sizes
        return np.repeat(means.astype(np.float32), self.sizes, axis=1)

    def attend(self, head: Head, normed: Matrix, key: Hashable) -> Matrix:
        return self.mixed(*head.sides(normed, self.counts - 1), head.value @ normed, key)

    def mixed(self, queries: Matrix, keys: Matrix, values: Matrix, key: Hashable) -> Matrix:
        offers, mixed = np.concatenate([keys, values, self._ones]), np.empty_like(values)
        last = offers[:, self.firsts[-1] :]
        if self.resumed:
            own = slice(self.resumed)
            whole = np.hstack([self.memory.arrays[key], offers[:, own]])
            mixed[:, own] = self._mix(queries[:, None, own], whole[:, None], None)[:, 0]
            last = last if self.starts.size else whole
        if self.causal:
            self.memory.arrays[key] = last
        if len(self.firsts) == 1:
            return (
                mixed if self.resumed else self._mix(queries[:, None], offers[:, None], None)[:, 0]
            )
        for batch in self._batches:
            batch.put(mixed, self._mix(batch.take(queries), batch.take(offers), batch.real))
        return mixed

    def _mix(self, queries: Matrix, offers: Matrix, real: Flags | None) -> Matrix:
        """All are (channels, words, positions), and the queries are the last positions'.

        The scores have the keys as their first axis, along which NumPy reduces fastest.
        """
        channels, words, length = queries.shape
        keys, values, total = offers[:channels], offers[channels:], offers.shape[2]
        sums = np.empty((words, len(values), length), np.float32)
        for block in slices(length, min(max(_SCORES // total, _MIN_QUERIES), _MAX_QUERIES)):
            size = block.stop - block.start
            seen = total - length + block.stop if self.causal else total
            scores = np.empty((seen, words, size), np.float32)
            by_word = scores.transpose(1, 0, 2)
            left, right = keys[:, :, :seen].transpose(1, 2, 0), queries[:, :, block].swapaxes(0, 1)
            (np.multiply if channels == 1 else np.matmul)(left, right, out=by_word)
            if self.causal:
                scores[seen - size :] += _LATER[:size, :, :size]
            elif real is not None:
                scores[~real.T] = -np.inf
            exponentiate(scores)
            np.matmul(values[:, :, :seen].swapaxes(0, 1), by_word, out=sums[:, :, block])
        return (sums[:, :-1] / sums[:, -1:]).swapaxes(0, 1)


_LATER = np.tril(np.full((_MAX_QUERIES, _MAX_QUERIES), -np.inf, np.float32), -1)[:, None]


def exponentiate(scores: Matrix) -> None:
    """Softmax along the first axis, in place and without the division."""
    scores -= scores.max(axis=0)
    np.maximum(scores, -CUTOFF, out=scores)
    np.exp(scores, out=scores)
    scores -= _LEAST


def slices(size: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, size)) for start in range(0, size, step))
