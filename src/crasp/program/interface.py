"""What commands, pages and folders can ask of a program or a model, whatever its language."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from crasp.base.alphabet import Word
from crasp.base.errors import CraspError, GenerationError
from crasp.base.outputs import Output
from crasp.program.patches import Patch
from crasp.program.trace import BaseTrace

Language = Literal["C-RASP", "RASP"]
MAX_LENGTH = 1000  # of a generated word, by default
_NOT_FOR_RASP = "this is RASP, and C-RASP is needed here, for a generator; RASP has .decode"


class LineFormat(NamedTuple):
    """How a line of text, from a file or the command line, is read as a word."""

    is_comment: Callable[[str], bool]
    spaces: str | None  # at the ends of a line: keep, strip, or None if the user has to say
    tokens: Callable[[str], Sequence[str]] | None = None  # None if the text is the word

    def words(self, lines: Sequence[str]) -> Sequence[Word]:
        return lines if self.tokens is None else list(map(self.tokens, lines))


class Runnable:
    """A program or a model. It has no metaclass, which would slow every `isinstance`."""

    language: ClassVar[Language]
    output: Output

    @property
    def kind(self) -> str:
        """Such as "generator" or "RASP model"."""
        return self.output.noun

    @abstractmethod
    def answer(self, word: Any, /) -> Any:
        """The verdict on a word or, in RASP, the list of its values."""

    def answers(self, words: Iterable[Any]) -> list[Any]:
        return list(map(self.answer, words))

    @abstractmethod
    def trace(self, word: Any, /) -> BaseTrace[Any]:
        """Every named value at every position."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """What it reads and computes, as plain values that are ready for JSON."""

    @abstractmethod
    def line_format(self, split: bool = False, spaces: str | None = None) -> LineFormat:
        """`split` and `spaces` are the commands' options. One that does not apply is refused."""

    def samples(
        self, *, seed: int | None = None, max_length: int = MAX_LENGTH, prefix: Word = ""
    ) -> Iterator[str]:
        """Words from a generator, without end."""
        raise GenerationError(_NOT_FOR_RASP)

    def completions(
        self, prompt: Word = "", max_length: int = MAX_LENGTH, *, seed: int | None = None
    ) -> Iterator[list[str]]:
        """What may follow a prompt, again and again."""
        raise GenerationError(_NOT_FOR_RASP)


class BaseProgram(Runnable):
    """A program in either language, which `compile` takes."""

    needs_bounds: ClassVar[bool]  # whether it is compiled for a given alphabet and maximum length

    @abstractmethod
    def trace(self, word: Any, /, patch: Patch | None = None) -> BaseTrace[Any]:
        """Every named value at every position, in the run where `patch`'s rows have its values."""

    @property
    @abstractmethod
    def source(self) -> str:
        """The program as text, for reading."""


def refuse_rasp_options(given: object) -> None:
    if given:
        raise CraspError("a sequence's name and --split are for RASP programs, and not for models")
