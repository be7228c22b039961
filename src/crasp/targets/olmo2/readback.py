"""Reading a circuit back from its weights, to see that they hold it and nothing else.

Trying words shows only the weights that those words use. This goes through every weight: it follows
which signal each dimension holds, turns each row of each matrix into a form over those signals, and
compares the result with the signal that the row writes.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crasp.base.arrays import Matrix, mask_of
from crasp.base.linear import LinearForm
from crasp.base.text import shortened
from crasp.circuit.forms import BOS, ONE, UNIT, single
from crasp.circuit.placement import Placement
from crasp.circuit.signals import (
    Aggregate,
    Canary,
    Causal,
    Indicator,
    Lookback,
    MatchSum,
    Neuron,
    NeuronSum,
    PeriodicHead,
    PrefixSum,
    SelectorHead,
    Source,
    TokenValue,
)
from crasp.targets.interface import Mismatch
from crasp.targets.olmo2.bidirectional import GAIN
from crasp.targets.olmo2.heads import PeriodicWeights
from crasp.targets.olmo2.layout import ATTENTION_SCALE, IDENTITY_NORM, QUIET_SCALE, ROOT_EPSILON
from crasp.targets.olmo2.runtime import Olmo2Runtime
from crasp.targets.olmo2.weights import Layer


class Readback:
    def __init__(self, runtime: Olmo2Runtime[Any], placement: Placement) -> None:
        self.network, self.blocks, self.placement = runtime.network, runtime.blocks, placement
        self.signals = placement.circuit.signals
        self._held = np.full(self.network.shape.width, -1)  # the signal in each dimension

    def check(self) -> None:
        due, embedding = self.placement.written, self.network.embedding
        self.require(not np.delete(embedding, list(due[0]), axis=1).any(), "the embedding")
        for dimension, index in due[0].items():
            self.require(self._embeds(self.signals[index].source, embedding[:, dimension]), index)
        self._write(due[0])
        attention = self._causal if self.network.causal else self._bidirectional
        for number, layer in enumerate(self.network.layers):
            attention(number, due[2 * number + 1])
            self._write(due[2 * number + 1])
            self._mlp(number, layer, due[2 * number + 2])
            self._write(due[2 * number + 2])
        self.require((self.network.final_norm == ROOT_EPSILON).all(), "the final norm")
        for token, form in enumerate(self.forms(self.network.unembedding)):
            self.require(form == self.placement.circuit.logits.get(token, ()), "the logits")

    def require(self, holds: object, part: int | str) -> None:
        if not holds:
            name = part if isinstance(part, str) else shortened(self.signals[part].name)
            raise Mismatch(f"the weights of {name} are not those of the circuit")

    def forms(self, matrix: Matrix, scale: float = 1) -> list[LinearForm]:
        """Each row as a form over the signals that are in the stream."""
        rows, columns = matrix.nonzero()
        terms: list[list[tuple[int, int]]] = [[] for _ in matrix]
        weights = (matrix[rows, columns].astype(float) / scale).tolist()
        signals = self._held[columns].tolist()
        for row, signal, weight in zip(rows.tolist(), signals, weights, strict=True):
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
        weight, scale = QUIET_SCALE, IDENTITY_NORM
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
        self.require((layer.mlp_norm[dimensions] == IDENTITY_NORM).all(), part)
        for dimension, sums in found.items():
            expected: dict[Neuron, float] = {}
            source = self.signals[due[dimension]].source if dimension in due else None
            if isinstance(source, NeuronSum):
                expected = {neuron: float(np.float32(weight)) for neuron, weight in source.neurons}
            if (old := int(self._held[dimension])) >= 0:
                expected[Neuron(UNIT, single(old))], self._held[dimension] = -1, -1
            self.require(sums == expected, due.get(dimension, part))

    def _embeds(self, source: Source, column: Matrix) -> bool:
        v = self.placement.circuit.vocabulary
        symbols, special = column[v.first : v.unknown], column[[v.bos, v.eos, v.pad]].tolist()
        (other, *others) = {column[v.unknown], *column[v.pad + 1 :].tolist(), *column[: v.first]}
        if isinstance(source, TokenValue):
            found = TokenValue(tuple(symbols.tolist()), tuple(special), other)
            return found == source and not others
        if isinstance(source, Indicator):
            mask = mask_of(np.concatenate([special[:1], symbols, [other]]) != 0)
            bits = bool(((column == 0) | (column == 1)).all())
            return mask == source.mask and bits and special[1:] == [other, 0] and not others
        return bool((column == Canary.value).all())

    def _causal(self, number: int, due: Mapping[int, int]) -> None:
        heads = self.blocks[number].heads
        if not due and not heads.output.size:
            return
        sources = {dimension: self.signals[index].source for dimension, index in due.items()}
        # A sum of nothing has no weights.
        due = {k: due[k] for k, x in sources.items() if not isinstance(x, Causal) or x.form}
        forms = self.forms(heads.value)
        found: list[Source | PeriodicWeights] = [*map(PrefixSum, forms[: heads.averaged])]
        for lookback in heads.lookbacks:
            found += [Lookback(form, lookback.distance) for form in forms[lookback.channels]]
        found += [periodic for periodic in heads.periodics for _ in periodic.at_bos]
        if match := heads.matching:
            gain = self.network.layers[number].query_norm[0] * QUIET_SCALE / ROOT_EPSILON
            self.require(gain * match.scale >= GAIN, f"layer {number}'s heads")
            clashes = tuple(zip(self.forms(match.query, -gain), self.forms(match.key), strict=True))
            found = [MatchSum(form, clashes) for form in forms]
        divisor = forms[0] if heads.averaged or match else ()
        for dimension, channel in self.channels(number, heads.output, due, divisor).items():
            source, head = sources[dimension], found[channel]
            matches = (
                _is_periodic(head, source) if isinstance(head, PeriodicWeights) else head == source
            )
            self.require(matches, due[dimension])

    def _bidirectional(self, number: int, due: Mapping[int, int]) -> None:
        layer, reads = self.network.layers[number], [self.signals[x].source for x in due.values()]
        values = self.forms(layer.value)
        sums = any(isinstance(read, Aggregate) and read.head.sums for read in reads)
        channels = self.channels(number, layer.output, due, values[0] if sums else None)
        if not due:
            return
        size, part = len(layer.query), f"layer {number}'s head"
        gain = layer.query_norm[0] * QUIET_SCALE / ROOT_EPSILON / size**0.5
        self.require(gain >= GAIN and (layer.query_norm == layer.query_norm[0]).all(), part)
        self.require((layer.key_norm == IDENTITY_NORM).all(), part)
        queries, keys = (self.forms(rows, QUIET_SCALE) for rows in (layer.query, layer.key))
        height, rotary_key = queries.pop(size // 2), keys.pop(0)
        pairs = zip(queries[1:], keys[: size // 2 - 1] + keys[size // 2 :], strict=True)
        scores = tuple(pair for pair in pairs if any(pair))
        for dimension, read in zip(due, reads, strict=True):
            assert isinstance(read, Aggregate)
            found = Aggregate(
                SelectorHead(scores, sums, read.head.slope), values[channels[dimension]]
            )
            self.require(found == read, due[dimension])
            slope = -dict(height).get(ONE, 0) * gain * self.network.frequencies[0]
            rotates = (len(height), rotary_key) == (
                (1, single(BOS)) if read.head.slope else (0, ())
            )
            self.require(rotates and math.isclose(slope, read.head.slope, rel_tol=1e-6), part)


def _is_periodic(periodic: PeriodicWeights, head: Source) -> bool:
    if not isinstance(head, PeriodicHead):
        return False
    lag = math.remainder(periodic.phase + math.tau * head.start / head.cycle, math.tau)
    return (
        math.isclose(periodic.frequency, head.frequency)
        and abs(lag) < 2**-21
        and periodic.height > 0.999 * head.gain
        and (periodic.at_bos.tolist(), periodic.elsewhere.tolist()) == ([[0]], [[1]])
    )
