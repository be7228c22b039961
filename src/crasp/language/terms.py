"""Typed expressions with their place in the source."""

from __future__ import annotations

from dataclasses import dataclass

from lark import Token

from crasp.language import nodes as n
from crasp.language.diagnostics import Diagnostic, Span
from crasp.language.types import Mistyped, Type, infer


@dataclass(frozen=True)
class Term:
    """An expression, with the first `(i)` and `(j)` marks in it that no count has bound.

    `doubt` is the error to raise if the term ends up inside a count: a `(j)` mark decided how it
    was read, and there the mark would fit the outer count too. `says_i` is set by `i % …`, which
    decides a reading as `(i)` does but is allowed inside a count.
    """

    node: n.Node
    type: Type
    span: Span
    i_mark: Token | None = None
    j_mark: Token | None = None
    doubt: Diagnostic | None = None
    says_i: bool = False


def leaf(node: n.Node, span: Span) -> Term:
    return combine(lambda _: node, span)


def combine(make: n.Operator, span: Span, *operands: Term) -> Term:
    """Apply an operator to terms, checking their types."""
    node = make(tuple([operand.node for operand in operands]))
    try:
        found = infer(node, [operand.type for operand in operands])
    except Mistyped as fault:
        if fault.operand is None:
            raise Diagnostic(span, fault.message, fault.hint) from None
        culprit = operands[fault.operand]
        hint = fault.hint
        if isinstance(culprit.node, n.Count) and isinstance(node, n.And | n.Or):
            hint += "\nto count a formula that has a comparison, bracket it: #(P and C > 0)"
        raise Diagnostic(culprit.span, fault.message, hint) from None
    i_mark = j_mark = doubt = None
    says_i = False
    for operand in reversed(operands):
        i_mark = operand.i_mark or i_mark
        j_mark = operand.j_mark or j_mark
        doubt, says_i = operand.doubt or doubt, says_i or operand.says_i
    return Term(node, found, span, i_mark, j_mark, doubt, says_i)
