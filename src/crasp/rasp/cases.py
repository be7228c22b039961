"""A combination of selectors as disjoint cases, for the evaluator and the compiler alike."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from itertools import groupby
from typing import NamedTuple

from crasp.rasp.scalars import OPERATORS, RELATIONS

ORDER = (-1, 0, 1)  # the key is below the query, at it, or above it
TRUTH = (0, 1)
MAX_CASES = 256
MAX_WORK = 100_000  # parts of the selector, times the cases in which they are looked at

Case = dict[Hashable, tuple[int, ...]]
"""The run of outcomes that is left for each of some variables."""


class Condition(NamedTuple):
    """True for some of a variable's outcomes."""

    variable: Hashable
    outcomes: tuple[int, ...]
    holds: Collection[int]

    @staticmethod
    def of_order(variable: Hashable, relation: str) -> Condition:
        return Condition(variable, ORDER, [x for x in ORDER if RELATIONS[relation](x, 0)])


class Connective(NamedTuple):
    operator: str
    operands: Sequence[int]


Part = Condition | Connective


def split(parts: Sequence[Part]) -> list[Case] | None:
    """The cases in which the last part holds; None if there are too many."""
    cases, stack, work = list[Case](), list[Case]([{}]), 0
    while stack:
        case = stack.pop()
        if (work := work + len(parts)) > MAX_WORK or len(cases) > MAX_CASES:
            return None
        if (test := _open(parts, case)) is True:
            cases.append(case)
        elif test is not False:
            runs = groupby(case.get(test.variable, test.outcomes), test.holds.__contains__)
            stack += [case | {test.variable: tuple(run)} for _, run in runs]
    return cases


def _open(parts: Sequence[Part], case: Case) -> Condition | bool:
    """The value in this case, or else a test that it still depends on."""
    values: list[Condition | bool] = []
    for part in parts:
        if isinstance(part, Condition):
            found = {x in part.holds for x in case.get(part.variable, part.outcomes)}
            values.append(found.pop() if len(found) == 1 else part)
            continue
        operands = [values[operand] for operand in part.operands]
        known = [value for value in operands if isinstance(value, bool)]
        if part.operator in "&|" and (part.operator == "|") in known:
            values.append(part.operator == "|")
        elif len(known) == len(operands):
            values.append(OPERATORS[part.operator.replace("~", "not")](*known))
        else:
            values.append(next(x for x in operands if not isinstance(x, bool)))
    return values[-1]
