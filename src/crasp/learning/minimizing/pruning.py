"""A program with one part of one line left out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from crasp.base.graphs import reachable
from crasp.language import nodes as n
from crasp.language.listing import Listing
from crasp.learning.minimizing.judge import rewritten
from crasp.learning.minimizing.size import output_names

_BOOLEANS = n.Symbol | n.Periodic | n.Not | n.And | n.Or | n.Implies | n.Iff | n.Compare


def prunings(listing: Listing) -> Iterator[Listing]:
    """The later lines and the larger parts first, as those take the most with them."""
    for number, definition in reversed(list(enumerate(listing.definitions))):
        for node in reversed(list(n.walk(definition.value))):
            for other in _replacements(node, listing):
                value = rewritten(definition.value, {node: other}.get)
                lines = list(listing.definitions)
                lines[number] = replace(definition, value=value)
                # A comment, or a family's one line, might no longer be true.
                bare = (replace(x, above=(), beside="", line=None) for x in lines)
                yield used(replace(listing, definitions=tuple(bare)))


def used(listing: Listing) -> Listing:
    """Without the definitions that no output needs."""
    values = {x.name: x.value for x in listing.definitions}

    def mentioned(name: str) -> list[str]:
        return [x.name for x in n.walk(values[name]) if isinstance(x, n.Name)]

    needed = set(reachable(output_names(listing), mentioned))
    kept = [x for x in listing.definitions if x.name in needed]
    broken = {x.line for x in listing.definitions if x.name not in needed}
    if broken - {None}:
        kept = [replace(x, line=None) for x in kept]
    return replace(listing, definitions=tuple(kept))


def _replacements(node: n.Node, listing: Listing) -> list[n.Node]:
    if isinstance(node, _BOOLEANS) or (isinstance(node, n.Name) and listing.types[node.name]):
        return [n.Truth(True), n.Truth(False)] + [*node.operands] * isinstance(node, n.And | n.Or)
    if isinstance(node, n.Conditional):
        return [*node.operands[1:]]
    is_sum = isinstance(node, n.Add | n.Subtract | n.Minimum | n.Maximum)
    return [*node.operands] * is_sum
