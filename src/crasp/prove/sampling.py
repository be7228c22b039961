"""Random walks, which reach far-off counterexamples and show which invariants are worth trying."""

from __future__ import annotations

import random
from collections.abc import Iterator

from crasp.states.abstraction import StateAbstraction
from crasp.states.system import State, System


def walks(system: System, steps: int, seed: int) -> Iterator[tuple[list[int], State]]:
    """Words, each with its state. They are made of runs, to drive the counters far apart."""
    generator, abstraction = random.Random(seed), StateAbstraction(system)
    while steps > 0:
        state, word = system.start, list[int]()
        scale = generator.choice([1, 2, 4, 16, 64, 256])
        for _ in range(generator.randint(1, 12)):
            piece = generator.choices(system.codes, k=generator.choice([1, 1, 1, 2, 3, 5]))
            for code in piece * generator.randint(1, scale):
                following, steps = system.step(state, code), steps - 1
                word.append(code)
                yield word, following
                if abstraction.key(following) is None:  # Nothing lies beyond, so step back.
                    word.pop()
                    break
                state = following


def shrunk(system: System, word: list[int], steps: int) -> list[int]:
    """A counterexample with stretches cut out, for as long as it stays one."""
    size = len(word) // 2
    while size and steps > 0:
        start, before = 0, len(word)
        while start < len(word) and steps > 0:
            trial, state = word[:start] + word[start + size :], system.start
            steps -= len(trial)
            for length, code in enumerate(trial, start=1):
                if (state := system.step(state, code)).bad:
                    word = trial[:length]
                    break
            else:
                start += size
        size = min(size, len(word) // 2) if len(word) < before else size // 2
    return word
