"""Symbols, and the splitting of words into symbol codes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, repeat
from typing import Literal, TypeVar

from crasp.base.errors import ProgramError, WordError, each_word
from crasp.base.hidden import SEPARATOR, HiddenSymbols
from crasp.base.text import composed, shortened

Word = str | Sequence[str]
Codes = bytes | list[int]
W = TypeVar("W")

# The characters that str.split takes for white space.
SPACES = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006"
    "\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
)
COMMENT = "//"  # starts a line that a file of words skips

_LISTED_NUMBER = re.compile(r"^\W*([0-9]+)\W?[,;]")
_MARKS = 32  # on one letter, past which a stream does not wait for more


def listed(words: Iterable[W]) -> Sequence[W]:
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


def is_spaced_comment(line: str) -> bool:
    """Where a slash can be a token, a comment has white space after its slashes."""
    return line.lstrip().startswith((f"{COMMENT} ", f"{COMMENT}\t"))


def quote(symbol: str) -> str:
    """A symbol as it is written in a program."""
    return '"' + symbol.replace("\\", "\\\\").replace('"', '\\"') + '"'


def symbol_fault(symbol: object) -> str | None:
    """Why this cannot be a symbol, if it cannot."""
    if not isinstance(symbol, str):
        return f"a symbol is a string, not {type(symbol).__name__}"
    if not symbol:
        return "a symbol cannot be empty"
    if symbol.isprintable() and " " not in symbol:
        return None
    if any(c.isspace() for c in symbol):
        advice = "; a graft reads SPACE, NEWLINE and TAB as such" * symbol.isspace()
        return f"a symbol cannot contain white space, which separates the symbols of a word{advice}"
    if any(unicodedata.category(c) in ("Cc", "Cs") for c in symbol):
        return "a symbol cannot contain control characters"
    return None


def combines(character: str) -> bool:
    """Whether NFC may join it to the character before: an accent, or a Hangul jamo."""
    return character >= "\u0300" and (
        unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"
    )


def spare_symbols(taken: Container[str]) -> Iterator[str]:
    """Letters that can stand for other symbols."""
    for letter in chain("xyz", map(chr, count(ord("α")))):
        stable = letter == composed(letter) and not combines(letter)
        if letter.isalpha() and stable and letter not in taken:
            yield letter


def describe_stand_ins(stand_ins: Mapping[str, str]) -> str:
    pairs = (f"{quote(letter)} stands for {quote(symbol)}" for symbol, letter in stand_ins.items())
    return shortened(", ".join(pairs), 200)


class _Translation(dict[int, int | None]):
    """A `str.translate` table that drops white space and gives unknown characters one code."""

    other: int

    def __missing__(self, character: int) -> int | None:
        code = self[character] = None if chr(character).isspace() else self.other
        return code


@dataclass(frozen=True)
class Alphabet:
    """A symbol's code is its index. Unless the alphabet is declared, all others share `other`.

    Where those others are `matched`, as text or as numbers, they may be whole words.
    """

    symbols: tuple[str, ...]
    declared: bool
    matched: Literal["text", "numbers"] | None = None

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
        return self.longest == 1 and not self.matched

    @cached_property
    def may_spell(self) -> bool:
        return self.matched == "text" and self.longest == 1

    def is_spelled(self, text: str) -> bool:
        """Whether this has no space and so is read by character, though tokens may be words."""
        return self.may_spell and " " not in text and len(text.split()) == 1

    def batch(self, words: Iterable[Word]) -> Sequence[Word]:
        """As a list, if they can all be read in one way."""
        return each_word(OneReading(self), listed(words)) if self.may_spell else listed(words)

    @cached_property
    def normal_form(self) -> str | None:
        """The Unicode form in which words are read. It is None if NFC would hide some symbol."""
        hidden = self.by_character and any(map(combines, self.symbols))
        return None if hidden or any(s != composed(s) for s in self.symbols) else "NFC"

    @cached_property
    def waits(self) -> bool:
        """Whether the end of a text can ever be `unfinished`."""
        return not self.by_character or bool(
            self.normal_form and (self._bases or not self.declared)
        )

    @cached_property
    def hidden(self) -> HiddenSymbols:
        return HiddenSymbols(self.codes, self.longest)

    @cached_property
    def _bases(self) -> set[str]:
        """The letters from which an accent makes one of the symbols."""
        parts = (unicodedata.normalize("NFD", symbol) for symbol in self.symbols)
        return {decomposed[0] for decomposed in parts if len(decomposed) > 1}

    @cached_property
    def _translation(self) -> _Translation | None:
        if not self.by_character or self.other > 255:
            return None
        table = _Translation((ord(symbol), code) for symbol, code in self.codes.items())
        table.other = self.other
        return table

    def normalized(self, text: str) -> str:
        return composed(text) if self.normal_form else text

    def split(self, word: Word) -> Sequence[str]:
        """The symbols of a word."""
        if isinstance(word, str):
            parts = self.normalized(word).split()
            if self.by_character or self.is_spelled(word):
                return "".join(parts)
            if not self.declared:
                self._check_parted(word, parts)
            return parts
        try:
            if isinstance(word, set | frozenset | dict | bytes | Iterator):
                raise TypeError
            symbols = list(word)
            text = "".join(symbols)  # The quickest test that every item is a string.
        except TypeError:
            raise WordError(
                f"a word is a string or a list of strings, not {shortened(repr(word))}"
            ) from None
        if text.isascii() or self.normalized(text) == text:
            return symbols
        return list(map(self.normalized, symbols))

    def unfinished(self, text: str) -> str:
        """The end of a text, if more text could still turn it into another symbol."""
        if not text or text[-1].isspace() or not self.waits:
            return ""
        if not self.by_character:
            return text.rsplit(None, 1)[-1]
        start = len(text) - 1
        while start > max(len(text) - _MARKS, 0) and combines(text[start]):
            start -= 1
        end = text[start:].lstrip()
        return (
            "" if self.declared and unicodedata.normalize("NFD", end)[0] not in self._bases else end
        )

    def is_comment(self, line: str) -> bool:
        """Whether a file of words skips this line. A word of the alphabet is never skipped."""
        if not line.startswith(COMMENT):
            return False
        parts = self.normalized(line).split()
        if not self.by_character:
            return parts[0] not in self.codes
        return not all(s in self.codes for s in ("".join(parts) if len(parts) > 1 else "/"))

    def uncommented(self, text: str) -> str:
        """The same word, in a form that a file of words does not skip."""
        return f"/ {text[1:]}" if self.by_character and self.is_comment(text) else text

    def stand_ins(self, symbols: Sequence[str]) -> dict[str, str]:
        """A letter for each of these symbols that would not read back from a word's text.

        They are all unknown here, so the letter does as well as the symbol.
        """
        unknown = (symbol for symbol in symbols if symbol not in self.codes)
        misread = (symbol for symbol in unknown if not self._reads_back(symbol))
        return dict(zip(misread, spare_symbols({*symbols, *self.symbols}), strict=False))

    def join(self, symbols: Iterable[str]) -> str:
        return ("" if self.by_character else " ").join(symbols)

    def encode(self, word: Word) -> Codes:
        table, other = self._translation, len(self.symbols)
        codes: Codes
        if table is not None and isinstance(word, str):
            text = word if word.isascii() else self.normalized(word)
            codes = text.translate(table).encode("latin-1")
        else:
            symbols = self.split(word)
            codes = (bytes if other < 256 else list)(map(self.codes.get, symbols, repeat(other)))
        if self.declared and other in codes:
            index = codes.index(other)
            raise WordError(self._foreign(self.split(word)[index], index + 1))
        return codes

    def decode(self, codes: Iterable[int]) -> list[str]:
        return [self.symbols[code] for code in codes]

    def encode_all(self, words: Iterable[Word]) -> list[Codes]:
        return each_word(self.encode, listed(words))

    def __reduce__(self) -> tuple[type[Alphabet], tuple[object, ...]]:
        return Alphabet, (self.symbols, self.declared, self.matched)

    def _reads_back(self, symbol: str) -> bool:
        if self.by_character or self.is_spelled(symbol):
            return len(symbol) == 1 and not (self.normal_form and combines(symbol))
        return not (symbol.startswith(COMMENT) or self.hidden.inside(symbol, alone=True))

    def _check_parted(self, word: str, parts: list[str]) -> None:
        """Known symbols with no white space between them would pass for one unknown symbol."""
        alone = len(parts) == 1 and " " not in word
        if alone or SEPARATOR.search(word):
            for part in dict.fromkeys(parts):
                if part in self.codes:
                    continue
                numbers = self.matched == "numbers" and _LISTED_NUMBER.search(part)
                known = numbers[1] if numbers else self.hidden.inside(part, alone)
                if known:
                    raise WordError(
                        f"{shortened(repr(part))} at position {parts.index(part) + 1} would be one "
                        f"unknown symbol, with no {shortened(quote(known))} in it; put white space "
                        "between symbols or, if it is one, give the program an alphabet line"
                    )

    def _foreign(self, symbol: str, position: int) -> str:
        listing = shortened(" ".join(map(quote, self.symbols)), 200)
        advice = "" if self.by_character else "; put white space between symbols"
        return (
            f"symbol {shortened(quote(symbol))} at position {position} "
            f"is not in the alphabet {listing}{advice}"
        )


class OneReading:
    """It passes words on, until some have whole-word tokens and another would be spelled out.

    That one is more likely a single token, and its letters would match each other.
    """

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet, self._seen = alphabet, dict[bool, str]()

    def __call__(self, word: W) -> W:
        if isinstance(word, str) and max(map(len, composed(word).split()), default=0) > 1:
            self._seen.setdefault(self._alphabet.is_spelled(word), word)
            if len(self._seen) > 1:
                alone, parted = (shortened(repr(self._seen[x])) for x in (True, False))
                raise WordError(
                    f"{alone} would be read by character, but {parted} by whole words; if it is "
                    "one token, give --split or, in Python, lists of tokens"
                )
        return word


def unquote(text: str) -> str:
    """The symbol between the outermost quotation marks."""
    return re.sub(r'\\(["\\])', r"\1", text[text.index('"') + 1 : text.rindex('"')])


def checked_symbol(name: str) -> str:
    if fault := symbol_fault(name):
        raise ProgramError(f"{shortened(repr(name))}: {fault}")
    return composed(str(name))
