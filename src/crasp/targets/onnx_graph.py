"""What the ONNX graphs of all targets share: the inputs, the refusal and the output.

Activations have the shape (batch, positions, dimensions). They are float32, but products of
matrices are taken in float64, because on CUDA ONNX Runtime rounds float32's to TF32 by default.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from crasp.base.arrays import Matrix
from crasp.base.errors import ModelError
from crasp.base.extras import require
from crasp.network.vocabulary import Vocabulary
from crasp.targets.weights import DecoderWeights

_OPSET, _IR_VERSION = 18, 8
_MAX_BYTES = 2**31 - 2**24  # of one protobuf message, less room for the nodes
FLOAT, _INT64, _BOOL, DOUBLE = 1, 7, 9, 11  # TensorProto's element types


class Graph:
    """`input_ids` and an optional `attention_mask` give `logits`. Padding may be on either side.

    With `gaps`, padding after a word's first token counts as part of the word.
    """

    def __init__(
        self, network: DecoderWeights[Any], vocabulary: Vocabulary, max_length: int, gaps: bool
    ) -> None:
        self.onnx = require("onnx", "onnx")
        self.helper = self.onnx.helper
        self.network = network
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.bytes = 0

        self.present = self.mask(vocabulary.pad)
        tokens = self.op("Where", self.present, "input_ids", vocabulary.pad)
        real = self.op("Cast", self.present, to=DOUBLE)
        if gaps:
            real = self.op("Min", self.op("CumSum", real, 1), 1.0)
        self.real = self.op("Unsqueeze", real, [2])
        counts = self.op("Max", self.op("CumSum", real, 1), 1.0)
        self.counts = self.op("Unsqueeze", counts, [2])  # i + 1
        self.length = self.op("Gather", self.op("Shape", tokens), 1)
        tokens = self.op("Add", tokens, self.refusal(counts, max_length, vocabulary.closing))
        self.embedded = self.op("Gather", network.embedding, tokens)

    def finish(self, stream: str) -> bytes:
        """The file, given the last layer's residual stream."""
        normed = self.op("Mul", self.normalised(stream), self.network.final_norm)
        logits = self.linear(normed, self.network.unembedding)
        self.nodes.append(self.helper.make_node("Identity", [logits], ["logits"]))
        helper, size = self.helper, ["batch", "length"]
        mask = helper.make_optional_type_proto(helper.make_tensor_type_proto(_INT64, size))
        body = helper.make_graph(
            self.nodes,
            "crasp",
            [
                helper.make_tensor_value_info("input_ids", _INT64, size),
                helper.make_value_info("attention_mask", mask),
            ],
            [
                helper.make_tensor_value_info(
                    "logits", FLOAT, [*size, self.network.shape.vocabulary]
                )
            ],
            self.constants,
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        proto = helper.make_model(
            body, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="crasp"
        )
        serialized: bytes = proto.SerializeToString()
        return serialized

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
        wide = (self.op("Cast", matrix, to=DOUBLE) for matrix in matrices)
        return self.op("Cast", self.op(kind, *wide, **attributes), to=FLOAT)

    def scores(self, queries: str, keys: str) -> str:
        """ONNX Runtime 1.18 would fuse a Transpose into a MatMul that it lacks in float64."""
        return self.product(queries, keys, kind="Einsum", equation="bqd,bkd->bqk")

    def normalised(self, values: str) -> str:
        squares = self.op("ReduceSumSquare", values, [2])
        mean = self.op("Div", squares, np.float32(self.network.shape.width))
        root = self.op("Sqrt", self.op("Add", mean, np.float32(self.network.epsilon)))
        return self.op("Div", values, root)

    def running_means(self, stream: str, value: Matrix) -> str:
        values = self.op("Cast", self.linear(stream, value), to=DOUBLE)
        sums = self.op("CumSum", self.op("Mul", values, self.real), 1)
        return self.op("Cast", self.op("Div", sums, self.counts), to=FLOAT)

    def mixed(self, scores: str, values: str) -> str:
        """Softmax attention to the keys that each query sees."""
        scores = self.op("Where", self.visible, scores, np.finfo(np.float32).min)
        return self.product(self.op("Softmax", scores), values)

    @cached_property
    def visible(self) -> str:
        """Whether a query sees a key."""
        present = self.op("Unsqueeze", self.present, [1])
        if not self.network.causal:
            return present
        places = self.op("Range", 0, self.length, 1)
        earlier = self.op("LessOrEqual", places, self.op("Unsqueeze", places, [1]))
        return self.op("And", present, earlier)
