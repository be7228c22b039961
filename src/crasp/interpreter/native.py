"""Numba's side of the interpreter: compiling loops, and turning strings into arrays for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crasp.alphabet import SPACES, Alphabet, Word
from crasp.interpreter.loop import FOREIGN, SPACE

Points = NDArray[np.unsignedinteger[Any]]

_CODE_POINTS = 0x110000
_HASH_FACTOR = 1_000_003
_HASH_MASK = 2**40 - 1


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba

    compiled: Callable[..., Any] = numba.njit(nogil=True, error_model="numpy")(function)
    return compiled


class Batch(NamedTuple):
    """The first three arguments of a loop."""

    text: Points
    ends: NDArray[np.int64]
    table: NDArray[np.int32]


class Reader:
    """Reads words as `Alphabet.encode` does, without a Python object for each symbol."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.other = FOREIGN if alphabet.declared else alphabet.other

    def read(self, words: Sequence[Word]) -> Batch:
        separator = "" if self.alphabet.by_character else " "
        try:
            text = separator.join(words)  # type: ignore[arg-type]
        except TypeError:
            encoded = list(map(self.alphabet.encode, words))
            codes = np.fromiter(chain.from_iterable(encoded), np.uint32)
            return Batch(_frozen(codes), _ends(encoded, 0), self._identity)
        points, ends = _points(text), _ends(words, len(separator))
        if self.alphabet.by_character:
            return Batch(points, ends, self._characters)
        codes = np.empty(len(points) // 2 + 1, np.uint32)
        _tokenizer()(points, ends, self._characters, *self._dictionary, codes)
        return Batch(_frozen(codes[: ends[-1]]), ends, self._identity)

    @cached_property
    def _identity(self) -> NDArray[np.int32]:
        return np.array([*range(self.alphabet.other), self.other], np.int32)

    @cached_property
    def _characters(self) -> NDArray[np.int32]:
        table = np.full(_CODE_POINTS, self.other, np.int32)
        table[list(map(ord, SPACES))] = SPACE
        if self.alphabet.by_character:
            table[list(map(ord, self.alphabet.symbols))] = range(self.alphabet.other)
        return table

    @cached_property
    def _dictionary(self) -> tuple[NDArray[np.int64], Points, NDArray[np.int64]]:
        """An open-addressed hash table of codes, and the symbols' spellings end to end."""
        symbols = self.alphabet.symbols
        slots = np.full(4 << len(symbols).bit_length(), len(symbols))
        for code, symbol in enumerate(symbols):
            digest = 0
            for character in symbol:
                digest = (digest * _HASH_FACTOR + ord(character)) & _HASH_MASK
            slot = digest % len(slots)
            while slots[slot] != len(symbols):
                slot = (slot + 1) % len(slots)
            slots[slot] = code
        spellings = _points("".join(symbols)).astype(np.uint32)
        return slots, spellings, np.concatenate([[0], _ends(symbols, 0)])


def _points(text: str) -> Points:
    try:
        return np.frombuffer(text.encode("latin-1"), np.uint8)
    except UnicodeEncodeError:
        return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _ends(words: Sequence[Sequence[Any]], gap: int) -> NDArray[np.int64]:
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    return np.cumsum(lengths + gap) - gap


def _frozen(codes: Points) -> Points:
    """Numba compiles once for each type of array, and those made from strings are read-only."""
    codes.flags.writeable = False
    return codes


@cache
def _tokenizer() -> Callable[..., None]:
    return jit(_tokenize)


def _tokenize(
    points: Points,
    ends: NDArray[np.int64],
    characters: NDArray[np.int32],
    slots: NDArray[np.int64],
    spellings: Points,
    starts: NDArray[np.int64],
    codes: Points,
) -> None:
    """Write the code of each run of non-spaces, and make `ends` count codes."""
    other, mask = len(starts) - 1, len(slots) - 1
    at = found = 0
    for word in range(len(ends)):
        end = ends[word]
        while at < end:
            first, digest = at, 0
            while at < end and characters[points[at]] != SPACE:
                digest = (digest * _HASH_FACTOR + points[at]) & _HASH_MASK
                at += 1
            size = at - first
            at += 1
            if size:
                code = slots[digest & mask]
                while code != other:
                    same, start = 0, starts[code]
                    if starts[code + 1] - start == size:
                        while same < size and spellings[start + same] == points[first + same]:
                            same += 1
                    if same == size:
                        break
                    digest += 1
                    code = slots[digest & mask]
                codes[found] = code
                found += 1
        ends[word] = found
