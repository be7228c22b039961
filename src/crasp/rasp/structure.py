"""A program's layers and heads, and whether it is causal."""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import starmap
from typing import NamedTuple

from crasp.rasp import forms as f
from crasp.rasp.plan import Plan
from crasp.rasp.scalars import OPERATORS, RELATIONS


class Line(NamedTuple):
    """slope·index + offset"""

    slope: int
    offset: int


def heads(plan: Plan) -> tuple[int, ...]:
    """The heads of each layer, if every attention comes as early as it can.

    A head is one selector, however many values it moves. `length` takes one.
    """
    layers: list[int] = []
    selectors: dict[int, set[int]] = defaultdict(set)
    for index, (node, operands) in enumerate(plan.steps):
        attends = isinstance(node, f.Attend | f.Width | f.Length)
        layers.append(max((layers[operand] for operand in operands), default=0) + attends)
        if attends:
            selectors[layers[-1]].add(operands[0] if operands else index)
    return tuple(len(selectors[layer]) for layer in sorted(selectors))


def looking_ahead(plan: Plan) -> int | None:
    """A step that may depend on later tokens, going by its comparisons of indices."""
    lines = index_lines(plan)
    later: dict[int, set[bool]] = {}  # what each selector may say of a key after the query
    for index, (node, operands) in enumerate(plan.steps):
        match node:
            case f.Length() | f.Row():
                return index
            case f.Attend() | f.Width() if True in later[operands[0]]:
                return index
            case f.Select(test=test):
                key, query = (lines[operand] for operand in operands)
                later[index] = {False, True}
                if key and query and not callable(test):
                    later[index] = {RELATIONS[test](sign, 0) for sign in _signs(key, query)}
            case f.Combine(operator="~"):
                later[index] = {not value for value in later[operands[0]]}
            case f.Combine(operator=operator):
                pairs = [(a, b) for a in later[operands[0]] for b in later[operands[1]]]
                later[index] = set(starmap(OPERATORS[operator], pairs))
    return None


def index_lines(plan: Plan) -> list[Line | None]:
    """Each step as slope·index + offset, if it plainly is that."""
    lines: list[Line | None] = []
    for node, operands in plan.steps:
        lines.append(_line(node, [lines[operand] for operand in operands]))
    return lines


def _line(node: f.Node, operands: list[Line | None]) -> Line | None:
    match node, operands:
        case f.Indices(), _:
            return Line(1, 0)
        case f.Named(), [line]:
            return line
        case f.Constant(value=int(value)), _:
            return Line(0, value)
        case f.Apply(operator="neg"), [Line(a, b)]:
            return Line(-a, -b)
        case f.Apply(operator="+"), [Line(a, b), Line(c, d)]:
            return Line(a + c, b + d)
        case f.Apply(operator="-"), [Line(a, b), Line(c, d)]:
            return Line(a - c, b - d)
        case f.Apply(operator="*"), [Line(a, b), Line(c, d)] if not (a and c):
            return Line(a * d + b * c, b * d)
    return None


def _signs(key: Line, query: Line) -> list[int]:
    """Of key − query, with the query at any i ≥ 0 and the key at any i + d, for d ≥ 1."""
    first, slopes = key.slope + key.offset - query.offset, (key.slope, key.slope - query.slope)
    low = -math.inf if min(slopes) < 0 else first
    high = math.inf if max(slopes) > 0 else first
    return [-1] * (low < 0) + [0] * (low <= 0 <= high) + [1] * (high > 0)
