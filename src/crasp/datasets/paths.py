"""Drawing a system's counterexamples uniformly, by counting the paths through its states."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crasp.base.arrays import Integers, Matrix
from crasp.datasets.graph import Graph

MAX_CELLS = 120_000_000  # moves × lengths, up to which every path is counted
_FURTHER = 10  # The rest gets a share of that, one in so many.


class PathCounts:
    """Up to the length `complete`, it has every word.

    Past that, it has those that keep to the states nearest to the start.
    """

    def __init__(self, graph: Graph, groups: Sequence[list[int]], longest: int, effort: float):
        self._groups, self.complete = groups, graph.complete
        # Only the states from which a hit can be reached are worth counting for.
        useful, moves = np.asarray(graph.hits.any(axis=1)), graph.moves.T.copy()
        for _ in range(longest):
            before, useful = useful.sum(), useful | useful[moves].any(axis=0)
            if useful.sum() == before:
                break
        kept = np.flatnonzero(useful)
        numbers = np.where(useful, np.cumsum(useful) - 1, len(kept))
        self._start, self._moves = numbers[1], numbers[moves[:, kept]]
        self._sizes = np.log([[len(group)] for group in groups]).astype(np.float32)
        self._last = np.where(graph.hits[kept].T, self._sizes, np.float32(-np.inf))
        # The logarithm of the number of hits that lie so many symbols after each of the first
        # states. The last entry of a row stands for all the other states.
        self._counts = [np.full(1, -np.inf, np.float32)]
        room, most = effort * MAX_CELLS, len(kept)
        sizes = graph.depths[kept].searchsorted(longest - np.arange(1, longest + 1), "right")
        for left, size in enumerate(sizes.tolist(), start=1):
            room -= size * len(groups)
            if room < 0 or left > self.complete:
                self.complete = min(self.complete, left - 1)
                cells = effort * MAX_CELLS / _FURTHER / (longest - self.complete)
                most = int(cells / len(groups)) + 1
            weights = self._weights(slice(min(size, most)), left)
            top = np.maximum(weights.max(axis=0), np.float32(-1))
            with np.errstate(divide="ignore"):
                row = top + np.log(np.exp(weights - top).sum(axis=0))
            self._counts.append(np.concatenate([row, self._counts[0]]))

    def has(self, length: int) -> bool:
        return bool(self._counts[length].take(self._start, mode="clip") > -np.inf)

    def draw(self, lengths: Integers, generator: np.random.Generator) -> list[Integers]:
        """A word of each length, as codes. All are drawn together, and end together."""
        order = np.argsort(-lengths, kind="stable")
        longest, ends = int(lengths.max(initial=0)), np.cumsum(lengths)
        states, letters = np.full(len(lengths), self._start), np.empty(lengths.sum(), np.intp)
        places, actives = ends[order], len(lengths) - np.cumsum(np.bincount(lengths))
        for left in range(longest, 0, -1):
            active = states[: actives[left - 1]]
            weights = self._weights(active, left)
            shares = np.exp(weights - weights.max(axis=0), dtype=float)
            for group in range(1, len(shares)):
                shares[group] += shares[group - 1]
            chosen = (shares <= generator.random(len(active)) * shares[-1]).sum(axis=0)
            letters[places[: len(active)] - left] = chosen
            active[:] = self._moves[chosen, active]
        sizes = np.array([len(group) for group in self._groups])
        within = generator.integers(sizes[letters]) if sizes.max() > 1 else 0
        codes = np.concatenate(self._groups)[(np.cumsum(sizes) - sizes)[letters] + within]
        return np.split(codes, ends[:-1]) if len(lengths) else []

    def _weights(self, states: Integers | slice, left: int) -> Matrix:
        if left == 1:
            return self._last[:, states]
        targets = (
            self._moves[:, states] if isinstance(states, slice) else self._moves.take(states, 1)
        )
        weights: Matrix = self._counts[left - 1].take(targets, mode="clip") + self._sizes
        return weights
