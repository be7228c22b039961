"""Working out from the weights what each causal head does, so that it can run in linear time.

In C-RASP's models, queries and keys mostly depend on the token alone, in one of three ways:

- A uniform head has scores of 0, and so takes a running mean.
- A periodic head scores BOS by a sine of the position and the rest by 0, so only BOS's share of
  the attention has to be computed.
- A lookback head adds up cosines of the distance, which peak so sharply that it copies a position.

The exception is a layer that matches tokens, which runs as ordinary attention.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crasp.base.arrays import Array, Flags, Matrix
from crasp.base.errors import ModelError
from crasp.network.vocabulary import Vocabulary
from crasp.targets.olmo2.softmax import STILL, folded
from crasp.targets.olmo2.weights import Layer, Weights

# For every distance e from 1 to 2²⁴ − 1, one of these frequencies times e lies in [2, 4).
# A model that matches tokens has a shorter maximum length, and only the rungs that this needs.
LADDER = tuple(2.0 ** (1 - rung) for rung in range(24))
_SHARP = 256  # a peak this high on every rung leaves all other positions a weight of exactly 0


@dataclass(frozen=True, eq=False)
class LookbackWeights:
    """Copies these channels of the values from `distance` positions back."""

    distance: int
    channels: slice


@dataclass(frozen=True, eq=False)
class PeriodicWeights:
    """BOS scores `height`·sin(`frequency`·i + `phase`). The two values are columns."""

    frequency: float
    height: float
    phase: float
    at_bos: Matrix
    elsewhere: Matrix


@dataclass(frozen=True, eq=False)
class MatchWeights:
    """A layer's heads, which all have these scores, with the norms folded in."""

    query: Matrix
    key: Matrix
    value: Matrix
    scale: np.float32

    def sides(self, stream: Matrix, positions: Array) -> tuple[Matrix, Matrix]:
        return self.query @ stream * self.scale, self.key @ stream


@dataclass(frozen=True, eq=False)
class CausalHeads:
    """A layer's heads. `value` has the `averaged` channels first, and then the lookbacks'.

    `output` takes those channels, and then the periodic heads'. In a layer that does
    `matching`, that has all the channels.
    """

    value: Matrix
    averaged: int
    lookbacks: tuple[LookbackWeights, ...]
    periodics: tuple[PeriodicWeights, ...]
    output: Matrix
    matching: MatchWeights | None = None


class HeadReader:
    def __init__(self, network: Weights, vocabulary: Vocabulary) -> None:
        self.network = network
        order = np.delete(np.arange(len(vocabulary.tokens)), [vocabulary.bos, vocabulary.pad])
        self.tokens = network.embedding[[vocabulary.bos, *order]]  # BOS first
        self.written = np.zeros(network.shape.width, bool)

    def read_all(self) -> list[CausalHeads]:
        layers = []
        for layer in self.network.layers:
            layers.append(self._read(layer))
            self.written |= layer.output.any(axis=1) & (layer.attention_norm != 0)
            self.written |= layer.down.any(axis=1)
        return layers

    def _read(self, layer: Layer) -> CausalHeads:
        used = np.asarray(layer.value.any(axis=1) & layer.output.any(axis=0))
        if not all(w.any() for w in (layer.query, layer.key, layer.query_norm, layer.key_norm)):
            return CausalHeads(layer.value[used], int(used.sum()), (), (), layer.output[:, used])

        still = np.array(self.network.frequencies * 2) <= 2 * STILL
        if (
            still.any()
            and layer.query.reshape(-1, len(still), layer.query.shape[1])[:, still].any()
        ):
            return self._matching(layer, used, still)
        queries = self._by_token(layer.query, layer.query_norm)
        keys = self._by_token(layer.key, layer.key_norm)
        size = self.network.shape.head
        averaged: list[int] = []
        copied: list[tuple[int, list[int]]] = []
        periodics, periodic_channels = [], []
        for head in range(self.network.shape.heads):
            channels = [k for k in range(head * size, (head + 1) * size) if used[k]]
            query, key = queries[:, head], keys[:, head]
            scores = query[0] * key[0].conj() / np.sqrt(size)
            if not (channels and query.any() and key.any()):
                averaged += channels
            elif (query != query[0]).any():
                raise _unsupported()
            elif (key == key[0]).all():
                copied.append((self._peak(scores), channels))
            else:
                periodics.append(self._periodic(scores, key, layer.value[channels]))
                periodic_channels += channels
        rows, lookbacks = averaged[:], []
        for distance, channels in copied:
            lookbacks.append(LookbackWeights(distance, slice(len(rows), len(rows) + len(channels))))
            rows += channels
        output = layer.output[:, rows + periodic_channels]
        return CausalHeads(
            layer.value[rows], len(averaged), tuple(lookbacks), tuple(periodics), output
        )

    def _matching(self, layer: Layer, used: Flags, still: Flags) -> CausalHeads:
        heads, size = self.network.shape.heads, self.network.shape.head
        working = used.reshape(heads, size).any(axis=1)
        query, key = (x.reshape(heads, size, -1)[working] for x in folded(layer, self.network))
        if not working.any() or any((x != x[0]).any() or x[0, ~still].any() for x in (query, key)):
            raise _unsupported()
        scored = query[0].any(axis=1) | key[0].any(axis=1)
        value, scale = layer.value[used], np.float32(size**-0.5)
        matching = MatchWeights(query[0, scored], key[0, scored], value, scale)
        return CausalHeads(value, 0, (), (), layer.output[:, used], matching)

    def _project(self, weight: Matrix) -> Matrix:
        if weight[:, self.written].any():
            raise _unsupported()
        return self.tokens @ weight.T

    def _by_token(self, weight: Matrix, norm: Matrix) -> NDArray[np.complex128]:
        """Normed queries or keys as (token, head, rotary pair), a pair being a complex number."""
        raw = self._project(weight)
        scale = np.sqrt(np.mean(raw**2, axis=1, keepdims=True) + np.float32(self.network.epsilon))
        pairs = (raw / scale * norm).reshape(len(raw), self.network.shape.heads, 2, -1)
        return np.asarray(pairs[:, :, 0] + 1j * pairs[:, :, 1], np.complex128)

    def _peak(self, scores: NDArray[np.complex128]) -> int:
        """The distance at which every rung of the ladder peaks, read from the slowest up."""
        pairs = np.flatnonzero(scores)
        ladder = LADDER[: len(pairs) if min(self.network.frequencies) <= STILL * 2 else None]
        if tuple(np.array(self.network.frequencies)[pairs]) != ladder:
            raise _unsupported()
        rungs = scores[pairs]
        distance = 0.0
        for frequency, rung in zip(ladder[::-1], rungs[::-1], strict=True):
            distance -= np.angle(rung * np.exp(1j * frequency * distance)) / frequency
        at_peak = rungs * np.exp(1j * np.array(ladder) * round(distance))
        if distance < 0.5 or (at_peak.real < _SHARP).any() or (abs(np.angle(at_peak)) > 1e-3).any():
            raise _unsupported()
        return round(distance)

    def _periodic(
        self, scores: NDArray[np.complex128], key: NDArray[np.complex128], value: Matrix
    ) -> PeriodicWeights:
        values = self._project(value)
        pairs = np.flatnonzero(scores)
        if len(pairs) != 1 or key[1:].any() or (values[1:] != values[1]).any():
            raise _unsupported()
        score, frequency = scores[pairs[0]], self.network.frequencies[pairs[0]]
        phase = float(np.angle(score)) + np.pi / 2
        return PeriodicWeights(
            frequency, float(abs(score)), phase, values[0, :, None], values[1, :, None]
        )


def _unsupported() -> ModelError:
    return ModelError(
        "the model's attention is not a kind that crasp makes; run it with transformers"
    )
