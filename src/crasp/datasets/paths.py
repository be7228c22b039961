"""Drawing a system's counterexamples uniformly, by counting the paths through its states."""

from __future__ import annotations

import random

import numpy as np

from crasp.base.arrays import Flags, Integers, Matrix
from crasp.states.abstraction import StateAbstraction
from crasp.states.system import System

_MAX_WORK = 12_000_000  # steps of the machine, times its operations and a share for each step
_MAX_CELLS = 60_000_000  # states × lengths


class PathCounts:
    """Up to the length `complete`, it has every word. Past that, it has some states of each depth.

    State 0 stands for all that lead nowhere, and state 1 is the start. `effort` is a share of
    the usual time and memory.
    """

    def __init__(self, system: System, longest: int, effort: float = 1) -> None:
        self.groups, self.complete = system.groups, longest
        moves, hits = self._explore(system, longest, effort)
        # Only the states from which a hit can be reached are worth counting for.
        useful = np.asarray(hits.any(axis=1))
        for _ in range(longest):
            before, useful = useful.sum(), useful | useful[moves].any(axis=1)
            if useful.sum() == before:
                break
        numbers = np.cumsum(useful) * useful
        kept = np.append(0, np.flatnonzero(useful))
        self._start, self._moves = int(numbers[1]), numbers[moves[kept]]
        self._sizes = np.log([len(group) for group in self.groups]).astype(np.float32)
        self._last = np.where(hits[kept], self._sizes, np.float32(-np.inf))
        # The logarithm of the number of hits that lie so many symbols after each state
        self._counts = np.full((longest + 1, len(kept)), -np.inf, np.float32)
        everyone = np.arange(len(kept))
        for left in range(1, longest + 1):
            weights = self._weights(everyone, left)
            top = np.maximum(weights.max(axis=1), np.float32(-1))
            with np.errstate(divide="ignore"):
                self._counts[left] = top + np.log(np.exp(weights - top[:, None]).sum(axis=1))

    def has(self, length: int) -> bool:
        return bool(self._counts[length, self._start] > -np.inf)

    def draw(self, lengths: Integers, generator: np.random.Generator) -> list[Integers]:
        """A word of each length, as codes. All are drawn together, and end together."""
        longest = int(lengths.max(initial=0))
        states = np.full(len(lengths), self._start)
        letters = np.zeros((len(lengths), longest), np.int32)
        for left in range(longest, 0, -1):
            active = np.flatnonzero(lengths >= left)
            weights = self._weights(states[active], left)
            chosen = (weights + generator.gumbel(size=weights.shape)).argmax(axis=1)
            letters[active, longest - left] = chosen
            states[active] = self._moves[states[active], chosen]
        sizes = np.array([len(group) for group in self.groups])
        places = (np.cumsum(sizes) - sizes)[letters] + generator.integers(sizes[letters])
        codes = np.concatenate(self.groups)[places]
        return [row[longest - length :] for row, length in zip(codes, lengths, strict=True)]

    def _weights(self, states: Integers, left: int) -> Matrix:
        if left == 1:
            return self._last[states]
        weights: Matrix = self._counts[left - 1][self._moves[states]] + self._sizes
        return weights

    def _explore(self, system: System, longest: int, effort: float) -> tuple[Integers, Flags]:
        abstraction, codes, generator = StateAbstraction(system), system.codes, random.Random(0)
        cost = (len(system.operations) // 4 + 16) * len(codes)
        room = int(effort * min(_MAX_WORK // cost, _MAX_CELLS // (longest + 1)))
        numbers = {None: 0, (abstraction.key(system.start) or ()): 1}
        moves, hits = [[0] * len(codes)] * 2, [[False] * len(codes)] * 2
        level = [(system.start, 1, ())]
        for depth in range(longest):
            # Later depths tend to be the wider, so an early one seldom uses its share.
            share = max(2 * room // (longest - depth), 2) if depth < longest - 1 else room
            if len(level) > share:
                self.complete = min(self.complete, depth)
                generator.shuffle(level)
                near = sorted(level[share // 2 :], key=lambda item: sum(map(abs, item[2][2:])))
                level = (level[: share // 2] + near)[:share]
            room -= len(level)
            following = []
            for state, number, _ in level:
                reached = [system.step(state, code) for code in codes]
                moves[number], hits[number] = [], [target.bad for target in reached]
                for target in reached:
                    key = abstraction.key(target)
                    moves[number].append(numbers.setdefault(key, len(moves)))
                    if moves[number][-1] == len(moves):
                        following.append((target, len(moves), key))
                        moves.append(moves[0])
                        hits.append(hits[0])
            level = following  # type: ignore[assignment]
        return np.array(moves), np.array(hits, bool)
