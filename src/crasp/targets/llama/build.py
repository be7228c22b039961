"""From a design to a Llama: its layout, then its gains, then its weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crasp.features.parts import Design
from crasp.network.limits import ExactLengths, check_size
from crasp.targets.llama import Llama
from crasp.targets.llama.bounds import Bounds, Gains
from crasp.targets.llama.layout import Layout
from crasp.targets.llama.weights import parameters
from crasp.targets.llama.writer import write


class Built(NamedTuple):
    network: Llama
    layout: Layout
    gains: Gains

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
