"""The claims that can be proved, and the replay of their counterexamples."""

from __future__ import annotations

import time
from collections.abc import Iterable
from itertools import chain
from numbers import Real
from typing import TypedDict, Unpack, get_args

from crasp.automata.automaton import Automaton
from crasp.automata.notation import Syntax, checked_syntax
from crasp.automata.sources import Regular
from crasp.automata.syntaxes import check_agreement
from crasp.base.deadline import OutOfTime, deadline_after, until
from crasp.base.errors import CraspError
from crasp.base.progress import Task
from crasp.base.text import shortened
from crasp.program import Program
from crasp.prove.finding import Engine, Finding
from crasp.prove.race import race
from crasp.prove.verdict import UNPREPARED, Verdict
from crasp.states.claims import Claim, Kind
from crasp.states.product import Product

TIMEOUT = 10.0
MEMORY = 1000
MAX_COUNTEREXAMPLE = 20_000_000  # symbols
MAX_DEFINITIONS = 25_000

_MIN_MEMORY = 200


class Options(TypedDict, total=False):
    """`alphabet` limits the claim to words over those symbols. `memory` is in megabytes.

    A pattern's `syntax` is "python" or "textbook", and is needed only if the verdict depends on it.
    With `invariant`, a proof that has none gets another timeout in which Spacer looks for one.
    """

    alphabet: Iterable[str] | None
    syntax: Syntax | None
    memory: int
    engine: Engine | None
    invariant: bool


def equivalent(
    a: Program | Regular, b: Program | Regular, timeout: float = TIMEOUT, **options: Unpack[Options]
) -> Verdict:
    """Whether two programs, or a program and a regex, accept the same words.

    Two programs with OUTPUT lines are equivalent if they give every word the same last label, and
    so the same label at every position.
    """
    return prove("equivalent", [a, b], None, timeout, **options)


def included(
    a: Program | Regular, b: Program | Regular, timeout: float = TIMEOUT, **options: Unpack[Options]
) -> Verdict:
    """Whether `b` accepts every word that `a` accepts."""
    return prove("included", [a, b], None, timeout, **options)


def empty(program: Program, timeout: float = TIMEOUT, **options: Unpack[Options]) -> Verdict:
    """Whether the program accepts no word."""
    return prove("empty", [program], None, timeout, **options)


def universal(program: Program, timeout: float = TIMEOUT, **options: Unpack[Options]) -> Verdict:
    """Whether the program accepts every word over its alphabet."""
    return prove("universal", [program], None, timeout, **options)


def always(
    program: Program, name: str, timeout: float = TIMEOUT, **options: Unpack[Options]
) -> Verdict:
    """Whether a Boolean definition holds at every position of every word."""
    return prove("always", [program], name, timeout, **options)


def prove(
    kind: Kind,
    sides: list[Program | Regular],
    name: str | None,
    timeout: float,
    alphabet: Iterable[str] | None = None,
    memory: int = MEMORY,
    engine: Engine | None = None,
    syntax: Syntax | None = None,
    invariant: bool = False,
) -> Verdict:
    deadline, verdicts = deadline_after(timeout), list[Verdict]()
    if not (isinstance(memory, Real) and _MIN_MEMORY <= memory < 2**31):
        raise CraspError(
            f"the memory cap must be at least {_MIN_MEMORY} MB, not {shortened(repr(memory))}"
        )
    if engine not in (None, *get_args(Engine)):
        choices = ", ".join(get_args(Engine))
        raise CraspError(f"{shortened(repr(engine))} is not an engine: use {choices}")
    if sum(len(side.names) for side in sides if isinstance(side, Program)) > MAX_DEFINITIONS:
        raise CraspError(f"a claim may have at most {MAX_DEFINITIONS:,} definitions in all")
    with Task("proving"):
        try:
            with until(deadline):
                claims = Claim.readings(kind, sides, alphabet, name, checked_syntax(syntax))
        except OutOfTime:
            return Verdict.unprepared(kind, name)
        for done, claim in enumerate(claims):
            now = time.monotonic()
            share = (deadline - now) / (len(claims) - done)
            verdicts.append(decide(claim, now + share, int(memory), engine))
        check_agreement([x.source for x in claims], [verdict.status for verdict in verdicts])
        if invariant and verdicts[0] and verdicts[0].invariant is None and engine is None:
            again = decide(claims[0], deadline_after(timeout), int(memory), "spacer")
            return again or verdicts[0]
    return verdicts[0]


def compared(program: Program, automaton: Automaton, seconds: float) -> Verdict:
    """Whether the two are equivalent, over the automaton's symbols."""
    claim = Claim("equivalent", (program, automaton), automaton.symbols)
    return decide(claim, time.monotonic() + seconds, MEMORY, None)


def decide(claim: Claim, deadline: float, memory: int, engine: Engine | None) -> Verdict:
    checked = None
    try:
        with until(deadline):
            if claim.refuting(answers := claim.answers(())):
                return Verdict("refuted", claim, engine or "search", (), answers, -1)
            checked, product = 0, Product(claim)
            answer, checked = race(product.system, product.legend, deadline, memory, engine)
    except OutOfTime:
        answer = UNPREPARED
    if isinstance(answer, str):
        return Verdict("unknown", claim, checked_length=checked, reason=answer)
    return _verdict(claim, answer, checked or 0)


def _verdict(claim: Claim, finding: Finding, checked: int) -> Verdict:
    if finding.word is None:
        invariant, states = finding.invariant, finding.states
        return Verdict("proved", claim, finding.engine, invariant=invariant, states=states)
    length = sum(len(codes) * times for codes, times in finding.word)
    checked = length - 1 if finding.shortest else checked
    if length > MAX_COUNTEREXAMPLE:
        reason = (
            f"{finding.engine} gives a counterexample of {shortened(f'{length:,}')} symbols, "
            f"but only those of up to {MAX_COUNTEREXAMPLE:,} are replayed"
        )
        return Verdict("unknown", claim, checked_length=checked, reason=reason)
    pieces = ([claim.symbols[code] for code in codes] * times for codes, times in finding.word)
    word = tuple(chain.from_iterable(pieces))
    answers = claim.answers(word)
    if not claim.refuting(answers):
        raise AssertionError(f"the counterexample from {finding.engine} does not replay")
    return Verdict("refuted", claim, finding.engine, word, answers, checked)
