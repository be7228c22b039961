"""The graft's own layers, in the host's shape and on the added dimensions.

The matrices here take a feature of 1 to stand in the stream as 1, and no norm to apply. The first
layers find the text's first token, the next are the Llama target's, and the last writes the bans.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, count, islice
from typing import NamedTuple, TypeVar

import numpy as np

from crasp.base.arrays import Array, Reals
from crasp.base.errors import CompileError
from crasp.features.forms import BOS, ONE, Form
from crasp.features.parts import Embedded
from crasp.grafting.lifting import Lifted
from crasp.grafting.spelling import Spelling
from crasp.language.names import fresh
from crasp.network.slots import Slot
from crasp.targets import Built

T = TypeVar("T")

SHUT = 512  # SiLU is exactly 0 at −SHUT/4 and exactly the identity at SHUT/4, in every float type.
_FINE = 2**12  # one part in which float32 keeps, and TF32, float16 and bfloat16 do not
_SHARP = 2**17  # the gain that takes one part in 256 to SHUT


class Room(NamedTuple):
    """What one of the host's layers has. Its `heads` are those that have keys of their own."""

    heads: int
    channels: int
    neurons: int
    frequencies: Sequence[float]


class Channel(NamedTuple):
    read: Reals
    written: Reals


class Attention(NamedTuple):
    """It is uniform unless it has `scores`: a rotary pair, and its two queries and two keys."""

    channels: list[Channel]
    scores: tuple[int, Reals, Reals] | None = None


class Neuron(NamedTuple):
    gate: Reals
    up: Reals
    written: Reals


@dataclass
class Block:
    heads: list[Attention] = field(default_factory=list)
    neurons: list[Neuron] = field(default_factory=list)


class Blocks:
    """`limit` is the number of tokens at which the guard begins to stop the text.

    `slots` have dimensions from 0, and are not yet told their steps. `erasing` is the last neuron,
    which gives SHUT/16 for the ballast to be taken away with.
    """

    def __init__(
        self, lifted: Lifted, built: Built, spellings: Sequence[Spelling], room: Room, limit: float
    ) -> None:
        self._lifted, self._built, self._room = lifted, built, room
        self._places, self.needs_float32 = (
            built.layout.dimensions,
            not built.gains.types["bfloat16"],
        )
        self.slots = [x for x in built.slots() if x.dimension < len(self._places)]
        self.slots[self._places[1]] = replace(self.slots[self._places[1]], name="the first token")
        self.width, self._tokens = len(self._places), lifted.design.max_tokens + 1
        self._codes = _token_codes(len(spellings))
        self._marks = self._added("token code", labels=self._codes.shape[1])
        (self._differs,) = self._added("differs from an earlier token")
        self.bans = [self._added(f"ban on {text}")[0] for text, _ in lifted.witnesses]
        (self.alarm,) = self._added("stop", guard=True)
        self._fine = self._added("float32's finest bits", guard=True) if self.needs_float32 else []
        self.embedding = self._embedding(spellings)
        self.peak = self._peak()
        blocks = [*self._finding_the_first(), *self._of_the_guest(), self._banning(limit)]
        if self._fine:
            blocks[2].heads.append(Attention(self._canary()))
        self.blocks = [part for block in blocks for part in self._fitted(block)]

    def _peak(self) -> float:
        """The most that the norm of all the features can be, with no alarm on."""
        features = (self._lifted.design.features[k] for k in self._places)
        computed = [x for x in features if not (isinstance(x.source, Embedded) or x.variable.alarm)]
        squares = sum(max(map(abs, x.extent)) ** 2 for x in computed) + 2 * len(self.bans) + 4
        return math.sqrt(squares + len(self._marks) + (self.embedding**2).sum(axis=1).max())

    def _added(self, name: str, labels: int = 0, guard: bool = False) -> range:
        name = fresh(name, {slot.name for slot in self.slots})
        names = tuple(f"bit {k}" for k in range(labels))
        self.slots.append(Slot(name, self.width, 0, None, guard=guard, labels=names))
        self.width += labels or 1
        return self.slots[-1].dimensions

    def row(self, form: Form) -> Reals:
        found = np.zeros(self.width)
        for feature, factor in form.terms:
            found[self._places[feature]] += factor
        return found

    def axis(self, dimension: int) -> Reals:
        return np.eye(1, self.width, dimension).ravel()

    def _embedding(self, spellings: Sequence[Spelling]) -> Array:
        """A row for each of the host's tokens. A mark is −2 where the token's code has a bit."""
        flags = np.zeros((len(self._lifted.spellings), self.width), np.int8)
        for feature, dimension in self._places.items():
            if isinstance(source := self._lifted.design.features[feature].source, Embedded):
                flags[[k for k in source.ids if k < len(flags)], dimension] = 1
        ids = {spelling: k for k, spelling in enumerate(self._lifted.spellings)}
        table = flags[[ids[spelling] for spelling in spellings]]
        table[:, self._marks] = -2 * self._codes
        return table

    def _finding_the_first(self) -> Iterator[Block]:
        """A token is the first if no token so far differs from it.

        Each mark gains the share of the tokens so far that have its bit, and so is positive only if
        one has it and the current token does not. All codes have equally many bits, so any two
        differ in that way.
        """
        one, marks = self.row(ONE), [self.axis(k) for k in self._marks]
        steep = 2.0 ** math.ceil(math.log2(self._tokens))
        scale = 1 / (SHUT * steep * 16)
        differs = self.axis(self._differs)
        yield Block(
            [Attention([Channel(mark / -2, mark) for mark in marks])],
            [Neuron(SHUT * (steep * mark - one / 2), one, scale * differs) for mark in marks],
        )
        gate = SHUT * one - 8 / scale * differs
        yield Block(neurons=[Neuron(gate, one, self.row(BOS) / SHUT)])

    def _of_the_guest(self) -> Iterator[Block]:
        """Its weights, with each norm folded in."""
        built, own = self._built, len(self._places)
        shape, layout = built.network.shape, built.layout

        def read(matrix: Array, norm: Array) -> Reals:
            rows = (matrix.astype(float) * norm / built.gains.scale)[..., :own]
            return np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, self.width - own)])

        def written(matrix: Array) -> Reals:
            return np.pad(matrix.T[:, :own].astype(float), [(0, 0), (0, self.width - own)])

        for layer, heads in zip(built.network.layers, layout.heads, strict=True):
            sides = (read(x, layer.attention_norm) for x in (layer.query, layer.key, layer.value))
            query, key, value, output = (
                x.reshape(shape.heads, shape.head, -1) for x in (*sides, written(layer.output))
            )
            block = Block()
            for k, (head, features) in enumerate(heads.items()):
                channels = list(map(Channel, value[k, : len(features)], output[k]))
                scores = None
                if head.scores:
                    pair, scale = [0, shape.head // 2], (self._room.channels / shape.head) ** 0.5
                    scores = (
                        self._pair(head.scores[0].frequency),
                        query[k, pair] * scale,
                        key[k, pair],
                    )
                block.heads.append(Attention(channels, scores))
            parts = (
                read(layer.gate, layer.mlp_norm),
                read(layer.up, layer.mlp_norm),
                written(layer.down),
            )
            block.neurons = [x for x in map(Neuron, *parts) if x.written.any()]
            yield block

    def _pair(self, frequency: float) -> int:
        if frequency not in self._room.frequencies:
            raise CompileError(
                "the program reads the last symbol, which may be many tokens back, and none of the "
                "host's rotary frequencies is low enough to find it; use a smaller max_length"
            )
        return self._room.frequencies.index(frequency)

    def _canary(self) -> list[Channel]:
        """It writes the first token's share again, from a difference that short floats lose."""
        first, fine = self.row(BOS), _FINE * self.axis(self._fine[0])
        return [Channel(first * (1 + 1 / _FINE), fine), Channel(first, -fine)]

    def _banning(self, limit: float) -> Block:
        """An alarm is a gate times its SiLU, which is never negative."""
        lifted, one, share = self._lifted, self.row(ONE), self.row(self._lifted.share)
        neurons = [
            Neuron(SHUT * (one / 2 - self.row(form)), one, 2 / SHUT * self.axis(ban))
            for (_, form), ban in zip(lifted.witnesses, self.bans, strict=True)
        ]
        alarms = [_SHARP * (one - limit * share), SHUT * (self.row(lifted.repeated) - one / 2)]
        for fine in map(self.axis, self._fine):
            steep = SHUT * 2.0 ** math.ceil(math.log2(self._tokens))
            alarms += [steep * (share / 2 - fine), steep * (fine - 1.5 * share)]
        neurons += [Neuron(x, x / _SHARP, self.axis(self.alarm)) for x in alarms]
        self.erasing = Neuron(SHUT / 16 * one, one, 0 * one)
        return Block(neurons=[*neurons, self.erasing])

    def _fitted(self, block: Block) -> list[Block]:
        """As many layers as it takes. Uniform heads are all alike, so their channels are pooled."""
        room = self._room
        pooled = [channel for head in block.heads if not head.scores for channel in head.channels]
        heads = [Attention(pooled), *(head for head in block.heads if head.scores)]
        heads = [x._replace(channels=y) for x in heads for y in _batches(x.channels, room.channels)]
        attending = [Block(some) for some in _batches(heads, room.heads)] or [Block()]
        first, *others = _batches(block.neurons, room.neurons) or [[]]
        attending[-1].neurons = first
        return [x for x in (*attending, *(Block([], x) for x in others)) if x.heads or x.neurons]


def _batches(items: list[T], size: int) -> list[list[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _token_codes(tokens: int) -> Array:
    """A different row of bits for each token, with half of them set."""
    bits = next(size for size in count(2) if math.comb(size, size // 2) >= tokens)
    codes = np.zeros((tokens, bits), np.int8)
    chosen = np.array(list(islice(combinations(range(bits), bits // 2), tokens)))
    np.put_along_axis(codes, chosen, 1, axis=1)
    return codes
