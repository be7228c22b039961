"""Each of the host's tokens as the program's symbols."""

from __future__ import annotations

from collections.abc import Sequence

from crasp.base.alphabet import quote
from crasp.base.errors import CompileError
from crasp.base.text import shortened

Spelling = tuple[int, ...]

# A symbol cannot be white space, so these stand for it.
NAMED = {
    "SPACE": " ", "NEWLINE": "\n", "TAB": "\t", "RETURN": "\r",
    r"\n": "\n", r"\t": "\t", r"\r": "\r",
}  # fmt: skip
_PARTIAL = "\ufffd"  # what a part of a character's bytes is decoded to


def spellings(symbols: Sequence[str], texts: Sequence[str]) -> list[Spelling]:
    """The codes of those characters of each text that are symbols."""
    codes: dict[str, int] = {}
    splits_characters = any(_PARTIAL in text for text in texts)
    for code, symbol in enumerate(symbols):
        character, shown = NAMED.get(symbol, symbol), shortened(quote(symbol))
        if len(character) > 1:
            raise CompileError(
                f"a graft reads characters, and {shown} is not one; the only longer symbols are "
                "SPACE, NEWLINE, TAB and RETURN"
            )
        if codes.setdefault(character, code) != code:
            raise CompileError(f"{shown} and {quote(symbols[codes[character]])} are one character")
        if splits_characters and not character.isascii():
            raise CompileError(
                f"{shown} cannot be grafted: the host can spread its bytes over several tokens, "
                "where the program would not see it; use symbols from ASCII"
            )
    return [tuple(codes[x] for x in text if x in codes) for text in texts]
