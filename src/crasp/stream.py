"""Reading a word a piece at a time, and sampling from generators."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from numbers import Integral
from typing import Protocol, Self

from crasp.alphabet import Alphabet, Word
from crasp.errors import CraspError, GenerationError, WordError
from crasp.text import shortened

MAX_LENGTH = 1000  # of a generated word, by default
_ATTEMPTS = 1000
_SHOWN = 80  # characters of an unknown symbol that are worth keeping for its error message


class Cursor(Protocol):
    """A program's or a model's state after a prefix."""

    @property
    def length(self) -> int: ...

    @property
    def outputs(self) -> Sequence[int]:
        """The verdict; then, for a generator, whether each symbol and the end may follow."""

    def advance(self, word: Word) -> None:
        """Read more symbols. An error changes nothing."""

    def copy(self) -> Self: ...


class Stream:
    """A word that arrives in pieces. Its memory does not grow with the word.

    Feeding strings is the same as feeding their concatenation, so a piece may end in the middle
    of a whole-word symbol. A list holds complete symbols.
    """

    def __init__(self, alphabet: Alphabet, cursor: Cursor) -> None:
        self._alphabet, self._cursor = alphabet, cursor
        self._unfinished = ""

    def feed(self, piece: Word) -> Self:
        """Read more of the word. After an error, the stream is as it was."""
        unfinished = ""
        if not isinstance(piece, str):
            piece = [*self._unfinished.split(), *self._alphabet.split(piece)]
        elif not self._alphabet.by_character:
            piece = self._unfinished + piece
            if piece and not piece[-1].isspace():
                unfinished = piece.rsplit(None, 1)[-1]
                piece = piece[: -len(unfinished)]
        self._advance(self._cursor, piece)
        self._unfinished = unfinished[: self._alphabet.longest + _SHOWN]
        return self

    @property
    def accepted(self) -> bool:
        """The verdict on the word so far."""
        return bool(self._finished().outputs[0])

    @property
    def length(self) -> int:
        """The number of symbols so far."""
        return self._cursor.length + bool(self._unfinished)

    @property
    def allowed(self) -> tuple[str | None, ...]:
        """The symbols that a generator allows next, and None if the word may end."""
        outputs = self._finished().outputs
        if len(outputs) == 1:
            raise GenerationError(
                "this is not a generator: it needs a Next_a for each symbol a, and Next_EOS"
            )
        return tuple(compress((*self._alphabet.symbols, None), outputs[1:]))

    def copy(self) -> Self:
        """A stream that goes on from here independently."""
        twin = type(self)(self._alphabet, self._cursor.copy())
        twin._unfinished = self._unfinished
        return twin

    __copy__ = copy

    def _finished(self) -> Cursor:
        if not self._unfinished:
            return self._cursor
        cursor = self._cursor.copy()
        self._advance(cursor, [self._unfinished])
        return cursor

    @staticmethod
    def _advance(cursor: Cursor, piece: Word) -> None:
        try:
            cursor.advance(piece)
        except WordError as error:
            place = f"after {cursor.length:,} symbols: " if cursor.length else ""
            raise WordError(f"{place}{error}") from None


class Judge:
    """What programs and models have in common, given a cursor."""

    encoding: Alphabet

    @property
    def alphabet(self) -> tuple[str, ...]:
        """The declared symbols or, with no `alphabet` line, those that the program names."""
        return self.encoding.symbols

    def _cursor(self) -> Cursor:
        raise NotImplementedError

    def stream(self) -> Stream:
        """The empty word, ready to be fed."""
        return Stream(self.encoding, self._cursor())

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
        return list(islice(words, natural("count", count)))

    def samples(
        self, *, seed: int | None = None, max_length: int = MAX_LENGTH, prefix: Word = ""
    ) -> Iterator[str]:
        """The same without end. A draw that passes `max_length` is dropped, not cut short."""
        generator = random.Random(None if seed is None else natural("seed", seed))
        natural("max_length", max_length)
        start, symbols = self.stream(), list(self.encoding.split(prefix))
        self.encoding.encode(symbols)
        for position, symbol in enumerate(symbols, start=1):
            if symbol not in start.allowed:
                shown = shortened(repr(symbol))
                raise GenerationError(
                    f"the generator does not allow {shown} at position {position}"
                )
            start.feed([symbol])

        def draw() -> str | None:
            stream, word = start.copy(), symbols[:]
            while len(word) <= max_length:
                if not (allowed := stream.allowed):
                    shown = shortened(repr(self.encoding.join(word)), 400)
                    raise GenerationError(f"the generator allows nothing after the prefix {shown}")
                if (symbol := generator.choice(allowed)) is None:
                    return self.encoding.join(word)
                word.append(symbol)
                stream.feed([symbol])
            return None

        attempts = max(min(_ATTEMPTS, _ATTEMPTS * 100 // (max_length + 1)), 20)
        while True:
            word = next((found for _ in range(attempts) if (found := draw()) is not None), None)
            if word is None:
                raise GenerationError(
                    f"none of {attempts} draws ended within {max_length:,} symbols; "
                    "raise the maximum length, or check Next_EOS"
                )
            yield word


def natural(name: str, value: object) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**63:
        raise CraspError(f"{name} must be an integer, at least 0, not {shortened(repr(value))}")
    return int(value)
