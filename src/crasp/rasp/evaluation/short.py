"""Evaluation with Python lists. A selector is a bit mask of keys for each query."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, repeat
from typing import Any

from crasp.base.outputs import Value
from crasp.rasp import forms as f
from crasp.rasp.plan import Fault, function_of
from crasp.rasp.scalars import OPERATORS, RELATIONS, reduced, settled

ValueList = list[Value]


def mapped(function: Callable[..., Value], columns: Sequence[Iterable[Value]]) -> ValueList:
    results: ValueList = []
    try:
        results.extend(map(function, *columns))
    except Exception as cause:  # A user's function may raise anything.
        position = len(results)
        raise Fault(position, cause, (list(column)[position] for column in columns)) from None
    return results


def row_values(node: f.Row, size: int) -> ValueList:
    if len(node.values) != size:
        raise Fault(None, ValueError(f"it has {len(node.values)} items for {size} tokens"))
    return list(node.values)


def tester(node: f.Select, *columns: ValueList) -> Callable[[Value, Value], object]:
    if callable(node.test):
        return node.test
    has_floats = any(float in set(map(type, column)) for column in columns)
    return (OPERATORS if has_floats else RELATIONS)[node.test]


def _select(node: f.Select, operands: list[ValueList], tokens: Sequence[Value]) -> list[int]:
    keys, queries = operands
    test, rows = tester(node, keys + queries), list[int]()
    try:
        for query in queries:
            rows.append(sum(compress(_BITS, map(test, keys, repeat(query)))))
    except Exception as cause:
        raise Fault(len(rows), cause) from None
    return rows


def _combine(node: f.Combine, operands: list[list[int]], tokens: Sequence[Value]) -> list[int]:
    if node.operator == "~":
        return [row ^ (1 << len(tokens)) - 1 for row in operands[0]]
    return list(map(OPERATORS[node.operator], *operands))


def _attend(node: f.Attend, operands: list[Any], tokens: Sequence[Value]) -> ValueList:
    rows, values = operands
    known, results = {0: node.default}, []
    for row in rows:
        if row & (row - 1) == 0 and row:
            results.append(values[row.bit_length() - 1])
            continue
        if row not in known:
            selected = list(compress(values, map(row.__and__, _BITS)))
            try:
                known[row] = reduced(node.reduction, selected)
            except (TypeError, ValueError, ArithmeticError) as cause:
                raise Fault(len(results), cause) from None
        results.append(known[row])
    return settled(results)


def _apply(node: f.Apply | f.Call, operands: list[ValueList], tokens: Sequence[Value]) -> ValueList:
    return settled(mapped(function_of(node), operands))


def compute(tokens: Sequence[Value], node: f.Node, operands: list[Any]) -> Any:
    return STEPS[type(node)](node, operands, tokens)


_BITS = [1 << k for k in range(64)]
STEPS: dict[type, Callable[[Any, list[Any], Sequence[Value]], Any]] = {
    f.Tokens: lambda _, __, tokens: list(tokens) if type(tokens) is str else settled(list(tokens)),
    f.Indices: lambda _, __, tokens: list(range(len(tokens))),
    f.Length: lambda _, __, tokens: [len(tokens)] * len(tokens),
    f.Constant: lambda node, _, tokens: [node.value] * len(tokens),
    f.Row: lambda node, _, tokens: settled(row_values(node, len(tokens))),
    f.Apply: _apply,
    f.Call: _apply,
    f.Select: _select,
    f.Combine: _combine,
    f.Attend: _attend,
    f.Width: lambda _, operands, __: list(map(int.bit_count, operands[0])),
    f.Named: lambda _, operands, __: operands[0],
}
