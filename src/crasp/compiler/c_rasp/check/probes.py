"""The words on which a C-RASP model is checked, with the interpreter's values on them.

Short words and runs come first. A comparison that they do not take through its threshold, such as
`#Q_a = 1000`, then gets a word of its own: a walk that keeps appending whichever block of symbols
brings the compared count nearest to the value that has not been seen.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np

from crasp.base.alphabet import Alphabet
from crasp.base.arrays import Array
from crasp.machine import operations as m
from crasp.machine.interpreter import Interpreter
from crasp.machine.loop import Loop, initial_values
from crasp.machine.matching import Matcher

CodeList = list[int]

_EXHAUSTIVE_WORDS = 256
_LONGEST = 64
_BLOCKS, _STRIDE = 24, 6  # that a walk tries at each move, and the repeats that it judges them by
_MOVES = 12
_WALKS = 3  # positions of walks for each of short words
_TAIL = 12  # random symbols after a walk, which vary the count about its threshold
_EFFORT = 3  # symbols that are tried for each that is kept
_CALL = 8  # the cost of running the interpreter, in symbols


class Probes(NamedTuple):
    """Words, and each operation's value at BOS and at each symbol of each word, end to end."""

    words: list[CodeList]
    values: dict[int, Array]


def probes(
    machine: m.Machine,
    roots: Sequence[int],
    alphabet: Alphabet,
    positions: int,
    longest: int,
    given: Sequence[CodeList] = (),
) -> Probes:
    """The given words, about so many positions of short ones, and walks up to `longest` symbols.

    The values are those of the roots, and of the counts that they compare.
    """
    tests = [x for k in roots if isinstance(x := machine.operations[k], m.Positive | m.Zero)]
    generator, words = random.Random(0), list(given)
    left, symbols = positions, alphabet.other + (not alphabet.declared)
    for word in _short_words(symbols, generator):
        words.append(word[:longest])
        if (left := left - len(word) - 1) <= 0:
            break
    roots = sorted({*roots, *(test.operand for test in tests)})
    interpreter = Interpreter(Loop(machine, roots, every_position=True), alphabet)
    at_bos, numeric = np.array(initial_values(machine, roots), object), interpreter.loop.numeric

    def record(words: list[CodeList]) -> dict[int, Array]:
        starts = list(accumulate(map(len, words[:-1]), initial=0))
        tables = (
            np.insert(table, starts, at_bos[np.equal(numeric, counts), None], axis=1)
            for counts, table in enumerate(interpreter.record_encoded(words))
        )
        return dict(zip(roots, interpreter.rows(*tables), strict=True))

    values = record(words)
    goals: dict[int, list[int]] = {}
    for test in tests:
        edge = (0, 1) if isinstance(test, m.Positive) else (0, 1, -1)
        if missing := [x for x in edge if not (values[test.operand] == x).any()]:
            goals[test.operand] = max(missing, goals.get(test.operand, []), key=len)
    room = min(_WALKS * positions, longest - _TAIL)
    if not goals or not (walks := _Walker(machine, goals, alphabet, generator, room).run()):
        return Probes(words, values)
    walks = [walk[:longest] for walk in walks]
    further = record(walks)
    return Probes(words + walks, {k: np.concatenate([values[k], further[k]]) for k in values})


def first_claims(claims: Array) -> Array:
    """Rows of claims to a label, with only the first that holds left on at each position."""
    first: Array = (claims != 0) & (np.cumsum(claims != 0, axis=0) == 1)
    return first


def _short_words(size: int, generator: random.Random) -> Iterator[CodeList]:
    """All the words of one length, mixed with words made of runs. Never ends."""
    length = max(n for n in range(12) if size**n <= _EXHAUSTIVE_WORDS)
    exhaustive = [list(word) for word in product(range(size), repeat=length)]
    generator.shuffle(exhaustive)
    while True:
        word: CodeList = []
        order = sorted(generator.choices(range(size), k=min(size, 8)))
        run = generator.choice([1, 2, 3, 5, 9, 20])
        while len(word) < _LONGEST:
            for code in order if generator.random() < 0.5 else [generator.randrange(size)]:
                word += [code] * generator.choice([run, run, 1, run + 1])
        yield word[:_LONGEST]
        yield from exhaustive[-8:]
        del exhaustive[-8:]


class _Place(NamedTuple):
    """Where a walk is: its word, the interpreter's state, and the compared counts."""

    word: CodeList
    state: list[int]
    ring: bytearray
    matcher: Matcher | None
    counts: list[int]


class _Walker:
    def __init__(
        self,
        machine: m.Machine,
        goals: dict[int, list[int]],
        alphabet: Alphabet,
        generator: random.Random,
        positions: int,
    ) -> None:
        self.goals, self.generator, self.alphabet = list(goals.values()), generator, alphabet
        self.symbols = symbols = alphabet.other + (not alphabet.declared)
        self.loop = Loop(machine, list(goals), every_position=False)
        self.room, self.work = positions, _EFFORT * max(positions, 2000)
        tests = (machine.operations[index] for index in self.loop.needed)
        codes = sorted({symbols - 1, *(x.code for x in tests if isinstance(x, m.Test))})
        codes = generator.sample(codes, min(len(codes), _BLOCKS // 2))
        pairs = [[a, b] for a in codes for b in codes if a != b]
        self.blocks = ([[code] for code in codes] + pairs)[:_BLOCKS]
        ring = bytearray(self.loop.ring_size(positions))
        self.start = self._after(_Place([], self.loop.start, ring, self.loop.matcher(), []), [])

    def run(self) -> list[CodeList]:
        """A walk goes on from the last one if it can, as a count may move only past a threshold."""
        walks = [self.start]
        for row, values in enumerate(self.goals):
            for value in values:
                if self.work <= 0:
                    break
                if found := self._reach(walks[-1], row, value):
                    self.room -= len(found.word) - len(walks[-1].word)
                    walks[-1] = found
                elif walks[-1].word and (found := self._reach(self.start, row, value)):
                    self.room -= len(found.word)
                    walks.append(found)
        symbols = range(self.symbols)
        return [x.word + self.generator.choices(symbols, k=_TAIL) for x in walks if x.word]

    def _reach(self, place: _Place, row: int, value: int) -> _Place | None:
        longest = len(place.word) + self.room
        for _ in range(_MOVES):
            if not (gap := value - place.counts[row]):
                return place
            moves = []
            for block in self.blocks:
                once = self._after(place, block).counts[row] - place.counts[row]
                pace = self._after(place, block * _STRIDE).counts[row] - place.counts[row]
                moves.append((abs(gap - once), len(block), block))
                if pace * gap > 0 and (repeats := gap * _STRIDE // pace):
                    left = abs(gap - pace * repeats // _STRIDE)
                    if len(place.word) + len(block) * repeats <= longest:
                        moves.append((left, len(block) * repeats, block * repeats))
            left, _, symbols = min(moves)
            if left >= abs(gap) or self.work <= 0:
                return None
            place = self._after(place, symbols)._replace(word=place.word + symbols)
        return None

    def _after(self, place: _Place, symbols: CodeList) -> _Place:
        self.work -= len(symbols) + _CALL
        matcher = place.matcher and place.matcher.copy()
        moved = _Place(place.word, place.state[:], place.ring[:], matcher, [0] * len(self.goals))
        tokens = self.alphabet.decode(symbols) if matcher else ()
        self.loop.run(symbols, moved.state, moved.ring, moved.counts, matcher, tokens)
        return moved
