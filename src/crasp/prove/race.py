"""Running the search here, and the solver's engines beside it in another process."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress

from crasp.prove.finding import Engine, Finding, Undecided
from crasp.prove.process import Job, is_ready, solving
from crasp.prove.search import Search
from crasp.states.legend import Legend
from crasp.states.system import System

MAX_WINDOWS = 2000  # positions of history that the solver takes on

_SOLVER_BASE = 80  # megabytes of the solver's process that Z3 does not count
_HEAD_START = 5000  # steps of the search on a small machine, before other engines are tried
_FOR_SHORTEST = 60_000  # steps that the search gets to better another engine's counterexample
_POLL, _YIELD = 0.002, 0.00005  # seconds of search, and then for the thread that hears the solver


def race(
    system: System,
    legend: Callable[[], Legend],
    deadline: float,
    megabytes: int,
    engine: Engine | None = None,
) -> tuple[Finding | str, int]:
    """A finding or why there is none, and the length up to which there is no counterexample."""
    share = megabytes if engine else megabytes // 2
    search = Search(system, share * 1_000_000)
    head_start = _HEAD_START * 30 // max(len(system.operations), 30) * (engine is None)
    if engine is None:
        # A solver that is ready works beside most of it, and the search still has the first word.
        has_regex = len(system.automaton.moves) > 1
        search.advance(deadline, head_start // (5 if is_ready() and not has_regex else 1))
        if search.finding is None and has_regex:
            from crasp.prove import intervals

            with suppress(Undecided):
                return intervals.prove(system, (time.monotonic() + deadline) / 2), search.length
    elif engine != "search":
        search.stopped = True

    answer: Finding | str | None = None
    if search.finding is None and engine != "search":
        if sum(system.histories.values()) > MAX_WINDOWS:
            answer = f"the windows add up to more than {MAX_WINDOWS:,} positions"
        elif (seconds := deadline - time.monotonic()) > 0:
            job = Job(system, legend(), engine, seconds, share - _SOLVER_BASE)
            answer = _beside(search, job, deadline)
    if not isinstance(answer, Finding):
        search.advance(deadline)
    elif answer.word is not None and not answer.shortest:
        search.advance(deadline, _FOR_SHORTEST)
    elif search.steps < head_start:
        search.advance(deadline, head_start)

    if found := search.finding or (answer if isinstance(answer, Finding) else None):
        return found, search.length
    reasons = ["the time ran out"] if time.monotonic() >= deadline or search.out_of_time else []
    if search.stopped and not search.out_of_time and engine in (None, "search"):
        reasons.append("the search reached the memory cap")
    if answer is not None:
        reasons.append(f"the solver stopped, as {answer}")
    return "; ".join(reasons), search.length


def _beside(search: Search, job: Job, deadline: float) -> Finding | str | None:
    answer = None
    with solving(job) as wait:
        while answer is None and search.finding is None and (now := time.monotonic()) < deadline:
            search.advance(min(now + _POLL, deadline))
            is_idle = search.stopped and search.finding is None
            answer = wait(min(deadline - now, 0.1) if is_idle else _YIELD)
    return answer
