"""`learn_from_model`: a program that behaves as a model does, and whether it is the target."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from crasp.automata.notation import Syntax
from crasp.base.deadline import deadline_after
from crasp.base.errors import CraspError, NotLearned, natural
from crasp.base.files import path_text
from crasp.base.progress import Task
from crasp.base.text import counted, shortened
from crasp.datasets.sampler import MAX_LENGTH, span_of, spans_of
from crasp.datasets.subjects import RegularLanguage, Subject, subject_of
from crasp.learning.description import Description
from crasp.learning.dialogue import Dialogue
from crasp.learning.learner import MAX_DEPTH, checked_noise
from crasp.learning.oracles import Oracle
from crasp.learning.rasp_models import rasp_description
from crasp.learning.search.stock import Language
from crasp.models.base import BaseModel
from crasp.models.rasp_model import RaspModel
from crasp.program import Program
from crasp.prove import prover
from crasp.prove.verdict import Verdict
from crasp.training.evaluation import as_model, is_ours
from crasp.training.problems import title_of
from crasp.training.ranges import USUAL
from crasp.training.results import Training

_SEARCH = 0.75  # of the time. The rest is for measuring and for the proof.


def learn_from_model(
    model: Any,
    against: Any = None,
    timeout: float = 60,
    *,
    regex: Any = None,
    syntax: Syntax | None = None,
    alphabet: Iterable[str] | None = None,
    length: Any = None,
    test_length: Any = None,
    noise: float = 0.02,
    extensions: bool = True,
    seed: int = 0,
) -> Description:
    """A program that behaves as a model or a checkpoint does, and their agreement by length.

    It is learned on words of the model's training lengths, or of `length`, and may differ from the
    model at a share `noise` of their positions. `against` is a program, a regex or a DFA, and plays
    no part in that: the result is only compared with it, by the prover.
    """
    deadline, noise = deadline_after(timeout), checked_noise(noise)
    soon = deadline - (1 - _SEARCH) * (deadline - time.monotonic())
    random = Random(natural("seed", seed))
    is_stock = not isinstance(model, BaseModel | Training) and not is_ours(path_text(model))
    ours = None if is_stock else as_model(model)
    usual = ours.origin[2:] if ours and ours.origin else USUAL
    has_target = against is not None or regex is not None
    if isinstance(ours, RaspModel):
        if has_target:
            raise CraspError("a RASP program cannot be proved equal to a target")
        spans = _spans(length, test_length, usual, ours.max_length)
        return _checked(rasp_description(ours, spans, soon, noise, random), noise)
    oracle = Oracle.of(ours, alphabet) if ours else Oracle.of_stock(path_text(model), alphabet)
    spans, dialogue = _spans(length, test_length, usual, oracle.longest), Dialogue(oracle, random)
    goal = _goal(subject_of(against, regex, oracle.symbols, syntax), oracle) if has_target else None
    with Task("learning from the model"):
        language = Language(len(oracle.symbols), bool(extensions), MAX_DEPTH)
        program = dialogue.program(spans[0], language, noise, soon)
        found = Description(program, tuple(dialogue.agreement(program, x) for x in spans))
        if goal is not None:
            title = goal.source if isinstance(goal, RegularLanguage) else title_of(against)
            verdict = _compared(program, goal, deadline)
            found = replace(found, target=shortened(title or "the target"), verdict=verdict)
    return _checked(found, noise)


def _goal(subject: Subject, oracle: Oracle) -> Program | RegularLanguage:
    if not isinstance(subject, Program | RegularLanguage):
        raise CraspError("--against (against) takes a C-RASP program, a regex or a DFA")
    if oracle.has_labels != (isinstance(subject, Program) and bool(subject.output.labels)):
        raise CraspError("only one of the model and the target gives labels")
    return subject


def _checked(found: Description, noise: float) -> Description:
    if (share := 1 - found.agreements[0].position_share) > noise:
        message = f"the best attempt differs from it at {share:.1%} of positions"
        raise NotLearned(f"no program was found that behaves as the model does; {message}", found)
    return found


def _spans(length: Any, longer: Any, usual: Sequence[int], limit: int | None) -> list[range]:
    """The range to learn from, and by default the next two of its size that the model takes."""
    most = min(MAX_LENGTH, MAX_LENGTH if limit is None else limit)
    first = span_of((min(usual[0], most), min(usual[1], most)) if length is None else length)
    end = max(first[-1], 1)
    others = [range(x, min(x + end, most + 1)) for x in (end + 1, 2 * end + 1) if x <= most]
    spans = [first, *(others if longer is None else spans_of(longer))]
    if max(span[-1] for span in spans) > most:
        raise CraspError(f"the model takes words of at most {counted(most, 'symbol')}")
    return spans


def _compared(program: Program, goal: Program | RegularLanguage, deadline: float) -> Verdict:
    seconds = max(deadline - time.monotonic(), 1)
    if isinstance(goal, Program):
        return prover.equivalent(program, goal, seconds)
    return prover.compared(program, goal.automaton, seconds)
