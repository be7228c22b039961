"""From a regular language to a program that is proved to define it."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from itertools import islice

from crasp.automata.notation import Syntax
from crasp.automata.sources import Regular
from crasp.base.errors import RegexError
from crasp.base.text import shortened
from crasp.program.program import Program
from crasp.prove import prover
from crasp.states.claims import Claim
from crasp.synthesis.construction import synthesize
from crasp.synthesis.decision import (
    MAX_PERIOD,
    MAX_WINDOW,
    Definability,
    NotDefinable,
    confused,
    definable,
)
from crasp.synthesis.tracker import Tracker

PROOF_SECONDS = 120
_SMALL = 100  # states up to which two programs are written and compared


def from_regex(
    language: Regular,
    end_marker: bool = False,
    *,
    alphabet: Iterable[str] | None = None,
    syntax: Syntax | None = None,
    extensions: bool = False,
    max_period: int = MAX_PERIOD,
    max_window: int = MAX_WINDOW,
    generator: bool = False,
) -> Program:
    """A program, or a `generator`, for the words of a regex or an automata-lib DFA.

    Raises `NotDefinable` if `definable`, given the same arguments, is falsy.
    """
    answer = definable(
        language,
        end_marker,
        alphabet=alphabet,
        syntax=syntax,
        extensions=extensions,
        max_period=max_period,
        max_window=max_window,
    )
    if not answer:
        raise NotDefinable(answer)
    return program_for(answer, language, generator)


def program_for(answer: Definability, source: Regular, generator: bool) -> Program:
    text = source.pattern if isinstance(source, re.Pattern) else source
    subject = shortened(" ".join(text.split()), 200) if isinstance(text, str) else "an automaton"
    comment = f"{'Generates the' if generator else 'The'} words of {subject}"
    if answer.reading:
        comment += f"\nHere {answer.reading}."

    # Tracking the state after each symbol often reads better, when it can be done.
    after, before = (Tracker.of(answer.language, end_marker) for end_marker in (True, False))
    trackers = [after, before] if len(before.origins) < len(after.origins) else [after]
    if answer.needs:
        trackers = [tracker.extended(answer.period, answer.window) for tracker in trackers]
    usable = (tracker for tracker in trackers if confused(tracker) is None)
    tried = list(islice(usable, 1 if len(after.origins) > _SMALL else None))
    programs = [synthesize(tracker, comment, generator) for tracker in tried]
    program = min(programs, key=lambda p: (p.depth, len(p.machine.operations)))

    claim = Claim("equivalent", (program, answer.language), answer.language.symbols)
    verdict = prover.decide(claim, time.monotonic() + PROOF_SECONDS, prover.MEMORY, None)
    assert verdict.status != "refuted", f"the program is wrong on {verdict.word!r}"
    if not verdict:
        raise RegexError(
            f"the language is definable, but its program could not be proved: {verdict.reason}"
        )
    return program
