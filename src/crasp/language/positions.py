"""Reading the range of a count and periodic predicates, in every spelling."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise

from lark import Token

from crasp.base.text import shortened
from crasp.language import nodes as n
from crasp.language.chains import RELATIONS, CountPrefix, counted
from crasp.language.diagnostics import Diagnostic, Span
from crasp.language.statements import RANGES
from crasp.language.terms import Term, combine, leaf
from crasp.language.types import MAX_DIGITS, TOO_LARGE

_TRIPLE = r"\(([-+]?[0-9]+),([-+]?[0-9]+),([-+]?[0-9]+)\)"
_SIDE = r"[a-z]_(\{)?(?P<position>[ij])(?(1)(?P<offset>[-+][0-9]+)?\})(?P<added>[-+][0-9]+)?"
_MIRRORED = {"<": ">", "<=": ">=", "=": "=", ">=": "<=", ">": "<"}


def integer(token: Token) -> int:
    if len(token) > MAX_DIGITS:
        raise Diagnostic(token, TOO_LARGE)
    return int(token)


def bounded_counter(tokens: list[Token], span: Span, objects: bool) -> CountPrefix:
    """`#`, or `#[…]` with matches and chains of comparisons, which are bounds on i − j.

    In a program that reads `objects`, only numbers match.
    """
    sign = tokens[0].value
    found = (x for token in tokens if token.type == "MATCH" for x in _matches(token, objects))
    matches = tuple(dict.fromkeys(found))
    if not any(token.type == "NAME" for token in tokens):
        return CountPrefix(span, matches=matches, sign=sign)
    positions: list[tuple[str, int]] = []
    relations: list[str] = []
    for before, token in pairwise(tokens[1:-1]):
        if token.type in ("NAME", "MATCH"):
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
    return CountPrefix(span, max(lower, default=-1), min(upper, default=None), matches, sign)


def _matches(token: Token, objects: bool) -> list[n.Match]:
    """`c_{j-1}=c_i+2`, or `match([(1,0,2)])`, with no spaces."""
    text = token.replace("−", "-")
    if re.search(f"[0-9]{{{MAX_DIGITS + 1}}}", text):
        raise Diagnostic(token, TOO_LARGE)
    if re.fullmatch(rf"match\(\[(?:{_TRIPLE},?)*\]\)", text):
        return [n.Match(*map(int, triple)) for triple in re.findall(_TRIPLE, text)]
    sides = [re.fullmatch(_SIDE, side) for side in re.split("==?", text)]
    found = {side["position"]: side for side in sides if side}
    if len(sides) != 2 or len(found) != 2:
        hint = "matches look like c_j = c_i, c_{j-1} = c_i + 1 or match([(1, 0, 1)])"
        raise Diagnostic(token, "a count cannot have this match", hint)
    key, query = found["j"], found["i"]
    shift = int(query["added"] or 0) - int(key["added"] or 0)
    numbers = objects or key["added"] or query["added"]
    return [
        n.Match(-int(key["offset"] or 0), -int(query["offset"] or 0), shift if numbers else None)
    ]


def predecessor(name: Token) -> int | None:
    """How far back `pred`, `predN` or `arityN` of a .cr file looks."""
    match = re.fullmatch(r"(?:pred|arity(?=.))([0-9]{0,20})", name)
    return match and int(match[1] or 1)


def named_counter(sign: Token, name: Token, span: Span) -> CountPrefix:
    distance = predecessor(name)
    if distance is None:
        raise Diagnostic(name, f"unknown range {shortened(name)}", f"{RANGES}, or [pred], [pred4]")
    return CountPrefix(span, distance, distance, sign=sign.value)


def back_counter(tokens: list[Token], span: Span) -> CountPrefix:
    """`#<(s)` and `#<(s,e)` of ALPHABET: files."""
    return CountPrefix(span, integer(tokens[1]), integer(tokens[-2]))


def marked(term: Term, mark: Token) -> Term:
    """`P(i)`, `P(j)`, or a Boolean as it was earlier: `P(i - 2)`."""
    if back := re.search("[0-9]+", mark):
        if not term.type.boolean:
            hint = "count up to there instead, as in #[j <= i - 2] P"
            raise Diagnostic(term.span, "only a Boolean can be read at an earlier position", hint)
        distance = integer(mark.update(value=back[0]))
        term = counted(CountPrefix(term.span, distance, distance, sign="∃"), term)
    return replace(term, i_mark=mark) if "i" in mark else replace(term, j_mark=mark)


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
