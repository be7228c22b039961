"""The names that every `.rasp` file starts with, and what its operators do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from crasp.base.errors import RaspError
from crasp.base.outputs import Value
from crasp.rasp import expressions as e
from crasp.rasp import forms, library
from crasp.rasp.expressions import Selector, SOp, indices, key, query
from crasp.rasp.results import Seq
from crasp.rasp.scalars import EXACT, OPERATORS, plain

MAX_RANGE = 1_000_000


class BareRelation(str):
    """A comparison that is written alone, as the last argument of `select`."""


def kind(value: Value) -> str:
    kinds = {SOp: "a sequence", Selector: "a selector", list: "a list", dict: "a dictionary"}
    kinds |= {BareRelation: "a comparison", str: "a string", Seq: "a result"}
    found = next((name for type, name in kinds.items() if isinstance(value, type)), None)
    return found or ("a function" if callable(value) else "a number")


def is_atom(value: Value) -> bool:
    return type(value) in (*EXACT, float, str)


def operand(value: Value) -> Value:
    """What can stand for a sequence."""
    if not (is_atom(value) or isinstance(value, SOp)):
        raise RaspError(f"expected a sequence, a number or a string, not {kind(value)}")
    return value


def prefix(operator: str, value: Value) -> Value:
    if isinstance(value, Selector) and operator == "not":
        return ~value
    return _applied({"-": "neg", "+": "pos"}.get(operator, operator), value)


def binary(operator: str, left: Value, right: Value) -> Value:
    if operator == "in":
        return _contains(left, right)
    if isinstance(left, Selector) or isinstance(right, Selector):
        if operator not in ("and", "or") or type(left) is not type(right):
            raise RaspError(f"{operator} cannot take {kind(left)} and {kind(right)}")
        return left & right if operator == "and" else left | right
    if operator in ("and", "or") and not (isinstance(left, SOp) or isinstance(right, SOp)):
        return (left and right) if operator == "and" else (left or right)
    return _applied("**" if operator == "^" else operator, left, right)


def item(whole: Value, index: Value) -> Value:
    if isinstance(whole, SOp):
        if type(index) is not int:
            raise RaspError("a sequence takes an integer index; see load_from_location")
        return _load_from_location(whole, index if index >= 0 else e.length + index)
    if not isinstance(whole, list | dict | str | Seq):
        raise RaspError(f"{kind(whole)} has no items")
    if not isinstance(operand(index), SOp):
        return OPERATORS["lookup"](whole, index)
    _atoms(whole.values() if isinstance(whole, dict) else whole)
    return e.applied("lookup", SOp(forms.Constant((), whole)), index)


def _applied(operator: str, *values: Value) -> Value:
    if SOp in (kinds := set(map(type, values))):
        return e.applied(operator, *map(operand, values))
    if BareRelation in kinds or any(map(callable, values)):
        raise RaspError(f"{operator} cannot take {' and '.join(map(kind, values))}")
    return plain(OPERATORS[operator](*values))


def _atoms(values: Any) -> tuple[Value, ...]:
    if not all(map(is_atom, values)):
        raise RaspError("a sequence can be looked up only among numbers and strings")
    return tuple(values)


def _contains(part: Value, whole: Value) -> Value:
    if isinstance(whole, SOp) and is_atom(part):
        return _has_focus(key(whole) == query(part))
    if not isinstance(whole, list | dict):
        raise RaspError(f"in cannot look for {kind(part)} in {kind(whole)}")
    return part.has(_atoms(whole)) if isinstance(operand(part), SOp) else part in _atoms(whole)


def _select(keys: Value, queries: Value, relation: Value) -> Selector:
    if not isinstance(relation, BareRelation):
        raise RaspError("the last argument of select is a comparison, such as == or <")
    return e.select(operand(keys), operand(queries), str(relation))


def _reducer(reduction: forms.Reduction) -> Callable[..., SOp]:
    def reduce(selector: Value, values: Value, default: Value = 0) -> SOp:
        if not isinstance(selector, Selector):
            raise RaspError(f"the first argument must be a selector, not {kind(selector)}")
        return selector.reduce(reduction, operand(values), operand(default))

    return reduce


def _range(*bounds: Value) -> list[int]:
    if len(numbers := range(*bounds)[: MAX_RANGE + 1]) > MAX_RANGE:
        raise RaspError(f"a range may have at most {MAX_RANGE:,} numbers")
    return list(numbers)


def _zip(*lists: Value) -> list[list[Value]]:
    if not all(isinstance(items, list) and len(items) == len(lists[0]) for items in lists):
        raise RaspError("zip takes lists of one length")
    return [list(items) for items in zip(*lists, strict=True)]


def _len(items: Value) -> int:
    if not isinstance(items, list | dict | str):
        raise RaspError(f"len takes a list, not {kind(items)}; the input's length is length")
    return len(items)


def _indicator(value: Value) -> Value:
    return _applied("int", _applied("bool", value))


def _has_focus(selector: Selector) -> SOp:
    return e.selector_width(selector) > 0


def _load_from_location(values: Value, location: Value) -> SOp:
    return (key(indices) == query(operand(location))).value(operand(values))


def _marker(others: Selector) -> Callable[[Value, Value], SOp]:
    """Marks the instance of a value that has no other among these positions."""

    def mark(values: Value, value: Value) -> SOp:
        another = _has_focus((key(operand(values)) == query(operand(value))) & others)
        return e.applied("==", values, value) & ~another

    return mark


def _select_next_identical(values: Value) -> Selector:
    same = key(operand(values)) == query(values)
    earlier = e.selector_width(same & library.before)
    return same & (key(earlier) == query(earlier + 1))


def _extreme(relation: str) -> Callable[[Value, Value], Value]:
    return lambda a, b: _applied("where", _applied(relation, a, b), a, b)


_first, _last = _marker(library.before), _marker(library.after)
_text = e.applied("str", e.tokens)

FIXED: dict[str, Value] = {
    "True": True,
    "False": False,
    "indices": indices,
    "tokens_asis": e.tokens,
    "tokens_str": _text,
    **{f"tokens_{name}": e.applied(name, e.tokens) for name in ("int", "float", "bool")},
}
STANDARD: dict[str, Value] = {
    **FIXED,
    "tokens": _text,
    "length": e.length,
    "full_s": library.everywhere,
    "select": _select,
    "aggregate": _reducer("mean"),
    "aggregate_sum": _reducer("sum"),
    "aggregate_first": _reducer("first"),
    "aggregate_last": _reducer("last"),
    "aggregate_min": _reducer("min"),
    "aggregate_max": _reducer("max"),
    "round": lambda value: _applied("round", value),
    "str": lambda value: _applied("str", operand(value)),
    "indicator": _indicator,
    "range": _range,
    "zip": _zip,
    "len": _len,
    "selector_width": e.selector_width,
    "has_focus": _has_focus,
    "count": lambda values, value: library.everywhere.value(
        _indicator(binary("==", values, value))
    ),
    "contains": lambda values, value: library.everywhere.max(binary("==", values, value), False),
    "max": _extreme(">"),
    "min": _extreme("<"),
    "average": lambda values: e.aggregate(library.everywhere, operand(values)),
    "load_from_location": _load_from_location,
    "shift": lambda values, by, filler: _reducer("sum")(
        key(indices + operand(by)) == query(indices), values, filler
    ),
    "mark_first_instance": _first,
    "mark_last_instance": _last,
    "select_from_first": lambda values, value: key(_first(values, value)) == query(True),
    "select_from_last": lambda values, value: key(_last(values, value)) == query(True),
    "sort": lambda values, keys: library.sort(operand(values), operand(keys)),
    "select_next_identical": _select_next_identical,
}
