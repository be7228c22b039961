"""`RaspModel`, a compiled RASP program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np

from crasp.base.arrays import Matrix
from crasp.base.errors import RaspError, WordError
from crasp.base.text import shortened
from crasp.models.base import BaseModel
from crasp.models.decoding import OutputDecoding, Value
from crasp.network.limits import ExactLengths
from crasp.network.slots import Slot
from crasp.rasp.expressions import Input, SOp, as_tokens
from crasp.rasp.results import RaspTrace, Seq
from crasp.targets.olmo2.runtime import Observer, Stack, final_logits, unobserved
from crasp.targets.olmo2.softmax import SoftmaxHead
from crasp.targets.olmo2.weights import Network


class RaspModel(BaseModel):
    """Get one from `compile` or `load_model`. Its values are computed from the weights alone.

    `program` is the sequence that it was compiled from. It is not saved, as it may hold functions.
    """

    def __init__(
        self,
        network: Network,
        meaning: OutputDecoding,
        slots: tuple[Slot, ...],
        exact_lengths: ExactLengths,
        source: str,
        program: SOp | None = None,
    ) -> None:
        super().__init__(network, meaning.vocabulary, slots, exact_lengths, source)
        self.meaning, self.program = meaning, program

    @property
    def alphabet(self) -> tuple[Value, ...]:
        return self.meaning.alphabet

    @property
    def max_length(self) -> int:
        return self.exact_lengths.runtime

    @property
    def outputs(self) -> tuple[Value, ...] | None:
        """The values that have a token; None if the output is a ratio of two logits."""
        return self.meaning.outputs

    @property
    def tolerance(self) -> float:
        """How far a value may be from the interpreter's. It is 0 if the model is exact."""
        return self.meaning.tolerance

    @cached_property
    def runtime(self) -> Stack[SoftmaxHead]:
        return Stack(self.network, (SoftmaxHead(x, self.network) for x in self.network.layers))

    def run(self, word: Input) -> Seq:
        """The value at each position."""
        return self._run(self._tokens(word), unobserved)

    def trace(self, word: Input) -> RaspTrace:
        """The value of every named sequence, read from the activations."""
        tokens, seen = self._tokens(word), dict[int | None, list[int]]()
        due = defaultdict(list)
        for readout in self.meaning.rows.values():
            for slot, _ in (readout.top, readout.bottom):
                if slot is not None:
                    due[self.slots[slot].written].append(slot)

        def observe(step: int, stream: Matrix) -> None:
            for slot in due.get(step, ()):
                seen[slot] = np.rint(stream[self.slots[slot].dimension, 1:-1]).astype(int).tolist()

        self._run(tokens, observe)
        rows, locations, zeros = {}, {}, [0] * len(tokens)
        for name, readout in self.meaning.rows.items():
            parts = (readout.top, readout.bottom)
            tops, bottoms = ([x + offset for x in seen.get(slot, zeros)] for slot, offset in parts)
            rows[name] = Seq(list(map(readout.value, tops, bottoms)))
            if readout.top[0] is not None:
                locations[name] = self.slots[readout.top[0]]
        return RaspTrace(tokens, rows, locations)

    def observe(self, word: Input, observer: Observer) -> None:
        self._run(self._tokens(word), observer)

    def decode(self, logits: Any) -> Seq:
        """The values that one word's logits stand for. They go from BOS to EOS, padded or not."""
        logits = np.asarray(logits.detach().cpu() if hasattr(logits, "detach") else logits, float)
        if logits.ndim != 2 or logits.shape[1] != len(self.vocabulary.tokens):
            raise WordError(f"expected logits of shape (positions, {len(self.vocabulary.tokens)})")
        logits = logits[logits.argmax(axis=1) != self.vocabulary.pad][1:-1]
        if not logits.argmax(axis=1).all():
            raise RaspError(
                "the model answers <error>: the word is too long, has a foreign symbol or has no "
                "value, or the model did not run in full float32, with one BOS, an EOS and "
                "attention both ways"
            )
        columns = logits[:, [self.vocabulary.ids[token] for token in self.meaning.output_tokens]]
        if self.outputs is not None:
            return Seq([self.outputs[index] for index in columns.argmax(axis=1)])
        pairs = np.rint(columns[:, :2] / columns[:, 2:]).astype(int).tolist()
        *_, output = self.meaning.rows.values()
        return Seq(
            list(starmap(replace(output, table=None, inexact=bool(self.tolerance)).value, pairs))
        )

    def _tokens(self, word: Input) -> Sequence[Value]:
        """A string is split at white space only if the alphabet has whole words."""
        whole_words = isinstance(word, str) and not self.encoding.by_character
        tokens = str(word).split() if whole_words else as_tokens(word)
        if len(tokens) > self.max_length:
            raise WordError(
                f"the word has {len(tokens):,} symbols, and the model was compiled for at most "
                f"{self.max_length:,}"
            )
        return [self.alphabet[code] for code in self.encoding.encode(list(map(str, tokens)))]

    def _run(self, tokens: Sequence[Value], observe: Observer) -> Seq:
        vocabulary, runtime = self.vocabulary, self.runtime
        ids = [vocabulary.bos, *(vocabulary.ids[str(token)] for token in tokens), vocabulary.eos]
        stream = runtime.forward(np.array(ids), SoftmaxHead.attend, observe)
        for slot, place in self.meaning.faults:
            if (faulty := stream[self._slots[slot].dimension, 1:-1] > 0.5).any():
                if self.program is not None:
                    self.program(tokens)  # This raises the interpreter's error, with the cause.
                raise RaspError(f"{shortened(place, 300)} has no value at index {faulty.argmax()}")
        return self.decode(final_logits(self.network, stream, self.network.unembedding).T)

    def __reduce__(self) -> tuple[type[RaspModel], tuple[Any, ...]]:
        return RaspModel, (self.network, self.meaning, self._slots, self.exact_lengths, self.source)
