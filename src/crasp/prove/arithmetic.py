"""Deciding claims of depth 1 exactly, through the Parikh image of their words.

When no counted formula reads a counter, what a step adds to the counters depends only on a finite
control state: the automaton's state, the phases and the histories. A word is a path through that
graph, and how often it takes each edge gives every counter. Z3 looks for such numbers that end in
a counterexample. With one node, they are just how often each symbol occurs.
"""

from __future__ import annotations

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import z3

from crasp.base.graphs import reachable
from crasp.machine import operations as m
from crasp.prove.control import control_graph
from crasp.prove.encoding import Ast, Encoding, satisfiable, total, value_in
from crasp.prove.finding import Finding, Runs, Undecided
from crasp.states.registers import Registers
from crasp.states.system import State, System

MAX_EDGES = 2000


class _Edge(NamedTuple):
    source: int
    code: int
    target: int


def decide(encoding: Encoding, seconds: float) -> Finding:
    system = encoding.system
    nodes, edges, gains = _counting_graph(system)
    solver = z3.Solver()
    solver.set(timeout=int(seconds * 1000))
    flows = {edge: z3.Int(f"flow{k}") for k, edge in enumerate(edges)}
    ends = [z3.Bool(f"end{k}") for k in range(len(nodes))]
    length = total((flow, 1) for flow in flows.values())

    balances: list[list[tuple[Ast, int]]] = [[(z3.If(end, 1, 0), 1)] for end in ends]
    for edge, flow in flows.items():
        solver.add(flow >= 0)
        balances[edge.source].append((flow, 1))
        balances[edge.target].append((flow, -1))
    solver.add([total(balance) == int(node == 0) for node, balance in enumerate(balances)])
    for place, count in enumerate(encoding.counts.values()):
        solver.add(count == total((flows[edge], gains[edge][place]) for edge in edges))
    solver.add([phase == length % period for period, phase in encoding.phases.items()])
    free = {x.get_id() for x in (*encoding.counts.values(), *encoding.phases.values())}
    for end, state in zip(ends, nodes, strict=True):
        control = zip(encoding.state, encoding.point(state), strict=True)
        fixed = [x == value for x, value in control if x.get_id() not in free]
        solver.add(z3.Implies(end, z3.And(fixed)))
    solver.add(encoding.is_symbol, encoding.bad)

    def path(*limits: Ast) -> tuple[dict[_Edge, int], int] | None:
        while satisfiable(solver, *limits):
            model = solver.model()
            taken = {edge: n for edge, flow in flows.items() if (n := value_in(model, flow))}
            targets = defaultdict(list)
            for edge in taken:
                targets[edge.source].append(edge.target)
            apart = set(targets).difference(reachable([0], targets.__getitem__))
            if not apart:
                return taken, value_in(model, encoding.symbol)
            # The flow has cycles that the path never meets. A true path must enter them.
            inside = [flow > 0 for edge, flow in flows.items() if edge.source in apart]
            entering = [
                flow > 0
                for edge, flow in flows.items()
                if edge.target in apart and edge.source not in apart
            ]
            solver.add(z3.Implies(z3.Or(inside), z3.Or(entering)))
        return None

    if (best := path()) is None:
        return Finding("arithmetic")
    shortest, low, first = True, 0, True
    try:
        while low < (high := sum(best[0].values())):
            # The first answer is often the least, which one query shows.
            middle, first = high - 1 if first else (low + high) // 2, False
            if shorter := path(length <= middle):
                best = shorter
            else:
                low = middle + 1
    except Undecided:
        shortest = False
    return Finding("arithmetic", [*_spelled(best[0]), ([best[1]], 1)], shortest)


def _counting_graph(system: System) -> tuple[list[State], list[_Edge], dict[_Edge, list[int]]]:
    """A state at each node, the edges, and what each edge adds to the counters."""
    counted = system.machine.needed(map(system.formula, [*system.counters, *system.histories]))
    reads = Registers(system).reads
    if any(reads.get(index) for index in counted):
        raise Undecided("the claim is deeper than 1")
    periods = [op.period for k in counted if isinstance(op := system.operations[k], m.Phase)]
    nodes, moves = control_graph(system, range(len(system.histories)), periods, MAX_EDGES)
    gains = {}
    for source, (state, row) in enumerate(zip(nodes, moves, strict=True)):
        for code, target in zip(system.codes, row, strict=True):
            pairs = zip(system.step(state, code).counts, state.counts, strict=True)
            gains[_Edge(source, code, target)] = [after - before for after, before in pairs]
    return nodes, list(gains), gains


def _spelled(taken: dict[_Edge, int]) -> Runs:
    """A path from node 0 that takes each edge so many times, in time independent of the numbers."""
    left = dict(taken)
    loops: dict[int, list[tuple[list[int], int]]] = defaultdict(list)
    # Each edge keeps one use, so that what is left stays connected.
    while cycle := _cycle([edge for edge, uses in left.items() if uses > 1]):
        times = min(left[edge] for edge in cycle) - 1
        loops[cycle[0].source].append(([edge.code for edge in cycle], times))
        for edge in cycle:
            left[edge] -= times

    unused: dict[int, list[_Edge]] = defaultdict(list)
    for edge, uses in reversed(left.items()):
        unused[edge.source] += [edge] * uses
    trail, path = [_Edge(0, -1, 0)], []
    while trail:  # Hierholzer's algorithm
        if onward := unused[trail[-1].target]:
            trail.append(onward.pop())
        else:
            path.append(trail.pop())
    runs: list[tuple[list[int], int]] = []
    for edge in reversed(path):
        runs += [([edge.code], 1), *loops.pop(edge.target, [])]
    return runs[1:]


def _cycle(edges: list[_Edge]) -> list[_Edge]:
    between = {(edge.source, edge.target): edge for edge in edges}
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for source, target in between:
        sorter.add(target, source)
    try:
        sorter.prepare()
    except CycleError as error:
        return [between[pair] for pair in pairwise(error.args[1])]
    return []
