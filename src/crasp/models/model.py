"""`Model`, a compiled C-RASP program."""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from crasp.base.alphabet import Alphabet, Codes, Word
from crasp.base.arrays import Array, Flags, Matrix
from crasp.base.errors import ModelError
from crasp.base.outputs import LabelOutput, NextTokenOutput, Output, SharedNextTokens, VerdictOutput
from crasp.base.text import visible
from crasp.models.base import BaseModel
from crasp.models.cursor import ModelCursor, ModerateCursor, output_rows
from crasp.models.folder import SOURCE, typed
from crasp.models.plain import PlainCursor, drawer
from crasp.network.limits import ROUNDABLE
from crasp.network.runtime import Recording, Runtime
from crasp.network.vocabulary import Vocabulary
from crasp.program import Program, reparse
from crasp.program.recognizer import Draw, Recognizer
from crasp.program.stream import Stream
from crasp.program.trace import Trace


class Model(BaseModel, Recognizer):
    """A compiled C-RASP program. Get one from `compile` or `load_model`.

    Its verdicts and samples are computed from the weights alone.
    """

    source_file = SOURCE

    @cached_property
    def program(self) -> Program:  # type: ignore[override]
        """The program that the model was compiled from, or trained on."""
        if not self.source and self.origin:
            raise ModelError(
                f"this model has no program: it was trained on {visible(self.origin.subject)}"
            )
        return reparse(self.source)

    @staticmethod
    def restore_vocabulary(metadata: Mapping[str, Any]) -> Vocabulary:
        symbols = tuple(typed(symbol, str) for symbol in metadata["alphabet"])
        output: Output = (
            NextTokenOutput() if typed(metadata["generator"], bool) else VerdictOutput()
        )
        if labels := tuple(typed(label, str) for label in typed(metadata.get("labels", []), list)):
            output = LabelOutput(labels)
        return Vocabulary(Alphabet(symbols, typed(metadata["alphabet_declared"], bool)), output)

    def facts(self) -> dict[str, Any]:
        if not self.origin:
            return self.program.facts()
        labels = {"labels": list(self.output.labels)} if self.output.labels else {}
        declared = {"alphabet": list(self.alphabet), "alphabet_declared": self.encoding.declared}
        return {**declared, "generator": self.is_generator, **labels}

    def token_ids(self, word: Word) -> Array:
        return self._ids([self.encoding.encode(word)])

    def accepts(self, word: Word) -> bool:
        """The verdict on a word."""
        self.output.require_verdict()
        return bool(self.cursor().read(self.token_ids(word), rows=1)[0, -1])

    def accepts_all(self, words: Iterable[Word]) -> Flags:
        """The verdict on each word."""
        self.output.require_verdict()
        verdicts: Flags = self._final_outputs(words)[0]
        return verdicts

    def labels(self, word: Word) -> list[str | None]:
        """The label at each position, which is None where there is none."""
        self.output.require_labels()
        return self._first_claims(self.cursor().read(self.token_ids(word))[1:, 1:])

    def _final_outputs(self, words: Iterable[Word]) -> Flags:
        outputs, ends = self._read_all(words)
        return outputs[:, np.array(ends[1:], np.intp) - 1]

    def _read_all(self, words: Iterable[Word]) -> tuple[Flags, list[int]]:
        """The verdict and any labels at each token, and the bounds of the words with their BOS."""
        encoded = self.encoding.encode_all(words)
        bounds = [0, *accumulate(len(codes) + 1 for codes in encoded)]
        return self.cursor().read(self._ids(encoded), rows=1 + len(self.output.labels)), bounds

    def run_all(self, words: Iterable[Word]) -> list[Flags]:
        """The verdict on each non-empty prefix of each word."""
        self.output.require_verdict()
        outputs, bounds = self._read_all(words)
        return [outputs[0, start + 1 : end] for start, end in pairwise(bounds)]

    def labels_all(self, words: Iterable[Word]) -> list[list[str | None]]:
        """The label at each position of each word."""
        self.output.require_labels()
        outputs, bounds = self._read_all(words)
        labels = self._first_claims(outputs[1:])
        return [labels[start + 1 : end] for start, end in pairwise(bounds)]

    def run(self, word: Word) -> Flags:
        """The verdict on each non-empty prefix."""
        self.output.require_verdict()
        return self.cursor().read(self.token_ids(word), rows=1)[0, 1:]

    def trace(self, word: Word) -> Trace:
        """The program's trace, from the activations.

        The rows in `trace.locations` are read from their dimensions, and the others are worked
        out from those. A model compiled with `keep=True` has a dimension for every row.
        """
        self.require_compiled("trace")
        word = word if isinstance(word, str) else self.encoding.split(word)
        locations = self.locations
        if not locations.keys() <= self.program.machine.rows.keys():
            raise ModelError("the model's dimensions are not those of its program")
        places = {row: (x.written, x.dimension) for row, x in locations.items()}
        recording = Recording(places, self.axes)
        verdicts = self.cursor().read(self.token_ids(word), recording)
        rounded = {
            row: np.rint(locations[row].totals(values)[1:])
            for row, values in recording.values().items()
        }
        # A larger count is in the stream only to rounding.
        known = {
            row: x.astype(np.int64) for row, x in rounded.items() if (abs(x) <= ROUNDABLE).all()
        }
        trace = self.program.trace_from(word, known)
        read = {row: locations[row] for row in trace if row in known}
        if self.output.labels:
            labels = self._first_claims(verdicts[1:])
            return replace(trace, locations=read).with_labels(labels[1:], labels[-1])
        return replace(trace, accepted=bool(verdicts[0, -1]), locations=read)

    @property
    def _longest(self) -> int:
        return self.limits.runtime

    def _check_prefix(self, symbols: list[str]) -> None:
        self.token_ids(symbols)
        if self.is_compiled or not self.is_generator:
            super()._check_prefix(symbols)

    def _drawer(self, start: list[str], most: int, generator: random.Random) -> Draw:
        self.token_ids(start)
        if self.is_generator and not self.is_compiled:
            return drawer(self.runtime, self.vocabulary, start, most, generator)
        own = super()._drawer(start, most, generator)
        if not self.is_generator:
            return own
        scout: Draw | None = None

        def draw() -> list[str] | None:
            nonlocal scout
            # After one that was too long, the program finds much sooner which draws will be.
            state = generator.getstate() if scout else None
            if scout and state and scout() is None:
                return None
            if state:
                generator.setstate(state)
            if (ending := own()) is None and scout is None:
                scout = self.program._drawer(start, most, generator)
            return ending

        return draw

    def _drawing_stream(self) -> Stream:
        if not (self.is_generator and self.is_compiled):
            return self.stream()
        rows, output = self._shared_rows
        cursor = replace(self.cursor(), unembedding=rows, shared=len(output.firsts))
        cursor.read(self.token_ids(""))
        return Stream(self.encoding, output, cursor)

    @cached_property
    def _shared_rows(self) -> tuple[Matrix, SharedNextTokens]:
        answers, others = np.split(self._output_rows, [self.vocabulary.unknown + 1])
        output = SharedNextTokens(map(np.ndarray.tobytes, answers))
        return np.vstack([answers[output.firsts], others]), output

    def cursor(self, guarded: bool = False) -> ModelCursor:
        """The state before BOS. crasp checks its own input, and so can leave out the guard."""
        runtime = self.runtime if guarded else self._unguarded
        return self._cursor_type(self.vocabulary, runtime, self._output_rows, self.limits.runtime)

    @property
    def _cursor_type(self) -> type[ModelCursor]:
        if not self.is_compiled:
            return PlainCursor
        return ModerateCursor if self.network.is_ordinary else ModelCursor

    def _at_empty_word(self) -> ModelCursor:
        cursor = self.cursor()
        cursor.read(self.token_ids(""))
        return cursor

    def _ids(self, words: Sequence[Codes]) -> Array:
        self._cursor_type.check_length(max(map(len, words), default=0), self.limits.runtime)
        return self.vocabulary.encode(words)

    @cached_property
    def _unguarded(self) -> Runtime:
        if self.network.is_ordinary:  # Its guard is exact for as long as its program is.
            return self.runtime
        return self.network.without(x for x in self._slots if x.guard).runtime(self.vocabulary)

    @cached_property
    def _output_rows(self) -> Matrix:
        return output_rows(self.network.unembedding, self.vocabulary)
