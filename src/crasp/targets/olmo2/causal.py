"""Scheduling a C-RASP circuit, and sharing out its attention among heads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from crasp.circuit.forms import BOS, LinearForm, single
from crasp.circuit.placement import Placement, latest
from crasp.circuit.signals import Attended, Lookback, PeriodicHead
from crasp.compiler.c_rasp.translation import Circuit
from crasp.targets.olmo2.heads import LADDER
from crasp.targets.olmo2.weights import Shape

HEAD_ALIGNMENT = 8  # fused attention kernels need it
# PyTorch on Apple's GPUs rounds the queries of such heads once more than a turn's bound allows.
_PRESCALED_SIZES = (32, 64, 72, 80, 96, 128, 256)

HeadPattern = PeriodicHead | int | None
"""Where a head looks: at BOS periodically, a distance back, or everywhere alike."""
Channel = tuple[LinearForm, list[int]]
"""A value, and the dimensions that its average goes to."""


def _pattern(source: Attended) -> HeadPattern:
    if isinstance(source, Lookback):
        return source.distance
    return source if isinstance(source, PeriodicHead) else None


@dataclass(frozen=True)
class Layout(Placement):
    @cached_property
    def _channels(self) -> dict[int, dict[HeadPattern, dict[LinearForm, list[int]]]]:
        """Each attending layer starts with BOS alone in a uniform head, whose mean is 1/(i + 1)."""
        layers: dict[int, dict[HeadPattern, dict[LinearForm, list[int]]]] = {}
        for index, signal in self.translation.signals.items():
            if isinstance(source := signal.source, Attended):
                patterns = layers.setdefault(self.steps[index] // 2, {None: {single(BOS): []}})
                channels = patterns.setdefault(_pattern(source), {})
                channels.setdefault(source.form, []).append(self.dimensions[index])
        return layers

    @cached_property
    def frequencies(self) -> tuple[float, ...]:
        """The rotary frequencies that any head needs. All heads share them."""
        patterns = [pattern for layer in self._channels.values() for pattern in layer]
        ladder = LADDER if any(isinstance(pattern, int) for pattern in patterns) else ()
        return (*ladder, *sorted({p.frequency for p in patterns if isinstance(p, PeriodicHead)}))

    @cached_property
    def head_size(self) -> int:
        """Room for the rotary pairs or, if there are none, for a single head a layer."""
        size = 2 * len(self.frequencies) or max(
            len(layer[None]) for layer in self._channels.values()
        )
        size += -size % HEAD_ALIGNMENT
        while self.frequencies and size in _PRESCALED_SIZES:
            size += HEAD_ALIGNMENT
        return size

    @cached_property
    def heads(self) -> dict[int, list[tuple[HeadPattern, list[Channel]]]]:
        return {
            number: [
                (pattern, list(channels.items())[start : start + self.head_size])
                for pattern, channels in layer.items()
                for start in range(0, len(channels), self.head_size)
            ]
            for number, layer in self._channels.items()
        }

    def shape(self, vocabulary: int) -> Shape:
        return Shape(
            vocabulary=vocabulary,
            width=self.width,
            layers=self.layers,
            heads=max(map(len, self.heads.values())),
            head=self.head_size,
            neurons=self.mlp_size,
        )


def lay_out(translation: Circuit, vocabulary: int) -> Layout:
    """Compute everything as early or as late as possible, whichever gives the smaller model."""
    inputs = {index: signal.inputs for index, signal in translation.signals.items()}
    early = _earliest(translation, inputs)
    layouts = [
        Layout.of(translation, inputs, s) for s in (early, latest(translation, inputs, early))
    ]
    return min(layouts, key=lambda layout: layout.shape(vocabulary).parameters)


def _earliest(translation: Circuit, inputs: dict[int, set[int]]) -> dict[int, int]:
    steps: dict[int, int] = {}
    for index, signal in translation.signals.items():
        step = max((steps[x] + 1 for x in inputs[index]), default=0)
        steps[index] = step + (step + isinstance(signal.source, Attended)) % 2
    return steps
