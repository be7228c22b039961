"""Which symbols may follow a prefix: those with which some word of the language goes on."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import count

import numpy as np

from crasp.automata.automaton import Automaton, explore
from crasp.base.arrays import Flags, Integers
from crasp.base.errors import CraspError
from crasp.base.graphs import reachable
from crasp.base.text import shortened
from crasp.datasets.graph import Explorer
from crasp.datasets.words import AutomatonWords, ProgramWords, RandomWords, visited
from crasp.states.abstraction import StateAbstraction
from crasp.states.system import System

# For each word, a row for each prefix, and a column for each symbol and then the end
Futures = Callable[[Sequence[Integers]], list[Flags]]

_MOVES = 100_000  # that one search for an accepted word may take
_ENDLESS = 10**9  # symbols
_EFFORT = 0.3  # on finding whether a program has finitely many states
_DEAD, _START = 0, 1


def futures_of(words: RandomWords) -> Futures:
    if isinstance(words, AutomatonWords):
        table = next_table(words.automaton)
        return lambda some: [table[visited(words.automaton, word)] for word in some]
    if not isinstance(words, ProgramWords) or words.labels:
        raise CraspError("next symbols are for languages, and not for labels or RASP's values")
    if words.program.is_generator:
        return partial(_generated, words)
    if (system := words.system(True)) is None:
        raise CraspError("next symbols need a smaller alphabet, as the program matches tokens")
    search = _Search(words, system)
    return lambda some: list(map(search.rows, some))


def next_table(automaton: Automaton) -> Flags:
    """The row of each state."""
    sources = defaultdict(set)
    for state, row in enumerate(automaton.moves):
        for target in row:
            sources[target].add(state)
    live = np.zeros(len(automaton.moves), bool)
    live[reachable(np.flatnonzero(automaton.accepting).tolist(), sources.__getitem__)] = True
    return np.column_stack([live[np.array(automaton.moves)], automaton.accepting])


def automaton_of(words: RandomWords) -> Automaton | None:
    """The language's minimal automaton. A program has one if its merged states are few."""
    if isinstance(words, AutomatonWords):
        return words.automaton
    if words.labels or (system := words.system(True)) is None:
        return None
    graph = Explorer(system, _ENDLESS).graph(_EFFORT)
    if graph.complete < _ENDLESS:
        return None
    columns = _columns(system)
    moves, hits = graph.moves[:, columns].tolist(), graph.hits[:, columns].tolist()
    start = (_START, words.answers([np.zeros(0, np.int64)])[0])
    states, found = explore(start, lambda x: zip(moves[x[0]], hits[x[0]], strict=True))
    return Automaton(words.symbols, found, [accepted for _, accepted in states]).minimal()


def prompted(words: ProgramWords, some: Sequence[Integers]) -> list[Flags]:
    """A generator's Next_ lines, whether or not it could have produced the prefix."""
    program = words.program
    places = [program.encoding.codes.get(symbol) for symbol in words.encoding.symbols]
    known = np.array([place is not None for place in places] + [True])
    columns = [place or 0 for place in places] + [len(program.alphabet)]
    return [rows[:, columns] & known for rows in program.allowed_all(words.texts(some))]


def _generated(words: ProgramWords, some: Sequence[Integers]) -> list[Flags]:
    """Nothing follows a symbol that was not allowed."""
    found = [rows[:, [*range(len(words.symbols)), -1]] for rows in prompted(words, some)]
    for word, rows in zip(some, found, strict=True):
        rows[1:] &= np.logical_and.accumulate(rows[np.arange(len(word)), word])[:, None]
    return found


def _columns(system: System) -> list[int]:
    """The group of each symbol."""
    pairs = ((code, number) for number, group in enumerate(system.groups) for code in group)
    return [number for _, number in sorted(pairs)]


class _Search:
    """A recogniser's merged states, built as they are met.

    A state is live if a non-empty word leads from it to acceptance. That is undecidable in general,
    so a search settles it or the prefix is refused.
    """

    def __init__(self, words: RandomWords, system: System) -> None:
        self._words, self._system, self._columns = words, system, _columns(system)
        self._abstraction = StateAbstraction(system)
        self._numbers: dict[Hashable, int] = {None: _DEAD}
        self._states, self._live = [system.start] * 2, {_DEAD: False}
        self._moves = {_DEAD: [(_DEAD, False)] * len(system.codes)}
        self._rows: dict[int, list[bool]] = {}
        self._empty = words.answers([np.zeros(0, np.int64)])[0]

    def rows(self, word: Integers) -> Flags:
        node, rows, ends = _START, [], [self._empty]
        for length, code in enumerate([*word.tolist(), None]):
            if node not in self._rows:
                moves = self._moves_of(node)
                open_ = [hit or self._is_live(x, word[:length]) for x, hit in moves]
                self._rows[node] = [open_[column] for column in self._columns]
            rows.append(self._rows[node])
            if code is not None:
                node, hit = self._moves[node][self._columns[code]]
                ends.append(hit)
        return np.column_stack([rows, ends])

    def _moves_of(self, node: int) -> list[tuple[int, bool]]:
        if node not in self._moves:
            self._moves[node] = []
            for code in self._system.codes:
                state = self._system.step(self._states[node], code)
                number = self._numbers.setdefault(self._abstraction.key(state), len(self._states))
                self._states += [state] * (number == len(self._states))
                self._moves[node].append((number, bool(state.bad)))
        return self._moves[node]

    def _is_live(self, start: int, prefix: Integers) -> bool:
        """The states that are nearest to a threshold take turns with those nearest to the start."""
        if start in self._live:
            return self._live[start]
        parents: dict[int, int | None] = {start: None}
        heaps, order, done = ([(0, 0, start)], [(0, 0, start)]), count(1), set[int]()
        for turn in range(2 * _MOVES // len(self._system.codes)):
            if len(done) == len(parents):
                self._live |= dict.fromkeys(parents, False)
                return False
            if (node := heapq.heappop(heaps[turn % 2])[-1]) in done:
                continue
            done.add(node)
            for target, hit in self._moves_of(node):
                if hit or self._live.get(target):
                    path = reachable([node], lambda x: filter(None, [parents[x]]))
                    self._live |= dict.fromkeys(path, True)
                    return True
                if target not in parents and target not in self._live:
                    parents[target], age = node, next(order)
                    distance = self._abstraction.nearness(self._states[target])[1]
                    heapq.heappush(heaps[0], (distance, age, target))
                    heapq.heappush(heaps[1], (0, age, target))
        shown = shortened(repr(self._words.texts([prefix])[0]))
        raise CraspError(
            f"it could not be decided which symbols may follow {shown}; write the language as a "
            "generator, whose Next_ lines say so"
        )
