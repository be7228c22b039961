"""`learn`: from labelled words to a program that the interpreter finds to fit them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from numbers import Real
from typing import Any

import numpy as np

from crasp.automata.automaton import Automaton
from crasp.base.alphabet import Word
from crasp.base.arrays import Flags
from crasp.base.deadline import OutOfTime, check_time, deadline_after, seconds_left, until
from crasp.base.errors import CraspError, NotLearned, RegexError, natural
from crasp.base.progress import Task
from crasp.base.text import counted, shortened
from crasp.datasets.futures import automaton_of
from crasp.datasets.words import ProgramWords
from crasp.language.listing import Listing
from crasp.learning.concept import Concept, Settings
from crasp.learning.examples import Answer, Examples, Suspect, rows_of
from crasp.learning.merging import bits
from crasp.learning.regular import SecondOpinion
from crasp.learning.search import terms as t
from crasp.learning.search.stock import Language
from crasp.learning.search.terms import Formula
from crasp.learning.writing import recognizer, written
from crasp.program import Program
from crasp.prove.prover import compared
from crasp.synthesis.decision import MAX_PERIOD, MAX_WINDOW, Definability, decide

MAX_DEPTH = 24
_LEARNED, _FAILED = "Learned from", "A failed attempt to learn from"
_ASKED_AFTER = 4, 6  # so many rounds, an automaton is tried
_WIDEST = 8  # window that is then tried, if all else fails
_SURE = 5  # times its own bits that an automaton must account for, to rule out every program
_DECIDING = 1  # second
_MANY = 100  # labels, past which a test that serves very few is pointed out
_FEW = 4  # classes, up to which each is learned again once an easier one is out of the way

Lines = list[tuple[Answer, Formula]]


class Learned(Program):
    """A program, and the given labels that it contradicts."""

    def __init__(self, listing: Listing, suspects: Sequence[Suspect]) -> None:
        super().__init__(listing)
        self.suspects = list(suspects)


def learn(
    words: Iterable[Word],
    labels: Iterable[Any],
    timeout: float = 60,
    *,
    alphabet: Iterable[str] | None = None,
    noise: float = 0,
    extensions: bool = True,
    seed: int = 0,
) -> Learned:
    """A short program that gives each word its label, or each position if the label is a list.

    Booleans, or 0 and 1, give a recogniser, and other labels a program with OUTPUT lines. `noise`
    is the share of the labels that may be wrong. Without `extensions` it has no period or window.
    If no program fits in time, `NotLearned` has the best attempt.
    """
    deadline = deadline_after(timeout)
    examples = Examples.of(rows_of(words, labels), alphabet)
    return fitted(examples, deadline, noise=noise, extensions=extensions, seed=seed)


def fitted(
    examples: Examples, deadline: float, *, noise: float, extensions: bool, seed: int
) -> Learned:
    noise = checked_noise(noise)
    language = Language(len(examples.alphabet.symbols), bool(extensions), MAX_DEPTH)
    allowed = int(noise * len(examples.given) + 1e-9)
    return Learner(examples, Settings(language, allowed, natural("seed", seed))).program(deadline)


def checked_noise(noise: float) -> float:
    if not (isinstance(noise, Real) and 0 <= noise < 0.5):
        raise CraspError(f"noise is a share from 0 to below 0.5, not {shortened(repr(noise))}")
    return float(noise)


class Learner:
    def __init__(self, examples: Examples, settings: Settings, hints: Sequence[Formula] = ()):
        self._examples, self._settings, self._hints = examples, settings, list(hints)
        self._points = examples.majority()
        examples.check_agreement(self._points, settings.allowed)
        self._settled: Lines = []
        self._open: dict[Answer, Concept] = {}

    @property
    def formulas(self) -> list[Formula]:
        return [formula for _, formula in self._lines(hopeful=False)]

    def program(self, deadline: float) -> Learned:
        examples, labels = self._examples, len(self._examples.given)
        reserve = 0.02 + 2e-7 * (labels * len(examples.classes) + int(examples.lengths.max()))
        with Task("learning") as self._task, suppress(OutOfTime), until(deadline - reserve):
            if examples.kind == "labels":
                self._search_labels()
            elif examples.kind == "next-symbols":
                self._search_columns()
            elif (other := self._search_verdict()) is not None:
                return other
        for hopeful in (True, False):
            lines = self._lines(hopeful)
            program = written(examples.kind, lines, examples.alphabet.symbols)
            if len(suspects := examples.mistakes(program)) <= self._settings.allowed:
                return self._headed(program, _LEARNED, suspects, *self._caution(lines))
        raise NotLearned(
            f"no program was found that fits the examples; the best attempt is wrong on "
            f"{len(suspects):,} of {counted(labels, 'label')}",
            self._headed(program, _FAILED, suspects),
        )

    def _caution(self, lines: Lines) -> list[str]:
        if True not in self._open or len(self._examples.given) < _MANY:
            return []
        use = self._open[True].least_use(lines[0][1])
        line = f"// One of its tests is there for the sake of just {counted(use, 'example')}."
        return [line] * bool(use)

    def _headed(self, program: Program, start: str, suspects: list[Suspect], *more: str) -> Learned:
        words, labels = len(self._examples.words), len(self._examples.given)
        given = counted(words, "word") + f" with {counted(labels, 'label')}" * (labels != words)
        wrong = f", and at odds with {counted(len(suspects), 'label')}" * bool(suspects)
        header = f"// {start} {given}{wrong}.", *more
        return Learned(replace(program.listing, header=header), suspects)

    def _lines(self, hopeful: bool) -> Lines:
        """What there is so far. A fit on the search's own words may well fit the others too."""
        examples = self._examples
        lines = self._settled + [
            (key, x.attempts[0] if hopeful else x.best) for key, x in self._open.items()
        ]
        if examples.kind != "labels":
            found = dict(lines)
            return [(key, found.get(key, t.FALSE)) for key in self._columns()]
        lines = [line for line in lines if line[1] != t.FALSE]
        rest = [x for x in examples.classes if x not in dict(lines)]
        last = [x for x in rest if x is not None and (None not in rest or not lines)][-1:]
        return lines + [(label, t.TRUE) for label in last]

    def _columns(self) -> dict[Any, Flags]:
        """Each Boolean of a recogniser or a generator, for each class."""
        classes: list[Any] = self._examples.classes
        if self._examples.kind == "verdicts":
            return {True: np.array(classes)}
        tokens = (*self._examples.alphabet.symbols, None)
        return {token: np.array([token in allowed for allowed in classes]) for token in tokens}

    def _search_columns(self) -> None:
        shared: dict[bytes, Concept] = {}
        for key, column in self._columns().items():
            if column.tobytes() not in shared:
                shared[column.tobytes()] = self._concept(column, self._hints)
            self._open[key] = shared[column.tobytes()]
        going = list(shared.values())
        while going:
            going = [x for x in going if not self._advanced(x)]

    def _search_labels(self) -> None:
        """A label whose line is settled needs no telling from those that come after it."""
        examples, hints = self._examples, self._hints
        counts = np.bincount(examples.given[self._points], minlength=len(examples.classes))
        left = [examples.classes[k] for k in np.argsort(counts, kind="stable")]
        while len(left) > 1:
            tried = [x for x in left if x is not None][: 1 if len(left) == 2 else None]
            earlier, self._open = self._open, {}
            for label in tried:
                own = hints + (earlier[label].attempts if label in earlier else [])
                self._open[label] = self._concept(
                    np.array([x == label for x in examples.classes]), own
                )
            done: list[Answer] = []
            while not done:
                done = [label for label, x in self._open.items() if self._advanced(x)]
            done.sort(key=lambda x: (self._open[x].formula is None, t.cost(self._open[x].best)))
            for label in done[: 1 if len(left) <= _FEW else len(left) - 1]:
                self._settled.append((label, self._open.pop(label).best))
                left.remove(label)
                is_own = examples.given[self._points] == examples.classes.index(label)
                self._points = self._points[~is_own]
        self._open = {}

    def _concept(self, column: Flags, hints: Sequence[Formula]) -> Concept:
        wanted = column[self._examples.given]
        return Concept(self._examples, self._points, wanted, self._settings, hints)

    def _advanced(self, concept: Concept) -> bool:
        """Whether that was its last round."""
        is_over = next(concept.rounds, True) is True
        self._task.note = f"{concept.agreement:.1%} right"
        return is_over

    def _search_verdict(self) -> Learned | None:
        """It gives a program if that is to come from an automaton, and not from the formula."""
        examples, settings = self._examples, self._settings
        concept = self._open[True] = self._concept(self._columns()[True], self._hints)
        opinion = SecondOpinion(examples, self._points, settings.seed)
        is_asked = not settings.allowed and settings.level is None
        for number in count(1):
            is_over, formula = self._advanced(concept), concept.formula
            is_due = is_over or number in _ASKED_AFTER
            if is_asked and is_due and (not is_over or not formula or opinion.doubts(formula)):
                automaton = opinion.automaton
                wins = automaton and (formula is None or opinion.overrules(formula))
                is_last = is_over or number == _ASKED_AFTER[-1]
                if automaton and wins and (found := self._from_automaton(automaton, is_last)):
                    return found
            if is_over:
                break
        return None if formula is None or t.is_plain(formula) else self._plain(formula)

    def _from_automaton(self, automaton: Automaton, is_last: bool) -> Learned | None:
        examples, concept = self._examples, self._open[True]
        usual = (MAX_PERIOD, MAX_WINDOW) if self._settings.language.extensions else None
        answer = decide(automaton, False, usual)
        wider = decide(automaton, False, (1, _WIDEST)) if usual and is_last and not answer else None
        if wider or answer:
            return self._of_answer(wider or answer)
        if not is_last or concept.label_bits < _SURE * bits(automaton):
            return None
        best = recognizer(concept.best, examples.alphabet.symbols)
        raise NotLearned(
            f"the examples fit an automaton of {counted(len(automaton.moves), 'state')}, whose "
            f"language plain C-RASP does not define.\n{answer.reason}",
            self._headed(best, _FAILED, examples.mistakes(best)),
        )

    def _of_answer(self, answer: Definability) -> Learned | None:
        with suppress(RegexError):
            suspects = self._examples.mistakes(program := answer.program())
            if len(suspects) <= self._settings.allowed:
                return self._headed(program, _LEARNED, suspects)
        return None

    def _plain(self, formula: Formula) -> Learned | None:
        """One with no period or window, if its language is regular and is decided to need none."""
        check_time(_DECIDING)
        program = recognizer(formula, self._examples.alphabet.symbols)
        automaton = automaton_of(ProgramWords(program, None, 0))
        if not automaton or not (answer := decide(automaton, False, None)):
            return None
        language = self._settings.language._replace(extensions=False)
        plain = Learner(self._examples, self._settings._replace(language=language, level=2))
        with suppress(NotLearned):
            found = plain.program(time.monotonic() + seconds_left() - _DECIDING)
            if compared(found, automaton, _DECIDING / 2):
                return found
        return self._of_answer(answer)
