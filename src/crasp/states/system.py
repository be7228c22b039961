"""A claim as a transition system, whose bad states are reached by its counterexamples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

from crasp.automata.automaton import Automaton
from crasp.machine import operations as m
from crasp.machine.loop import Loop


class State(NamedTuple):
    """The state after a word. Bit k of an entry of `pasts` is the value k positions back."""

    bad: bool
    node: int  # of the automaton
    counts: list[int]
    pasts: tuple[int, ...]
    variables: list[int]  # the loop's own, the position first
    ring: bytearray


@dataclass(frozen=True)
class System:
    """A machine that runs beside an automaton, whose codes are the machine's too.

    A non-empty word is a counterexample if `bad[accepting]` holds after it. `plain` takes each
    counter of a delayed formula to the counter of the formula itself, which stands in for it.
    """

    machine: m.Machine
    automaton: Automaton
    bad: tuple[int, int]
    plain: Mapping[int, int]

    @classmethod
    def of(
        cls, operations: Sequence[m.Operation], automaton: Automaton, bad: tuple[int, int]
    ) -> Self:
        indices = {operation: index for index, operation in enumerate(operations)}
        plain = {}
        for index, operation in enumerate(operations):
            formula = operations[operation.formula] if isinstance(operation, m.Counter) else None
            if isinstance(formula, m.Delay):
                counter = m.Counter(*m.operands(operations[formula.history]))
                plain[index] = indices.setdefault(counter, len(indices))
        for counter_index in set(plain.values()):
            plain.pop(counter_index, None)
        return cls(m.Machine(tuple(indices)), automaton, bad, plain)

    @cached_property
    def operations(self) -> dict[int, m.Operation]:
        """Those that matter, in order."""
        needed = self.machine.needed(self.bad)
        needed = self.machine.needed([*needed, *(self.plain.get(k, k) for k in needed)])
        return {index: self.machine.operations[index] for index in needed}

    @cached_property
    def counters(self) -> dict[int, int]:
        """The formula of each counter, in the order of `State.counts`."""
        return {
            index: operation.formula
            for index, operation in self.operations.items()
            if isinstance(operation, m.Counter) and index not in self.plain
        }

    @cached_property
    def histories(self) -> dict[int, int]:
        """How far each history reaches, in the order of `State.pasts`."""
        reaches: dict[int, int] = {}
        for operation in self.operations.values():
            if isinstance(operation, m.Delay):
                reach = reaches.get(operation.history, 0)
                reaches[operation.history] = max(reach, operation.distance)
        return reaches

    @cached_property
    def periods(self) -> list[int]:
        return sorted({op.period for op in self.operations.values() if isinstance(op, m.Phase)})

    @cached_property
    def groups(self) -> list[list[int]]:
        """The sets of symbols that neither the machine nor the automaton tells apart."""
        tested = {op.code for op in self.operations.values() if isinstance(op, m.Test)}
        groups: dict[object, list[int]] = {}
        for code, column in enumerate(zip(*self.automaton.moves, strict=True)):
            groups.setdefault(code if code in tested else column, []).append(code)
        return list(groups.values())

    @cached_property
    def codes(self) -> list[int]:
        return [group[0] for group in self.groups]

    def formula(self, index: int) -> int:
        """What a counter counts, or a history records."""
        return m.operands(self.operations[index])[0]

    def lag(self, counter: int) -> m.Delay:
        delay = self.operations[self.formula(counter)]
        assert isinstance(delay, m.Delay)
        return delay

    @cached_property
    def start(self) -> State:
        counts, pasts = [0] * len(self.counters), (0,) * len(self.histories)
        return State(False, 0, counts, pasts, self._loop.start, bytearray())

    def step(self, state: State, code: int) -> State:
        """One step of the interpreter's own loop."""
        loop, variables, ring, pasts = self._loop, state.variables[:], state.ring, state.pasts
        values: list[Any] = [0] * len(loop.roots)
        if pasts:
            ring = ring + bytes(loop.ring_size(variables[0] + 1) - len(ring))
        loop.python((code,), (1,), None, variables, ring, values, None)
        if pasts:
            shifted = zip(pasts, values[2:], self._masks, strict=False)
            pasts = tuple([(past << 1 | value) & mask for past, value, mask in shifted])
        node = self.automaton.moves[state.node][code]
        bad = values[self.automaton.accepting[node]]
        return State(bad, node, values[2 + len(pasts) :], pasts, variables, ring)

    @cached_property
    def _loop(self) -> Loop:
        roots = [*self.bad, *map(self.formula, self.histories), *self.counters]
        return Loop(self.machine, roots, every_position=False)

    @cached_property
    def _masks(self) -> list[int]:
        return [(1 << reach) - 1 for reach in self.histories.values()]

    def __getstate__(self) -> dict[str, object]:
        """Generated code cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
