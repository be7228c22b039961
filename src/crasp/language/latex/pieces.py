"""Pieces of plain text, each with its place in the LaTeX and the kind of type that it is set in."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from crasp.base.alphabet import quote
from crasp.language.latex import signs
from crasp.language.latex.macros import Bit
from crasp.language.statements import KEYWORDS

# `prose` is in \text or the like, `outside` is outside any formula, and `literal` is in typewriter
# type. A `gap` is a wide space or a new cell, and a `newline` one that does not end its row.
Kind = Literal[
    "math", "prose", "outside", "literal", "unknown", "remark", "space", "gap", "newline", "row"
]
BLANK = ("space", "gap", "newline")


class Piece(NamedTuple):
    text: str
    start: int
    end: int
    kind: Kind


def spanning(text: str, first: Bit | Piece, last: Bit | Piece, kind: Kind = "math") -> Piece:
    return Piece(text, first.start, max(first.end, last.end), kind)


def tight(pieces: Sequence[Piece]) -> str:
    return "".join("".join(piece.text for piece in pieces).split())


def unknown(pieces: Sequence[Piece]) -> list[Piece]:
    """Only the parser reports such a macro, as it does no harm in a comment."""
    return [piece for piece in pieces if piece.kind == "unknown"][:1]


def append(done: list[Piece], piece: Piece) -> None:
    """Letters that touch are one name, whatever their fonts, and “a” is a symbol in quotes."""
    if piece.text == "”" and piece.kind != "literal" and [x.text for x in done[-2:-1]] == ["“"]:
        done[-2:] = [spanning(quote(done[-1].text), done[-2], piece)]
        return
    touch = done and re.fullmatch(r"\w\w", done[-1].text[-1:] + piece.text[:1])
    if touch and {piece.kind, done[-1].kind}.isdisjoint(["remark", "literal"]):
        done[-1] = spanning(done[-1].text + piece.text, done[-1], piece, done[-1].kind)
    else:
        done.append(piece)


def phrases(pieces: list[Piece]) -> Iterator[Piece]:
    """Each run of prose as one piece."""
    has_prose = any(piece.kind == "prose" for piece in pieces)
    for is_prose, group in groupby(
        pieces, lambda x: has_prose and x.kind in ("prose", "space", "newline")
    ):
        run = list(group)
        text = "".join(piece.text for piece in run)
        if is_prose and text.strip():
            words = set(text.split()) <= signs.KEYWORDS
            yield spanning(
                f" {text} " if words else text, run[0], run[-1], "math" if words else "prose"
            )
        else:
            yield from run


def literal(bits: list[Bit], user: Bit) -> list[Piece]:
    """The text of \\texttt, where crasp writes `{\\char38}` for & and `[U+8A9E]` for 語."""

    def character(found: re.Match[str]) -> str:
        point = int(found[1], 16) if found[1] else int(found[2] or -1)
        if 0 <= point <= sys.maxunicode:
            return chr(point)
        if found[0] in ("{", "}", "$", "\\ensuremath", *signs.SPACES):
            return ""
        return {"\\{": "{", "\\}": "}"}.get(found[0]) or signs.CHARACTERS[found[0]]

    pattern = r"\[U\+([0-9A-F]{4,6})\]|\\char([0-9]{1,7}) ?|\\[A-Za-z]+|\\.|[{}$]"
    try:
        text = re.sub(pattern, character, "".join(bit.text for bit in bits).strip())
    except KeyError as error:
        return [spanning(f" {error.args[0]} ", user, user, "unknown")]
    return [spanning(text, user, (bits or [user])[-1], "literal")]


def symbol(pieces: Sequence[Piece]) -> str:
    """In quotes, unless it could be a variable."""
    text = tight(pieces)
    if any(piece.kind == "literal" for piece in pieces):
        return quote(text)
    is_name = text.isidentifier() and text not in KEYWORDS
    return text if is_name or re.fullmatch('".+"', text) else quote(text)
