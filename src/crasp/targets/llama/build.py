"""From a design to a Llama: its layout, then its gains, then its weights."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crasp.base.arrays import Integers, Matrix
from crasp.features.parts import Design, Variable
from crasp.network.limits import ExactLengths, check_size
from crasp.network.runtime import Runtime
from crasp.network.slots import Slot
from crasp.targets.llama import Llama
from crasp.targets.llama.bounds import Bounds, Gains
from crasp.targets.llama.layout import Layout
from crasp.targets.llama.runtime import LlamaRuntime
from crasp.targets.llama.weights import parameters
from crasp.targets.llama.writer import unit_of, write


class Built(NamedTuple):
    network: Llama
    layout: Layout
    gains: Gains

    @property
    def unit(self) -> float:
        return unit_of(self.layout, self.gains)

    def slots(self, unreadable: Iterable[Variable] = ()) -> tuple[Slot, ...]:
        return tuple(replace(slot, unit=self.unit) for slot in self.layout.slots(unreadable))

    def through_mlp(self, runtime: Runtime, step: int, cases: Integers) -> Matrix:
        """The stream after an MLP, in a column for each row of dimensions that are 1 before it."""
        assert isinstance(runtime, LlamaRuntime)
        width, axes = self.layout.shape.width, self.network.axes
        stream = np.zeros((width, len(cases)), np.float32)
        stream[cases.T, np.arange(len(cases))] = stream[self.layout.dimensions[0]] = self.unit
        stream[-1] = self.gains.scale * width**0.5 * self.unit
        stream = stream if axes is None else axes @ stream
        runtime.blocks[step // 2 - 1].add_mlp(stream)
        return (stream if axes is None else axes.T @ stream) / np.float32(self.unit)

    @property
    def exact_lengths(self) -> ExactLengths:
        length = self.layout.design.max_length
        lengths = {name: length if right else None for name, right in self.gains.types.items()}
        return ExactLengths(
            length, length, lengths["bfloat16"], length, lengths["float16"], lengths["llama_cpp"]
        )


def build_llama(design: Design, seed: int | None) -> Built:
    """With a seed, the model is dense. Raises `Imprecise` if float32 might get it wrong."""
    layout = Layout(design, None if seed is None else np.random.default_rng(seed))
    check_size(layout.shape.layers, layout.shape.width, parameters(layout.shape))
    gains = Bounds(layout).best()
    return Built(write(layout, gains), layout, gains)
