"""Rounds of search with more and more tests, and when to stop."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from random import Random

from crasp.base.arrays import Integers
from crasp.learning.search import terms as t
from crasp.learning.search.descent import Attempt, Descent, Scorer
from crasp.learning.search.stock import Effort, Language, Stock
from crasp.learning.search.terms import FALSE, TRUE, Formula
from crasp.learning.search.words import Ends

EFFORTS = (
    Effort(3_000, 30, 300, 16, 4, 4, 4, 2),
    Effort(30_000, 150, 1_500, 40, 40, 8, 6, 3),
    Effort(150_000, 400, 5_000, 100, 300, 14, 8, 3),
    Effort(600_000, 1_000, 15_000, 200, 1_000, 24, 12, 4),
)
FEW_BITS = 64  # in the labels, below which they may not pay for even the right formula
_EXTENDED, _LAST, _INTRICATE = 10, 7, 4  # bits that each of these has to save
_PATCHES = 90  # bits that a formula may spend, beyond the best score, to be right on every word


class Search:
    """`best` has the best score so far, and `fit` is the best of those with no error."""

    def __init__(
        self, accepted: Sequence[Integers], rejected: Sequence[Integers], exact: bool, seed: int
    ):
        self._ends = Ends(accepted, rejected)
        self._random = Random(seed)
        self.scorer = Scorer(self._ends)
        self._exact = exact or self.scorer.total < FEW_BITS
        self.best = self.scorer.attempt(TRUE)
        self.fit: Attempt | None = None
        self.offer([TRUE, FALSE])

    def offer(self, formulas: Iterable[Formula]) -> None:
        for formula in formulas:
            self._record(self.scorer.attempt(formula))

    def round(self, language: Language, level: int) -> None:
        effort = EFFORTS[min(level, len(EFFORTS) - 1)]
        weight = max(2, 200 / (self.scorer.total + 1)) if self._exact else 1
        stock = Stock(self._ends, language, effort)
        earlier = [x.formula for x in (self.best, self.fit) if x]
        earlier = [x for x in earlier if language.extensions or t.is_plain(x)]
        clear = Descent(self.scorer, stock, True, self._random)
        self._record_all(clear.attempts([TRUE], 2 * effort.steps, weight))
        if not self._is_simple_fit():
            descent = Descent(self.scorer, stock, False, self._random)
            for most in range(1, 3 if level else 1):
                self._record_all(descent.attempts([TRUE], effort.steps, weight, most))
            for starts in ([TRUE], [*earlier, self.best.formula]):
                if not self._is_simple_fit():
                    self._record_all(descent.attempts(starts, effort.steps // 2 + 2, weight))
            if self._exact and self.best.errors and self.best.surprise < _PATCHES:
                self._patch(descent)
        if self.fit:  # A case for each symbol may be shorter.
            formula, codes = self.fit.formula, range(language.symbols)
            cases = (t.join(True, [t.Test(k), t.at_symbol(formula, k)]) for k in codes)
            self.offer([t.join(False, cases)])

    def _is_simple_fit(self) -> bool:
        """One test that accounts for all the labels many times over."""
        fit = self.fit
        return bool(
            fit and not isinstance(fit.formula, t.Join) and self.scorer.total > 8 * fit.score
        )

    def _record_all(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            self._record(attempt)

    def _patch(self, descent: Descent) -> None:
        """Go on to a fit, if a few tests do that, each for the sake of a word or two."""
        attempt = self.best
        while attempt.errors and attempt.score < self.best.score + _PATCHES:
            steps = [self.scorer.attempt(x) for x in descent.steps(attempt.formula, 20)]
            better = [x for x in steps if x.errors < attempt.errors]
            if not better:
                return
            attempt = min(better, key=lambda x: x.score + 10 * x.surprise)
            self._record(attempt)

    def _record(self, attempt: Attempt) -> None:
        if attempt.errors and attempt.score > self._score(self.best):
            return
        if self._score(attempt) < self._score(self.best):
            self.best = attempt
        if not attempt.errors and (
            self.fit is None or self._score(attempt) < self._score(self.fit)
        ):
            self.fit = attempt

    def _score(self, attempt: Attempt) -> float:
        """It prefers plain and clear formulas, and far shorter ones if labels may be wrong.

        One that tests no symbol outside a count is likelier to suit the empty word.
        """
        formula = attempt.formula
        reads_last = any(isinstance(x, t.Test) for x in t.leaves(formula))
        extra = _EXTENDED * (not t.is_plain(formula)) + _LAST * reads_last
        return (
            attempt.score
            + extra
            + _INTRICATE * t.intricacy(formula)
            + attempt.cost * (not self._exact)
        )
