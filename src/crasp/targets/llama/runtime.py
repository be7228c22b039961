"""Llama's forward pass in NumPy. It assumes nothing about the weights, which may be trained ones.

Sums over uniform attention are kept in float64, and the rest is float32, as in transformers.
Activations have the shape (dimensions, positions).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from crasp.base.arrays import Array, Matrix
from crasp.network.runtime import Memory, Observer, Runtime
from crasp.network.vocabulary import Vocabulary
from crasp.targets.activations import Reader, inverse_rms
from crasp.targets.attention import CUTOFF, Words, slices
from crasp.targets.llama.heads import working_heads
from crasp.targets.llama.weights import Layer, Weights

_PIECE_VALUES, _MIN_PIECE = 1 << 19, 2048
_NEURON_VALUES, _MIN_TOKENS = 1 << 16, 256  # activations of this size stay in the cache


def normalised(stream: Matrix, epsilon: float) -> Matrix:
    return stream * inverse_rms(stream, len(stream), epsilon)


class Writer:
    """An output projection, without the rows that are all zero."""

    def __init__(self, projection: Matrix) -> None:
        rows = np.flatnonzero(projection.any(axis=1))
        self.rows = rows if 2 * len(rows) < len(projection) else slice(None)
        self.projection = projection[self.rows]

    def add(self, stream: Matrix, inner: Matrix) -> None:
        stream[self.rows] += self.projection @ inner


class Block:
    """A layer with its norms' weights folded in, and without its idle heads and neurons."""

    def __init__(self, network: Weights, layer: Layer) -> None:
        self.epsilon, nothing = network.epsilon, layer.value[:0]
        heads = working_heads(network, layer)
        uniform = [head for head in heads if head.is_uniform]
        self.heads = [head for head in heads if not head.is_uniform]
        self.averaged = np.vstack([nothing, *(head.value for head in uniform)])
        self.output = np.hstack([nothing.T, *(head.output for head in uniform + self.heads)])

        gate, up = layer.gate * layer.mlp_norm, layer.up * layer.mlp_norm
        neurons = gate.any(axis=1) & up.any(axis=1) & layer.down.any(axis=0)
        self.gate, self.up, self.down = gate[neurons], up[neurons], layer.down[:, neurons]
        self._attention, self._mlp = Writer(self.output), Writer(self.down)
        self._inputs = Reader(np.vstack([self.gate, self.up]))

    def add_attention(self, stream: Matrix, words: Words, number: int) -> None:
        if not self.output.size:
            return
        normed = normalised(stream, self.epsilon)
        parts = [words.average(self.averaged @ normed, number)] if self.averaged.size else []
        parts += (words.attend(head, normed, (number, head.number)) for head in self.heads)
        self._attention.add(stream, np.vstack(parts))

    def add_mlp(self, stream: Matrix) -> None:
        if not self.down.size:
            return
        for part in slices(stream.shape[1], max(_NEURON_VALUES // len(self.gate), _MIN_TOKENS)):
            own = stream[:, part]
            inputs = self._inputs.read(own, inverse_rms(own, len(own), self.epsilon))
            neurons = _silu(inputs[: len(self.gate)])
            neurons *= inputs[len(self.gate) :]
            self._mlp.add(stream[:, part], neurons)


def _silu(gates: Matrix) -> Matrix:
    """In place."""
    divisors = np.clip(gates, -CUTOFF, CUTOFF)
    gates *= divisors > -CUTOFF
    np.exp(np.negative(divisors, out=divisors), out=divisors)
    divisors += 1
    gates /= divisors
    return gates


class LlamaRuntime(Runtime):
    def __init__(self, network: Weights, vocabulary: Vocabulary) -> None:
        self.network, self.vocabulary = network, vocabulary
        self.embedding = np.ascontiguousarray(network.embedding.T)
        self.blocks = [Block(network, layer) for layer in network.layers]

    def streams(
        self, ids: Array, observe: Observer | None = None, memory: Memory | None = None
    ) -> Iterator[Matrix]:
        causal, observe = self.network.causal, observe or (lambda *_: None)
        memory = memory if memory and causal else Memory()
        size = max(_PIECE_VALUES // len(self.embedding), _MIN_PIECE) if causal else len(ids)
        for part in slices(len(ids), size or 1):
            words = Words(ids[part], self.vocabulary.bos, memory, causal)
            stream = self.embedding.take(ids[part], axis=1)
            observe(0, stream)
            for number, block in enumerate(self.blocks):
                block.add_attention(stream, words, number)
                observe(2 * number + 1, stream)
                block.add_mlp(stream)
                observe(2 * number + 2, stream)
            words.finish()
            yield stream

    def logits(self, stream: Matrix, unembedding: Matrix | None = None) -> Matrix:
        normed = normalised(stream, self.network.epsilon)
        normed *= self.network.final_norm[:, None]
        return (self.network.unembedding if unembedding is None else unembedding) @ normed
