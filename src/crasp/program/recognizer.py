"""What C-RASP's programs and models have in common: verdicts, streams and sampling."""

from __future__ import annotations

import random
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from crasp.base.alphabet import Alphabet, Word
from crasp.base.errors import CraspError, GenerationError, natural
from crasp.base.text import shortened
from crasp.program.interface import MAX_LENGTH, LineFormat, Runnable, refuse_rasp_options
from crasp.program.stream import Cursor, Stream

if TYPE_CHECKING:
    from crasp.base.arrays import Flags

_ATTEMPTS = 1000


class Recognizer(Runnable):
    """It accepts or rejects each prefix. A generator accepts the words that it can produce."""

    language = "C-RASP"
    encoding: Alphabet

    @property
    def alphabet(self) -> tuple[str, ...]:
        """The declared symbols or, with no `alphabet` line, those that the program names."""
        return self.encoding.symbols

    @property
    def is_generator(self) -> bool:
        return self.output.generates

    @abstractmethod
    def accepts(self, word: Word) -> bool: ...

    @abstractmethod
    def accepts_all(self, words: Iterable[Word]) -> Flags: ...

    def answer(self, word: Word) -> bool:
        return self.accepts(word)

    def answers(self, words: Iterable[Word]) -> list[bool]:
        return self.accepts_all(words).tolist()  # type: ignore[no-any-return]

    def line_format(self, split: bool = False, spaces: str | None = None) -> LineFormat:
        refuse_rasp_options(split)
        if spaces is not None:
            raise CraspError("--spaces is for RASP; in C-RASP, white space is never a symbol")
        return LineFormat(self.encoding.is_comment, "strip")

    @abstractmethod
    def _at_empty_word(self) -> Cursor: ...

    def stream(self) -> Stream:
        """The empty word, ready to be fed."""
        return Stream(self.encoding, self.output, self._at_empty_word())

    def generate(
        self,
        count: int = 1,
        *,
        seed: int | None = None,
        max_length: int = MAX_LENGTH,
        prefix: Word = "",
    ) -> list[str]:
        """Words from a generator, each token drawn uniformly from the allowed ones."""
        words = self.samples(seed=seed, max_length=max_length, prefix=prefix)
        return list(islice(words, natural("count", count)))

    def samples(
        self, *, seed: int | None = None, max_length: int = MAX_LENGTH, prefix: Word = ""
    ) -> Iterator[str]:
        """The same without end. A draw that passes `max_length` is dropped, not cut short."""
        generator = random.Random(None if seed is None else natural("seed", seed))
        natural("max_length", max_length)
        start, symbols = self.stream(), list(self.encoding.split(prefix))
        self.encoding.encode(symbols)
        for position, symbol in enumerate(symbols, start=1):
            if symbol not in start.allowed:
                shown = shortened(repr(symbol))
                raise GenerationError(
                    f"the generator does not allow {shown} at position {position}"
                )
            start.feed([symbol])

        def draw() -> str | None:
            stream, word = start.copy(), symbols[:]
            while len(word) <= max_length:
                if not (allowed := stream.allowed):
                    shown = shortened(repr(self.encoding.join(word)), 400)
                    raise GenerationError(f"the generator allows nothing after the prefix {shown}")
                if (symbol := generator.choice(allowed)) is None:
                    return self.encoding.join(word)
                word.append(symbol)
                stream.feed([symbol])
            return None

        attempts = max(min(_ATTEMPTS, _ATTEMPTS * 100 // (max_length + 1)), 20)
        while True:
            word = next((found for _ in range(attempts) if (found := draw()) is not None), None)
            if word is None:
                raise GenerationError(
                    f"none of {attempts} draws ended within {max_length:,} symbols; "
                    "raise the maximum length, or check Next_EOS"
                )
            yield word
