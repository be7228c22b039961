"""Decoding, in which a word grows by its last value. A causal program computes each position once.

Those values are only guesses until an ordinary run on the longer word gives the same. So the
meaning stays that of the evaluators, odd values and errors included.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice

from crasp.base.collector import collector_paused
from crasp.base.errors import RaspError
from crasp.base.outputs import Value
from crasp.base.progress import Task
from crasp.rasp import forms as f
from crasp.rasp import structure
from crasp.rasp.evaluation import output
from crasp.rasp.evaluation.past import Attention
from crasp.rasp.plan import Plan, function_of
from crasp.rasp.scalars import counts_booleans, plain, plain_row, settled

STAGE = 1000  # guesses before the first run that confirms them. Later stages are longer.


def decoded(plan: Plan, prompt: Sequence[Value], most: int, stop: Value) -> list[Value]:
    tokens, end = list(prompt), len(prompt) + most
    guesses = _guesses(plan, tokens) if structure.looking_ahead(plan) is None else iter(())
    # After a long prompt, a few ordinary runs cost less than going through it in Python.
    first = len(prompt) + min(len(prompt) // 16, 64)
    with Task("decoding", most) as task, collector_paused():
        while len(tokens) < end:
            found: list[Value] = []
            room = min(end - len(tokens), 3 * len(tokens) + STAGE) * (len(tokens) >= first)
            with suppress(Exception):  # The ordinary run will say what has no value.
                for token in islice(task.counting(guesses), room):
                    found.append(token)
                    if token == stop:
                        break
            if found and not _confirmed(plan, tokens, found):
                guesses, found = iter(()), []
            *earlier, last = found or output(plan, tokens)[-1:]
            tokens += earlier
            if last == stop:
                break
            tokens.append(last)
            task.done = len(tokens) - len(prompt)
    return tokens[len(prompt) :]


def _confirmed(plan: Plan, tokens: list[Value], guesses: list[Value]) -> bool:
    """The longer word's row may have 1 where a prefix's had True."""
    try:
        values = output(plan, tokens + guesses[:-1])[len(tokens) - 1 :]
    except RaspError:
        return False
    kinds = set(zip(map(type, guesses), map(type, values), strict=True))
    return values == guesses and all(a is b or {a, b} == {bool, int} for a, b in kinds)


def _guesses(plan: Plan, prompt: list[Value]) -> Iterator[Value]:
    rows = _Rows(plan, prompt[:])
    while True:
        yield rows.values[-1][-1]
        rows.append(rows.values[-1][-1])


class _Rows:
    """Each sequence's `values` on the word so far, and a function that gives its next one."""

    def __init__(self, plan: Plan, tokens: list[Value]) -> None:
        self._plan, self._tokens, self._lines = plan, tokens, structure.index_lines(plan)
        self.values: list[list[Value]] = [[] for _ in plan.steps]
        self._types = [set[type]() for _ in plan.steps]
        self._steps: dict[int, tuple[Callable[[int], Value], list[Value], set[type]]] = {}
        self._fill(0)

    def append(self, token: Value) -> None:
        position = len(self._tokens)
        self._tokens.append(token)
        for index, (compute, row, usual) in self._steps.items():
            if type(value := compute(position)) not in usual:
                types, value = self._types[index], plain(value)
                counted = counts_booleans(types)
                if type(value) not in types and counted != counts_booleans(types | {type(value)}):
                    self._fill(index)  # Its earlier values change too.
                    return
                types.add(type(value))
                if counted and type(value) is bool:
                    value = +value
                elif type(value) is not Fraction:
                    usual.add(type(value))
            row.append(value)

    def _fill(self, start: int) -> None:
        for index in range(start, len(self.values)):
            if not self._plan.is_selector(index):
                compute, row = self._function(index), self.values[index]
                values, self._types[index] = plain_row(list(map(compute, range(len(self._tokens)))))
                row[:] = settled(values)
                self._steps[index] = compute, row, set()

    def _function(self, index: int) -> Callable[[int], Value]:
        node, operands = self._plan.steps[index]
        rows = [self.values[operand] for operand in operands]
        match node:
            case f.Tokens():
                return self._tokens.__getitem__
            case f.Indices():
                return int
            case f.Constant(value=value):
                return lambda _: value
            case f.Apply() | f.Call():
                function, first, last = function_of(node), rows[0], rows[-1]
                if len(rows) == 1:
                    return lambda i: function(first[i])
                if len(rows) == 2:
                    return lambda i: function(first[i], last[i])
                return lambda i: function(*[row[i] for row in rows])
        return Attention(self._plan, index, self.values, self._lines).at
