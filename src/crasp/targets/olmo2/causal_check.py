"""Reading a C-RASP model's embedding and attention back, as the runtime understands them."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from crasp.base.arrays import Matrix
from crasp.circuit.signals import (
    Attended,
    Canary,
    Indicator,
    Lookback,
    PeriodicHead,
    PrefixSum,
    Source,
)
from crasp.models.model import Model
from crasp.targets.olmo2.causal import Layout
from crasp.targets.olmo2.heads import PeriodicWeights
from crasp.targets.olmo2.readback import Readback


class Weights(Readback):
    def __init__(self, model: Model, layout: Layout) -> None:
        super().__init__(model.network, layout)
        self.vocabulary, self.blocks = model.vocabulary, model.whole_runtime.blocks

    def holds(self, source: Source, column: Matrix) -> bool:
        if not isinstance(source, Indicator):
            return bool((column == Canary.value).all())
        bos, unknown, pad = self.vocabulary.bos, self.vocabulary.unknown, self.vocabulary.pad
        bits = np.packbits(np.append(column[bos], column[: unknown + 1]) != 0, bitorder="little")
        others = {*column[bos + 1 : pad].tolist(), *column[pad + 1 :].tolist()}
        return (
            int.from_bytes(bits.tobytes(), "little") == source.mask
            and ((column == 0) | (column == 1)).all()
            and (others, column[pad]) == ({column[unknown]}, 0)
        )

    def attention(self, number: int, due: Mapping[int, int]) -> None:
        heads = self.blocks[number].heads
        if not due and not heads.output.size:
            return
        sources = {dimension: self.signals[index].source for dimension, index in due.items()}
        # A sum of nothing has no weights.
        due = {k: due[k] for k, x in sources.items() if not isinstance(x, Attended) or x.form}
        forms = self.forms(heads.value)
        found: list[Source | PeriodicWeights] = [*map(PrefixSum, forms[: heads.averaged])]
        for lookback in heads.lookbacks:
            found += [Lookback(form, lookback.distance) for form in forms[lookback.channels]]
        found += [periodic for periodic in heads.periodics for _ in periodic.at_bos]
        divisor = forms[0] if heads.averaged else ()
        for dimension, channel in self.channels(number, heads.output, due, divisor).items():
            source, head = sources[dimension], found[channel]
            matches = (
                _is_turn(head, source) if isinstance(head, PeriodicWeights) else head == source
            )
            self.require(matches, due[dimension])


def _is_turn(periodic: PeriodicWeights, turn: Source) -> bool:
    if not isinstance(turn, PeriodicHead):
        return False
    lag = math.remainder(periodic.phase + math.tau * turn.start / turn.cycle, math.tau)
    return (
        math.isclose(periodic.frequency, turn.frequency)
        and abs(lag) < 2**-21
        and periodic.height > 0.999 * turn.gain
        and (periodic.at_bos.tolist(), periodic.elsewhere.tolist()) == ([[0]], [[1]])
    )
