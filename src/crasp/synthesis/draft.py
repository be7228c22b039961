"""A program in the making: the features that it could use, and their definitions.

Only the definitions that the outputs rest on are written out.
"""

from __future__ import annotations

import math
import re
import unicodedata
from bisect import insort
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from crasp.automata.paths import least_sums
from crasp.base.alphabet import quote
from crasp.base.arrays import Reals
from crasp.base.deadline import check_time
from crasp.base.text import shortened
from crasp.program import Program
from crasp.program.builder import Builder
from crasp.program.expressions import Expression, any_of, as_expression, count, periodic
from crasp.synthesis.cover import cover
from crasp.synthesis.features import Feature, Formula, union
from crasp.synthesis.tracker import Tracker

_CASES = {("V", False): "Allowed", ("Y", True): "Accept", ("Y", False): "Reject"}
_LONG = 6  # bounds in a formula, above which each of its cases gets a line


class _Line(NamedTuple):
    name: str
    comment: str
    value: Callable[[], Expression]


class Draft:
    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.targets = np.array(tracker.graph.moves).ravel()
        self.sources = np.arange(len(self.targets)) // len(tracker.letters)
        self.size = len(self.targets) + 1
        self.features: list[Feature] = []
        self._lines: list[_Line] = []
        self._defined: dict[int, Expression] = {}
        self._counters: dict[bytes, int] = {}  # the least depth at which these steps are counted
        self.tests = [self._letter(letter) for letter in range(len(tracker.letters))]
        self._contexts()
        for letter, test in enumerate(self.tests):
            name, shown = self.letter_name(letter)
            self.counter(f"C_{name}", f"{shown} so far", [(1, test)])
        everywhere = self._plain(np.ones(self.size), as_expression(True))
        self.counter("length", "symbols so far", [(1, everywhere)])

    def cover(self, on: int, off: int) -> Formula | None:
        check_time()
        return cover(self.features, on, off)

    def boolean(self, name: str, comment: str, formula: Formula) -> Feature:
        """The formula under a name, unless it is short enough to be counted as it stands."""
        formula = self.in_parts(name, formula)
        feature = formula.feature(self.size)
        if formula.depth or len(formula.bounds) > 2:
            return self.named(name, comment, feature)
        return feature

    def in_parts(self, name: str, formula: Formula) -> Formula:
        """A long formula with a line for each case, whose comment gives an example."""
        if len(formula.bounds) <= _LONG or len(formula.cubes) == 1:
            return formula
        stem = _CASES.get((name, formula.positive), name if formula.positive else f"Not_{name}")
        parts = []
        for number, (cube, move) in enumerate(zip(formula.cubes, formula.examples, strict=True), 1):
            part = Formula((cube,), (move,)).feature(self.size)
            parts.append(self.named(f"{stem}_{number}", f"as in {self.example(move)}", part))
        return replace(formula, cubes=tuple((part.between(1, 1),) for part in parts))

    def example(self, move: int) -> str:
        """A shortest word that ends with the move."""
        graph = self.tracker.graph
        state, letter = divmod(move, len(graph.symbols))
        word = (*graph.word(state), graph.symbols[letter]) if move < self.size - 1 else ()
        return self.tracker.language.quoted(word, 30)

    def named(self, name: str, comment: str, feature: Feature) -> Feature:
        number = len(self._lines)
        self._lines.append(_Line(name, comment, feature.expression))
        feature.needs |= 1 << number
        feature.expression = lambda: self._defined[number]
        return feature

    def offer(self, feature: Feature) -> None:
        insort(self.features, feature, key=lambda offered: offered.depth)

    def counter(self, name: str, comment: str, terms: Sequence[tuple[int, Feature]]) -> None:
        """Offer Σ weight·#Boolean, unless a counter with the same steps is on offer."""
        check_time()
        pairs = sorted(terms, key=lambda t: t[0] < 0)
        falls = np.sum([w * (x.low if w > 0 else x.high)[:-1] for w, x in pairs], axis=0)
        rises = np.sum([w * (x.high if w > 0 else x.low)[:-1] for w, x in pairs], axis=0)
        key = np.concatenate([falls, rises]).tobytes()
        depth, needs = 1 + max(x.depth for _, x in pairs), union(x.needs for _, x in pairs)
        if self._counters.get(key, math.inf) <= depth:
            return
        self._counters[key] = depth
        low, high = self._least(falls)[self.sources], -self._least(-rises)[self.sources]
        for strict, bounds in ((False, (low + falls, high + rises)), (True, (low, high))):
            least, most = (np.append(bound, 0) for bound in bounds)
            made = Feature(least, most, depth, needs, partial(_total, pairs, strict), strict=strict)
            suffixes = ("_before", ", before this position") if strict else ("", "")
            self.offer(self.named(name + suffixes[0], comment + suffixes[1], made))

    def program(self, comment: str, outputs: Mapping[str, Formula]) -> Program:
        outputs = {
            name: self.in_parts(name if name == "Y" else "Case", formula)
            for name, formula in outputs.items()
        }
        builder = Builder(self.tracker.language.symbols, comment)
        needed, taken = union(formula.needs for formula in outputs.values()), set(outputs)
        for number, line in enumerate(self._lines):
            if needed >> number & 1:
                numbered = (f"{line.name}_{k}" for k in range(2, len(taken) + 3))
                name = next(name for name in chain([line.name], numbered) if name not in taken)
                taken.add(name)
                self._defined[number] = builder.define(name, line.value(), line.comment)
        for name, formula in outputs.items():
            builder.define(name, formula.expression())
        return builder.build()

    def letter_name(self, letter: int) -> tuple[str, str]:
        """For use in a name, and in a comment."""
        symbols = self._symbols(letter)
        name = "".join(symbols) if len(symbols) <= 3 else f"{symbols[0]}_to_{symbols[-1]}"
        shown = shortened(" or ".join(map(quote, symbols)), 40)
        if len(name) == 1 and not name.isalnum():
            name = re.sub(r"\W", "_", unicodedata.name(name, "").lower())
        return name if re.fullmatch(r"\w{1,24}", name, re.ASCII) else f"{letter + 1}", shown

    def _symbols(self, letter: int) -> list[str]:
        return [self.tracker.language.symbols[code] for code in self.tracker.letters[letter]]

    def _plain(self, values: Reals, expression: Expression) -> Feature:
        return Feature(values, values, 0, 0, lambda: expression, boolean=True)

    def _letter(self, letter: int) -> Feature:
        symbols = self._symbols(letter)
        own = set(symbols)
        others = [s for s in self.tracker.language.symbols if s not in own]
        by_others = len(others) < len(symbols) > 1
        values = 1.0 * (np.arange(self.size) % len(self.tracker.letters) == letter)
        values[-1] = by_others
        test = self._plain(values, ~any_of(others) if by_others else any_of(symbols))
        if min(len(symbols), len(others)) > 2:
            name, shown = self.letter_name(letter)
            self.named(f"Is_{name}", shown, test)
        self.offer(test)
        return test

    def _contexts(self) -> None:
        """Offer the periodic and local predicates. A sink has lost track of them."""
        tracker = self.tracker
        contexts = [tracker.contexts[source] for source in self.sources]

        def known(holds: list[bool | None], at_start: bool) -> tuple[Reals, Reals]:
            low, high = [x is True for x in holds], [x is not False for x in holds]
            return 1.0 * np.array([*low, at_start]), 1.0 * np.array([*high, at_start])

        for period in (p for p in range(2, tracker.period + 1) if tracker.period % p == 0):
            for r in range(period):
                holds = [None if c is None else (c.phase + 1) % period == r for c in contexts]
                self.offer(Feature(*known(holds, r == 0), 0, 0, partial(periodic, period, r), True))
        for back, (letter, test) in product(range(1, tracker.window + 1), enumerate(self.tests)):
            holds = [None if c is None else c.window[back - 1 :][:1] == (letter,) for c in contexts]
            feature = Feature(*known(holds, False), 1, test.needs, partial(_back, test, back), True)
            name, shown = self.letter_name(letter)
            self.offer(self.named(f"Back{back}_{name}", f"{shown} stands {back} back", feature))

    def _least(self, steps: Reals) -> Reals:
        tracker = self.tracker
        return np.array(least_sums(tracker.graph.moves, tracker.components, steps.tolist()))


def _back(test: Feature, distance: int) -> Expression:
    return count(test.expression(), back=distance) == 1


def _total(terms: Sequence[tuple[int, Feature]], strict: bool) -> Expression:
    parts = [count(term.expression(), strict=strict) for _, term in terms]
    parts = [x if abs(w) == 1 else abs(w) * x for x, (w, _) in zip(parts, terms, strict=True)]
    total = parts[0] if terms[0][0] > 0 else -parts[0]
    for part, (weight, _) in zip(parts[1:], terms[1:], strict=True):
        total = total + part if weight > 0 else total - part
    return total
