"""The system as Horn clauses for Z3's Spacer, with a rule for each symbol."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import z3

from crasp.prove.encoding import Ast, Encoding, Substitution, satisfiable, value_in
from crasp.prove.finding import Undecided

Strategy = Mapping[str, bool | int]

# Without these, Spacer answers in terms of relations of its own making.
_KEEP_RULES = {"xform.slice": False, "xform.inline_linear": False, "xform.inline_eager": False}


def solve(
    encoding: Encoding, facts: Sequence[Ast], options: Strategy, seconds: float
) -> list[Ast] | None:
    """Facts that complete the known ones to a proof, or None if there is a counterexample."""
    state = encoding.state
    following = [z3.Int(f"next_{x}") for x in state]
    reached = z3.Function("reached", *(x.sort() for x in state), z3.BoolSort())
    failed = z3.Function("failed", z3.BoolSort())
    solver = z3.Fixedpoint()
    solver.set(engine="spacer", timeout=int(seconds * 1000))
    for name, value in {**_KEEP_RULES, **options}.items():
        solver.set(name, value)
    solver.register_relation(reached, failed)
    solver.declare_var(*state, *following)
    solver.rule(encoding.at_start(reached(*state)))
    known = [reached(*state), *encoding.ranges, *facts]
    step = z3.And([x == y.after for x, y in zip(following, encoding.variables, strict=True)])
    for code in encoding.system.codes:
        read = Substitution([(encoding.symbol, z3.IntVal(code))])
        solver.rule(reached(*following), [*known, z3.simplify(read(step))])
        solver.rule(failed(), [*known, z3.simplify(read(encoding.bad))])

    try:
        answer = solver.query(failed())
    except z3.Z3Exception as error:
        raise Undecided(str(error)) from None
    if answer == z3.unknown:
        raise Undecided(solver.reason_unknown())
    if answer == z3.sat:
        return None
    invariant = z3.substitute_vars(solver.get_cover_delta(-1, reached), *state)
    return _conjuncts(invariant)


def unrolled(encoding: Encoding) -> list[int]:
    """A shortest counterexample, if it is known that there is one.

    Spacer's own trace cannot be used, because it merges and drops rules.
    """
    solver, symbols = z3.Solver(), []
    values = [z3.IntVal(0) for x in encoding.state]
    while True:
        symbols.append(z3.FreshInt())
        here = Substitution(
            [(encoding.symbol, symbols[-1]), *zip(encoding.state, values, strict=True)]
        )
        solver.add(here(encoding.is_symbol))
        if satisfiable(solver, here(encoding.bad)):
            return [value_in(solver.model(), symbol) for symbol in symbols]
        values = [z3.FreshInt() for _ in encoding.state]
        solver.add([x == here(y.after) for x, y in zip(values, encoding.variables, strict=True)])


def _conjuncts(formula: Ast) -> list[Ast]:
    if z3.is_and(formula):
        return [part for child in formula.children() for part in _conjuncts(child)]
    return [formula]
