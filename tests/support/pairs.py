"""Seeded pairs of programs for the prover: a generated one, and a rewrite or a mutant of it."""

import math
import time
from dataclasses import dataclass
from random import Random

import crasp

from support.generated import SYMBOLS, Generated, random_definitions, written
from support.reference import RELATIONS, all_words, evaluate

FLIPPED = {"<": ">", "<=": ">=", "=": "=", "!=": "!=", ">=": "<=", ">": "<"}
SWAPPED = {"and": "or", "or": "and", "+": "-", "-": "+", "min": "max", "max": "min", "#": "#<"}
TRUE = ("constant", True)


@dataclass
class Pair:
    first: Generated
    second: Generated
    same: bool  # by construction; a mutant may also happen to mean the same

    @property
    def symbols(self):
        return SYMBOLS if self.first.declared else SYMBOLS + "x"


def pair(seed, depths=(1, 4)):
    """An even seed gives one to three rewrites, and an odd seed one changed token."""
    random = Random(seed)
    definitions = random_definitions(random, random.randint(*depths), random.random() < 0.5)
    changed, same = definitions, seed % 2 == 0
    for _ in range(random.randint(1, 3) if same else 1):
        changed = _changed(changed, _rewrites if same else _mutants, random)
    declared = random.random() < 0.5
    return Pair(written(definitions, declared, random), written(changed, declared, random), same)


def judged(seed, depths=(1, 4), **options):
    """The verdict on a pair and its time, after checking it in every way that can be afforded."""
    case = pair(seed, depths)
    first, second = crasp.parse(case.first.text), crasp.parse(case.second.text)
    start = time.perf_counter()
    verdict = crasp.equivalent(first, second, **options)
    seconds = time.perf_counter() - start
    words = list(all_words(case.symbols, 6))
    differing = first.accepts_all(words) != second.accepts_all(words)
    shortest = min((len(w) for w, d in zip(words, differing, strict=True) if d), default=math.inf)
    if verdict.status == "proved":
        assert shortest == math.inf, seed
    else:
        assert verdict.checked_length < shortest, seed
    if verdict.status == "refuted":
        assert not case.same, seed
        if len(verdict.counterexample) < 200:
            sides = (evaluate(p.definitions, verdict.word) for p in (case.first, case.second))
            assert tuple([*side.values()][-1][-1] for side in sides) == verdict.answers, seed
        assert verdict.answers[0] != verdict.answers[1]
    return verdict, seconds


def _places(expression, path=()):
    if isinstance(expression, tuple):
        if expression and isinstance(expression[0], str) and expression[0] not in RELATIONS:
            yield path, expression
        for index, part in enumerate(expression):
            yield from _places(part, (*path, index))


def _replaced(expression, path, new):
    if not path:
        return new
    index, *rest = path
    return (*expression[:index], _replaced(expression[index], rest, new), *expression[index + 1 :])


def _changed(definitions, changes, random):
    """Change one place that the verdict uses."""
    used = {list(definitions)[-1]}
    for name in reversed(definitions):
        if name in used:
            used |= {part[1] for _, part in _places(definitions[name]) if part[0] == "name"}
    choices = [
        (name, path, options)
        for name in definitions
        if name in used
        for path, part in _places(definitions[name])
        if (options := changes(part, ("symbol", random.choice(SYMBOLS))))
    ]
    name, path, options = random.choice(choices)
    return definitions | {name: _replaced(definitions[name], path, random.choice(options))}


def _compare(left, relation, right):
    return ("compare", (relation,), (left, right))


def _rewrites(expression, q):
    one = ("constant", 1)
    match expression:
        case ("symbol", _):
            return [("or", ("and", expression, q), ("and", expression, ("not", q)))]
        case ("and", p, r):
            return [("not", ("or", ("not", r), ("not", p))), ("and", p, ("or", r, ("not", p)))]
        case ("or", p, r):
            return [("not", ("and", ("not", r), ("not", p))), ("or", p, ("and", r, ("not", p)))]
        case ("compare", ("=",), (c, d)):
            return [("and", _compare(c, "<=", d), _compare(d, "<=", c))]
        case ("compare", (relation,), (c, d)):
            shift = ("#", q)
            return [
                _compare(("+", d, shift), FLIPPED[relation], ("+", shift, c)),
                _compare(("max", c, d), "=", d)
                if relation == "<="
                else ("not", ("not", expression)),
            ]
        case ("#" | "#<" as kind, p):
            first = ("and", p, _compare(("#<", p), "=", ("constant", 0)))
            later = ("and", p, _compare(("#", p), ">", one))
            last = ("window", 0, 0, p)
            return [
                ("-", (kind, TRUE), (kind, ("not", p))),
                ("+", (kind, ("and", p, q)), (kind, ("and", ("not", q), p))),
                ("-", ("+", (kind, ("or", p, q)), (kind, ("and", p, q))), (kind, q)),
                ("+", (kind, first), (kind, later)),
                ("+", ("#<", p), last) if kind == "#" else ("-", ("#", p), last),
            ]
        case ("window", nearest, farthest, p):
            rest = ("window", nearest + 1, farthest, p) if farthest > nearest else ("constant", 0)
            return [
                ("+", ("window", nearest, nearest, p), rest),
                (
                    "-",
                    ("window", nearest, farthest, TRUE),
                    ("window", nearest, farthest, ("not", p)),
                ),
            ]
        case ("periodic", period, residue):
            return [
                (
                    "or",
                    ("periodic", 2 * period, residue),
                    ("periodic", 2 * period, residue + period),
                )
            ]
        case ("min" | "max" as kind, c, d):
            return [("-", ("+", c, d), (SWAPPED[kind], d, c))]
        case ("?", p, c, d):
            return [("+", ("?", p, c, ("constant", 0)), ("?", ("not", p), d, ("constant", 0)))]
    return []


def _mutants(expression, q):
    kind, *parts = expression
    match expression:
        case ("symbol", symbol):
            return [("symbol", other) for other in SYMBOLS if other != symbol]
        case ("constant", bool(value)):
            return [("constant", not value)]
        case ("constant", value):
            return [("constant", value - 1), ("constant", value + 1)]
        case ("compare", (relation, *rest), counts):
            return [(kind, (other, *rest), counts) for other in RELATIONS if other != relation]
        case ("not" | "negate", operand):
            return [operand]
        case ("#<", p):
            return [("#", p)]
        case ("window", nearest, farthest, p) if farthest < math.inf:
            return [(kind, nearest, farthest + 1, p)]
        case ("periodic", period, residue):
            return [(kind, period + 1, residue)]
    return [(SWAPPED[kind], *parts)] if kind in SWAPPED else []
