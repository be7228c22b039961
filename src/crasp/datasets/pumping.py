"""Long words of a class from short ones, by repeating what can be put in and stay in the class.

`abc` and `aabbcc` suggest putting in an a, a b and a c together, any number of times. That is only
a guess, so whoever uses these words judges each.
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, groupby, islice

import numpy as np

from crasp.base.arrays import Integers

Word = tuple[int, ...]
Pump = tuple[tuple[int, Word], ...]  # places in a word, and what is put in at each
Judge = Callable[[Sequence[Integers]], list[bool]]

_TRIED = 60_000  # symbols of words with which pumps are tried
_RUNS = 5  # of a word, up to which every set of them is tried


class Pumps:
    def __init__(
        self, seeds: Sequence[Word], symbols: Sequence[int], judge: Judge, generator: random.Random
    ) -> None:
        self._generator = generator
        guesses, room = list[tuple[Word, Pump]](), _TRIED
        for base, pump in dict.fromkeys(_guesses(sorted(set(seeds), key=_order), symbols)):
            if (room := room - len(base) - 10) < 0 and len(guesses) > 100:
                break
            guesses.append((base, pump))
        for times in (2, 7, 40):
            holds = judge([_pumped(base, [(pump, times)]) for base, pump in guesses])
            guesses = [guess for guess, kept in zip(guesses, holds, strict=True) if kept]
        self._of_base: dict[Word, list[Pump]] = defaultdict(list)
        self._by_size: dict[int, dict[int, list[tuple[Word, Pump]]]] = defaultdict(dict)
        for base, pump in guesses:
            self._of_base[base].append(pump)
            residues = self._by_size[_size(pump)]
            residues.setdefault(len(base) % _size(pump), []).append((base, pump))

    def word(self, length: int, two: bool) -> Integers | None:
        """One that may be in the class. With `two`, the length is shared with a second pump."""
        fitting = (residues.get(length % size, ()) for size, residues in self._by_size.items())
        choices = [self._generator.choice(found) for found in fitting if found]
        if not (choices := [(base, pump) for base, pump in choices if len(base) <= length]):
            return None
        base, pump = self._generator.choice(choices)
        other, left = self._generator.choice(self._of_base[base]), length - len(base)
        unit = math.lcm(_size(pump), _size(other))
        share = unit * self._generator.randint(0, left // unit) * two
        return _pumped(
            base, [(pump, (left - share) // _size(pump)), (other, share // _size(other))]
        )


def _order(word: Word) -> tuple[int, Word]:
    return len(word), word


def _size(pump: Pump) -> int:
    return sum(len(piece) for _, piece in pump)


def _pumped(base: Word, uses: Sequence[tuple[Pump, int]]) -> Integers:
    parts, done = [], 0
    for place, piece, times in sorted((*x, times) for pump, times in uses for x in pump):
        parts += [np.array(base[done:place], np.int64), np.tile(piece, times)]
        done = place
    return np.concatenate([*parts, np.array(base[done:], np.int64)])


def _guesses(seeds: Sequence[Word], symbols: Sequence[int]) -> Iterator[tuple[Word, Pump]]:
    """What another seed has more, more of some runs, or one more symbol. The seeds take turns."""

    def of(number: int, base: Word) -> Iterator[Pump]:
        longer = (other for other in seeds[number + 1 :] if len(other) > len(base))
        yield from filter(None, (_difference(base, other) for other in islice(longer, 16)))
        starts = [0, *(len(list(run)) for _, run in groupby(base))]
        runs = [(place, base[place : place + 1]) for place in np.cumsum(starts)[:-1].tolist()]
        for size in range(1, len(runs) + 1 if len(runs) <= _RUNS else 0):
            yield from combinations(runs, size)
        for place in dict.fromkeys([0, len(base) // 2, len(base)]):
            yield from (((place, (symbol,)),) for symbol in symbols)

    each = [(base, of(number, base)) for number, base in enumerate(seeds)]
    while found := [(base, pump) for base, pumps in each for pump in islice(pumps, 8)]:
        yield from found


def _difference(short: Word, long: Word) -> Pump:
    """What turns the first into the second, or nothing if it is not a subsequence of that."""
    pieces, place = defaultdict[int, list[int]](list), 0
    for code in long:
        if place < len(short) and code == short[place]:
            place += 1
        else:
            pieces[place].append(code)
    return tuple((k, tuple(piece)) for k, piece in pieces.items()) if place == len(short) else ()
