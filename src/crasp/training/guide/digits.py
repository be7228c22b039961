"""Counting the keys that are less than the query, where those have many values, as in sorting.

One head would need a dimension for each value, and learns that very slowly. With each value's rank
written in two digits, two heads need few: one counts the keys whose first digit is less, and the
other those whose first digit is equal and whose second is less.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, pairwise

from crasp.base.graphs import postorder
from crasp.base.outputs import Value
from crasp.rasp import SOp
from crasp.rasp import forms as f
from crasp.rasp.expressions import Selector, selector_width
from crasp.training.readouts import is_number

_MANY = 32  # values
_STRICT: dict[object, f.Relation] = {"<": "<", "<=": "<", ">": ">", ">=": ">"}


@dataclass(frozen=True, eq=False)
class Digit:
    """A value that was never met has none, and so the program then has no value."""

    __name__ = "digit"
    digits: dict[Value, int]

    def __call__(self, value: Value) -> int:
        return self.digits[value]


def in_digits(root: f.Node, words: Sequence[Sequence[Value]]) -> f.Node:
    """The same function, for keys and queries that occur on these words."""
    new: dict[f.Node, f.Node] = {}
    for node in postorder(root, lambda node: node.operands):
        own = replace(node, operands=tuple(new[operand] for operand in node.operands))
        new[node] = (isinstance(own, f.Width) and _split(own.operands[0], words)) or own
    return new[root]


def _conjuncts(selector: f.Node) -> list[f.Node]:
    def parts(node: f.Node) -> tuple[f.Node, ...]:
        joins = isinstance(node, f.Named) or (isinstance(node, f.Combine) and node.operator == "&")
        return node.operands if joins else ()

    return [node for node in postorder(selector, parts) if not parts(node)]


def _split(selector: f.Node, words: Sequence[Sequence[Value]]) -> f.Node | None:
    conjuncts = _conjuncts(selector)
    for node in conjuncts:
        if not isinstance(node, f.Select) or callable(node.test) or node.test not in _STRICT:
            continue
        rows = (row for side in node.operands for row in SOp(side).answers(words))
        values = set(chain.from_iterable(rows))
        if len(values) <= _MANY or not all(map(is_number, values)):
            continue
        groups = _groups(sorted(values))
        digits = (
            Digit({x: k for k, group in enumerate(groups) for x in group}),
            Digit({x: k for group in groups for k, x in enumerate(group)}),
        )
        first, second = (tuple(f.Call((x,), digit) for x in node.operands) for digit in digits)
        rest = [Selector(other) for other in conjuncts if other is not node]
        less = Selector(f.Select(first, _STRICT[node.test]))
        tied = Selector(f.Select(first, "==")) & Selector(f.Select(second, node.test))
        above, below = (selector_width(reduce(operator.and_, rest, x)) for x in (less, tied))
        return (above + below).node
    return None


def _groups(values: list[Value]) -> list[list[Value]]:
    """They are cut at the wide gaps if that gives few and small ones, and otherwise evenly."""
    usual, size = (values[-1] - values[0]) / len(values), math.isqrt(len(values) - 1) + 1
    groups = [values[:1]]
    for before, value in pairwise(values):
        groups += [[]] * (value - before > 1.5 * usual)
        groups[-1].append(value)
    if max(len(groups), *map(len, groups)) <= max(_MANY, size):
        return groups
    return [values[start : start + size] for start in range(0, len(values), size)]
