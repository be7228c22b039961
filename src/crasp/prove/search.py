"""Breadth-first search of the states: shortest counterexamples, and a proof if they run out."""

from __future__ import annotations

import sys
import time
from array import array
from collections import deque
from collections.abc import Iterator

from crasp.base.deadline import OutOfTime
from crasp.prove.finding import Finding
from crasp.states.abstraction import StateAbstraction
from crasp.states.system import State, System


class Search:
    """No word of up to `length` symbols is a counterexample. `memory` is in bytes."""

    def __init__(self, system: System, memory: int) -> None:
        self.finding: Finding | None = None
        self.stopped = self.out_of_time = False
        self.length = self.steps = 0
        self._steps = self._run(system, memory)

    def advance(self, until: float, steps: int = sys.maxsize) -> None:
        """Go on until this time of the monotonic clock, or until so many steps in all."""
        if self.stopped:
            return
        try:
            for _ in self._steps:
                self.steps += 1
                if self.steps >= steps or time.monotonic() >= until:
                    return
        except OutOfTime:
            self.out_of_time = True
        self.stopped = True

    def _run(self, system: System, memory: int) -> Iterator[None]:
        abstraction = StateAbstraction(system)
        step, key_of, codes = system.step, abstraction.key, system.codes
        seen = {key_of(system.start), None}
        parents, symbols = array("q", [0]), array("q", [0])
        queue = deque([system.start] if len(seen) > 1 else [])
        states, used, number = 1, 0, -1
        while queue:
            state, number = queue.popleft(), number + 1
            self.length = state.variables[0]
            for code in codes:
                yield
                following = step(state, code)
                if following.bad:
                    word = [code]
                    while number:
                        word.append(symbols[number])
                        number = parents[number]
                    self.finding = Finding("search", [(word[::-1], 1)], shortest=True)
                    return
                if (key := key_of(following)) not in seen:
                    seen.add(key)
                    parents.append(number)
                    symbols.append(code)
                    queue.append(following)
            if len(parents) > states:
                used += (len(parents) - states) * _key_size(key, state)
                states = len(parents)
            if number % 16 == 0 and used + abstraction.size + len(queue) * _size(state) > memory:
                return
        self.finding = Finding("search", states=states)


def _key_size(key: tuple[int, ...] | None, state: State) -> int:
    """Generous estimates, as for `_size`: a set's table can be mostly empty, and is copied."""
    return 200 + 40 * len(key or state.counts) + len(state.ring) // 4


def _size(state: State) -> int:
    return 400 + 48 * len(state.variables) + 40 * len(state.pasts) + 2 * len(state.ring)
