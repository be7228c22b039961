"""Where each cell of a trace comes from, so that the explorer can highlight its sources."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from crasp.base.graphs import breadth_first
from crasp.base.text import shortened
from crasp.language import nodes as n
from crasp.language.names import OUTPUT, symbol_test
from crasp.language.printer import format_pattern
from crasp.machine.matching import Matcher, Pattern
from crasp.program import Program
from crasp.rasp import forms as f
from crasp.rasp.plan import Plan
from crasp.rasp.results import Sel

_MAX_ROUTES = 10_000
_Counted = tuple[int, int | None, Pattern]  # the nearest and farthest positions, and the matches
_Route = tuple[int, tuple[int, ...], int]  # a step, the selectors on the way to it, and the latest


class Origin(NamedTuple):
    """A cell comes from this row at the positions so far back, or at those that a step selects.

    The row is None for the input. Of those positions, a count takes only the ones where the
    Boolean `counted` holds, which is a row of the program or one of `counted_formulas`.
    """

    row: str | None
    nearest: int = 0
    farthest: int | None = 0
    selectors: tuple[int, ...] = ()
    counted: str | None = None


def counted_formulas(program: Program) -> dict[n.Node, str]:
    """A name for each formula that is counted and is not a row. No program can use such a name."""
    counts = (x for x in n.walk_all(program.listing.definitions) if isinstance(x, n.Count))
    formulas = (x.operands[0] for x in counts if not isinstance(x.operands[0], n.Name | n.Symbol))
    return {node: f"#{number}" for number, node in enumerate(dict.fromkeys(formulas))}


def with_formulas(program: Program, formulas: Mapping[n.Node, str]) -> Program:
    """The same program, with a row for each of these."""
    definitions, left = [], dict(formulas)
    for definition in program.listing.definitions:
        own = [node for node in n.walk(definition.value) if node in left]
        definitions += [*(n.Definition(left.pop(node), node, True) for node in own), definition]
    return Program(replace(program.listing, definitions=tuple(definitions)))


def program_patterns(program: Program) -> dict[_Counted, int]:
    """A number for each different range that has matches."""
    nodes = (node for x in program.listing.definitions for node in n.walk(x.value))
    ranges = (
        (x.nearest, x.farthest, x.matches) for x in nodes if isinstance(x, n.Count) and x.matches
    )
    return {counted: number for number, counted in enumerate(dict.fromkeys(ranges))}


def program_origins(program: Program, formulas: Mapping[n.Node, str]) -> dict[str, list[Origin]]:
    """A count of matches reads as a selector does. Inside a count it has its whole range."""
    origins = {name: [Origin(None)] for name in program.machine.rows}
    patterns, types = program_patterns(program), program.listing.types

    def row(node: n.Node) -> str:
        if isinstance(node, n.Name | n.Symbol):
            return node.name if isinstance(node, n.Name) else symbol_test(node.symbol, types)
        return formulas[node]

    for definition in program.listing.definitions:
        found: dict[Origin, None] = {}
        stack: list[tuple[n.Node, Origin]] = [(definition.value, Origin(None))]
        while stack:
            node, place = stack.pop()
            if isinstance(node, n.Name | n.Symbol):
                found[place._replace(row=row(node))] = None
            elif isinstance(node, n.Count):
                counted = row(node.operands[0])
                if node.matches and place.farthest == 0:
                    number = patterns[node.nearest, node.farthest, node.matches]
                    place = place._replace(selectors=(*place.selectors, number), counted=counted)
                    found[place] = None
                else:
                    unbounded = place.selectors or None in (place.farthest, node.farthest)
                    farthest = None if unbounded else (place.farthest or 0) + (node.farthest or 0)
                    place = Origin(None, place.nearest + node.nearest, farthest, (), counted)
                    if not any(isinstance(x, n.Name | n.Symbol) for x in n.walk(node)):
                        found[place] = None  # It counts positions alone.
            stack += [(operand, place) for operand in reversed(node.operands)]
        origins[definition.name] = list(found)
    if labelling := [x.name for x in program.listing.definitions if x.label is not None]:
        origins[OUTPUT] = list(map(Origin, labelling))
    return origins


def match_maps(
    patterns: dict[_Counted, int], tokens: Sequence[str]
) -> Iterator[tuple[int, str, list[list[bool]]]]:
    """For each range that has matches, its caption and the positions j that each i counts over."""
    for (nearest, farthest, matches), number in patterns.items():
        sides = Matcher([matches], []).feed(tokens)[1]
        keys, queries = (list(islice(side, len(tokens))) for side in sides)
        most = len(tokens) if farthest is None else farthest
        rows = [
            [nearest <= i - j <= most and key == query for j, key in enumerate(keys)]
            for i, query in enumerate(queries)
        ]
        yield number, format_pattern(matches), rows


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
