"""`Model`, a compiled C-RASP program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from crasp.base.alphabet import Word
from crasp.base.arrays import Flags, Matrix
from crasp.base.errors import ModelError
from crasp.models.base import BaseModel
from crasp.models.cursor import ModelCursor, output_rows
from crasp.network.limits import ROUNDABLE
from crasp.network.slots import Slot
from crasp.program.program import Program, reparse
from crasp.program.recognizer import Recognizer
from crasp.program.trace import Trace
from crasp.targets.olmo2.runtime import Memory, Observer, Runtime
from crasp.targets.olmo2.wiring import without


class Model(BaseModel, Recognizer):
    """A compiled C-RASP program. Get one from `compile` or `load_model`.

    Its verdicts and samples are computed from the weights alone.
    """

    @property
    def is_generator(self) -> bool:
        return self.vocabulary.generator

    @cached_property
    def program(self) -> Program:
        """The program that the model was compiled from."""
        return reparse(self.source)

    @cached_property
    def runtime(self) -> Runtime:
        """It leaves out the guard, as it builds its own input and has its own length limit."""
        return self.runtime_without(slot for slot in self._slots if slot.guard)

    @cached_property
    def whole_runtime(self) -> Runtime:
        return Runtime(self.network, self.vocabulary)

    def runtime_without(self, slots: Iterable[Slot]) -> Runtime:
        return Runtime(without(self.network, slots), self.vocabulary)

    @cached_property
    def output_rows(self) -> Matrix:
        return output_rows(self.network, self.vocabulary)

    def accepts(self, word: Word) -> bool:
        """The verdict on a word. A generator accepts the words that it can produce."""
        return bool(ModelCursor(self).words([self.encoding.encode(word)])[0, -1])

    def accepts_all(self, words: Iterable[Word]) -> Flags:
        """The verdict on each word."""
        encoded = list(self.encoding.encode_all(words))
        ends = np.cumsum([len(codes) + 1 for codes in encoded], dtype=np.intp)
        verdicts: Flags = ModelCursor(self).words(encoded)[0]
        return verdicts[ends - 1]

    def run(self, word: Word) -> Flags:
        """The verdict on each non-empty prefix."""
        return ModelCursor(self).words([self.encoding.encode(word)])[0, 1:]

    def trace(self, word: Word) -> Trace:
        """The program's trace, from the activations.

        The rows in `trace.locations` are read from their dimensions, and the others are worked
        out from those. A model compiled with `keep=True` has a dimension for every row.
        """
        word = word if isinstance(word, str) else self.encoding.split(word)
        locations = self.locations
        if not locations.keys() <= self.program.machine.rows.keys():
            raise ModelError("the model's dimensions are not those of its program")
        due: dict[int, set[Slot]] = defaultdict(set)
        for slot in locations.values():
            due[slot.written].add(slot)
        seen: dict[Slot, list[Matrix]] = defaultdict(list)

        def observe(step: int, stream: Matrix) -> None:
            for slot in due.get(step, ()):
                seen[slot].append(np.rint(stream[slot.dimension]))

        verdicts = ModelCursor(self).words([self.encoding.encode(word)], observe)
        values = {slot: np.concatenate(chunks)[1:] for slot, chunks in seen.items()}
        # A larger count is in the stream only to rounding.
        known = {
            row: values[slot].astype(np.int64)
            for row, slot in locations.items()
            if slot in values and (abs(values[slot]) <= ROUNDABLE).all()
        }
        trace = self.program.trace_from(word, known)
        read = {row: locations[row] for row in trace if row in known}
        return replace(trace, accepted=bool(verdicts[0, -1]), locations=read)

    def observe(self, word: Word, observer: Observer) -> None:
        tokens = ModelCursor(self).tokens([self.encoding.encode(word)])
        for _ in self.whole_runtime.streams(tokens, Memory(), observer):
            pass

    def _cursor(self) -> ModelCursor:
        cursor = ModelCursor(self)
        cursor.words([b""])
        return cursor

    def __reduce__(self) -> tuple[type[Model], tuple[Any, ...]]:
        return Model, (self.network, self.vocabulary, self._slots, self.exact_lengths, self.source)
