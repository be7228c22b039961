"""Ask a causal model, learn a program, look for words on which they differ, and repeat."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile
from random import Random

from crasp.base.deadline import OutOfTime, until
from crasp.base.errors import CraspError, NotLearned
from crasp.datasets.sampler import sample
from crasp.learning.concept import Settings
from crasp.learning.description import TESTED, Agreement
from crasp.learning.examples import Examples, Row
from crasp.learning.learner import Learned, Learner
from crasp.learning.minimizing.judge import short_words
from crasp.learning.oracles import Oracle, Word
from crasp.learning.search.stock import Language
from crasp.learning.search.terms import Formula
from crasp.program import Program

_ASKED, _WALKS = 400, 100  # words in a round, and that a generator writes
_ROUNDS = 12


class Dialogue:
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
        rows = self._oracle.rows(self._words(program, span, TESTED))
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
        """Words that a generator writes. Some have long runs of one symbol."""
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
