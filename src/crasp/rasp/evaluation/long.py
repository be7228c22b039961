"""Evaluation with NumPy columns, of one long word or of many short ones that have one length."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, assert_never

import numpy as np

from crasp.base.outputs import Value
from crasp.rasp import forms as f
from crasp.rasp.evaluation.attention import Selected, attend
from crasp.rasp.evaluation.columns import Column, Numbers, constant, from_values, settled
from crasp.rasp.evaluation.elementwise import apply, tabulate
from crasp.rasp.evaluation.grid import Grid, compared
from crasp.rasp.evaluation.ranks import Ranks
from crasp.rasp.evaluation.runs import Runs
from crasp.rasp.evaluation.short import row_values
from crasp.rasp.evaluation.slices import Selection, combined
from crasp.rasp.plan import Plan


class Columns:
    """The `tokens` of some words stand end to end, and a column has those words interleaved.

    In a single word, a selector is worked out only by the attention that uses it.
    """

    def __init__(self, tokens: Sequence[Value], words: int = 1) -> None:
        self.tokens, self.size = tokens, len(tokens)
        self.length, self.words = len(tokens) // words, words
        self._ranks = lru_cache(4)(Ranks)

    def fill(self, values: list[Any], plan: Plan, kept: Collection[int] = ()) -> None:
        """Append each step's value. A column that is not `kept` is freed after its last use."""
        for node, operands in plan.steps:
            values.append(self.compute(node, [values[x] for x in operands]))
            for operand in operands:
                if plan.last_uses[operand] == len(values) - 1 and operand not in kept:
                    values[operand] = None

    def compute(self, node: f.Node, operands: list[Any]) -> Any:
        if not isinstance(node, f.Select | f.Combine):
            return settled(self._sequence(node, operands), self.words)
        if self.words == 1 and isinstance(node, f.Select):
            return Selection(node, columns=tuple(operands))
        if isinstance(node, f.Select):
            return compared(node, operands[0], operands[1], (self.length, self.words), self._ranks)
        if self.words == 1:
            return Selection(node, (), tuple(operands), node.operator)
        return combined(node, operands)

    def _sequence(self, node: f.SequenceNode, operands: list[Any]) -> Column:
        size, words = self.size, self.words
        match node:
            case f.Tokens():
                column = from_values(self.tokens)
                if words == 1:
                    return column
                return column.take(np.arange(size).reshape(words, -1).T.ravel())
            case f.Indices():
                return Numbers(np.arange(self.length).repeat(words))
            case f.Length():
                return constant(self.length, size)
            case f.Constant(value=value):
                return constant(value, size)
            case f.Row():
                return from_values(row_values(node, self.length)).take(np.arange(size) // words)
            case f.Apply(operator=operator):
                return apply(operator, operands)
            case f.Call(function=function):
                return tabulate(function, operands)
            case f.Attend():
                return attend(node, self._selected(operands[0]), operands[1])
            case f.Width():
                return Numbers(self._selected(operands[0]).widths())
            case f.Named():
                named: Column = operands[0]
                return named
            case _:
                assert_never(node)

    def _selected(self, selector: Any) -> Selected:
        return Runs(selector, self.size) if self.words == 1 else Grid(selector)
