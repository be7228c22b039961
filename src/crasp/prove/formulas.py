"""Z3's formulas as text, as close to C-RASP as they allow."""

from __future__ import annotations

from collections import defaultdict

import z3

from crasp.base.linear import format_sum
from crasp.prove.encoding import Ast, Encoding
from crasp.states.legend import Legend

_RELATIONS = {
    z3.Z3_OP_EQ: ("=", 0, "!=", 0),
    z3.Z3_OP_DISTINCT: ("!=", 0, "=", 0),
    z3.Z3_OP_LE: ("<=", 0, ">=", 1),
    z3.Z3_OP_LT: ("<=", -1, ">=", 0),
    z3.Z3_OP_GE: (">=", 0, "<=", -1),
    z3.Z3_OP_GT: (">=", 1, "<=", 0),
}  # each relation and its negation over the integers, with what they add to the bound


class FormulaPrinter:
    def __init__(self, encoding: Encoding, legend: Legend) -> None:
        self._legend = legend
        self._labels = {x.get_id(): t for x, t in zip(encoding.state, legend.labels, strict=False)}

    def formula(self, term: Ast, holds: bool = True, nested: bool = False) -> str:
        parts, kind = term.children(), term.decl().kind()
        if kind in (z3.Z3_OP_TRUE, z3.Z3_OP_FALSE):
            return str(z3.is_true(term) == holds).lower()
        if kind == z3.Z3_OP_NOT:
            return self.formula(parts[0], not holds, nested)
        if kind in (z3.Z3_OP_AND, z3.Z3_OP_OR):
            word = " and " if z3.is_and(term) == holds else " or "
            text = word.join(self.formula(part, holds, nested=True) for part in parts)
            return f"({text})" if nested else text
        if kind in _RELATIONS and z3.is_int(parts[0]):
            relation, shift = _RELATIONS[kind][:2] if holds else _RELATIONS[kind][2:]
            terms = self._terms(parts[0] - parts[1])
            bound = shift - terms.pop("", 0)
            return self._legend.comparison(terms, relation, bound)
        condition, then, otherwise = {
            z3.Z3_OP_IMPLIES: lambda p, q: (p, q, True),
            z3.Z3_OP_EQ: lambda p, q: (p, q, z3.Not(q)),
            z3.Z3_OP_ITE: lambda p, q, r: (p, q, r),
        }[kind](*parts)  # type: ignore[operator]
        cases = z3.Or(z3.And(condition, then), z3.And(z3.Not(condition), otherwise))
        return self.formula(cases, holds, nested)

    def _terms(self, root: Ast) -> dict[str, int]:
        """The coefficient of each label. The empty label has the constant."""
        terms: dict[str, int] = defaultdict(int)
        stack = [(root, 1)]
        while stack:
            term, k = stack.pop()
            parts = term.children()
            if z3.is_int_value(term):
                terms[""] += k * term.as_long()
            elif z3.is_add(term) or z3.is_sub(term):
                signs = [1] + [-1 if z3.is_sub(term) else 1] * (len(parts) - 1)
                stack += [(part, k * s) for part, s in zip(parts, signs, strict=True)][::-1]
            elif z3.is_app_of(term, z3.Z3_OP_UMINUS):
                stack.append((parts[0], -k))
            elif z3.is_mul(term):
                factor, other = sorted(parts, key=z3.is_int_value, reverse=True)
                stack.append((other, k * factor.as_long()))
            else:
                terms[self._atom(term)] += k
        return terms

    def _atom(self, term: Ast) -> str:
        parts = term.children()
        if not parts:
            return self._labels[term.get_id()]
        if not z3.is_app_of(term, z3.Z3_OP_ITE):
            return f"({self._sum(parts[0])}) {'%' if z3.is_mod(term) else '//'} {parts[1]}"
        then, otherwise = map(self._sum, parts[1:])
        return f"({self.formula(parts[0])} ? {then} : {otherwise})"

    def _sum(self, term: Ast) -> str:
        terms = self._terms(term)
        constant = terms.pop("", 0)
        return format_sum(terms.items(), constant)
