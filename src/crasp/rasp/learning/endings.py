"""Last steps that turn enumerated sequences into the output, found by working back from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from crasp.base.deadline import check_time
from crasp.base.outputs import Value
from crasp.rasp.learning.arithmetic import arithmetic
from crasp.rasp.learning.cases import cases
from crasp.rasp.learning.code import Code, listed, literal, table
from crasp.rasp.learning.goals import Ending, Goal, Stock
from crasp.rasp.learning.growth import Growth, Row
from crasp.rasp.learning.sorting import sortings

_FEW, _MANY = 3, 2000  # endings of one kind; rows that are tried in each role
_ENTRIES = 1100  # of a table


class Endings:
    def __init__(self, growth: Growth, stock: Stock) -> None:
        self._growth, self._stock = growth, stock
        self._batch, self._vocabulary = growth.batch, growth.vocabulary
        self._whole = Goal(np.arange(growth.batch.size), growth.batch.outputs, growth.vocabulary)

    def all(self) -> list[Ending]:
        """Those that are right on the batch, cheapest first."""
        found = [
            *self._pointwise(self._whole),
            *self._latched(),
            *islice(sortings(self._growth, self._stock, self._whole), _FEW),
        ]
        return sorted(found, key=lambda ending: ending.cost)

    def nearest(self) -> Code:
        """The row or the constant that is right in the most places."""
        goal = self._whole
        hits, counts = self._stock.matches(goal).sum(axis=1), np.bincount(goal.labels)
        row = self._stock.rows[hits.argmax()]
        if hits.max() > counts.max():
            return goal.output(row.code, row.kind)
        return self._constant(goal.classes[counts.argmax()])

    def _constant(self, value: Value) -> Code:
        return Code("{0} if indices >= 0 else {0}", (literal(value),))

    def _pointwise(self, goal: Goal) -> list[Ending]:
        if len(goal.classes) == 1:
            return [Ending(0, self._constant(goal.classes[0]))]
        matches = self._stock.matches(goal)
        rows = [self._stock.rows[k] for k in np.flatnonzero(matches.all(axis=1))[:_FEW]]
        if rows and rows[0].cost < self._stock.costs[-1]:
            return [Ending(row.cost, goal.output(row.code, row.kind)) for row in rows]
        return [
            *(Ending(row.cost, goal.output(row.code, row.kind)) for row in rows),
            *sorted(
                arithmetic(self._stock, goal, bool(self._vocabulary.markers)),
                key=lambda ending: ending.cost,
            )[:_FEW],
            *self._tables(goal),
            *cases(self._stock, goal, self._vocabulary, matches),
        ]

    def _tables(self, goal: Goal) -> Iterator[Ending]:
        """Over one sequence of tokens or two, which have the same few values at any length."""
        stock, chosen = self._stock, self._stock.of_kind("token")[: 10 * _MANY]
        tokens, codes = zip(*self._vocabulary.codes.items(), strict=True)
        ranks = np.searchsorted(codes, stock.at(chosen, goal))
        for firsts in [[], *([k] for k in range(min(len(chosen), 3)))]:
            if (size := len(tokens) ** (1 + len(firsts))) > _ENTRIES:
                return
            check_time()
            keys = ranks + len(tokens) * ranks[firsts].sum(axis=0)
            entries = np.full((len(keys), size), np.bincount(goal.labels).argmax(), np.int32)
            np.put_along_axis(entries, keys, goal.labels[None], axis=1)
            fits = (np.take_along_axis(entries, keys, axis=1) == goal.labels).all(axis=1)
            for k in np.flatnonzero(fits)[:1]:
                rows = [stock.rows[chosen[x]] for x in (*firsts, k)]
                values = [goal.classes[x] for x in entries[k]]
                found = dict(zip(product(tokens, repeat=len(rows)), values, strict=True))
                cost = sum(row.cost for row in rows) + 1 + len(set(keys[k].tolist())) ** 0.5 / 2
                yield Ending(cost, self._table(rows, found, goal))

    def _table(self, rows: list[Row], entries: dict[tuple[Value, ...], Value], goal: Goal) -> Code:
        vocabulary, is_input = self._vocabulary, [row.cost for row in rows] == [1]
        tokens = [*(vocabulary.tokens if is_input else vocabulary.codes), *vocabulary.markers]
        usual = Counter(goal.values).most_common(1)[0][0]
        key, named = rows[0].code, {}
        for parts in product(tokens, repeat=len(rows)):
            named[" ".join(map(str, parts)) if rows[1:] else parts[0]] = entries.get(parts, usual)
        if rows[1:]:
            text = (
                '{0} + " " + {1}' if self._vocabulary.is_text else 'str({0!s}) + " " + str({1!s})'
            )
            key = Code(text, (key, rows[1].code), "pair")
        if goal.is_boolean:
            test = Code("{0} in {1}", (key, listed(x for x in named if named[x] != usual)))
            return Code("not {0}", (test,)) if usual else test
        return Code("{0}[{1!s}]", (table(named), key))

    def _latched(self) -> Iterator[Ending]:
        """An output that stays once it has come needs only a test of where it comes first."""
        goal, growth = self._whole, self._growth
        for label, value in enumerate(goal.classes[:20]):
            now = goal.labels == label
            was = np.roll(now, 1) & (self._batch.indices > 0)
            if (
                (was & ~now).any()
                or not was.any()
                or not (now & ~was)[self._batch.indices > 0].any()
            ):
                continue
            parts = []
            for places, values in ((~was, now.tolist()), (~now, goal.values)):
                kept = np.flatnonzero(places)
                found = self._pointwise(Goal(kept, [values[k] for k in kept], self._vocabulary))
                parts += sorted(found, key=lambda ending: ending.cost)[:1]
            if len(parts) == 2:
                trigger = parts[0].code._replace(name=parts[0].code.name or "trigger")
                ever = growth.attention(
                    "aggregate_max", growth.so_far.code, trigger, Code("False"), name="ever"
                )
                code = Code("{0} if {1} else {2}", (literal(value), ever, parts[1].code))
                yield Ending(parts[0].cost + parts[1].cost + 1.5, code)
