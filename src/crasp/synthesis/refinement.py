"""Which states of a strongly connected component counters can tell apart.

Label each inner move with its letter and the class of its source. A counter that adds a weight for
each label stays bounded in the component exactly when every cycle adds up to 0, and then it has one
value at each state. Those values split the classes, which gives finer labels for the next round.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from math import lcm
from typing import NamedTuple

from crasp.base.errors import RegexError
from crasp.base.graphs import breadth_first
from crasp.synthesis.tracker import Tracker

MAX_WORK = 30_000_000
_PACKED = 256  # solutions whose values are worked out at once, as digits of one integer

LabelWeights = Mapping[int, int]  # of each label; 0 if absent


class Round(NamedTuple):
    """The label of each inner move, as (state, letter), and a basis of the balanced weights."""

    labels: dict[tuple[int, int], int]
    solutions: list[LabelWeights]
    classes: int = 0  # after the round


class Refinement:
    def __init__(self, tracker: Tracker, component: Sequence[int]) -> None:
        self._moves, self._work = tracker.graph.moves, 0
        self.states = list(component)
        self.classes = split(
            dict.fromkeys(component, 0), {q: tracker.contexts[q] for q in component}
        )
        # A spanning tree: each state's depth, parent and letter, parents first.
        self._tree = {component[0]: (0, -1, -1)}
        for state, parent, letter in breadth_first(
            component[:1], lambda q: [x if x in self.classes else q for x in self._moves[q]]
        ):
            self._tree[state] = self._tree[parent][0] + 1, parent, letter

    def rounds(self) -> Iterator[Round]:
        """Each round that splits a class, before it does so."""
        while (before := size(self.classes)) < len(self.states):
            numbers: dict[tuple[int, int], int] = {}
            labels = {
                (state, letter): numbers.setdefault((self.classes[state], letter), len(numbers))
                for state in self.states
                for letter, target in enumerate(self._moves[state])
                if target in self.classes
            }
            found = Round(labels, self._balanced(labels, len(numbers)))
            classes = self.classes
            for start in range(0, len(found.solutions), _PACKED):
                packed = self._packed(found.solutions[start : start + _PACKED])
                classes = split(classes, self.values(found, packed))
                if size(classes) == len(self.states):
                    break
            if size(classes) == before:
                return
            yield found._replace(classes=size(classes))
            self.classes = classes

    def confused(self) -> tuple[int, int] | None:
        """The earliest two states that no round tells apart."""
        for _ in self.rounds():
            pass
        first: dict[int, int] = {}
        pairs = ((first.setdefault(self.classes[state], state), state) for state in self.states)
        return next((pair for pair in pairs if pair[0] != pair[1]), None)

    def values(self, round: Round, weights: LabelWeights) -> dict[int, int]:
        """The counter's value at each state, if it is 0 at the first."""
        self._spend(len(self.states))
        values: dict[int, int] = {}
        for state, (depth, parent, letter) in self._tree.items():
            values[state] = depth and values[parent] + weights.get(round.labels[parent, letter], 0)
        return values

    def _packed(self, solutions: list[LabelWeights]) -> LabelWeights:
        largest = max(abs(weight) for weights in solutions for weight in weights.values())
        bits = (2 * largest * len(self.states)).bit_length()
        packed: dict[int, int] = defaultdict(int)
        for digit, weights in enumerate(solutions):
            for label, weight in weights.items():
                packed[label] += weight << digit * bits
        return packed

    def _balanced(self, labels: dict[tuple[int, int], int], count: int) -> list[LabelWeights]:
        """The exact null space of the spanning tree's cycles; empty if it can split no class."""
        self._spend(len(labels))
        # A value for each class is always a solution, but splits nothing.
        most = count - (size(self.classes) - 1)
        solved: dict[int, dict[int, Fraction | int]] = {}  # a label in terms of the free ones
        for (state, letter), label in labels.items():
            row: dict[int, Fraction | int] = defaultdict(int)
            cycle = self._cycle(labels, label, state, self._moves[state][letter])
            for term, times in cycle.items():
                for free, share in solved.get(term, {term: 1}).items():
                    row[free] += times * share
            self._spend(len(row))
            if not (row := {term: k for term, k in row.items() if k}):
                continue
            pivot = max(row, key=lambda term: (abs(row[term]) == 1, term))
            factor = row.pop(pivot)
            rest = {
                x: -k * factor if abs(factor) == 1 else Fraction(-k, factor) for x, k in row.items()
            }
            self._spend(len(solved) // 8)
            for other in solved.values():
                if share := other.pop(pivot, 0):
                    self._spend(len(rest))
                    for free, k in rest.items():
                        other[free] = other.get(free, 0) + share * k
            solved[pivot] = rest
            if len(solved) == most:
                return []
        basis: dict[int, dict[int, Fraction | int]]
        basis = {free: {free: 1} for free in range(count) if free not in solved}
        for label, terms in solved.items():
            for free, share in terms.items():
                basis[free][label] = share
        return [_integral(weights) for weights in basis.values()]

    def _cycle(
        self, labels: dict[tuple[int, int], int], label: int, source: int, target: int
    ) -> Counter[int]:
        """The move, with the tree's path to its source and less the path to its target."""
        terms, tree = Counter({label: 1}), self._tree
        depths = tree[source][0] + tree[target][0]
        while source != target:
            if tree[source][0] >= tree[target][0]:
                _, source, letter = tree[source]
                terms[labels[source, letter]] += 1
            else:
                _, target, letter = tree[target]
                terms[labels[target, letter]] -= 1
        self._spend(depths - 2 * tree[source][0])
        return terms

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise RegexError(
                f"telling apart the {len(self.states):,} states of a loop in the automaton takes "
                f"more than the limit of {MAX_WORK:,} steps"
            )


def split(classes: Mapping[int, int], values: Mapping[int, Hashable]) -> dict[int, int]:
    numbers: dict[Hashable, int] = {}
    return {q: numbers.setdefault((old, values[q]), len(numbers)) for q, old in classes.items()}


def size(classes: Mapping[int, int]) -> int:
    return max(classes.values()) + 1


def _integral(weights: dict[int, Fraction | int]) -> LabelWeights:
    scale = lcm(*(weight.denominator for weight in weights.values()))
    return {label: int(weight * scale) for label, weight in weights.items() if weight}


def confused(tracker: Tracker) -> tuple[int, int] | None:
    """Two states of one component that counters cannot tell apart."""
    pairs = (Refinement(tracker, c).confused() for c in tracker.components if len(c) > 1)
    return next(filter(None, pairs), None)
