"""Turning a model's logits into verdicts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Self

import numpy as np

from crasp.base.alphabet import Codes, Word
from crasp.base.arrays import Flags, Matrix
from crasp.base.errors import ModelError, WordError
from crasp.network.vocabulary import ACCEPT, ERROR, REJECT, Vocabulary
from crasp.targets.olmo2.runtime import Chunk, Memory, Observer, Tokens, final_logits, unobserved
from crasp.targets.olmo2.weights import Network

if TYPE_CHECKING:
    from crasp.models.model import Model

_VIOLATIONS = -1  # a key for running sums that no layer has


def output_rows(network: Network, vocabulary: Vocabulary) -> Matrix:
    """The unembedding's rows for the outputs, then the distinct rows of all the other tokens."""
    if vocabulary.generator:
        outputs = [*vocabulary.next_tokens, vocabulary.ids[ERROR]]
    else:
        outputs = [vocabulary.ids[ACCEPT], vocabulary.ids[REJECT]]
    others = {row.tobytes(): row for row in np.delete(network.unembedding, outputs, axis=0)}
    return np.vstack([network.unembedding[outputs], *others.values()])


@dataclass
class ModelCursor:
    """A model's state after some tokens. It is the cursor of the model's streams."""

    model: Model
    memory: Memory = field(default_factory=Memory)
    outputs: list[bool] = field(default_factory=list)

    @property
    def length(self) -> int:
        return self.memory.continued - 1

    def copy(self) -> Self:
        return replace(self, memory=self.memory.copy())

    def advance(self, word: Word) -> None:
        codes = self.model.encoding.encode(word)
        self._check_length(self.length + len(codes))
        self._read(self.tokens([codes])[1:])

    def words(self, words: Sequence[Codes], observe: Observer = unobserved) -> Flags:
        """The outputs, as rows, at BOS and at each symbol of each encoded word, end to end."""
        return self._read(self.tokens(words), observe)

    def _check_length(self, length: int) -> None:
        if length > (limit := self.model.exact_lengths.runtime):
            raise WordError(f"a word has {length:,} symbols, and this model is exact to {limit:,}")

    def tokens(self, words: Sequence[Codes]) -> Tokens:
        """Encoded words end to end, each after a BOS."""
        self._check_length(max(map(len, words), default=0))
        bos = self.model.vocabulary.bos
        if bos < 256:
            return np.frombuffer(bytes([bos]).join([b"", *map(bytes, words)]), np.uint8)
        return np.fromiter(chain.from_iterable(chain([bos], codes) for codes in words), np.int32)

    def _read(self, tokens: Tokens, observe: Observer = unobserved) -> Flags:
        return self.outputs_of(self.model.runtime.streams(tokens, self.memory, observe))

    def outputs_of(self, streams: Iterable[tuple[Chunk, Matrix]]) -> Flags:
        """The outputs that the last layer's streams give."""
        model = self.model
        generator = model.vocabulary.generator
        rows = [np.empty((len(model.alphabet) + 2 if generator else 1, 0), bool)]
        with np.errstate(all="ignore"):  # Damaged weights are reported below.
            for chunk, stream in streams:
                logits = final_logits(model.network, stream, model.output_rows)
                rows.append(self._generated(chunk, logits) if generator else self._top(logits))
                self.outputs = rows[-1][:, -1].tolist()
        return np.hstack(rows)

    def _top(self, logits: Matrix) -> Flags:
        accept, reject, rest = logits[0], logits[1], logits[2:].max(axis=0)
        if not ((np.maximum(accept, reject) > rest) & (accept != reject)).all():
            raise ModelError(f"the weights make neither {ACCEPT} nor {REJECT} the top logit")
        return np.greater(logits[:1], logits[1:2])

    def _generated(self, chunk: Chunk, logits: Matrix) -> Flags:
        """A generator accepts where it may end, if it allowed each symbol so far."""
        symbols = self.model.vocabulary.unknown
        weights = np.exp(logits - logits.max(axis=0))
        if not ((weights == 0) | (weights == 1)).all() or weights[symbols + 2 :].any():
            raise ModelError("the weights do not give a uniform distribution over symbols")
        allowed = weights[: symbols + 1] == 1
        before = np.column_stack([self.outputs[1:] or allowed[:, 0], allowed[:, :-1]])
        chosen = before[np.minimum(chunk.tokens, symbols), np.arange(len(chunk.tokens))]
        broken = ~chosen | (chunk.tokens >= symbols)
        broken[chunk.starts] = False
        unbroken = chunk.running_sums(broken[None], _VIOLATIONS) == 0
        return np.vstack([unbroken & allowed[-1], allowed])
