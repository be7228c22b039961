"""A C-RASP program as a causal RASP program."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce

from crasp.base.alphabet import Alphabet
from crasp.base.errors import RaspError
from crasp.base.graphs import reachable
from crasp.language.nodes import Definition, Match
from crasp.machine import operations as m
from crasp.machine.lowering import Apart, Lowering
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
    value = with_every_row(program, name)
    if name is not None or not program.encoding.declared:
        return value
    is_word = so_far.value(~tokens.has(program.alphabet)) == 0
    return where(is_word, value, None) if program.output.labels else value & is_word


def with_every_row(program: Program, name: str | None = None) -> SOp:
    """The same within the alphabet. Each definition is a sequence that its users really read."""
    lowering = Apart(program.listing, program.encoding, program.names)
    machine, labels = lowering.machine(program.listing), program.output.labels
    values: dict[int, SOp] = {}
    for index, operation in enumerate(machine.operations):
        if not isinstance(operation, m.Given):
            values[index] = _translated(machine.operations, index, program.alphabet, values)
        elif (row := operation.row) < len(program.names):
            values[index] = values[lowering.bodies[program.names[row]]].name(program.names[row])
        else:
            left, right = lowering.products[row - len(program.names)]
            values[index] = values[left] * values[right]
    if name is not None:
        return values[machine.names[program.defined(name)]]
    claims = [values[x] for x in machine.outputs[1 : 1 + len(labels)]]
    return _first_label(labels, claims) if labels else values[machine.verdict]


def _first_label(labels: Sequence[str], claims: Sequence[SOp]) -> SOp:
    label = sequence(None)
    for text, claim in reversed([*zip(labels, claims, strict=True)]):
        label = where(claim, text, label)
    return label


class Translator(Lowering):
    """Definitions as sequences, one after another. A symbol gets its code when it is first met."""

    def __init__(self) -> None:
        super().__init__(Alphabet((), declared=False))
        self._symbols: list[str] = []
        self._codes: dict[str, int] = {}
        self._sequences: dict[int, SOp] = {}

    def test(self, symbol: str) -> int:
        if self._codes.setdefault(symbol, len(self._symbols)) == len(self._symbols):
            self._symbols.append(symbol)
        return self.add(m.Test(self._codes[symbol]))

    def sequences(self, definitions: Sequence[Definition]) -> dict[str, SOp]:
        found, values = {}, self._sequences
        for definition in definitions:
            self.define(definition)
            root = self.names[definition.name]
            new = reachable([root], lambda k: () if k in values else m.operands(self.operations[k]))
            for index in sorted(k for k in new if k not in values):
                values[index] = _translated(self.operations, index, self._symbols, values)
            found[definition.name] = values[root] = values[root].name(definition.name)
        return found


def _translated(
    operations: Sequence[m.Operation], index: int, symbols: Sequence[str], values: dict[int, SOp]
) -> SOp:
    match operations[index]:
        case m.Test(code):
            return tokens == symbols[code]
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
            (formula,) = m.operands(operations[counter])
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
