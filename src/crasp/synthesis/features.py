"""Values that a program can compute, with what is known of them at each move of an automaton.

Move state·letters + letter is a position at which that letter is read in that state. One more move
stands for position 0. A set of moves is a bit mask.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import and_, or_
from typing import NamedTuple

from crasp.base.arrays import Reals, flags_of, mask_of
from crasp.program.expressions import Expression, all_of, any_of


@dataclass(eq=False)
class Feature:
    """A count, or a Boolean as 0 or 1, that lies between `low` and `high` at each move.

    `needs` is the set of definitions that its expression rests on.
    """

    low: Reals
    high: Reals
    depth: int
    needs: int
    expression: Callable[[], Expression]
    boolean: bool = False
    strict: bool = False
    _bounds: dict[tuple[float, float], Bound] = field(default_factory=dict)
    _at: dict[int, Bound] = field(default_factory=dict)

    def between(self, least: float, most: float) -> Bound:
        if (least, most) not in self._bounds:
            true = mask_of((self.low >= least) & (self.high <= most))
            false = mask_of((self.high < least) | (self.low > most))
            self._bounds[least, most] = Bound(self, least, most, true, false)
        return self._bounds[least, most]

    def at(self, move: int) -> Bound:
        """The tightest bound that is known to hold at a move."""
        if (bound := self._at.get(move)) is None:
            bound = self._at[move] = self.between(self.low.item(move), self.high.item(move))
        return bound

    @cached_property
    def floor(self) -> float:
        return float(self.low.min())


class Bound(NamedTuple):
    """least ≤ feature ≤ most, with the moves where that is known to be true and to be false."""

    feature: Feature
    least: float
    most: float
    true: int
    false: int

    def parts(self, holds: bool) -> list[Expression]:
        """The bound as a conjunction or, unless it `holds`, its negation as a disjunction."""
        value, least, most = self.feature.expression(), self.least, self.most
        if self.feature.boolean:
            return [value if (least > 0) == holds else ~value]
        floor = self.feature.floor
        if most == floor:
            return [value == int(most) if holds else value >= int(most) + 1]
        if least == most:
            return [value == int(most) if holds else value != int(most)]
        if not holds and (least, most) == (floor + 1, math.inf):
            return [value == int(floor)]
        parts = []
        if least > -math.inf:
            parts.append(_at_least(value, int(least)) if holds else _at_most(value, int(least) - 1))
        if most < math.inf:
            parts.append(_at_most(value, int(most)) if holds else _at_least(value, int(most) + 1))
        return parts


def _at_least(value: Expression, bound: int) -> Expression:
    return value >= bound if bound <= 1 else value > bound - 1


def _at_most(value: Expression, bound: int) -> Expression:
    return value < bound + 1 if bound < 0 else value <= bound


Cube = tuple[Bound, ...]  # a conjunction


@dataclass(frozen=True)
class Formula:
    """A disjunction of cubes or, unless `positive`, its negation.

    `examples` has a move that each cube is there for.
    """

    cubes: tuple[Cube, ...]
    examples: tuple[int, ...]
    positive: bool = True

    @property
    def bounds(self) -> list[Bound]:
        return [bound for cube in self.cubes for bound in cube]

    @property
    def depth(self) -> int:
        return max((bound.feature.depth for bound in self.bounds), default=0)

    @property
    def needs(self) -> int:
        return union(bound.feature.needs for bound in self.bounds)

    @property
    def cost(self) -> tuple[int, int, int]:
        return self.depth, self.needs.bit_count(), len(self.bounds) + len(self.cubes)

    def feature(self, size: int) -> Feature:
        """With the least and the greatest value that it may have at each of so many moves."""
        true, false = (
            union(map(known_true, self.cubes)),
            reduce(and_, map(known_false, self.cubes), -1),
        )
        true, false = (true, false) if self.positive else (false, true)
        everywhere = (1 << size) - 1
        low, high = flags_of(true & everywhere, size), flags_of(everywhere & ~false, size)
        return Feature(
            low.astype(float),
            high.astype(float),
            self.depth,
            self.needs,
            self.expression,
            boolean=True,
        )

    def expression(self) -> Expression:
        """What cubes have in common is written once."""
        both, either = (all_of, any_of) if self.positive else (any_of, all_of)

        def factored(cubes: list[Cube]) -> Expression:
            parts = []
            while cubes:
                if not all(cubes):
                    return both([])
                shared = max(cubes[0], key=lambda bound: sum(bound in cube for cube in cubes))
                group = [
                    tuple(b for b in cube if b is not shared) for cube in cubes if shared in cube
                ]
                cubes = [cube for cube in cubes if shared not in cube]
                rest = [factored(group)]
                if len(group) == 1:
                    rest = [part for bound in group[0] for part in bound.parts(self.positive)]
                parts.append(both([*shared.parts(self.positive), *rest]))
            return either(parts)

        plain = all(bound.feature.boolean and bound.least for bound in self.bounds)
        if not self.positive and len(self.cubes) > 2 and plain:
            return ~replace(self, positive=True).expression()
        return factored(list(self.cubes))


def union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


def known_true(cube: Iterable[Bound]) -> int:
    return reduce(and_, [bound.true for bound in cube], -1)


def known_false(cube: Iterable[Bound]) -> int:
    return union([bound.false for bound in cube])
