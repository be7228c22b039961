"""Merging the states that have the same counterexamples ahead, so that a search can end.

Counters are unbounded, but their values often stop mattering. Once #V is 1, `#V = 0` is false for
good, and so may be the verdict, whatever the other counters do. In general, a register that is past
a threshold and can only move away from it settles that comparison. That may settle further
Booleans and stop other counters. A symbol that would rule out every counterexample is ignored,
which may settle more. A state's key has what is settled, and the values that still matter.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_, or_
from typing import Any

from crasp.base.deadline import check_time
from crasp.base.graphs import reachable
from crasp.base.linear import LinearForm, format_sum, signed_terms
from crasp.machine import operations as m
from crasp.states.registers import Comparand, Registers
from crasp.states.system import State, System

Interval = tuple[int | None, int | None]  # None is unbounded
Outlook = tuple[int, int]  # masks of the symbols at which a Boolean may be true, and may be false


@dataclass(frozen=True)
class _Residue:
    """What is left of the machine. Equal numbers mean the same operations and settled values."""

    number: int
    registers: tuple[int, ...]
    histories: tuple[int, ...]
    periods: tuple[int, ...]


class StateAbstraction:
    def __init__(self, system: System) -> None:
        self._system = system
        self._registers = registers = Registers(system)
        self._values = _evaluator(registers.vectors, system)
        self._symbols = {code: 1 << k for k, code in enumerate(system.codes)}
        self._everywhere = sum(self._symbols.values())
        cuts: list[set[int]] = [set() for _ in registers.vectors]
        for index, comparands in registers.comparands.items():
            for register, scale, low, high in comparands or ():
                for bound in (low, high + isinstance(system.operations[index], m.Zero)):
                    # The first value at which scale·register + bound > 0 changes its truth.
                    cuts[register].add(-bound // scale + 1 if scale > 0 else -(bound // scale))
        self._cuts = [sorted(values) for values in cuts]
        moves, accepting = system.automaton.moves, system.automaton.accepting
        self._roots = [
            (system.bad[accepting[node]],) if set(row) == {node} else system.bad
            for node, row in enumerate(moves)
        ]
        self._residues: dict[Hashable, _Residue | None] = {}
        self._needs: dict[int, list[tuple[int, bool]]] = {}
        self._numbers: dict[Hashable, int] = {}
        self.size = 0  # of the tables, in bytes
        self.work = 0  # operations that have been looked at to fill them
        self._paces: dict[tuple[int, ...], int] = {}

    def key(self, state: State) -> tuple[int, ...] | None:
        """None if no longer word can be a counterexample."""
        values, roots = self._values(state.counts), self._roots[state.node]
        zones = tuple(map(bisect_right, self._cuts, values))
        try:
            residue = self._residues[roots, zones]
        except KeyError:
            residue = self._residues[roots, zones] = self._residue(roots, zones)
            self.size += 500 + 16 * len(zones)
        if residue is None:
            return None
        key = (residue.number, state.node, *map(values.__getitem__, residue.registers))
        if residue.histories:
            key += tuple(map(state.pasts.__getitem__, residue.histories))
        if residue.periods:
            key += tuple(map(state.variables[0].__mod__, residue.periods))
        return key

    def nearness(self, state: State) -> tuple[tuple[int, ...], int]:
        """The thresholds that each register lies between, and how far all are from the nearest."""
        values = self._values(state.counts)
        zones = tuple(map(bisect_right, self._cuts, values))
        return zones, sum(
            min(
                (abs(2 * (value - cut) + 1) for cut in cuts[max(zone - 1, 0) : zone + 1]), default=0
            )
            for value, zone, cuts in zip(values, zones, self._cuts, strict=True)
        )

    def is_too_far(self, state: State, symbols: int) -> bool:
        """Whether it plainly takes more than so many symbols to get to a counterexample.

        Each register that has to end in a range is some way off it, and a symbol can close only so
        much of the sum of those gaps.
        """
        values, gap, signs = self._values(state.counts), 0, []
        for register, low, high in self._targets:
            value = values[register]
            signs.append(1 if value < low else -1 if value > high else 0)
            gap += low - value if value < low else value - high if value > high else 0
        if (pace := self._paces.get(key := tuple(signs))) is None:
            gains = Counter[int]()
            for (register, _, _), sign in zip(self._targets, signs, strict=True):
                gains.update(dict(self._steps(register, sign, self._first_outlooks)))
            pace = self._paces[key] = max([0, *gains.values()])
        return gap > pace * symbols

    @cached_property
    def _targets(self) -> list[tuple[int, Any, Any]]:
        """Registers, each with the least and the greatest value that a counterexample may leave."""
        found = []
        first, second = self._system.bad
        for index, needed in self._conjuncts(first) if first == second else ():
            comparands = self._registers.comparands.get(index) or []
            equality = isinstance(self._system.operations[index], m.Zero)
            if len(comparands) == 1 and comparands[0].register and (needed or not equality):
                register, scale, low, high = comparands[0]
                # scale·register is at least the first, and at most the second.
                least = -high + (not equality) if needed else None
                most = -low if equality or not needed else None
                if scale < 0:
                    least, most = most and -most, least and -least
                floor = -math.inf if least is None else -(-least // abs(scale))
                found.append((register, floor, math.inf if most is None else most // abs(scale)))
        return found

    @cached_property
    def _first_outlooks(self) -> dict[int, Outlook]:
        return self._look_ahead(self.nearness(self._system.start)[0], self._everywhere)[0]

    def _residue(self, roots: tuple[int, ...], zones: tuple[int, ...]) -> _Residue | None:
        system = self._system
        symbols, fatal = self._everywhere, 0
        while True:
            symbols &= ~fatal
            outlooks, settled, ranges = self._look_ahead(zones, symbols)
            possible = [root for root in roots if outlooks[root][0]]
            if not possible:
                return None
            fatal = (
                reduce(and_, (self._fatal(root, outlooks, ranges) for root in possible)) & symbols
            )
            if not fatal:
                break
        facts: list[Hashable] = [roots, symbols]
        registers: set[int] = set()
        periods = set()
        relevant = reachable(
            roots, lambda k: m.operands(system.operations[k]) if all(outlooks.get(k, ())) else ()
        )
        for index in relevant:
            operation = system.operations[index]
            if not all(outlooks.get(index, ())):
                facts.append((index, bool(outlooks[index][0])))
            elif isinstance(operation, m.Phase):
                periods.add(operation.period)
            elif index in settled:
                facts.append((index, settled[index]))
                comparands = zip(
                    self._registers.comparands[index] or (), settled[index], strict=True
                )
                registers.update(r.register for r, value in comparands if value is None)
            else:
                registers.update(self._registers.reads.get(index, ()))
        seen = set(relevant)
        known = len(self._numbers)
        number = self._numbers.setdefault(tuple(facts), known)
        self.size += 100 * len(facts) * (number == known)
        histories = tuple(k for k, history in enumerate(system.histories) if history in seen)
        return _Residue(number, tuple(sorted(registers - {0})), histories, tuple(sorted(periods)))

    def _fatal(self, root: int, outlooks: dict[int, Outlook], ranges: dict[int, Interval]) -> int:
        """The symbols that settle for good, and the wrong way, a comparison that the root needs."""
        fatal = 0
        for index, needed in self._conjuncts(root):
            comparands = self._registers.comparands.get(index) or []
            if len(comparands) != 1 or not all(outlooks[index]):
                continue
            comparand, equality = comparands[0], isinstance(self._system.operations[index], m.Zero)
            low, high = ranges[comparand.register]
            for sign, edge in ((1, low), (-1, high)):
                if edge is None:
                    continue
                beyond = (edge + 1, None) if sign > 0 else (None, edge - 1)
                if _settled(comparand, beyond, equality) is (not needed):
                    steps = self._steps(comparand.register, -sign, outlooks)
                    fatal |= sum(symbol for symbol, most in steps if most < 0)
        return fatal

    def _conjuncts(self, root: int) -> list[tuple[int, bool]]:
        """Operations, and the value that each has whenever the root is true."""

        def implied(fact: tuple[int, bool]) -> list[tuple[int, bool]]:
            operation, value = self._system.operations[fact[0]], fact[1]
            negates = isinstance(operation, m.Negation)
            splits = negates or (value and isinstance(operation, m.All))
            return [(x, value != negates) for x in m.operands(operation) if splits]

        if root not in self._needs:
            self._needs[root] = reachable([(root, True)], implied)
        return self._needs[root]

    def _look_ahead(
        self, zones: tuple[int, ...], everywhere: int
    ) -> tuple[dict[int, Outlook], dict[int, tuple[bool | None, ...]], dict[int, Interval]]:
        """Over these symbols: what each Boolean may be later, each reading, and each register."""
        self.work += len(self._system.operations)
        outlooks: dict[int, Outlook] = {}
        settled: dict[int, tuple[bool | None, ...]] = {}
        ranges: dict[int, Interval] = {0: (0, 0)}
        for index, operation in self._system.operations.items():
            check_time()
            kind = type(operation)
            if isinstance(operation, m.Test):
                here = self._symbols.get(operation.code, 0) & everywhere
                outlooks[index] = here, everywhere ^ here
            elif isinstance(operation, m.Negation):
                true, false = outlooks[operation.operand]
                outlooks[index] = false, true
            elif isinstance(operation, m.All):
                true, false = everywhere, 0
                for operand in operation.operands:
                    true, false = true & outlooks[operand][0], false | outlooks[operand][1]
                outlooks[index] = true, false
            elif comparands := self._registers.comparands.get(index):
                for register, *_ in comparands:
                    if register not in ranges:
                        ranges[register] = self._range(register, zones[register], outlooks)
                values = [_settled(r, ranges[r.register], kind is m.Zero) for r in comparands]
                settled[index] = tuple(values)
                outlooks[index] = (
                    everywhere * any(value is not False for value in values),
                    everywhere * any(value is not True for value in values),
                )
            elif kind in (m.Phase, m.Delay, m.Positive, m.Zero):
                outlooks[index] = everywhere, everywhere
        return outlooks, settled, ranges

    def _range(self, register: int, zone: int, outlooks: dict[int, Outlook]) -> Interval:
        """The values that a register in this zone can have from now on."""
        cuts = self._cuts[register]

        def may_move(sign: int) -> bool:
            return any(most > 0 for _, most in self._steps(register, sign, outlooks))

        low = cuts[zone - 1] if zone and not may_move(-1) else None
        high = cuts[zone] - 1 if zone < len(cuts) and not may_move(1) else None
        return low, high

    def _steps(
        self, register: int, sign: int, outlooks: dict[int, Outlook]
    ) -> Iterator[tuple[int, int]]:
        """Each symbol that may move the register, and the most that it adds to sign·register."""
        counters, self.work = self._system.counters, self.work + 2
        terms = [(sign * k, *outlooks[counters[c]]) for c, k in self._registers.vectors[register]]
        symbols = reduce(or_, (true for _, true, _ in terms), 0)
        while symbols:
            symbol = symbols & -symbols
            yield symbol, sum(k for k, true, false in terms if (true if k > 0 else ~false) & symbol)
            symbols ^= symbol


def _settled(comparand: Comparand, values: Interval, equality: bool) -> bool | None:
    """Whether the reading is zero, or is positive, if that is the same for all these values."""
    _, scale, low, high = comparand
    first, last = values if scale > 0 else values[::-1]
    least = None if first is None else scale * first + low
    most = None if last is None else scale * last + high
    if least is not None and least > 0:
        return not equality
    if most is not None and most + equality <= 0:
        return False
    return True if equality and least == most == 0 else None


def _evaluator(vectors: list[LinearForm], system: System) -> Callable[[list[int]], tuple[int, ...]]:
    places = {counter: place for place, counter in enumerate(system.counters)}

    def text(vector: LinearForm) -> str:
        terms = [(f"c[{places[counter]}]", k) for counter, k in vector]
        return (
            format_sum(terms) if len(terms) < 20 else f"sum([{','.join(signed_terms(terms, 0))}])"
        )

    evaluate: Callable[[list[int]], Any] = eval(
        f"lambda c: (0, {', '.join(map(text, vectors[1:]))})"
    )
    return evaluate
