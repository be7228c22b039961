"""Comparing each step of a RASP model with the interpreter, on words and on chosen operands."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NoReturn

import numpy as np

from crasp.base.errors import ModelError, RaspError
from crasp.base.outputs import Value
from crasp.circuit.placement import Placement
from crasp.compiler.rasp.check.heads import check_heads
from crasp.compiler.rasp.check.samples import OUT_OF_RANGE, Domain, Samples, Unused, roots_of
from crasp.compiler.rasp.check.tables import check_table
from crasp.compiler.rasp.functions import NoValue, outcome, same, shown
from crasp.compiler.rasp.translation import RaspTranslator
from crasp.compiler.rasp.values import Compiled, OptionalRatio, Ratio
from crasp.models.rasp_model import RaspModel
from crasp.rasp import forms as f
from crasp.rasp.evaluation import evaluated_steps
from crasp.rasp.plan import function_of
from crasp.targets.interface import Mismatch

_LONGEST_WORD = 128
_ARGUMENTS = 192  # combinations that an operator is tried on, if it has more


class RaspCheck:
    def __init__(self, model: RaspModel, placement: Placement, translator: RaspTranslator) -> None:
        self.model, self.placement, self.translator = model, placement, translator
        self.plan, self.builder, self.records = (
            translator.plan,
            translator.builder,
            translator.records,
        )
        self.sequences = translator.sequences
        self.generator = np.random.default_rng(0)

    def run(self) -> None:
        """A mismatch is crasp's bug, unless a user's function is seen to give two results."""
        try:
            with np.errstate(all="ignore"):
                self._check_words()
                self._check_each_step()
                self._check_output()
        except (Mismatch, ModelError):
            for calls in self.translator.operators.calls:
                calls.refuse_if_unsteady(self.plan.place(calls.step))
            raise

    def _check_each_step(self) -> None:
        for table in self.translator.converter.lookups.values():
            check_table(table, self.words, self.generator)
        for index, (node, _) in enumerate(self.plan.steps):
            if isinstance(node, f.Apply | f.Call):
                self._check_function(index, node)
            elif isinstance(node, f.Attend | f.Width):
                check_heads(self.translator, index, self.words, self.generator)

    def _some_words(self) -> list[list[int]]:
        """Random words of many lengths, some from only a few symbols, and one in order."""
        size, generator = len(self.model.alphabet), self.generator
        longest = min(self.model.max_length, _LONGEST_WORD)
        fixed = [len(x.values) for x, _ in self.plan.steps if isinstance(x, f.Row)]
        words = []
        for number, length in enumerate([longest, 1, 2, 3, 5, 11, 30, longest // 2 + 1]):
            symbols = generator.permutation(size)[: 2 if number % 3 == 2 else size]
            length = fixed[0] if fixed and number != 1 else min(length, longest)
            words.append(generator.choice(symbols, length).tolist())
        return [*words, sorted(words[-1]), [size - 1] * len(words[0])]

    def _check_words(self) -> None:
        """This also gives every signal the values that the later checks start from."""
        model, vocabulary, words = self.model, self.model.vocabulary, self._some_words()
        recording = self.placement.recording()
        inputs = [vocabulary.encode([word]).tolist() for word in words]
        inputs += self._malformed_inputs()
        ends = np.cumsum(list(map(len, inputs)))[:-1]

        (stream,) = model.runtime.streams(np.concatenate(inputs), recording)
        logits = np.split(model.runtime.logits(stream).T, ends)
        for ids, output in zip(inputs[len(words) :], logits[len(words) :], strict=True):
            if output[ids.index(vocabulary.first)].argmax():
                raise Mismatch("the model gives a value for input that it should refuse")
        codes = np.concatenate([[-1, *word, -1] for word in words])
        known = {x: row[: len(codes)] for x, row in recording.values().items()}
        self.words = Samples(self.builder, codes, known)

        found: dict[int, list[Value]] = {}
        for index, value in self.sequences.items():
            with suppress(Unused):
                found[index] = self.words.values(value)
        rows = {
            name: [outcome(readout.value, pair) for pair in readout.pairs(known, len(codes))]
            for name, readout in self.translator.rows.items()
        }
        start = 1
        for word, output in zip(words, logits, strict=False):
            tokens, here = [model.alphabet[code] for code in word], slice(start, start + len(word))
            start += len(word) + 2
            expected, complete = evaluated_steps(self.plan, tokens)
            for index, values in enumerate(expected):
                if index in found:
                    self._compare(index, found[index][here], values, tokens)
                    if any(found[index][k] is OUT_OF_RANGE for k in (here.start - 1, here.stop)):
                        self._differ(index, f"{OUT_OF_RANGE.cause} at BOS or EOS")
            for name, index in self.plan.rows.items():
                if index < len(expected):
                    self._compare(
                        index,
                        rows[name][here],
                        expected[index],
                        tokens,
                        self.translator.errors[name],
                    )
            answer = outcome(model.decode, [output])
            if isinstance(answer, NoValue) == complete:
                wrong = "no value" if complete else "a value, where there is none,"
                raise Mismatch(f"the model has {wrong} for {shown([tokens])}")
            if complete:
                self._compare(len(expected) - 1, answer, expected[-1], tokens, model.tolerance)

    def _compare(
        self,
        index: int,
        found: Sequence[Value],
        expected: Sequence[Value],
        given: Sequence[Value],
        tolerance: float = 0,
    ) -> None:
        with suppress(ValueError):  # which arrays raise
            if found == expected:
                return
        tolerance = max(tolerance, _tolerance(self.sequences[index]))
        for a, b in zip(found, expected, strict=True):
            if not _agree(a, b, tolerance):
                self._differ(index, f"{shown([a])} for {shown([b])}, on {shown([given])}")

    def _differ(self, index: int, how: str) -> NoReturn:
        raise Mismatch(f"in the model, {self.plan.place(index)} has {how}")

    def _malformed_inputs(self) -> list[list[int]]:
        vocabulary, longest = self.model.vocabulary, self.model.max_length
        bos, symbol, eos = vocabulary.bos, vocabulary.first, vocabulary.eos
        inputs = [[bos, symbol, vocabulary.unknown, eos], [bos, bos, symbol, eos, eos]]
        return inputs + [[bos, *[symbol] * (longest + 1), eos]] * (longest < _LONGEST_WORD)

    def _check_function(self, index: int, node: f.Apply | f.Call) -> None:
        operands = [self.sequences[operand] for operand in self.plan.steps[index].operands]
        result, records, function = self.sequences[index], self.records[index], function_of(node)
        domain = Domain(self.words, (x for y in operands for x in roots_of(y)), records.signals)
        limit = _ARGUMENTS * (8 if len(domain.axes) == 1 and records.signals else 1)
        tolerance = _tolerance(result)
        for samples in domain.samples(limit, self.generator):
            found = samples.values(result)
            if records.fault is not None:
                for position in samples.signal(records.fault).nonzero()[0]:
                    found[position] = NoValue("no value")
            for value, *arguments in zip(found, *map(samples.values, operands), strict=True):
                if not any(argument is OUT_OF_RANGE for argument in arguments):
                    expected = outcome(function, arguments)
                    if not _agree(value, expected, tolerance):
                        given = f"{shown([value])} for {shown([expected])}"
                        self._differ(index, f"{given}, given {shown(arguments)}")

    def _check_output(self) -> None:
        model, last = self.model, len(self.plan.steps) - 1
        value, unembedding = self.sequences[last], model.network.unembedding
        domain = Domain(self.words, roots_of(value), self.translator.output_signals)
        limit = min(max(2**21 // len(unembedding), 32), 2 * len(model.outputs or ()) + _ARGUMENTS)
        for samples in domain.samples(limit, self.generator):
            samples.keep(samples.in_range(value))
            stream = np.zeros((unembedding.shape[1], len(samples) + 2), np.float32)
            for signal in self.placement.circuit.kept - self.placement.circuit.guard:
                stream[self.placement.dimensions[signal], 1:-1] = samples.signal(signal)
            logits = model.runtime.logits(stream).T
            logits[:, [0, model.vocabulary.pad]] = -np.inf
            try:
                found = model.decode(logits)
            except (RaspError, LookupError, ArithmeticError):
                self._differ(last, "logits that stand for no value")
            self._compare(last, found, samples.values(value), "some input", model.tolerance)


def _tolerance(value: Compiled | OptionalRatio) -> float:
    number = value.number if isinstance(value, OptionalRatio) else value
    return number.error if isinstance(number, Ratio) else 0


def _agree(found: Value, expected: Value, tolerance: float) -> bool:
    if found is OUT_OF_RANGE:
        return False
    if same(found, expected):
        return True
    numbers = all(isinstance(x, int | float | Fraction) for x in (found, expected))
    return numbers and abs(found - expected) <= tolerance
