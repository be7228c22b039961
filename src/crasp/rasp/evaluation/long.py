"""Evaluation with NumPy columns. A selector is worked out only by the attention that uses it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, assert_never

import numpy as np

from crasp.base.outputs import Value
from crasp.rasp import forms as f
from crasp.rasp.evaluation.attention import attend, width
from crasp.rasp.evaluation.columns import Numbers, constant, from_values
from crasp.rasp.evaluation.elementwise import apply, tabulate
from crasp.rasp.evaluation.short import row_values
from crasp.rasp.evaluation.slices import Selection


def compute(node: f.Node, operands: list[Any], tokens: Sequence[Value]) -> Any:
    size = len(tokens)
    match node:
        case f.Tokens():
            return from_values(tokens)
        case f.Indices():
            return Numbers(np.arange(size))
        case f.Length():
            return constant(size, size)
        case f.Constant(value=value):
            return constant(value, size)
        case f.Row():
            return from_values(row_values(node, size))
        case f.Apply(operator=operator):
            return apply(operator, operands)
        case f.Call(function=function):
            return tabulate(function, operands)
        case f.Select():
            return Selection(node, columns=tuple(operands))
        case f.Combine():
            return Selection(node, (), tuple(operands), node.operator)
        case f.Attend():
            return attend(node, operands[0], operands[1], size)
        case f.Width():
            return Numbers(width(operands[0], size))
        case f.Named():
            return operands[0]
        case _:
            assert_never(node)
