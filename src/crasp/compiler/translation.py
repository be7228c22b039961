"""From the counter machine to a circuit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import assert_never

from crasp.alphabet import Alphabet
from crasp.compiler.circuit import Circuit, Neuron, Signal
from crasp.compiler.counts import Count, Counts
from crasp.compiler.forms import ONE, UNIT, Form, complement, single, weighted
from crasp.compiler.logic import Boolean, Logic
from crasp.errors import CompileError
from crasp.interpreter import machine as m
from crasp.text import shortened
from crasp.transformer.limits import ExactLengths
from crasp.transformer.vocabulary import ACCEPT, ERROR, REJECT

MIN_EXACT_LENGTH = 256
MAX_SIGNALS = 500_000
_LOGIT = 32
_ALARM = 2**80  # above anything that the stream can hold when BOS is missing


@dataclass(frozen=True)
class Translation:
    """The signals that the logits depend on, each after its inputs.

    The `pinned` ones must be computed in the first layer.
    """

    signals: dict[int, Signal]
    logits: dict[str, Form]
    pinned: frozenset[int]
    exact: ExactLengths


def translate(machine: m.Machine, alphabet: Alphabet) -> Translation:
    circuit = Circuit(alphabet)
    logic = Logic(circuit)
    verdict = logic.form(_booleans(machine, logic)[machine.verdict])
    logits = {ACCEPT: weighted((verdict, _LOGIT)), REJECT: weighted((complement(verdict), _LOGIT))}
    if alphabet.declared:
        foreign = circuit.tally(single(circuit.lookup(2 << alphabet.other)))
        logits[REJECT] = weighted((logits[REJECT], 1), (single(foreign), 2 * _LOGIT))

    signals = _live(circuit, logits)
    worst = min(signals.values(), key=lambda signal: signal.exact.float32)
    if worst.exact.float32 < MIN_EXACT_LENGTH:
        raise CompileError(
            f"{shortened(worst.origin)} cannot be compiled exactly: its coefficients or constants "
            f"are so large that sums pass 2**24, where float32 starts to round, within "
            f"{MIN_EXACT_LENGTH} symbols. Use smaller numbers; the interpreter can still run it."
        )
    exact = reduce(and_, (signal.exact for signal in signals.values()))

    # A model that cannot be right says so: with no BOS, or in a type too narrow for it.
    seen = circuit.watch_bos(fails_in_bfloat16=exact.bfloat16 is None)
    alarm = circuit.boolean({Neuron(weighted((UNIT, 1), (single(seen), -2))): 1}, "error")
    logits[ERROR] = ((alarm, _ALARM),)
    return Translation(_live(circuit, logits), logits, frozenset([seen, alarm]), exact)


def _booleans(machine: m.Machine, logic: Logic) -> dict[int, Boolean]:
    circuit, counts = logic.circuit, Counts(logic)
    names = {index: name for name, index in reversed(list(machine.names.items()))}
    booleans: dict[int, Boolean] = {}
    numbers: dict[int, Count] = {}
    for index in machine.needed([machine.verdict]):
        circuit.origin = machine.origins[index]
        operation = machine.operations[index]
        match operation:
            case m.Test(code):
                booleans[index] = logic.tokens(2 << code)
            case m.Negation(operand):
                booleans[index] = logic.negation(booleans[operand])
            case m.All(operands):
                booleans[index] = logic.all(booleans[operand] for operand in operands)
            case m.Positive(operand) | m.Zero(operand):
                booleans[index] = counts.compare(numbers[operand], isinstance(operation, m.Zero))
            case m.Counter(formula):
                numbers[index] = counts.counter(booleans[formula])
                form = logic.form(booleans[formula])
                if index in names and len(form) == 1:
                    circuit.count_names.setdefault(form[0][0], names[index])
            case m.Before(counter):
                (formula,) = m.operands(machine.operations[counter])
                numbers[index] = counts.before(booleans[formula])
            case m.Linear(terms, constant):
                numbers[index] = counts.linear([(numbers[x], k) for x, k in terms], constant)
            case m.Choice(condition, then, otherwise):
                numbers[index] = counts.choice(
                    booleans[condition], numbers[then], numbers[otherwise]
                )
            case _:
                assert_never(operation)
        if index in names and index in booleans:
            logic.names.setdefault(booleans[index], names[index])
        if len(circuit.signals) > MAX_SIGNALS:
            raise CompileError(
                f"the model is too large: by {shortened(circuit.origin)} it needs more than "
                f"{MAX_SIGNALS:,} intermediate values, which is the limit"
            )
    return booleans


def _live(circuit: Circuit, logits: dict[str, Form]) -> dict[int, Signal]:
    live = {ONE, *(signal for form in logits.values() for signal, _ in form)}
    for index in reversed(range(len(circuit.signals))):
        if index in live:
            live |= circuit.signals[index].inputs
    return {index: circuit.signals[index] for index in sorted(live)}
