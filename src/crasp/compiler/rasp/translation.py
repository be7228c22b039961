"""From a plan to a circuit, with its logits and a readout for each named sequence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from crasp.base.errors import CompileError
from crasp.base.outputs import Value
from crasp.base.text import shortened
from crasp.circuit.builder import Circuit
from crasp.circuit.forms import BOS, single, split_constant
from crasp.circuit.signals import NeuronSum, read_by
from crasp.compiler.rasp import outputs
from crasp.compiler.rasp.attention import Attention
from crasp.compiler.rasp.builder import MAX_ROUNDED, Int, RaspBuilder, Refusal, TooLarge, total
from crasp.compiler.rasp.functions import BoolOrIntProbe
from crasp.compiler.rasp.operators import Operators
from crasp.compiler.rasp.positions import Positions
from crasp.compiler.rasp.selectors import SelectorTree
from crasp.compiler.rasp.values import Compiled, Converter, OptionalRatio, Ratio, Table
from crasp.models.decoding import IntegerDecoding, Readout
from crasp.network.limits import ExactLengths
from crasp.rasp import forms as f
from crasp.rasp.plan import Plan, function_of
from crasp.rasp.scalars import EXACT


class StepRecord(NamedTuple):
    """What the check needs of a step: its signals, the one that says it has no value, its heads."""

    signals: frozenset[int]
    fault: int | None
    gathered: list[list[Int]]


def build_circuit(
    plan: Plan, alphabet: tuple[Value, ...], max_length: int, keep: bool
) -> tuple[Circuit, RaspTranslator]:
    failure = None
    for spare_bits in range(0, 10, 2):
        translator, index = RaspTranslator(plan, alphabet, max_length, spare_bits), 0
        try:
            for index in range(len(plan.steps)):
                translator.step(index)
            for name, index in plan.rows.items():
                translator.rows[name] = translator.readout(name, index)
            return translator.circuit(keep), translator
        except Refusal as reason:
            failure = failure or CompileError(f"{plan.place(index)} cannot be compiled: {reason}")
            if not (isinstance(reason, TooLarge) and translator.converter.has_rounded):
                break
    assert failure is not None
    raise failure


class RaspTranslator:
    """A step is `mixed` if the interpreter may hold True for its 1, or 1 for its True.

    In `rows` and `faults`, signals stand where the model will have slots. `errors` says how far
    each row may be off, and `output_signals` are those that make the logits.
    """

    def __init__(
        self, plan: Plan, alphabet: tuple[Value, ...], max_length: int, spare_bits: int
    ) -> None:
        self.plan, self.alphabet = plan, alphabet
        self.builder = RaspBuilder(len(alphabet))
        self.converter = Converter(self.builder, spare_bits)
        self.positions = Positions(self.converter, max_length)
        self.operators = Operators(self.converter)
        self.attention = Attention(self.operators, self.positions)
        self.sequences: dict[int, Compiled | OptionalRatio] = {}
        self.selections: dict[int, SelectorTree] = {}
        self.records: list[StepRecord] = []
        self.mixed: set[int] = set()
        self.rows: dict[str, Readout] = {}
        self.faults: list[tuple[int, str]] = []
        self.errors: dict[str, float] = defaultdict(float)

    def step(self, index: int) -> None:
        node, operands = self.plan.steps[index]
        self.builder.start_step(shortened(self.plan.owners[index], 40))
        self.operators.faults, self.attention.gathered = [], []
        start, calls = len(self.builder.requested), len(self.operators.calls)
        mixed = [k for k, operand in enumerate(operands) if operand in self.mixed]
        probe = None
        match node:
            case f.Select(test=test):
                if mixed and callable(test):
                    probe = BoolOrIntProbe(lambda *pair: bool(test(*pair)), mixed)
                    node = replace(node, test=probe)
                keys, queries = map(self._operand, operands)
                self.selections[index] = self.attention.selectors.select(node, keys, queries)
            case f.Combine(operator=operator):
                parts = tuple(self.selections[operand] for operand in operands)
                self.selections[index] = SelectorTree(None, operator, parts)
            case f.Call() | f.Apply(operator="str"):
                function = function_of(node)
                probe = BoolOrIntProbe(function, mixed) if mixed else None
                arguments = [self.sequences[operand] for operand in operands]
                self.sequences[index] = self.operators.call(function, arguments, probe)
            case _:
                self.sequences[index] = self._sequence(node, operands)
        if probe and probe.difference:
            raise Refusal(probe.refusal)
        if index in self.sequences and self._is_mixed(index, probe):
            self.mixed.add(index)
        self.operators.calls[calls:] = (
            x._replace(step=index) for x in self.operators.calls[calls:]
        )

        flag = None
        if faults := [fault for fault in self.operators.faults if fault.high]:
            some = self.builder.positive(total(faults))
            ((flag, _),) = self.builder.mlp([(self.positions.real, some, 1)], 0, 1).form
            self.faults.append((flag, self.plan.place(index)))
        signals = frozenset(self.builder.requested[start:])
        self.records.append(StepRecord(signals, flag, self.attention.gathered))

    def _is_mixed(self, index: int, probe: BoolOrIntProbe | None) -> bool:
        node, operands = self.plan.steps[index]
        kinds = _kinds(self.sequences[index])
        match node:
            case f.Attend(default=default):
                passed, kinds = operands[1:], kinds | {type(default)} & {bool}
            case f.Apply(operator="where"):
                passed = operands[1:]
            case f.Apply(operator="&" | "|" | "^"):
                return any(operand in self.mixed for operand in operands)
            case _:
                passed = ()
        kinds = kinds.union(*(_kinds(self.sequences[operand]) for operand in passed))
        if bool in kinds and kinds & EXACT != {bool}:
            return True
        return any(x in self.mixed for x in passed) or bool(probe and probe.passes_on)

    def _sequence(self, node: f.Node, operands: Sequence[int]) -> Compiled | OptionalRatio:
        match node:
            case f.Tokens():
                return self._listing(self.converter.token, self.alphabet)
            case f.Indices():
                return self._listing(self.positions.index)
            case f.Length():
                return self._listing(self.positions.length)
            case f.Constant(value=value):
                return Table.constant(value)
            case f.Row(values=row):
                wrong = 1 - self.builder.equals(self.positions.length, len(row))
                if wrong.low:
                    raise Refusal(f"it is for inputs of {len(row):,} tokens")
                self.operators.faults.append(wrong)
                padded = [*row, *row[:1] * (self.positions.max_length - len(row))]
                return self._listing(self.positions.index, padded)
            case f.Width():
                return Ratio.whole(self.attention.width(self.selections[operands[0]]))
            case f.Attend():
                selection, values = self.selections[operands[0]], self._operand(operands[1])
                return self.attention.attend(node, selection, values)
        assert isinstance(node, f.Apply)
        return self.operators.apply(node.operator, list(map(self._operand, operands)))

    def _operand(self, index: int) -> Compiled:
        return self.operators.completed(self.sequences[index])

    def _listing(self, root: Int, values: Sequence[Value] | None = None) -> Table:
        listed = range(root.low, root.high + 1) if values is None else values
        return Table.of((root,) if root.size > 1 else (), listed)

    def readout(self, name: str, index: int) -> Readout:
        """An integer's dimension holds that integer, and anything else is listed."""
        self.builder.start_step(shortened(name, 40))
        value = self.sequences[index]
        if isinstance(value, Table) and not (_all_small_ints(value) or _kinds(value) == {bool}):
            return Readout(self._part(self.converter.code(value), name), table=tuple(value.values))
        default = value.default if isinstance(value, OptionalRatio) else None
        number = (
            self.converter.ratio(value)
            if isinstance(value, OptionalRatio)
            else self.converter.number(value, exact=False)
        )
        assert number is not None
        self.errors[name] = number.error
        top, bottom = self._part(number.top, name), self._part(number.bottom, f"{name} (bottom)")
        return Readout(
            top, bottom, (False, True) if number.boolean else None, bool(number.error), default
        )

    def _part(self, value: Int, name: str) -> tuple[int | None, int]:
        constant, terms = split_constant(value.form)
        if value.size == 1:
            return None, value.low
        alone = len(terms) == 1 and terms[0][1] == 1
        if alone and (not constant or self.builder.is_embedded(value)):
            return terms[0][0], constant
        return self.builder.stored(value, name).form[0][0], 0

    def circuit(self, keep: bool) -> Circuit:
        builder, positions = self.builder, self.positions
        builder.start_step("output")
        last, start = self.sequences[len(self.plan.steps) - 1], len(builder.requested)
        values, tolerance, answers = outputs.output(self.converter, positions.real, last)
        self.output_signals = frozenset(builder.requested[start:])
        self.decoding = IntegerDecoding(self.alphabet, values, tolerance)
        builder.start_step("no value")
        flags = total(Int(single(signal), 0, 1) for signal, _ in self.faults)
        fault = self.attention.anywhere(builder.positive(flags)) if self.faults else Int.of(0)
        vocabulary = self.decoding.vocabulary
        logits = outputs.logits(builder, positions, vocabulary, answers, fault)
        held = defaultdict(list)
        for name, readout in self.rows.items():
            if readout.top[0] is not None:
                held[readout.top[0]].append(name)
        read = {signal for readout in self.rows.values() for signal in readout.slots}
        kept = read_by([*logits.values(), flags.form]) | (read if keep else set())
        signals = builder.live({BOS, *kept, *read})
        pinned = read | {k for k, x in signals.items() if not isinstance(x.source, NeuronSum)}
        exact = ExactLengths(positions.max_length, positions.max_length, None, positions.max_length)
        return Circuit(vocabulary, signals, logits, held, exact, kept, pinned, positions.guard)


def _all_small_ints(table: Table) -> bool:
    return all(type(value) is int and abs(value) <= MAX_ROUNDED for value in table.values)


def _kinds(value: Compiled | OptionalRatio) -> set[type]:
    if isinstance(value, OptionalRatio):
        return _kinds(value.number) | {type(value.default)}
    return (
        set(map(type, value.values)) if isinstance(value, Table) else {(int, bool)[value.boolean]}
    )
