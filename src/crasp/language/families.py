"""Writing out a line that has variables: one definition, or one operand, for each symbol."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, reduce

from crasp.base.deadline import check_time
from crasp.base.graphs import postorder
from crasp.language import nodes as n
from crasp.language.symbol_sets import bindings
from crasp.language.types import Mistyped, Type, infer

MAX_NODES = 1_000_000  # of all the program's families, once they are written out
Typed = tuple[n.Node, Type]
Values = Mapping[str, str]  # the symbol that each variable stands for

_FOLDS: dict[str, tuple[n.Operator, n.Node]] = {
    "all": (n.And, n.Truth(True)),
    "any": (n.Or, n.Truth(False)),
    "sum": (n.Add, n.Number(0)),
}


def size(line: n.Line, alphabet: int) -> int:
    """The most nodes that writing it out can make."""

    def choices(binders: n.Binders) -> int:
        return math.prod(alphabet if x is None else max(len(x), 1) for _, x in binders.variables)

    sizes: dict[n.Node, int] = {}
    for node in n.walk(line.value):
        sizes[node] = 1 + sum(sizes[operand] for operand in node.operands)
        sizes[node] *= choices(node.binders) if isinstance(node, n.Over) else 1
    return sizes[line.value] * choices(line.binders)


class Expansion:
    """`lookup` says what a name means, and `order` numbers the alphabet's symbols."""

    def __init__(
        self, lookup: Callable[[n.Name | n.Member, Values], Typed], order: Mapping[str, int]
    ) -> None:
        self._lookup, self._order = lookup, order
        self._nodes = cache(lambda root: list(postorder(root, _outside_binders)))

    def expand(self, root: n.Node, values: Values) -> Typed:
        """It recurses only over variables, of which there are few. Raises `Mistyped`."""
        check_time()
        found: dict[n.Node, Typed] = {}
        for node in self._nodes(root):
            if isinstance(node, n.Name | n.Member):
                found[node] = self._lookup(node, values)
            elif isinstance(node, n.Over):
                choices = bindings(node.binders, values, self._order)
                parts = [self.expand(node.operands[0], choice) for choice in choices]
                found[node] = _folded(node.function, parts)
            else:
                found[node] = _applied(node, [found[operand] for operand in node.operands])
        return found[root]


def _outside_binders(node: n.Node) -> Sequence[n.Node]:
    return () if isinstance(node, n.Over) else node.operands


def _applied(node: n.Node, operands: Sequence[Typed] = ()) -> Typed:
    if isinstance(node, n.Compound):
        node = replace(node, operands=tuple(operand for operand, _ in operands))
    return node, infer(node, [found for _, found in operands])


def _folded(function: str, parts: list[Typed]) -> Typed:
    if function in _FOLDS:
        make, neutral = _FOLDS[function]
        if len(parts) == 1:  # Its type is checked as if there were more.
            _applied(make(()), parts * 2)
        return reduce(lambda *pair: _applied(make(()), pair), parts or [_applied(neutral)])
    if not parts:
        raise Mistyped(f"this {function} is over no symbols, so it has no value")
    extreme = n.Minimum(()) if function == "min" else n.Maximum(())
    while len(parts) > 1:  # In pairs, a model needs few layers for it.
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [*(_applied(extreme, pair) for pair in pairs), *parts[len(parts) & ~1 :]]
    return parts[0]
