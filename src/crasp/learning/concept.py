"""Learning one Boolean: on which words to search, how hard, and when a formula will do.

The search sees about a thousand words. What it finds is run on all the examples, and some on which
it is wrong are added.
"""

from __future__ import annotations

import operator
from collections.abc import Generator, Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from crasp.base.arrays import Flags, Integers
from crasp.learning.examples import Examples
from crasp.learning.search import terms as t
from crasp.learning.search.descent import Attempt
from crasp.learning.search.holes import without_each
from crasp.learning.search.rounds import FEW_BITS, Search
from crasp.learning.search.stock import Language
from crasp.learning.search.terms import Formula
from crasp.learning.search.words import ones
from crasp.learning.thin import unlikely_words
from crasp.learning.writing import recognizer

WORDS, SLOTS = 1200, 150_000  # that the search starts with
_ADDED, _REPEATS = 48, 12  # words at a time, and times in one round
_VOTES, _SHARE = 4, 0.003  # the most times that a word counts, once for each such share
_FEW = 4
_SUPPORTED = 2  # times its own bits that each test has to save, or the search goes on for a while


class Settings(NamedTuple):
    """`allowed` is the number of wrong labels. No round goes above the `level`, if there is one."""

    language: Language
    allowed: int
    seed: int
    level: int | None = None


class Concept:
    """Whether the examples' labels with the numbers in `points` are `wanted`.

    `rounds` yields after each round of search, and ends once there is a `formula` that will do.
    """

    def __init__(
        self,
        examples: Examples,
        points: Integers,
        wanted: Flags,
        settings: Settings,
        hints: Iterable[Formula] = (),
    ) -> None:
        self._examples, self._points, self._settings = examples, points, settings
        self._wanted, self._random = wanted, np.random.default_rng(settings.seed)
        self._counted = np.isin(examples.groups, examples.groups[points])
        self._chosen, self._guesses = self._first_words(), list[tuple[Integers, bool]]()
        self._search = self._new_search(hints)
        self._checked: dict[Formula, Flags] = {}
        self.formula: Formula | None = None
        self.rounds = self._all_rounds()

    @property
    def attempts(self) -> list[Formula]:
        """The likeliest first."""
        found = [x.formula for x in (self._search.fit, self._search.best) if x]
        return list(dict.fromkeys([self.formula, *found] if self.formula else found))

    @property
    def best(self) -> Formula:
        return self.formula or self._search.best.formula

    @property
    def agreement(self) -> float:
        """On the words that the search sees."""
        search = self._search
        return 1 - (search.fit or search.best).errors / ones(search.scorer.ends.used)

    @property
    def label_bits(self) -> float:
        return self._search.scorer.total

    def least_use(self, formula: Formula) -> int:
        """The fewest labels that one of its tests is needed for, or 0 if each has over three."""
        scorer, uses = self._search.scorer, [_FEW]
        for other in (x for pair in without_each(scorer.ends, formula) for x in pair[1:]):
            if scorer.attempt(other).errors < scorer.attempt(formula).errors + _FEW:
                wrong = (self._wrong(x)[self._points].sum() for x in (other, formula))
                uses.append(int(operator.sub(*wrong)))
        return max(min(uses), 1) % _FEW

    def _all_rounds(self) -> Iterator[None]:
        yield from self._until_settled(self._settings.level)
        if self._examples.kind != "verdicts" or self._settings.allowed or not self.formula:
            return
        symbols = self._examples.alphabet.symbols
        unlikely = unlikely_words(self._examples, self._points, self._wanted, self._random)
        texts = [self._examples.alphabet.join(symbols[k] for k in word) for word in unlikely]
        for _ in range(_REPEATS if texts else 0):
            hits = np.flatnonzero(recognizer(self.formula, symbols).accepts_all(texts))
            if not hits.size:
                return
            self._guesses += [(np.array(unlikely[k]), False) for k in hits[:: len(hits) // 100 + 1]]
            self._search = self._new_search([self.formula])
            if not (yield from self._until_settled(int(self._settings.level != 0))):
                return

    def _until_settled(self, last: int | None) -> Generator[None, None, bool]:
        """Rounds alternate between plain C-RASP and, if they are allowed, the extensions."""
        language = self._settings.language
        levels = count() if last is None else range(last + 1)
        found = None
        for level, extended in ((x, y) for x in levels for y in (False, True)):
            is_clear = found and self._search.scorer.support(found.formula) >= _SUPPORTED
            if extended and (is_clear or not language.extensions or (level > 1 and found)):
                continue
            found = self._round(language._replace(extensions=extended), level)
            if found and self._guesses and found.cost > 2 * t.cost(self.best) + 20:
                found = None
            if found:
                self.formula = found.formula
                if self._is_settled(found, level, extended):
                    break
            yield
        return found is not None

    def _round(self, language: Language, level: int) -> Attempt | None:
        """What it finds, if that has few enough errors on all the examples."""
        for _ in range(_REPEATS):
            search = self._search
            if search.fit is None or search.fit.formula not in (t.TRUE, t.FALSE):
                search.round(language, level)
            tried = [search.best] * bool(self._settings.allowed) + [x for x in [search.fit] if x]
            for found in tried:
                wrong = self._wrong(found.formula)
                if (wrong & self._counted).sum() <= self._settings.allowed:
                    return found
            if not tried:
                return None
            unseen = np.setdiff1d(self._points[wrong[self._points]], self._chosen)
            if not unseen.size or found.errors > self._settings.allowed:
                return None
            self._chosen = np.concatenate([self._chosen, self._some(unseen, _ADDED, SLOTS // 16)])
            self._search = self._new_search([found.formula, search.best.formula])
        return None

    def _is_settled(self, found: Attempt, level: int, extended: bool) -> bool:
        scorer, tests = self._search.scorer, len(list(t.leaves(found.formula)))
        if found.formula in (t.TRUE, t.FALSE) and not found.errors:
            return True
        if scorer.support(found.formula) >= _SUPPORTED and not found.errors:
            return level > 0 or (tests == 1 and t.is_plain(found.formula))
        is_last = extended or not self._settings.language.extensions
        return level > 1 or (level == 1 and is_last and scorer.total < FEW_BITS)

    def _wrong(self, formula: Formula) -> Flags:
        if formula not in self._checked:
            program = recognizer(formula, self._examples.alphabet.symbols)
            self._checked[formula] = self._examples.verdicts(program) != self._wanted
        return self._checked[formula]

    def _new_search(self, hints: Iterable[Formula]) -> Search:
        chosen = self._chosen
        if self._settings.allowed:  # A word that many of the examples have counts for more.
            groups = self._examples.groups
            votes = np.bincount(groups, 2 * self._wanted - 1)[groups[chosen]]
            chosen = chosen.repeat((abs(votes) / _SHARE / len(groups)).clip(1, _VOTES).astype(int))
        given = [(self._examples.prefix(k), self._wanted[k]) for k in chosen]
        accepted, rejected = ([x for x, y in given + self._guesses if y == z] for z in (1, 0))
        search = Search(accepted, rejected, not self._settings.allowed, self._settings.seed)
        search.offer(hints)
        return search

    def _first_words(self) -> Integers:
        sides = sorted((self._points[self._wanted[self._points] == x] for x in (1, 0)), key=len)
        rarer = self._some(sides[0], WORDS // 2, SLOTS // 2)
        room = SLOTS - min(self._slots(rarer).sum(), SLOTS // 2)
        return np.concatenate([rarer, self._some(sides[1], WORDS - len(rarer), room)])

    def _some(self, points: Integers, most: int, slots: int) -> Integers:
        """A quarter are the shortest, and the others random. Long ones go if they take the room."""
        points = self._random.permutation(points)
        order = np.argsort(self._examples.lengths[points], kind="stable")
        kept = np.concatenate([order[: most // 4], np.sort(order[most // 4 :])])[:most]
        points = points[kept[np.argsort(self._examples.lengths[points[kept]], kind="stable")]]
        sizes = self._slots(points)
        return np.compress(sizes.cumsum() - sizes < slots, points)

    def _slots(self, points: Integers) -> Integers:
        return np.asarray(self._examples.lengths[points] // 64 * 64 + 64)
