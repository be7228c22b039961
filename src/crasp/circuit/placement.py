"""Giving each signal a residual dimension, once it has a sublayer. Both compilers use this.

Step 0 is the embedding. Layer l has its attention at step 2l + 1 and its MLP at step 2l + 2.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from crasp.circuit.forms import UNIT, single
from crasp.circuit.signals import Embedded, Neuron, NeuronSum
from crasp.compiler.c_rasp.translation import Circuit
from crasp.network.slots import Slot


def square_parts(width: int) -> list[int]:
    """Powers of two whose squares add up to `width`."""
    return [1 << k for k in range(width.bit_length()) for _ in range(width >> 2 * k & 3)]


@dataclass(frozen=True)
class Placement:
    translation: Circuit
    steps: dict[int, int]
    dimensions: dict[int, int]
    erased: dict[int, int]  # the step at which a signal is subtracted to free its dimension

    @classmethod
    def of(cls, translation: Circuit, inputs: dict[int, set[int]], steps: dict[int, int]) -> Self:
        """Reuse a dimension once an MLP can erase it. The embedding's and the kept ones stay."""
        last_read: dict[int, int] = defaultdict(int)
        for index, read in inputs.items():
            for x in read:
                last_read[x] = max(last_read[x], steps[index])

        gates = ((index, signal.source) for index, signal in translation.signals.items())
        onto = {k: x.onto for k, x in gates if isinstance(x, NeuronSum) and x.onto is not None}
        staying = {*translation.kept, *onto.values()}

        dimensions: dict[int, int] = {}
        erased: dict[int, int] = {}
        leaving: list[tuple[int, int]] = []
        width = 0
        for index in sorted(steps, key=lambda index: (steps[index], index)):
            previous_mlp = (steps[index] - 1) // 2 * 2
            if index in onto:
                dimensions[index], erased[onto[index]] = dimensions[onto[index]], steps[index]
            elif leaving and leaving[0][0] <= previous_mlp:
                _, old = heapq.heappop(leaving)
                dimensions[index], erased[old] = dimensions[old], previous_mlp
            else:
                dimensions[index] = width
                width += 1
            if steps[index] and index not in staying:
                heapq.heappush(leaving, (max(last_read[index], steps[index] + 1), index))
        erased |= {index: step + step % 2 for step, index in leaving if index in translation.loud}
        return cls(translation, steps, dimensions, erased)

    @cached_property
    def written(self) -> list[dict[int, int]]:
        """For each step, the signal that it writes into each dimension."""
        steps: list[dict[int, int]] = [{} for _ in range(2 * self.layers + 1)]
        for index, step in self.steps.items():
            steps[step][self.dimensions[index]] = index
        return steps

    @property
    def layers(self) -> int:
        return (max(self.steps.values()) + 1) // 2

    @cached_property
    def width(self) -> int:
        written = max(Counter(step for step in self.steps.values() if step % 2).values())
        width = max(self.dimensions.values()) + 1
        while width - written < len(square_parts(width)):  # room for attention's scale
            width += 1
        return width

    @cached_property
    def neurons(self) -> dict[int, dict[Neuron, dict[int, float]]]:
        """For each layer, its neurons and their weights into dimensions."""
        layers: dict[int, dict[Neuron, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
        for index, signal in self.translation.signals.items():
            dimension = self.dimensions[index]
            if isinstance(signal.source, NeuronSum):
                for neuron, weight in signal.source.neurons:
                    layers[self.steps[index] // 2 - 1][neuron][dimension] = weight
            if index in self.erased:
                layers[self.erased[index] // 2 - 1][Neuron(UNIT, single(index))][dimension] = -1
        return dict(layers)

    @property
    def mlp_size(self) -> int:
        return max(map(len, self.neurons.values()))

    def slots(self) -> tuple[Slot, ...]:
        slots = []
        taken = Counter[str]()
        for index, signal in self.translation.signals.items():
            rows = tuple(self.translation.rows.get(index, ()))
            name = rows[0] if rows and signal.name not in (*rows, "one") else signal.name
            taken[name] += 1
            name += f" ({taken[name]})" if taken[name] > 1 else ""
            place = self.dimensions[index], self.steps[index], self.erased.get(index)
            slots.append(Slot(name, *place, rows, index in self.translation.guard))
        return tuple(sorted(slots, key=lambda slot: (slot.dimension, slot.written)))


def latest(
    translation: Circuit, inputs: dict[int, set[int]], early: dict[int, int]
) -> dict[int, int]:
    last = max(early.values())
    steps = dict.fromkeys(early, last + last % 2)
    for index, signal in reversed(translation.signals.items()):
        if isinstance(signal.source, Embedded) or index in translation.pinned:
            steps[index] = early[index]
        steps[index] -= (steps[index] - early[index]) % 2
        for x in inputs[index]:
            steps[x] = min(steps[x], steps[index] - 1)
    return steps
