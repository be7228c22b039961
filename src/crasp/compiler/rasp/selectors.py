"""Splitting a selector into disjoint boxes, each of which one head can attend to.

A score is a dot product, which can test that a key equals a query, or that two Booleans are not
both true. A box is a conjunction of such tests. key < query is not one, so it is split by the
highest digit in which the two differ: the digits above are equal, and that digit is smaller.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import product, starmap
from types import NoneType
from typing import Any

import numpy as np

from crasp.base.arrays import Flags
from crasp.base.linear import LinearForm, primitive
from crasp.base.outputs import Value
from crasp.circuit.forms import split_constant
from crasp.compiler.rasp.builder import Int, Refusal
from crasp.compiler.rasp.functions import CallLog
from crasp.compiler.rasp.operators import Operators
from crasp.compiler.rasp.positions import Positions
from crasp.compiler.rasp.values import Compiled, Ratio, Table
from crasp.rasp import cases
from crasp.rasp import forms as f
from crasp.rasp.evaluation.short import tester
from crasp.rasp.scalars import EXACT, is_number

MAX_PAIRS = 2**23  # of a key and a query, for a test that is tabulated
MAX_HEADS = 1024  # for one selector
_BASE, _TOP_DIGIT = 8, 10
_MAX_CLASSES = 250

Pair = tuple[Int, Int]  # of the key, and of the query


@dataclass(frozen=True)
class Box:
    """Each pair of `equal` is equal, and no pair of `clashes` is true on both sides."""

    equal: tuple[Pair, ...] = ()
    clashes: tuple[Pair, ...] = ()


@dataclass(frozen=True, eq=False)
class SelectorTree:
    """A test, or a combination of other selections."""

    part: cases.Condition | None = None
    operator: str = ""
    operands: tuple[SelectorTree, ...] = ()


@dataclass(frozen=True)
class _Order:
    """It is `distinct` if no two positions of a word have equal keys."""

    key: Int
    query: Int
    distinct: bool = field(default=False, compare=False)


@dataclass(frozen=True, eq=False)
class _Matrix:
    """Whether each of the queries' values selects each of the keys'."""

    keys: Table
    queries: Table
    holds: Flags


@dataclass(frozen=True)
class _Mask:
    """If it is about the key's index alone, `indices` counts those where it fails and holds."""

    holds: Int
    of_keys: bool
    indices: tuple[int, int] | None = None


class Selectors:
    def __init__(
        self, operators: Operators, positions: Positions, selects_any: Callable[[SelectorTree], Int]
    ) -> None:
        self.operators, self.converter, self.builder = (
            operators,
            operators.converter,
            operators.builder,
        )
        self._index, self._longest = positions.index, positions.max_length
        self._selects_any, self._length = selects_any, positions.length
        self._distinct = {_varying(positions.index)}  # forms that differ at every position
        self._known: dict[SelectorTree, list[cases.Case]] = {}

    def select(self, node: f.Select, keys: Compiled, queries: Compiled) -> SelectorTree:
        constant = [isinstance(x, Table) and not x.roots for x in (keys, queries)]
        if any(constant):
            run: Any = self.operators.tabulate if callable(node.test) else self.operators.apply
            holds = run(node.test, [keys, queries])
            return SelectorTree(self._mask(holds, of_keys=constant[1]))
        order = None if callable(node.test) else self._as_integers(keys, queries)
        if order is None:
            keys, queries = self.converter.table(keys), self.converter.table(queries)
            if callable(node.test) or (order := self._as_ranks(node.test, keys, queries)) is None:
                return SelectorTree(self._tabulated(node, keys, queries))
        order = replace(order, distinct=self._is_distinct(keys, order.key))
        return SelectorTree(cases.Condition.of_order(order, str(node.test)))

    def _is_distinct(self, keys: Compiled, key: Int) -> bool:
        """Whether equal keys, in a word of one length, must be at the same position."""
        uniform = dict(_varying(self._length))
        moving = tuple(term for term in key.form if term[0] not in uniform)
        if _varying(replace(key, form=moving)) in self._distinct:
            return True
        if not isinstance(keys, Table):
            return False
        marked = [k for k, root in enumerate(keys.roots) if _varying(root) in self._distinct]
        if not marked:
            return False
        numbers: dict[Value, int] = {}  # 1, 1.0 and True are one key
        codes = np.array([numbers.setdefault(x, len(numbers)) for x in keys.values])[keys.codes]
        grid = np.indices(codes.shape)
        if self._length in keys.roots:
            codes = codes + grid[keys.roots.index(self._length)] * len(numbers)
        return len(np.unique(codes)) == len(np.unique(codes * codes.size + grid[marked[0]]))

    def note_width(self, selection: SelectorTree, width: Int) -> None:
        """Counting the smaller keys ranks them, and ranks are distinct if the keys are."""
        match self._cases(selection):
            case [case] if len(case) == 1:
                ((order, outcomes),) = case.items()
                if isinstance(order, _Order) and order.distinct and outcomes != (0,):
                    self._distinct |= {_varying(width)} if order.key == order.query else set()

    def boxes(self, selection: SelectorTree) -> list[Box]:
        ways = [[self._ways(*item) for item in case.items()] for case in self._cases(selection)]
        if sum(math.prod(map(len, case)) for case in ways) > MAX_HEADS:
            raise _too_many_heads()
        return [_joined(chosen) for case in ways for chosen in product(*case)]

    def order_of_indices(self, selection: SelectorTree) -> tuple[int, ...]:
        """The outcomes, if the selector does nothing but compare the two indices."""
        match self._cases(selection):
            case [case] if list(case) == [_Order(self._index, self._index)]:
                return case[_Order(self._index, self._index)]
        return ()

    def selects_itself(self, selection: SelectorTree) -> bool:
        """Whether each query is sure to select its own position, so that no default is needed."""
        return any(all(starmap(_holds_of_itself, x.items())) for x in self._cases(selection))

    def most(self, selection: SelectorTree) -> int:
        """The most keys that a query can select."""
        bounds = (starmap(self._most, case.items()) for case in self._cases(selection))
        return min(sum(min(each, default=self._longest) for each in bounds), self._longest)

    def _most(self, variable: object, outcomes: tuple[int, ...]) -> int:
        match variable:
            case _Order(key, _, distinct) if outcomes == (0,):
                return 1 if distinct or _varying(key) in self._distinct else self._longest
            case _Mask(indices=(_, _) as counts):
                return counts[outcomes[0]]
        return self._longest

    def _mask(self, holds: Compiled, of_keys: bool) -> cases.Condition:
        mask = _Mask(self.converter.truth(holds), of_keys)
        if of_keys and isinstance(holds, Table) and holds.roots == (self._index,):
            count = int(np.array(list(map(bool, holds.values)))[holds.codes].sum())
            mask = replace(mask, indices=(self._longest - count, count))
        return cases.Condition(mask, cases.TRUTH, [1])

    def _cases(self, selection: SelectorTree) -> list[cases.Case]:
        if selection not in self._known:
            if (found := cases.split(selection, lambda tree: tree.part)) is None:
                raise _too_many_heads()
            self._known[selection] = found
        return self._known[selection]

    def _as_integers(self, keys: Compiled, queries: Compiled) -> _Order | None:
        """Two numbers over one constant denominator. A table of scattered ones is better ranked."""
        tables = [x for x in (keys, queries) if isinstance(x, Table)]
        if len(tables) == 2 and not all(_is_dense(table) for table in tables):
            return None
        a, b = self.converter.number(keys), self.converter.number(queries)
        if a is None or b is None:
            return None
        if a.bottom.size > 1 or b.bottom.size > 1:
            if not (a.is_whole or b.is_whole):
                return None
            # Against an integer, floor + ceiling stands for twice a fraction.
            a, b = (self._doubled(number) for number in (a, b))
        key, query = (number.top for number in self.operators.alike(a, b))
        if query.size > 2 * key.size + 2:
            query = self.builder.clamped(query, key.low - 1, key.high + 1)
        return _Order(key, query)

    def _as_ranks(self, relation: str, keys: Table, queries: Table) -> _Order | None:
        """Values that Python orders, or tells apart, as the relation does, by their ranks."""
        values = [*keys.values, *queries.values]
        kinds = set(map(type, values))
        # A float and a Fraction are compared after rounding, which is not an order.
        if kinds == {str} or (all(map(is_number, values)) and not {float, Fraction} <= kinds):
            values.sort()
        elif relation not in ("==", "!=") or not kinds <= {str, NoneType, *EXACT}:
            return None
        ranks = {value: rank for rank, value in enumerate(dict.fromkeys(values))}
        sides = ((side, [ranks[value] for value in side.values]) for side in (keys, queries))
        key, query = starmap(self.converter.looked_up, sides)
        return _Order(key, query)

    def _doubled(self, number: Ratio) -> Ratio:
        floor = self.operators.floor(number)
        rest = number.top - self.builder.product(floor, number.bottom)
        is_fraction = self.builder.positive(rest.within(0, number.bottom.high - 1))
        return Ratio.whole(floor * 2 + is_fraction)

    def _tabulated(self, node: f.Select, keys: Table, queries: Table) -> cases.Condition:
        """Find the structure of a test: a mask, an equality of classes, an order, or none."""
        if (size := len(keys.values) * len(queries.values)) > MAX_PAIRS:
            raise Refusal(
                f"its test has to be tabulated for {size:,} pairs, and the limit is {MAX_PAIRS:,}; "
                "compare integers with a relation, or use a smaller max_length"
            )
        test = tester(node, list(keys.values), list(queries.values))
        holds = np.zeros((len(queries.values), len(keys.values)), bool)
        fails = np.zeros_like(holds)
        for row, query in enumerate(queries.values):
            try:
                holds[row] = list(map(bool, map(test, keys.values, [query] * holds.shape[1])))
            except Exception:  # A user's function may raise anything.
                for column, key in enumerate(keys.values):
                    try:
                        holds[row, column] = bool(test(key, query))
                    except Exception:
                        fails[row, column] = True
        if callable(node.test):
            self.operators.calls.append(
                CallLog(
                    lambda *pair: bool(test(*pair)), lambda: _tested(keys, queries, holds, fails)
                )
            )
        if fails.any():
            failing = SelectorTree(self._shaped(keys, queries, fails))
            self.operators.faults.append(self._selects_any(failing))
        return self._shaped(keys, queries, holds)

    def _shaped(self, keys: Table, queries: Table, holds: Flags) -> cases.Condition:
        look = self.converter.looked_up
        if (holds == holds[:1]).all() or (holds == holds[:, :1]).all():
            of_keys = bool((holds == holds[:1]).all())
            side, truths = (keys, holds[0]) if of_keys else (queries, holds[:, 0])
            return self._mask(Table(side.roots, truths[side.codes] * 1, [False, True]), of_keys)
        for relation, matrix in (("==", holds), ("!=", ~holds)):
            # A class is named by its first key. What has no partner gets a name of its own.
            named = np.where(matrix.any(axis=1), matrix.argmax(axis=1), -1)
            own = np.where(
                matrix.any(axis=0), named[matrix.argmax(axis=0)], np.arange(len(matrix.T))
            )
            if (matrix == (named[:, None] == own)).all():
                order = _Order(look(keys, own.tolist()), look(queries, named.tolist()))
                return cases.Condition.of_order(order, relation)
        # If the rows are nested, a key is selected by the queries that select enough keys.
        levels, reach = np.unique(holds.sum(axis=1), return_inverse=True)
        needed = np.where(holds, reach[:, None], len(levels)).min(axis=0)
        if (holds == (needed <= reach[:, None])).all():
            order = _Order(look(keys, needed.tolist()), look(queries, reach.tolist()))
            return cases.Condition.of_order(order, "<=")
        return cases.Condition(_Matrix(keys, queries, holds), cases.TRUTH, [1])

    def _ways(self, variable: object, outcomes: tuple[int, ...]) -> list[Box]:
        one = Int.of(1)
        if isinstance(variable, _Mask):
            fails = 1 - variable.holds if outcomes[0] else variable.holds
            if fails.size == 1:
                return [] if fails.low else [Box()]
            return [Box(clashes=((fails, one) if variable.of_keys else (one, fails),))]
        if isinstance(variable, _Matrix):
            return self._by_classes(variable, variable.holds != bool(outcomes[0]))
        assert isinstance(variable, _Order)
        low = min(variable.key.low, variable.query.low)
        key, query = variable.key - low, variable.query - low
        if outcomes == (0,):
            return [Box(equal=((key, query),))]
        count = 1
        while max(key.high, query.high) // _BASE ** (count - 1) >= _TOP_DIGIT:
            count += 1
        boxes, digits = [], (self.builder.digits(x, _BASE, count) for x in (key, query))
        for place, (own, other) in enumerate(zip(*digits, strict=True)):
            step = _BASE ** (place + 1)
            above = tuple(self.builder.quotient(x, step) for x in (key, query))
            # A key with this digit clashes with the queries whose digit is on the wrong side.
            sign, strict = 1 if -1 in outcomes else -1, int(0 not in outcomes or place > 0)
            clashes = [
                (self.builder.equals(own, k), self.builder.positive((k - other) * sign + strict))
                for k in range(own.low, own.high + 1)
            ]
            equal = ((above[0], above[1]),) if place < count - 1 else ()
            boxes.append(Box(equal, tuple(pair for pair in clashes if pair[1].high)))
        return boxes

    def _by_classes(self, matrix: _Matrix, clashes: Flags) -> list[Box]:
        """A dimension for each class of keys that the queries treat alike."""
        columns, classes = np.unique(clashes, axis=1, return_inverse=True)
        if columns.shape[1] > _MAX_CLASSES:
            raise Refusal(
                f"its test tells {columns.shape[1]:,} kinds of key apart with no order among them, "
                f"and the limit is {_MAX_CLASSES}; write it with comparisons, & and |"
            )
        code = self.converter.looked_up(matrix.keys, classes.ravel().tolist())
        pairs = [
            (
                self.converter.is_at(code, k),
                self.converter.looked_up(matrix.queries, column.tolist()),
            )
            for k, column in enumerate(columns.T)
            if column.any()
        ]
        return [Box(clashes=tuple(pairs))]


def _joined(boxes: Sequence[Box]) -> Box:
    equal = tuple(pair for box in boxes for pair in box.equal)
    return Box(equal, tuple(pair for box in boxes for pair in box.clashes))


def _holds_of_itself(variable: object, outcomes: tuple[int, ...]) -> bool:
    """Whether this is sure to hold when the key is the query."""
    match variable:
        case _Order(key, query):
            return key.form == query.form and 0 in outcomes
        case _Mask(holds):
            return holds == Int.of(outcomes[0])
    return False


def _tested(
    keys: Table, queries: Table, holds: Flags, fails: Flags
) -> Iterator[tuple[tuple[Value, ...], Value]]:
    for row, column in np.argwhere(~fails):
        yield (keys.values[column], queries.values[row]), bool(holds[row, column])


def _varying(value: Int) -> LinearForm:
    """The form without its constant, and in lowest terms. Only a constant has none."""
    return primitive(split_constant(value.form)[1])[0]


def _is_dense(table: Table) -> bool:
    values = table.values
    return set(map(type, values)) <= {bool, int} and max(values) - min(values) < 4 * len(values)


def _too_many_heads() -> Refusal:
    return Refusal(
        f"its selector needs more than {MAX_HEADS:,} heads; use fewer inequalities, or keys with "
        "fewer values"
    )
