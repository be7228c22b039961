"""Llama, with weights of ordinary size that rely on no rounding."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from crasp.base.arrays import Flags, Matrix, Reals
from crasp.network.vocabulary import Vocabulary
from crasp.targets.attention import exponentiate
from crasp.targets.interface import Network
from crasp.targets.llama.gguf_file import to_gguf
from crasp.targets.llama.heads import working_heads
from crasp.targets.llama.onnx_graph import to_onnx
from crasp.targets.llama.runtime import LlamaRuntime, normalised
from crasp.targets.llama.weights import Weights

_ROUNDING = 1e-6  # the share of a vector that a change of basis can leave along another axis


class Llama(Weights, Network):
    name = "Llama"
    is_ordinary = True
    caveat = "Quantised weights are not exact."

    def runtime(self, vocabulary: Vocabulary) -> LlamaRuntime:
        return LlamaRuntime(self, vocabulary)

    def to_onnx(self, vocabulary: Vocabulary, max_length: int) -> bytes:
        return to_onnx(self.runtime(vocabulary), max_length)

    def to_gguf(self, vocabulary: Vocabulary, max_tokens: int) -> bytes:
        return to_gguf(self, vocabulary, max_tokens)

    def attention_patterns(self, layer: int, stream: Matrix) -> Iterator[tuple[int, Reals]]:
        normed, positions = normalised(stream, self.epsilon), np.arange(stream.shape[1])
        for head in working_heads(self, self.layers[layer]):
            queries, keys = head.sides(normed, positions)
            scores = keys.T @ queries
            if self.causal:
                scores[positions < positions[:, None]] = -np.inf
            exponentiate(scores)
            yield head.number, (scores / scores.sum(axis=0, dtype=np.float64)).T

    def sources(self, step: int, dimensions: list[int]) -> Flags:
        layer = self.layers[(step - 1) // 2]
        if step % 2:
            rows = [layer.value[:0]]
            for head in working_heads(self, layer):
                channels = self._touched(head.output.T)[:, dimensions].any(axis=1)
                if channels.any():
                    rows += [head.value[channels], head.query, head.key]
        else:
            neurons = self._touched(layer.down.T)[:, dimensions].any(axis=1)
            rows = [matrix[neurons] * layer.mlp_norm for matrix in (layer.gate, layer.up)]
        return np.asarray(self._touched(np.vstack(rows)).any(axis=0))

    def writing_heads(self, layer: int, dimensions: list[int]) -> list[int]:
        heads = working_heads(self, self.layers[layer])
        return [x.number for x in heads if self._touched(x.output.T)[:, dimensions].any()]

    def _touched(self, vectors: Matrix) -> Flags:
        """For each row, the program's dimensions along which it is not 0."""
        if self.axes is None:
            return np.not_equal(vectors, 0)
        sizes = np.abs(vectors.astype(np.float64) @ self.axes)
        return np.asarray(sizes > _ROUNDING * np.linalg.norm(sizes, axis=1, keepdims=True))
