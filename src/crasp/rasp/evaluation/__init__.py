"""Running a plan on an input: with lists if it is short, and with NumPy if it is long."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from crasp.base.outputs import Value
from crasp.rasp.evaluation import short
from crasp.rasp.plan import Fault, Plan

SHORT = 40  # tokens


def evaluate(plan: Plan, tokens: Sequence[Value], kept: Collection[int] = ()) -> list[Any]:
    """The value of the last step and of the `kept` ones, by index: a list, or has `tolist`."""
    values: list[Any] = []
    try:
        _fill(values, plan, tokens, kept)
    except Fault as fault:
        raise plan.error(len(values), fault) from fault.cause
    return values


def evaluated_steps(plan: Plan, tokens: Sequence[Value]) -> tuple[list[Any], bool]:
    """Each sequence as a list, up to the first step that has no value, and whether that is all."""
    values: list[Any] = []
    with suppress(Fault):
        _fill(values, plan, tokens, range(len(plan.steps)))
    listed = [x.tolist() if hasattr(x, "tolist") else x for x in values]
    return listed, len(values) == len(plan.steps)


def _fill(values: list[Any], plan: Plan, tokens: Sequence[Value], kept: Collection[int]) -> None:
    if len(tokens) <= SHORT:
        for node, operands in plan.steps:
            values.append(short.STEPS[type(node)](node, [values[x] for x in operands], tokens))
        return
    from crasp.rasp.evaluation import long

    for node, operands in plan.steps:
        values.append(long.compute(node, [values[x] for x in operands], tokens))
        for operand in operands:  # A column is freed after its last use.
            if plan.last_uses[operand] == len(values) - 1 and operand not in kept:
                values[operand] = None
