"""Following the logits of a C-RASP model that was trained further, and so promises nothing."""

from __future__ import annotations

import random
from collections.abc import Sequence

import numpy as np

from crasp.base.arrays import Flags, Matrix
from crasp.base.errors import GenerationError
from crasp.models.cursor import ModelCursor
from crasp.network.runtime import Memory, Runtime
from crasp.network.vocabulary import Vocabulary
from crasp.program.recognizer import Draw

LIKELY = 0.1  # of the likeliest token's chance: a generator allows the tokens that have as much


class PlainCursor(ModelCursor):
    promise = "takes at most"

    def _likely(self, shares: Matrix) -> Flags:
        return shares >= LIKELY

    def _check_top(self, answers: Matrix, others: Matrix) -> None:
        """The likeliest answer counts, whatever the other tokens have."""


def drawer(
    runtime: Runtime, vocabulary: Vocabulary, start: list[str], most: int, generator: random.Random
) -> Draw:
    """Draws from the softmax. One is dropped at a token that no word has."""
    first_memory = Memory()

    def chances(ids: Sequence[int], memory: Memory) -> list[float]:
        *_, stream = runtime.streams(np.array(ids), None, memory)
        logits = runtime.logits(stream[:, -1:])[:, 0]
        if not np.isfinite(logits).all():
            raise GenerationError("the model's logits are not numbers")
        return list(np.exp(logits - logits.max(), dtype=float))

    first = chances(vocabulary.encode([vocabulary.alphabet.encode(start)]).tolist(), first_memory)

    def draw() -> list[str] | None:
        ending, memory, weights = list[str](), first_memory.copy(), first
        while len(ending) <= most:
            (token,) = generator.choices(range(len(weights)), weights)
            if token >= vocabulary.unknown:
                return ending if token == vocabulary.eos else None
            ending.append(vocabulary.tokens[token])
            weights = chances([token], memory)
        return None

    return draw
