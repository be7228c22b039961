"""Reading `.rasp` files, and those that they load."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NoReturn

from crasp.base.collector import collector_paused
from crasp.base.errors import ProgramError, RaspError, UnknownName
from crasp.base.files import MAX_SOURCE, PathLike, check_size, open_text, path_text
from crasp.base.outputs import Value
from crasp.base.progress import Task
from crasp.base.text import composed, shortened, visible
from crasp.rasp.expressions import EXAMPLE, SOp

if TYPE_CHECKING:
    from crasp.rasp.source.reader import Reader, Session


class Definitions(Mapping[str, Value]):
    """What a file defines: sequences, selectors, constants, lists, dictionaries and functions.

    `example` is the input that it gives with `set example`, if it does.
    """

    def __init__(self, values: dict[str, Value], label: str, example: Value = None) -> None:
        self._values, self._label, self.example = values, visible(label), example

    @property
    def sequences(self) -> list[str]:
        return [name for name, value in self.items() if isinstance(value, SOp)]

    def __getitem__(self, name: str) -> Value:
        if name not in self._values:
            raise UnknownName(f"{self._label} has no definition", name, self._values)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def output(self, name: str | None = None) -> SOp:
        """The sequence with this name, or else the one that was defined last."""
        if not (sequences := self.sequences):
            raise RaspError(f"{self._label} defines no sequence")
        value = self[sequences[-1] if name is None else name]
        if not isinstance(value, SOp):
            choices = shortened(", ".join(sequences), 400)
            raise RaspError(f"{shortened(str(name))} is not a sequence; these are: {choices}")
        return value

    def __repr__(self) -> str:
        return f"<RASP definitions: {shortened(', '.join(self), 400)}>"


def load(path: PathLike) -> Definitions:
    """The definitions of a file in the original RASP language."""
    session = new_session()
    return _definitions(_read(path_text(path), session), path_text(path), session)


def parse(text: str, filename: str = "<string>", *, files: bool = True) -> Definitions:
    """The same from a text. `filename` is for error messages, and `files` allows `load`."""
    if not isinstance(text, str):
        raise ProgramError(f"parse takes a program's text, not {type(text).__name__}")
    session = new_session(files)
    return _definitions(_run(text.removeprefix("\ufeff"), filename, session), filename, session)


def _definitions(values: dict[str, Value], label: str, session: Session) -> Definitions:
    return Definitions(values, label, None if session.example is EXAMPLE else session.example)


def new_session(files: bool = True) -> Session:
    from crasp.rasp.source.reader import Session  # RASP in Python does without Lark.

    return Session(_loaded if files else _refused)


def _refused(name: str, reader: Reader) -> NoReturn:
    raise RaspError("this program cannot load a file; paste the file's text in its place")


def _loaded(name: str, reader: Reader) -> dict[str, Value]:
    """A file beside the one that loads it, or else in the working folder."""
    file = path_text(name if name.endswith(".rasp") else f"{name}.rasp")
    beside = os.path.join(os.path.dirname(reader.label), file)
    return _read(beside if os.path.exists(beside) else file, reader.session)


def _read(path: str, session: Session) -> dict[str, Value]:
    if (real := os.path.realpath(path)) in session.reading:
        raise RaspError(f"{visible(path)} loads itself")
    with open_text(path) as stream:
        text = composed(stream.read(MAX_SOURCE + 1))
    session.steps += len(text) // 10
    session.reading.append(real)
    try:
        return _run(text, path, session)
    finally:
        session.reading.pop()


def _run(text: str, label: str, session: Session) -> dict[str, Value]:
    from crasp.rasp.source.reader import Reader

    check_size(text, label)
    variables: dict[str, Value] = {}
    with Task("reading the program"), collector_paused():
        for _ in Reader(text, label, session).run(variables):
            pass
    return variables
