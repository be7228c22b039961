"""Formulas as a program that people can read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from math import inf
from operator import add, eq, ge, gt, le, lt, ne
from typing import Any

from crasp.language.names import subscripted
from crasp.learning.examples import Kind
from crasp.learning.search import terms as t
from crasp.learning.search.terms import Compare, Count, Formula, Join, Phase, Test
from crasp.program import Program
from crasp.program import expressions as e
from crasp.program.builder import Builder
from crasp.program.expressions import Expression

_LINE = 3  # comparisons in a formula, above which its cases get lines


def recognizer(formula: Formula, symbols: Sequence[str]) -> Program:
    return written("verdicts", [(True, formula)], symbols)


def written(kind: Kind, lines: Sequence[tuple[Any, Formula]], symbols: Sequence[str]) -> Program:
    """Each formula is the verdict, a label's OUTPUT line, or a symbol's Next_ line."""
    builder = Builder(symbols)
    values = Writer(builder, symbols).expressions([formula for _, formula in lines])
    for (key, _), value in zip(lines, values, strict=True):
        if kind == "verdicts":
            builder.define("Y", value)
        else:
            (builder.output if kind == "labels" else builder.allow)(key, value)
    return builder.build()


class Writer:
    """Each count gets a line, and so does each case of a long formula."""

    def __init__(self, builder: Builder, symbols: Sequence[str]) -> None:
        self._builder, self._symbols = builder, symbols
        self._counts: dict[Count, Expression] = {}
        self._numbers = Counter[str]()

    def expressions(self, formulas: Sequence[Formula]) -> list[Expression]:
        formulas = [_merged(formula) for formula in formulas]
        counts = sorted(t.all_counts(formulas), key=_place)
        for count in counts:
            if count.nearest != count.farthest:
                self._counts[count] = self._define(count)
        return [self._formula(formula) for formula in formulas]

    def _define(self, count: Count) -> Expression:
        match count:
            case Count(Test(code, True), 0, None):
                name = subscripted("C", self._symbols[code])
            case Count(t.TRUE, 0, None):
                name = "length"
            case _:
                name = self._fresh("N")
        return self._builder.define(name, self._count(count))

    def _fresh(self, stem: str) -> str:
        self._numbers[stem] += 1
        return f"{stem}_{self._numbers[stem]}"

    def _count(self, count: Count) -> Expression:
        body, nearest, farthest = count
        if count in self._counts:
            return self._counts[count]
        return e.counted(self._formula(body), nearest, farthest)

    def _formula(self, formula: Formula) -> Expression:
        match formula:
            case Test(code, holds):
                found = e.symbol(self._symbols[code])
            case Phase(period, residue, holds):
                found = e.periodic(period, residue)
            case Compare():
                return self._comparison(formula)
            case Join(parts, is_and):
                is_long = sum(isinstance(x, Compare) for x in t.leaves(formula)) > _LINE
                written = [self._case(x) if is_long else self._formula(x) for x in parts]
                return e.all_of(written) if is_and else e.any_of(written)
        return found if holds else ~found

    def _case(self, part: Formula) -> Expression:
        found = self._formula(part)
        return self._builder.define(self._fresh("Case"), found) if isinstance(part, Join) else found

    def _comparison(self, test: Compare) -> Expression:
        """With no minus sign, and the smaller of the two constants that ≥ and > would have."""
        form, bound, is_equal, holds = test
        left, right = (
            [
                self._count(count) if k == sign else abs(k) * self._count(count)
                for count, k in form
                if k * sign > 0
            ]
            for sign in (1, -1)
        )
        relation = (eq if holds else ne) if is_equal else (ge if holds else lt)
        if not is_equal and bound == 1 and not right:
            bound, relation = 0, gt if holds else eq
        elif not is_equal and bound > 0 and (right or not holds):
            bound, relation = bound - 1, gt if holds else le
        if bound < 0 and right:
            left.append(e.as_expression(-bound))
        elif bound or not right:
            right.append(e.as_expression(bound))
        found: Expression = relation(reduce(add, left), reduce(add, right))
        return found


def _place(count: Count) -> tuple[int, float]:
    """The symbols' counts come first, in the alphabet's order."""
    body = count.body
    return t.depth(body), body.code if isinstance(body, Test) and body.holds else inf


def _merged(formula: Formula) -> Formula:
    """`#P = 0 and #Q = 0` becomes `#(P or Q) = 0`, where that is one short line."""
    if not isinstance(formula, Join):
        return formula
    parts, bodies = list[Formula](), list[Formula]()
    for part in map(_merged, formula.parts):
        match part:
            case Compare(((Count(body, 0, None), 1),), 1, False, holds) if (
                holds != formula.is_and and not isinstance(body, Join) and len(bodies) < _LINE
            ):
                bodies.append(body)
            case _:
                parts.append(part)
    if bodies:
        some = t.exists(Count(t.join(False, bodies)))
        parts.append(t.negated(some) if formula.is_and else some)
    return t.join(formula.is_and, parts)
