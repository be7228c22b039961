"""A language and an objective: which words there are, and what is to be given on each."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from crasp.automata.automaton import Automaton
from crasp.base.alphabet import Alphabet
from crasp.base.arrays import Flags, Integers
from crasp.base.errors import CraspError
from crasp.base.outputs import EOS, LabelOutput, NextTokenOutput, Output, Value, VerdictOutput
from crasp.base.progress import Task
from crasp.base.text import shortened
from crasp.datasets.futures import automaton_of, futures_of, prompted
from crasp.datasets.prompts import PromptedWords
from crasp.datasets.sampler import labelled_words, prompted_words, words_of
from crasp.datasets.sequences import SequenceWords
from crasp.datasets.source import Drawn, Source, WordSet
from crasp.datasets.subjects import RegularLanguage, Subject, is_name
from crasp.datasets.words import ProgramWords, visited
from crasp.models.decoding import can_be_saved
from crasp.models.lookups import FeatureDecoding
from crasp.network.vocabulary import Vocabulary
from crasp.program import Program
from crasp.training.options import Options
from crasp.training.readouts import TOLERANCE, are_measurements

MAX_TOKENS = 4096  # symbols, and answers
MAX_SYMBOLS = 100_000_000  # in all the words that are drawn at once
_AT_A_TIME = 2000  # words


class Case(NamedTuple):
    """A word, and the answers from the token `first` on, where BOS is token 0.

    `length` is the word's or, if it is a prompt with its answer, the prompt's.
    """

    word: Integers
    answers: Any
    first: int
    length: int


class Problem:
    """`title` is what the user calls it, if that is known."""

    def __init__(
        self, subject: Subject, options: Options, objective: str | None, title: str | None
    ) -> None:
        self.subject, self._options = subject, options
        is_regular = isinstance(subject, RegularLanguage)
        self.title = shortened(title or (subject.source if is_regular else "the program"), 200)
        self.words = words = words_of(subject, options.alphabet, options.seed)
        self.is_rasp, self.notes = isinstance(words, SequenceWords), dict.fromkeys(words.notes)
        possible = self._objectives()
        if options.prompts is not None or options.distinct is not None:
            if objective not in (None, "answers"):
                raise CraspError("prompts and distinct are for the objective answers")
            objective = "answers"
        is_values = self.is_rasp and objective == "answers"
        self.objective = "labels" if is_values else objective or possible[0]
        if self.objective not in possible:
            raise CraspError(f"the objective here is {' or '.join(possible)}, not {objective}")
        if len(words.encoding.symbols) > MAX_TOKENS:
            raise CraspError(f"training takes at most {MAX_TOKENS:,} symbols")
        if self.objective == "states" and self.automaton is None:
            raise CraspError("no finite automaton was found for the program; give a regex or a DFA")
        self._futures = futures_of(words) if self.objective == "next-symbols" else None

    def _objectives(self) -> list[str]:
        """The default comes first."""
        if self.is_rasp:
            return ["labels"]
        if self.words.labels:
            return ["answers", "labels"] if EOS in self.words.labels else ["labels"]
        if isinstance(self.subject, Program) and self.subject.is_generator:
            return ["next-symbols", "verdicts", "answers", "states"]
        return ["verdicts", "next-symbols", "states"]

    @cached_property
    def automaton(self) -> Automaton | None:
        return automaton_of(self.words)

    @property
    def gives_sets(self) -> bool:
        return self.objective in ("next-symbols", "answers") and not self.words.labels

    @property
    def source(self) -> str:
        """The program's text, or nothing for a regular language."""
        return "" if isinstance(self.subject, RegularLanguage) else self.subject.source

    def draw(self, span: range, count: int, stream: int) -> list[Case]:
        """Next symbols are asked of accepted words, and verdicts of as many rejected ones too.

        The words depend only on the arguments and the seed.
        """
        self.words.restart([self._options.seed, stream, span[0], span[-1]])
        if (
            count * (span[-1] + 10) * (1 + len(self.words.symbols) // 8 * self.gives_sets)
            > MAX_SYMBOLS
        ):
            raise CraspError(f"{count:,} words of up to {span[-1]:,} symbols are too many to hold")
        cases: list[Case] = []
        with Task("drawing words", count) as task:
            source = self._source(span)
            for start in range(0, count, _AT_A_TIME):
                drawn = source.draw(span, start, min(start + _AT_A_TIME, count))
                if isinstance(source, PromptedWords):
                    cases += self._answered(drawn, source)
                elif self.is_rasp:
                    cases += (Case(x.word, x.answer, 1, len(x.word)) for x in drawn if x.answer)
                else:
                    cases += self.cases([x.word for x in drawn])
                task.done = len(cases)
        if not cases:
            raise CraspError("RASP has no values on the empty word; choose other lengths")
        return cases

    def _source(self, span: range) -> Source:
        words, given = self.words, self._options
        if self.objective == "answers":
            choices = given.prompts, given.alphabet, given.distinct
            source = prompted_words(words, [span], WordSet(), *choices)
        elif self._futures:
            source = labelled_words(words, [span], WordSet(), 1, 0)
        else:
            source = labelled_words(words, [span], WordSet(), lenient=True)
        if self.objective == "answers" or self.is_rasp:
            self.notes |= dict.fromkeys(source.notes)
        return source

    def cases(self, words: Sequence[Integers]) -> list[Case]:
        """Of any words, for any objective but answers. What has no answer is left out or cut."""
        found: list[Any]
        if self._futures:
            found = [rows[: rows.any(axis=1).sum()] for rows in self._futures(words)]
            words = [word[: max(len(x) - 1, 0)] for word, x in zip(words, found, strict=True)]
        elif self.is_rasp:
            found = self.words.answers(words)
        elif self.objective == "states":
            assert self.automaton
            found = [list(map(self._states.__getitem__, visited(self.automaton, x))) for x in words]
        else:
            first = self.words.answers([np.zeros(0, np.int64)])
            join: Any = list.__add__ if self.words.labels else np.append
            found = [join(first, answers) for answers in self.words.along(words)]
        pairs = zip(words, found, strict=True)
        return [Case(w, x, self.is_rasp, len(w)) for w, x in pairs if x is not None and len(x)]

    def _answered(self, drawn: list[Drawn], source: PromptedWords) -> list[Case]:
        words = self.words
        assert isinstance(words, ProgramWords)
        whole = [np.append(x.word, words.codes(x.answer)) for x in drawn]
        answers: list[list[str]] | list[Flags] = [[*x.answer, EOS] for x in drawn]
        if self.gives_sets:
            tables = zip(prompted(words, whole), drawn, strict=True)
            answers = [rows[len(x.word) :] for rows, x in tables]
        return [
            Case(word, found, len(x.word), source.length(x.word))
            for word, found, x in zip(whole, answers, drawn, strict=True)
        ]

    @cached_property
    def _states(self) -> tuple[str, ...]:
        assert self.automaton
        return tuple(f"<q{state}>" for state in range(len(self.automaton.moves)))

    @property
    def columns(self) -> tuple[str, ...]:
        """The symbols that a set of next symbols has a column for, before that of the end."""
        return self.words.symbols if self._futures else self.words.encoding.symbols

    def vocabulary(self, cases: Sequence[Case], listed: int = 0) -> Vocabulary:
        """A RASP model gets a token for each value in the cases, unless it gives a number.

        With up to `listed` values, it never does that.
        """
        if isinstance(self.words, SequenceWords):
            values = dict.fromkeys(chain.from_iterable(case.answers for case in cases))
            return _decoding(self.words.tokens, list(values), listed).vocabulary
        output: Output = NextTokenOutput() if self.gives_sets else VerdictOutput()
        if labels := self._states if self.objective == "states" else self.words.labels:
            _check_count(labels)
            output = LabelOutput(labels)
        own = self.subject.alphabet if isinstance(self.subject, Program) else ()
        return Vocabulary(Alphabet(tuple(dict.fromkeys([*own, *self.words.symbols])), True), output)


def _decoding(symbols: tuple[Value, ...], values: list[Value], listed: int) -> FeatureDecoding:
    if not all(map(can_be_saved, values)):
        raise CraspError("a model's outputs are numbers, strings, None and tuples of those")
    if len(values) > listed and are_measurements(values, symbols):
        decoding = FeatureDecoding(symbols, None, TOLERANCE * float(max(map(abs, values))))
    else:
        _check_count(values)
        decoding = FeatureDecoding(symbols, tuple(ordered(values)))
    decoding.rows, decoding.faults = {}, ()
    return decoding


def title_of(program: Any) -> str | None:
    """The name of its file, or its bundled name."""
    return os.path.basename(os.path.normpath(program)) if is_name(program) else None


def ordered(values: Sequence[Value]) -> list[Value]:
    return sorted(values, key=lambda x: (0, x, "") if hasattr(x, "real") else (1, 0, repr(x)))


def _check_count(answers: Sequence[Value]) -> None:
    if len(answers) > MAX_TOKENS:
        raise CraspError(f"there are {len(answers):,} answers, and the limit is {MAX_TOKENS:,}")
