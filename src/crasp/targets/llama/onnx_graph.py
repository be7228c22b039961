"""Llama's forward pass as an ONNX graph."""

from __future__ import annotations

import numpy as np

from crasp.base.arrays import Matrix
from crasp.targets.attention import CUTOFF
from crasp.targets.llama.heads import Head
from crasp.targets.llama.runtime import Block, LlamaRuntime
from crasp.targets.onnx_graph import DOUBLE, FLOAT, Graph


def to_onnx(runtime: LlamaRuntime, max_length: int) -> bytes:
    graph = _Graph(runtime.network, runtime.vocabulary, max_length, gaps=False)
    stream = graph.embedded
    for block in runtime.blocks:
        if block.output.size:
            stream = graph.op("Add", stream, graph.attention(block, graph.normalised(stream)))
        if block.down.size:
            stream = graph.op("Add", stream, graph.mlp(block, graph.normalised(stream)))
    return graph.finish(stream)


class _Graph(Graph):
    def mlp(self, block: Block, normed: str) -> str:
        """ONNX Runtime's Sigmoid is an approximation, whose error a large gate would multiply."""
        gates = self.op("Max", self.linear(normed, block.gate), -CUTOFF)
        divisors = self.op("Add", self.op("Exp", self.op("Neg", gates)), np.float32(1))
        neurons = self.op("Mul", self.op("Div", gates, divisors), self.linear(normed, block.up))
        return self.linear(neurons, block.down)

    def attention(self, block: Block, normed: str) -> str:
        means = self.running_means if self.network.causal else self.means
        parts = [means(normed, block.averaged)] if block.averaged.size else []
        parts += (self.attend(head, normed) for head in block.heads)
        return self.linear(self.op("Concat", *parts, axis=2), block.output)

    def means(self, normed: str, value: Matrix) -> str:
        values = self.op("Cast", self.linear(normed, value), to=DOUBLE)
        sums = self.op("ReduceSum", self.op("Mul", values, self.real), [1])
        means = self.op("Div", sums, self.op("ReduceMax", self.counts, [1]))
        return self.op("Expand", self.op("Cast", means, to=FLOAT), self.op("Shape", values))

    def attend(self, head: Head, normed: str) -> str:
        queries, keys = (self.rotated(normed, x, head.frequencies) for x in (head.query, head.key))
        scores = self.op("Mul", self.scores(queries, keys), head.scale)
        return self.mixed(scores, self.linear(normed, head.value))

    def rotated(self, normed: str, weight: Matrix, frequencies: Matrix) -> str:
        values, pairs = self.linear(normed, weight), len(frequencies)
        if not pairs:
            return values
        still = np.zeros_like(weight[2 * pairs :])
        swapped = self.linear(
            normed, np.vstack([-weight[pairs : 2 * pairs], weight[:pairs], still])
        )
        positions = self.op("Cast", self.op("Sub", self.counts, 1.0), to=FLOAT)
        angles = self.op("Mul", positions, np.hstack([frequencies, frequencies, still[:, 0]]))
        cos, sin = self.op("Cos", angles), self.op("Sin", angles)
        return self.op("Add", self.op("Mul", values, cos), self.op("Mul", swapped, sin))
