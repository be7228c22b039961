"""What C-RASP's programs and models have in common: verdicts, labels, streams and prompts."""

from __future__ import annotations

import random
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from crasp.base.alphabet import Alphabet, OneReading, Word, quote
from crasp.base.errors import CraspError, GenerationError, natural
from crasp.base.outputs import EOS
from crasp.base.progress import Task
from crasp.base.text import shortened
from crasp.language.names import NEXT_EOS, label_name
from crasp.program.interface import MAX_LENGTH, LineFormat, Runnable, refuse_rasp_options
from crasp.program.stream import Cursor, Stream

if TYPE_CHECKING:
    from crasp.base.arrays import Flags

Draw = Callable[[], list[str] | None]  # the rest of a word, or None if that is dropped
_ATTEMPTS = 1000


class Recognizer(Runnable):
    """It accepts, rejects or labels each prefix. A generator accepts what it can produce."""

    language = "C-RASP"
    encoding: Alphabet

    @property
    def alphabet(self) -> tuple[str, ...]:
        """The declared symbols or, with no `alphabet` line, those that the program names."""
        return self.encoding.symbols

    @property
    def is_generator(self) -> bool:
        return self.output.generates

    @abstractmethod
    def accepts(self, word: Word) -> bool: ...

    @abstractmethod
    def accepts_all(self, words: Iterable[Word]) -> Flags: ...

    @abstractmethod
    def labels(self, word: Word) -> list[str | None]: ...

    @abstractmethod
    def _final_outputs(self, words: Iterable[Word]) -> Flags:
        """The outputs, as rows, at the end of each word."""

    def answer(self, word: Word) -> bool | str | None:
        """The verdict or, for a program with OUTPUT lines, the label at the last position."""
        if not self.output.labels:
            return self.accepts(word)
        cursor = self._at_empty_word()
        cursor.advance(word)
        return self.output.label(cursor.outputs)

    def answers(self, words: Iterable[Word]) -> list[Any]:
        if self.output.labels:
            return self._first_claims(self._final_outputs(words)[1:])
        return self.accepts_all(words).tolist()  # type: ignore[no-any-return]

    def _first_claims(self, claims: Sequence[Flags] | Flags) -> list[str | None]:
        """The labels, given a row of claims for each."""
        import numpy as np

        labels = np.full(len(claims[0]), len(claims))
        for number in reversed(range(len(claims))):
            labels[claims[number]] = number
        return np.array([*self.output.labels, None], object)[labels].tolist()  # type: ignore[no-any-return]

    def line_format(self, split: bool = False, spaces: str | None = None) -> LineFormat:
        refuse_rasp_options(split and not self.encoding.matched)
        if spaces is not None:
            raise CraspError("--spaces is for RASP; in C-RASP, white space is never a symbol")
        usual = OneReading(self.encoding) if self.encoding.may_spell else None
        return LineFormat(self.encoding.is_comment, "strip", str.split if split else usual)

    @abstractmethod
    def _at_empty_word(self) -> Cursor: ...

    def stream(self) -> Stream:
        """The empty word, ready to be fed."""
        return Stream(self.encoding, self.output, self._at_empty_word())

    def _drawing_stream(self) -> Stream:
        """One that is asked only what is `allowed`."""
        return self.stream()

    def generate(
        self,
        count: int = 1,
        *,
        seed: int | None = None,
        max_length: int = MAX_LENGTH,
        prefix: Word = "",
    ) -> list[str]:
        """Words from a generator, each token drawn uniformly from the allowed ones."""
        words = self.samples(seed=seed, max_length=max_length, prefix=prefix)
        with Task("generating", natural("count", count)) as task:
            return list(task.counting(islice(words, count)))

    def samples(
        self, *, seed: int | None = None, max_length: int = MAX_LENGTH, prefix: Word = ""
    ) -> Iterator[str]:
        """The same without end. A draw that passes `max_length` is dropped, not cut short."""
        if self.output.labels:
            raise GenerationError(
                "a program with OUTPUT lines draws nothing; give it a prompt, with --prompt or "
                "complete"
            )
        symbols = list(self.encoding.split(prefix))
        self._check_prefix(symbols)
        endings = self._endings(symbols, natural("max_length", max_length) - len(symbols), seed)
        for ending in endings:
            yield self.encoding.join(symbols + ending)

    def complete(
        self, prompt: Word = "", max_length: int = MAX_LENGTH, *, seed: int | None = None
    ) -> list[str]:
        """The symbols that follow a prompt, which may be any word. There are at most `max_length`.

        A generator draws them. A program with OUTPUT lines appends its label until that is EOS.
        """
        return next(self.completions(prompt, max_length, seed=seed))

    def completions(
        self, prompt: Word = "", max_length: int = MAX_LENGTH, *, seed: int | None = None
    ) -> Iterator[list[str]]:
        if not self.output.continues:
            raise GenerationError(
                "this program cannot go on from a prompt: it needs OUTPUT(x) lines, or a Next_a "
                "for each symbol a and Next_EOS"
            )
        symbols = list(self.encoding.split(prompt))
        return self._endings(symbols, natural("max_length", max_length), seed)

    def text_of(self, symbols: Sequence[str]) -> str:
        """Symbols or labels as one line."""
        return (
            self.encoding.join(symbols) if all(len(x) == 1 for x in symbols) else " ".join(symbols)
        )

    def _check_prefix(self, symbols: list[str]) -> None:
        stream = self._drawing_stream()
        self.encoding.encode(symbols)
        for position, symbol in enumerate(symbols, start=1):
            if symbol not in stream.allowed:
                shown = shortened(repr(symbol))
                raise GenerationError(
                    f"the generator does not allow {shown} at position {position}"
                )
            stream.feed([symbol])

    def _endings(self, start: list[str], most: int, seed: int | None) -> Iterator[list[str]]:
        """Ways to finish a word within so many more symbols, without end."""
        generator = random.Random(None if seed is None else natural("seed", seed))
        most = min(most, self._longest - len(start))
        draw, longest = self._drawer(start, most, generator), len(start) + most
        attempts = max(min(_ATTEMPTS, _ATTEMPTS * 100 // (longest + 1)), 20)
        while True:
            draws = (draw() for _ in range(1 if self.output.labels else attempts))
            if (ending := next((x for x in draws if x is not None), None)) is not None:
                yield ending
                continue
            failure = f"none of {attempts} draws ended within {longest:,} symbols"
            if self.output.labels:
                failure = f"the label was not EOS within {most:,} symbols of the prompt"
            owner = "the model's" if longest == self._longest else "the"
            end = label_name(EOS) if self.output.labels else NEXT_EOS
            raise GenerationError(f"{failure}; raise {owner} maximum length, or check {end}")

    @property
    def _longest(self) -> int:
        """The length of the longest word that it can read."""
        return sys.maxsize

    def _drawer(self, start: list[str], most: int, generator: random.Random) -> Draw:
        first = self._drawing_stream().feed(start)

        def draw() -> list[str] | None:
            stream, ending = first.copy(), list[str]()
            while most >= 0:
                if not (allowed := stream.allowed):
                    raise self._stuck(start + ending, None)
                if (symbol := generator.choice(allowed)) is None:
                    return ending
                if len(ending) == most:
                    break
                if self.encoding.declared and symbol not in self.encoding.codes:
                    raise self._stuck(start + ending, symbol)
                ending.append(symbol)
                stream.feed([symbol])
            return None

        return draw

    def _stuck(self, word: list[str], label: str | None) -> GenerationError:
        shown = shortened(repr(self.encoding.join(word)), 400)
        if not self.output.labels:
            return GenerationError(f"the generator allows nothing after the prefix {shown}")
        if label is None:
            return GenerationError(f"no OUTPUT line holds after {shown}")
        return GenerationError(
            f"the label {shortened(quote(label))} after {shown} cannot be appended; add it to the "
            "alphabet"
        )
