"""Giving each signal a sublayer and a residual dimension.

Step 0 is the embedding. Layer l has its attention at step 2l + 1 and its MLP at step 2l + 2.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from crasp.compiler.forms import BOS, UNIT, Form, single
from crasp.compiler.signals import Attended, Gate, Look, Lookup, Neuron, Turn
from crasp.compiler.translation import Translation
from crasp.transformer.heads import LADDER
from crasp.transformer.olmo import Shape
from crasp.transformer.residual import Slot

_HEAD_ALIGNMENT = 8  # fused attention kernels need it

Pattern = Turn | int | None
"""Where a head looks: at BOS periodically, a distance back, or everywhere alike."""
Channel = tuple[Form, list[int]]
"""A value, and the dimensions that its average goes to."""


def _pattern(source: Attended) -> Pattern:
    if isinstance(source, Look):
        return source.distance
    return source if isinstance(source, Turn) else None


def square_parts(width: int) -> list[int]:
    """Powers of two whose squares add up to `width`."""
    return [1 << k for k in range(width.bit_length()) for _ in range(width >> 2 * k & 3)]


@dataclass(frozen=True)
class Layout:
    translation: Translation
    steps: dict[int, int]
    dimensions: dict[int, int]
    erased: dict[int, int]  # the step at which a signal is subtracted to free its dimension

    @cached_property
    def _channels(self) -> dict[int, dict[Pattern, dict[Form, list[int]]]]:
        """Each attending layer starts with BOS alone in a uniform head, whose mean is 1/(i + 1)."""
        layers: dict[int, dict[Pattern, dict[Form, list[int]]]] = {}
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
        return (*ladder, *sorted({p.frequency for p in patterns if isinstance(p, Turn)}))

    @cached_property
    def head_size(self) -> int:
        """Room for the rotary pairs or, if there are none, for a single head a layer."""
        size = 2 * len(self.frequencies) or max(
            len(layer[None]) for layer in self._channels.values()
        )
        return -(-size // _HEAD_ALIGNMENT) * _HEAD_ALIGNMENT

    @cached_property
    def heads(self) -> dict[int, list[tuple[Pattern, list[Channel]]]]:
        return {
            number: [
                (pattern, list(channels.items())[start : start + self.head_size])
                for pattern, channels in layer.items()
                for start in range(0, len(channels), self.head_size)
            ]
            for number, layer in self._channels.items()
        }

    @cached_property
    def neurons(self) -> dict[int, dict[Neuron, dict[int, int]]]:
        """For each layer, its neurons and their weights into dimensions."""
        layers: dict[int, dict[Neuron, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
        for index, signal in self.translation.signals.items():
            dimension = self.dimensions[index]
            if isinstance(signal.source, Gate):
                for neuron, weight in signal.source.neurons:
                    layers[self.steps[index] // 2 - 1][neuron][dimension] = weight
            if index in self.erased:
                layers[self.erased[index] // 2 - 1][Neuron(UNIT, single(index))][dimension] = -1
        return dict(layers)

    def shape(self, vocabulary: int) -> Shape:
        written = max(Counter(step for step in self.steps.values() if step % 2).values())
        width = max(self.dimensions.values()) + 1
        while width - written < len(square_parts(width)):  # room for attention's scale
            width += 1
        return Shape(
            vocabulary=vocabulary,
            width=width,
            layers=(max(self.steps.values()) + 1) // 2,
            heads=max(map(len, self.heads.values())),
            head=self.head_size,
            neurons=max(map(len, self.neurons.values())),
        )

    def slots(self) -> tuple[Slot, ...]:
        slots = []
        taken = Counter[str]()
        for index, signal in self.translation.signals.items():
            rows = tuple(self.translation.rows.get(index, ()))
            name = rows[0] if rows and signal.name not in (*rows, "one") else signal.name
            taken[name] += 1
            name += f" ({taken[name]})" if taken[name] > 1 else ""
            place = self.dimensions[index], self.steps[index], self.erased.get(index)
            slots.append(Slot(name, *place, rows))
        return tuple(sorted(slots, key=lambda slot: (slot.dimension, slot.written)))


def lay_out(translation: Translation, vocabulary: int) -> Layout:
    """Compute everything as early or as late as possible, whichever gives the smaller model."""
    inputs = {index: signal.inputs for index, signal in translation.signals.items()}
    early = _earliest(translation, inputs)
    layouts = [
        _allocate(translation, inputs, s) for s in (early, _latest(translation, inputs, early))
    ]
    return min(layouts, key=lambda layout: layout.shape(vocabulary).parameters)


def _earliest(translation: Translation, inputs: dict[int, set[int]]) -> dict[int, int]:
    steps: dict[int, int] = {}
    for index, signal in translation.signals.items():
        step = max((steps[x] + 1 for x in inputs[index]), default=0)
        steps[index] = step + (step + isinstance(signal.source, Attended)) % 2
    return steps


def _latest(
    translation: Translation, inputs: dict[int, set[int]], early: dict[int, int]
) -> dict[int, int]:
    last = max(early.values())
    steps = dict.fromkeys(early, last + last % 2)
    for index, signal in reversed(translation.signals.items()):
        if isinstance(signal.source, Lookup) or index in translation.pinned:
            steps[index] = early[index]
        steps[index] -= (steps[index] - early[index]) % 2
        for x in inputs[index]:
            steps[x] = min(steps[x], steps[index] - 1)
    return steps


def _allocate(
    translation: Translation, inputs: dict[int, set[int]], steps: dict[int, int]
) -> Layout:
    """Reuse a dimension once an MLP can erase it. The embedding's and the kept ones stay."""
    last_read: dict[int, int] = defaultdict(int)
    for index, read in inputs.items():
        for x in read:
            last_read[x] = max(last_read[x], steps[index])

    dimensions: dict[int, int] = {}
    erased: dict[int, int] = {}
    leaving: list[tuple[int, int]] = []
    width = 0
    for index in sorted(steps, key=lambda index: (steps[index], index)):
        previous_mlp = (steps[index] - 1) // 2 * 2
        if leaving and leaving[0][0] <= previous_mlp:
            _, old = heapq.heappop(leaving)
            dimensions[index], erased[old] = dimensions[old], previous_mlp
        else:
            dimensions[index] = width
            width += 1
        if steps[index] and index not in translation.kept:
            heapq.heappush(leaving, (last_read[index], index))
    return Layout(translation, steps, dimensions, erased)
