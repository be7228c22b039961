"""The programs that the editor starts from, and the limits on what it sends back."""

from __future__ import annotations

import os
from pathlib import Path

from crasp import library
from crasp.base.errors import CraspError
from crasp.base.files import PathLike, open_text, path_text
from crasp.loading import load

MAX_TEXT = 100_000  # characters of a program, a word or a regex
_NOUNS = {"text": "the program", "input": "the word", "other": "the other side of the proof"}


def bundled() -> dict[str, dict[str, str]]:
    """Each language's programs. RASP's are functions in Python, and have a text only for here."""
    rasp = {file.stem: file for file in sorted(Path(__file__).with_name("programs").glob("*.rasp"))}
    return {
        language: {name: file.read_text(encoding="utf-8") for name, file in files.items()}
        for language, files in (("C-RASP", library.files()), ("RASP", rasp))
    }


def opened(program: PathLike) -> tuple[str, str]:
    """A name and a text. A file is taken as it is, since the page is where to mend it."""
    path = path_text(program)
    title = Path(os.path.abspath(path)).stem
    if os.path.isfile(path):
        with open_text(path) as stream:
            text = stream.read(MAX_TEXT + 1)
    else:
        known = {name: text for texts in bundled().values() for name, text in texts.items()}
        text = known[path] if path in known and not os.path.isdir(path) else load(path).source
    return title, checked_request({"text": text})["text"]


def checked_request(fields: object) -> dict[str, str]:
    """Raises ValueError unless every field is a string."""
    if not isinstance(fields, dict) or not all(isinstance(x, str) for x in fields.values()):
        raise ValueError
    for key, value in fields.items():
        if len(value) > MAX_TEXT:
            raise CraspError(
                f"{_NOUNS.get(key, 'a field')} is over the live page's limit of {MAX_TEXT:,} "
                "characters; the other commands take more"
            )
    return fields
