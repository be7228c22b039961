"""RASP's selectors as attention scores.

A comparison is a matrix over the values of its queries and keys. A head gives a penalty to each key
that its query does not select, so a conjunction adds penalties, and selected keys all score 0.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from crasp.base.arrays import Flags, Integers
from crasp.base.graphs import postorder
from crasp.base.outputs import Value
from crasp.compiler.ordinary.tables import Tables
from crasp.compiler.ordinary.values import Table, joint_size, roots_of, together
from crasp.compiler.rasp.builder import Refusal
from crasp.compiler.rasp.functions import NoValue
from crasp.features.forms import BOS, Form, total
from crasp.features.parts import Head, Score
from crasp.rasp.cases import TRUTH, Condition, split
from crasp.rasp.scalars import OPERATORS, RELATIONS

_MOST_PAIRS = 2**23
_FEW_KINDS = 64  # of queries or keys, for which a disjunction is one head
_JUDGED = 2**13  # states, up to which a selector's properties are looked for


class Relation(NamedTuple):
    """`matrix[query, key]`, by the codes of their values."""

    keys: Table
    queries: Table
    matrix: Flags

    @property
    def roots(self) -> object:
        return frozenset(self.keys.roots), frozenset(self.queries.roots)

    @property
    def selects_one(self) -> bool:
        """At most."""
        return bool(self.matrix.sum(axis=1).max() <= 1) and self.keys.distinct

    @property
    def selects_itself(self) -> bool:
        if joint_size(roots_of(self[:2])) > _JUDGED:
            return bool(self.matrix.all())
        keys, queries = together(self[:2])[2].T
        return bool(self.matrix[queries, keys].all())


@dataclass(eq=False)
class Selection:
    relation: Relation | None = None
    operator: str = ""
    operands: tuple[Selection, ...] = ()

    def parts(self) -> list[Selection]:
        return list(postorder(self, lambda part: part.operands))

    @property
    def relations(self) -> list[Relation]:
        return [part.relation for part in self.parts() if part.relation]

    @property
    def uniform(self) -> bool:
        return all(relation.queries.uniform for relation in self.relations)


Conjunction = list[Relation]


class Selectors:
    def __init__(self, tables: Tables) -> None:
        self.tables, builder = tables, tables.builder
        vocabulary = builder.vocabulary
        self.not_eos = builder.all_but([vocabulary.eos], "not EOS")
        symbols = range(vocabulary.first, vocabulary.unknown)
        self.outside = builder.all_but([*symbols, vocabulary.bos], "neither a symbol nor BOS")

    def select(
        self, test: str | Callable[[Value, Value], object], keys: Table, queries: Table
    ) -> tuple[Selection, Selection | None]:
        """The selector, and one for the pairs that cannot be compared, if there are any."""
        shape = len(queries.values), len(keys.values)
        _check_pairs(*shape)
        numbers = [*keys.values, *queries.values]
        if not callable(test) and all(type(x) in (int, float) and abs(x) < 2**53 for x in numbers):
            matrix = RELATIONS[test](np.array(keys.values), np.array(queries.values)[:, None])
            return Selection(Relation(keys, queries, matrix)), None
        function = test if callable(test) else OPERATORS[test]
        pairs = [(key, query) for query, key in product(queries.values, keys.values)]
        results, _ = self.tables.outcomes(
            lambda *pair: bool(function(*pair)), pairs, [keys, queries]
        )
        holds = np.reshape([x is True for x in results], shape)
        lacks = np.reshape([isinstance(x, NoValue) for x in results], shape)
        if lacks.all():
            raise Refusal(f"it gives {results[0].cause} on every input")
        faulty = Selection(Relation(keys, queries, lacks)) if lacks.any() else None
        return Selection(Relation(keys, queries, holds)), faulty

    def cases(self, selection: Selection) -> list[Conjunction]:
        """Conjunctions that select between them what the selector does, and no key twice."""
        relations = selection.relations
        found = split(selection, lambda x: x.relation and Condition(x, TRUTH, [1]))
        cases = []
        for case in found or ():
            groups = defaultdict(list)
            for part, (holds,) in case.items():
                assert isinstance(part, Selection)
                assert part.relation
                groups[part.relation.roots].append(part if holds else Selection(None, "~", (part,)))
            both = (reduce(lambda *x: Selection(None, "&", x), parts) for parts in groups.values())
            merged = list(map(self.merged, both))
            if all(relation.matrix.any() for relation in merged):
                cases.append([relation for relation in merged if not relation.matrix.all()])
        sides = (roots_of(x[side] for x in relations) for side in (0, 1))  # type: ignore[misc]
        small = max(map(joint_size, sides)) <= _FEW_KINDS or len({x.roots for x in relations}) == 1
        if found is None or (len(cases) > 1 and small):
            return [[self.merged(selection)]]
        return cases

    def conjunction(self, selection: Selection) -> Conjunction | None:
        """None if it selects nothing."""
        cases = self.cases(selection)
        return [self.merged(selection)] if cases[1:] else cases[0] if cases else None

    def merged(self, selection: Selection) -> Relation:
        """The selector as one comparison, of all its keys together with all its queries."""
        if selection.relation:
            return selection.relation
        leaves = [part for part in selection.parts() if part.relation]
        keys, key_cases = self._zipped([x.keys for x in selection.relations])
        queries, query_cases = self._zipped([x.queries for x in selection.relations])
        _check_pairs(len(query_cases), len(key_cases))
        matrices: dict[Selection, Flags] = {}
        for part in selection.parts():
            if part.relation:
                k = leaves.index(part)
                matrices[part] = part.relation.matrix[np.ix_(query_cases[:, k], key_cases[:, k])]
            else:
                operands = [matrices[operand] for operand in part.operands]
                matrices[part] = (
                    OPERATORS[part.operator](*operands) if operands[1:] else ~operands[0]
                )
        return Relation(keys, queries, matrices[selection])

    def _zipped(self, tables: Sequence[Table]) -> tuple[Table, Integers]:
        if len(set(tables)) == 1:
            return tables[0], np.arange(len(tables[0].values)).repeat(len(tables)).reshape(
                -1, len(tables)
            )
        roots, where, cases = together(self.tables.narrowed(tables))
        texts = [
            tuple(x.values[k] for x, k in zip(tables, case, strict=True)) for case in cases.tolist()
        ]
        return Table(roots, where, texts), cases

    def ranks(self, selection: Selection) -> bool:
        """Whether it puts the positions in one order, so that no two have the same width."""
        relations = selection.relations
        size = joint_size(roots_of(x.keys for x in relations))
        if size**2 > _MOST_PAIRS or any(x.keys is not x.queries for x in relations):
            return False
        keys, _, matrix = self.merged(selection)
        below = matrix.sum(axis=1)
        ordered = any(
            (matrix == test(below, below[:, None])).all() for test in (np.less, np.less_equal)
        )
        return ordered and keys.mapped(below.tolist()).distinct

    def head(
        self,
        conjunction: Conjunction,
        rank: Table | None = None,
        even: bool = False,
        counts: bool = False,
    ) -> Head:
        """It attends to the selected keys of the highest rank, or to BOS if none is selected.

        One that `counts` attends to BOS as well. All that are not symbols attend to EOS.
        """
        tables = self.tables
        top = len(rank.values) - 1 if rank else 0
        ranked = total(x * (top - k) for k, x in enumerate(tables.flags(rank))) if rank else Form()
        penalty = top + 1 + (not counts and not finds_itself(conjunction))
        at_bos = 0 if counts else top + 1
        scores = [
            Score(tables.special, -self.not_eos),
            Score(tables.symbol, -total([ranked, BOS * at_bos, self.outside * penalty])),
        ]
        for keys, queries, matrix in conjunction:
            matrix, rows = _distinct_rows(matrix)
            matrix, columns = _distinct_rows(matrix.T)
            key_flags = [x * -penalty for x in tables.classes(keys, columns)]
            for flag, selected in zip(tables.classes(queries, rows), matrix.T, strict=True):
                if not selected.all():
                    scores.append(
                        Score(flag, total(key_flags[k] for k in np.flatnonzero(~selected)))
                    )
        return Head(tuple(scores), 1, top + 1, len(conjunction) + 1, even)


def finds_itself(conjunction: Conjunction) -> bool:
    """If so, it never selects nothing."""
    return all(relation.selects_itself for relation in conjunction)


def _distinct_rows(matrix: Flags) -> tuple[Flags, Integers]:
    """In the order in which they first come, and which of them each row is."""
    numbers: dict[bytes, int] = {}
    classes = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in matrix])
    return matrix[np.unique(classes, return_index=True)[1]], classes


def _check_pairs(queries: int, keys: int) -> None:
    if queries * keys > _MOST_PAIRS:
        raise Refusal(
            f"it compares {queries:,} kinds of query with {keys:,} kinds of key, and the limit is "
            f'{_MOST_PAIRS:,} pairs; use a smaller max_length, or target="olmo2"'
        )
