"""Random words over an alphabet, as arrays of codes, and what a program or a DFA says of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from crasp.automata.automaton import Automaton, nothing
from crasp.base.alphabet import Alphabet, Word, describe_stand_ins
from crasp.base.alphabet_text import read_alphabet
from crasp.base.arrays import Array, Integers
from crasp.base.errors import CraspError, natural
from crasp.program import Program
from crasp.states.claims import Claim
from crasp.states.finite import FiniteLowering, TooManyCounters
from crasp.states.product import Product
from crasp.states.system import System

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


class RandomWords(ABC):
    """A code is an index into `symbols`, which `encoding` starts with."""

    cost = 1  # of a symbol, in operations of the machine
    labels: tuple[str, ...] = ()

    def __init__(self, symbols: tuple[str, ...], encoding: Alphabet, seed: int) -> None:
        self.symbols, self.encoding, self.notes = symbols, encoding, list[str]()
        self.generator = np.random.default_rng(natural("seed", seed))
        self._skewed: dict[int, Prefixes] = {}

    @abstractmethod
    def answers(self, words: Sequence[Integers]) -> list[Any]: ...

    @abstractmethod
    def along(self, words: Sequence[Integers]) -> list[Any]:
        """For each word, the answer at each of its symbols."""

    def system(self, answer: Any) -> System | None:
        """One whose counterexamples are the words with this answer, if there is any."""
        return None

    def restart(self, seeds: Sequence[int]) -> None:
        """What is drawn next depends only on these."""
        self.generator, self._skewed = np.random.default_rng(seeds), {}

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
        return min(max(_PROBED // (length + 1) // self.cost, 16), 1000)

    def _prefixes(self, words: list[Integers]) -> Prefixes:
        answers = np.empty((len(words), len(words[0]) + 1), object if self.labels else bool)
        answers[:, 0], answers[:, 1:] = self.answers([words[0][:0]])[0], self.along(words)
        return Prefixes(words, answers)

    def texts(self, words: Sequence[Integers]) -> list[str]:
        symbols = self.encoding.symbols
        if self.encoding.by_character:
            points = np.array(list(map(ord, symbols)), "<u4")
            return [points[word].tobytes().decode("utf-32-le") for word in words]
        return [" ".join([symbols[code] for code in word.tolist()]) for word in words]

    def codes(self, word: Word) -> Integers:
        """The inverse of `texts`."""
        return np.array(list(self.encoding.encode(word)), np.int64)

    def printed(self, text: str) -> str:
        """The same word, as `crasp run` takes it on a line."""
        return text


class ProgramWords(RandomWords):
    """A letter stands in for each symbol that the program would not read as written."""

    def __init__(self, program: Program, alphabet: Iterable[str] | None, seed: int) -> None:
        if alphabet is None and not program.alphabet:
            raise CraspError("the program names no symbol; give an alphabet")
        if alphabet is None and program.encoding.matched:
            raise CraspError("the program matches tokens that it does not name; give an alphabet")
        given = read_alphabet(
            program.alphabet if alphabet is None else alphabet, program.encoding.codes
        )
        program.encoding.encode(given)
        stand_ins = program.encoding.stand_ins(given)
        symbols = tuple(stand_ins.get(symbol, symbol) for symbol in given)
        known = tuple(dict.fromkeys([*symbols, *program.alphabet]))
        super().__init__(symbols, Alphabet(known, True, program.encoding.matched), seed)
        self.program, self.labels = program, program.output.labels
        self.cost = len(program.machine.operations)
        if stand_ins:
            self.notes.append(
                f"{describe_stand_ins(stand_ins)}, which the program would not read as "
                "written; an alphabet line in the program keeps them"
            )

    def answers(self, words: Sequence[Integers]) -> list[Any]:
        return self.program.answers(self.texts(words))

    def along(self, words: Sequence[Integers]) -> list[Any]:
        return (self.program.labels_all if self.labels else self.program.run_all)(self.texts(words))

    def printed(self, text: str) -> str:
        return self.program.encoding.uncommented(text)

    def system(self, answer: Any) -> System | None:
        program, symbols = self.program, self.symbols
        try:
            if not self.labels:
                return Product(
                    Claim("empty" if answer else "universal", (program,), symbols)
                ).system
            lowering = FiniteLowering(symbols, program.alphabet)
            for definition in program.listing.definitions:
                lowering.define(definition)
            holds = lowering.labels(program.listing)[answer]
        except TooManyCounters:
            return None
        return System.of(lowering.operations, nothing(symbols), (holds, holds))


class AutomatonWords(RandomWords):
    def __init__(self, automaton: Automaton, seed: int) -> None:
        super().__init__(automaton.symbols, Alphabet(automaton.symbols, True), seed)
        self.automaton = automaton

    def answers(self, words: Sequence[Integers]) -> list[Any]:
        automaton = self.automaton
        return [automaton.accepting[automaton.after(word.tolist())] for word in words]

    def along(self, words: Sequence[Integers]) -> list[Any]:
        accepting = np.array(self.automaton.accepting)
        return [accepting[visited(self.automaton, word)[1:]] for word in words]

    def system(self, answer: Any) -> System:
        lowering = FiniteLowering(self.symbols, ())
        bad = lowering.truth(not answer), lowering.truth(answer)
        return System.of(lowering.operations, self.automaton, bad)


def visited(automaton: Automaton, word: Integers) -> list[int]:
    """The state after each prefix, the empty one first."""
    moves = automaton.moves
    return list(accumulate(word.tolist(), lambda state, code: moves[state][code], initial=0))
