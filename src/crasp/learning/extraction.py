"""`learn_from_model`: ask a model, learn a program, look for where they differ, and repeat."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile
from random import Random
from typing import Any

from crasp.automata.notation import Syntax
from crasp.base.deadline import OutOfTime, deadline_after, until
from crasp.base.errors import CraspError, NotLearned, natural
from crasp.base.files import path_text
from crasp.base.progress import Task
from crasp.base.text import counted, shortened
from crasp.datasets.sampler import MAX_LENGTH, sample, span_of, spans_of
from crasp.datasets.subjects import RegularLanguage, subject_of
from crasp.learning.concept import Settings
from crasp.learning.description import Agreement, Description
from crasp.learning.examples import Examples, Row
from crasp.learning.learner import MAX_DEPTH, Learned, Learner, checked_noise
from crasp.learning.minimizing.judge import short_words
from crasp.learning.oracles import Oracle, Word
from crasp.learning.search.stock import Language
from crasp.learning.search.terms import Formula
from crasp.models.base import BaseModel
from crasp.models.rasp_model import RaspModel
from crasp.program import Program
from crasp.prove import prover
from crasp.prove.verdict import Verdict
from crasp.rasp.learning import learner as rasp_learner
from crasp.states.claims import Claim
from crasp.training.evaluation import StockModel, as_model, is_ours
from crasp.training.problems import title_of
from crasp.training.ranges import USUAL
from crasp.training.results import Training

_ASKED, _TESTED, _WALKS = 400, 500, 100  # words in a round, in a range, and that a generator writes
_ROUNDS = 12
_SEARCH = 0.75  # of the time. The rest is for measuring and for the proof.


def learn_from_model(
    model: Any,
    target: Any = None,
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
    model at a share `noise` of their positions. The `target`, a program, a regex or a DFA, plays no
    part in that: the result is only compared with it, by the prover.
    """
    deadline, noise = deadline_after(timeout), checked_noise(noise)
    soon, random = (
        deadline - (1 - _SEARCH) * (deadline - time.monotonic()),
        Random(natural("seed", seed)),
    )
    is_stock = not isinstance(model, BaseModel | Training) and not is_ours(path_text(model))
    ours = None if is_stock else as_model(model)
    usual = ours.origin[2:] if ours and ours.origin else USUAL
    if isinstance(ours, RaspModel):
        if target is not None or regex is not None:
            raise CraspError("a RASP program cannot be proved equal to a target")
        spans = _spans(length, test_length, usual, ours.max_length)
        return _checked(_rasp_description(ours, spans, soon, noise, random), noise)
    oracle = (
        Oracle.of(ours, alphabet)
        if ours
        else Oracle.of_stock(StockModel(path_text(model), None), alphabet)
    )
    spans = _spans(length, test_length, usual, oracle.longest)
    goal = (
        None
        if target is None and regex is None
        else subject_of(target, regex, oracle.symbols, syntax)
    )
    if goal is not None and not isinstance(goal, Program | RegularLanguage):
        raise CraspError("the target must be a C-RASP program, a regex or a DFA")
    dialogue = _Dialogue(oracle, random)
    with Task("learning from the model"):
        language = Language(len(oracle.symbols), bool(extensions), MAX_DEPTH)
        program = dialogue.program(spans[0], language, noise, soon)
        found = Description(program, tuple(dialogue.agreement(program, x) for x in spans))
        if goal is not None:
            title = (
                goal.source
                if isinstance(goal, RegularLanguage)
                else title_of(target) or "the target"
            )
            found = replace(
                found, target=shortened(title), verdict=_compared(program, goal, deadline)
            )
    return _checked(found, noise)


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
    program.output.require_verdict()
    claim = Claim("equivalent", (program, goal.automaton), goal.automaton.symbols)
    return prover.decide(claim, time.monotonic() + seconds, prover.MEMORY, None)


class _Dialogue:
    def __init__(self, oracle: Oracle, random: Random) -> None:
        self._oracle, self._random = oracle, random

    def program(self, span: range, language: Language, noise: float, deadline: float) -> Learned:
        """It stops once new words show no difference, or none that changes the program."""
        oracle, level, hints = self._oracle, 1, list[Formula]()
        short = takewhile(lambda x: len(x) <= span[-1], islice(short_words(oracle.symbols), 1000))
        rows = oracle.rows([*short, *self._random_words(span, _ASKED)]) + self._walks(span)
        for _ in range(_ROUNDS):
            examples = Examples.of(rows, oracle.symbols, "the model's word {}".format)
            allowed = int(noise * len(examples.given))
            learner = Learner(examples, Settings(language, allowed, self._seed(), level), hints)
            try:
                program, fits = learner.program(deadline), True
            except NotLearned as failure:
                program, fits, level = failure.best, False, level + 1
            is_same, hints, differing = learner.formulas == hints, learner.formulas, list[Row]()
            with suppress(OutOfTime), until(deadline):
                fresh = oracle.rows(self._words(program, span, _ASKED))
                wrong = Examples.of(fresh, oracle.symbols).mistakes(program)
                differing = [fresh[k] for k in dict.fromkeys(x.example for x in wrong)]
                rows += fresh
            if time.monotonic() > deadline or (fits and (is_same or not differing)):
                break
        header = (f"// Learned from a model's answers on words of lengths {span[0]}-{span[-1]}.",)
        return Learned(replace(program.listing, header=header), program.suspects)

    def agreement(self, program: Program, span: range) -> Agreement:
        rows = self._oracle.rows(self._words(program, span, _TESTED))
        examples = Examples.of(rows, self._oracle.symbols)
        wrong = examples.mistakes(program)
        first = min(wrong, key=lambda x: x.position, default=None)
        word = first and examples.alphabet.join(rows[first.example].word[: first.position])
        shares = len({x.example for x in wrong}) / len(rows), len(wrong) / len(examples.given)
        return Agreement(span[0], span[-1], len(rows), 1 - shares[0], 1 - shares[1], word)

    def _seed(self) -> int:
        return self._random.getrandbits(32)

    def _random_words(self, span: range, count: int) -> list[Word]:
        random = self._random
        return [random.choices(self._oracle.symbols, k=random.choice(span)) for _ in range(count)]

    def _words(self, program: Program, span: range, count: int) -> list[Word]:
        """As `crasp sample` draws them for the program, which finds its rare words too."""
        share = 1 if program.is_generator else 0.5
        with suppress(CraspError):  # The program may have no word of some class.
            drawn = sample(program, count, span, seed=self._seed(), positive=share)
            return [program.encoding.split(record["word"]) for record in drawn]
        return [x.word for x in self._walks(span)] or self._random_words(span, count)

    def _walks(self, span: range) -> list[Row]:
        """Words that a generator writes. Each favours some symbols, and so has long runs of them."""
        oracle, random, ended = self._oracle, self._random, list[Row]()
        going = [Row((), [])] * _WALKS * oracle.generates
        while going:
            tails = [self._tail(row, span[-1] - len(row.word)) for row in going]
            rows, going = (
                oracle.rows([(*x.word, *y) for x, y in zip(going, tails, strict=True)]),
                [],
            )
            for row in rows:
                goes_on = len(row.word) < span[-1] and row.answers[-1] - {None}
                (going if goes_on and random.random() > 0.02 else ended).append(row)
        return ended

    def _tail(self, row: Row, room: int) -> list[str]:
        """An allowed symbol, perhaps several times over."""
        allowed = sorted(row.answers[-1] - {None}) if row.answers else self._oracle.symbols
        return [self._random.choice(allowed)] * min(self._random.choice([1, 1, 2, 8]), room)


def _rasp_description(
    model: RaspModel, spans: list[range], deadline: float, noise: float, random: Random
) -> Description:
    """The model's own errors cannot be fitted, so each attempt has a few words of its own."""

    def asked(span: range, count: int) -> list[tuple[Any, Any]]:
        sizes = (max(random.choice(span), 1) for _ in range(count))
        words = [random.choices(model.alphabet, k=size) for size in sizes]
        return list(zip(words, model.answers(words), strict=True))

    def agreement(program: rasp_learner.Learned, span: range) -> Agreement:
        pairs = sorted(asked(span, _TESTED), key=lambda pair: len(pair[0]))
        errors = [
            sum(not _is_close(x, y, model.tolerance) for x, y in zip(own, values, strict=True))
            for own, (_, values) in zip(program.answers([x for x, _ in pairs]), pairs, strict=True)
        ]
        word = next((x for (x, _), wrong in zip(pairs, errors, strict=True) if wrong), None)
        shares = errors.count(0) / len(pairs), 1 - sum(errors) / sum(len(x) for x, _ in pairs)
        text = word and model.encoding.join(map(str, word))
        return Agreement(span[0], span[-1], len(pairs), *shares, text)

    attempts = []
    for count in (1000, 150, 80, 80, 40, 40):
        share = time.monotonic() + (deadline - time.monotonic()) / 3
        try:
            program = rasp_learner.fitted(
                asked(spans[0], count), str, share, random.getrandbits(32)
            )
        except NotLearned as failure:
            program = failure.best
        attempts.append((agreement(program, spans[0]).position_share, program))
        if attempts[-1][0] >= 1 - noise:
            break
    text = max(attempts, key=lambda attempt: attempt[0])[1].source.partition("\n")[2]
    program = rasp_learner.Learned(f"# Learned from a model's answers.\n{text}")
    return Description(program, tuple(agreement(program, span) for span in spans))


def _is_close(first: Any, second: Any, tolerance: float) -> bool:
    are_numbers = tolerance and not (isinstance(first, str) or isinstance(second, str))
    return bool(abs(first - second) <= tolerance if are_numbers else first == second)
