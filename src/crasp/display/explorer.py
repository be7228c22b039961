"""The explorer: one page with the source, the traces and the model, which needs no network."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crasp.base.alphabet import listed, quote
from crasp.base.errors import CompileError, CraspError
from crasp.base.progress import Task
from crasp.base.text import shortened, visible
from crasp.compiler import check_target, compile
from crasp.display.page.activity import ModelView
from crasp.display.page.frame import POLICY, page
from crasp.display.page.markup import Html
from crasp.display.page.scene import Scene
from crasp.display.page.seal import sealed
from crasp.display.page.views import view_of
from crasp.models.base import BaseModel
from crasp.program.interface import BaseProgram


def explore(
    subject: BaseProgram | BaseModel,
    words: Iterable[Any] = (),
    *,
    target: str | None = None,
    alphabet: Iterable[Any] | None = None,
    max_length: int | None = None,
    title: str = "crasp",
    source: str | None = None,
    command: str = "",
) -> str:
    """The HTML of a page for a program or a model, in either language.

    With no words, some are chosen. A program is compiled for `target`, and for an `alphabet` and a
    `max_length` that suit the words unless they are given. `source` is the text of a `.rasp` file,
    and `command` is what makes the page again; both are only shown.
    """
    if not isinstance(subject, BaseProgram | BaseModel):
        raise CraspError(f"explore takes a program or a model, not {type(subject).__name__}")
    if isinstance(subject, BaseModel) and any(
        x is not None for x in (target, alphabet, max_length)
    ):
        raise CraspError("--target, --alphabet and --max-length are for a program, not a model")
    check_target(target := "olmo2" if target is None else target)
    with Task("making the page"):
        view = view_of(subject, source)
        scene = Scene(view, list(listed(words)) or view.some_words())
        if isinstance(subject, BaseModel):
            model: ModelView | str = ModelView(subject)
        else:
            symbols = None if alphabet is None else list(alphabet)
            model = compiled_view(subject, scene.bounds(target, symbols, max_length))
        return static_page(scene.to_dict(model), str(title), str(command))


def compiled_view(program: Any, bounds: Mapping[str, Any], check: bool = True) -> ModelView | str:
    """The model in which every row has a dimension, or why there is none."""
    try:
        model = compile(program, keep=True, check=check, **bounds)
    except CompileError as error:
        return f"There is no model: {error}"
    return ModelView(model, shortened(shlex.join(flags({"keep": True, **bounds})), 2000))


def flags(options: Mapping[str, Any]) -> list[str]:
    """Options as a command takes them, without those that have their default."""
    written = []
    for key, value in options.items():
        if isinstance(value, list | tuple):
            value = " ".join(quote(str(symbol)) for symbol in value)
        if value is not None and value is not False and (key, value) != ("target", "olmo2"):
            written += [f"--{key.replace('_', '-')}", *[str(value)] * (value is not True)]
    return written


def static_page(scene: Mapping[str, Any], title: str, command: str) -> str:
    start = Html("startStatic(JSON.parse($('#data').textContent));")
    return sealed(page(title, {**scene, "command": visible(command)}, POLICY, start))


def page_command(source: str, words: Sequence[str], file: str, options: Mapping[str, Any]) -> str:
    """`crasp explore` with these. It names no folder, since a page is made to be passed on."""
    source, file = (os.path.basename(os.path.abspath(path)) for path in (source, file))
    arguments = [source, *words]
    if any(x.startswith("-") for x in arguments):
        return shlex.join(["crasp", "explore", *flags(options), "-o", file, "--", *arguments])
    return shlex.join(["crasp", "explore", *arguments, *flags(options), "-o", file])
