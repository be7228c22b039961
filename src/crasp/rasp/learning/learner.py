"""`rasp.learn`: from inputs and outputs to a program that the evaluator finds to fit them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from math import inf
from random import Random
from typing import Any

from crasp.base.deadline import OutOfTime, check_time, deadline_after, until
from crasp.base.errors import NotLearned, RaspError, natural
from crasp.base.lists import paired
from crasp.base.progress import Task
from crasp.base.text import counted
from crasp.rasp.expressions import Input, SOp
from crasp.rasp.learning.code import Code, source
from crasp.rasp.learning.endings import Endings
from crasp.rasp.learning.examples import MAX_LENGTH, Batch, Pair, Vocabulary, checked_pairs
from crasp.rasp.learning.goals import Ending, Stock
from crasp.rasp.learning.growth import Growth, Row
from crasp.rasp.scalars import OPERATORS
from crasp.rasp.source.loading import parse

_POSITIONS, _PAIRS = 400, 12_000  # in the first batch: positions, and pairs of them
_ADDED = 5  # examples at a time
_STEPS = 250, 1500, 10_000, 40_000, 120_000  # rows after which endings are looked for
_VALUES = 80_000_000  # in all the rows


class Learned(SOp):
    """A sequence that prints as the `.rasp` text that defines it."""

    def __init__(self, text: str) -> None:
        super().__init__(parse(text).output().node)
        self.source = text

    def name(self, name: str) -> Any:
        return SOp(self.node).name(name)

    def __repr__(self) -> str:
        return self.source

    def _repr_html_(self) -> None:
        return None

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return Learned, (self.source,)


def learn(
    inputs: Iterable[Input], outputs: Iterable[Input], timeout: float = 60, *, seed: int = 0
) -> Learned:
    """A short program that gives each input its output, which has a value for each token.

    It prints as the text of a `.rasp` file. If no program fits in time, `NotLearned` has the best
    attempt.
    """
    deadline = deadline_after(timeout)
    return fitted(paired(inputs=inputs, outputs=outputs), "inputs[{}]".format, deadline, seed)


def fitted(
    given: Iterable[tuple[Any, Any]], place: Callable[[int], str], deadline: float, seed: int
) -> Learned:
    pairs = checked_pairs(given, place)
    Random(natural("seed", seed)).shuffle(pairs)
    return _Learner(pairs).program(deadline)


class _Learner:
    def __init__(self, pairs: list[Pair]) -> None:
        self._pairs, self._vocabulary = pairs, Vocabulary(pairs)
        self._usable = [x for x in pairs if 0 < len(self._vocabulary.body(x).input) <= MAX_LENGTH]
        self._chosen = self._first_examples()
        self._tried: dict[Code, list[Pair]] = {}
        self._best: tuple[int, Code] | None = None  # with its errors on the first examples
        self._fit: Ending | None = None

    def program(self, deadline: float) -> Learned:
        growth = Growth(Batch(self._chosen, self._vocabulary))
        self._errors(growth, Endings(growth, Stock(list(islice(growth.rows(), 3)))).nearest())
        with Task("learning") as self._task, suppress(OutOfTime), until(deadline):
            while wrong := self._search():
                self._chosen += wrong
        given = counted(len(self._pairs), "different example")
        if self._fit:
            return self._built(growth, self._fit.code, f"Learned from {given}.")
        assert self._best
        tried = counted(len(self._pairs[:_POSITIONS]), "example")
        raise NotLearned(
            "no program was found that fits the examples; the best attempt is wrong on "
            f"{self._best[0]:,} of the {tried} that it was tried on",
            self._built(growth, self._best[1], f"A failed attempt to learn from {given}."),
        )

    def _first_examples(self) -> list[Pair]:
        """Random ones of the shorter three quarters, and of none that is very long."""
        sizes = sorted(len(pair.input) for pair in self._usable)
        longest = min(sizes[-1], max(20, sizes[len(sizes) // 20]))
        chosen, room = list[Pair](), min(_POSITIONS, _PAIRS // longest)
        for pair in self._usable:
            if len(pair.input) <= longest and (room > 0 or len(chosen) < 2):
                chosen.append(pair)
                room -= len(pair.input)
        return chosen

    def _search(self) -> list[Pair]:
        """It gives examples that refute what fits the batch, or none once it has ended."""
        growth = Growth(Batch(self._chosen, self._vocabulary))
        for rows in self._stocks(growth):
            self._task.note = f"{len(rows):,} sequences"
            endings, wrong = Endings(growth, Stock(rows)), list[Pair]()
            for ending in endings.all()[:_ADDED]:
                if self._fit and ending.cost >= self._fit.cost:
                    break
                errors = self._errors(growth, ending.code)
                self._fit = self._fit if errors else ending
                wrong += [x for x in errors if x not in self._chosen and x not in wrong][:_ADDED]
            # The longer a fit is, the more likely it is that a shorter one is still to come.
            excess = self._fit.cost - rows[-1].cost if self._fit else inf
            if (
                excess <= 0
                or (excess <= 6 and len(rows) >= _STEPS[1])
                or (self._fit and len(rows) >= _STEPS[3])
            ):
                break
            if wrong:
                return wrong
            self._errors(growth, endings.nearest())
        return []

    def _stocks(self, growth: Growth) -> Iterator[list[Row]]:
        rows, source = list[Row](), growth.rows()
        for size in _STEPS:
            more = list(islice(source, max(min(size, _VALUES // growth.batch.size) - len(rows), 0)))
            if not more:
                return
            yield (rows := rows + more)

    def _built(self, growth: Growth, code: Code, comment: str) -> Learned:
        return Learned(source(self._vocabulary.framed(code, growth.token_code), comment))

    def _errors(self, growth: Growth, code: Code) -> list[Pair]:
        """Some examples on which it is wrong, shortest first, if there are any."""
        if code not in self._tried:
            program, start, wrong = self._built(growth, code, ""), 0, list[Pair]()
            while not wrong and start < len(self._pairs):
                part = self._pairs[start : start + min(max(3 * start, _POSITIONS), 20_000)]
                wrong = _refuting(program, part)
                if not start and (self._best is None or len(wrong) < self._best[0]):
                    self._best = len(wrong), code
                start += len(part)
                check_time()
            self._tried[code] = sorted(wrong, key=lambda pair: len(pair.input))
        return self._tried[code]


def _refuting(program: SOp, pairs: Sequence[Pair]) -> list[Pair]:
    try:
        found = program.answers([pair.input for pair in pairs])
    except RaspError:
        half = len(pairs) // 2
        return (
            _refuting(program, pairs[:half]) or _refuting(program, pairs[half:])
            if half
            else [*pairs]
        )
    return [
        pair
        for pair, values in zip(pairs, found, strict=True)
        if tuple(values) != pair.output and not all(map(OPERATORS["=="], values, pair.output))
    ]
