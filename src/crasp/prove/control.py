"""The finite part of a system, as a graph."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from functools import partial

from crasp.base.graphs import tabulated
from crasp.prove.finding import Undecided
from crasp.states.system import State, System


def control_graph(
    system: System,
    histories: Sequence[int],
    periods: Sequence[int],
    limit: int,
    deadline: float = math.inf,
) -> tuple[list[State], list[list[int]]]:
    """A state at each node, and the node that each of the system's codes leads to from it.

    A node is a state of the automaton, these entries of `State.pasts`, and the position modulo
    these periods. Those histories must not depend on any counter. Node 0 is the empty word alone.
    """

    def control(state: State) -> tuple[int, ...]:
        phases = (state.variables[0] % period for period in periods)
        return not state.variables[0], state.node, *(state.pasts[k] for k in histories), *phases

    def check_size(nodes: int, moves: int) -> None:
        if time.monotonic() > deadline:
            raise Undecided("timeout")
        if nodes > 2 and moves > limit:
            raise Undecided(f"the regex, periods and windows have over {limit:,} moves")

    return tabulated(
        system.start,
        lambda state: map(partial(system.step, state), system.codes),
        check_size,
        control,
    )
