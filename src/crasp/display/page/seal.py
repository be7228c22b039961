"""A page's last line, which tells one that crasp wrote from a user's own work."""

from __future__ import annotations

import hashlib
import os

from crasp.base.errors import CraspError
from crasp.base.files import PathLike, path_text, write_text
from crasp.base.text import visible

_OPENING = b"<!-- Written by crasp. SHA-256 of the above: "


def sealed(page: str) -> str:
    return page + _seal(page.encode()).decode()


def save_page(path: PathLike, page: str, force: bool) -> None:
    if not force:
        _check_replaceable(path_text(path))
    write_text(path_text(path), page)


def _check_replaceable(path: str) -> None:
    """Nothing is lost with an empty file, or with a page that is as crasp wrote it."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    cause = "exists and is not an HTML file that crasp wrote"
    try:
        with open(path, "rb") as stream:
            content = stream.read().replace(b"\r\n", b"\n")  # as Git may have changed them
    except OSError as error:
        cause = f"cannot be read: {error.strerror}"
    else:
        page, opening, _ = content.rpartition(_OPENING)
        if content == page + _seal(page):
            return
        if opening:
            cause = "was edited after crasp wrote it"
    raise CraspError(f"{visible(path)} {cause}; choose another name, or replace it with --force")


def _seal(page: bytes) -> bytes:
    return _OPENING + hashlib.sha256(page).hexdigest().encode() + b" -->\n"
