"""OLMo 2's forward pass as an ONNX graph."""

from __future__ import annotations

from typing import Any

import numpy as np

from crasp.base.arrays import Matrix
from crasp.targets.olmo2.heads import CausalHeads, PeriodicWeights
from crasp.targets.olmo2.runtime import Olmo2Runtime, Projection
from crasp.targets.olmo2.softmax import SoftmaxHead
from crasp.targets.onnx_graph import FLOAT, Graph


def to_onnx(runtime: Olmo2Runtime[Any], max_length: int) -> bytes:
    # Padding inside a word would upset distances, so the guard has to see it.
    gaps = any(isinstance(x.heads, CausalHeads) and x.heads.lookbacks for x in runtime.blocks)
    graph = _Graph(runtime.network, runtime.vocabulary, max_length, gaps)
    stream = graph.embedded
    for block in runtime.blocks:
        if block.attention.rows.size:
            stream = graph.add(stream, block.attention, graph.attend(block.heads, stream))
        if block.mlp.rows.size:
            gate = graph.op("Relu", graph.linear(stream, block.gate))
            neurons = graph.op("Mul", gate, graph.linear(stream, block.up))
            stream = graph.add(stream, block.mlp, neurons)
    return graph.finish(stream)


class _Graph(Graph):
    def bilinear(self, stream: str, query: Matrix, key: Matrix) -> str:
        return self.scores(self.linear(stream, query), self.linear(stream, key))

    def add(self, stream: str, output: Projection, inner: str) -> str:
        scatter = np.zeros((output.width, len(output.projection)), np.float32)
        scatter[output.rows, np.arange(len(output.rows))] = output.norm[:, 0]
        written = self.linear(self.normalised(self.linear(inner, output.projection)), scatter)
        return self.op("Add", stream, written)

    def softmax(self, head: SoftmaxHead, stream: str) -> str:
        """Padding needs no mask, as no head attends to it."""
        scores = self.op("Mul", self.bilinear(stream, head.query, head.key), head.scale)
        if head.rotating is not None:
            places = self.op("Cast", self.op("Range", 0, self.length, 1), to=FLOAT)
            back = self.op("Sub", self.op("Unsqueeze", places, [1]), places)
            heights = self.bilinear(stream, *(row[None] for row in head.rotating))
            angles = self.op("Mul", back, np.float32(head.frequency))
            scores = self.op("Add", scores, self.op("Mul", heights, self.op("Sin", angles)))
        return self.product(self.op("Softmax", scores), self.linear(stream, head.value))

    def attend(self, heads: CausalHeads | SoftmaxHead, stream: str) -> str:
        if isinstance(heads, SoftmaxHead):
            return self.softmax(heads, stream)
        if match := heads.matching:
            scores = self.op("Mul", self.bilinear(stream, match.query, match.key), match.scale)
            return self.mixed(scores, self.linear(stream, match.value))
        parts = [self.running_means(stream, heads.value[: heads.averaged])]
        for lookback in heads.lookbacks:
            places = self.op("Range", 0, self.length, 1)
            back = self.op("Max", self.op("Sub", places, lookback.distance), 0)
            copied = self.linear(stream, heads.value[lookback.channels])
            parts.append(self.op("Gather", copied, back, axis=1))
        parts += map(self.share, heads.periodics)
        return self.op("Concat", *parts, axis=2)

    def share(self, periodic: PeriodicWeights) -> str:
        others = self.op("Sub", self.counts, 1.0)
        angle = self.op(
            "Add",
            self.op("Mul", others, periodic.frequency),
            periodic.phase,
        )
        score = self.op("Mul", self.op("Sin", angle), periodic.height)
        weight = self.op("Exp", self.op("Min", self.op("Max", score, -200.0), 200.0))
        first = self.op("Mul", weight, periodic.at_bos[:, 0].astype(np.float64))
        rest = self.op("Mul", others, periodic.elsewhere[:, 0].astype(np.float64))
        mixed = self.op("Div", self.op("Add", first, rest), self.op("Add", weight, others))
        return self.op("Cast", mixed, to=FLOAT)
