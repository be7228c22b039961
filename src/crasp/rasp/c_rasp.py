"""A C-RASP program as a causal RASP program."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce

from crasp.base.errors import RaspError
from crasp.language.nodes import Match
from crasp.machine import operations as m
from crasp.machine.matching import NO_KEY, NO_QUERY, number, shifted
from crasp.program import Program
from crasp.rasp.expressions import Selector, SOp, indices, key, query, sequence, tokens, where
from crasp.rasp.library import before, so_far


def from_crasp(program: Program, name: str | None = None) -> SOp:
    """The verdict or the label at each position, or the definition with this name.

    Past a symbol outside a declared alphabet, the verdict is false and the label is None.
    """
    if not isinstance(program, Program):
        raise RaspError(f"from_crasp takes a C-RASP Program, not {type(program).__name__}")
    machine = program.machine
    root = machine.verdict if name is None else machine.names[program.defined(name)]
    labels = program.output.labels if name is None else ()
    claims = machine.outputs[1 : 1 + len(labels)]
    values = _sequences(program, [root, *claims])
    holds, label = values[root], sequence(None)
    if name is None and program.encoding.declared:
        holds &= so_far.value(~tokens.has(program.alphabet)) == 0
    for text, claim in reversed([*zip(labels, claims, strict=True)]):
        label = where(values[claim], text, label)
    return where(holds, label, None) if labels else holds


def definitions_of(program: Program) -> dict[str, SOp]:
    names = program.machine.names
    values = _sequences(program, names.values())
    return {name: values[index] for name, index in names.items()}


def _sequences(program: Program, roots: Iterable[int]) -> dict[int, SOp]:
    machine, names = program.machine, defaultdict(list)
    for name, index in machine.names.items():
        names[index].append(name)
    values: dict[int, SOp] = {}
    for index in machine.needed(roots):
        value = _translated(program, machine.operations[index], values)
        values[index] = reduce(SOp.name, names[index], value)
    return values


def _translated(program: Program, operation: m.Operation, values: dict[int, SOp]) -> SOp:
    match operation:
        case m.Test(code):
            return tokens == program.alphabet[code]
        case m.Phase(period, residue):
            return (indices + 1) % period == residue
        case m.Negation(operand):
            return ~values[operand]
        case m.All(operands):
            return reduce(operator.and_, [values[x] for x in operands] or [sequence(True)])
        case m.Positive(operand):
            return values[operand] > 0
        case m.Zero(operand):
            return values[operand] == 0
        case m.Counter(formula):
            return so_far.value(+values[formula])
        case m.Before(counter):
            (formula,) = m.operands(program.machine.operations[counter])
            return before.value(+values[formula])
        case m.Matched(formula, matches):
            return reduce(operator.and_, map(_selector, matches), so_far).value(+values[formula])
        case m.History(formula):
            return values[formula]
        case m.Delay(history, distance):
            return _earlier(values[history], distance, False)
        case m.Linear(terms, constant):
            parts = [values[x] if k == 1 else k * values[x] for x, k in terms]
            parts += [sequence(constant)] * (bool(constant) or not parts)
            return reduce(operator.add, parts)
        case m.Choice(condition, then, otherwise):
            return where(values[condition], values[then], values[otherwise])
    raise AssertionError("a program's own machine has no given rows")


def _earlier(values: SOp, distance: int, default: object) -> SOp:
    return (
        (key(indices) == query(indices - distance)).value(values, default) if distance else values
    )


def _selector(match: Match) -> Selector:
    keys = queries = tokens
    if (shift := match.shift) is not None:
        keys = tokens.map(lambda token: number(str(token)))
        queries = keys.map(lambda x: shifted([x], shift)[0])
    return key(_earlier(keys, match.key, NO_KEY)) == query(_earlier(queries, match.query, NO_QUERY))
