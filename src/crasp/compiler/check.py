"""Checking a model's weights against the interpreter."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import product

import numpy as np

from crasp.alphabet import Codes
from crasp.errors import CompileError, ModelError
from crasp.program import Program
from crasp.text import shortened
from crasp.transformer.model import Model

_MOST_POSITIONS, _FEWEST_POSITIONS = 8192, 512
_WORK = 20_000_000_000  # positions × parameters
_EXHAUSTIVE_WORDS = 512
_LONGEST = 64


def check(model: Model, program: Program) -> None:
    """Raise unless the two give the same verdict on every prefix of many short words."""
    symbols = list(program.alphabet)
    if not program.encoding.declared:
        symbols.append(model.vocabulary.tokens[model.vocabulary.unknown])
    budget = min(max(_WORK // model.num_parameters, _FEWEST_POSITIONS), _MOST_POSITIONS)
    words: list[list[str]] = []
    for word in _words(len(symbols)):
        words.append([symbols[code] for code in word])
        budget -= len(word) + 1
        if budget <= 0:
            break

    empty = [program.accepts([])]
    expected = np.concatenate([row for word in words for row in (empty, program.run(word))])
    fault = "This is a fault in crasp, and no model was made. Please report the program."
    try:
        found = model.verdicts([program.encoding.encode(word) for word in words])
    except ModelError as error:
        raise CompileError(f"{error}. {fault}") from None
    wrong = np.flatnonzero(found != expected)
    if wrong.size:
        prefixes = [(word, end) for word in words for end in range(len(word) + 1)]
        prefix, end = min((prefixes[index] for index in wrong), key=lambda prefix: prefix[1])
        shown = shortened(repr(prefix[:end]), 400)
        raise CompileError(f"the weights disagree with the interpreter on {shown}. {fault}")


def _words(size: int) -> Iterator[Codes]:
    """All the words of one length, mixed with seeded words made of runs. Never ends."""
    generator = random.Random(0)

    def runs() -> Iterator[list[int]]:
        while True:
            word: list[int] = []
            order = sorted(generator.choices(range(size), k=min(size, 8)))
            run = generator.choice([1, 2, 3, 5, 9, 20])
            while len(word) < _LONGEST:
                for code in order if generator.random() < 0.5 else [generator.randrange(size)]:
                    word += [code] * generator.choice([run, run, 1, run + 1])
            yield word[:_LONGEST]

    length = max(n for n in range(12) if size**n <= _EXHAUSTIVE_WORDS)
    exhaustive = [list(word) for word in product(range(size), repeat=length)]
    generator.shuffle(exhaustive)
    for word in runs():
        yield word
        yield from exhaustive[-16:]
        del exhaustive[-16:]
