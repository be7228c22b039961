"""From a RASP program to a design, and from its weights to a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crasp.base.errors import CompileError
from crasp.base.outputs import ERROR
from crasp.base.text import shortened
from crasp.compiler.ordinary.attention import Attention, unlisted
from crasp.compiler.ordinary.frontend import (
    ALARM,
    LOGIT,
    FrontEnd,
    Options,
    logit_needs,
)
from crasp.compiler.ordinary.rasp_check import check_tables, check_words
from crasp.compiler.ordinary.readouts import Readouts, readable
from crasp.compiler.ordinary.relevance import irrelevant
from crasp.compiler.ordinary.selectors import Selection
from crasp.compiler.ordinary.tables import Tables
from crasp.compiler.ordinary.values import Number, Scalar, Sequential, Table
from crasp.compiler.rasp import checked_alphabet
from crasp.compiler.rasp.builder import Refusal
from crasp.compiler.rasp.positions import MAX_LENGTH
from crasp.features.builder import FeatureBuilder
from crasp.features.forms import BOS, ONE, Form, total
from crasp.features.guard import guard
from crasp.features.parts import Design, Reading, Variable
from crasp.models.decoding import can_be_saved
from crasp.models.lookups import FeatureDecoding, Scale
from crasp.models.rasp_model import RaspModel
from crasp.rasp import forms as f
from crasp.rasp.expressions import SOp
from crasp.rasp.plan import Plan, function_of
from crasp.targets import Built
from crasp.targets.interface import Mismatch

TOLERANCE = 1e-3  # of a number that is not listed, as a share of its largest size
_MOST_TOKENS = 256  # values of a mean that get a dimension and a token each
_SHORT = 12  # Past this length, flags that are not cleaned make a model sensitive to noise.
_LOUDEST = 8


class RaspFrontEnd(FrontEnd):
    """With `approximate`, an output with very many values is right only to within a tolerance."""

    longest = MAX_LENGTH

    @staticmethod
    def attempts(max_length: int) -> list[dict[str, int]]:
        cares = range(2 * (max_length > _SHORT), 3)
        return [{"care": k, "approximate": x} for x in (False, True) for k in cares]

    def __init__(
        self, sequence: SOp, options: Options, care: int, approximate: bool = False
    ) -> None:
        self.sequence, self.options, self.approximate = sequence, options, approximate
        self.plan = Plan.of(sequence.node, apart=True) if options.keep else sequence.plan
        self.alphabet = checked_alphabet(options.alphabet)
        # The ids of the input's tokens do not depend on the output's, which are not yet known.
        self.builder = FeatureBuilder(FeatureDecoding(self.alphabet).vocabulary, options.max_length)
        self.tables = Tables(self.builder, self.alphabet, care)
        self.attention = Attention(self.tables, approximate)
        self.values: dict[int, Sequential] = {}
        self.selections: dict[int, Selection] = {}
        self.faults: list[tuple[Form, str]] = []
        self.callers: list[int] = []
        self.needs: list[Reading] = []
        index = 0
        try:
            for index in range(len(self.plan.steps)):
                self._step(index)
            self.decoding, self.answers = self._output(self.values[index])
        except Refusal as reason:
            raise CompileError(f"{self.plan.place(index)} cannot be compiled: {reason}") from None

    def _step(self, index: int) -> None:
        node, operands = self.plan.steps[index]
        tables = self.tables
        self.builder.origin = shortened(self.plan.owners[index], 40)
        tables.meaning, tables.faults = shortened(self.plan.describe(index), 120), []
        match node:
            case f.Select(test=test):
                keys, queries = (_listed(self.values[k]) for k in operands)
                self.selections[index], faulty = self.attention.selectors.select(
                    test, keys, queries
                )
                if faulty:
                    tables.fault(self.attention.found(faulty))
            case f.Combine(operator=operator):
                parts = tuple(self.selections[operand] for operand in operands)
                self.selections[index] = Selection(None, operator, parts)
            case _:
                self.values[index] = value = self._sequence(node, operands)
                if isinstance(value, Table):
                    tables.meanings.setdefault(value, tables.meaning)
        self.callers += [index] * (len(tables.calls) - len(self.callers))
        if tables.faults:
            self.faults.append((total(tables.faults), self.plan.place(index)))

    def _sequence(self, node: f.Node, operands: Sequence[int]) -> Sequential:
        tables, attention = self.tables, self.attention
        match node:
            case f.Tokens():
                return Table.over(tables.token)
            case f.Indices():
                return attention.indices
            case f.Length():
                return attention.length
            case f.Constant(value=value):
                return Table.constant(value)
            case f.Row(values=row):
                if len(row) not in attention.length.values:
                    raise Refusal(f"it is for inputs of {len(row):,} tokens")
                tables.fault(
                    attention.length.mapped(x != len(row) for x in attention.length.values)
                )
                return attention.indices.mapped(row[k % len(row)] for k in attention.indices.values)
            case f.Width():
                return attention.width(self.selections[operands[0]])
            case f.Attend():
                return attention.attend(
                    node, self.selections[operands[0]], self.values[operands[1]]
                )
            case f.Named(name=name):
                return self._kept(self.values[operands[0]], name)
        assert isinstance(node, f.Apply | f.Call)
        arguments = [self.values[operand] for operand in operands]
        try:
            return self.attention.one_mean(
                tables.apply(function_of(node), [*map(_listed, arguments)])
            )
        except Refusal:
            if isinstance(node, f.Apply) and (linear := self._linear(node.operator, arguments)):
                return linear
            raise

    def _linear(self, operator: str, arguments: list[Sequential]) -> Number | None:
        """Sums and multiples of numbers that are not listed."""
        if not all(
            x.bottom == self.tables.symbol if isinstance(x, Number) else x.is_numeric
            for x in arguments
        ):
            return None
        kinds = {type(k) for x in arguments for k in (x.values if isinstance(x, Table) else [0.0])}
        if kinds <= {bool, int}:  # An integer is exact or refused.
            return None
        numbers = [x if isinstance(x, Number) else self.tables.number(x) for x in arguments]
        constants = [x.low if x.low == x.high else None for x in numbers]
        match operator, constants:
            case "+" | "pos", _:
                factors = [1.0, 1.0]
            case "-" | "neg", _:
                factors = [1.0, -1.0][-len(numbers) :]
            case "*", [float(k), _]:
                factors = [0, k]
            case "*" | "/", [_, float(k)] if k:
                factors = [k if operator == "*" else 1 / k, 0]
            case _:
                return None
        pairs = list(zip(numbers, factors, strict=False))
        low, high = (sum(end(x.low * k, x.high * k) for x, k in pairs) for end in (min, max))
        return Number(total(x.top * k for x, k in pairs), self.tables.symbol, low, high)

    def _as_number(self, value: Sequential, few: int = _MOST_TOKENS) -> tuple[Number, Scale] | None:
        """A mean with more than a `few` values stays a number. Its scale lists any known ones."""
        if isinstance(value, Number):
            return value, Scale(default=value.default)
        number, found, *default = self.attention.optional.get(value, (value, Table.constant(True)))
        if len(number.values) <= few or self.tables.line(number) is None:
            return None
        bottom = self.tables.flags(found)[found.values.index(True)]
        ratio = replace(self.tables.number(number), bottom=bottom, default=tuple(default))
        rising = tuple(sorted(number.values))
        return ratio, Scale(tuple(map(float, rising)), rising, ratio.default)

    def _kept(self, value: Sequential, name: str) -> Sequential:
        tables = self.tables
        if value in self.attention.optional or not (ratio := self._as_number(value, 2)):
            return tables.kept(_listed(value), name)
        number, scale = ratio
        if number.bottom != tables.symbol:
            raise unlisted()
        variable = Variable(name, tables.meaning, rows=[name], kept=True)
        form = self.builder.keep_number(number.top, variable, number.low, number.high)
        if isinstance(value, Number):
            return replace(number, top=form)
        root = Scalar(
            name, scale.values, form, tables.symbol, np.array(scale.levels), uniform=value.uniform
        )
        self.attention.scalars.append(root)
        if not self.approximate:
            self.needs += (need._replace(in_every_type=False) for need in readable(root))
        return Table.over(root, value.mixed)

    def _output(self, value: Sequential) -> tuple[FeatureDecoding, list[Form]]:
        """How the output is read, and the logit of each of its tokens."""
        listed = value.values if isinstance(value, Table) else value.default
        if not all(map(can_be_saved, listed)):
            raise Refusal(
                "a model's outputs are numbers, strings, None and tuples of those; map the values "
                "to such"
            )
        if not (ratio := self._as_number(value)):
            flags = self.tables.flags(_listed(value))
            return FeatureDecoding(self.alphabet, tuple(listed)), [
                (x * 2 - 1) * LOGIT for x in flags
            ]
        number, scale = ratio
        scale = Scale(default=scale.default) if self.approximate else scale
        size = number.magnitude
        tolerance = 0 if scale.levels else TOLERANCE * size
        allowed = np.diff(scale.levels).min() / 2 if scale.levels else tolerance
        decoding = FeatureDecoding(self.alphabet, None, tolerance)
        decoding.output = scale
        self.needs += [Reading(x, size, 0.45 * allowed) for x in (number.top, number.bottom * size)]
        peak = max(1, *map(abs, self.builder.extent(number.top)))
        return decoding, [
            x * (LOGIT / peak) for x in (number.top, number.bottom, self.tables.symbol)
        ]

    def design(self) -> Design:
        builder = self.builder
        builder.origin, builder.vocabulary = "output", self.decoding.vocabulary
        vocabulary = builder.vocabulary
        marks = {vocabulary.bos: BOS}
        marks |= {
            k: builder.tokens([k], vocabulary.tokens[k]) for k in (vocabulary.eos, vocabulary.pad)
        }
        known = [*range(vocabulary.first, vocabulary.unknown), *marks]
        trouble = total([builder.all_but(known, "foreign"), *(flag for flag, _ in self.faults)])
        alarm = guard(builder, self.options.dense)
        alarm += builder.anywhere(trouble, "a foreign symbol or a missing value")
        logits = {token: (flag * 2 - 1) * (2 * LOGIT) for token, flag in marks.items()}
        logits |= zip(vocabulary.answers, self.answers, strict=True)
        logits[vocabulary.ids[ERROR]] = alarm * ALARM - 2 * LOGIT
        listed = [logits.get(token, ONE * (-2 * LOGIT)) for token in range(len(vocabulary.tokens))]
        self.readouts = Readouts(self.tables, self.attention.scalars)
        if not self.options.keep:
            for name, index in self.plan.rows.items():
                self.readouts.locate(name, self.values[index])
        elif (last := len(self.plan.steps) - 1) not in self.plan.labels:
            self.readouts.locate(
                next(x for x, k in self.plan.rows.items() if k == last), self.values[last]
            )
        for root in irrelevant(self.plan, self.values) if self.options.keep else ():
            builder.features[root.flags[0].features[0]].variable.irrelevant = True
        needs = logit_needs(self.answers, alarm) + self.needs
        return Design(
            vocabulary,
            builder.max_length,
            builder.features,
            self.answers,
            listed,
            needs,
            self.readouts.wishes,
            _LOUDEST,
        )

    def model(self, built: Built) -> RaspModel:
        decoding, readouts = self.decoding, self.readouts
        readouts.place(built)
        rows = {
            name: readouts.of(self.values[self.plan.rows[name]]) for name in self.sequence.plan.rows
        }
        decoding.rows = {name: row for name, row in rows.items() if row is not None}
        decoding.faults = tuple((readouts.terms(flag), place) for flag, place in self.faults)
        parts = (
            built.slots(),
            built.exact_lengths,
            self.sequence.source,
            built.layout.circuit(),
        )
        model = RaspModel(built.network, self.builder.vocabulary, *parts)
        model.program = self.sequence
        return model

    def check(self, model: RaspModel, built: Built) -> None:  # type: ignore[override]
        """A mismatch is crasp's bug, unless a user's function is seen to give two results."""
        try:
            check_tables(self.tables.joints, built, model)
            check_words(self.plan, self.values, self.readouts, built, model)
            self.check_guard(model)
        except Mismatch:
            for index, calls in zip(self.callers, self.tables.calls, strict=False):
                calls.refuse_if_unsteady(self.plan.place(index))
            raise


def _listed(value: Sequential) -> Table:
    if isinstance(value, Number):
        raise unlisted()
    return value
