"""A program's size: the nodes of its formula as a tree, in the operations of Yang and Chiang.

Those are Q_σ, true, not, and, ≤, #, ?:, +, -, min, max and 1. Any other operator counts as what it
abbreviates, and one more node stands for the verdict.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from math import prod
from typing import NamedTuple, assert_never

from crasp.language import nodes as n
from crasp.language.listing import Listing

_FOLDS: dict[type, Callable[[list[int]], int]] = {
    n.Add: sum, n.Multiply: prod, n.Minimum: min, n.Maximum: max,
    n.Negate: lambda x: -x[0], n.Subtract: lambda x: x[0] - sum(x[1:]),
}  # fmt: skip
_FLIPPED = {"<": ">", "<=": ">=", ">=": "<=", ">": "<", "=": "=", "!=": "!="}


class _Sized(NamedTuple):
    size: int
    value: int | None  # if it is a constant
    is_count: bool = False  # and so never negative
    is_zero: bool = False


def output_names(listing: Listing) -> list[str]:
    if listing.output.generates:
        return list(listing.next_names)
    labelled = [x.name for x in listing.definitions if x.label is not None]
    return labelled or [listing.definitions[-1].name]


def size(listing: Listing) -> int:
    """That of a generator, or of a program with labels, is the sum over its output lines."""
    named: dict[str, _Sized] = {}
    for definition in listing.definitions:
        found: dict[n.Node, _Sized] = {}
        for node in n.walk(definition.value):
            if isinstance(node, n.Name):
                found[node] = named[node.name]
                continue
            parts = [found[operand] for operand in node.operands]
            kinds = isinstance(node, n.Count), isinstance(node, n.Number) and not node.value
            found[node] = _Sized(_own(node, parts), _value(node, parts), *kinds)
        named[definition.name] = found[definition.value]
    return sum(1 + named[name].size for name in output_names(listing))


def is_plain(listing: Listing) -> bool:
    """Whether it has no period, window or match."""
    return not any(
        isinstance(x, n.Periodic)
        or (isinstance(x, n.Count) and (x.nearest > 1 or x.farthest is not None or x.matches))
        for x in n.walk_all(listing.definitions)
    )


def is_core(listing: Listing) -> bool:
    """Whether its size is that of a formula in those operations, which have no `#[j < i]`."""
    counts = (x for x in n.walk_all(listing.definitions) if isinstance(x, n.Count))
    return is_plain(listing) and not any(count.nearest for count in counts)


def _own(node: n.Node, parts: list[_Sized]) -> int:
    total, joins = sum(part.size for part in parts), len(parts) - 1
    match node:
        case n.Symbol() | n.Periodic():
            return 1
        case n.Truth(value):
            return 1 if value else 2
        case n.Number(value):
            return _times(value, 1)
        case n.Not() | n.Conditional():
            return total + 1
        case n.Count():
            return total + 1 + bool(node.nearest or node.farthest is not None or node.matches)
        case n.And() | n.Add() | n.Subtract() | n.Minimum() | n.Maximum():
            return total + joins
        case n.Or():
            return total + 2 * joins + 2
        case n.Implies():
            return total + 3 * joins
        case n.Iff():
            return 2 * total + 7
        case n.Negate():
            return total + 4
        case n.Multiply():
            factor, other = parts if parts[0].value is not None else parts[::-1]
            return total + 1 if factor.value is None else _times(factor.value, other.size)
        case n.Compare(relations=relations):
            return sum(map(_comparison, relations, pairwise(parts))) + len(relations) - 1
        case n.Name() | n.Member() | n.Over():
            raise AssertionError("it has been written out")
        case _:
            assert_never(node)


def _value(node: n.Node, parts: list[_Sized]) -> int | None:
    values = [part.value for part in parts if part.value is not None]
    if type(node) in _FOLDS and len(values) == len(parts):
        return _FOLDS[type(node)](values)
    return node.value if isinstance(node, n.Number) else None


def _times(factor: int, each: int) -> int:
    """A sum, or 1 - 1 with so many taken away."""
    return abs(factor) * (each + 1) + (-1 if factor > 0 else 3)


def _comparison(relation: str, sides: tuple[_Sized, _Sized]) -> int:
    left, right = sides
    if left.is_zero:
        left, right, relation = right, left, _FLIPPED[relation]
    if left.is_count and right.is_zero and relation not in ("<", ">="):
        return left.size + (2 if relation in (">", "!=") else 3)  # 1 ≤ C, or not that
    once = left.size + right.size + 1
    return (2 * once + 1 if relation in ("=", "!=") else once) + (relation in ("<", ">", "!="))
