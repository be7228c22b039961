"""Where each cell of a trace comes from, so that the explorer can highlight its sources."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from crasp.base.text import shortened
from crasp.language import nodes as n
from crasp.language.names import symbol_test
from crasp.program import Program
from crasp.rasp import forms as f
from crasp.rasp.plan import Plan
from crasp.rasp.results import Sel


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
    origins = {}
    for name, start in plan.rows.items():
        found: dict[Origin, None] = {}
        seen = {(start, tuple[int, ...](), start)}
        stack = list(seen)
        while stack and len(seen) < 10_000:
            index, through, selector = stack.pop()
            node, operands = plan.steps[index]
            sides = [(operand, through, selector) for operand in operands]
            if (index in named and index != start) or isinstance(node, f.Tokens):
                row = named.get(index) if index != start else None
                found[Origin(row, selectors=through)] = None
                continue
            if isinstance(node, f.Attend | f.Width):
                sides = [
                    (x, (*through, operands[0])[: len(through) + k], operands[0])
                    for k, x in enumerate(operands)
                ]
            elif isinstance(node, f.Select):
                sides[0] = operands[0], (*through, selector), selector
            stack += set(sides) - seen
            seen |= set(sides)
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
