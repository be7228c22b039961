"""Random words over an alphabet, as arrays of codes, and what a program says of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from crasp.base.alphabet import Alphabet
from crasp.base.alphabet_text import read_alphabet
from crasp.base.arrays import Integers
from crasp.base.errors import CraspError, natural
from crasp.program import Program

PROBED = 5_000_000  # symbols of random words, from which it is judged where a class is common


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
        self._encoding = Alphabet(
            (*self.symbols, *program.alphabet), True, program.encoding.matched
        )

    def random(self, lengths: Sequence[int] | Integers) -> list[Integers]:
        codes = self.generator.integers(len(self.symbols), size=int(np.sum(lengths)))
        return np.split(codes, np.cumsum(lengths)[:-1]) if len(lengths) else []

    def answers(self, words: Sequence[Integers]) -> list[Any]:
        return self.program.answers(self.texts(words))

    def texts(self, words: Sequence[Integers]) -> list[str]:
        if self._encoding.by_character:
            points = np.array(list(map(ord, self.symbols)), "<u4")
            return [points[word].tobytes().decode("utf-32-le") for word in words]
        return [" ".join([self.symbols[code] for code in word.tolist()]) for word in words]
