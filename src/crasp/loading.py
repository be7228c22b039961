"""Finding a program or a model by its path or its bundled name, and so finding its language.

RASP and the models are imported on first use, as they take longer than a short word takes to run.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from crasp import library
from crasp.base.errors import ModelError, ProgramError
from crasp.base.files import MAX_SOURCE, PathLike, open_text, path_text
from crasp.base.text import closest, shortened, visible
from crasp.models.folder import (
    GRAFT,
    METADATA,
    SOURCE,
    STEPS,
    config_entry,
    is_model_folder,
    may_be_changed,
)
from crasp.program import Program, parse
from crasp.program.interface import BaseProgram, refuse_rasp_options

if TYPE_CHECKING:
    from crasp.models.base import BaseModel
    from crasp.rasp import Definitions

_NEEDED = "and C-RASP is needed here"


def load(name: PathLike) -> Program:
    """Read a program from a file, from the bundled programs, or from a compiled model's folder."""
    label = path = path_text(name)
    if is_rasp(path):
        raise ProgramError(
            f"{visible(label)} is a RASP program, {_NEEDED}; in Python, crasp.load_any takes both"
        )
    if os.path.isdir(path) or not os.path.exists(path):
        bundled = library.files()
        if label in bundled:
            path = str(bundled[label])
        elif is_model_folder(path):
            if os.path.exists(os.path.join(path, STEPS)) or "rasp" in (config_entry(path) or ()):
                raise ProgramError(f"{visible(label)} is a RASP model, {_NEEDED}")
            if may_be_changed(path):
                _check_compiled(path)
            label = path = os.path.join(path, SOURCE)
        elif os.path.exists(os.path.join(path, GRAFT)):
            advice = f"transformers runs it, and its rule is {visible(os.path.join(label, SOURCE))}"
            raise ProgramError(f"{visible(label)} is a grafted model; {advice}")
        elif os.path.isdir(path):
            raise ProgramError(f"{visible(label)} is a folder, but not a crasp model")
        else:
            raise ProgramError(_not_found(label))
    with open_text(path) as stream:
        text = stream.read(MAX_SOURCE + 1)
    return parse(text, label)


def load_any(
    source: PathLike, name: str | None = None, *, weights: bool = True
) -> BaseProgram | BaseModel:
    """What the commands take as PROGRAM: a program in either language, or a compiled model.

    `name` chooses among a RASP file's sequences. Without `weights`, a folder gives its program.
    """
    if is_rasp(path := path_text(source)):
        return load_rasp(path).output(name)
    refuse_rasp_options(name is not None)
    if weights and (os.path.exists(os.path.join(path, METADATA)) or config_entry(path)):
        return _load_model(path)
    return load(path)


def _load_model(path: str) -> BaseModel:
    from crasp.models.checkpoint import load_model

    return load_model(path)


def _check_compiled(path: str) -> None:
    """A folder stands for its program only while its weights are known to compute that."""
    from crasp.models.checkpoint import open_model

    if not (model := open_model(path)).is_compiled:
        state = "is a trained model" if model.origin else "is no longer the compiled model"
        raise ModelError(
            f"{visible(path)} {state}, and a program is needed here. `crasp show` prints the one "
            "that it came from, and `crasp learn --model` finds one that behaves as its weights do"
        )


def load_rasp(path: str) -> Definitions:
    from crasp import rasp

    if os.path.isfile(path):
        return rasp.load(path)
    return rasp.Definitions({path: rasp.library.PROGRAMS[path]()}, path)


def is_rasp(path: str) -> bool:
    """Whether this names a file in the original RASP language, or a bundled RASP program."""
    if os.path.isfile(path) or is_model_folder(path) or path in library.files():
        return os.path.isfile(path) and path.lower().endswith(".rasp")
    from crasp.rasp.library import PROGRAMS

    return path in PROGRAMS


def _not_found(name: str) -> str:
    from crasp.rasp.library import PROGRAMS

    files = (name + suffix for suffix in (".crasp", ".rasp"))
    guess = next(filter(os.path.isfile, files), None)
    guess = guess or closest(name, library.names()) or closest(name, PROGRAMS)
    advice = f"did you mean {visible(guess)}?" if guess else "`crasp list` shows the bundled ones"
    if ":=" in name:
        advice = "save a program's text in a file, or give it to crasp.parse"
    return f"there is no file or bundled program called {shortened(name, 200)}; {advice}"
