"""Random words over an alphabet, as arrays of codes, and what a program says of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from crasp.base.alphabet import Alphabet
from crasp.base.alphabet_text import read_alphabet
from crasp.base.arrays import Array, Integers
from crasp.base.errors import CraspError, natural
from crasp.program import Program

_PROBED = 6_000_000  # symbols of random words, times the machine's operations


class Prefixes(NamedTuple):
    """Words of one length, and their prefixes' answers, as (words, lengths)."""

    words: list[Integers]
    answers: Array

    def shares(self, answer: object) -> Array:
        """At each length."""
        shares: Array = (self.answers == answer).mean(axis=0)
        return shares

    def examples(self, answer: object) -> dict[int, Integers]:
        hits = self.answers == answer
        firsts, lengths = hits.argmax(axis=0), np.flatnonzero(hits.any(axis=0)).tolist()
        return {length: self.words[firsts[length]][:length] for length in lengths}


class RandomWords:
    """`stand_ins` has a letter for each symbol that the program would not read as written."""

    def __init__(self, program: Program, alphabet: Iterable[str] | None, seed: int) -> None:
        if alphabet is None and not program.alphabet:
            raise CraspError("the program names no symbol; give an alphabet")
        if alphabet is None and program.encoding.matched:
            raise CraspError("the program matches tokens that it does not name; give an alphabet")
        given = read_alphabet(
            program.alphabet if alphabet is None else alphabet, program.encoding.codes
        )
        program.encoding.encode(given)
        self.program, self.stand_ins = program, program.encoding.stand_ins(given)
        self.symbols = tuple(self.stand_ins.get(symbol, symbol) for symbol in given)
        self.generator = np.random.default_rng(natural("seed", seed))
        self._skewed: dict[int, Prefixes] = {}
        self._encoding = Alphabet(
            (*self.symbols, *program.alphabet), True, program.encoding.matched
        )

    def random(self, lengths: Sequence[int] | Integers) -> list[Integers]:
        codes = self.generator.integers(len(self.symbols), size=int(np.sum(lengths)))
        return np.split(codes, np.cumsum(lengths)[:-1]) if len(lengths) else []

    def uniform(self, length: int) -> Prefixes:
        return self._prefixes(self.random([length] * min(self._affordable(length), 64)))

    def skewed(self, length: int) -> Prefixes:
        """Each word favours a few symbols, and other ones from some position on."""
        if length not in self._skewed:
            generator, size, words = self.generator, len(self.symbols), []
            for number in range(self._affordable(length)):
                cut = int(generator.integers(length + 1)) * (number % 2)
                shares = generator.dirichlet([0.3] * size, 2)
                first, second = (generator.choice(size, length, p=row) for row in shares)
                words.append(np.concatenate([first[:cut], second[cut:]]))
            self._skewed[length] = self._prefixes(words)
        return self._skewed[length]

    def _affordable(self, length: int) -> int:
        return min(max(_PROBED // (length + 1) // len(self.program.machine.operations), 16), 1000)

    def _prefixes(self, words: list[Integers]) -> Prefixes:
        program, texts = self.program, self.texts(words)
        each = program.labels_all(texts) if program.output.labels else program.run_all(texts)
        answers = np.empty(
            (len(words), len(words[0]) + 1), object if program.output.labels else bool
        )
        answers[:, 0], answers[:, 1:] = program.answer(""), each
        return Prefixes(words, answers)

    def answers(self, words: Sequence[Integers]) -> list[Any]:
        return self.program.answers(self.texts(words))

    def texts(self, words: Sequence[Integers]) -> list[str]:
        if self._encoding.by_character:
            points = np.array(list(map(ord, self.symbols)), "<u4")
            return [points[word].tobytes().decode("utf-32-le") for word in words]
        return [" ".join([self.symbols[code] for code in word.tolist()]) for word in words]
