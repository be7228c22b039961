"""Finding the kept RASP sequences that later layers read, but that cannot change the output.

If `y = x > 0` and `x = where(a, 1, 2)`, then x matters to y, and a does not. Going backwards, each
kept sequence is asked only which of its values its users tell apart.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from crasp.base.arrays import Integers
from crasp.compiler.ordinary.values import Category, Root, Sequential, Table, roots_of
from crasp.rasp import forms as f
from crasp.rasp.plan import Plan


def irrelevant(plan: Plan, values: Mapping[int, Sequential]) -> Iterator[Category]:
    classes: dict[Root, list[Integers]] = defaultdict(list)  # a column for each user

    def tell_apart(table: Table, by_value: Integers | None = None) -> None:
        codes = table.codes if by_value is None else by_value[table.codes]
        for axis, root in enumerate(table.roots):
            classes[root].append(np.moveaxis(codes, axis, 0).reshape(root.size, -1))

    if isinstance(output := values[len(plan.steps) - 1], Table):
        tell_apart(output)
    for index, (node, operands) in reversed([*enumerate(plan.steps)]):
        tables = [x for k in operands if isinstance(x := values.get(k), Table)]
        roots = x.roots if isinstance(x := values.get(index), Table) else None
        match node, roots:
            case f.Named(), [Category() as root]:
                users = np.hstack([np.zeros((root.size, 1), np.int64), *classes[root]])
                kinds = np.unique(users, axis=0, return_inverse=True)[1].ravel()
                tell_apart(tables[0], kinds)
                if not kinds.any():
                    yield root
            case f.Apply() | f.Call(), [*own] if set(own) <= set(roots_of(tables)):
                pass  # Its users read its operands' roots for themselves.
            case _:
                for table in tables:
                    tell_apart(table)
