"""Checking a C-RASP circuit's logic gates on chosen inputs, which no short word may lead to.

A long conjunction is rarely true on a word. Here its literals are simply made to hold, and then to
fail one at a time. A margin is tried just below, at and above its threshold.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from operator import mul
from random import Random

from crasp.base.linear import LinearForm
from crasp.circuit.forms import ONE, split_constant
from crasp.circuit.signals import Indicator, NeuronSum, Signal
from crasp.compiler.c_rasp.logic import Boolean, Logic


def wrong_gates(logic: Logic, signals: Mapping[int, Signal]) -> Iterator[int]:
    """The signals, among these, that do not compute their margin or their Boolean."""
    generator = Random(0)
    for index, literal in logic.margins.items():
        if index in signals and not _is_margin(logic, index, logic.against(literal), generator):
            yield index
    for index, boolean in logic.gates.items():
        if index in signals and not _is_boolean(logic, index, boolean, generator):
            yield index


class _Neurons:
    """A gate as a function of its `inputs`. A copy of a signal counts as the original."""

    def __init__(self, logic: Logic, index: int) -> None:
        source, originals = logic.builder.signals[index].source, logic.builder.originals
        assert isinstance(source, NeuronSum)

        def split(form: LinearForm) -> tuple[list[int], list[int]]:
            return [originals.get(signal, signal) for signal, _ in form], [k for _, k in form]

        self._neurons = [(split(n.gate), split(n.up), weight) for n, weight in source.neurons]
        self.inputs = {x for gate, up, _ in self._neurons for x in (*gate[0], *up[0])}

    def __call__(self, values: Mapping[int, float]) -> float:
        value, total = values.__getitem__, 0.0
        for (signals, weights), (factors, scales), weight in self._neurons:
            if (active := sum(map(mul, map(value, signals), weights))) > 0:
                total += weight * active * sum(map(mul, map(value, factors), scales))
        return total


def _is_margin(logic: Logic, index: int, form: LinearForm, generator: Random) -> bool:
    constant, ((first, factor), *others) = split_constant(form)
    values: dict[int, float] = {ONE: 1, **{signal: generator.randint(1, 9) for signal, _ in others}}
    neurons = _Neurons(logic, index)
    values = dict.fromkeys(neurons.inputs, 1.0) | values
    rest = constant + sum(k * values[signal] for signal, k in others)
    for wanted in (0, 1, 3):
        values[first] = (wanted - rest) / factor
        if abs(neurons(values) - max(2 * wanted - 1, 0)) > 1e-3:
            return False
    return True


def _is_boolean(logic: Logic, index: int, boolean: Boolean, generator: Random) -> bool:
    atoms = {literal >> 1 for conjunction, _ in boolean for literal in conjunction.literals}
    stored = {logic.atoms[x].form[0][0]: x for x in atoms if logic.atoms[x].stored}
    signals, every_token = logic.builder.signals, logic.builder.every_token
    neurons = _Neurons(logic, index)

    def agrees(token: int, truths: dict[int, bool]) -> bool:
        def value(signal: int) -> float:
            if isinstance(source := signals[signal].source, Indicator):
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
        return neurons({signal: value(signal) for signal in neurons.inputs}) == expected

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
