"""Attention in many short words of one length, with every selector written out.

A column has position 0 of each word, then position 1 of each, and so on. A selector is an array of
the shape (keys, queries, words), so NumPy's inner loops run along the words.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from crasp.base.arrays import Array, Flags
from crasp.rasp import forms as f
from crasp.rasp.evaluation.columns import Column
from crasp.rasp.evaluation.elementwise import apply, tabulate, truth
from crasp.rasp.evaluation.ranks import Ranks, Unranked
from crasp.rasp.plan import Fault
from crasp.rasp.scalars import RELATIONS


def compared(
    node: f.Select,
    keys: Column,
    queries: Column,
    shape: tuple[int, int],
    ranks: Callable[..., Ranks],
) -> Flags:
    """The selector, for columns of this length and number of words."""
    length, words = shape
    try:
        if callable(node.test):
            raise Unranked
        ranked = ranks(keys)
        start, end = ranked.locate(queries, node.test not in ("==", "!="))
    except Unranked:
        places = np.arange(length * words).reshape(shape)
        pairs = np.broadcast_arrays(places[:, None], places)
        run: Any = tabulate if callable(node.test) else apply
        holds = run(node.test, [keys.take(pairs[0].ravel()), queries.take(pairs[1].ravel())])
        return truth(holds).reshape(length, *shape)
    edge = start if node.test in ("<", ">=") else end - 1
    if node.test in ("==", "!="):
        edge = end * (start < end) - 1
    narrow = np.min_scalar_type(-ranked.bound - 1)
    codes, edge = (x.astype(narrow).reshape(shape) for x in (ranked.codes, edge))
    selector: Flags = RELATIONS[node.test](codes[:, None], edge)
    return selector


class Grid:
    """An `attention.Selected`."""

    def __init__(self, selector: Flags) -> None:
        self._selector, self._shape = selector.view(np.uint8), selector.shape[1:]
        self.size = selector[0].size

    def widths(self) -> Array:
        narrow = np.min_scalar_type(len(self._selector))
        counts: Array = self._selector.sum(axis=0, dtype=narrow).astype(np.int64).ravel()
        return counts

    def sums(self, *values: Array) -> tuple[Array, Array, list[Array]]:
        length, words = self._shape
        positions = np.arange(length, dtype=np.min_scalar_type(length))[:, None, None]
        last = (self._selector * positions).max(axis=0).astype(np.int64)
        some = (last * words + np.arange(words)).ravel()
        return self.widths(), some, list(map(self._sum, values))

    def _sum(self, values: Array) -> Array:
        wide = np.result_type(values, np.int64)
        largest = max(int(values.max()), -int(values.min())) * len(self._selector)
        narrow = np.min_scalar_type(-largest - 1)
        terms = self._selector.view(np.int8) * values.astype(narrow).reshape(self._shape)[:, None]
        total: Array = terms.sum(axis=0, dtype=narrow).astype(wide).ravel()
        return total

    def least(self, priorities: Array) -> Array:
        heights = (self.size - priorities).astype(np.min_scalar_type(self.size))
        best: Array = (self._selector * heights.reshape(self._shape)[:, None]).max(axis=0)
        return np.subtract(self.size, best, dtype=np.int64).ravel()  # type: ignore[no-any-return]

    def one_by_one(self, node: f.Attend, values: Column) -> NoReturn:
        raise Fault(None, TypeError("such values are reduced a word at a time"))
