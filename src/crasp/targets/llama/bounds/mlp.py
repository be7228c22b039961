"""The gains of one MLP's units, and the errors of what it writes."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from crasp.base.arrays import Reals
from crasp.features.forms import ONE
from crasp.features.parts import RAMP_ERROR, Step, Unit
from crasp.targets.llama.bounds.errors import (
    FLOAT16,
    FLOAT16_MAX,
    ROUNDING,
    SUMMING,
    Errors,
    Ranges,
    Rows,
    rounded_up,
    rounding_of,
)


def offsets(margins: Reals) -> Reals:
    """How far the gates of a step's two neurons are on either side of its own."""
    return 2.0 ** np.floor(np.log2(margins / 2))


class Mlp:
    """Arrays have a column for each unit. `written` gives the features and weights of each."""

    def __init__(self, written: Mapping[Unit, list[tuple[int, float]]], ranges: Ranges) -> None:
        self.gates = Rows([unit.gate for unit in written], ranges)
        self.ups = Rows([unit.up for unit in written], ranges)
        self.margins = np.array([unit.margin for unit in written])
        self.steps = np.array([isinstance(unit, Step) for unit in written])
        self.steep = np.array([isinstance(unit, Step) or unit.steep for unit in written])
        self.hushes = np.array([0 if isinstance(unit, Step) else unit.hush for unit in written])
        self.multiplies = np.array([unit.up != ONE for unit in written])
        self.offsets = offsets(self.margins / self.gates.dilution) * self.steps
        # A step is the difference of its two neurons over this, and their roundings grow with it.
        self.spread = np.where(self.steps, 2 * self.offsets, 1)
        self.top = np.maximum(self.gates.top, 0) + self.offsets
        self.purposes = [to[0][0] for to in written.values()]

        writes = [(k, number, x) for number, to in enumerate(written.values()) for k, x in to]
        features, units, weights = np.array(sorted(writes)).T
        self.units, self.weights = units.astype(np.intp), np.abs(weights)
        self.features, self.starts = np.unique(features.astype(np.intp), return_index=True)
        signed = self._by_feature(np.maximum, (weights < 0) | (self.ups.least < 0)[self.units])
        self.cancels = (signed > 0) & (np.diff(self.starts, append=len(weights)) > 1)

    def _by_feature(self, operation: np.ufunc, values: Reals) -> Reals:
        result: Reals = operation.reduceat(values, self.starts, axis=-1)
        return result

    def gains(self, errors: Errors) -> Reals:
        """What is left of each margin, times its gain, is the saturation."""
        gates = self.gates
        whole = self.margins / gates.dilution - self.offsets
        left = whole - gates.error(errors, self.margins) / gates.dilution
        left -= self.hushes * errors.noise
        errors.require(left >= np.where(self.steps, 0.25, 1 - RAMP_ERROR) * whole, self.purposes)
        room = np.minimum(errors.least(left), 0.75 * whole) * (1 - errors.drift.max())
        gains = np.where(self.steep, rounded_up(errors.saturation / room), 1)
        errors.right &= (
            ~FLOAT16
            | (gains * (np.maximum(gates.peak, self.hushes) + self.offsets) < FLOAT16_MAX).all()
        )
        return gains

    def write(self, errors: Errors, gains: Reals, dense: bool) -> None:
        gates, ups, top = self.gates, self.ups, self.top
        biases = sum(rounding_of(gains * (gates.constant + x * self.offsets)) for x in (1, -1))
        summed = 2 * SUMMING * np.sqrt(gates.sizes) * (top + 2 * np.abs(gates.constant))
        apart = 4 * ROUNDING * top + biases / gains + summed + 2 * gates.noise(errors)
        leak = self.steep * errors.saturation * math.exp(-errors.saturation) / (gains * self.spread)
        own = np.where(self.steps, apart / self.spread + leak, 3 * ROUNDING)
        own = (own + self.multiplies * ups.share(errors))[:, self.units]
        sizes = np.maximum(ups.most, -ups.least)
        amounts = leak * sizes + self.multiplies * ups.error(errors)

        # The gate and `up` both pass through the norm, which scales all units alike.
        common = 2 * (errors.drift + errors.noise + errors.underflow) + 5 * ROUNDING
        errors.share[:, self.features] = common + ~self.cancels * self._by_feature(np.maximum, own)
        left_over = self.cancels * self._by_feature(np.add, self.weights * own * sizes[self.units])
        passed_on = self._by_feature(np.add, self.weights * amounts[:, self.units])
        errors.amount[:, self.features] = left_over + passed_on
        if dense:  # Large activations are rounded into every direction.
            large = (self.steps * top / self.spread * ups.peak)[self.units] * self.weights
            errors.noise += 2 * ROUNDING * np.linalg.norm(np.maximum(large - 2, 0))
