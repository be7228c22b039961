"""Following the logits of a C-RASP model that was trained further, and so promises nothing."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence

import numpy as np

from crasp.base.arrays import Flags, Matrix
from crasp.base.errors import GenerationError
from crasp.models.cursor import ModelCursor
from crasp.network.runtime import Memory, Runtime
from crasp.network.vocabulary import Vocabulary

LIKELY = 0.1  # of the likeliest token's chance: a generator allows the tokens that have as much
_ATTEMPTS = 200


class PlainCursor(ModelCursor):
    promise = "takes at most"

    def _likely(self, shares: Matrix) -> Flags:
        return shares >= LIKELY

    def _verdicts(self, logits: Matrix) -> Flags:
        return np.greater(logits[:1], logits[1:2])


def draws(
    runtime: Runtime, vocabulary: Vocabulary, prefix: Sequence[str], limit: int, seed: int | None
) -> Iterator[str]:
    """Words from the softmax. A draw is dropped at a token that no word has, or past `limit`."""
    alphabet, generator, start = vocabulary.alphabet, random.Random(seed), Memory()

    def chances(ids: Sequence[int], memory: Memory) -> list[float]:
        *_, stream = runtime.streams(np.array(ids), None, memory)
        logits = runtime.logits(stream[:, -1:])[:, 0]
        if not np.isfinite(logits).all():
            raise GenerationError("the model's logits are not numbers")
        return list(np.exp(logits - logits.max(), dtype=float))

    first = chances(vocabulary.encode([alphabet.encode(prefix)]).tolist(), start)

    def draw() -> str | None:
        word, memory, weights = list(prefix), start.copy(), first
        while len(word) <= limit:
            (token,) = generator.choices(range(len(weights)), weights)
            if token >= vocabulary.unknown:
                return alphabet.join(word) if token == vocabulary.eos else None
            word.append(vocabulary.tokens[token])
            weights = chances([token], memory)
        return None

    while True:
        word = next((found for _ in range(_ATTEMPTS) if (found := draw()) is not None), None)
        if word is None:
            raise GenerationError(
                f"none of {_ATTEMPTS} draws from the model was a word of at most {limit:,} symbols"
            )
        yield word
