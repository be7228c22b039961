"""The output as a sum, a ratio or a remainder of sequences.

A row's hash is linear in its values, so the row that completes a sum can be looked up.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from crasp.base.arrays import Array
from crasp.base.linear import format_sum
from crasp.rasp.learning.code import Code
from crasp.rasp.learning.examples import NONE
from crasp.rasp.learning.goals import Ending, Goal, Stock
from crasp.rasp.learning.growth import Row

_CHEAPEST = 2000  # rows, of which one has to take part


def arithmetic(stock: Stock, goal: Goal, has_markers: bool) -> Iterator[Ending]:
    chosen, wanted = stock.of_kind("number"), goal.wanted("number")
    values, rows = stock.at(chosen, goal), [stock.rows[k] for k in chosen]
    factors = np.random.default_rng(0).integers(1, 2**24, len(goal.places))
    found: list[Ending] = []
    if NONE not in wanted:
        found += _sums(rows, values, wanted, factors)
        modulus = max(wanted.max() + 1, 2)
        for k in np.flatnonzero((values % modulus == wanted).all(axis=1))[:3]:
            found.append(Ending(rows[k].cost + 1.5, Code(f"{{0}} % {modulus}", (rows[k].code,))))
    if NONE not in wanted or not any(isinstance(x, str) for x in goal.classes):
        text = "{0} / max({1!s}, 1)" if has_markers else "{0} / {1}"
        for pair in _ratios(rows, values, np.array(goal.values, float), factors):
            code = Code(text, tuple(row.code for row in pair))
            found.append(Ending(sum(row.cost for row in pair) + 1, code))
    return (Ending(cost, goal.output(code)) for cost, code in found)


def _sums(rows: list[Row], values: Array, wanted: Array, factors: Array) -> Iterator[Ending]:
    """Small multiples of one row or two, and a constant."""
    shapes = ((values - values[:, :1]) @ factors).tolist()  # equal if a constant apart
    by_shape = dict(zip(shapes[::-1], range(len(rows))[::-1], strict=True))
    shape = int((wanted - wanted[0]) @ factors)
    terms = [(0, 0), *product(range(min(len(rows), _CHEAPEST)), (1, -1, 2))]
    for (k, factor), scale in product(terms, (1, -1, 2, 3)):
        rest, remainder = divmod(shape - factor * shapes[k], scale)
        if remainder or (j := by_shape.get(rest)) is None:
            continue
        constant = int(wanted[0] - factor * values[k, 0] - scale * values[j, 0])
        used = [(rows[j], scale), (rows[k], factor)][: 1 + bool(factor)]
        text = format_sum([(f"{{{n}}}", times) for n, (_, times) in enumerate(used)], constant)
        cost = sum(row.cost + 1 + (abs(times) > 1) for row, times in used) - 1 + bool(constant)
        yield Ending(cost, Code(text, tuple(row.code for row, _ in used)))


def _ratios(
    rows: list[Row], values: Array, wanted: Array, factors: Array
) -> Iterator[tuple[Row, Row]]:
    by_hash = dict(zip((values @ factors)[::-1].tolist(), rows[::-1], strict=True))
    tops = np.clip(values[:_CHEAPEST] * wanted, NONE, -NONE)
    are_whole = (values[:_CHEAPEST] > 0) & (np.abs(tops - tops.round()) < 1e-6)
    for k in np.flatnonzero(are_whole.all(axis=1)):
        if top := by_hash.get(int(tops[k].round().astype(int) @ factors)):
            yield top, rows[k]
