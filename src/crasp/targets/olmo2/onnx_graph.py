"""The runtime's forward pass as an ONNX graph.

Activations have the shape (batch, positions, dimensions). They are float32, but products of
matrices are taken in float64, because on CUDA ONNX Runtime rounds float32's to TF32 by default.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from crasp.base.arrays import Matrix
from crasp.base.errors import ModelError
from crasp.base.extras import require
from crasp.targets.olmo2.heads import CausalHeads, PeriodicWeights
from crasp.targets.olmo2.runtime import Olmo2Runtime, Projection
from crasp.targets.olmo2.softmax import SoftmaxHead

_OPSET, _IR_VERSION = 18, 8
_MAX_BYTES = 2**31 - 2**24  # of one protobuf message, less room for the nodes
_FLOAT, _INT64, _BOOL, _DOUBLE = 1, 7, 9, 11  # TensorProto's element types


def to_onnx(runtime: Olmo2Runtime[Any], max_length: int) -> bytes:
    """`input_ids` and an optional `attention_mask` give `logits`. Padding may be on either side."""
    graph = _Graph(runtime, max_length)
    helper, size = graph.helper, ["batch", "length"]
    mask = helper.make_optional_type_proto(helper.make_tensor_type_proto(_INT64, size))
    body = helper.make_graph(
        graph.nodes,
        "crasp",
        [
            helper.make_tensor_value_info("input_ids", _INT64, size),
            helper.make_value_info("attention_mask", mask),
        ],
        [helper.make_tensor_value_info("logits", _FLOAT, [*size, graph.network.shape.vocabulary])],
        graph.constants,
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    proto = helper.make_model(
        body, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="crasp"
    )
    serialized: bytes = proto.SerializeToString()
    return serialized


class _Graph:
    def __init__(self, runtime: Olmo2Runtime[Any], max_length: int) -> None:
        self.onnx = require("onnx", "onnx")
        self.helper = self.onnx.helper
        self.network = runtime.network
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.bytes = 0

        pad = runtime.vocabulary.pad
        mask = self.mask(pad)
        tokens = self.op("Where", mask, "input_ids", pad)
        real = self.op("Cast", mask, to=_DOUBLE)
        if any(isinstance(x.heads, CausalHeads) and x.heads.lookbacks for x in runtime.blocks):
            # Padding inside a word would upset distances, so the guard has to see it.
            real = self.op("Min", self.op("CumSum", real, 1), 1.0)
        self.real = self.op("Unsqueeze", real, [2])
        counts = self.op("Max", self.op("CumSum", real, 1), 1.0)
        self.counts = self.op("Unsqueeze", counts, [2])  # i + 1
        self.length = self.op("Gather", self.op("Shape", tokens), 1)
        tokens = self.op(
            "Add", tokens, self.refusal(counts, max_length, runtime.vocabulary.closing)
        )

        stream = self.op("Gather", self.network.embedding, tokens)
        for block in runtime.blocks:
            if block.attention.rows.size:
                stream = self.add(stream, block.attention, self.attend(block.heads, stream))
            if block.mlp.rows.size:
                gate = self.op("Relu", self.linear(stream, block.gate))
                neurons = self.op("Mul", gate, self.linear(stream, block.up))
                stream = self.add(stream, block.mlp, neurons)
        normed = self.op("Mul", self.normalised(stream), self.network.final_norm)
        logits = self.linear(normed, self.network.unembedding)
        self.nodes.append(self.helper.make_node("Identity", [logits], ["logits"]))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node whose inputs are the names of values, or arrays."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"v{len(self.nodes)}"
        self.nodes.append(self.helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        # NumPy's default integer may have 32 bits, and ONNX wants 64.
        array = np.asarray(value, np.int64 if isinstance(value, int | list) else None)
        name = f"c{len(self.constants)}"
        self.bytes += array.nbytes
        if self.bytes > _MAX_BYTES:
            raise ModelError("the model is too large for an ONNX file, which holds 2 GB")
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name

    def mask(self, pad: int) -> str:
        """The given one or, without it, wherever the token is not a pad."""

        def branch(name: str, node: Any) -> Any:
            output = self.helper.make_tensor_value_info(name, _INT64, ["batch", "length"])
            return self.helper.make_graph([node], name, [], [output])

        unpadded = self.op("Not", self.op("Equal", "input_ids", pad))
        given = self.helper.make_node("OptionalGetElement", ["attention_mask"], ["given"])
        found = self.helper.make_node("Cast", [unpadded], ["found"], to=_INT64)
        has_mask = self.op("OptionalHasElement", "attention_mask")
        mask = self.op(
            "If", has_mask, then_branch=branch("given", given), else_branch=branch("found", found)
        )
        return self.op("Cast", mask, to=_BOOL)

    def refusal(self, counts: str, limit: int, closing: int) -> str:
        """0, by a lookup that is out of range when a word is too long."""
        longest, most = self.op("ReduceMax", counts, keepdims=0), np.float64(limit + 1 + closing)
        index = self.op("Cast", self.op("Greater", longest, most), to=_INT64)
        name = f"this model is exact to {limit} symbols, and the input is longer"
        return self.op("Gather", np.zeros(1, np.int64), index, name=name)

    def linear(self, values: str, weight: Matrix) -> str:
        return self.product(values, weight.T)

    def product(self, *matrices: str | Matrix, kind: str = "MatMul", **attributes: Any) -> str:
        wide = (self.op("Cast", matrix, to=_DOUBLE) for matrix in matrices)
        return self.op("Cast", self.op(kind, *wide, **attributes), to=_FLOAT)

    def scores(self, stream: str, query: Matrix, key: Matrix) -> str:
        """ONNX Runtime 1.18 would fuse a Transpose into a MatMul that it lacks in float64."""
        sides = (self.linear(stream, weight) for weight in (query, key))
        return self.product(*sides, kind="Einsum", equation="bqd,bkd->bqk")

    def normalised(self, values: str) -> str:
        squares = self.op("ReduceSumSquare", values, [2])
        mean = self.op("Div", squares, np.float32(self.network.shape.width))
        root = self.op("Sqrt", self.op("Add", mean, np.float32(self.network.epsilon)))
        return self.op("Div", values, root)

    def add(self, stream: str, output: Projection, inner: str) -> str:
        scatter = np.zeros((output.width, len(output.projection)), np.float32)
        scatter[output.rows, np.arange(len(output.rows))] = output.norm[:, 0]
        written = self.linear(self.normalised(self.linear(inner, output.projection)), scatter)
        return self.op("Add", stream, written)

    def softmax(self, head: SoftmaxHead, stream: str) -> str:
        """Padding needs no mask, as no head attends to it."""
        scores = self.op("Mul", self.scores(stream, head.query, head.key), head.scale)
        if head.rotating is not None:
            places = self.op("Cast", self.op("Range", 0, self.length, 1), to=_FLOAT)
            back = self.op("Sub", self.op("Unsqueeze", places, [1]), places)
            heights = self.scores(stream, *(row[None] for row in head.rotating))
            angles = self.op("Mul", back, np.float32(head.frequency))
            scores = self.op("Add", scores, self.op("Mul", heights, self.op("Sin", angles)))
        return self.product(self.op("Softmax", scores), self.linear(stream, head.value))

    def attend(self, heads: CausalHeads | SoftmaxHead, stream: str) -> str:
        if isinstance(heads, SoftmaxHead):
            return self.softmax(heads, stream)
        values = self.op("Cast", self.linear(stream, heads.value[: heads.averaged]), to=_DOUBLE)
        sums = self.op("CumSum", self.op("Mul", values, self.real), 1)
        means = self.op("Div", sums, self.counts)
        parts = [self.op("Cast", means, to=_FLOAT)]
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
        return self.op("Cast", mixed, to=_FLOAT)
