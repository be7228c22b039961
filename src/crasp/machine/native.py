"""Turning strings into the arrays that the NumPy and Numba forms of a loop read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from crasp.base.alphabet import SPACES, Alphabet, Word, concatenated
from crasp.base.arrays import Integers
from crasp.base.errors import WordError
from crasp.base.hidden import SEPARATORS
from crasp.base.threads import in_threads
from crasp.machine.loop import FOREIGN, SPACE
from crasp.machine.tokenizer import END, Tokenizer

Points = NDArray[np.unsignedinteger[Any]]

_CODE_POINTS = 0x110000
_PIECE = 1 << 20  # characters
_END = 255  # the byte that END is translated to
_SPACE_BYTES = SPACES.encode("latin-1", "ignore")


class EncodedWords(NamedTuple):
    """The first three arguments of a loop."""

    text: Points
    ends: Integers
    table: NDArray[np.int32]


class WordEncoder:
    """Reads words as `Alphabet.encode` does, without a Python object for each symbol."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.other = FOREIGN if alphabet.declared else alphabet.other

    def read(self, words: Sequence[Word], native: bool = True) -> EncodedWords:
        try:
            text = ("" if self.alphabet.by_character else END).join(words)  # type: ignore[arg-type]
        except TypeError:
            return self._encoded(words)
        if not self.alphabet.by_character:
            usable = native or self._tokenizer.is_short
            return self._whole_words(words, text, native) if usable else self._encoded(words)
        points = _points(text)
        # Text that fits in Latin-1 is in every composed form.
        if points.itemsize > 1 and self.alphabet.normalized(text) != text:
            words = [self.alphabet.normalized(word) for word in cast("Sequence[str]", words)]
            points = _points("".join(words))
        return EncodedWords(points, _ends(words), self._characters)

    def pieces(self, word: Word) -> Iterable[EncodedWords]:
        """One word in parts. Threads read whole-word symbols ahead of whoever uses them."""
        if self.alphabet.by_character or not isinstance(word, str) or len(word) <= _PIECE:
            return [self.read([word])]
        return in_threads(lambda span: self.read([word[slice(*span)]]), _spans(word, " ", _PIECE))

    def codes(self, words: Sequence[Word]) -> tuple[Points, Integers, Integers]:
        """The codes, and where each word's start and end. It does without Numba."""
        try:
            text = END.join(words) if self._bytes else ""  # type: ignore[arg-type]
            raw = text.encode("latin-1")
            spaces = bytes(space for space in _SPACE_BYTES if space in raw)
            data = raw.translate(self._bytes or None, spaces)
            ends = np.append(np.flatnonzero(np.frombuffer(data, np.uint8) == _END), len(data))
            if text and len(ends) == len(words) and not self._is_foreign(data):
                return np.frombuffer(data, np.uint8), np.append(0, ends[:-1] + 1), ends
        except (TypeError, UnicodeEncodeError):
            pass
        points, ends, table = self.read(words, native=False)
        codes = table.take(points)
        if codes.min(initial=0) < 0:
            if (codes == FOREIGN).any():
                raise WordError("a symbol is not in the alphabet")
            ends = ends - np.flatnonzero(codes == SPACE).searchsorted(ends)
            codes = codes[codes != SPACE]
        return codes.view(np.uint32), np.append(0, ends[:-1]), ends

    def needs_numba(self, word: Word) -> bool:
        """Whether `codes` would have to read words like this one a symbol at a time."""
        return not (self.alphabet.by_character or self._tokenizer.is_short) and isinstance(
            word, str
        )

    def _is_foreign(self, codes: bytes) -> bool:
        return self.alphabet.declared and self.alphabet.other in codes

    def _whole_words(self, words: Sequence[Word], text: str, native: bool) -> EncodedWords:
        batch = self._tokenized(text := self.alphabet.normalized(text), len(words), native)
        if len(batch.ends) > len(words):  # A word has END in it.
            return self._encoded(words)
        # The alphabet refuses an unknown symbol that hides known ones, and is asked where one may.
        if not self.alphabet.declared and batch.text.max(initial=0) == self.alphabet.other:
            last = batch.text.take(batch.ends - 1)
            suspects = (np.diff(batch.ends, prepend=0) == 1) & (last == self.alphabet.other)
            if any(separator in text for separator in SEPARATORS.replace(END, "")):
                parted = self._tokenized(self._parted(text), len(words), native).text
                suspects |= "\x1b" in text or self._has_more(parted, batch.text)
            for index in np.flatnonzero(suspects).tolist():
                self.alphabet.split(words[index])
        return batch

    def _parted(self, text: str) -> str:
        """With the punctuation of lists as white space."""
        for sign in SEPARATORS.replace(END, "") + self.alphabet.hidden.wrappers:
            text = text.replace(sign, " ")
        return text

    def _tokenized(self, text: str, words: int, native: bool) -> EncodedWords:
        if native:
            codes, ends = self._tokenizer.read(text, words)
        else:  # NumPy makes several arrays for each symbol, which have to stay in the cache.
            spans = _spans(text, END, _PIECE // 16)
            pieces = [self._tokenizer.read(text[x + bool(x) : y], None) for x, y in spans]
            before = accumulate((len(codes) for codes, _ in pieces), initial=0)
            ends = np.concatenate([x + k for (_, x), k in zip(pieces, before, strict=False)])
            codes = np.concatenate([codes for codes, _ in pieces])
        return EncodedWords(_frozen(codes), ends, self._identity)

    def _has_more(self, codes: Points, others: Points) -> bool:
        """Whether some known symbol is more frequent in the first."""
        first, second = (np.bincount(x, minlength=len(self._identity)) for x in (codes, others))
        return bool((first > second)[:-1].any())

    def _encoded(self, words: Sequence[Word]) -> EncodedWords:
        encoded = list(map(self.alphabet.encode, words))
        joined = concatenated(encoded)
        codes: Points = (
            np.frombuffer(joined, np.uint8)
            if isinstance(joined, bytes)
            else np.array(joined, np.uint32)
        )
        return EncodedWords(_frozen(codes), _ends(encoded), self._identity)

    @cached_property
    def _identity(self) -> NDArray[np.int32]:
        return np.array([*range(self.alphabet.other), self.other], np.int32)

    @cached_property
    def _characters(self) -> NDArray[np.int32]:
        table = np.full(_CODE_POINTS, self.other, np.int32)
        table[list(map(ord, SPACES))] = SPACE
        table[list(map(ord, self.alphabet.symbols))] = range(self.alphabet.other)
        return table

    @cached_property
    def _bytes(self) -> bytes:
        """The code of each character of Latin-1, if they are symbols and their codes are bytes."""
        if not self.alphabet.by_character or self.alphabet.other >= _END:
            return b""
        codes = (self.alphabet.codes.get(chr(k), self.alphabet.other) for k in range(1, 256))
        return bytes([_END, *codes])

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self.alphabet.symbols)


def _spans(text: str, gap: str, size: int) -> Iterable[tuple[int, int]]:
    """Parts of a text that have at least this size, bar the last. The later ones start at a gap."""
    cuts = [0]
    while (cut := text.find(gap, cuts[-1] + size)) > 0:
        cuts.append(cut)
    return pairwise([*cuts, len(text)])


def _points(text: str) -> Points:
    try:
        return np.frombuffer(text.encode("latin-1"), np.uint8)
    except UnicodeEncodeError:
        return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _ends(words: Sequence[Sequence[Any]]) -> Integers:
    return np.cumsum(np.fromiter(map(len, words), np.int64, len(words)))


def _frozen(codes: Points) -> Points:
    """Numba compiles once for each type of array, and those made from strings are read-only."""
    codes.flags.writeable = False
    return codes
