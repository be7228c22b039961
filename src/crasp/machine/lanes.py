"""Running a generated loop on many words at once in NumPy. Each word has a lane of each array.

This needs no compilation. The words are sorted by length, and the lanes of those that end are cut
off. The loop is the one that Python runs, with the branch-free expressions that Numba gets.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from crasp.base.arrays import Array, Flags, Integers
from crasp.machine.loop import Loop

_STEPS = 64  # positions that are gathered at a time


def final_flags(loop: Loop, codes: Array, starts: Integers, ends: Integers) -> Flags:
    """The roots after each word, as (words, roots)."""
    found = np.empty((len(starts), len(loop.roots)), bool)
    for words, ending, _, values in _stretches(loop, codes, starts, ends):
        if ending < len(words):
            for root, value in enumerate(values):
                found[words[ending:], root] = value[ending:] if np.ndim(value) else value
    return found


def all_flags(loop: Loop, codes: Array, starts: Integers, ends: Integers) -> Flags:
    """The roots at each of the codes, as (roots, codes), from a loop for `every_position`."""
    found = np.zeros((len(loop.roots), len(codes)), bool)
    for words, _, positions, values in _stretches(loop, codes, starts, ends):
        firsts = starts[words]
        for place, value in enumerate(values):
            root, step = divmod(place, len(positions))
            found[root, positions[step] :][firsts] = value
    return found


def _stretches(
    loop: Loop, codes: Array, starts: Integers, ends: Integers
) -> Iterator[tuple[Integers, int, range, list[Any]]]:
    """For each stretch: the words that have it, how many go on, its positions, and the flags."""
    lengths = ends - starts
    longest = int(lengths.max())
    order = np.argsort((longest - lengths).astype(np.min_scalar_type(longest)), kind="stable")
    longer = len(order) - np.cumsum(np.bincount(lengths))  # than each length
    stops = {0, *np.flatnonzero(np.diff(longer, prepend=0)).tolist(), *range(0, longest, _STEPS)}
    narrow = np.min_scalar_type(-1 - loop.slope * max(longest, 1))
    state: list[Any] = [*loop.start[:2], *(np.zeros(len(order), narrow) for _ in loop.start[2:])]
    ring: list[Any] = [False] * loop.ring_size(longest)
    firsts, done = starts[order], 0
    for stop in sorted({*stops, longest}):
        positions, going = range(done, stop), int(longer[stop])
        rows = [codes[position:].take(firsts, mode="clip") for position in positions]
        flags: list[Any] = [False] * len(loop.roots) * (len(rows) if loop.every_position else 1)
        loop.lanes(rows, (len(rows),), None, state, ring, flags, None)
        yield order, going, positions, flags
        if going < len(order):
            order, firsts = order[:going], firsts[:going]
            for values in (state, ring):
                values[:] = [x[:going] if isinstance(x, np.ndarray) else x for x in values]
        done = stop
