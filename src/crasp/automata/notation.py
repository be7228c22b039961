"""The signs of the two syntaxes of patterns, as keyboards and papers spell them."""

from __future__ import annotations

import re
import unicodedata
from typing import Literal, get_args

from crasp.base.errors import RegexError
from crasp.base.text import shortened

Syntax = Literal["python", "textbook"]
SYNTAXES: tuple[Syntax, ...] = get_args(Syntax)

_SPELLINGS = {
    "*": "∗⋆＊✱⁎",
    "|": "∣｜",
    "·": "·⋅∙∘•",
    "⁺": "⁺",
    "∪": "∪⋃",
    "ε": "εϵɛλ𝜀𝜖𝜆",
    "∅": "∅⌀",
    "Σ": "Σ∑𝛴",
}
OPERATORS = {spelled: sign for sign in "*|·⁺∪" for spelled in _SPELLINGS[sign]}
CONSTANTS = {spelled: sign for sign in "ε∅Σ" for spelled in _SPELLINGS[sign]}
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"

IN_PYTHON = {
    "Σ": ". for any symbol",
    "ε": "() for the empty word",
    "∪": "| for a union",
    "∅": r"[^\w\W] for no word",
}
POWER = re.compile(
    rf"\^\s*(?:(?P<bare>[*∗+]|[0-9](?![0-9]))|\{{\s*(?P<braced>[*∗+]|[0-9]+)\s*\}})"
    rf"|(?P<raised>[{SUPERSCRIPTS}]+)"
)


def checked_syntax(syntax: object) -> Syntax | None:
    if syntax is None:
        return None
    for known in SYNTAXES:
        if isinstance(syntax, str) and syntax == known:
            return known
    raise RegexError(f"{shortened(repr(syntax))} is not a syntax: use python or textbook")


def looks_like_notation(character: str) -> bool:
    """Whether a reader would take it for an operator, or not see it at all."""
    if character.isascii():
        return False
    return (
        character in "∩⋂∖⧵∁…⋯"
        or unicodedata.category(character) == "Cf"
        or unicodedata.decomposition(character).startswith("<super>")
        or unicodedata.normalize("NFKC", character) in "()[]{}+?,"
    )
