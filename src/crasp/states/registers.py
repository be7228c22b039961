"""What the comparisons of a machine see of its counters.

A register is a combination of counters that some comparison reads, such as #a − #b. Whatever else
goes into a comparison is bounded, and is fixed by the current Booleans and the histories.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from crasp.base.deadline import check_time
from crasp.base.linear import LinearForm, primitive, weighted
from crasp.machine import operations as m
from crasp.states.system import System

_Cases = dict[LinearForm, tuple[int, int]]

_MAX_CASES = 64


class Comparand(NamedTuple):
    """A value between scale·register + low and scale·register + high."""

    register: int
    scale: int
    low: int
    high: int


class Registers:
    """`comparands` has one entry for each way in which a comparison's conditionals may fall.

    If there are too many, it has None, and `reads` has a register for each single counter.
    Register 0 is the empty combination.
    """

    def __init__(self, system: System) -> None:
        self._numbers: dict[LinearForm, int] = {(): 0}
        self.comparands: dict[int, list[Comparand] | None] = {}
        self.reads: dict[int, set[int]] = {}
        cases = _cases(system)
        for index, operation in system.operations.items():
            if not isinstance(operation, m.Positive | m.Zero):
                continue
            check_time()
            if (found := cases[operation.operand]) is None:
                below = (system.plain.get(k, k) for k in system.machine.needed([index]))
                units = (self._comparand(((k, 1),), (0, 0)) for k in below if k in system.counters)
                self.comparands[index], self.reads[index] = None, {r.register for r in units}
            else:
                comparands = self.comparands[index] = [
                    self._comparand(*case) for case in found.items()
                ]
                self.reads[index] = {comparand.register for comparand in comparands} - {0}
        self.vectors = list(self._numbers)

    def _comparand(self, vector: LinearForm, bounds: tuple[int, int]) -> Comparand:
        vector, scale = primitive(vector)
        return Comparand(self._numbers.setdefault(vector, len(self._numbers)), scale, *bounds)


def _cases(system: System) -> dict[int, _Cases | None]:
    cases: dict[int, _Cases | None] = {}
    for index, operation in system.operations.items():
        check_time()
        match operation:
            case m.Counter() if index in system.plain:
                cases[index] = {((system.plain[index], 1),): (-system.lag(index).distance, 0)}
            case m.Counter():
                cases[index] = {((index, 1),): (0, 0)}
            case m.Before(counter):
                cases[index] = _sum([({(): (-1, 0)}, 1), (cases[counter], 1)])
            case m.Linear(terms, constant):
                scaled = [(cases[term], k) for term, k in terms]
                cases[index] = _sum([({(): (constant, constant)}, 1), *scaled])
            case m.Choice(_, then, otherwise):
                first, second = cases[then], cases[otherwise]
                cases[index] = first and second and _merged([*first.items(), *second.items()])
    return cases


def _sum(terms: Sequence[tuple[_Cases | None, int]]) -> _Cases | None:
    """The sum for each choice of one case from each term."""
    options = [[(*case, k) for case in cases.items()] for cases, k in terms if cases is not None]
    if len(options) < len(terms) or math.prod(map(len, options)) > _MAX_CASES:
        return None
    sums = []
    for choice in product(*options):
        lows, highs = zip(*(sorted((k * a, k * b)) for _, (a, b), k in choice), strict=True)
        sums.append((weighted(*((form, k) for form, _, k in choice)), (sum(lows), sum(highs))))
    return _merged(sums)


def _merged(cases: Iterable[tuple[LinearForm, tuple[int, int]]]) -> _Cases | None:
    merged: _Cases = {}
    for vector, (low, high) in cases:
        known = merged.get(vector, (low, high))
        merged[vector] = min(low, known[0]), max(high, known[1])
    return merged if len(merged) <= _MAX_CASES else None
