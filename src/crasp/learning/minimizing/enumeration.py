"""Every formula in the core operations, by size, with one kept for each behaviour on some words.

If none of some size has the program's verdicts on those words, then none equals the program. So a
search that finds nothing is a proof, though it sees only a few words.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from crasp.base.arrays import Array, hashed
from crasp.base.deadline import check_time
from crasp.language.names import subscripted
from crasp.learning.minimizing.judge import Word, answers
from crasp.program import Program
from crasp.program import expressions as e
from crasp.program.builder import Builder

_CHUNK = 1 << 21  # values at a time
_MERGING = 1e-8  # seconds for a byte, at most
_MATCHES = 4
TRUTH, NUMBER = "truth", "number"


class TooMany(Exception):
    """The next size would pass the limit."""


class _Rule(NamedTuple):
    result: str
    operands: tuple[str, ...]
    values: Callable[..., Array]
    expression: Callable[..., Any]
    commutes: bool = False


class _Level(NamedTuple):
    """The formulas of one type and size. An origin is a rule, its operands' sizes and indices."""

    rows: Array
    origins: Array


class Enumeration:
    """A column is a prefix of a word. No size may take over `most` values to make."""

    def __init__(self, program: Program, words: Sequence[Word], most: int) -> None:
        self._symbols, self._most = program.alphabet, most
        prefixes = sorted({word[:k] for word in words for k in range(len(word) + 1)} | {()})
        prefixes.sort(key=len)
        prefixes += [()] * (-len(prefixes) % 8)  # so that a row's bytes can be hashed
        numbers = {prefix: k for k, prefix in reversed(list(enumerate(prefixes)))}
        self._parents = np.array([numbers[prefix[:-1]] for prefix in prefixes])
        lengths = np.array([len(prefix) for prefix in prefixes])
        self._by_length = [np.flatnonzero(lengths == k) for k in range(1, lengths.max() + 1)]
        self._goal = np.array([row[-1] for row in answers(program, prefixes)])
        self._dtype = np.int8 if lengths.max() <= 12 else np.int16
        tests = [[prefix[-1:] == (x,) for prefix in prefixes] for x in self._symbols]
        leaves = {TRUTH: [*tests, [True] * len(prefixes)], NUMBER: [[1] * len(prefixes)]}
        self._levels = {
            (kind, 1): _Level(
                np.array(rows, bool if kind == TRUTH else self._dtype), np.zeros(0, int)
            )
            for kind, rows in leaves.items()
        }
        self._seen = {kind: np.sort(hashed(self._levels[kind, 1].rows)) for kind in leaves}
        self._rules = [
            _Rule(TRUTH, (NUMBER, NUMBER), np.less_equal, operator.le),
            _Rule(TRUTH, (TRUTH, TRUTH), np.logical_and, operator.and_, True),
            _Rule(TRUTH, (TRUTH,), np.logical_not, operator.invert),
            _Rule(NUMBER, (TRUTH,), self._counted, e.count),
            _Rule(NUMBER, (NUMBER, NUMBER), np.add, operator.add, True),
            _Rule(NUMBER, (NUMBER, NUMBER), np.subtract, operator.sub),
            _Rule(NUMBER, (NUMBER, NUMBER), np.minimum, e.minimum, True),
            _Rule(NUMBER, (NUMBER, NUMBER), np.maximum, e.maximum, True),
            _Rule(NUMBER, (TRUTH, NUMBER, NUMBER), np.where, e.where),
        ]

    def matches(self, size: int) -> list[Program]:
        """A few programs with the right verdicts and a formula of this size. Go up from 1."""
        if size == 1:
            right = (self._levels[TRUTH, 1].rows == self._goal).all(axis=1)
            return [self._program((-1, 1, int(k))) for k in np.flatnonzero(right)]
        if size > 3:
            self._grow(NUMBER, size - 2)
        return [self._program(tuple(x)) for x in self._grow(TRUTH, size)[:_MATCHES]]

    def _counted(self, flags: Array) -> Array:
        counts = np.zeros(flags.shape[::-1], self._dtype)
        for columns in self._by_length:
            counts[columns] = counts[self._parents[columns]] + flags.T[columns]
        return np.ascontiguousarray(counts.T)

    def _ways(self, kind: str, size: int) -> Iterator[tuple[int, tuple[int, ...], list[Array]]]:
        for number, rule in enumerate(self._rules):
            for sizes in product(range(1, size), repeat=len(rule.operands)):
                is_new = not rule.commutes or sizes[0] <= sizes[1]
                if rule.result == kind and sum(sizes) == size - 1 and is_new:
                    keys = zip(rule.operands, sizes, strict=True)
                    yield number, sizes, [self._levels[key].rows for key in keys]

    def _grow(self, kind: str, size: int) -> list[list[int]]:
        """It gives the origins of those that have the right verdicts."""
        ways, width = list(self._ways(kind, size)), len(self._goal)
        if sum(prod(map(len, operands)) for *_, operands in ways) * width > self._most:
            raise TooMany
        if size > 2 * np.iinfo(self._dtype).max // (len(self._by_length) + 1):
            raise TooMany  # A sum could overflow.
        parts, right = (
            [(self._levels[kind, 1].rows[:0], np.zeros((0, 7), int), self._seen[kind][:0])],
            [],
        )
        for number, sizes, operands in ways:
            shape, step = tuple(map(len, operands)), max(_CHUNK // width, 1)
            for start in range(0, prod(shape), step):
                check_time()
                indices = np.unravel_index(np.arange(start, min(start + step, prod(shape))), shape)
                rows = self._rules[number].values(*map(operator.getitem, operands, indices))
                keys, firsts = np.unique(hashed(rows), return_index=True)
                fresh = ~_are_in(keys, self._seen[kind])
                origins = np.zeros((len(rows), 7), np.int32)
                origins[:, 0], origins[:, 1 : 2 * len(sizes) : 2] = number, sizes
                origins[:, 2 : 2 * len(sizes) + 1 : 2] = np.transpose(indices)
                parts.append((rows[firsts[fresh]], origins[firsts[fresh]], keys[fresh]))
                if kind == TRUTH:
                    right += origins[(rows == self._goal).all(axis=1)][:1].tolist()
        check_time(_MERGING * sum(part[0].nbytes for part in parts))
        rows, origins, keys = map(np.concatenate, zip(*parts, strict=True))
        keys, firsts = np.unique(keys, return_index=True)
        self._levels[kind, size] = _Level(rows[np.sort(firsts)], origins[np.sort(firsts)])
        self._seen[kind] = np.concatenate([self._seen[kind], keys])
        self._seen[kind].sort()
        return right

    def _program(self, origin: tuple[int, ...]) -> Program:
        builder, names = Builder(self._symbols or None), list[str]()

        @cache
        def part(kind: str, size: int, index: int) -> e.Expression:
            if size > 1:
                return whole(*self._levels[kind, size].origins[index].tolist())
            leaves: list[e.Operand] = [*self._symbols, True] if kind == TRUTH else [1]
            return e.as_expression(leaves[index])

        def whole(number: int, *rest: int) -> e.Expression:
            if number < 0:
                return part(TRUTH, *rest)
            rule = self._rules[number]
            found: e.Expression = rule.expression(*map(part, rule.operands, rest[::2], rest[1::2]))
            if rule.expression is not e.count:
                return found
            if rest[0] == 1:
                simple = [*(subscripted("C", x) for x in self._symbols), "length"]
                return builder.define(simple[rest[1]], found)
            names.append(f"N_{len(names) + 1}")
            return builder.define(names[-1], found)

        builder.define("Y", whole(*origin))
        return builder.build()


def _are_in(keys: Array, known: Array) -> Array:
    """`known` is sorted."""
    return np.asarray(known.take(np.searchsorted(known, keys), mode="clip") == keys)
