"""A combination of selectors as disjoint cases, for the evaluator and the compiler alike."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from itertools import groupby
from typing import Any, NamedTuple

from crasp.base.graphs import postorder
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


def split(root: Any, condition: Callable[[Any], Condition | None]) -> list[Case] | None:
    """The cases in which a selector holds, or None if there are too many.

    It is a tree, each part of which has a `condition`, or else an `operator` and `operands`.
    """
    parts = {part: condition(part) for part in postorder(root, lambda part: part.operands)}
    cases, stack, work = list[Case](), list[Case]([{}]), 0
    while stack:
        case = stack.pop()
        if (work := work + len(parts)) > MAX_WORK or len(cases) > MAX_CASES:
            return None
        if (test := _undecided(parts, case)[root]) is True:
            cases.append(case)
        elif test is not False:
            runs = groupby(case.get(test.variable, test.outcomes), test.holds.__contains__)
            stack += [case | {test.variable: tuple(run)} for _, run in runs]
    return cases


def _undecided(parts: dict[Any, Condition | None], case: Case) -> dict[Any, Condition | bool]:
    """Each part's value in this case, or else a condition that it still depends on."""
    values: dict[Any, Condition | bool] = {}
    for part, test in parts.items():
        if test is not None:
            found = {x in test.holds for x in case.get(test.variable, test.outcomes)}
            values[part] = found.pop() if len(found) == 1 else test
            continue
        operands = [values[operand] for operand in part.operands]
        known = [value for value in operands if isinstance(value, bool)]
        if part.operator in "&|" and (part.operator == "|") in known:
            values[part] = part.operator == "|"
        elif len(known) == len(operands):
            values[part] = OPERATORS[part.operator.replace("~", "not")](*known)
        else:
            values[part] = next(x for x in operands if not isinstance(x, bool))
    return values
