"""Converting Tracr's expressions. They are read by their class names, so Tracr is not imported."""

from __future__ import annotations

from typing import Any

from crasp.base.errors import RaspError
from crasp.base.graphs import postorder
from crasp.rasp import forms as f
from crasp.rasp import library
from crasp.rasp.expressions import (
    SOp,
    aggregate,
    indices,
    length,
    raw,
    select,
    selector_width,
    tokens,
)
from crasp.rasp.scalars import RELATIONS, PassingNone, plain

_INPUTS = {"TokensType": tokens, "IndicesType": indices, "LengthType": length}


def from_tracr(expression: Any, causal: bool = False) -> Any:
    """The same sequence or selector. With `causal`, no position attends to a later one.

    As in Tracr, a function of None is None. Encodings are dropped, as they are not needed.
    """
    if "RASPExpr" not in _kinds(expression):
        raise RaspError(f"from_tracr takes a Tracr expression, not {type(expression).__name__}")
    converted: dict[int, Any] = {}
    may_be_none: set[int] = set()
    for node in postorder(expression, lambda node: node.children):
        operands = [converted[id(child)] for child in node.children]
        optional = any(id(child) in may_be_none for child in node.children)
        result = _converted(node, operands, optional, causal)
        kinds = _kinds(node)
        if (optional and "SelectorWidth" not in kinds and "Selector" not in kinds) or (
            "Aggregate" in kinds and node.default is None
        ):
            may_be_none.add(id(node))
        made_up = [kind.lower().removesuffix("type") for kind in kinds]  # from the class
        given = node.name.replace("_", "") not in made_up
        converted[id(node)] = result.name(node.name) if given and node.name else result
    return converted[id(expression)]


def _kinds(node: Any) -> list[str]:
    return [kind.__name__ for kind in type(node).__mro__]


def _converted(node: Any, operands: list[Any], optional: bool, causal: bool) -> Any:
    for kind in _kinds(node):
        match kind:
            case "LengthType" if causal:
                return indices + 1
            case "TokensType" | "IndicesType" | "LengthType":
                return _INPUTS[kind]
            case "Full":
                return SOp(f.Constant((), plain(node.fill)))
            case "ConstantSOp" if node.check_length:
                return raw(node.value)
            case "ConstantSOp":
                return indices.map(list(node.value).__getitem__)
            case "LinearSequenceMap" if not optional:
                return node.fst_fac * operands[0] + node.snd_fac * operands[1]
            case "Map" | "SequenceMap":
                return SOp.zip(PassingNone(node.f), *operands)
            case "Select":
                return _selected(node.predicate, *operands)
            case "ConstantSelector":
                return select(indices, indices, lambda k, q: node.value[q][k])
            case "SelectorAnd":
                return operands[0] & operands[1]
            case "SelectorOr":
                return operands[0] | operands[1]
            case "SelectorNot":
                return ~operands[0]
            case "SelectorWidth" | "Aggregate":
                selector = operands[0] & library.so_far if causal else operands[0]
                if kind == "SelectorWidth":
                    return selector_width(selector)
                return aggregate(selector, operands[1], node.default)
    raise RaspError(f"Tracr's {type(node).__name__} has no counterpart")


def _selected(predicate: Any, keys: SOp, queries: SOp) -> Any:
    relation = predicate.value if "Comparison" in _kinds(predicate) else None
    if relation in ("True", "False"):
        return library.everywhere if relation == "True" else ~library.everywhere
    return select(keys, queries, relation if relation in RELATIONS else predicate)
