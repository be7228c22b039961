"""Expressions as the text of a `.rasp` file."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from crasp.base.graphs import postorder
from crasp.base.outputs import Value


class Code(NamedTuple):
    """`{0}` in the text is an operand in brackets if need be, and `{0!s}` one that needs none.

    What has a `name` gets a line.
    """

    text: str
    operands: tuple[Code, ...] = ()
    name: str = ""


class _Operand(NamedTuple):
    text: str
    is_atom: bool

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        return self.text if self.is_atom else f"({self.text})"


def can_write(value: Value) -> bool:
    if isinstance(value, str):
        return not (re.search(r"[\r\n]", value) or {'"', "'"} <= set(value))
    return isinstance(value, int | Fraction) or (isinstance(value, float) and math.isfinite(value))


def _written(value: Value) -> str:
    if isinstance(value, str):
        return f"'{value}'" if '"' in value else f'"{value}"'
    if isinstance(value, float):
        value = Fraction(repr(value))
    return f"({value})" if "/" in str(value) else str(value)


def _verbatim(text: str) -> Code:
    return Code(text.replace("{", "{{").replace("}", "}}"))


def literal(value: Value) -> Code:
    return _verbatim(_written(value))


def listed(values: Iterable[Value]) -> Code:
    return _verbatim(f"[{', '.join(map(_written, values))}]")


def table(entries: dict[Value, Value]) -> Code:
    pairs = (f"{_written(key)}: {_written(value)}" for key, value in entries.items())
    return _verbatim("{" + ", ".join(pairs) + "}")._replace(name="table")


def source(root: Code, comment: str) -> str:
    lines, names = [f"# {comment}"], Counter[str]()
    shown: dict[Code, _Operand] = {}
    for code in postorder(root, lambda code: code.operands):
        if code in shown:
            continue
        text = code.text.format(*(shown[x] for x in code.operands))
        if code is root:
            lines.append(f"output = {text};")
        elif code.name:
            names[code.name] += 1
            name = code.name + f"_{names[code.name]}" * (names[code.name] > 1)
            lines.append(f"{name} = {text};")
            shown[code] = _Operand(name, True)
        else:
            is_call = re.fullmatch(r"\w+\([^()]*\)|\{\d\}\[\{\d!s\}\]", code.text)
            shown[code] = _Operand(text, bool(is_call) or not code.operands)
    return "\n".join(lines) + "\n"
