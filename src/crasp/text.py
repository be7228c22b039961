"""Reading users' text from files, and showing it as text."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper

from crasp.errors import CraspError

PathLike = str | os.PathLike[str]


def visible(text: str) -> str:
    """Escape the characters that a terminal would act on or hide."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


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


def path_text(path: PathLike) -> str:
    """A path given by a user, as a string that the operating system can take."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text or "\0" in text:
        raise CraspError(f"expected a path, not {shortened(repr(path))}")
    return text


@contextmanager
def open_text(file: str | int, label: str) -> Iterator[TextIOWrapper]:
    """Open a UTF-8 file or descriptor. Failures to read it become errors that name `label`."""
    try:
        with open(file, encoding="utf-8-sig", closefd=isinstance(file, str)) as stream:
            yield stream
    except UnicodeDecodeError:
        raise CraspError(f"{visible(label)} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise CraspError(f"cannot read {visible(label)}: {error.strerror}") from None


def write_text(path: str, text: str) -> None:
    """Replace a file whole, or not at all."""
    target = os.path.realpath(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise CraspError(f"cannot write {visible(path)}: it is not a plain file")
    staged = os.path.join(os.path.dirname(target), f".crasp-{os.urandom(8).hex()}")
    try:
        try:
            with open(staged, "x", encoding="utf-8", newline="\n") as stream:
                stream.write(text)
            os.replace(staged, target)
        finally:
            with suppress(FileNotFoundError):
                os.remove(staged)
    except OSError as error:
        raise CraspError(f"cannot write {visible(path)}: {error.strerror}") from None
