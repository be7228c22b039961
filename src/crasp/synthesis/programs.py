"""From a regular language to a program that is proved to define it."""

from __future__ import annotations

from itertools import islice

from crasp.automata.automaton import Automaton
from crasp.base.deadline import seconds_left
from crasp.base.errors import RegexError
from crasp.program import Program
from crasp.prove.prover import compared
from crasp.synthesis.construction import synthesize
from crasp.synthesis.refinement import confused
from crasp.synthesis.tracker import Tracker

PROOF_SECONDS = 120
_SMALL = 100  # states up to which two programs are written and compared


def program_for(
    language: Automaton, period: int, window: int, comment: str, generator: bool
) -> Program:
    # Tracking the state after each symbol often reads better, when it can be done.
    after, before = (Tracker.of(language, end_marker) for end_marker in (True, False))
    trackers = [after, before] if len(before.origins) < len(after.origins) else [after]
    if period > 1 or window:
        trackers = [tracker.extended(period, window) for tracker in trackers]
    usable = (tracker for tracker in trackers if not trackers[1:] or confused(tracker) is None)
    tried = list(islice(usable, 1 if len(after.origins) > _SMALL else None))
    programs = [synthesize(tracker, comment, generator) for tracker in tried]
    program = min(programs, key=lambda p: (p.depth, len(p.machine.operations)))

    verdict = compared(program, language, min(PROOF_SECONDS, seconds_left()))
    assert verdict.status != "refuted", f"the program is wrong on {verdict.word!r}"
    if not verdict:
        raise RegexError(
            f"the language is definable, but its program could not be proved: {verdict.reason}"
        )
    return program
