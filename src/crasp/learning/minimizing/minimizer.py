"""`minimize`: learn the program again, prune it, and try every smaller one."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, NamedTuple

from crasp.base.deadline import OutOfTime, check_time, deadline_after, until
from crasp.base.errors import CraspError, NotLearned, natural
from crasp.base.outputs import bits
from crasp.base.progress import Task
from crasp.base.text import shortened
from crasp.language.listing import Listing
from crasp.learning.concept import Settings
from crasp.learning.examples import MAX_SYMBOLS, Examples, Row
from crasp.learning.learner import MAX_DEPTH, Learner
from crasp.learning.minimizing.enumeration import Enumeration, TooMany
from crasp.learning.minimizing.judge import Judge, short_words
from crasp.learning.minimizing.pruning import prunings, used
from crasp.learning.minimizing.size import is_core, is_plain, size
from crasp.learning.search.stock import Language
from crasp.learning.search.terms import Formula
from crasp.program import Program

_ROUNDS = 12  # of counterexamples
_NOTE = "// Size "


class _Effort(NamedTuple):
    level: int  # of the learner
    values: int  # in a size that is enumerated
    prunes: bool


_FULL, _QUICK = _Effort(1, 1_000_000_000, True), _Effort(0, 3_000_000, False)


class Minimized(Program):
    """A program that is proved equal to the `original`.

    It `is_minimal` if no plain program is smaller or, when that was asked for, shallower. None has
    a size below `least_size`.
    """

    def __init__(self, listing: Listing, original: Program, least: int, is_minimal: bool) -> None:
        super().__init__(listing)
        self.original, self.least_size, self.is_minimal = original, least, is_minimal
        self.size, self.original_size = size(listing), size(original.listing)

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        names = "size", "original_size", "least_size", "depth"
        found = {name: getattr(self, name) for name in names}
        more = {"original_depth": self.original.depth, "minimal": self.is_minimal}
        return {"program": self.source, **found, **more}


def minimize(
    program: Program,
    timeout: float = 60,
    *,
    by: Literal["size", "depth"] = "size",
    quick: bool = False,
    seed: int = 0,
) -> Minimized:
    """A smaller program, or with `by="depth"` a shallower one, that is proved equal to this one.

    If none is found in time, the result is the same program. `quick` tries only the cheapest ways.
    """
    deadline = deadline_after(timeout)
    if not isinstance(program, Program):
        raise CraspError(f"minimize takes a C-RASP program, not {type(program).__name__}")
    if by not in ("size", "depth"):
        raise CraspError(f"by is size or depth, not {shortened(repr(by))}")
    if program.encoding.matched:
        raise CraspError("a program that matches tokens needs an alphabet line to be minimized")
    work = _Minimizer(program, by == "depth", _QUICK if quick else _FULL, natural("seed", seed))
    with Task("minimizing") as task, suppress(OutOfTime), until(deadline):
        work.run(deadline, task)
    return work.result()


class _Minimizer:
    def __init__(self, program: Program, by_depth: bool, effort: _Effort, seed: int) -> None:
        self._original, self._by_depth, self._effort, self._seed = program, by_depth, effort, seed
        self._best = Program(used(program.listing))
        self._least_size, self._least_depth = 2, 0

    def run(self, deadline: float, task: Task) -> None:
        program, self._task, seconds = self._original, task, deadline - time.monotonic()
        self._judge = Judge(program, deadline, max(seconds / 12, min(seconds, 1)), self._seed)
        is_recognizer = not program.output.continues
        self._least_depth = self._depth_needed() if is_recognizer else 0
        if is_recognizer:
            self._enumerate(_QUICK.values)
        if self._is_minimal and not self._by_depth:
            return
        with suppress(OutOfTime), until(share := time.monotonic() + seconds / 2):
            self._relearn(min(program.depth, MAX_DEPTH), share)
            while self._by_depth and not self._is_minimal:
                if self._best.depth == 0 or not self._relearn(self._best.depth - 1, share):
                    break
        if self._effort.prunes:
            with suppress(OutOfTime), until(time.monotonic() + seconds / 3):
                self._prune()
            if is_recognizer and not self._by_depth:
                self._enumerate(self._effort.values)

    def result(self) -> Minimized:
        best, original = self._best, self._original
        sizes = [_figure(size(x.listing)) for x in (best, original)]
        note = f"{_NOTE}{sizes[0]} and depth {best.depth}"
        if best != original:
            note += f", and proved equal to a program of size {sizes[1]} and depth {original.depth}"
        lines = [f"{note}."]
        if self._is_minimal:
            aim = "shallower" if self._by_depth else "smaller"
            lines.append(f"// Proved minimal: no plain C-RASP program is {aim}.")
        first = original.listing.definitions[0]
        lost = first.above * (best.listing.definitions[0].above != first.above)
        kept = (x for x in (*original.listing.header, *lost[:1]) if x)
        header = (*(x for x in kept if not x.startswith((_NOTE, "// Proved minimal"))), *lines)
        listing = replace(best.listing, header=header)
        return Minimized(listing, original, self._least_size, self._is_minimal)

    @property
    def _is_minimal(self) -> bool:
        listing = self._best.listing
        if self._best.output.continues:
            return False
        if self._by_depth:
            return is_plain(listing) and self._best.depth <= self._least_depth
        return is_core(listing) and size(listing) <= self._least_size

    def _is_better(self, candidate: Program) -> bool:
        order = -1 if self._by_depth else 1
        own, best = ((size(x.listing), x.depth)[::order] for x in (candidate, self._best))
        return own < best and candidate.depth <= self._original.depth

    def _taken(self, candidate: Program) -> bool | None:
        """Whether it is equal, in which case it is the best so far."""
        if is_equal := self._judge.is_equal(candidate):
            self._best, self._task.note = candidate, f"size {_figure(size(candidate.listing))}"
        return is_equal

    def _depth_needed(self) -> int:
        """At depth 0 only the last symbol counts, and at depth 1 not the order of the others."""
        judge = self._judge
        found = [(x, y[-1]) for x, y in zip(judge.words, judge.wanted, strict=True)]
        turned = [(*sorted(word[:-1])[::step], *word[-1:]) for word, _ in found for step in (1, -1)]
        found += zip(turned, self._original.answers(turned), strict=True)
        for depth in (2, 1):
            keyed = {((word[-1:], *sorted(word) * (depth - 1)), answer) for word, answer in found}
            if len(keyed) > len(dict(keyed)):
                return depth
        return 0

    def _relearn(self, depth: int, deadline: float) -> bool:
        """Whether the learner, with the program as its teacher, finds a better one."""
        judge, program, hints = self._judge, self._original, list[Formula]()
        if not program.alphabet or len(judge.symbols) > MAX_SYMBOLS:
            return False
        language = Language(len(program.alphabet), not is_plain(program.listing), depth)
        settings = Settings(language, 0, self._seed, self._effort.level)
        for _ in range(_ROUNDS):
            rows = list(map(Row, judge.words, judge.wanted))
            try:
                learner = Learner(Examples.of(rows, judge.symbols), settings, hints)
                candidate, hints = judge.with_alphabet(learner.program(deadline)), learner.formulas
            except (NotLearned, CraspError):
                return False
            if not self._is_better(candidate) or (is_equal := self._taken(candidate)) is None:
                return False
            if is_equal:
                return True
        return False

    def _prune(self) -> None:
        tried = 0
        while True:
            for listing in islice(prunings(self._best.listing), tried, None):
                check_time()
                candidate = Program(listing)
                is_hopeful = self._is_better(candidate) and self._judge.agrees(candidate)
                if is_hopeful and self._taken(candidate):
                    break
                tried += 1
            else:
                return

    def _enumerate(self, most: int) -> None:
        judge = self._judge
        rare = sorted(zip(judge.words, judge.wanted, strict=True), key=lambda x: len(x[0]))
        words = [*islice(short_words(judge.symbols), 63)]
        for verdict in (True, False):
            words += [x for x, y in rare if y[-1] == verdict and 5 < len(x) <= 12][:40:8]
        with suppress(TooMany):
            for _ in range(4 * _ROUNDS):
                short = [x for x in judge.counterexamples if len(x) < 200]
                if not self._smallest(Enumeration(self._original, words + short, most)):
                    return
                if len(judge.counterexamples[-1]) >= 200:
                    return

    def _smallest(self, enumeration: Enumeration) -> bool:
        """Whether it met a new counterexample, and so has to start again."""
        for total in range(2, min(size(self._best.listing), 40)):
            found = map(self._judge.with_alphabet, enumeration.matches(total - 1))
            if not (candidates := list(found)):
                self._least_size = max(self._least_size, total + 1)
                continue
            for candidate in sorted(filter(self._is_better, candidates), key=lambda x: x.depth):
                if (is_equal := self._taken(candidate)) is not None:
                    return not is_equal
            return False
        return False


def _figure(number: int) -> str:
    return f"{number:,}" if bits(number) < 60 else f"about 2^{bits(number)}"
