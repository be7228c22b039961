"""A small automaton from labelled words, by merging the states of the accepted words' tree.

As in RPNI, no merge may accept a rejected word. As in ALERGIA, none may join a state that often
has some next symbol with one that many words pass through and that never has it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf, log2

import numpy as np

from crasp.automata.automaton import Automaton
from crasp.base.deadline import check_time

Word = tuple[int, ...]
MAX_STATES = 24
_SURPRISES = 3, 6, 12, 30, inf  # bits, by which a merge may be unlikely


def likeliest(
    symbols: tuple[str, ...], accepted: Mapping[Word, int], rejected: Sequence[Word]
) -> Automaton | None:
    """`accepted` says how often each word was given."""
    found = (_Tree(len(symbols), accepted).merged(rejected, x, symbols) for x in _SURPRISES)
    automata = [x for x in found if x is not None]
    return min(automata, key=lambda x: bits(x) + _bits_of_words(x, accepted), default=None)


def bits(automaton: Automaton) -> float:
    """To write down its moves, but for those to a state that accepts nothing."""
    moves, accepting = automaton.moves, automaton.accepting
    live = {k for k, row in enumerate(moves) if accepting[k] or set(row) != {k}}
    used = sum(target in live for row in moves for target in row)
    return len(live) * (len(automaton.symbols) + 1) + used * log2(len(live) + 1)


def _bits_of_words(automaton: Automaton, accepted: Mapping[Word, int]) -> float:
    """To pick each word's length, and then the word, from those that it accepts."""
    moves, paths = np.array(automaton.moves), np.array(automaton.accepting, float)
    sizes = []
    for _ in range(max(map(len, accepted)) + 1):
        sizes.append(paths[0])
        paths = paths[moves].sum(axis=1)
    lengths = np.count_nonzero(sizes)
    return sum(times * log2(lengths * sizes[len(word)]) for word, times in accepted.items())


class _Tree:
    """A node has a move and a count for each symbol, and a last count of the words that end."""

    def __init__(self, symbols: int, accepted: Mapping[Word, int]) -> None:
        self._moves, self._counts = [[-1] * symbols], [[0] * (symbols + 1)]
        # Near the greatest length, a symbol may be missing only because no word could end in time.
        self._is_cut_off, longest = [False], max(map(len, accepted))
        for word, times in accepted.items():
            node = 0
            for depth, code in enumerate(word, start=1):
                if self._moves[node][code] < 0:
                    self._is_cut_off.append(depth > 0.8 * longest > 6)
                    self._moves[node][code] = len(self._moves)
                    self._moves.append([-1] * symbols)
                    self._counts.append([0] * (symbols + 1))
                self._counts[node][code] += times
                node = self._moves[node][code]
            self._counts[node][-1] += times
        self._undo: list[tuple[int, list[int], list[int]]] = []

    def merged(
        self, rejected: Sequence[Word], surprise: float, symbols: tuple[str, ...]
    ) -> Automaton | None:
        moves, counts, states = self._moves, self._counts, [0]
        while edges := [
            (counts[state][code], -state, code)
            for state in states
            for code, target in enumerate(moves[state])
            if target >= 0 and target not in states
        ]:
            check_time()
            _, parent, code = max(edges)
            overlaps = {}
            for state in states:
                overlaps[state] = self._fold(-parent, code, state, surprise)
                self._restore()
            for state in sorted((x for x in states if overlaps[x]), key=lambda x: -overlaps[x]):
                self._fold(-parent, code, state, surprise)
                if not any(map(self._accepts, rejected)):
                    self._undo.clear()
                    break
                self._restore()
            else:
                states.append(moves[-parent][code])
                if len(states) > MAX_STATES:
                    return None
        sink = len(states)
        rows = [[states.index(x) if x >= 0 else sink for x in moves[state]] for state in states]
        accepting = [counts[state][-1] > 0 for state in states]
        return Automaton(symbols, [*rows, [sink] * len(symbols)], [*accepting, False]).minimal()

    def _fold(self, parent: int, code: int, state: int, surprise: float) -> int:
        """Send a move to the state, with its subtree. It gives how alike they are, or 0."""
        moves, counts = self._moves, self._counts
        pairs, overlap = [(state, moves[parent][code])], 1
        self._keep(parent)
        moves[parent][code] = state
        while pairs:
            kept, gone = pairs.pop()
            self._keep(kept)
            own, other = counts[kept], counts[gone]
            totals = sum(own), sum(other)
            for k, (a, b) in enumerate(zip(own, other, strict=True)):
                if a and b:
                    overlap += min(a, b)
                elif (b or (a and not self._is_cut_off[gone])) and (
                    -totals[a > 0] * log2(1 - (a + b) / sum(totals)) > surprise
                ):
                    return 0
                own[k] += b
            for k, target in enumerate(moves[gone]):
                if target >= 0 and moves[kept][k] >= 0:
                    pairs.append((moves[kept][k], target))
                elif target >= 0:
                    moves[kept][k] = target
        return overlap

    def _keep(self, node: int) -> None:
        self._undo.append((node, self._moves[node][:], self._counts[node][:]))

    def _restore(self) -> None:
        for node, moves, counts in reversed(self._undo):
            self._moves[node], self._counts[node] = moves, counts
        self._undo.clear()

    def _accepts(self, word: Word) -> bool:
        node, moves = 0, self._moves
        for code in word:
            if (node := moves[node][code]) < 0:
                return False
        return self._counts[node][-1] > 0
