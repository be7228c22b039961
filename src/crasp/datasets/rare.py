"""Words with an answer that random words seldom have.

docs/guides/data.md says how they are found.
"""

from __future__ import annotations

import random
from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress

import numpy as np

from crasp.base.arrays import Integers
from crasp.base.collector import collector_paused
from crasp.datasets.graph import Explorer
from crasp.datasets.paths import PathCounts
from crasp.datasets.pumping import Pumps
from crasp.datasets.words import RandomWords
from crasp.states.system import System

_FULL_EFFORT = 600  # the length past which the states get less work, as they seldom suffice
_SEED_LENGTHS, _SEEDS = 12, 6  # and of each length
_TRIES = 4  # rounds of pumping that may fill hardly any of the missing lengths
_RESIZES = 30  # tries for each length that is still missing, in each of as many rounds
_RESIZING = 4_000_000  # work in a round, as symbols times the machine's operations
_MIXING = 25_000_000  # work on edits
_EDIT = 2000  # the cost of making one
_FEWEST_EDITS, _MOST_EDITS = 8, 300  # that are tried on each word
_RIGID = 300  # edits, after which a class that has taken none gets no more


class RareWords:
    """The `system`'s counterexamples are the words with the `answer`. Some programs have none.

    `lengths` are those of the wanted ones at which a word was found. Up to `complete`, the others
    have none, and the words are uniform. `effort` is a share of the usual time and memory.
    """

    def __init__(
        self,
        source: RandomWords,
        answer: object,
        system: System | None,
        wanted: Sequence[int],
        effort: float = 1,
    ) -> None:
        self._source, self._answer, longest = source, answer, max(wanted)
        self._random = random.Random(int(source.generator.integers(2**62)))
        self._paths: PathCounts | None = None
        self._examples: dict[int, Integers] = {}
        self._pumps: Pumps | None = None
        self._counted, self.complete, explorer = set[int](), 0, None
        if system is not None:
            with collector_paused():
                explorer = Explorer(system, longest)
                graph = explorer.graph(effort * max(min(_FULL_EFFORT / longest, 1), 1 / 3))
            self._paths = PathCounts(graph, system.groups, longest, effort)
            self._counted = set(filter(self._paths.has, range(1, longest + 1)))
            self.complete = self._paths.complete
        if beyond := [x for x in wanted if x > self.complete and x not in self._counted]:
            self._examples = source.skewed(longest).examples(answer)
            self._pump(beyond)
            if explorer and 20 * len(self._found(wanted, self.complete)) < len(beyond):
                with collector_paused():
                    self._examples |= {len(x): np.array(x) for x in explorer.far_off(effort / 2)}
                self._pump(beyond)
            self._resize(beyond)
        self.lengths = self._found(wanted, 0)

    def draw(self, lengths: Integers) -> list[Integers]:
        by_paths = np.isin(lengths, list(self._counted))
        words = self._from_paths(lengths[by_paths])
        others = lengths[~by_paths].tolist()
        pumped = self._pumped(others, two=True)
        words += [pumped.get(k, self._examples[length]) for k, length in enumerate(others)]
        uniform = [word for word in words if len(word) <= self.complete]
        return uniform + self._mixed([word for word in words if len(word) > self.complete])

    def _found(self, lengths: Sequence[int], above: int) -> list[int]:
        return [x for x in lengths if x > above and (x in self._counted or x in self._examples)]

    def _judge(self, words: Sequence[Integers]) -> list[bool]:
        return [answer == self._answer for answer in self._source.answers(words)]

    def _from_paths(self, lengths: Integers) -> list[Integers]:
        return self._paths.draw(lengths, self._source.generator) if self._paths else []

    def _pump(self, lengths: Sequence[int]) -> None:
        counted = np.array(sorted(self._counted)[:_SEED_LENGTHS], np.int64)
        seeds = self._from_paths(counted.repeat(_SEEDS))
        seeds += [self._examples[x] for x in sorted(self._examples)[:_SEED_LENGTHS]]
        symbols = range(len(self._source.symbols))
        some = self._random.sample(symbols, min(len(symbols), 12))
        self._pumps = Pumps([tuple(x.tolist()) for x in seeds], some, self._judge, self._random)
        failures = 0
        while failures < _TRIES:
            missing = [length for length in lengths if length not in self._examples]
            found = {len(x): x for x in self._pumped(missing, two=False).values()}
            self._examples |= found
            failures += 20 * len(found) <= len(missing)

    def _resize(self, lengths: Sequence[int]) -> None:
        """For the shortest missing lengths, a stretch of a near word is cut out or said twice."""
        chance, operations = self._random, self._source.cost
        for _ in range(_TRIES if self._examples else 0):
            known, tried, room = sorted(self._examples), [], _RESIZING
            for length in [x for x in lengths if x not in self._examples] * _RESIZES:
                if (room := room - length * operations - _EDIT) < 0:
                    break
                near = bisect_left(known, length) + chance.randint(-2, 1)
                word = self._examples[known[min(max(near, 0), len(known) - 1)]]
                if 2 * len(word) >= length:
                    more = length - len(word)
                    end = chance.randint(max(more, 0), min(len(word), length))
                    tried.append(np.concatenate([word[:end], word[end - more :]]))
            self._examples |= {len(x): x for x in compress(tried, self._judge(tried))}

    def _pumped(self, lengths: Sequence[int], two: bool) -> dict[int, Integers]:
        """By their index, the words that turn out to be in the class."""
        tried = (self._pumps.word(length, two) for length in lengths) if self._pumps else ()
        words = {k: word for k, word in enumerate(tried) if word is not None}
        known = {
            k: x for k, x in words.items() if np.array_equal(x, self._examples.get(len(x), ()))
        }
        new = {k: word for k, word in words.items() if k not in known}
        return known | dict(compress(new.items(), self._judge(list(new.values()))))

    def _mixed(self, words: list[Integers]) -> list[Integers]:
        """Each word takes the random edits that keep it in the class."""
        cost = sum(map(len, words)) * self._source.cost + _EDIT * len(words)
        changes = 0
        for done in range(min(max(_MIXING // max(cost, 1), _FEWEST_EDITS), _MOST_EDITS)):
            if not changes and done * len(words) >= _RIGID:
                break
            # The shortest words are the cheapest on which to see whether any edit is taken.
            some = range(len(words)) if changes else np.argsort(list(map(len, words)))[:_RIGID]
            edited = {
                k: x for k in some if not np.array_equal(x := self._edited(words[k]), words[k])
            }
            for index, word in compress(edited.items(), self._judge(list(edited.values()))):
                words[index], changes = word, changes + 1
        return words

    def _edited(self, word: Integers) -> Integers:
        """A stretch of any size is shuffled, swapped with another, or drawn from some symbols."""
        chance, symbols, word = self._random, len(self._source.symbols), word.copy()
        size = chance.choice([int(len(word) ** chance.random()), chance.randint(1, len(word))])
        start, other = (chance.randint(0, len(word) - size) for _ in range(2))
        stretch, kind = word[start : start + size], chance.random()
        if kind < 0.3:
            self._source.generator.shuffle(stretch)
        elif kind < 0.5:
            stretch[:], word[other : other + size] = (
                word[other : other + size].copy(),
                stretch.copy(),
            )
        else:
            some = np.array(chance.sample(range(symbols), chance.randint(1, symbols)))
            stretch[:] = some[(self._source.generator.random(size) * len(some)).astype(np.intp)]
        return word
