"""`--patch NAME=VALUES`: reading a row as a trace prints it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

import crasp
from crasp.base.alphabet import Word
from crasp.base.outputs import Value, value_text
from crasp.base.text import shortened
from crasp.models.folder import SOURCE
from crasp.program.trace import BaseTrace

# A name such as Q_"=" or Q_{=} has an equals sign of its own.
_ASSIGNMENT = re.compile(r'((?:[^=_]*_(?:"(?:\\.|[^"\\])*"|\{[^}]+\}))?[^=]*)=(.*)', re.DOTALL)
_CELL = re.compile(r',\s*(?:"(.*?)"\s*(?=,|\Z)|([^,]*))', re.DOTALL)
_WORDS = {"T": True, "F": False, "None": None}


def patched_trace(
    subject: crasp.BaseProgram | crasp.BaseModel, word: Word, options: Sequence[str]
) -> BaseTrace[Value]:
    if not isinstance(subject, crasp.BaseProgram):
        own = f"the {SOURCE} in its folder"
        program = own if subject.language == "C-RASP" else "the one that it was compiled from"
        raise crasp.CraspError(f"--patch takes a program, not a model; trace {program}")
    rows: dict[str, Sequence[Value]] = {}
    if subject.language == "RASP":
        with suppress(crasp.RaspError):  # The patch may be what gives the program a value.
            rows = dict(subject.trace(word))
    patch: dict[str, list[Value]] = {}
    for option in options:
        if not (found := _ASSIGNMENT.fullmatch(option)) or not (name := found[1].strip()):
            raise crasp.CraspError(
                "--patch takes NAME=VALUES, as in C_l=1,1,2 or V=F,T,F, "
                f"not {shortened(repr(option))}"
            )
        if name in patch:
            raise crasp.CraspError(f"the patch of {shortened(name)} is given twice")
        patch[name] = _values(name, found[2], rows.get(name, ()))
    return subject.trace(word, patch=patch)


def _values(name: str, text: str, own: Sequence[Value]) -> list[Value]:
    """The token "1" prints as the number 1 does, so the row's `own` values settle which it is."""
    printed = {value_text(value): value for value in own}
    read = str if set(map(type, own)) == {str} else _literal
    values = []
    for cell in _CELL.finditer(f",{text}" if text.strip() else ""):
        if cell[1] is not None:
            values.append(cell[1])
        elif bare := cell[2].strip():
            values.append(printed[bare] if bare in printed else read(bare))
        else:
            raise crasp.CraspError(
                f'the patch of {shortened(name)} has an empty value; a comma as a token is ","'
            )
    return values


def _literal(text: str) -> Value:
    for number in (int, float, Fraction):
        with suppress(ValueError, ZeroDivisionError):
            return number(text)
    return _WORDS.get(text, text)
