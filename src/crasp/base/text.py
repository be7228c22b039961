"""Showing users' text as text, in terminals and in messages."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable

_CONTROLS = [chr(code) for code in range(128) if not chr(code).isprintable()]


def visible(text: str) -> str:
    """Escape the characters that a terminal would act on or hide."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def is_printable(text: str) -> bool:
    """The same as `str.isprintable`, and many times as fast on a long text of ASCII."""
    if len(text) > 1000 and text.isascii():
        return not any(map(text.__contains__, _CONTROLS))
    return text.isprintable()


def composed(text: str) -> str:
    """The text in Unicode's NFC, where a letter and its accent are one character if they can be."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def shortened(text: str, limit: int = 60) -> str:
    return visible(text if len(text) <= limit else text[: limit - 1] + "…")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def width(text: str) -> int:
    """The number of terminal cells that the text takes."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(wcswidth(text), 0)


def padded(text: str, cells: int) -> str:
    return text + " " * (cells - width(text))


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` most likely misspells."""
    import difflib

    folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(word.casefold()[:100], folded, n=1)
    return folded[matches[0]] if matches else None
