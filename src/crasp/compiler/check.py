"""Checking a model's weights against the interpreter."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import product

import numpy as np

from crasp.errors import CompileError, ModelError
from crasp.interpreter.engine import Engine
from crasp.interpreter.loop import Loop, initial_values
from crasp.program import Program
from crasp.text import shortened
from crasp.transformer.model import Model
from crasp.transformer.reading import Reading

_MOST_POSITIONS, _FEWEST_POSITIONS = 8192, 512
_WORK = 20_000_000_000  # positions × parameters
_EXHAUSTIVE_WORDS = 512
_LONGEST = 64
_FAULT = "This is a fault in crasp, and no model was made. Please report the program."


def check(model: Model, program: Program) -> None:
    """Raise unless the two agree at every position of many short words."""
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

    machine = program.machine
    roots = [machine.verdict, *machine.allowed]
    engine = Engine(Loop(machine, roots, every_position=True), program.encoding)
    empty = np.array(initial_values(machine, roots))[:, None]
    expected = np.hstack([part for word in words for part in (empty, engine.record(word))])
    try:
        found = Reading(model).words([program.encoding.encode(w) for w in words])
    except ModelError as error:
        raise CompileError(f"{error}. {_FAULT}") from None
    wrong = np.flatnonzero((found != expected).any(axis=0))
    if wrong.size:
        prefixes = [(word, end) for word in words for end in range(len(word) + 1)]
        prefix, end = min((prefixes[index] for index in wrong), key=lambda prefix: prefix[1])
        shown = shortened(repr(prefix[:end]), 400)
        raise CompileError(f"the weights disagree with the interpreter on {shown}. {_FAULT}")


def _words(size: int) -> Iterator[list[int]]:
    """All the words of one length, mixed with seeded words made of runs. Never ends."""
    generator = random.Random(0)
    length = max(n for n in range(12) if size**n <= _EXHAUSTIVE_WORDS)
    exhaustive = [list(word) for word in product(range(size), repeat=length)]
    generator.shuffle(exhaustive)
    while True:
        word: list[int] = []
        order = sorted(generator.choices(range(size), k=min(size, 8)))
        run = generator.choice([1, 2, 3, 5, 9, 20])
        while len(word) < _LONGEST:
            for code in order if generator.random() < 0.5 else [generator.randrange(size)]:
                word += [code] * generator.choice([run, run, 1, run + 1])
        yield word[:_LONGEST]
        yield from exhaustive[-16:]
        del exhaustive[-16:]
