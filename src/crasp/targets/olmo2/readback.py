"""Reading a circuit back from its weights, to see that they hold it and nothing else.

Trying words shows only the weights that those words use. This goes through every weight: it follows
which signal each dimension holds, turns each row of each matrix into a form over those signals, and
compares the result with the signal that the row writes. Both compilers' checks start with it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from crasp.base.arrays import Matrix
from crasp.base.errors import CompileError
from crasp.base.text import shortened
from crasp.circuit.forms import BOS, UNIT, LinearForm, single
from crasp.circuit.placement import Placement
from crasp.circuit.signals import Neuron, NeuronSum, Source
from crasp.targets.olmo2.layout import ATTENTION_SCALE, QUIET_SCALE, ROOT_EPSILON
from crasp.targets.olmo2.weights import Layer, Network


def fault(finding: str) -> CompileError:
    """The error for a failed check."""
    return CompileError(
        f"{finding}. This is a bug in crasp, and no model was made. Please report the program."
    )


class Recording:
    """An observer of a run, which keeps each signal's values from the step that writes it."""

    def __init__(self, placement: Placement) -> None:
        self._written = placement.written
        self._chunks: dict[int, list[Matrix]] = defaultdict(list)

    def __call__(self, step: int, stream: Matrix) -> None:
        if self._written[step]:
            self._chunks[step].append(stream[list(self._written[step])])

    def values(self) -> dict[int, Matrix]:
        return {
            signal: row
            for step, chunks in self._chunks.items()
            for signal, row in zip(self._written[step].values(), np.hstack(chunks), strict=True)
        }


class Readback:
    """A language says how to read its embedding and its attention."""

    def __init__(self, network: Network, placement: Placement) -> None:
        self.network, self.placement = network, placement
        self.signals = placement.translation.signals
        self._held = np.full(network.shape.width, -1)  # the signal in each dimension

    def holds(self, source: Source, column: Matrix) -> bool:
        """Whether this column of the embedding is that source's."""
        raise NotImplementedError

    def attention(self, number: int, due: Mapping[int, int]) -> None:
        """Check a layer's attention, which should write these signals, by dimension."""
        raise NotImplementedError

    def check(self) -> None:
        due, embedding = self.placement.written, self.network.embedding
        self.require(not np.delete(embedding, list(due[0]), axis=1).any(), "the embedding")
        for dimension, index in due[0].items():
            self.require(self.holds(self.signals[index].source, embedding[:, dimension]), index)
        self._write(due[0])
        for number, layer in enumerate(self.network.layers):
            self.attention(number, due[2 * number + 1])
            self._write(due[2 * number + 1])
            self._mlp(number, layer, due[2 * number + 2])
            self._write(due[2 * number + 2])
        self.require((self.network.final_norm == ROOT_EPSILON).all(), "the final norm")
        for token, form in enumerate(self.forms(self.network.unembedding)):
            self.require(form == self.placement.translation.logits.get(token, ()), "the logits")

    def require(self, holds: object, part: int | str) -> None:
        if not holds:
            name = part if isinstance(part, str) else shortened(self.signals[part].name)
            raise fault(f"the weights of {name} are not those of the circuit")

    def forms(self, matrix: Matrix, scale: float = 1) -> list[LinearForm]:
        """Each row as a form over the signals that are in the stream."""
        rows, columns = matrix.nonzero()
        terms: list[list[tuple[int, int]]] = [[] for _ in matrix]
        weights = (matrix[rows, columns].astype(float) / scale).tolist()
        for row, signal, weight in zip(
            rows.tolist(), self._held[columns].tolist(), weights, strict=True
        ):
            terms[row].append((signal, weight))
        return [tuple(sorted(row)) for row in terms]

    def channels(
        self, number: int, output: Matrix, due: Iterable[int], divisor: LinearForm | None
    ) -> dict[int, int]:
        """The one channel that each dimension takes from attention.

        `divisor` is what the first channel averages, if the norm should divide by that.
        """
        norm, part = self.network.layers[number].attention_norm, f"layer {number}'s attention"
        rows, channels = output.nonzero()
        weights, reaches = output[rows, channels].astype(float), norm[rows] != 0
        self.require(rows[reaches].tolist() == sorted(due), part)
        if not reaches.any():
            return {}
        weight, scale = QUIET_SCALE, ROOT_EPSILON / QUIET_SCALE
        squares = (weights[~reaches] ** 2).sum() / len(norm)
        if divisor is None:
            self.require(squares == 0, part)
        else:
            weight, scale = 1, ATTENTION_SCALE
            divides = divisor == single(BOS) and not channels[~reaches].any()
            self.require(divides and squares == scale**2, part)
        self.require(((weights == weight) & (norm[rows] == scale))[reaches].all(), part)
        return dict(zip(rows[reaches].tolist(), channels[reaches].tolist(), strict=True))

    def _write(self, due: Mapping[int, int]) -> None:
        for dimension, index in due.items():
            self.require(self._held[dimension] < 0, index)
            self._held[dimension] = index

    def _mlp(self, number: int, layer: Layer, due: Mapping[int, int]) -> None:
        """A dimension that holds a signal may only have that signal subtracted."""
        neurons = list(map(Neuron, self.forms(layer.gate), self.forms(layer.up)))
        found: dict[int, dict[Neuron, float]] = {dimension: {} for dimension in due}
        dimensions, rows = layer.down.nonzero()
        weights = (layer.down[dimensions, rows].astype(float) / QUIET_SCALE).tolist()
        for dimension, row, weight in zip(dimensions.tolist(), rows.tolist(), weights, strict=True):
            sums = found.setdefault(dimension, {})
            sums[neurons[row]] = sums.get(neurons[row], 0) + weight
        part = f"layer {number}'s MLP"
        self.require((layer.mlp_norm[dimensions] == ROOT_EPSILON / QUIET_SCALE).all(), part)
        for dimension, sums in found.items():
            expected: dict[Neuron, float] = {}
            if dimension in due and isinstance(
                gate := self.signals[due[dimension]].source, NeuronSum
            ):
                expected = {neuron: float(np.float32(weight)) for neuron, weight in gate.neurons}
            if (old := int(self._held[dimension])) >= 0:
                expected[Neuron(UNIT, single(old))], self._held[dimension] = -1, -1
            self.require(sums == expected, due.get(dimension, part))
