"""Generating one fused Python loop from the counter machine.

The source holds only operation indices and integers, never a user's names or symbols.
Python's integers do not overflow, so the results are exact.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, assert_never

from crasp.alphabet import Codes
from crasp.interpreter import machine as m

_INLINE_LENGTH = 120  # keeps the nesting of inlined expressions within what Python parses
_CHAIN_LENGTH = 50  # Python's compiler recurses over a chain of +


def verdict_loop(machine: m.Machine) -> Callable[[Codes], bool]:
    """A function from a word to its verdict. Only what is counted is evaluated in the loop."""
    needed = machine.needed([machine.verdict])
    state = [i for i in needed if isinstance(machine.operations[i], m.Counter | m.Before)]
    step, _ = _statements(machine, state, advance=True)
    last, (verdict,) = _statements(machine, [machine.verdict], advance=False)
    return _function(machine, needed, [], step, [*last, f"return {verdict}"])


def recording_loop(machine: m.Machine, roots: Sequence[int]) -> Callable[[Codes], list[list[Any]]]:
    """A function from a word to the values that each root takes, position by position."""
    step, values = _statements(machine, roots, advance=True)
    rows = [f"r{k}" for k in range(len(roots))]
    step += [f"{row}.append({value})" for row, value in zip(rows, values, strict=True)]
    setup = [f"{row} = []" for row in rows]
    return _function(machine, machine.needed(roots), setup, step, [f"return [{', '.join(rows)}]"])


def _function(
    machine: m.Machine, needed: list[int], setup: list[str], step: list[str], end: list[str]
) -> Callable[[Codes], Any]:
    """With no symbol read, s is -1 and every counter is 0: that is position 0."""
    state = [i for i in needed if isinstance(machine.operations[i], m.Counter | m.Before)]
    body = [
        "s = -1",
        *(f"v{index} = 0" for index in state),
        *setup,
        "for s in word:",
        *(f"    {line}" for line in step or ["pass"]),
        *end,
    ]
    namespace: dict[str, Any] = {}
    exec("\n    ".join(["def loop(word):", *body]), namespace)
    function: Callable[[Codes], Any] = namespace["loop"]
    return function


def _statements(
    machine: m.Machine, roots: Sequence[int], advance: bool
) -> tuple[list[str], list[str]]:
    """Statements, and an expression for each root. Counters move only if `advance` is set."""
    needed = machine.needed(roots, through_counters=advance)
    uses = Counter([*roots, *(x for i in needed for x in m.operands(machine.operations[i]))])
    code: dict[int, str] = {}
    saves: list[str] = []
    lines: list[str] = []
    for index in needed:
        operation = machine.operations[index]
        code[index] = f"v{index}"
        if isinstance(operation, m.Counter):
            lines += [f"if {code[operation.formula]}: v{index} += 1"] if advance else []
        elif isinstance(operation, m.Before):
            saves += [f"v{index} = v{operation.counter}"] if advance else []
        else:
            expression = _expression(operation, code)
            cheap = isinstance(operation, m.Test)
            if (uses[index] == 1 or cheap) and len(expression) < _INLINE_LENGTH:
                code[index] = f"({expression})"
            else:
                lines.append(f"v{index} = {expression}")
    return saves + lines, [code[root] for root in roots]


def _expression(
    operation: m.Test | m.Negation | m.All | m.Positive | m.Zero | m.Linear | m.Choice,
    code: dict[int, str],
) -> str:
    match operation:
        case m.Test(symbol):
            return f"s == {symbol:d}"
        case m.Negation(operand):
            return f"not {code[operand]}"
        case m.All(operands):
            return " and ".join(code[operand] for operand in operands) or "True"
        case m.Positive(operand):
            return f"{code[operand]} > 0"
        case m.Zero(operand):
            return f"{code[operand]} == 0"
        case m.Choice(condition, then, otherwise):
            return f"{code[then]} if {code[condition]} else {code[otherwise]}"
        case m.Linear(terms, constant):
            parts = [(k, code[x] if abs(k) == 1 else f"{abs(k):d} * {code[x]}") for x, k in terms]
            if constant or not parts:
                parts.append((constant, f"{abs(constant):d}"))
            parts.sort(key=lambda part: part[0] < 0)
            signed = [("-" if k < 0 else "+") + text for k, text in parts]
            if len(signed) > _CHAIN_LENGTH:
                return f"sum(({', '.join(signed)}))"
            return " ".join(signed).removeprefix("+")
        case _:
            assert_never(operation)
