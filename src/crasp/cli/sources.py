"""What PROGRAM stands for: a C-RASP program, a model, or a RASP program."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

import crasp
from crasp.base.alphabet import COMMENT, Alphabet
from crasp.base.files import path_text
from crasp.base.text import composed
from crasp.loading import is_rasp
from crasp.models.folder import METADATA

if TYPE_CHECKING:
    from crasp.models.rasp_model import RaspModel
    from crasp.rasp import SOp


@dataclass(frozen=True, eq=False)
class Rasp:
    """A RASP program, or its model."""

    program: SOp | RaspModel
    split: bool = False

    def tokens(self, word: str) -> Sequence[str]:
        word = composed(word) if self._alphabet is None else self._alphabet.normalized(word)
        return word.split() if self.split else word

    @cached_property
    def spaces(self) -> str | None:
        """Whether to keep or strip the white space at the ends of a line, if the program says."""
        if self.split:
            return "strip"
        if isinstance(self.program, crasp.rasp.SOp):
            from crasp.rasp.forms import Constant

            values = (x.value for x, _ in self.program.plan.steps if isinstance(x, Constant))
            groups = (x if isinstance(x, tuple | list | dict) else [x] for x in values)
            return "keep" if any(isinstance(x, str) and x == " " for x in chain(*groups)) else None
        return "keep" if " " in self.program.encoding.codes else "strip"

    def is_comment(self, line: str) -> bool:
        """Where a slash can be a token, a comment has white space after its slashes."""
        if self._alphabet is not None and not (
            self._alphabet.by_character and "/" in self._alphabet.codes
        ):
            return self._alphabet.is_comment(line.strip())
        return line.lstrip().startswith((f"{COMMENT} ", f"{COMMENT}\t"))

    @cached_property
    def _alphabet(self) -> Alphabet | None:
        return None if isinstance(self.program, crasp.rasp.SOp) else self.program.encoding

    def run(self, word: str) -> list[Any]:
        run = self.program.run if hasattr(self.program, "run") else self.program
        return run(self.tokens(word)).toseq()


split_option = click.option(
    "--split", is_flag=True, help="RASP: tokens are parted by white space, not characters."
)


def rasp_options(command: Callable[..., Any]) -> Callable[..., Any]:
    name = click.option(
        "--output",
        "--name",
        "name",
        metavar="NAME",
        help="RASP: the sequence to use, if not the last.",
    )
    return name(split_option(command))


def open_source(
    source: str, name: str | None = None, split: bool = False
) -> crasp.Program | crasp.Model | Rasp:
    if is_rasp(path_text(source)):
        return Rasp(rasp_definitions(source).output(name), split)
    if name is not None or split:
        raise crasp.CraspError(
            "--name, --output and --split are for RASP programs, and not for models"
        )
    if not os.path.exists(os.path.join(source, METADATA)):
        return crasp.load(source)
    model = crasp.load_model(source)
    return Rasp(model) if isinstance(model, crasp.RaspModel) else model


def rasp_definitions(source: str) -> crasp.rasp.Definitions:
    if os.path.isfile(source):
        return crasp.rasp.load(source)
    return crasp.rasp.Definitions({source: crasp.rasp.library.PROGRAMS[source]()}, source)
