"""Prompts, each with what the program writes after it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from crasp.base.alphabet import quote
from crasp.base.arrays import Integers
from crasp.base.errors import CraspError, GenerationError
from crasp.base.text import shortened
from crasp.datasets.source import Drawn, Record, Source, WordSet, exhausted
from crasp.datasets.verdicts import BalancedWords
from crasp.datasets.words import ProgramWords, RandomWords

SEPARATOR = "SEP"
MAX_ANSWER = 10_000  # symbols
_PROBES = 10  # prompts of each range, from which it is judged whether they have answers


class PromptedWords(Source):
    """The prompts are the words of `language` or, without one, random ones.

    Those have the `chosen` symbols, and the separator after them if the program reads one.
    """

    def __init__(
        self,
        words: ProgramWords,
        spans: Sequence[range],
        excluded: WordSet,
        language: RandomWords | None,
        chosen: bool,
        distinct: bool | None,
    ) -> None:
        self._words, self._excluded, program = words, excluded, words.program
        self.notes, self._end = [], np.zeros(0, np.int64)
        if language is not None:
            if distinct:
                raise CraspError("distinct is for random prompts, and not for those of a language")
            self._codes = words.codes(language.symbols)
            self._language: Source | None = BalancedWords(language, spans, WordSet(), 1, 0)
        else:
            self._language = None
            self._choose(chosen, max(span[-1] for span in spans), distinct)
        for span in spans:
            self._failure: GenerationError | None = None
            if not (found := self._answered(span, _PROBES)):
                raise GenerationError(f"{self._failure}; or say what a prompt is, with --prompts")
            if self._failure:
                self.notes.append(f"prompts with no answer are left out: {self._failure}")
            if all(x.word in excluded for x in found):
                self.draw(span, 0, 1)
        self._join = program.text_of

    def _choose(self, chosen: bool, longest: int, distinct: bool | None) -> None:
        """What a program only ever reads is its input, unless that leaves nothing."""
        words, written = self._words, set(self._words.labels)
        symbols = list(words.symbols)
        if SEPARATOR in words.encoding.codes and SEPARATOR not in written:
            self._end = words.codes([SEPARATOR])
            symbols = [x for x in symbols if x != SEPARATOR] or symbols
        if not chosen:
            symbols = [x for x in symbols if x not in written] or symbols
        self._codes = words.codes(symbols)
        self._distinct = bool(words.program.listing.matches) if distinct is None else distinct
        if self._distinct and longest > len(symbols):
            raise GenerationError(
                f"a prompt of {longest:,} symbols cannot have them all different, as there are "
                f"{len(symbols):,}; choose other lengths, or give --no-distinct (distinct=False)"
            )
        self.notes.append(
            f"a prompt is a random word over {shortened(' '.join(map(quote, symbols)))}"
            + " with no symbol twice" * self._distinct
            + f", and then {SEPARATOR}" * len(self._end)
        )

    def draw(self, span: range, start: int, end: int) -> list[Drawn]:
        found = self._excluded.outside(partial(self._answered, span), end - start)
        if len(found) < end - start:
            raise exhausted("prompt", span)
        return found

    def records(self, drawn: list[Drawn]) -> list[Record]:
        texts = self._words.texts([x.word for x in drawn])
        return [
            {"prompt": text, "answer": self._join(x.answer), "length": self.length(x.word)}
            for text, x in zip(texts, drawn, strict=True)
        ]

    def length(self, prompt: Integers) -> int:
        """Without the separator."""
        return len(prompt) - len(self._end)

    def _prompts(self, span: range, count: int) -> list[Integers]:
        generator = self._words.generator
        if self._language is not None:
            return [self._codes[x.word] for x in self._language.draw(span, 0, count)]
        return [
            np.append(generator.choice(self._codes, length, not self._distinct), self._end)
            for length in generator.choice(span, count)
        ]

    def _answered(self, span: range, count: int) -> list[Drawn]:
        words, found = self._words, []
        prompts = self._prompts(span, count)
        seeds = words.generator.integers(2**62, size=count).tolist()
        for prompt, text, seed in zip(prompts, words.texts(prompts), seeds, strict=True):
            try:
                answer = words.program.complete(text, MAX_ANSWER, seed=seed)
            except GenerationError as error:
                self._failure = error
            else:
                found.append(Drawn(prompt, answer, "prompt"))
        return found
