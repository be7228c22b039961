"""`RaspModel`, a compiled RASP program."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

import numpy as np

from crasp.base.alphabet import Codes, is_spaced_comment, listed
from crasp.base.arrays import Array, Flags, Matrix
from crasp.base.collector import collector_paused
from crasp.base.errors import RaspError, WordError, each_word, in_word
from crasp.base.outputs import ERROR, Value
from crasp.base.progress import Task
from crasp.base.text import shortened
from crasp.models.base import BaseModel
from crasp.models.decoding import Decoding, IntegerDecoding
from crasp.models.folder import STEPS
from crasp.models.lookups import FeatureDecoding
from crasp.network.runtime import Observer
from crasp.network.vocabulary import Vocabulary
from crasp.program.interface import LineFormat, refuse_rasp_options
from crasp.rasp.expressions import Input, SOp, as_tokens
from crasp.rasp.results import RaspTrace, Seq

_BATCH_VALUES, _MIN_BATCH = 1 << 18, 1024  # of the residual stream, and tokens


class RaspModel(BaseModel):
    """Get one from `compile` or `load_model`. Its values are computed from the weights alone.

    `program` is the sequence that it was compiled from. It is not saved, as it may hold functions.
    """

    language, kind, source_file = "RASP", "RASP model", STEPS
    output: Decoding
    program: SOp | None = None

    @property
    def alphabet(self) -> tuple[Value, ...]:
        return self.output.alphabet

    @property
    def max_length(self) -> int:
        return self.limits.runtime

    @property
    def outputs(self) -> tuple[Value, ...] | None:
        """The values that have a token; None if the output is a ratio of two logits."""
        return self.output.values

    def metadata(self) -> dict[str, Any]:
        return {"rasp": self.output.to_dict()}

    @staticmethod
    def restore_vocabulary(metadata: Mapping[str, Any]) -> Vocabulary:
        kind = FeatureDecoding if "output" in metadata["rasp"] else IntegerDecoding
        decoding = kind.from_dict(metadata["rasp"])
        if not decoding.fits(metadata.get("slots", ())):
            raise ValueError("it reads a slot that it does not list")
        return decoding.vocabulary

    def facts(self) -> dict[str, Any]:
        facts = {"language": self.language, "alphabet": list(self.encoding.symbols)}
        promised = {"tolerance": self.tolerance} if self.is_compiled else {}
        return {**facts, "alphabet_declared": True, **promised}

    def line_format(self, split: bool = False, spaces: str | None = None) -> LineFormat:
        refuse_rasp_options(split)
        alphabet = self.encoding
        spaces = spaces or ("keep" if " " in alphabet.codes else "strip")
        if alphabet.by_character and "/" in alphabet.codes:
            return LineFormat(is_spaced_comment, spaces, alphabet.normalized)
        return LineFormat(lambda x: alphabet.is_comment(x.strip()), spaces, alphabet.normalized)

    def answer(self, word: Input) -> list[Value]:
        return self.run(word).toseq()

    def run(self, word: Input) -> Seq:
        """The value at each position."""
        return self._run(self.tokens_of(word))[1]

    def run_all(self, words: Iterable[Input]) -> list[Seq]:
        """The values on each of many words, much faster than one call for each."""
        with collector_paused():
            return list(map(Seq, self.answers(words)))

    def answers(self, words: Iterable[Input]) -> list[list[Value]]:
        encoded = each_word(self._codes, given := listed(words))
        order = sorted(range(len(given)), key=list(map(len, encoded)).__getitem__)
        found: list[Any] = [None] * len(given)
        with Task("running", len(given)) as task, collector_paused():
            for batch in self._batches(order, encoded):
                with suppress(RaspError):
                    outputs = self._together([encoded[k] for k in batch])
                    deque(map(found.__setitem__, batch, outputs), 0)
                    task.done += len(batch)
            for index in task.counting([k for k, values in enumerate(found) if values is None]):
                try:
                    found[index] = self.answer([self.alphabet[code] for code in encoded[index]])
                except RaspError as error:
                    raise in_word(index, error) from error.__cause__
        return found

    def _batches(self, order: list[int], encoded: list[Codes]) -> Iterator[list[int]]:
        tokens = np.cumsum([len(encoded[index]) + 2 for index in order])
        size = max(_BATCH_VALUES // self.network.shape.width, _MIN_BATCH)
        ends = [*np.flatnonzero(np.diff(tokens // size)) + 1, len(order)]
        return (order[start:end] for start, end in pairwise([0, *ends]) if start < end)

    def _together(self, words: list[Codes]) -> list[list[Value]]:
        ids, vocabulary = self.vocabulary.encode(words), self.vocabulary
        (stream,) = self.runtime.streams(ids)
        inner = (ids != vocabulary.bos) & (ids != vocabulary.eos)
        self._check_values(self._aligned(stream), inner)
        values = iter(self._values(self.runtime.logits(stream).T[inner]))
        return [list(islice(values, len(word))) for word in words]

    def trace(self, word: Input) -> RaspTrace:
        """The named sequences, read from the activations. A Llama needs `keep` to have them all."""
        self.require_compiled("trace")
        tokens, slots = self.tokens_of(word), self.slots
        traced = self.output.traced(lambda x: self._run(tokens, x)[0], self._codes(tokens), slots)
        located = self.locations
        places = {name: located[name] for name in traced if name in located}
        return RaspTrace(tokens, {name: Seq(row) for name, row in traced.items()}, places)

    def decode(self, logits: Any) -> Seq:
        """The values that one word's logits stand for. They go from BOS to EOS, padded or not.

        Those of a fine-tuned copy must have no pads.
        """
        logits = np.asarray(logits.detach().cpu() if hasattr(logits, "detach") else logits, float)
        if logits.ndim != 2 or logits.shape[1] != len(self.vocabulary.tokens):
            raise WordError(f"expected logits of shape (positions, {len(self.vocabulary.tokens)})")
        if not self.is_compiled:  # Nothing says that it still marks pads and errors.
            return Seq(self._values(logits[1:-1]))
        return Seq(self._values(logits[logits.argmax(axis=1) != self.vocabulary.pad][1:-1]))

    def _values(self, logits: Array) -> list[Value]:
        vocabulary = self.vocabulary
        others = [[vocabulary.ids[ERROR]], [vocabulary.bos], [vocabulary.eos], [vocabulary.pad]]
        if self.is_compiled and (logits.argmax(axis=1) == others).any():
            raise RaspError(
                "the model answers <error>: the word is too long, has a foreign symbol or has no "
                "value, or the model did not run in a type in which it is exact, with one BOS, one "
                "EOS and attention both ways"
            )
        columns = logits[:, vocabulary.answers]
        if self.outputs is not None:
            return list(map(self.outputs.__getitem__, columns.argmax(axis=1).tolist()))
        return self.output.numbers(columns.astype(float))

    def token_ids(self, word: Input) -> Array:
        return self.vocabulary.encode([self._codes(word)])

    def tokens_of(self, word: Input) -> list[Value]:
        """The word as values of the alphabet."""
        return [self.alphabet[code] for code in self._codes(word)]

    def _codes(self, word: Input) -> Codes:
        """A string is split at white space only if the alphabet has whole words."""
        whole_words = isinstance(word, str) and not self.encoding.by_character
        tokens = str(word).split() if whole_words else as_tokens(word)
        if len(tokens) > self.max_length:
            raise WordError(
                f"the word has {len(tokens):,} symbols, and the model was compiled for at most "
                f"{self.max_length:,}"
            )
        plain = isinstance(tokens, str) and tokens.isascii() and tokens.split() == [tokens]
        return self.encoding.encode(str(tokens) if plain else list(map(str, tokens)))

    def _run(self, tokens: Sequence[Value], observe: Observer | None = None) -> tuple[Matrix, Seq]:
        (stream,) = self.runtime.streams(self.token_ids(tokens), observe)
        try:
            self._check_values(aligned := self._aligned(stream), slice(1, -1))
        except RaspError:
            if self.program is not None:
                self.program(tokens)  # This raises the interpreter's error, with the cause.
            raise
        return aligned, self.decode(self.runtime.logits(stream).T)

    def _aligned(self, stream: Matrix) -> Matrix:
        return stream if self.axes is None else self.axes.T @ stream

    def _check_values(self, aligned: Matrix, positions: Flags | slice) -> None:
        for flags, place in self.output.faulty(aligned, self._slots):
            if (own := flags[positions]).any():
                raise RaspError(f"{shortened(place, 300)} has no value at index {own.argmax()}")
