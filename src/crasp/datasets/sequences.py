"""Random inputs of a RASP program, with its values on them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from crasp.base.alphabet import Alphabet, Word
from crasp.base.alphabet_text import split_alphabet
from crasp.base.arrays import Integers
from crasp.base.errors import CraspError, GenerationError, RaspError
from crasp.base.outputs import Value, json_values
from crasp.datasets.source import Drawn, Record, Source, WordSet, exhausted
from crasp.datasets.words import RandomWords

if TYPE_CHECKING:
    from crasp.rasp import SOp

_PROBES = 200  # words of each range, from which it is judged whether they have values


class SequenceWords(RandomWords):
    """Its symbols are the texts of the `tokens`. An answer is None where there is no value."""

    def __init__(self, program: SOp, alphabet: Iterable[Any] | None, seed: int) -> None:
        from crasp.compiler.rasp import checked_alphabet  # C-RASP's data does without RASP.

        if alphabet is None:
            raise CraspError("a RASP program names no symbols; give --alphabet (alphabet)")
        listed = split_alphabet(alphabet, spaces=True) if isinstance(alphabet, str) else alphabet
        self.program, self.tokens = program, checked_alphabet(listed)
        self.failure: RaspError | None = None
        symbols = tuple(map(str, self.tokens))
        super().__init__(symbols, Alphabet(symbols, True), seed)

    def inputs(self, words: Sequence[Integers]) -> list[list[Value]]:
        return [list(map(self.tokens.__getitem__, word.tolist())) for word in words]

    def answers(self, words: Sequence[Integers]) -> list[Any]:
        inputs = self.inputs(words)
        try:
            return self.program.answers(inputs)
        except RaspError:
            return list(map(self._answer, inputs))

    along = answers

    def _answer(self, tokens: list[Value]) -> list[Value] | None:
        try:
            return self.program.answer(tokens)
        except RaspError as error:
            self.failure = error
            return None

    def codes(self, word: Word) -> Integers:
        has_spaces = isinstance(word, str) and any(map(str.isspace, self.symbols))
        return super().codes(list(word) if has_spaces else word)


class ValuedWords(Source):
    def __init__(self, words: SequenceWords, spans: Sequence[range], excluded: WordSet) -> None:
        self._words, self._excluded = words, excluded
        for span in spans:
            if not self._valued(span, _PROBES):
                raise GenerationError(
                    f"the program had no value on any of {_PROBES} random words of lengths "
                    f"{span[0]}-{span[-1]}: {words.failure}"
                )
            self.draw(span, 0, 1)
        left_out = f"words on which the program has no value are left out: {words.failure}"
        self.notes = [left_out] * (words.failure is not None)

    def draw(self, span: range, start: int, end: int) -> list[Drawn]:
        found = self._excluded.outside(partial(self._valued, span), end - start)
        if len(found) < end - start:
            raise exhausted("word", span)
        return found

    def records(self, drawn: list[Drawn]) -> list[Record]:
        texts = self._words.texts([x.word for x in drawn])
        return [
            {"word": text, "output": json_values(x.answer), "length": len(x.word)}
            for text, x in zip(texts, drawn, strict=True)
        ]

    def _valued(self, span: range, count: int) -> list[Drawn]:
        words = self._words.random(self._words.generator.choice(np.array(span), count))
        pairs = zip(words, self._words.answers(words), strict=True)
        return [Drawn(word, values, "random") for word, values in pairs if values is not None]
