"""From a pattern to its minimal automaton, through Glushkov's positions and their subsets.

A position is one atom of the pattern with its repeats written out. A set of them is a bit mask.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from crasp.automata.automaton import Automaton, explore
from crasp.automata.pattern import Atom, Pattern, Repeat
from crasp.base.deadline import check_time
from crasp.base.errors import RegexError

MAX_POSITIONS = 20_000
_MAX_WORK = 5_000_000  # visits to a position, weighted by the size of the masks


class _Part(NamedTuple):
    """A subpattern. Its positions run from `start` to those of the next part."""

    start: int
    nullable: bool
    first: int
    last: int


def determinize(pattern: Pattern, symbols: tuple[str, ...]) -> Automaton:
    positions = _Positions()
    whole = positions.read(pattern)
    end = 1 << len(positions.atoms)
    positions.link(whole.last, end)

    places: dict[Atom, int] = {}
    for position, atom in enumerate(positions.atoms):
        places[atom] = places.get(atom, 0) | 1 << position
    literals = {atom.literal: mask for atom, mask in places.items()}
    classes = [(atom, mask) for atom, mask in places.items() if atom.literal is None]
    positions.spend(len(classes) * len(symbols) * 4)
    columns = [
        literals.get(symbol, 0) + sum(mask for atom, mask in classes if atom.matches(symbol))
        for symbol in symbols
    ]

    # A state is the set of positions that may come next.
    following = cache(positions.following)
    states, moves = explore(
        whole.first | end * whole.nullable,
        lambda state: [following(state & column) for column in columns],
    )
    return Automaton(symbols, moves, [state >= end for state in states]).minimal()


class _Positions:
    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self.follow: list[int] = []
        self.work = 0

    def read(self, pattern: Pattern) -> _Part:
        stack: list[_Part] = []
        for step in pattern.steps:
            here = len(self.atoms)
            if isinstance(step, Atom):
                self._reserve(1)
                self.atoms.append(step)
                self.follow.append(0)
                stack.append(_Part(here, False, 1 << here, 1 << here))
            elif isinstance(step, Repeat):
                stack.append(self._repeat(stack.pop(), step))
            elif step == "empty":
                stack.append(_Part(here, True, 0, 0))
            else:
                right, left = stack.pop(), stack.pop()
                stack.append(self._then(left, right) if step == "then" else _either(left, right))
        return stack.pop()

    def following(self, mask: int) -> int:
        result = 0
        for position in self._members(mask):
            result |= self.follow[position]
        return result

    def link(self, sources: int, targets: int) -> None:
        for position in self._members(sources if targets else 0):
            self.follow[position] |= targets

    def spend(self, work: int) -> None:
        check_time()
        self.work += work
        if self.work > _MAX_WORK:
            raise RegexError(
                f"the pattern's automaton takes more than the limit of {_MAX_WORK:,} steps to build"
            )

    def _members(self, mask: int) -> Iterator[int]:
        self.spend(mask.bit_count() * (1 + len(self.atoms) // 4000))
        while mask:
            position = mask.bit_length() - 1
            yield position
            mask ^= 1 << position

    def _reserve(self, more: int) -> None:
        if len(self.atoms) + more > MAX_POSITIONS:
            raise RegexError(
                f"with its repeats written out, the pattern passes the limit of "
                f"{MAX_POSITIONS:,} symbols"
            )

    def _then(self, left: _Part, right: _Part) -> _Part:
        if left.nullable and not left.first:  # the empty word, with which each branch starts
            return _Part(left.start, *right[1:])
        self.link(left.last, right.first)
        first = left.first | right.first * left.nullable
        last = right.last | left.last * right.nullable
        return _Part(left.start, left.nullable and right.nullable, first, last)

    def _repeat(self, part: _Part, repeat: Repeat) -> _Part:
        """x{1,3} is x(x(x)?)?, and a nullable x is its non-empty words from zero times on."""
        start, size = part.start, len(self.atoms) - part.start
        least = 0 if part.nullable else repeat.least
        copies = max(least, 1) if repeat.most is None else repeat.most
        result = _Part(start, True, 0, 0)
        if not size:
            return result
        if copies == 1:
            self.link(part.last, part.first * (repeat.most is None))
            return _Part(start, not least, part.first, part.last)
        self._reserve(size * (copies - 1))
        for shift in range(size, size * copies, size):
            self.atoms += self.atoms[start : start + size]
            self.follow += [mask << shift for mask in self.follow[start : start + size]]
        for number in reversed(range(copies)):
            copy = _Part(start, False, part.first << number * size, part.last << number * size)
            if repeat.most is None and number == copies - 1:
                self.link(copy.last, copy.first)
            result = self._then(copy, result)._replace(nullable=number >= least)
        return result


def _either(left: _Part, right: _Part) -> _Part:
    nullable = left.nullable or right.nullable
    return _Part(left.start, nullable, left.first | right.first, left.last | right.last)
