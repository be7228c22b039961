"""Reading the range of a count and periodic predicates, in every spelling."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise

from lark import Token

from crasp.base.text import shortened
from crasp.language import nodes as n
from crasp.language.chains import RELATIONS, CountPrefix
from crasp.language.diagnostics import Diagnostic, Span
from crasp.language.statements import RANGES
from crasp.language.terms import Term, combine, leaf
from crasp.language.types import MAX_DIGITS, TOO_LARGE

_MIRRORED = {"<": ">", "<=": ">=", "=": "=", ">=": "<=", ">": "<"}


def integer(token: Token) -> int:
    if len(token) > MAX_DIGITS:
        raise Diagnostic(token, TOO_LARGE)
    return int(token)


def bounded_counter(tokens: list[Token], span: Span) -> CountPrefix:
    """`#`, or `#[…]` with chains of comparisons between i and j, as bounds on i − j."""
    if len(tokens) == 1:
        return CountPrefix(span)
    positions: list[tuple[str, int]] = []
    relations: list[str] = []
    for before, token in pairwise(tokens[1:-1]):
        if token.type == "NAME":
            positions.append((token.value, 0))
        elif token.type == "NUMBER":
            positions[-1] = (positions[-1][0], integer(token) * (1 if before == "+" else -1))
        elif token in RELATIONS or token.type == "COMMA":
            relations.append(RELATIONS.get(token, ","))

    lower, upper = [], []
    for ((left, a), (right, b)), relation in zip(pairwise(positions), relations, strict=True):
        if relation == ",":
            continue
        if {left, right} != {"i", "j"} or relation == "!=":
            raise Diagnostic(span, "a count cannot have this range", RANGES)
        relation, bound = (relation, b - a) if left == "i" else (_MIRRORED[relation], a - b)
        if relation in (">", ">=", "="):
            lower.append(bound + (relation == ">"))
        if relation in ("<", "<=", "="):
            upper.append(bound - (relation == "<"))
    return CountPrefix(span, max(lower, default=-1), min(upper, default=None))


def predecessor(name: Token) -> int | None:
    """How far back `pred` or `predN` of a .cr file looks."""
    match = re.fullmatch(r"pred([0-9]{0,20})", name)
    return match and int(match[1] or 1)


def named_counter(name: Token, span: Span) -> CountPrefix:
    distance = predecessor(name)
    if distance is None:
        raise Diagnostic(name, f"unknown range {shortened(name)}", f"{RANGES}, or [pred], [pred4]")
    return CountPrefix(span, distance, distance)


def back_counter(tokens: list[Token], span: Span) -> CountPrefix:
    """`#<(s)` and `#<(s,e)` of ALPHABET: files."""
    return CountPrefix(span, integer(tokens[1]), integer(tokens[-2]))


def periodic(tokens: list[Token], span: Span, from_zero: bool) -> Term:
    """`i % 3 = 1`, or the `% 3 = 0` of a file whose positions start at 0."""
    *named, _, modulus, relation, remainder = tokens
    period, residue = integer(modulus), integer(remainder)
    if RELATIONS[relation] not in ("=", "!="):
        raise Diagnostic(relation, "a remainder can only be compared with = or !=")
    if named[:1] not in (["i"], ["j"]) and (named or not from_zero):
        hint = f"positions start at 1, and the predicate is written i % {shortened(modulus)} = …"
        raise Diagnostic(span, "only the position i or j has a remainder", hint)

    if named:
        term = leaf(n.Periodic(period, residue), span)
        term = replace(term, says_i=True) if named[0] == "i" else replace(term, j_mark=named[0])
    elif residue < period:
        term = leaf(n.Periodic(period, (residue + 1) % period), span)
    else:
        term = leaf(n.Truth(False), span)
    return term if RELATIONS[relation] == "=" else combine(n.Not, span, term)
