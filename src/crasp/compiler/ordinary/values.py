"""How a design holds a RASP sequence.

The stream has a few *roots*: the token, the bits of the index, one-hot categories, and numbers that
attention averaged. A sequence is a *table* from the states of some roots to values.
A function of sequences only makes a new table. Neurons are spent when something has to read one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from crasp.base.arrays import Integers, Reals
from crasp.base.outputs import Value, value_text
from crasp.base.text import shortened
from crasp.compiler.rasp.values import numbered
from crasp.features.forms import Form
from crasp.rasp.scalars import EXACT, is_number


@dataclass(eq=False)
class Root:
    """With no more than this, it is the token.

    No two positions have the same state of a `distinct` root, and all have that of a `uniform` one.
    """

    name: str
    values: Sequence[Value]
    distinct: bool = field(default=False, kw_only=True)
    uniform: bool = field(default=False, kw_only=True)

    @property
    def size(self) -> int:
        return len(self.values)


@dataclass(eq=False)
class Category(Root):
    flags: list[Form]


@dataclass(eq=False)
class Binary(Root):
    """For each bit of the state, from the lowest, a flag that it is 0 and a flag that it is 1."""

    bits: list[tuple[Form, Form]]


@dataclass(eq=False)
class Scalar(Root):
    """`form` over `unit` is one of the `levels`, which rise."""

    form: Form
    unit: Form
    levels: Reals


@dataclass(frozen=True, eq=False)
class Table:
    """`values[codes[state, state, …]]`. If it is `mixed`, RASP may have True where it has 1."""

    roots: tuple[Root, ...]
    codes: Integers
    values: Sequence[Value]
    mixed: bool = False

    @staticmethod
    def of(
        roots: Sequence[Root], where: Integers, entries: Iterable[Value], mixed: bool = False
    ) -> Table:
        """`where` picks an entry for each state. Roots that make no difference are dropped."""
        listed = list(entries)
        kinds = set(map(type, listed))
        if bool in kinds and kinds & EXACT != {bool}:
            listed, mixed = [+x if type(x) is bool else x for x in listed], True
        codes, values = numbered(listed)
        codes, needed = np.asarray(codes[where]), list(roots)
        for axis in reversed(range(len(roots))):
            if (codes == codes.take([0], axis)).all():
                codes = np.asarray(codes.take(0, axis))
                del needed[axis]
        return Table(tuple(needed), codes, values, mixed)

    @staticmethod
    def constant(value: Value) -> Table:
        return Table((), np.zeros((), np.int64), [value])

    @staticmethod
    def over(root: Root, mixed: bool = False) -> Table:
        return Table.of([root], np.arange(root.size), root.values, mixed)

    def mapped(self, entries: Iterable[Value]) -> Table:
        """With an entry in place of each value."""
        return Table.of(self.roots, self.codes, entries, self.mixed)

    @property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.values))

    @property
    def uniform(self) -> bool:
        return all(root.uniform for root in self.roots)

    @property
    def distinct(self) -> bool:
        """Whether, within one word, the value gives away the state of a distinct root."""
        states = np.ix_(*map(np.arange, self.codes.shape))
        known = self.codes
        for root, state in zip(self.roots, states, strict=True):
            known = known * root.size + state if root.uniform else known
        return any(
            root.distinct and len(np.unique(known * root.size + state)) == len(np.unique(known))
            for root, state in zip(self.roots, states, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Number:
    """`top` over `bottom`, with too many possible values to list. It is only ever approximate.

    If it has a `default`, the bottom is 1 or else 0, and then that is its value.
    """

    top: Form
    bottom: Form
    low: float
    high: float
    default: tuple[Value, ...] = ()

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high, 1)


Sequential = Table | Number


def label(values: Sequence[Value]) -> str:
    return shortened(", ".join(map(value_text, values[:3])) + ", …" * (len(values) > 3), 40)


def joint_size(roots: Iterable[Root]) -> int:
    return math.prod(root.size for root in roots)


def roots_of(tables: Iterable[Table]) -> tuple[Root, ...]:
    return tuple(dict.fromkeys(root for table in tables for root in table.roots))


def together(tables: Sequence[Table]) -> tuple[tuple[Root, ...], Integers, Integers]:
    """Their roots, the case that each state gives, and each table's code in each case."""
    roots = roots_of(tables)
    shape = [root.size for root in roots]
    grid = dict(zip(roots, np.indices(shape, sparse=True), strict=True))
    columns = [
        np.broadcast_to(x.codes[tuple(grid[r] for r in x.roots)], shape).ravel() for x in tables
    ]
    where = columns[0]
    for table, column in zip(tables, columns, strict=True):
        _, first, where = np.unique(
            where * len(table.values) + column, return_index=True, return_inverse=True
        )
    return roots, where.reshape(shape), np.stack(columns, axis=1)[first]
