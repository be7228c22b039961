"""Scheduling a circuit's signals into sublayers, and allocating their residual dimensions.

This is register allocation. A signal needs a dimension from the step that writes it to the last
step that reads it. After that an MLP can subtract it, and the dimension is free for another.
Step 0 is the embedding. Layer l has its attention at step 2l + 1 and its MLP at step 2l + 2.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property

from crasp.circuit.builder import Circuit
from crasp.circuit.forms import BOS, ONE, UNIT, single
from crasp.circuit.signals import Attended, Embedded, Indicator, MatchSum, Neuron, NeuronSum
from crasp.network.runtime import Recording
from crasp.network.slots import Slot

_FEW_TESTS = 64


def schedules(
    circuit: Circuit, can_share: Callable[[list[Attended], Attended], bool]
) -> tuple[dict[int, int], dict[int, int]]:
    """A step for each signal, as soon as possible and as late as possible.

    `can_share` says whether a layer's attention has room for one more output beside those it has.
    """
    early: dict[int, int] = {}
    attending: dict[int, list[Attended]] = defaultdict(list)
    for index, signal in circuit.signals.items():
        step = max((early[x] + 1 for x in circuit.inputs[index]), default=0)
        if isinstance(source := signal.source, Attended):
            # A match has a layer to itself, and the first is needed by the guard.
            step = max(step, 3) | 1 if isinstance(source, MatchSum) else step | 1
            while attending[step] and not can_share(attending[step], source):
                step += 2
            attending[step].append(source)
        elif isinstance(source, NeuronSum) and source.onto is not None:  # Its readers go first.
            step = max([step, *(early[k] for k in early if source.onto in circuit.inputs[k])])
        early[index] = max(step + step % 2, 2) if isinstance(source, NeuronSum) else step
    last = max(early.values())
    late = dict.fromkeys(early, last + last % 2)
    for index, signal in reversed(circuit.signals.items()):
        if isinstance(signal.source, Embedded) or index in circuit.pinned:
            late[index] = early[index]
        late[index] -= (late[index] - early[index]) % 2
        for x in circuit.inputs[index]:
            late[x] = min(late[x], late[index] - 1)
    return early, late


class Placement:
    """Each signal's step and dimension, and the step at which it is `erased`, if it is."""

    def __init__(self, circuit: Circuit, steps: dict[int, int]) -> None:
        last_read: dict[int, int] = defaultdict(int)
        for index, read in circuit.inputs.items():
            for x in read:
                last_read[x] = max(last_read[x], steps[index])

        sources = ((index, signal.source) for index, signal in circuit.signals.items())
        onto = {k: x.onto for k, x in sources if isinstance(x, NeuronSum) and x.onto is not None}
        tests = {k for k, x in circuit.signals.items() if isinstance(x.source, Indicator)}
        # The embedding's signals stay too, unless a large alphabet makes them much of the width.
        leaves = tests - {ONE, BOS, *circuit.guard} if len(tests) > _FEW_TESTS else set()
        staying = {
            *circuit.kept,
            *onto.values(),
            *(k for k in steps.keys() - leaves if not steps[k]),
        }

        self.circuit, self.steps = circuit, steps
        self.dimensions = dimensions = dict[int, int]()
        self.erased = erased = dict[int, int]()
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
            if index not in staying:
                heapq.heappush(leaving, (max(last_read[index], steps[index] + 1), index))
        erased |= {index: step + step % 2 for step, index in leaving if index in circuit.loud}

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
    def neurons(self) -> dict[int, dict[Neuron, dict[int, float]]]:
        """For each layer, its neurons and their weights into dimensions."""
        layers: dict[int, dict[Neuron, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
        for index, signal in self.circuit.signals.items():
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

    def recording(self) -> Recording[int]:
        """An observer of a run that keeps each signal's values."""
        return Recording({k: (step, self.dimensions[k]) for k, step in self.steps.items()})

    def slots(self) -> tuple[Slot, ...]:
        slots = []
        taken = Counter[str]()
        for index, signal in self.circuit.signals.items():
            rows = tuple(self.circuit.rows.get(index, ()))
            name = rows[0] if rows and signal.name not in (*rows, "one") else signal.name
            taken[name] += 1
            name += f" ({taken[name]})" if taken[name] > 1 else ""
            place = self.dimensions[index], self.steps[index], self.erased.get(index)
            slots.append(Slot(name, *place, rows, index in self.circuit.guard))
        return tuple(sorted(slots, key=lambda slot: (slot.dimension, slot.written)))
