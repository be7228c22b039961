"""The outputs that are wanted, and the sequences that are there to make them from."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crasp.base.arrays import Array, Flags, Integers
from crasp.base.outputs import Value
from crasp.rasp.learning.code import Code
from crasp.rasp.learning.examples import NONE, Vocabulary, whole
from crasp.rasp.learning.growth import Kind, Row


class Ending(NamedTuple):
    cost: float
    code: Code


class Goal:
    """The values that are wanted at these places of the batch, and those as each kind of row."""

    def __init__(self, places: Integers, values: Sequence[Value], vocabulary: Vocabulary) -> None:
        self.places, self.values = places, list(values)
        self.classes = list(dict.fromkeys(values))
        self.labels = np.array([self.classes.index(x) for x in values], int)
        self.tokens = np.array([vocabulary.codes.get(x, NONE) for x in values])
        self.is_boolean = all(isinstance(x, bool) for x in self.classes)
        self._is_text = vocabulary.numerals and not self.is_boolean
        numbers = (whole(x) if isinstance(x, str) == self._is_text else None for x in values)
        self.numbers = np.array([NONE if x is None else x for x in numbers])

    def wanted(self, kind: Kind) -> Array:
        if kind == "token":
            return np.where(self.is_boolean, NONE, self.tokens)
        return np.where(self.is_boolean == (kind == "flag"), self.numbers, NONE)

    def output(self, code: Code, kind: Kind = "number") -> Code:
        return Code("str({0!s})", (code,)) if kind == "number" and self._is_text else code


class Stock:
    """Rows, cheapest first."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.costs = np.array([row.cost for row in rows])

    @cached_property
    def values(self) -> Array:
        return np.array([row.values for row in self.rows])

    @cached_property
    def _kinds(self) -> Array:
        return np.array([row.kind for row in self.rows])

    def of_kind(self, *kinds: Kind) -> Integers:
        return np.flatnonzero(np.isin(self._kinds, kinds))

    def at(self, chosen: Integers, goal: Goal) -> Array:
        return self.values[chosen][:, goal.places]

    def matches(self, goal: Goal) -> Flags:
        """For each row, where it has the wanted value."""
        found = np.empty((len(self.rows), len(goal.places)), bool)
        for kind in ("token", "number", "flag"):
            chosen = self.of_kind(kind)
            found[chosen] = self.at(chosen, goal) == goal.wanted(kind)
        return found
