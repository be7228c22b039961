"""Turning whole-word symbols into codes in bulk, eight bytes of UTF-8 at a time.

NumPy marks the bytes that may be white space, and the loop goes from one mark to the next. A symbol
is looked up in a trie whose edges are its pieces of eight bytes, kept in one hash table.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from crasp.base.alphabet import SPACES
from crasp.base.arrays import Array, Integers, jit

END = "\0"  # follows each word of a batch

_U = np.uint64
_FILLER = 0xFF  # pads a piece, and is no byte of UTF-8
_MIXER = 0x9E3779B97F4A7C15
_DE_BRUIJN = 0x03F79D71B4CB0A89  # Its product with one bit has different top 6 bits for each.
_PLACES = np.argsort([(_DE_BRUIJN << k) % 2**64 >> 58 for k in range(64)]).astype(_U)
_PADDING = np.array([2**64 - 256**k for k in range(9)], _U)  # of a piece of so many bytes
_SEPARATES = np.array([chr(k).isspace() or chr(k) == END for k in range(256)])
_WIDE_SPACES = [space for space in SPACES if not space.isascii()]


class Tokenizer:
    """A slot of the table has a piece, the node that it leads from, and a code.

    Node 0 marks an empty slot, node 1 is the root, and node k + 2 is where slot k leads.
    """

    def __init__(self, symbols: Sequence[str]) -> None:
        encoded = [symbol.encode() for symbol in symbols]
        pieces = sum(-(-len(symbol) // 8) for symbol in encoded)
        bits = max(pieces.bit_length() + 1, min(pieces.bit_length() + 6, 12))
        self.is_short, self._unknown = pieces == len(symbols), len(symbols)  # Each is one piece.
        keys, parents = [0] * (1 << bits), [0] * (1 << bits)
        self._codes = np.full(1 << bits, len(symbols), "uint8" if len(symbols) < 256 else "uint32")
        for code, symbol in enumerate(encoded):
            node = 1
            for start in range(0, len(symbol), 8):
                piece = int.from_bytes(symbol[start : start + 8].ljust(8, b"\xff"), "little")
                slot = (piece + node) * _MIXER % 2**64 >> 64 - bits
                while parents[slot] and (keys[slot], parents[slot]) != (piece, node):
                    slot = (slot + 1) % len(keys)
                keys[slot], parents[slot], node = piece, node, slot + 2
            self._codes[node - 2] = code
        # The pieces that are whole symbols of under eight bytes
        short = [x * (k == 1 and x >> 56 == _FILLER) for x, k in zip(keys, parents, strict=True)]
        self._table: tuple[Any, ...] = (
            *(np.array(x, _U) for x in (keys, parents, short)),
            _U(64 - bits),
        )

    def read(self, text: str, words: int | None) -> tuple[Array, Integers]:
        """The codes, and how many come before each END and the end: at most `words` + 1 of those.

        With None for `words`, NumPy does it, which is slower but starts at once. That needs
        `is_short`.
        """
        for space in () if text.isascii() else _WIDE_SPACES:
            text = text.replace(space, " ")
        data = text.encode(errors="surrogatepass")
        # END, and then fillers up to a whole number of masks and one block more
        padded = np.frombuffer(data + b"\0" + b"\xff" * (127 - len(data) % 64), np.uint8)
        windows = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))  # from each byte on
        if words is None:
            return self._in_numpy(padded, windows)
        marks = np.packbits(padded <= ord(" "), bitorder="little").view("<u8")
        codes, ends = np.empty(len(data) // 2 + 1, self._codes.dtype), np.empty(words + 1, np.int64)
        found = _kernel()(padded, windows, marks, *self._table, self._codes, codes, ends)
        return codes[: ends[found - 1]], ends[:found]

    def _in_numpy(self, data: Array, windows: Array) -> tuple[Array, Integers]:
        keys, parents, _, shift = self._table
        ends = np.flatnonzero(data <= ord(" "))
        if not (separates := _SEPARATES.take(marks := data.take(ends))).all():
            ends, marks = ends[separates], marks[separates]
        starts, words = np.append(0, ends[:-1] + 1), np.flatnonzero(marks == ord(END)) + 1
        if not (sizes := ends - starts).all():
            words -= np.flatnonzero(sizes == 0).searchsorted(words)
            starts, sizes = starts[sizes > 0], sizes[sizes > 0]
        pieces: Array = windows[starts] | _PADDING.take(sizes, mode="clip")
        slots: Array = ((pieces + _U(1)) * _U(_MIXER) >> shift).view(np.int64)
        astray = np.flatnonzero(keys.take(slots) != pieces)
        while len(astray := astray[parents[slots[astray]] > 0]):  # Another piece has their slot.
            slots[astray] = (slots[astray] + 1) % len(keys)
            astray = astray[keys[slots[astray]] != pieces[astray]]
        codes: Array = self._codes.take(slots)
        codes[sizes > 8] = self._unknown
        return codes, words


@cache
def _kernel() -> Callable[..., int]:
    return jit(_tokenize)


def _tokenize(
    data: Array,
    windows: Array,
    marks: Array,
    keys: Array,
    parents: Array,
    short: Array,
    shift: np.uint64,
    symbols: Array,
    codes: Array,
    ends: Array,
) -> int:
    """Every index is unsigned, so that Numba does not test it for counting from the end."""
    start = found = word = base = _U(0)
    one, eight, last = _U(1), _U(8), _U(len(keys) - 1)
    for mask in marks:
        while mask:
            rest = mask & (mask - one)
            end = base + _PLACES[(mask ^ rest) * _U(_DE_BRUIJN) >> _U(58)]
            mask = rest
            piece = windows[start] | _PADDING[min(end - start, eight)]
            slot = (piece + one) * _U(_MIXER) >> shift
            if short[slot] == piece and data[end] == 32:  # This is the usual case.
                codes[found], found, start = symbols[slot], found + one, end + one
                continue
            if not _SEPARATES[data[end]]:
                continue
            node = one
            while start < end:
                piece = windows[start] | _PADDING[min(end - start, eight)]
                slot = (piece + node) * _U(_MIXER) >> shift
                while (keys[slot] != piece or parents[slot] != node) and parents[slot]:
                    slot = (slot + one) & last
                node, start = slot + _U(2), start + eight
                codes[found] = symbols[slot]
            found += _U(node != one)
            start = end + one
            if not data[end] and word < len(ends):
                ends[word] = found
                word += one
        base += _U(64)
    return np.int64(word)  # type: ignore[return-value]
