"""The automaton whose state a program has to keep track of."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from crasp.automata.automaton import Automaton, explore, quotient
from crasp.base.graphs import components


class Context(NamedTuple):
    """What the extensions know for free: the position's remainder, and the last letters."""

    phase: int
    window: tuple[int, ...]  # the latest first


@dataclass(frozen=True)
class Tracker:
    """Each state stands for the state `origins[state]` of the `language`'s minimal automaton.

    It reads letters, which are groups of symbols that the language never tells apart. A sink is a
    state after which the verdict cannot change, and it has no context.
    """

    language: Automaton
    letters: list[list[int]]
    graph: Automaton
    origins: list[int]
    contexts: list[Context | None]
    period: int = 1
    window: int = 0

    @classmethod
    def of(cls, language: Automaton, end_marker: bool) -> Self:
        """Without an end marker, a verdict sees its last symbol, so it needs only the state before.

        States that agree on every non-empty suffix are then merged.
        """
        groups: dict[tuple[int, ...], list[int]] = {}
        for code, column in enumerate(zip(*language.moves, strict=True)):
            groups.setdefault(column, []).append(code)
        letters, moves = list(groups.values()), [list(row) for row in zip(*groups, strict=True)]
        origins = list(range(len(moves)))
        if not end_marker:
            origins, moves = quotient(moves, [tuple(row) for row in moves])
        symbols = tuple(language.symbols[letter[0]] for letter in letters)
        graph = Automaton(symbols, moves, [language.accepting[origin] for origin in origins])
        return cls(language, letters, graph, origins, [Context(0, ())] * len(moves))

    def extended(self, period: int, window: int) -> Tracker:
        """The product with the position modulo `period` and the last `window` letters."""
        moves, sinks = self.graph.moves, self.sinks

        def placed(state: int, context: Context) -> tuple[int, Context | None]:
            return state, None if state in sinks else context

        def successors(pair: tuple[int, Context | None]) -> Iterator[tuple[int, Context | None]]:
            phase, last = pair[1] or Context(0, ())
            for letter, target in enumerate(moves[pair[0]]):
                yield placed(target, Context((phase + 1) % period, (letter, *last)[:window]))

        pairs, table = explore(placed(0, Context(0, ())), successors)
        graph = Automaton(self.graph.symbols, table, [self.graph.accepting[q] for q, _ in pairs])
        origins, contexts = [self.origins[q] for q, _ in pairs], [context for _, context in pairs]
        return Tracker(self.language, self.letters, graph, origins, contexts, period, window)

    def arrival(self, state: int, letter: int) -> int:
        """The state of the language's automaton after a move."""
        return self.language.moves[self.origins[state]][self.letters[letter][0]]

    @cached_property
    def sinks(self) -> dict[int, bool]:
        """The verdict that each sink gives."""
        found = {}
        for state, row in enumerate(self.graph.moves):
            if set(row) == {state}:
                verdicts = {
                    self.language.accepting[self.arrival(state, k)] for k in range(len(row))
                }
                if len(verdicts) == 1:
                    found[state] = verdicts.pop()
        return found

    @cached_property
    def components(self) -> list[list[int]]:
        return components(self.graph.moves)
