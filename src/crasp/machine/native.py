"""Numba's side of the interpreter: compiling loops, and turning strings into arrays for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from crasp.base.alphabet import SPACES, Alphabet, Word, concatenated
from crasp.base.hidden import SEPARATORS
from crasp.machine.loop import FOREIGN, SPACE

Points = NDArray[np.unsignedinteger[Any]]

_CODE_POINTS = 0x110000
_MAX_TRIE = 1 << 24  # entries; a larger vocabulary is read with a dict
_START, _UNKNOWN = 0, 1  # the trie's first two nodes


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba

    compiled: Callable[..., Any] = numba.njit(nogil=True, error_model="numpy")(function)
    return compiled


class EncodedWords(NamedTuple):
    """The first three arguments of a loop."""

    text: Points
    ends: NDArray[np.int64]
    table: NDArray[np.int32]


class _Trie(NamedTuple):
    """A node is the offset of its row of `edges`, and `symbols[node >> shift]` is its code.

    Class 0 is white space, and class 1 is the characters that no symbol has.
    """

    classes: NDArray[np.uint32]
    edges: NDArray[np.uint32]
    shift: int
    symbols: Points


class WordEncoder:
    """Reads words as `Alphabet.encode` does, without a Python object for each symbol."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.other = FOREIGN if alphabet.declared else alphabet.other

    def read(self, words: Sequence[Word]) -> EncodedWords:
        try:
            text = self.alphabet.join(words)  # type: ignore[arg-type]
        except TypeError:
            return self._encoded(words)
        points = _points(text)
        # Text that fits in Latin-1 is in every composed form.
        if points.itemsize > 1 and self.alphabet.normalized(text) != text:
            words = [self.alphabet.normalized(word) for word in cast("Sequence[str]", words)]
            points = _points(self.alphabet.join(words))
        if self.alphabet.by_character:
            return EncodedWords(points, _ends(words, 0), self._characters)
        if self._trie is None:
            return self._encoded(words)
        ends = _ends(words, 1)
        if self.alphabet.declared:
            return self._tokenized(points, ends, self._trie)
        batch = self._tokenized(points, ends.copy(), self._trie)
        # The alphabet refuses an unknown symbol that hides known ones, and is asked where one may.
        if (unknown := batch.text == self.alphabet.other).any():
            suspects = (np.diff(batch.ends, prepend=0) == 1) & unknown[batch.ends - 1]
            if any(separator in text for separator in SEPARATORS):
                parted = self._tokenized(points, ends, self._trie._replace(classes=self._parting))
                suspects |= "\x1b" in text or self._has_more(parted.text, batch.text)
            for index in np.flatnonzero(suspects).tolist():
                self.alphabet.split(words[index])
        return batch

    def _tokenized(self, points: Points, ends: NDArray[np.int64], trie: _Trie) -> EncodedWords:
        codes = np.empty(len(points) // 2 + 2, trie.symbols.dtype)
        _tokenizer()(points, ends, *trie, codes)
        return EncodedWords(_frozen(codes[: ends[-1]]), ends, self._identity)

    def _has_more(self, codes: Points, others: Points) -> bool:
        """Whether some known symbol is more frequent in the first."""
        first, second = (np.bincount(x, minlength=len(self._identity)) for x in (codes, others))
        return bool((first > second)[:-1].any())

    @cached_property
    def _parting(self) -> NDArray[np.uint32]:
        """The trie's classes, with the punctuation of lists as white space."""
        assert self._trie is not None
        classes = self._trie.classes.copy()
        classes[list(map(ord, SEPARATORS + self.alphabet.hidden.wrappers))] = 0
        return classes

    def _encoded(self, words: Sequence[Word]) -> EncodedWords:
        encoded = list(map(self.alphabet.encode, words))
        joined = concatenated(encoded)
        codes: Points = (
            np.frombuffer(joined, np.uint8)
            if isinstance(joined, bytes)
            else np.array(joined, np.uint32)
        )
        return EncodedWords(_frozen(codes), _ends(encoded, 0), self._identity)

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
    def _trie(self) -> _Trie | None:
        symbols = self.alphabet.symbols
        letters = sorted(set("".join(symbols)))
        if sum(map(len, symbols)) > _MAX_TRIE // 16 or self.alphabet.longest > 1000:
            return None
        prefixes = sorted({symbol[:k] for symbol in symbols for k in range(1, len(symbol) + 1)})
        shift = (len(letters) + 1).bit_length()
        if (len(prefixes) + 2) << shift > _MAX_TRIE:
            return None
        classes = np.ones(_CODE_POINTS, np.uint32)
        classes[list(map(ord, SPACES))] = 0
        classes[list(map(ord, letters))] = range(2, len(letters) + 2)
        nodes = {"": _START} | {prefix: node for node, prefix in enumerate(prefixes, start=2)}
        edges = np.full((len(prefixes) + 2, 1 << shift), _UNKNOWN << shift, np.uint32)
        edges[:, 0] = _START
        for prefix in prefixes:
            edges[nodes[prefix[:-1]], classes[ord(prefix[-1])]] = nodes[prefix] << shift
        found: Points = np.full(
            len(edges), len(symbols), "uint8" if len(symbols) < 256 else "uint32"
        )
        found[[nodes[symbol] for symbol in symbols]] = range(len(symbols))
        return _Trie(classes, edges.ravel(), shift, found)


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
    classes: NDArray[np.uint32],
    edges: NDArray[np.uint32],
    shift: int,
    symbols: Points,
    codes: Points,
) -> None:
    """Write the code of each run of non-spaces, and make `ends` count codes.

    Where a symbol ends is unpredictable, so every character writes a code and only some keep it.
    """
    start = found = 0
    for word in range(len(ends)):
        node = np.uint32(_START)
        for point in points[start : ends[word]]:
            kind = classes[point]
            codes[np.uint64(found)] = symbols[np.uint64(node >> shift)]
            found += (kind == 0) & (node != _START)
            node = edges[node + kind]
        codes[found] = symbols[node >> shift]
        found += node != _START
        start, ends[word] = ends[word] + 1, found
