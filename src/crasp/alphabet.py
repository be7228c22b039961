"""Symbols, and the reading of words into symbol codes."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat

from crasp.errors import WordError
from crasp.text import shortened

Word = str | Sequence[str]
Codes = bytes | list[int]

# The characters that str.split takes for white space.
SPACES = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006"
    "\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
)


def listed(words: Iterable[Word]) -> Sequence[Word]:
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise WordError(f"expected a list of words, not {shortened(repr(words))}")
    if hasattr(words, "tolist"):  # NumPy's and pandas's own conversion is much faster.
        words = words.tolist()
    return words if isinstance(words, list | tuple) else list(words)


def concatenated(words: Sequence[Codes]) -> Codes:
    """Words encoded by one alphabet, end to end."""
    if words and isinstance(words[0], bytes):
        return b"".join(words)  # type: ignore[arg-type]
    return list(chain.from_iterable(words))


def quote(symbol: str) -> str:
    """A symbol as it is written in a program."""
    return '"' + symbol.replace("\\", "\\\\").replace('"', '\\"') + '"'


def symbol_fault(symbol: object) -> str | None:
    """Why this cannot be a symbol, if it cannot."""
    if not isinstance(symbol, str):
        return f"a symbol is a string, not {type(symbol).__name__}"
    if not symbol:
        return "a symbol cannot be empty"
    if any(c.isspace() for c in symbol):
        return "a symbol cannot contain white space, which separates the symbols of a word"
    if any(unicodedata.category(c) in ("Cc", "Cs") for c in symbol):
        return "a symbol cannot contain control characters"
    return None


class _Translation(dict[int, int | None]):
    """A `str.translate` table that drops white space and gives unknown characters one code."""

    other: int

    def __missing__(self, character: int) -> int | None:
        code = self[character] = None if chr(character).isspace() else self.other
        return code


@dataclass(frozen=True)
class Alphabet:
    """A symbol's code is its index. Unless the alphabet is declared, all others share `other`."""

    symbols: tuple[str, ...]
    declared: bool

    @property
    def other(self) -> int:
        return len(self.symbols)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.symbols)}

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.symbols), default=1)

    @cached_property
    def by_character(self) -> bool:
        return self.longest == 1

    @cached_property
    def _translation(self) -> _Translation | None:
        if not self.by_character or self.other > 255:
            return None
        table = _Translation((ord(symbol), code) for symbol, code in self.codes.items())
        table.other = self.other
        return table

    def split(self, word: Word) -> Sequence[str]:
        """The symbols of a word."""
        if isinstance(word, str):
            return "".join(word.split()) if self.by_character else word.split()
        try:
            if isinstance(word, set | frozenset | dict | bytes | Iterator):
                raise TypeError
            symbols = list(word)
            "".join(symbols)  # The quickest test that every item is a string.
        except TypeError:
            raise WordError(
                f"a word is a string or a list of strings, not {shortened(repr(word))}"
            ) from None
        return symbols

    def join(self, symbols: Iterable[str]) -> str:
        return ("" if self.by_character else " ").join(symbols)

    def encode(self, word: Word) -> Codes:
        table, other = self._translation, len(self.symbols)
        codes: Codes
        if table is not None and isinstance(word, str):
            codes = word.translate(table).encode("latin-1")
        else:
            word = self.split(word)
            codes = (bytes if other < 256 else list)(map(self.codes.get, word, repeat(other)))
        if self.declared and other in codes:
            index = codes.index(other)
            raise WordError(self._foreign(self.split(word)[index], index + 1))
        return codes

    def encode_all(self, words: Iterable[Word]) -> Iterator[Codes]:
        for index, word in enumerate(listed(words)):
            try:
                yield self.encode(word)
            except WordError as error:
                raise WordError(f"words[{index}]: {error}") from None

    def __reduce__(self) -> tuple[type[Alphabet], tuple[tuple[str, ...], bool]]:
        return Alphabet, (self.symbols, self.declared)

    def _foreign(self, symbol: str, position: int) -> str:
        listing = shortened(" ".join(map(quote, self.symbols)), 200)
        advice = "" if self.by_character else "; put white space between symbols"
        return (
            f"symbol {shortened(quote(symbol))} at position {position} "
            f"is not in the alphabet {listing}{advice}"
        )
