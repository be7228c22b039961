"""One step of the system as formulas for Z3."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations
from math import gcd
from typing import Any, NamedTuple

import z3

from crasp.machine import operations as m
from crasp.prove.finding import Undecided
from crasp.states.system import State, System

Ast = Any  # Z3 has no type annotations.


class Variable(NamedTuple):
    """A part of the state, before and after a step. All are integers that start at 0."""

    now: Ast
    after: Ast


class Encoding:
    """The variables are the counters, the histories' bits, the phases, and the automaton's state.

    `ranges` are facts about every state. `bad` says that the step, which reads `symbol`, ends a
    counterexample.
    """

    def __init__(self, system: System) -> None:
        self.system = system
        self.symbol = z3.Int("symbol")
        self.counts = {index: z3.Int(f"count{index}") for index in system.counters}
        self.bits = {
            index: [z3.Int(f"past{index}_{back}") for back in range(reach)]
            for index, reach in system.histories.items()
        }
        self.phases = {period: z3.Int(f"phase{period}") for period in system.periods}
        self.node = z3.Int("node")

        values: dict[int, Ast] = {}
        for index, operation in system.operations.items():
            values[index] = self._value(index, operation, values)
        self.variables = [Variable(count, values[k]) for k, count in self.counts.items()]
        for index, bits in self.bits.items():
            self.variables += map(
                Variable, bits, [z3.If(values[system.formula(index)], 1, 0), *bits]
            )
        for period, phase in self.phases.items():
            self.variables.append(Variable(phase, z3.If(phase == period - 1, 0, phase + 1)))
        ranges = [phase < period for period, phase in self.phases.items()]
        ranges += [bit <= 1 for bits in self.bits.values() for bit in bits]
        ranges += [self._in_step(p, q) for p, q in combinations(self.phases, 2) if gcd(p, q) > 1]

        moves, accepting = system.automaton.moves, system.automaton.accepting
        self.bad = values[system.bad[accepting[0]]]
        if len(moves) > 1:
            node = accepts = z3.IntVal(0)
            for code in system.codes:
                targets = [row[code] for row in moves]
                node = z3.If(self.symbol == code, self._lookup(targets), node)
                finals = self._lookup([int(accepting[target]) for target in targets])
                accepts = z3.If(self.symbol == code, finals, accepts)
            self.variables.append(Variable(self.node, node))
            ranges.append(self.node < len(moves))
            self.bad = z3.If(accepts == 1, values[system.bad[1]], values[system.bad[0]])
        self.state = [variable.now for variable in self.variables]
        self.ranges = [*(x >= 0 for x in self.state), *ranges]
        self.is_symbol = z3.Or([self.symbol == code for code in system.codes])
        self._step = Substitution(self.variables)

    def after(self, formula: Ast) -> Ast:
        """That a formula about the state holds after the step."""
        return self._step(formula)

    def at_start(self, formula: Ast) -> Ast:
        return Substitution((x, z3.IntVal(0)) for x in self.state)(formula)

    def point(self, state: State) -> list[int]:
        """The variables' values in a state."""
        reaches = zip(state.pasts, self.system.histories.values(), strict=True)
        bits = [past >> back & 1 for past, reach in reaches for back in range(reach)]
        phases = [state.variables[0] % period for period in self.phases]
        return [*state.counts, *bits, *phases, state.node][: len(self.state)]

    def _value(self, index: int, operation: m.Operation, values: dict[int, Ast]) -> Ast:
        match operation:
            case m.Test(code):
                return self.symbol == code
            case m.Phase(period, residue):
                return self.phases[period] == (residue - 1) % period
            case m.Negation(operand):
                return z3.Not(values[operand])
            case m.All(operands):
                return conjunction([values[operand] for operand in operands])
            case m.Positive(operand):
                return values[operand] > 0
            case m.Zero(operand):
                return values[operand] == 0
            case m.Counter(formula):
                return self._before(index) + z3.If(values[formula], 1, 0)
            case m.Before(counter):
                return self._before(counter)
            case m.Delay(history, distance):
                return self.bits[history][distance - 1] >= 1
            case m.Linear(terms, constant):
                return total([(values[term], k) for term, k in terms], constant)
            case m.Choice(condition, then, otherwise):
                return z3.If(values[condition], values[then], values[otherwise])
        return None

    def _in_step(self, p: int, q: int) -> Ast:
        """Two phases agree modulo their common divisor. Spacer does better without `%`."""
        divisor, gap = gcd(p, q), self.phases[q] - self.phases[p]
        gaps = range(divisor - p, q, divisor)
        return z3.Or([gap == k for k in gaps]) if len(gaps) <= 32 else gap % divisor == 0

    def _before(self, counter: int) -> Ast:
        if counter in self.counts:
            return self.counts[counter]
        lag = self.system.lag(counter)
        latest = [(bit, -1) for bit in self.bits[lag.history][: lag.distance]]
        return total([(self.counts[self.system.plain[counter]], 1), *latest])

    def _lookup(self, table: Sequence[int], start: int = 0) -> Ast:
        """table[node − start], as a balanced tree that keeps runs and steady climbs whole."""
        if len(set(table)) == 1:
            return z3.IntVal(table[0])
        if len({value - k for k, value in enumerate(table)}) == 1:
            return self.node + (table[0] - start)
        half = len(table) // 2
        below, above = self._lookup(table[:half], start), self._lookup(table[half:], start + half)
        return z3.If(self.node < start + half, below, above)


class Substitution:
    """`z3.substitute`, without checking the same pairs again for each formula."""

    def __init__(self, pairs: Iterable[tuple[Ast, Ast]]) -> None:
        self._pairs = list(pairs)  # keeps the terms alive
        array = z3.Ast * len(self._pairs)
        self._arrays = [array(*(pair[k].as_ast() for pair in self._pairs)) for k in (0, 1)]

    def __call__(self, term: Ast) -> Ast:
        result = z3.Z3_substitute(term.ctx_ref(), term.as_ast(), len(self._pairs), *self._arrays)
        return (z3.BoolRef if z3.is_bool(term) else z3.ArithRef)(result, term.ctx)


def total(terms: Iterable[tuple[Ast, int]], constant: int = 0) -> Ast:
    parts = [
        term if k == 1 else _joined(z3.Z3_mk_mul, z3.ArithRef, [z3.IntVal(k), term])
        for term, k in terms
        if k
    ]
    parts += [z3.IntVal(constant)] if constant or not parts else []
    return _joined(z3.Z3_mk_add, z3.ArithRef, parts) if len(parts) > 1 else parts[0]


def conjunction(formulas: Sequence[Ast]) -> Ast:
    return _joined(z3.Z3_mk_and, z3.BoolRef, formulas) if formulas else z3.BoolVal(True)


def _joined(make: Any, kind: Any, parts: Sequence[Ast]) -> Ast:
    """Z3's own operators spend most of their time finding out that these have one sort."""
    context, array = parts[0].ctx, (z3.Ast * len(parts))(*(part.as_ast() for part in parts))
    return kind(make(context.ref(), len(parts), array), context)


def value_in(model: Ast, term: Ast) -> int:
    return int(model.eval(term, model_completion=True).as_long())


def satisfiable(solver: Ast, *assumptions: Ast) -> bool:
    answer = solver.check(*assumptions)
    if answer == z3.unknown:
        raise Undecided(solver.reason_unknown())
    return bool(answer == z3.sat)
