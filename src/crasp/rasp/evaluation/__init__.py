"""Running a plan with lists on a short input, and with NumPy on a long one or on many."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from crasp.base.errors import RaspError, in_word
from crasp.base.graphs import postorder
from crasp.base.outputs import Value
from crasp.base.progress import Task
from crasp.rasp.evaluation import short
from crasp.rasp.forms import Node
from crasp.rasp.plan import Fault, Plan

SHORT = 40  # tokens
FEW = 16  # words


def evaluate(plan: Plan, tokens: Sequence[Value], kept: Collection[int] = ()) -> list[Any]:
    """The value of the last step and of the `kept` ones, by index: a list, or has `tolist`."""
    values: list[Any] = []
    try:
        _fill(values, plan, tokens, kept)
    except Fault as fault:
        raise plan.error(len(values), fault) from fault.cause
    return values


def output(plan: Plan, tokens: Sequence[Value]) -> list[Value]:
    return _listed(evaluate(plan, tokens)[-1])


def evaluate_all(plan: Plan, words: Sequence[Sequence[Value]]) -> list[list[Value]]:
    """The output on each word. An error is that of the first word that has one."""
    outputs: list[Any] = [None] * len(words)
    with Task("running", len(words)) as task:
        if len(words) >= FEW:
            from crasp.rasp.evaluation.batches import together

            for indices, found in together(plan, words):
                deque(map(outputs.__setitem__, indices, found), 0)
                task.done += len(indices)
        if task.done < len(words):
            for index in task.counting([k for k, found in enumerate(outputs) if found is None]):
                try:
                    outputs[index] = output(plan, words[index])
                except RaspError as error:
                    raise in_word(index, error) from error.__cause__
    return outputs


def evaluated_steps(plan: Plan, tokens: Sequence[Value]) -> tuple[list[Any], bool]:
    """Each sequence as a list, up to the first step that has no value, and whether that is all."""
    values: list[Any] = []
    with suppress(Fault):
        _fill(values, plan, tokens, range(len(plan.steps)))
    return list(map(_listed, values)), len(values) == len(plan.steps)


class Example:
    """One input, which remembers the value of every node that has been run on it."""

    def __init__(self, tokens: Sequence[Value]) -> None:
        self.tokens, self._values = tokens, dict[Node, Any]()
        self._compute: Callable[[Node, list[Any]], Any] = partial(short.compute, tokens)
        if len(tokens) > SHORT:
            from crasp.rasp.evaluation.long import Columns

            self._compute = Columns(tokens).compute

    def output(self, root: Node) -> list[Value]:
        """Raises `Fault`."""
        values = self._values
        for node in postorder(root, lambda node: () if node in values else node.operands):
            if node not in values:
                values[node] = self._compute(node, [values[x] for x in node.operands])
        return _listed(values[root])


def _listed(values: Any) -> list[Value]:
    return values.tolist() if hasattr(values, "tolist") else values  # type: ignore[no-any-return]


def _fill(values: list[Any], plan: Plan, tokens: Sequence[Value], kept: Collection[int]) -> None:
    if len(tokens) <= SHORT:
        for node, operands in plan.steps:
            values.append(short.STEPS[type(node)](node, [values[x] for x in operands], tokens))
        return
    from crasp.rasp.evaluation.long import Columns

    Columns(tokens).fill(values, plan, kept)
