"""The formulas that are searched, and how long each is taken to be.

They are Boolean combinations of linear comparisons of counts, with `not` only at the leaves.
`min`, `max` and conditionals need no term, as a comparison of one splits into cases. Terms compare
by value, and the search keeps them small enough to recurse over.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from crasp.base.linear import collected


class Test(NamedTuple):
    """Whether the current symbol has this code, or whether it has not."""

    code: int
    holds: bool = True


class Phase(NamedTuple):
    period: int
    residue: int
    holds: bool = True


class Count(NamedTuple):
    """Of the positions from `nearest` to `farthest` back."""

    body: Formula
    nearest: int = 0
    farthest: int | None = None


Form = tuple[tuple[Count, int], ...]


class Compare(NamedTuple):
    """Whether form ≥ bound or, if `is_equal`, form = bound. `compare` makes the canonical one."""

    form: Form
    bound: int
    is_equal: bool
    holds: bool


class Join(NamedTuple):
    """With no parts, a conjunction is true and a disjunction false."""

    parts: tuple[Formula, ...]
    is_and: bool


class Linear(NamedTuple):
    form: Form
    constant: int = 0


Formula = Test | Phase | Compare | Join
TRUE, FALSE = Join((), True), Join((), False)

# A number other than 0 costs FIRST, and DOUBLING more each time that it doubles.
FIRST, DOUBLING = 1.1, 1.0
EQUALITY = -0.05  # If the examples allow both, = claims more than ≥, and so is likelier.
ZERO_TEST = 1.0  # is saved by only asking whether a deep count is 0
REPEAT = 1.3  # for a further mention of a count
_KEPT = 1 << 16


def negated(formula: Formula) -> Formula:
    if isinstance(formula, Join):
        return join(not formula.is_and, map(negated, formula.parts))
    return formula._replace(holds=not formula.holds)


def join(is_and: bool, parts: Iterable[Formula]) -> Formula:
    flat: dict[Formula, None] = {}
    for part in parts:
        if isinstance(part, Join) and part.is_and == is_and:
            flat |= dict.fromkeys(part.parts)
        elif isinstance(part, Join) and not part.parts:
            return part
        else:
            flat[part] = None
    return next(iter(flat)) if len(flat) == 1 else Join(tuple(sorted(flat, key=_order)), is_and)


def compare(terms: Iterable[tuple[Count, int]], bound: int, is_equal: bool = False) -> Formula:
    form = sorted(collected([(terms, 1)]), key=lambda term: _order(term[0]))
    if not form:
        return TRUE if bound == 0 or (bound < 0 and not is_equal) else FALSE
    holds, factor = True, math.gcd(*(k for _, k in form))
    if form[0][1] < 0:
        form = [(count, -k) for count, k in form]
        bound, holds = -bound + (not is_equal), is_equal
    if is_equal and bound % factor:
        return FALSE
    if is_equal and bound == 0 and all(k > 0 for _, k in form):
        bound, is_equal, holds = 1, False, False
    return Compare(tuple((x, k // factor) for x, k in form), -(-bound // factor), is_equal, holds)


def exists(count: Count, times: int = 1) -> Formula:
    return Compare(((count, 1),), times, False, True)


def at_symbol(formula: Formula, code: int) -> Formula:
    """What it comes to at a position that has this symbol."""
    if isinstance(formula, Join):
        return join(formula.is_and, (at_symbol(part, code) for part in formula.parts))
    if isinstance(formula, Test):
        return TRUE if (formula.code == code) == formula.holds else FALSE
    return formula


def leaves(formula: Formula) -> Iterator[Test | Phase | Compare]:
    """Those outside every count."""
    if isinstance(formula, Join):
        for part in formula.parts:
            yield from leaves(part)
    else:
        yield formula


def outer_counts(formula: Formula) -> list[Count]:
    forms = (leaf.form for leaf in leaves(formula) if isinstance(leaf, Compare))
    return [count for form in forms for count, _ in form]


def all_counts(formulas: Iterable[Formula]) -> list[Count]:
    """Each once, after those within it."""
    found: dict[Count, None] = {}

    def visit(formula: Formula) -> None:
        for count in outer_counts(formula):
            if count not in found:
                visit(count.body)
                found[count] = None

    for formula in formulas:
        visit(formula)
    return list(found)


@lru_cache(_KEPT)
def depth(formula: Formula) -> int:
    return max((1 + depth(count.body) for count in outer_counts(formula)), default=0)


def is_deep(count: Count) -> bool:
    """Whether its body does more than look at the symbols nearby."""
    return any(x.nearest != x.farthest or depth(x.body) for x in outer_counts(count.body))


@lru_cache(_KEPT)
def intricacy(formula: Formula) -> int:
    """How often it asks more of a deep count than whether it is 0."""
    tests = (x for x in leaves(formula) if isinstance(x, Compare) and x[1:3] != (1, False))
    sums = (x for x in leaves(formula) if isinstance(x, Compare) and len(x.form) > 1)
    return sum(is_deep(count) for test in {*tests, *sums} for count, _ in test.form)


@lru_cache(_KEPT)
def is_plain(formula: Formula) -> bool:
    """Whether it has no period and no window."""
    return not any(isinstance(leaf, Phase) for leaf in leaves(formula)) and all(
        count.farthest is None and count.nearest < 2 and is_plain(count.body)
        for count in outer_counts(formula)
    )


@lru_cache(_KEPT)
def cost(term: Formula | Count) -> float:
    """About the number of nodes, with large numbers dearer than small ones."""
    match term:
        case Test(_, holds):
            return 1 if holds else 1.4
        case Phase(period, residue, holds):
            return 1.4 + math.log2(period) + 0.1 * (bool(residue) + (not holds))
        case Count(body, nearest, farthest):
            own = cost(body) + (2 if is_deep(term) else 0.3)
            if farthest is None:
                return own + 2 * nearest
            return own + 0.4 * (farthest - 1) + 2.5 * (nearest < farthest)
        case Compare(((count, 1),), 1, False) if is_deep(count):
            return 1 + cost(count) - ZERO_TEST
        case Compare(form, bound, is_equal):
            number = bound - (bound > 0 and not is_equal)  # C ≥ 3 is C > 2.
            return form_cost(form) + _number_cost(number) + EQUALITY * is_equal
        case Join(parts):
            return sum(map(cost, parts)) + len(parts) - 1 if parts else 1.05


def form_cost(form: Form) -> float:
    """With an operator before each term."""
    return sum(1 + cost(count) + _number_cost(abs(k) - 1) for count, k in form)


@lru_cache(_KEPT)
def shared_cost(formula: Formula) -> float:
    """A count that is mentioned again is not written again."""
    counts = outer_counts(formula)
    repeated = (x for k, x in enumerate(counts) if x in counts[:k])
    return cost(formula) - sum(cost(count) - REPEAT for count in repeated)


def _number_cost(number: int) -> float:
    return FIRST + DOUBLING * math.log2(abs(number)) if number else 0


@lru_cache(_KEPT)
def _order(term: Formula | Count) -> tuple[float, str]:
    return cost(term), repr(term)
