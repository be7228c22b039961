"""The errors that a user can cause."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

from crasp.base.text import closest, shortened

T = TypeVar("T")


class CraspError(Exception):
    """The base of every error that comes from a user's input."""


class Place(NamedTuple):
    """Where a fault starts, counting from 1, and how many characters of that line it covers."""

    line: int
    column: int
    length: int


class ProgramError(CraspError):
    """A program that cannot be read or is not well typed, with the `places` in its text."""

    places: tuple[Place, ...] = ()


class WordError(CraspError):
    """A word that is not a sequence of the program's symbols, or is too long for a model."""


class CompileError(CraspError):
    """A program that cannot be compiled exactly."""


class ModelError(CraspError):
    """A model folder that cannot be read or written, or weights that give no verdict."""


class GenerationError(CraspError):
    """A generator that gets stuck or never ends, or a program that is not a generator."""


class RegexError(CraspError):
    """A pattern or an automaton that cannot be read, or is too large."""


class RaspError(CraspError):
    """A RASP expression that is misused, or that has no value on some input."""


class NotLearned(CraspError):
    """No program was found that fits the examples. `best` is the one that came nearest."""

    def __init__(self, message: str, best: Any) -> None:
        super().__init__(message, best)
        self.best = best

    def __str__(self) -> str:
        return str(self.args[0])


class UnknownName(CraspError, KeyError):
    """A name that a trace, a program or a file lacks."""

    def __init__(self, lack: str, name: object, known: Iterable[str]) -> None:
        super().__init__(lack, name, list(known))

    def __str__(self) -> str:
        lack, name, known = self.args
        guess = closest(str(name), known)
        advice = f"; did you mean {shortened(guess)}?" if guess else ""
        return f"{lack} {shortened(str(name))}{advice}"


def each_word(function: Callable[[Any], T], words: Iterable[Any]) -> list[T]:
    """The function of each word. An error says which word it was."""
    results: list[T] = []
    try:
        results.extend(map(function, words))
    except (WordError, RaspError) as error:
        raise in_word(len(results), error) from error.__cause__
    return results


def in_word(index: int, error: CraspError) -> CraspError:
    return type(error)(f"words[{index}]: {error}")


def natural(name: str, value: object) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**63:
        raise CraspError(f"{name} must be an integer, at least 0, not {shortened(repr(value))}")
    return int(value)
