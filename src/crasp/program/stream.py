"""Reading a word a piece at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, Self

from crasp.base.alphabet import Alphabet, Word, combines
from crasp.base.errors import WordError
from crasp.base.outputs import Output

_SHOWN = 80  # characters of an unknown symbol that are worth keeping for its error message


class Cursor(Protocol):
    """A program's or a model's state after a prefix."""

    @property
    def length(self) -> int: ...

    @property
    def outputs(self) -> Sequence[int]:
        """The Booleans that the `Output` describes. The verdict is the first."""

    def advance(self, word: Word) -> None:
        """Read more symbols. An error changes nothing."""

    def copy(self) -> Self: ...


class Stream:
    """A word that arrives in pieces. Its memory grows only with the different tokens it matches.

    Feeding strings is the same as feeding their concatenation, so a piece may end in the middle
    of a whole-word symbol, or between a letter and its accent. A list holds complete symbols.
    """

    def __init__(self, alphabet: Alphabet, output: Output, cursor: Cursor) -> None:
        self._alphabet, self._output, self._cursor = alphabet, output, cursor
        self._unfinished = ""
        self._ahead: Cursor | None = None  # past the unfinished text, once that has been asked for

    def feed(self, piece: Word) -> Self:
        """Read more of the word. After an error, the stream is as it was."""
        alphabet, cursor, held, unfinished = self._alphabet, self._cursor, self._unfinished, ""
        if not isinstance(piece, str):
            piece = [*self._held_symbols(), *alphabet.split(piece)]
        elif alphabet.matched and not cursor.length and not (held + piece).split(None, 1)[1:]:
            piece, unfinished = "", held + piece  # It may yet be one token, or its characters.
        elif alphabet.waits:
            if self._ahead and alphabet.by_character and piece and not combines(piece[0]):
                cursor, held = self._ahead, ""
            piece = held + piece
            unfinished = alphabet.unfinished(piece)
            # The space says that a lone symbol here is not a whole word with its spaces left out.
            piece = piece.removesuffix(unfinished) + " " * (not alphabet.by_character)
        if piece != "":
            self._advance(cursor, piece)
        self._cursor, self._ahead = cursor, None
        kept = None if alphabet.matched else 4 * alphabet.longest + _SHOWN
        self._unfinished = unfinished[:kept]
        return self

    @property
    def accepted(self) -> bool:
        """The verdict on the word so far."""
        self._output.require_verdict()
        return bool(self._finished().outputs[0])

    @property
    def label(self) -> str | None:
        """The label at the last position so far."""
        return self._output.label(self._finished().outputs)

    @property
    def length(self) -> int:
        """The number of symbols so far."""
        return self._cursor.length + len(self._held_symbols())

    @property
    def allowed(self) -> tuple[str | None, ...]:
        """What a generator allows next, or the label. None stands for the end of the word."""
        return self._output.allowed(self._alphabet.symbols, self._finished().outputs)

    def copy(self) -> Self:
        """A stream that goes on from here independently."""
        twin = type(self)(self._alphabet, self._output, self._cursor.copy())
        twin._unfinished = self._unfinished
        return twin

    __copy__ = copy

    def _finished(self) -> Cursor:
        if not self._unfinished:
            return self._cursor
        if self._ahead is None:
            cursor = self._cursor.copy()
            self._advance(cursor, self._unfinished + " " * bool(cursor.length))
            self._ahead = cursor
        return self._ahead

    def _held_symbols(self) -> Sequence[str]:
        text = self._alphabet.normalized(self._unfinished)
        if not self._cursor.length and self._alphabet.is_spelled(text):
            return text.strip()
        return text if self._alphabet.by_character else text.split()

    @staticmethod
    def _advance(cursor: Cursor, piece: Word) -> None:
        try:
            cursor.advance(piece)
        except WordError as error:
            place = f"after {cursor.length:,} symbols: " if cursor.length else ""
            raise WordError(f"{place}{error}") from None
