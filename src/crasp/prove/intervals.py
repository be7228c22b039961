"""Proving a claim against a regex by interval analysis.

Each register gets a least and a greatest value at each state of the regex's automaton. For (ab)*,
#a − #b is 0 in one state and 1 in the other. If those ranges settle the program's verdict on every
move, and it agrees with the automaton's, the claim holds. The ranges are checked to be inductive.
"""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import numpy as np

from crasp.automata.paths import least_sums
from crasp.base.graphs import components
from crasp.base.linear import LinearForm, weighted
from crasp.machine import operations as m
from crasp.prove.control import control_graph
from crasp.prove.finding import Finding, Undecided
from crasp.states.system import System

_MAX_MOVES = 200_000
_MAX_CELLS = 100_000_000  # moves × operations, most of which take 2 bytes a move
_MAX_DISTANCE = 32
_LARGEST = 2**24  # Products and path sums of such numbers are exact in float64.


class _Value(NamedTuple):
    """A combination of the counters before the move, plus something between `low` and `high`."""

    low: Any
    high: Any
    vector: LinearForm = ()


def prove(system: System, deadline: float) -> Finding:
    analysis = _Analysis(system, deadline)
    last_use = {x: k for k, op in system.operations.items() for x in m.operands(op)}
    for index, operation in system.operations.items():
        if time.monotonic() > deadline:
            raise Undecided("timeout")
        analysis.values[index] = analysis.value(index, operation)
        for operand in m.operands(operation):  # Only these take much room.
            if last_use[operand] == index and isinstance(system.operations[operand], m.Linear):
                analysis.values.pop(operand, None)
    rejecting, accepting = (analysis.values[root].high for root in system.bad)
    if np.where(analysis.accepts, accepting, rejecting).any():
        raise Undecided("the ranges are too wide")
    return Finding("intervals", states=len(analysis.nodes))


class _Analysis:
    def __init__(self, system: System, deadline: float) -> None:
        self.system = system
        self.plain_histories = {
            history: place
            for place, history in enumerate(system.histories)
            if not any(
                isinstance(system.operations[k], m.Counter)
                for k in system.machine.needed([history])
            )
        }
        if max(system.histories.values(), default=0) > _MAX_DISTANCE:
            raise Undecided("a window is too wide")
        places = list(self.plain_histories.values())
        limit = min(_MAX_MOVES, _MAX_CELLS // len(system.operations))
        self.nodes, self.moves = control_graph(system, places, system.periods, limit, deadline)
        self.order = components(self.moves)
        self.targets = np.array(self.moves).ravel()
        self.sources, letters = np.divmod(np.arange(len(self.targets)), len(system.codes))
        self.codes = np.array(system.codes)[letters]
        self.positions = np.array([node.variables[0] + 1 for node in self.nodes])[self.sources]
        accepting = [system.automaton.accepting[node.node] for node in self.nodes]
        self.accepts = np.array(accepting)[self.targets]
        self.values: dict[int, _Value] = {}
        self._ranges: dict[LinearForm, tuple[Any, Any]] = {(): (0.0, 0.0)}

    def value(self, index: int, operation: m.Operation) -> _Value:
        values, system = self.values, self.system
        match operation:
            case m.Test(code):
                return _exactly(self.codes == code)
            case m.Phase(period, residue):
                return _exactly(self.positions % period == residue)
            case m.Negation(operand):
                return _Value(~values[operand].high, ~values[operand].low)
            case m.All(operands):
                must = may = np.ones(len(self.targets), bool)
                for operand in operands:
                    must, may = must & values[operand].low, may & values[operand].high
                return _Value(must, may)
            case m.Positive(operand):
                low, high = self._bounds(values[operand])
                return _Value(low > 0, high > 0)
            case m.Zero(operand):
                low, high = self._bounds(values[operand])
                return _Value((low == 0) & (high == 0), (low <= 0) & (high >= 0))
            case m.Counter() if index in system.plain:
                lag = system.lag(index)
                latest = [(self._delayed(lag.history, d), -1) for d in range(1, lag.distance)]
                return _sum([(_Value(0, 0, ((system.plain[index], 1),)), 1), *latest])
            case m.Counter(formula):
                return values[formula]._replace(vector=((index, 1),))
            case m.Before(counter) if counter in system.plain:
                return _sum([(values[counter], 1), (values[system.formula(counter)], -1)])
            case m.Before(counter):
                return _Value(0, 0, ((counter, 1),))
            case m.Delay(history, distance):
                return self._delayed(history, distance)
            case m.Linear(terms, constant):
                return _sum([(_Value(1, 1), constant), *((values[x], k) for x, k in terms)])
            case m.Choice(condition, then, otherwise):
                must, may, _ = values[condition]
                (a, b), (c, d) = self._bounds(values[then]), self._bounds(values[otherwise])
                low = np.where(must, a, np.where(may, np.minimum(a, c), c))
                return _Value(low, np.where(must, b, np.where(may, np.maximum(b, d), d)))
        return _Value(0, 0)

    def _delayed(self, history: int, distance: int) -> _Value:
        if (place := self.plain_histories.get(history)) is not None:
            bits = [node.pasts[place] >> distance - 1 & 1 for node in self.nodes]
            return _exactly(np.array(bits, bool)[self.sources])
        low, high, _ = self.values[self.system.formula(history)]
        for _ in range(distance):
            always, ever = np.ones(len(self.nodes), bool), np.zeros(len(self.nodes), bool)
            always[0] = always[self.targets[~low]] = False  # Nothing holds before position 1.
            ever[self.targets[high]] = True
            low, high = always[self.sources], ever[self.sources]
        return _Value(low, high)

    def _bounds(self, value: _Value) -> tuple[Any, Any]:
        if value.vector not in self._ranges:
            steps = _sum([(self.values[self.system.counters[c]], k) for c, k in value.vector])
            self._ranges[value.vector] = self._least(steps.low), -self._least(-steps.high)
        low, high = self._ranges[value.vector]
        zeros = np.zeros(len(self.targets))
        return zeros + low + value.low, zeros + high + value.high

    def _least(self, steps: Any) -> Any:
        least = np.array(least_sums(self.moves, self.order, steps.tolist()))
        if least[0] > 0 or (least[self.targets] > least[self.sources] + steps).any():
            raise Undecided("a bound did not pass its check")
        return least[self.sources]


def _exactly(values: Any) -> _Value:
    return _Value(values, values)


def _sum(terms: list[tuple[_Value, int]]) -> _Value:
    low: Any = 0.0
    high: Any = 0.0
    for value, k in terms:
        if abs(k) > _LARGEST:
            raise Undecided("a number is too large")
        if k:
            low = low + float(k) * (value.low if k > 0 else value.high)
            high = high + float(k) * (value.high if k > 0 else value.low)
    if any((np.isfinite(x) & (np.abs(x) > _LARGEST)).any() for x in (low, high)):
        raise Undecided("a number is too large")
    return _Value(low, high, weighted(*((value.vector, k) for value, k in terms)))
