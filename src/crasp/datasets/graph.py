"""Going through a system's states on a budget of work, which is counted so that seeds repeat."""

from __future__ import annotations

import heapq
from collections import defaultdict
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from crasp.base.arrays import Flags, Integers
from crasp.states.abstraction import StateAbstraction
from crasp.states.system import System

MAX_WORK = 3_600_000  # about a second's worth
_LOOKING = 10  # the cost of each operation that the abstraction looks at
_ENOUGH = 40  # counterexamples of a guided search


class Graph(NamedTuple):
    """The states in the order of their `depths`. It has every word of up to `complete` symbols.

    State 0 stands for all that lead nowhere, and state 1 is the start. `moves` and `hits` have a
    column for each group of symbols, and a hit is a move that ends a counterexample.
    """

    moves: Integers
    hits: Flags
    depths: Integers
    complete: int


class Explorer:
    """It looks for counterexamples of up to `longest` symbols."""

    def __init__(self, system: System, longest: int) -> None:
        self._system, self._longest = system, longest
        self._abstraction = StateAbstraction(system)
        step = 16 + len(system.operations) // 3 + 16 * bool(system.histories)
        self._cost, self._spent = step * len(system.codes), 0

    def graph(self, effort: float) -> Graph:
        """Breadth first, so it has the states that are nearest to the start."""
        system, abstraction, codes = self._system, self._abstraction, self._system.codes
        step, key_of, limit = system.step, abstraction.key, self._limit(effort)
        numbers: dict[Any, int] = {None: 0, (key_of(system.start) or ()): 1}
        moves, hits, depths = [0] * len(codes), [False] * len(codes), [0, 0]
        states: list[Any] = [None, system.start]
        complete, number = self._longest, 1
        while number < len(states):
            if not self._affords(limit) and number > 1:
                complete = depths[number]
                break
            state, states[number], depth = states[number], None, depths[number] + 1
            for code in codes:
                target = step(state, code)
                if (found := numbers.get(key := key_of(target))) is None:
                    left = self._longest - depth
                    wanted = left > 0 and not abstraction.is_too_far(target, left)
                    found = numbers[key] = len(states) * wanted
                    if wanted:
                        states.append(target)
                        depths.append(depth)
                moves.append(found)
                hits.append(target.bad)
            number += 1
        table = np.array(moves).reshape(number, -1)
        flags = np.array(hits, bool).reshape(number, -1)
        return Graph(table * (table < number), flags, np.array(depths[:number]), complete)

    def far_off(self, effort: float) -> list[list[int]]:
        """Counterexamples that lie beyond thresholds.

        States that are between the same thresholds form a class. The classes take turns, each
        going on from its state that is nearest to crossing one.
        """
        system, abstraction, limit = self._system, self._abstraction, self._limit(effort)
        seen, order, found = {None}, count(0, -1), list[list[int]]()
        classes: dict[Any, list[Any]] = defaultdict(list, {(): [(0, 0, system.start, None)]})
        while len(found) < _ENOUGH and (heaps := [heap for heap in classes.values() if heap]):
            for heap in heaps:
                if not self._affords(limit, 2):
                    return found
                *_, state, trail = heapq.heappop(heap)
                for code in system.codes:
                    target = system.step(state, code)
                    if target.bad and len(found) < _ENOUGH:
                        found.append(_spelled((code, trail)))
                    left, key = self._longest - target.variables[0], abstraction.key(target)
                    if key not in seen and left > 0 and not abstraction.is_too_far(target, left):
                        seen.add(key)  # type: ignore[arg-type]
                        zones, distance = abstraction.nearness(target)
                        heapq.heappush(
                            classes[zones], (distance, next(order), target, (code, trail))
                        )
        return found

    def _limit(self, effort: float) -> float:
        return self._spent + _LOOKING * self._abstraction.work + effort * MAX_WORK

    def _affords(self, limit: float, times: int = 1) -> bool:
        """Whether there is work left for the moves of one more state, which it then spends."""
        self._spent += times * self._cost
        return self._spent + _LOOKING * self._abstraction.work <= limit


def _spelled(trail: Any) -> list[int]:
    word = []
    while trail:
        code, trail = trail
        word.append(code)
    return word[::-1]
