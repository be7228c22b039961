"""The lengths at which a model is trained and tested, and the words that it is tested on."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

from crasp.base.errors import GenerationError
from crasp.datasets.sampler import MAX_LENGTH, span_of, spans_of
from crasp.training.options import Options
from crasp.training.problems import Case, Problem

USUAL = (1, 50)
TRAINING, TESTING = 0, 1  # the streams of random numbers


class Ranges:
    """A default range is cut to the model's `limit`. One that was asked for has to be within it.

    The default for testing is the two ranges that follow the training range, each as long as it.
    """

    def __init__(
        self, problem: Problem, options: Options, default: tuple[int, int], limit: int | None
    ) -> None:
        self._problem, self._options, self._limit = problem, options, limit
        most = min(MAX_LENGTH, MAX_LENGTH if limit is None else limit)
        cut = min(default[0], most), min(default[1], most)
        self.trained = span_of(cut if options.length is None else options.length)
        end = self.trained[-1]
        starts = (end + 1, 2 * end + 1) if end and not options.guide else ()
        self._longer = [range(x, min(x + end, most + 1)) for x in starts if x <= most]
        if options.test_length is not None:
            self._longer = spans_of(options.test_length)
        self.spans = [self.trained, *self._longer]

    def draw(self, span: range, count: int, stream: int) -> list[Case]:
        asked = self._options.length if span == self.trained else self._options.test_length
        cases = self._problem.draw(span, count, stream)
        fitting = [x for x in cases if self._limit is None or len(x.word) <= self._limit]
        if not fitting or (asked is not None and len(fitting) < len(cases)):
            raise GenerationError(
                f"lengths {span[0]}-{span[-1]} have words of {max(len(x.word) for x in cases):,} "
                f"symbols, and the model takes at most {self._limit:,}; choose shorter lengths, or "
                "make the model for longer ones"
            )
        return fitting

    def first_test(self) -> list[Case]:
        return self.draw(self.trained, self._options.test_count, TESTING)

    @cached_property
    def longer_tests(self) -> dict[range, list[Case]]:
        """A default range that has no words is left out."""
        tests, excused = {}, [GenerationError] * (self._options.test_length is None)
        for span in self._longer:
            with suppress(*excused):
                tests[span] = self.draw(span, self._options.test_count, TESTING)
        return tests
