"""Bounds on what a counter can add up to along the paths of an automaton."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

from crasp.automata.automaton import Moves

_UPDATES = 3  # of a state's bound in a loop, after which it falls to one that certainly holds


def least_sums(moves: Moves, order: list[list[int]], steps: Sequence[float]) -> list[float]:
    """A lower bound on the sum of the steps along any path to each state.

    `order` has the components, and `steps` has the moves of state 0, then of state 1, and so on.
    """
    letters, least = len(moves[0]), [0.0] + [math.inf] * (len(moves) - 1)
    for component in order:
        updates, floor = dict.fromkeys(component, 0), None
        queue = deque(sorted((q for q in component if least[q] < math.inf), key=least.__getitem__))
        while queue:
            state = queue.popleft()
            for move, target in enumerate(moves[state], state * letters):
                if (value := least[state] + steps[move]) >= least[target]:
                    continue
                if target in updates:
                    updates[target] += 1
                    if updates[target] > _UPDATES:
                        if floor is None:
                            floor = _floor(moves, component, least, steps)
                        value = floor
                    queue.append(target)
                least[target] = value
    return least


def _floor(moves: Moves, component: list[int], least: list[float], steps: Sequence[float]) -> float:
    letters, inside = len(moves[0]), set(component)
    inner = (k for q in component for k, t in enumerate(moves[q], q * letters) if t in inside)
    return -math.inf if any(steps[k] < 0 for k in inner) else min(least[q] for q in component)
