"""How attention tells whether tokens match, with far fewer channels than there are symbols.

Each way to match gets a code: half of n flags. A key has the flags of its code on, and a query
the others. Two different codes each have a flag that the other lacks, so a key and a query
have a flag in common, a *clash*, unless they match. Ten flags do for 252 symbols.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, count
from math import comb

from crasp.language.nodes import Match
from crasp.machine.matching import classes


def clashing_symbols(
    symbols: Sequence[str], match: Match
) -> list[tuple[frozenset[int], frozenset[int]]]:
    """For each flag, the codes of the symbols that have it on as a query, and as a key.

    A symbol that matches nothing has them all on.
    """
    ways, everything = classes(symbols, match), frozenset(range(len(symbols)))
    size = next(n for n in count(2) if comb(n, n // 2) >= len(ways))
    coded = list(zip(combinations(range(size), size // 2), ways, strict=False))
    flags = (
        (
            everything.difference(*(queries for code, (_, queries) in coded if flag in code)),
            everything.difference(*(keys for code, (keys, _) in coded if flag not in code)),
        )
        for flag in range(size)
    )
    return [sides for sides in dict.fromkeys(flags) if all(sides)]
