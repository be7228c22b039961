"""Whether C-RASP defines a regular language, and why not if it does not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, TypedDict, Unpack

from crasp.automata.automaton import Automaton
from crasp.automata.files import read_patterns
from crasp.automata.notation import Syntax
from crasp.automata.pattern import Pattern
from crasp.automata.sources import Regular, closed_automaton, read_regular
from crasp.automata.syntaxes import check_agreement, describe, readings
from crasp.base.alphabet_text import read_alphabet
from crasp.base.collector import collector_paused
from crasp.base.deadline import check_time
from crasp.base.errors import CraspError, RegexError, natural
from crasp.base.files import PathLike, path_text
from crasp.base.progress import Task
from crasp.base.text import counted, shortened
from crasp.program import Program
from crasp.synthesis.refinement import confused
from crasp.synthesis.tracker import Tracker

MAX_PERIOD = 12
MAX_WINDOW = 3
MAX_PRODUCT = 100_000  # moves of the automaton, times a period, times the possible windows
_LARGEST_BOUND = 1000


@dataclass(frozen=True, repr=False)
class Definability:
    """Truthy if the language is definable, with the `period` and the `window` that it needs.

    Otherwise the two `prefixes` lead to states that no plain counter tells apart, and the language
    has the first but not the second followed by the `suffix`. `bounds` are the largest period and
    window that were tried, if any were. A pattern was read in `syntax`, and `reading` says so in
    words if there was a choice that the user did not make.
    """

    language: Automaton = field(compare=False)
    definable: bool
    period: int = 1
    window: int = 0
    prefixes: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    suffix: tuple[str, ...] | None = None
    bounds: tuple[int, int] | None = None
    syntax: Syntax | None = field(default=None, compare=False)
    reading: str | None = field(default=None, compare=False)
    subject: str = field(default="an automaton", compare=False)  # for the program's comment

    def __bool__(self) -> bool:
        return self.definable

    @property
    def status(self) -> str:
        return "definable" if self else "not definable"

    @property
    def needs(self) -> str:
        """The extensions that it needs, in words; empty if none."""
        parts = [f"period {self.period}"] * (self.period > 1)
        parts += [f"a window of {counted(self.window, 'symbol')}"] * (self.window > 0)
        return " and ".join(parts)

    @property
    def reason(self) -> str:
        if self.prefixes is None or self.suffix is None:
            given = f", given {self.needs}" if self.needs else ""
            return f"Counters can tell apart the states in each loop of its automaton{given}."
        first, second = self.prefixes
        ending = (
            f"when followed by {self._shown(self.suffix)}" if self.suffix else "at the end marker"
        )
        lines = [
            f"{self._shown(first)} and {self._shown(second)} lead to two states in one loop of the "
            "automaton that no counter can tell apart.",
            f"They differ {ending}: the language has {self._shown(first + self.suffix)} "
            f"but not {self._shown(second + self.suffix)}.",
        ]
        if self.bounds is not None:
            lines.append(
                "With periodic and local predicates there is none up to these bounds: "
                f"period {self.bounds[0]} and window {self.bounds[1]}. Larger ones may have one."
            )
        return "\n".join(lines)

    def program(self, generator: bool = False) -> Program:
        """A program, or a generator, that is proved to define the language."""
        if not self:
            raise NotDefinable(self)
        from crasp.synthesis.programs import program_for  # It needs NumPy, and deciding does not.

        comment = f"{'Generates the' if generator else 'The'} words of {self.subject}"
        comment += f"\nHere {self.reading}." if self.reading else ""
        with Task("writing and proving the program"), collector_paused():
            return program_for(self.language, self.period, self.window, comment, generator)

    def to_dict(self) -> dict[str, Any]:
        """The answer as plain values, ready for JSON."""
        return {
            "definable": self.definable,
            "reason": self.reason,
            "period": self.period,
            "window": self.window,
            "prefixes": self.prefixes and list(map(list, self.prefixes)),
            "suffix": None if self.suffix is None else list(self.suffix),
            "bounds": self.bounds and {"period": self.bounds[0], "window": self.bounds[1]},
            "syntax": self.syntax,
            "reading": self.reading,
        }

    def __repr__(self) -> str:
        note = [f"Here {self.reading}."] if self.reading else []
        return "\n".join([self.status, self.reason, *note])

    def _shown(self, word: tuple[str, ...]) -> str:
        return self.language.quoted(word, 200)


def definable(
    language: Regular,
    end_marker: bool = False,
    *,
    alphabet: Iterable[str] | None = None,
    syntax: Syntax | None = None,
    extensions: bool = False,
    max_period: int = MAX_PERIOD,
    max_window: int = MAX_WINDOW,
) -> Definability:
    """Whether some C-RASP program accepts exactly the words of a regex or an automata-lib DFA.

    With `end_marker`, the verdict is read after the last symbol instead of at it. With
    `extensions`, the program may use periodic and local predicates, up to the given bounds.
    A pattern's `syntax` is "python" or "textbook", and is needed only if the answer depends on it.
    """
    bounds = natural("max_period", max_period), natural("max_window", max_window)
    if not bounds[0] or max(bounds) > _LARGEST_BOUND:
        raise CraspError(
            f"the largest period must be at least 1, and each bound at most {_LARGEST_BOUND:,}"
        )
    given = () if alphabet is None else read_alphabet(alphabet)
    sources = read_regular(language, given, syntax)
    with Task("deciding"), collector_paused():
        answers = [
            decide(closed_automaton(source, given), end_marker, bounds if extensions else None)
            for source in sources
        ]
    check_agreement(sources, [answer.status for answer in answers])
    if not isinstance(pattern := sources[0], Pattern):
        return answers[0]
    subject = shortened(" ".join(pattern.text.split()), 200)
    return replace(answers[0], syntax=pattern.syntax, reading=describe(pattern), subject=subject)


class RegexOptions(TypedDict, total=False):
    alphabet: Iterable[str] | None
    syntax: Syntax | None
    extensions: bool
    max_period: int
    max_window: int


def from_regex(
    language: Regular,
    end_marker: bool = False,
    *,
    generator: bool = False,
    **options: Unpack[RegexOptions],
) -> Program:
    """A program, or a `generator`, for the words of a regex or an automata-lib DFA.

    It takes the options of `definable`, and raises `NotDefinable` if that is falsy.
    """
    return definable(language, end_marker, **options).program(generator)


def definable_all(file: PathLike, **options: Any) -> list[tuple[str, str, Definability]]:
    """The place, the text and the answer of each pattern in a file or, for "-", standard input.

    If just one syntax reads all the patterns, they are all in that one.
    """
    alphabet = () if options.get("alphabet") is None else read_alphabet(options["alphabet"])
    rows, by_syntax = read_patterns(path_text(file), alphabet), defaultdict(list)
    for place, text in () if options.get("syntax") else rows:
        with _at(place):
            for pattern in readings(text, alphabet, None):
                by_syntax[pattern.syntax].append(pattern)
    whole = [patterns for patterns in by_syntax.values() if len(patterns) == len(rows)]
    answers = []
    with Task("deciding", len(rows)) as task:
        for number, (place, text) in task.counting(enumerate(rows)):
            with _at(place):
                if len(whole) != 1:
                    answer = definable(text, **options)
                else:
                    options["syntax"] = whole[0][number].syntax
                    answer = definable(text, **options)
                    answer = replace(answer, reading=describe(whole[0][number]))
            answers.append((place, text, answer))
    return answers


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except RegexError as error:
        raise RegexError(f"{place}: {error}") from None


def decide(language: Automaton, end_marker: bool, bounds: tuple[int, int] | None) -> Definability:
    tracker = Tracker.of(language, end_marker)
    if (pair := confused(tracker)) is None:
        return Definability(language, True)
    if bounds is not None:
        bounds = _affordable(tracker, *bounds)
        choices = product(range(1, bounds[0] + 1), range(bounds[1] + 1))
        # A window costs a level of depth, and a period does not.
        for period, window in sorted(choices, key=lambda c: (c[0] * 3 ** c[1], c[1]))[1:]:
            check_time()
            if confused(tracker.extended(period, window)) is None:
                return Definability(language, True, period, window)
    states = [tracker.origins[state] for state in pair]
    codes = language.distinguishing(states[0], states[1], may_be_empty=end_marker)
    first, second = map(tracker.graph.word, pair)
    accepted = language.accepting[language.after(codes, states[0])]
    prefixes = (first, second) if accepted else (second, first)
    suffix = tuple(language.symbols[code] for code in codes)
    return Definability(language, False, prefixes=prefixes, suffix=suffix, bounds=bounds)


def _affordable(tracker: Tracker, period: int, window: int) -> tuple[int, int]:
    """The bounds, lowered until the largest product is within the limit."""
    letters = len(tracker.letters)
    moves = len(tracker.origins) * letters
    window = min(window, 16) if letters > 1 else 0  # One letter makes every window the same.
    while (period > 1 or window) and moves * period * letters**window > MAX_PRODUCT:
        if letters**window >= period:
            window -= 1
        else:
            period -= 1
    return period, window


class NotDefinable(CraspError):
    """A regular language that no program defines. `answer` has the prefixes and the suffix."""

    def __init__(self, answer: Definability) -> None:
        super().__init__(answer)
        self.answer = answer
