"""OLMo 2, whose norms sit after each sublayer and so can be made to compute exactly.

A C-RASP circuit gets causal attention (`causal.py`), and a RASP circuit attention that looks both
ways (`bidirectional.py`). `layout.py` has what they share, and `readback.py` checks the result.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from crasp.base.arrays import Flags, Matrix, Reals
from crasp.base.errors import ModelError
from crasp.circuit.builder import Circuit
from crasp.circuit.placement import Placement
from crasp.network.limits import check_size
from crasp.network.runtime import Runtime
from crasp.network.vocabulary import Vocabulary
from crasp.targets.interface import Network
from crasp.targets.olmo2.bidirectional import BidirectionalLayout
from crasp.targets.olmo2.causal import CausalLayout
from crasp.targets.olmo2.layout import ROOT_EPSILON
from crasp.targets.olmo2.onnx_graph import to_onnx
from crasp.targets.olmo2.readback import Readback
from crasp.targets.olmo2.runtime import BidirectionalRuntime, CausalRuntime, Olmo2Runtime
from crasp.targets.olmo2.weights import Weights, parameters


class Olmo2(Weights, Network):
    name = "OLMo 2"
    is_ordinary = False
    caveat = (
        "float16 does not work, and nor do\n"
        "loaders that assume OLMo 2's usual SiLU, such as llama.cpp, vLLM and MLX."
    )

    @classmethod
    def build(cls, circuit: Circuit) -> tuple[Self, Placement]:
        """Weights that compute the circuit, and where each signal is in them."""
        causal = circuit.vocabulary.output.causal
        layout = (CausalLayout if causal else BidirectionalLayout).best(circuit)
        shape = layout.shape
        check_size(shape.layers, shape.width, parameters(shape))
        network = cls.zeros(shape, ROOT_EPSILON**2, layout.frequencies, causal)
        layout.write(network)
        return network, layout

    def read_back(self, placement: Placement, runtime: Runtime) -> None:
        """Raise `Mismatch` unless the weights hold this circuit and nothing else."""
        assert isinstance(runtime, Olmo2Runtime)
        Readback(runtime, placement).check()

    def runtime(self, vocabulary: Vocabulary) -> Olmo2Runtime[Any]:
        return (CausalRuntime if self.causal else BidirectionalRuntime)(self, vocabulary)

    def to_onnx(self, vocabulary: Vocabulary, max_length: int) -> bytes:
        return to_onnx(self.runtime(vocabulary), max_length)

    def to_gguf(self, vocabulary: Vocabulary, max_tokens: int) -> bytes:
        raise ModelError(
            "llama.cpp runs OLMo 2 with SiLU, and this model needs ReLU, so it has no GGUF file; "
            "compile the program for the llama target"
        )

    def attention_patterns(self, layer: int, stream: Matrix) -> Iterator[tuple[int, Reals]]:
        size, positions = self.shape.head, np.arange(stream.shape[1])
        angles = np.outer(self.frequencies * 2, positions)

        def heads(projection: Matrix, norm: Matrix) -> Reals:
            values = projection.astype(float) @ stream
            values *= norm[:, None] / np.sqrt((values**2).mean(axis=0) + self.epsilon)
            values = values.reshape(-1, size, len(positions))
            swapped = np.concatenate([-values[:, size // 2 :], values[:, : size // 2]], axis=1)
            rotated: Reals = values * np.cos(angles) + swapped * np.sin(angles)
            return rotated

        own = self.layers[layer]
        queries, keys = heads(own.query, own.query_norm), heads(own.key, own.key_norm)
        for head in np.flatnonzero(own.value.reshape(len(keys), -1).any(axis=1)).tolist():
            scores = queries[head].T @ keys[head] / size**0.5
            if self.causal:
                scores[positions > positions[:, None]] = -np.inf
            weights = np.exp(scores - scores.max(axis=1, keepdims=True))
            yield head, weights / weights.sum(axis=1, keepdims=True)

    def writing_heads(self, layer: int, dimensions: list[int]) -> list[int]:
        channels = np.asarray(self.layers[layer].output[dimensions].any(axis=0))
        return list(map(int, np.flatnonzero(channels.reshape(self.shape.heads, -1).any(axis=1))))

    def sources(self, step: int, dimensions: list[int]) -> Flags:
        layer = self.layers[(step - 1) // 2]
        if step % 2:
            channels = np.asarray(layer.output[dimensions].any(axis=0))
            heads = np.repeat(channels.reshape(self.shape.heads, -1).any(axis=1), self.shape.head)
            rows = [layer.value[channels], layer.query[heads], layer.key[heads]]
        else:
            neurons = layer.down[dimensions].any(axis=0)
            rows = [layer.gate[neurons], layer.up[neurons]]
        return np.asarray(np.vstack(rows).any(axis=0))
