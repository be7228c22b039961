"""Comparing each value that a C-RASP model stores with the interpreter's, on the probes."""

from __future__ import annotations

import numpy as np

from crasp.base.arrays import Array, flags_of
from crasp.base.linear import LinearForm
from crasp.base.outputs import ERROR
from crasp.base.text import shortened
from crasp.circuit.placement import Placement
from crasp.compiler.c_rasp.check.gates import wrong_gates
from crasp.compiler.c_rasp.check.probes import first_claims, probes
from crasp.compiler.c_rasp.logic import Boolean
from crasp.compiler.c_rasp.translation import CraspTranslator
from crasp.machine import operations as m
from crasp.models.model import Model
from crasp.targets.interface import Mismatch

_MOST_POSITIONS, _FEWEST_POSITIONS = 5000, 256
_WORK = 15_000_000_000  # positions × parameters
_VALUES = 600_000  # positions × the interpreter's operations
_OUTPUTS = 25_000_000  # positions × outputs


class CraspCheck:
    """Each row has a value at BOS and at each symbol of each word, end to end."""

    def __init__(self, model: Model, placement: Placement, translator: CraspTranslator) -> None:
        self.model, self.placement, self.translator = model, placement, translator
        self.machine, self.logic = translator.machine, translator.logic
        self.signals = placement.circuit.signals
        self.rows = {
            self.machine.rows[name]: signal
            for signal, names in placement.circuit.rows.items()
            for name in names
        }
        outputs = self.machine.outputs
        self.booleans = {
            index: boolean
            for index, boolean in translator.booleans.items()
            if not isinstance(self.machine.operations[index], m.History)
        }
        roots = sorted({*self.booleans, *self.rows, *outputs})
        positions = min(_WORK // model.num_parameters, _VALUES // len(roots), _MOST_POSITIONS)
        positions = max(min(positions, _OUTPUTS // len(outputs)), _FEWEST_POSITIONS)
        self.words, self.expected = probes(
            self.machine, roots, model.encoding, positions, model.exact_lengths.float32
        )
        self.outputs = np.array([self.expected[index] for index in outputs])
        if model.output.labels:
            self.outputs[1:] = first_claims(self.outputs[1:])
        self.tokens = model.vocabulary.encode(self.words)
        self.values: dict[int, Array] = {}
        self._literals: dict[int, Array | None] = {}
        self._masks: dict[int, Array] = {}

    def run(self) -> None:
        recording = self.placement.recording()
        outputs = self.model.cursor(guarded=True).read(self.tokens, recording)
        self.values = recording.values()
        for index, boolean in self.booleans.items():
            if (found := self._boolean(boolean)) is not None:
                self._require(found == self.expected[index], self.machine.origins[index])
        self._check_compared_counts()
        for signal, literal in self.logic.margins.items():
            value = self._form(self.logic.against(literal)) if signal in self.signals else None
            if value is not None:
                self._require(_near(self.values[signal], np.maximum(2 * value - 1, 0)), signal)
        for boolean, form in self.logic.forms.items():
            found, stored = self._boolean(boolean), self._form(form)
            if found is not None and stored is not None and form:
                self._require(stored == found, form[-1][0])
        for signal, _ in self.translator.foreign:
            self._require(self.values[signal] == 0, signal)
        for index, signal in self.rows.items():
            self._require(_near(self.values[signal], self.expected[index]), signal)
        first = int(self.model.is_generator)  # Its weights give no verdict.
        self._require((outputs == self.outputs)[first:].all(axis=0), "the output")
        self._check_foreign_symbol()
        for index in wrong_gates(self.logic, self.signals):
            name = shortened(self.signals[index].name)
            raise Mismatch(f"the neurons of {name} are wrong for some inputs")

    def _check_compared_counts(self) -> None:
        """This holds at any distance from a threshold, so it also covers those out of reach."""
        starts = np.flatnonzero(self.tokens == self.model.vocabulary.bos)
        position = np.arange(len(self.tokens)) - np.repeat(starts, [len(x) + 1 for x in self.words])
        for index, cases in self.translator.compared.items():
            (count,) = m.operands(self.machine.operations[index])
            for conditions, form, late in cases:
                applies = [x for x in map(self._boolean, conditions) if x is not None]
                if len(applies) == len(conditions) and (value := self._form(form)) is not None:
                    value += sum(np.sign(n) * np.maximum(abs(n) - position, 0) for n in late)
                    right = _near(value, self.expected[count]) | ~np.all(applies, axis=0)
                    self._require(right, self.machine.origins[index])

    def _check_foreign_symbol(self) -> None:
        model, other, limit = self.model, self.model.encoding.other, self.model.limits.float32
        if not model.encoding.declared:
            return
        words = [[*x[:cut], other, *x[cut:8]][:limit] for cut, x in enumerate(self.words[:8])]
        past = np.concatenate([np.cumsum([0, *word] == np.int64(other)) > 0 for word in words])
        ids = model.vocabulary.encode(words)
        if model.output.labels:
            logits = np.hstack(list(map(model.runtime.logits, model.runtime.streams(ids))))
            answered = logits.argmax(axis=0) != model.vocabulary.ids[ERROR]
        else:
            answered = model.cursor(guarded=True).read(ids).any(axis=0)
        if answered[past].any():
            raise Mismatch("the model gives an answer after a symbol outside the alphabet")

    def _form(self, form: LinearForm) -> Array | None:
        """None if the model has no need of some signal in it."""
        total = np.zeros(len(self.tokens))
        for signal, coefficient in form:
            if signal not in self.values:
                return None
            total += self.values[signal] * np.float64(coefficient)
        return total

    def _boolean(self, boolean: Boolean) -> Array | None:
        total = np.zeros(len(self.tokens), np.int64)
        for (mask, literals), coefficient in boolean:
            holds = self._mask(mask)
            for literal in literals:
                if literal not in self._literals:
                    value, negated = self._form(self.logic.atoms[literal >> 1].form), literal % 2
                    self._literals[literal] = None if value is None else (value > 0.5) != negated
                if (truth := self._literals[literal]) is None:
                    return None
                holds = holds & truth
            total += coefficient * holds
        return total.astype(bool)

    def _mask(self, mask: int) -> Array:
        if mask not in self._masks:
            by_token = np.roll(flags_of(mask, self.model.vocabulary.bos + 1), -1)
            self._masks[mask] = by_token[self.tokens]
        return self._masks[mask]

    def _require(self, right: Array, part: int | str) -> None:
        if right.all():
            return
        name = part if isinstance(part, str) else self.signals[part].name
        prefixes = [(end, word) for word in self.words for end in range(len(word) + 1)]
        end, word = min(prefixes[index] for index in np.flatnonzero(~right))
        shown = self.model.encoding.join(self.model.vocabulary.tokens[x] for x in word[:end])
        raise Mismatch(
            f"the model and the interpreter disagree about {shortened(name)} on "
            f"{shortened(repr(shown), 400)}"
        )


def _near(found: Array, expected: Array) -> Array:
    """Equal as integers, but for the rounding of a large prefix sum."""
    expected = expected.astype(float)
    near: Array = abs(found - expected) < 0.25 + abs(expected) * 2**-21
    return near
