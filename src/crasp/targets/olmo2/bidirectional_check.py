"""Reading a RASP model's embedding and attention back."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from crasp.base.arrays import Matrix
from crasp.circuit.forms import BOS, ONE, single
from crasp.circuit.placement import Placement
from crasp.circuit.signals import Aggregate, SelectorHead, Source, TokenValue
from crasp.compiler.rasp.translation import Wired
from crasp.models.rasp_model import RaspModel
from crasp.targets.olmo2.bidirectional import GAIN
from crasp.targets.olmo2.layout import QUIET_SCALE, ROOT_EPSILON
from crasp.targets.olmo2.readback import Readback


class Weights(Readback):
    def __init__(self, model: RaspModel, placement: Placement, wired: Wired) -> None:
        super().__init__(model.network, placement)
        self.vocabulary, self.blocks = model.vocabulary, model.runtime.blocks
        self.marks = {self.signals[index].source: name for name, index in wired.special.items()}

    def holds(self, source: Source, column: Matrix) -> bool:
        assert isinstance(source, TokenValue)
        vocabulary = self.vocabulary
        symbols = range(vocabulary.first, vocabulary.unknown)
        if (mark := self.marks.get(source)) is None:
            return (
                tuple(column[symbols].tolist()) == source.values
                and not np.delete(column, symbols).any()
            )
        if mark in ("one", "4096", "4097"):
            return bool((column == (1 if mark == "one" else int(mark))).all())
        known = [*symbols, vocabulary.bos, vocabulary.eos, vocabulary.pad]
        marked = {"BOS": [vocabulary.bos], "EOS": [vocabulary.eos], "symbol": symbols}
        listed = np.isin(np.arange(len(column)), marked.get(mark, known))
        return bool((column == (listed if mark in marked else ~listed)).all())

    def attention(self, number: int, due: Mapping[int, int]) -> None:
        layer, reads = self.network.layers[number], [self.signals[x].source for x in due.values()]
        values = self.forms(layer.value)
        sums = any(isinstance(read, Aggregate) and read.head.sums for read in reads)
        channels = self.channels(number, layer.output, due, values[0] if sums else None)
        if not due:
            return
        size, part = len(layer.query), f"layer {number}'s head"
        gain = layer.query_norm[0] * QUIET_SCALE / ROOT_EPSILON / size**0.5
        self.require(gain >= GAIN and (layer.query_norm == layer.query_norm[0]).all(), part)
        self.require((layer.key_norm == ROOT_EPSILON / QUIET_SCALE).all(), part)
        queries, keys = (self.forms(rows, QUIET_SCALE) for rows in (layer.query, layer.key))
        height, turned = queries.pop(size // 2), keys.pop(0)
        pairs = zip(queries[1:], keys[: size // 2 - 1] + keys[size // 2 :], strict=True)
        scores = tuple(pair for pair in pairs if any(pair))
        for dimension, read in zip(due, reads, strict=True):
            assert isinstance(read, Aggregate)
            found = Aggregate(
                SelectorHead(scores, sums, read.head.slope), values[channels[dimension]]
            )
            self.require(found == read, due[dimension])
            slope = -dict(height).get(ONE, 0) * gain * self.network.frequencies[0]
            turns = (len(height), turned) == ((1, single(BOS)) if read.head.slope else (0, ()))
            self.require(turns and math.isclose(slope, read.head.slope, rel_tol=1e-6), part)
