"""Reading and writing users' files."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper

from crasp.base.errors import CraspError, ProgramError
from crasp.base.text import shortened, visible

PathLike = str | os.PathLike[str]
MAX_SOURCE = 5_000_000  # characters of a program
FORCE = "with --force (in Python, force=True)"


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


def check_unused(path: str, force: bool) -> None:
    """Raise unless this file can be written and, without `force`, is new. It is for before work."""
    _check_plain(path_text(path))
    if os.path.lexists(path) and not force:
        raise CraspError(f"{visible(path)} exists; choose another name, or replace it {FORCE}")
    if cause := unwritable(os.path.dirname(os.path.realpath(path))):
        raise CraspError(f"cannot write {visible(path)}: {cause}")


def check_plot(path: str, force: bool) -> None:
    if not path.lower().endswith(".png"):
        raise CraspError(f"a plot is written as PNG, and {visible(path)} is not named so")
    check_unused(path, force)


def unwritable(folder: str) -> str | None:
    """Why nothing can be put in this folder, which would be made if it is missing."""
    if not os.path.isdir(nearest := _existing(folder)):
        return os.strerror(errno.ENOTDIR)
    return None if os.access(nearest, os.W_OK) else os.strerror(errno.EACCES)


def _existing(path: str) -> str:
    while not os.path.lexists(path) and path != (parent := os.path.dirname(path)):
        path = parent
    return path


def _check_plain(path: str) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise CraspError(f"cannot write {visible(path)}: it is not a plain file")


def write_text(path: str, text: str) -> None:
    with replacing_file(path) as stream:
        stream.write(text)


@contextmanager
def replacing_file(path: str) -> Iterator[TextIOWrapper]:
    """Replace a file whole, or not at all. Its folder is made if need be."""
    _check_plain(path)
    folder = os.path.dirname(target := os.path.realpath(path))
    staged = os.path.join(_existing(folder), f".crasp-{os.urandom(8).hex()}")
    try:
        try:
            with open(staged, "x", encoding="utf-8", newline="\n") as stream:
                yield stream
            os.makedirs(folder, exist_ok=True)
            os.replace(staged, target)
        finally:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.remove(staged)
    except OSError as error:
        raise CraspError(f"cannot write {visible(path)}: {error.strerror}") from None
