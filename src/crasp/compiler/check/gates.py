"""Checking a C-RASP circuit's gates on chosen inputs, which no short word may lead to.

A long conjunction is rarely true on a word. Here its literals are simply made to hold, and then to
fail one at a time. A margin is tried just below, at and above its threshold.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from random import Random

from crasp.compiler.forms import ONE, Form, split_constant
from crasp.compiler.logic import Boolean, Logic
from crasp.compiler.signals import Gate, Lookup, Signal


def wrong_gates(logic: Logic, signals: Mapping[int, Signal]) -> Iterator[int]:
    """The signals, among these, that do not compute their margin or their Boolean."""
    generator = Random(0)
    for index, literal in logic.margins.items():
        if index in signals and not _is_margin(logic, index, logic.against(literal), generator):
            yield index
    for index, boolean in logic.gates.items():
        if index in signals and not _is_boolean(logic, index, boolean, generator):
            yield index


def _output(logic: Logic, index: int, value: Callable[[int], float]) -> float:
    """A gate's value, given those of its inputs. A copy has the value of its original."""
    gate, originals = logic.circuit.signals[index].source, logic.circuit.originals
    assert isinstance(gate, Gate)

    def total(form: Form) -> float:
        return sum(k * value(originals.get(signal, signal)) for signal, k in form)

    return sum(weight * max(total(n.gate), 0) * total(n.up) for n, weight in gate.neurons)


def _is_margin(logic: Logic, index: int, form: Form, generator: Random) -> bool:
    constant, ((first, factor), *others) = split_constant(form)
    values: dict[int, float] = {ONE: 1, **{signal: generator.randint(1, 9) for signal, _ in others}}
    rest = constant + sum(k * values[signal] for signal, k in others)
    for wanted in (0, 1, 3):
        values[first] = (wanted - rest) / factor
        found = _output(logic, index, lambda signal: values.get(signal, 1))
        if abs(found - max(2 * wanted - 1, 0)) > 1e-3:
            return False
    return True


def _is_boolean(logic: Logic, index: int, boolean: Boolean, generator: Random) -> bool:
    atoms = {literal >> 1 for conjunction, _ in boolean for literal in conjunction.literals}
    stored = {logic.atoms[x].form[0][0]: x for x in atoms if logic.atoms[x].stored}
    signals, every_token = logic.circuit.signals, logic.circuit.every_token

    def agrees(token: int, truths: dict[int, bool]) -> bool:
        def value(signal: int) -> float:
            if isinstance(source := signals[signal].source, Lookup):
                return bool(source.mask & token)
            if signal in stored:
                return truths[stored[signal]]
            literal = logic.margins.get(signal, -1)
            return truths.get(literal >> 1) != (not literal % 2)

        truths |= {x: bool(value(k)) for k, x in stored.items()}
        expected = sum(
            coefficient
            for (mask, literals), coefficient in boolean
            if mask & token and all(truths[x >> 1] != x % 2 for x in literals)
        )
        return _output(logic, index, value) == expected

    for (mask, literals), _ in boolean:
        holding = {atom: generator.random() < 0.5 for atom in sorted(atoms)}
        holding |= {literal >> 1: not literal % 2 for literal in literals}
        inside, outside = mask & -mask, every_token - mask
        cases = [(token, holding) for token in (inside, 1 << mask.bit_length() - 1)]
        cases += [(outside & -outside, holding)] * bool(outside)
        cases += [(inside, holding | {x >> 1: bool(x % 2)}) for x in literals]
        if not all(agrees(token, dict(truths)) for token, truths in cases):
            return False
    return True
