"""Finding a short and shallow formula that is true at some moves and false at others.

This is two-level logic minimisation, done greedily. A cube is a conjunction of bounds on counters.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from crasp.base.arrays import Integers, flags_of
from crasp.synthesis.features import Bound, Cube, Feature, Formula, known_false, known_true, union

MANY = 3000  # moves, past which they are first told apart all together
_PAIRED = 24  # of the most telling bounds, every two and three are tried together
_TRIED = 12  # cubes that are widened and compared, for each move that is left to cover
_FEW_MOVES = 400  # up to which the negation is covered too


def cover(features: Sequence[Feature], on: int, off: int) -> Formula | None:
    """None if the features cannot tell the two sets apart. They are in order of depth."""
    options: list[Formula] = []
    for positive, (true, false) in ((True, (on, off)), (False, (off, on))):
        if positive or not options or true.bit_count() <= _FEW_MOVES:
            depth = _depth(features, true, false)
            if depth is not None:
                usable = [feature for feature in features if feature.depth <= depth]
                options.append(Formula(*_cubes(usable, true, false), positive))
    return min(options, key=lambda formula: formula.cost, default=None)


def separates(features: Sequence[Feature], on: int, off: int) -> bool:
    return _depth(features, on, off) is not None


def exact_kinds(features: Sequence[Feature], moves: Integers) -> Iterator[tuple[int, Integers]]:
    """For each feature that is exact at these moves: its depth, and their classes so far."""
    kinds = np.zeros(len(moves), np.int64)
    yield 0, kinds
    for feature in features:
        if ((values := feature.low[moves]) == feature.high[moves]).all():
            ranks = np.unique(values, return_inverse=True)[1]
            kinds = np.unique(kinds * len(moves) + ranks, return_inverse=True)[1]
            yield feature.depth, kinds


def _first(moves: int) -> int:
    return (moves & -moves).bit_length() - 1


def _depth(features: Sequence[Feature], on: int, off: int) -> int | None:
    if on.bit_count() > MANY:
        moves = np.flatnonzero(
            flags_of((on | off) & (1 << (size := len(features[0].low))) - 1, size)
        )
        wanted = flags_of(on, size)[moves]
        for depth, kinds in exact_kinds(features, moves):
            if not (on & off or np.isin(kinds[wanted], kinds[~wanted]).any()):
                return depth
    depth = 0
    while on:
        move, left, same = _first(on), off, -1
        for feature in features:
            if not left:
                break
            if (bound := feature.at(move)).false & left:
                left, same = left & ~bound.false, same & bound.true
                depth = max(depth, feature.depth)
        if left:
            return None
        on &= ~same
    return depth


def _cubes(
    features: Sequence[Feature], on: int, off: int
) -> tuple[tuple[Cube, ...], tuple[int, ...]]:
    cubes: list[Cube] = []
    left, needs = on, 0

    def merit(cube: Cube) -> tuple[int, ...]:
        more = union(bound.feature.needs for bound in cube) & ~needs
        awkward = sum(map(_awkward, cube))
        return -(known_true(cube) & left).bit_count(), more.bit_count(), len(cube), awkward

    while left:
        move = _first(left)
        bounds = [bound for feature in features if (bound := feature.at(move)).false & off]
        found = islice(_excluding(bounds, left, off, needs), _TRIED)
        cubes.append(min((_widened(cube, left, off) for cube in found), key=merit))
        left &= ~known_true(cubes[-1])
        needs |= union(bound.feature.needs for bound in cubes[-1])

    # A later cube may have made an earlier one needless.
    later = [0]
    for cube in reversed(cubes):
        later.append(later[-1] | known_true(cube))
    kept, examples, covered = [], [], 0
    for cube, rest in zip(cubes, reversed(later[:-1]), strict=True):
        if own := on & ~(covered | rest):
            kept.append(cube)
            examples.append(_first(own))
            covered |= known_true(cube)
    return tuple(kept), tuple(examples)


def _awkward(bound: Bound) -> bool:
    return bound.feature.strict or (bound.feature.boolean and not bound.least)


def _excluding(bounds: list[Bound], on: int, off: int, needs: int) -> Iterator[Cube]:
    """Sets of bounds that leave out all of `off`: greedy choices, and then the smallest sets."""
    bounds.sort(key=lambda bound: ((bound.feature.needs & ~needs).bit_count(), _awkward(bound)))
    for caution in (0, 1):
        cube, left = [], off
        while left:
            gains = [
                (b.false & left).bit_count() * (b.true & on).bit_count() ** caution for b in bounds
            ]
            cube.append(bounds[gains.index(max(gains))])
            left &= ~cube[-1].false
        yield tuple(cube)
    found: list[set[int]] = []
    for size in (1, 2, 3):
        pool = bounds if size == 1 else bounds[: _PAIRED // (size - 1)]
        for chosen in combinations(range(len(pool)), size):
            if not off & ~known_false(pool[k] for k in chosen) and not any(
                smaller.issubset(chosen) for smaller in found
            ):
                found.append(set(chosen))
                yield tuple(pool[k] for k in chosen)


def _widened(cube: Cube, on: int, off: int) -> Cube:
    """Drop the bounds that the others make needless, and move the rest as far out as they go."""
    bounds = sorted(cube, key=lambda bound: (bound.feature.depth, bound.feature.strict))
    for place in reversed(range(len(bounds))):
        feature, least, most, *_ = bounds[place]
        mine = off & ~known_false(bounds[:place] + bounds[place + 1 :])
        if not mine:
            del bounds[place]
        elif not feature.boolean:
            flags = flags_of(mine, len(feature.low))
            lows, highs = feature.low[flags], feature.high[flags]
            least = float(highs[highs < least].max(initial=-math.inf)) + 1
            most = float(lows[lows > most].min(initial=math.inf)) - 1
            tight, bounds[place] = bounds[place], feature.between(least, most)
            if tight.least == tight.most == 0 and not on & known_true(bounds) & ~tight.true:
                bounds[place] = tight  # "H = 0" says more than "H <= 0".
    return tuple(bounds)
