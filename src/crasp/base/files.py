"""Reading and writing users' files."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper

from crasp.base.errors import CraspError, ProgramError
from crasp.base.text import shortened, visible

PathLike = str | os.PathLike[str]
MAX_SOURCE = 5_000_000  # characters of a program


def path_text(path: PathLike) -> str:
    """A path given by a user, as a string that the operating system can take."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text or "\0" in text:
        raise CraspError(f"expected a path, not {shortened(repr(path))}")
    return text


@contextmanager
def open_text(path: str | None) -> Iterator[TextIOWrapper]:
    """Open a UTF-8 file, or standard input for None. A failure becomes an error that names it."""
    if path is None and sys.stdin is None:
        raise CraspError("standard input is closed")
    file = sys.stdin.fileno() if path is None else path
    try:
        with open(file, encoding="utf-8-sig", closefd=path is not None) as stream:
            yield stream
    except UnicodeDecodeError:
        raise CraspError(f"{file_label(path)} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise CraspError(f"cannot read {file_label(path)}: {error.strerror}") from None


def check_size(text: str, filename: str) -> None:
    if len(text) > MAX_SOURCE:
        raise ProgramError(f"{visible(filename)} is over the limit of {MAX_SOURCE:,} characters")


def file_label(path: str | None) -> str:
    return "standard input" if path is None else visible(path)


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
