"""The places in a formula where a test can go, in place of a part or beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from crasp.learning.search.terms import FALSE, TRUE, Formula, Join, join
from crasp.learning.search.words import Bits, Places


class Hole(NamedTuple):
    """With x in the hole, the whole is `filled(x)`, whose bits are `low | high & x`."""

    filled: Callable[[Formula], Formula]
    low: Bits
    high: Bits
    replaces: Formula | None = None

    def beside(self, places: Places, other: Formula, is_and: bool) -> Hole:
        """The hole in `other and x`, or in `other or x`, with that in this one."""
        bits = self.high & places.truth(other)
        low, high = (self.low, bits) if is_and else (self.low | bits, self.high)
        return Hole(partial(_joined, self.filled, other, is_and), low, high)


def _joined(filled: Callable[[Formula], Formula], x: Formula, is_and: bool, y: Formula) -> Formula:
    return filled(join(is_and, [x, y]))


def whole(places: Places) -> Hole:
    return Hole(lambda formula: formula, places.used & ~places.used, places.used)


def holes(places: Places, formula: Formula) -> Iterator[Hole]:
    stack: list[tuple[Formula, Hole, bool | None]] = [(formula, whole(places), None)]
    while stack:
        part, hole, within_and = stack.pop()
        yield hole._replace(replaces=part)
        if isinstance(part, Join) and not part.parts:
            continue
        yield from (hole.beside(places, part, x) for x in (True, False) if x != within_and)
        if isinstance(part, Join):
            for k, inner in enumerate(part.parts):
                rest = join(part.is_and, part.parts[:k] + part.parts[k + 1 :])
                stack.append((inner, hole.beside(places, rest, part.is_and), part.is_and))


def without_each(places: Places, formula: Formula) -> Iterator[tuple[Formula, Formula, Formula]]:
    """Each test, and the formula with true and with false in its place."""
    for hole in holes(places, formula):
        if hole.replaces and not isinstance(hole.replaces, Join):
            yield hole.replaces, hole.filled(TRUE), hole.filled(FALSE)
