"""Finding a linear invariant by Houdini's method, and checking invariants with SMT queries.

It starts from many guesses, such as #a ≥ #b. Those that fail on a sampled word are weakened or
dropped, and then those that some step can break, until what is left is inductive.
"""

from __future__ import annotations

import copy
import time
from collections.abc import Sequence
from itertools import combinations

import z3

from crasp.base.linear import LinearForm, primitive, weighted
from crasp.prove.encoding import Ast, Encoding, conjunction, satisfiable, total, value_in
from crasp.prove.finding import Undecided
from crasp.states.registers import Registers

_LOWEST_BOUND = -8
_MAX_PAIRED = 40  # counters among which every pair is compared


class Houdini:
    """Linear facts that hold at every point seen so far: row·x = 0, and row·x ≥ bound.

    The start is the origin, so no equation has a constant.
    """

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        places = {counter: place for place, counter in enumerate(encoding.counts)}
        self.equations: list[LinearForm] = [((k, 1),) for k in range(len(encoding.state))]
        pairs = combinations(range(len(places) if len(places) <= _MAX_PAIRED else 0), 2)
        rows: list[LinearForm] = [((a, 1), (b, -1)) for a, b in pairs]
        rows += [((place, 1),) for place in places.values()]
        for vector in Registers(encoding.system).vectors[1:]:
            rows.append(tuple((places[counter], k) for counter, k in vector))
        rows += [tuple((x, -k) for x, k in row) for row in rows]
        self.bounds = {row: 0 for row in rows if any(k < 0 for _, k in row)}

    def copy(self) -> Houdini:
        twin = copy.copy(self)
        twin.bounds = dict(self.bounds)
        return twin

    def fit_equations(self, point: Sequence[int]) -> None:
        errors = {row: e for row in self.equations if (e := _value(row, point))}
        if errors:
            # Eliminating with the sparsest row keeps the others readable.
            pivot = min(errors, key=lambda row: sum(abs(k) for _, k in row))
            self.equations = [
                _combined(row, errors[pivot], pivot, -errors[row]) if row in errors else row
                for row in self.equations
                if row is not pivot
            ]

    def fit_bounds(self, point: Sequence[int], lowest: int = _LOWEST_BOUND) -> None:
        for row, bound in list(self.bounds.items()):
            if (value := _value(row, point)) < bound:
                self.bounds[row] = value
                if value < lowest:
                    del self.bounds[row]

    def inductive(self, seconds: float) -> list[Ast]:
        """Weaken the facts until a step keeps them true."""
        encoding, solver = self._encoding, _solver()
        deadline = time.monotonic() + seconds
        solver.add(conjunction([encoding.is_symbol, *encoding.ranges]))
        made: dict[tuple[LinearForm, int | None], Ast] = {}
        while (left := deadline - time.monotonic()) > 0:
            solver.set(timeout=int(left * 1000) + 1)
            keys: list[tuple[LinearForm, int | None]] = [(row, None) for row in self.equations]
            keys += self.bounds.items()
            for row, bound in (key for key in keys if key not in made):
                value = total((encoding.state[x], k) for x, k in row)
                made[row, bound] = value == 0 if bound is None else value >= bound
            facts = [made[key] for key in keys]
            together = conjunction(facts)
            solver.push()
            solver.add(together, z3.Not(encoding.after(together)))
            if not satisfiable(solver):
                return facts
            model = solver.model()
            point = [value_in(model, x.after) for x in encoding.variables]
            self.fit_equations(point)
            # The point may be unreachable, so no bound follows it.
            self.fit_bounds(point, lowest=0)
            solver.pop()
        raise Undecided("timeout")


def _solver() -> Ast:
    """Z3's core with its older simplex, which starts faster, and these queries are small."""
    solver = z3.SimpleSolver()
    solver.set("arith.solver", 2)
    return solver


def _value(row: LinearForm, point: Sequence[int]) -> int:
    return sum([point[x] * k for x, k in row])


def _combined(first: LinearForm, a: int, second: LinearForm, b: int) -> LinearForm:
    form, factor = primitive(weighted((first, a), (second, b)))
    return weighted((form, 1 if factor > 0 else -1))


def is_safe(encoding: Encoding, facts: Sequence[Ast], seconds: float) -> bool:
    """Whether no step from a state with these facts ends a counterexample."""
    solver = _solver()
    solver.set(timeout=int(seconds * 1000))
    solver.add(conjunction([encoding.is_symbol, *encoding.ranges, *facts, encoding.bad]))
    return not satisfiable(solver)


def essential(encoding: Encoding, facts: Sequence[Ast]) -> list[Ast]:
    """The part of a safe and inductive set of facts that the proof rests on."""
    solver = _solver()
    solver.set("core.minimize", len(facts) < 100)
    switches = [z3.Bool(f"fact{k}") for k in range(len(facts))]
    numbers = {switch.get_id(): k for k, switch in enumerate(switches)}
    solver.add(encoding.is_symbol, *map(z3.Implies, switches, facts))
    needed: list[int] = []
    failure = encoding.bad
    while True:
        solver.push()
        solver.add(failure, *(facts[k] for k in needed))
        if satisfiable(solver, *switches):
            raise Undecided("the solver's invariant did not pass its check")
        fresh = sorted({numbers[switch.get_id()] for switch in solver.unsat_core()} - set(needed))
        solver.pop()
        if not fresh:
            return [facts[k] for k in sorted(needed)]
        needed += fresh
        failure = z3.Not(encoding.after(conjunction([facts[k] for k in fresh])))


def check(encoding: Encoding, facts: Sequence[Ast]) -> None:
    """The invariant holds at the start, every step keeps it, and no step from it is bad."""
    invariant = conjunction(facts)
    failures = [
        z3.Not(encoding.at_start(invariant)),
        z3.And(invariant, z3.Not(encoding.after(invariant))),
        z3.And(invariant, encoding.bad),
    ]
    solver = z3.SimpleSolver()
    solver.add(encoding.is_symbol)
    for failure in failures:
        solver.push()
        solver.add(failure)
        if satisfiable(solver):
            raise Undecided("the solver's invariant did not pass its check")
        solver.pop()
