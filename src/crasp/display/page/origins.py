"""Where each cell of a trace comes from, so that the explorer can highlight its sources."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from crasp.base.graphs import breadth_first
from crasp.base.text import shortened
from crasp.language import nodes as n
from crasp.language.names import symbol_test
from crasp.program import Program
from crasp.rasp import forms as f
from crasp.rasp.plan import Plan
from crasp.rasp.results import Sel

_MAX_ROUTES = 10_000
_Route = tuple[int, tuple[int, ...], int]  # a step, the selectors on the way to it, and the latest


class Origin(NamedTuple):
    """A cell comes from this row at the positions so far back, or at those that a step selects.

    The row is None for the input.
    """

    row: str | None
    nearest: int = 0
    farthest: int | None = 0
    selectors: tuple[int, ...] = ()


def program_origins(program: Program) -> dict[str, list[Origin]]:
    origins = {name: [Origin(None)] for name in program.machine.rows}
    for definition in program.listing.definitions:
        found: dict[Origin, None] = {}
        stack: list[tuple[n.Node, int, int | None]] = [(definition.value, 0, 0)]
        while stack:
            node, nearest, farthest = stack.pop()
            if isinstance(node, n.Name | n.Symbol):
                types = program.listing.types
                name = node.name if isinstance(node, n.Name) else symbol_test(node.symbol, types)
                found[Origin(name, nearest, farthest)] = None
            elif isinstance(node, n.Count):
                nearest += node.nearest
                farthest = (
                    None if farthest is None or node.farthest is None else farthest + node.farthest
                )
            stack += [(operand, nearest, farthest) for operand in reversed(node.operands)]
        origins[definition.name] = list(found)
    return origins


def plan_origins(plan: Plan) -> dict[str, list[Origin]]:
    """An unnamed step is looked through. A selector's keys count where it selects them."""
    named = {index: name for name, index in plan.rows.items()}

    def read(route: _Route, start: int) -> list[_Route]:
        index, through, selector = route
        node, operands = plan.steps[index]
        if index in named and index != start:
            return []
        if isinstance(node, f.Attend | f.Width):
            selector = operands[0]
        moved = {f.Attend: 1, f.Select: 0}.get(type(node))  # the operand that is read at the keys
        return [(x, through + (selector,) * (k == moved), selector) for k, x in enumerate(operands)]

    origins = {}
    for name, start in plan.rows.items():
        first: _Route = start, (), start
        routes = islice(breadth_first([first], partial(read, start=start)), _MAX_ROUTES)
        found = {
            Origin(named.get(index) if index != start else None, selectors=through)
            for index, through, _ in [first, *(route for route, _, _ in routes)]
            if (index in named and index != start) or isinstance(plan.steps[index].node, f.Tokens)
        }
        origins[name] = sorted(found, key=str)
    return origins


def selections(plan: Plan, tokens: Sequence[Any]) -> Iterator[tuple[int, str, list[list[bool]]]]:
    """Each selector that attention uses, with its caption and its rows."""
    users = defaultdict(list)
    for index, (node, operands) in enumerate(plan.steps):
        if isinstance(node, f.Attend | f.Width):
            users[operands[0]].append(plan.owners[index])
    for index, owners in users.items():
        caption = f"{owners[0]}: {shortened(plan.labels.get(index) or plan.describe(index), 70)}"
        yield index, caption, Sel(Plan.of(plan.steps[index].node), tokens).toseq()
