"""OLMo 2's forward pass in NumPy, from the weights alone.

C-RASP's models take linear time and flat memory, unless they match tokens. Their running sums and
angles are kept in float64, and the rest is float32, as in transformers. Activations have the shape
(dimensions, positions).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from crasp.base.arrays import Array, Matrix
from crasp.network.runtime import Memory, Observer, Runtime
from crasp.network.vocabulary import Vocabulary
from crasp.targets.activations import Piece, Reader, inverse_rms
from crasp.targets.attention import Words
from crasp.targets.olmo2.heads import CausalHeads, HeadReader, LookbackWeights, PeriodicWeights
from crasp.targets.olmo2.softmax import SoftmaxHead
from crasp.targets.olmo2.weights import Layer, Weights

H = TypeVar("H", CausalHeads, SoftmaxHead)

_CHUNK_VALUES = 1 << 17  # activations of this size stay in the processor's cache
_MIN_CHUNK = 512


class Projection:
    """A sublayer's output projection and norm, without the rows that are all zero.

    The projection starts with the rows that reach the stream, at dimensions `rows`.
    """

    def __init__(self, projection: Matrix, norm: Matrix, epsilon: float) -> None:
        used = projection.any(axis=1)
        self.rows = np.flatnonzero(used & (norm != 0))
        idle = np.flatnonzero(used & (norm == 0))
        self.projection = projection[np.concatenate([self.rows, idle])]
        self.norm = norm[self.rows, None]
        self.width, self.epsilon = len(norm), epsilon

    def add(self, stream: Matrix, inner: Matrix) -> None:
        output = self.projection @ inner
        written = output[: len(self.rows)]
        written *= inverse_rms(output, self.width, self.epsilon)
        written *= self.norm
        stream[self.rows] += written


class Block(Generic[H]):
    """A layer, without its idle heads and neurons."""

    def __init__(self, layer: Layer, heads: H, epsilon: float) -> None:
        self.heads: H = heads
        self.attention = Projection(heads.output, layer.attention_norm, epsilon)
        neurons = np.flatnonzero(layer.gate.any(axis=1) & layer.down.any(axis=0))
        self.gate, self.up = layer.gate[neurons], layer.up[neurons]
        self.mlp = Projection(layer.down[:, neurons], layer.mlp_norm, epsilon)
        self._inputs = Reader(np.vstack([self.gate, self.up]))

    def add_mlp(self, stream: Matrix) -> None:
        inputs, size = self._inputs.read(stream), len(self.gate)
        neurons = np.maximum(inputs[:size], 0, out=inputs[:size])
        neurons *= inputs[size:]
        self.mlp.add(stream, neurons)


class Chunk(Piece):
    """A piece, with each kind of causal head."""

    def __init__(self, tokens: Array, bos: int, memory: Memory) -> None:
        super().__init__(tokens, bos, memory)
        self._words = partial(Words, tokens, bos, memory, causal=True)

    def attend(self, heads: CausalHeads, stream: Matrix, number: int) -> Matrix:
        if heads.matching:
            return self._words().attend(heads.matching, stream, number)
        values = heads.value @ stream
        averaged = values[: heads.averaged]
        np.divide(self.running_sums(averaged, number), self.counts, out=averaged, casting="unsafe")
        for index, lookback in enumerate(heads.lookbacks):
            self._copy_back(values[lookback.channels], lookback, (number, index))
        return (
            np.vstack([values, *map(self._share, heads.periodics)]) if heads.periodics else values
        )

    def _copy_back(self, values: Matrix, lookback: LookbackWeights, key: tuple[int, int]) -> None:
        """In place. With no position that far back the head's output is unused, and is 0 here."""
        distance, size, read = lookback.distance, values.shape[1], self.memory.read
        ring = self.memory.arrays.get(key, values[:, :0])
        if ring.shape[1] < min(read + size, distance):
            grown = np.zeros((len(values), min(2 * (read + size), distance)), np.float32)
            grown[:, : ring.shape[1]] = ring
            ring = self.memory.arrays[key] = grown
        kept = min(size, distance)
        earlier = ring[:, np.arange(read, read + kept) % distance]
        ring[:, np.arange(read + size - kept, read + size) % distance] = values[:, size - kept :]
        values[:, kept:] = values[:, : size - kept]
        values[:, :kept] = earlier
        values *= self.counts > distance

    def _share(self, periodic: PeriodicWeights) -> Matrix:
        others = self.counts - 1
        score = periodic.height * np.sin(periodic.frequency * others + periodic.phase)
        weight = np.exp(np.clip(score, -200, 200))
        total = weight + others
        mixed = periodic.at_bos * (weight / total) + periodic.elsewhere * (others / total)
        return np.asarray(mixed, np.float32)


class Olmo2Runtime(Runtime, Generic[H]):
    """The layers, with whichever kind of attention the weights have."""

    def __init__(self, network: Weights, vocabulary: Vocabulary, heads: Iterable[H]) -> None:
        self.network, self.vocabulary = network, vocabulary
        self.embedding = np.ascontiguousarray(network.embedding.T)
        self.blocks: list[Block[H]] = [
            Block(*pair, network.epsilon) for pair in zip(network.layers, heads, strict=True)
        ]

    def forward(
        self, tokens: Array, attend: Callable[[H, Matrix, int], Matrix], observe: Observer | None
    ) -> Matrix:
        """The last layer's residual stream."""
        stream, observe = self.embedding.take(tokens, axis=1), observe or (lambda *_: None)
        observe(0, stream)
        for number, block in enumerate(self.blocks):
            if block.attention.rows.size:
                block.attention.add(stream, attend(block.heads, stream, number))
            observe(2 * number + 1, stream)
            if block.mlp.rows.size:
                block.add_mlp(stream)
            observe(2 * number + 2, stream)
        return stream

    def logits(self, stream: Matrix, unembedding: Matrix | None = None) -> Matrix:
        network = self.network
        normed = stream * inverse_rms(stream, network.shape.width, network.epsilon)
        normed *= network.final_norm[:, None]
        return (network.unembedding if unembedding is None else unembedding) @ normed


class CausalRuntime(Olmo2Runtime[CausalHeads]):
    def __init__(self, network: Weights, vocabulary: Vocabulary) -> None:
        super().__init__(network, vocabulary, HeadReader(network, vocabulary).read_all())

    def streams(
        self, ids: Array, observe: Observer | None = None, memory: Memory | None = None
    ) -> Iterator[Matrix]:
        size, memory = max(_CHUNK_VALUES // len(self.embedding), _MIN_CHUNK), memory or Memory()
        for start in range(0, len(ids), size):
            chunk = Chunk(ids[start : start + size], self.vocabulary.bos, memory)
            stream = self.forward(ids[start : start + size], chunk.attend, observe)
            chunk.finish()
            yield stream


class BidirectionalRuntime(Olmo2Runtime[SoftmaxHead]):
    def __init__(self, network: Weights, vocabulary: Vocabulary) -> None:
        super().__init__(network, vocabulary, (SoftmaxHead(x, network) for x in network.layers))

    def streams(
        self, ids: Array, observe: Observer | None = None, memory: Memory | None = None
    ) -> Iterator[Matrix]:
        words = Words(ids, self.vocabulary.bos, Memory(), causal=False)

        def attend(head: SoftmaxHead, stream: Matrix, number: int) -> Matrix:
            return words.mixed(*head.project(stream, words.counts - 1), number)

        yield self.forward(ids, attend, observe)
