"""The prover against exhaustive testing, and the lowering against the prover."""

import math
import re
import time
from random import Random

import pytest

import crasp
from crasp.automata.automaton import nothing
from crasp.machine import operations as m
from crasp.prove import intervals
from crasp.prove.finding import Undecided
from crasp.prove.race import race
from crasp.states.claims import Claim
from crasp.states.legend import Legend
from crasp.states.product import Product
from crasp.states.system import System

from support.effort import EXAMPLES, sized
from support.generated import SYMBOLS, random_definitions, written
from support.pairs import judged
from support.reference import all_words


def test_rewrites_and_mutants():
    statuses = [judged(seed, timeout=2)[0].status for seed in range(EXAMPLES)]
    assert statuses.count("proved") > EXAMPLES / 2
    assert statuses.count("refuted") > EXAMPLES / 5


@pytest.mark.parametrize(("engine", "depths"), [("arithmetic", (0, 1)), ("spacer", (1, 2))])
def test_one_engine_alone(engine, depths):
    seeds = range(1, EXAMPLES // 2, 2)
    statuses = {judged(seed, depths, engine=engine, timeout=2)[0].status for seed in seeds}
    assert statuses >= {"proved", "refuted"}


def literally(definitions, operations):
    """Append each expression's operations with no simplification, and give the verdict's."""
    indices = {operation: index for index, operation in enumerate(operations)}

    def add(operation):
        if operation not in indices:
            indices[operation] = len(operations)
            operations.append(operation)
        return indices[operation]

    def linear(*terms, constant=0):
        return add(m.Linear(terms, constant))

    def back(p, distances):
        values = [add(m.Delay(add(m.History(p)), d)) if d else p for d in distances]
        return linear(*((add(m.Choice(v, linear(constant=1), linear())), 1) for v in values))

    def compare(c, relation, d):
        sign = -1 if relation in ("<", ">=") else 1
        test = m.Zero if relation in ("=", "!=") else m.Positive
        holds = add(test(linear((c, sign), (d, -sign))))
        return add(m.Negation(holds)) if relation in ("!=", "<=", ">=") else holds

    def of(expression):
        match expression:
            case ("symbol", symbol):
                return add(m.Test(SYMBOLS.index(symbol)))
            case ("constant", bool(value)):
                return add(m.All(())) if value else add(m.Negation(add(m.All(()))))
            case ("constant", value):
                return linear(constant=value)
            case ("name", name):
                return named[name]
            case ("not", p):
                return add(m.Negation(of(p)))
            case ("and", p, q):
                return add(m.All((of(p), of(q))))
            case ("or", p, q):
                return of(("not", ("and", ("not", p), ("not", q))))
            case ("compare", relations, counts):
                values = list(map(of, counts))
                return add(m.All(tuple(map(compare, values, relations, values[1:]))))
            case ("#", p):
                return add(m.Counter(of(p)))
            case ("#<", p):
                return of(("window", 1, math.inf, p))
            case ("window", nearest, math.inf, p):
                return linear((of(("#", p)), 1), (back(of(p), range(nearest)), -1))
            case ("window", nearest, farthest, p):
                return back(of(p), range(nearest, farthest + 1))
            case ("periodic", period, residue):
                return add(m.Phase(period, residue))
            case ("negate", c):
                return linear((of(c), -1))
            case ("+" | "-" as sign, c, d):
                return linear((of(c), 1), (of(d), 1 if sign == "+" else -1))
            case ("*", ("constant", k), c) | ("*", c, ("constant", k)):
                return linear((of(c), k))
            case ("min" | "max" as kind, c, d):
                return of(("?", ("compare", ("<=" if kind == "min" else ">=",), (c, d)), c, d))
            case ("?", p, c, d):
                return add(m.Choice(of(p), of(c), of(d)))
        raise AssertionError(expression)

    named = {}
    for name, expression in definitions.items():
        named[name] = of(expression)
    return named[name], add


def test_simplification_keeps_the_meaning():
    proved = 0
    for seed in range(EXAMPLES // 3):
        random = Random(seed)
        definitions = random_definitions(random, random.randint(0, 3), seed % 2)
        machine = crasp.parse(written(definitions, True, random).text).machine
        operations = list(machine.operations)
        plain, add = literally(definitions, operations)
        verdicts = (plain, machine.verdict)
        both, neither = (
            add(m.All(verdicts)),
            add(m.All(tuple(add(m.Negation(v)) for v in verdicts))),
        )
        differ = add(m.All((add(m.Negation(both)), add(m.Negation(neither)))))
        system = System.of(operations, nothing(tuple(SYMBOLS)), (differ, differ))
        legend = Legend([f"x{k}" for k in range(1000)], {})
        finding, _ = race(system, lambda legend=legend: legend, time.monotonic() + 5, 1000)
        if not isinstance(finding, str):
            assert finding.word is None, seed
            proved += 1
    assert proved >= 0.9 * (EXAMPLES // 3)


def test_intervals_prove_nothing_false(monkeypatch):
    monkeypatch.setattr(intervals, "_MAX_MOVES", sized(10_000, intervals._MAX_MOVES))
    proved = refused = 0
    patterns = ["a*b*", ".*a", "(ab)*", ".*", "a.*c.*", "(a|bc)*b?", ".{3}.*", "(...)*", "[ab]*"]
    words = list(all_words(SYMBOLS, 7))
    matches = {p: [bool(re.fullmatch(p, word)) for word in words] for p in patterns}
    for seed in range(9 * EXAMPLES // 2):
        random = Random(seed)
        definitions = random_definitions(random, random.randint(0, 3), seed % 2)
        program, pattern = (
            crasp.parse(written(definitions, True, random).text),
            random.choice(patterns),
        )
        accepted = program.accepts_all(words)
        for sides, wrong in (
            ([program, pattern], accepted > matches[pattern]),
            ([pattern, program], accepted < matches[pattern]),
        ):
            try:
                intervals.prove(
                    Product(Claim.readings("included", sides, syntax="python")[0]).system, math.inf
                )
            except Undecided:
                refused += 1
            else:
                proved += 1
                assert not wrong[1:].any(), seed
    assert min(proved, refused) > 1.5 * EXAMPLES
