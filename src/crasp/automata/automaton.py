"""Complete deterministic automata, and the graph algorithms on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from crasp.base.alphabet import Alphabet
from crasp.base.deadline import check_time
from crasp.base.errors import RegexError
from crasp.base.graphs import T, branches_to, breadth_first, tabulated
from crasp.base.text import shortened

MAX_STATES = 100_000
MAX_MOVES = 2_000_000  # states × symbols

Moves = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Automaton:
    """`moves[state][code]` is the next state. States are numbered breadth first, from 0."""

    symbols: tuple[str, ...]
    moves: Moves
    accepting: Sequence[bool]

    def after(self, codes: Iterable[int], state: int = 0) -> int:
        for code in codes:
            state = self.moves[state][code]
        return state

    def word(self, state: int) -> tuple[str, ...]:
        """A shortest word that leads to the state."""
        return tuple(self.symbols[code] for code in branches_to(state, self._tree))

    def quoted(self, word: Sequence[str], limit: int) -> str:
        return f'"{shortened(Alphabet(self.symbols, declared=True).join(word), limit)}"'

    @cached_property
    def _tree(self) -> dict[int, tuple[int, int]]:
        return {q: (parent, code) for q, parent, code in breadth_first([0], self.moves.__getitem__)}

    def distinguishing(self, first: int, second: int, may_be_empty: bool) -> list[int]:
        """A shortest word that takes exactly one of two inequivalent states to acceptance."""
        moves, accepting = self.moves, self.accepting
        if may_be_empty and accepting[first] != accepting[second]:
            return []
        tree = {}
        start: tuple[int, ...] = (first, second, 0)  # not the pair, to which a word may return
        for pair, parent, code in breadth_first(
            [start], lambda pair: zip(moves[pair[0]], moves[pair[1]], strict=True)
        ):
            tree[pair] = parent, code
            if accepting[pair[0]] != accepting[pair[1]]:
                return branches_to(pair, tree)
        raise AssertionError("the automaton is not minimal")

    def minimal(self) -> Automaton:
        members, moves = quotient(self.moves, self.accepting)
        return Automaton(self.symbols, moves, [self.accepting[state] for state in members])


def nothing(symbols: tuple[str, ...]) -> Automaton:
    return Automaton(symbols, [[0] * len(symbols)], [False])


def explore(start: T, successors: Callable[[T], Iterable[T]]) -> tuple[list[T], list[list[int]]]:
    """The states that `start` leads to and the moves between them, within the limits."""

    def check_size(states: int, moves: int) -> None:
        if states > MAX_STATES or moves > MAX_MOVES:
            raise RegexError(
                f"the automaton passes the limit of {MAX_STATES:,} states or {MAX_MOVES:,} moves"
            )

    return tabulated(start, successors, check_size)


def quotient(moves: Moves, labels: Sequence[Hashable]) -> tuple[list[int], list[list[int]]]:
    """Merge the states that every word takes to equal labels, by Hopcroft's algorithm.

    Returns one member of each class, and the moves between the classes.
    """
    labelled: dict[Hashable, set[int]] = defaultdict(set)
    for state, label in enumerate(labels):
        labelled[label].add(state)
    blocks = sorted(labelled.values(), key=len, reverse=True)
    block_of = {state: number for number, block in enumerate(blocks) for state in block}
    sources: list[dict[int, list[int]]] = []
    for column in set(zip(*moves, strict=True)):
        sources.append(defaultdict(list))
        for state, target in enumerate(column):
            sources[-1][target].append(state)

    pending = list(range(1, len(blocks)))
    while pending:
        check_time()
        splitter = list(blocks[pending.pop()])
        for into in sources:
            touched: dict[int, list[int]] = defaultdict(list)
            for target in splitter:
                for state in into.get(target, ()):
                    touched[block_of[state]].append(state)
            for number, states in touched.items():
                block = blocks[number]
                if len(states) < len(block):
                    smaller = set(states) if 2 * len(states) <= len(block) else block - set(states)
                    block -= smaller
                    block_of.update(dict.fromkeys(smaller, len(blocks)))
                    pending.append(len(blocks))
                    blocks.append(smaller)

    first = [min(block) for block in blocks]
    return explore(0, lambda state: [first[block_of[target]] for target in moves[state]])
