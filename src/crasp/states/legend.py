"""Writing an invariant in the programs' own names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from crasp.base.linear import format_sum


@dataclass(frozen=True)
class Legend:
    """The text of each of the encoding's variables, and the named sums of counters."""

    labels: list[str]
    sums: Mapping[str, Mapping[str, int]]

    def comparison(self, terms: Mapping[str, int], relation: str, bound: int) -> str:
        """Σ terms `relation` bound, with each term on the side where it is positive."""
        rest = defaultdict(int, {label: k for label, k in terms.items() if k})
        for name, parts in self.sums.items():
            label, k = next(iter(parts.items()))
            factor = rest.get(label, 0) // k
            if factor and all(rest.get(label) == factor * k for label, k in parts.items()):
                rest = defaultdict(int, {a: k for a, k in rest.items() if a not in parts})
                rest[name] += factor
        operands = [(f"({x})" if " % " in x and abs(k) > 1 else x, k) for x, k in rest.items()]
        left, right = ([(x, sign * k) for x, k in operands if sign * k > 0] for sign in (1, -1))
        if not left:
            left, right, bound = right, left, -bound
            relation = relation.translate(str.maketrans("<>", "><"))
        if right and (relation, bound) in (("<=", -1), (">=", 1)):
            relation, bound = relation[0], 0
        return f"{format_sum(left)} {relation} {format_sum(right, bound)}"
