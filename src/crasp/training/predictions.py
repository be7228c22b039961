"""What C-RASP predicts: that transformers generalise in length on just the tasks it defines."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from crasp.automata.automaton import Automaton
from crasp.datasets.futures import next_table
from crasp.language import nodes as n
from crasp.program import Program
from crasp.synthesis.decision import MAX_PERIOD, MAX_WINDOW, decide
from crasp.training.problems import Problem

INSIDE, EXTENDED, OUTSIDE, UNKNOWN = "in C-RASP", "only with extensions", "outside", "unknown"
WITH_EXTENSIONS = "with extensions"  # which may not be needed
_LONGEST_PERIOD, _WIDEST_WINDOW = 32, 8
_MOST_LANGUAGES, _MOST_STATES = 64, 2000


class Prediction(NamedTuple):
    status: str
    reason: str

    def expects(self, positions: str | None) -> bool | None:
        """Whether a model with these positions should generalise. None if that is not said."""
        if self.status in (INSIDE, OUTSIDE):
            return self.status == INSIDE
        if self.status == UNKNOWN or positions not in ("none", "learned"):
            return None
        return positions == "learned" or (None if self.status == WITH_EXTENSIONS else False)


@lru_cache(maxsize=1)
def predict(problem: Problem) -> Prediction:
    subject = problem.subject
    if problem.is_rasp:
        return Prediction(UNKNOWN, "RASP can do more than C-RASP, and no test tells when it does.")
    if not isinstance(subject, Program):
        assert problem.automaton
        return _decided(problem.automaton, problem.objective)
    is_own = problem.objective == "verdicts" or (
        subject.output.continues and problem.objective != "states"
    )
    uses = _extensions(subject)
    if is_own and not uses:
        return Prediction(INSIDE, "The program is in plain C-RASP.")
    if problem.objective != "answers" and problem.automaton:
        found = _decided(problem.automaton, problem.objective)
        if found.status in (INSIDE, EXTENDED) or not is_own:
            return found
    if uses:
        return Prediction(WITH_EXTENSIONS, f"The program uses {uses}, which it may not need.")
    return Prediction(INSIDE, "The language's program is in plain C-RASP.")


def _extensions(program: Program) -> str:
    nodes = list(n.walk_all(program.listing.definitions))
    used = {
        "periodic predicates": any(isinstance(x, n.Periodic) for x in nodes),
        "local counts": any(
            isinstance(x, n.Count) and (x.farthest is not None or x.nearest > 1) for x in nodes
        ),
        "matches": bool(program.listing.matches),
    }
    return " and ".join(name for name in used if used[name])


def _decided(automaton: Automaton, objective: str) -> Prediction:
    """A task is definable if each of the Booleans that make up its answer is."""
    size, languages = len(automaton.moves), list(_languages(automaton, objective))
    if len(languages) > _MOST_LANGUAGES or (languages[1:] and size > _MOST_STATES):
        return Prediction(UNKNOWN, "Its automaton is too large for this to be decided.")
    answers = []
    for language in languages:
        answers.append(answer := decide(language, False, (MAX_PERIOD, MAX_WINDOW)))
        # A longer period alone, or a longer window alone, is still quick to try.
        for bounds in (min(size, _LONGEST_PERIOD), 0), (1, min(size, _WIDEST_WINDOW)):
            answers[-1] = answers[-1] or decide(language, False, bounds)
        if answer.bounds and not answers[-1]:
            return Prediction(
                OUTSIDE,
                "No plain C-RASP program defines it, nor one with a period up to "
                f"{answer.bounds[0]} and a window up to {answer.bounds[1]}.",
            )
    if needs := next((answer.needs for answer in answers if answer.needs), None):
        return Prediction(EXTENDED, f"No plain C-RASP program defines it. It needs {needs}.")
    return Prediction(INSIDE, "A plain C-RASP program defines it.")


def _languages(automaton: Automaton, objective: str) -> Iterator[Automaton]:
    states = range(len(automaton.moves))
    columns = [tuple(automaton.accepting)]
    if objective == "next-symbols":
        columns += map(tuple, next_table(automaton).T.tolist())
    elif objective == "states":
        columns += (tuple(x == y for y in states) for x in states[: _MOST_LANGUAGES + 1])
    return (replace(automaton, accepting=column).minimal() for column in dict.fromkeys(columns))
