"""Where each part of a design goes: its step, its dimension, and its head or its neurons.

Everything is computed as early as it can be. No dimension is used twice, so a value stays readable
to the end. Step 0 is the embedding, and layer l has its attention at 2l + 1 and its MLP at 2l + 2.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from crasp.base.graphs import postorder, reachable
from crasp.features.forms import Form
from crasp.features.parts import Computed, Design, Embedded, Gathered, Head, Step, Unit, Variable
from crasp.network.graph import INPUT, LOGITS, CircuitGraph, head_name, mlp_name
from crasp.network.slots import Slot
from crasp.targets.interface import Shape

BALLAST = 2  # dimensions
DECOYS = 8  # dimensions, and the least number of neurons in a layer
DECOY_PEAK = 0.5  # the most that stands in one
_MOST_GATHERED = 32  # by one causal head
_ALIGNMENT = 8  # which fused attention kernels need
# The guard's method depends on the length. It gets room for any, so that the size does not.
_GUARD_DIMENSIONS, _GUARD_NEURONS, _GUARD_HEADS = 13, 6, 3


class Layout:
    """With a `generator`, heads and neurons are in a random order, and there is room for decoys."""

    def __init__(self, design: Design, generator: np.random.Generator | None) -> None:
        self.design, self.generator = design, generator
        features = design.features
        self.inputs: dict[int, set[int]] = {}
        self.program = set(self._needed(design.answers))
        kept = [Form.of(k) for k, x in enumerate(features) if x.variable.kept]
        live = set(self._needed([Form.of(0), *design.logits, *kept]))
        self.guard = live - self.program - set(self._needed([Form.of(0), *kept]))
        self.variables: dict[Variable, list[int]] = defaultdict(list)
        for index in sorted(live):
            self.variables[features[index].variable].append(index)
        self.guard = {k for x in self.variables.values() if self.guard.issuperset(x) for k in x}

        self.steps = self._schedule()
        order = sorted(live, key=lambda k: (k in self.guard, self.steps[k], k))
        self.dimensions = {index: dimension for dimension, index in enumerate(order)}

        layers = max((max(self.steps.values()) + 1) // 2, 1)
        self.heads: list[dict[Head, list[int]]] = [defaultdict(list) for _ in range(layers)]
        self.units: list[dict[Unit, list[tuple[int, float]]]] = [
            defaultdict(list) for _ in range(layers)
        ]
        for index in order:
            layer = (self.steps[index] - 1) // 2
            match features[index].source:
                case Gathered(head):
                    self.heads[layer][head].append(index)
                case Computed(units):
                    for unit, weight in units:
                        self.units[layer][unit].append((index, weight))
        if design.vocabulary.output.causal:
            self.heads = [dict(_narrowed(layer)) for layer in self.heads]

    def _schedule(self) -> dict[int, int]:
        """A variable is written all at once, and so is all that one head gathers."""
        together: dict[Head | Variable, list[int]] = defaultdict(list)
        steps: dict[int, int] = {}
        for variable, members in self.variables.items():
            source = self.design.features[members[0]].source
            if isinstance(source, Embedded):
                steps |= dict.fromkeys(members, 0)
            else:
                together[source.head if isinstance(source, Gathered) else variable] += members
        writers = {k: writer for writer, members in together.items() for k in members}

        def before(writer: Head | Variable | None) -> Iterable[Head | Variable | None]:
            if writer is None:
                return together
            return (writers[x] for k in together[writer] for x in self.inputs[k] if x in writers)

        for writer in filter(None, postorder(None, before)):
            members = together[writer]
            step = max((steps[x] for k in members for x in self.inputs[k]), default=0) + 1
            steps |= dict.fromkeys(
                members, step | 1 if isinstance(writer, Head) else step + step % 2
            )
        return steps

    def _needed(self, forms: Iterable[Form]) -> list[int]:
        """All that these read. A named category is there whole, or not at all."""

        def read(index: int) -> Iterable[int]:
            feature = self.design.features[index]
            if index not in self.inputs:
                self.inputs[index] = {k for form in feature.forms() for k in form.features}
            if not feature.variable.rows:
                return self.inputs[index]
            return [*self.inputs[index], *feature.variable.features]

        return reachable((k for form in forms for k in form.features), read)

    @cached_property
    def frequencies(self) -> list[float]:
        """Of the rotary pairs that turn. They come first."""
        heads = (head for layer in self.heads for head in layer)
        return sorted({x.frequency for head in heads for x in head.scores} - {0}, reverse=True)

    @cached_property
    def shape(self) -> Shape:
        def room(parts: Iterable[tuple[int, list[int]]], reserved: int) -> int:
            sizes = [0, 0]
            for size, written in parts:
                sizes[self.guard.issuperset(written)] += size
            return sizes[0] + max(sizes[1], reserved) + hidden * min(reserved, 1)

        hidden = self.generator is not None
        heads = max(
            room(((1, written) for written in layer.values()), _GUARD_HEADS if not number else 1)
            for number, layer in enumerate(self.heads)
        )
        neurons = DECOYS * hidden + max(
            room(
                ((1 + isinstance(x, Step), [k for k, _ in to]) for x, to in layer.items()),
                _GUARD_NEURONS if not number else 1,
            )
            for number, layer in enumerate(self.units)
        )
        turning = 2 * len(self.frequencies)
        channels = max(
            max(turning + sum(not x.frequency for x in head.scores), len(written))
            for layer in self.heads
            for head, written in layer.items()
        )
        spare = max(_GUARD_DIMENSIONS - len(self.guard), 0) + DECOYS * hidden
        width = _padded(len(self.dimensions) + spare + BALLAST, math.lcm(heads, 2))
        tokens, layers = len(self.design.vocabulary.tokens), len(self.heads)
        return Shape(tokens, width, layers, heads, _padded(channels), _padded(neurons))

    @cached_property
    def head_numbers(self) -> list[list[int]]:
        """For each layer, the number of each of its heads, and then those of the unused ones."""
        return [self.order(self.shape.heads) for _ in self.heads]

    def order(self, size: int) -> list[int]:
        if self.generator is None:
            return list(range(size))
        return [int(k) for k in self.generator.permutation(size)]

    @cached_property
    def names(self) -> dict[Variable, str]:
        names: dict[Variable, str] = {}
        taken: dict[str, int] = defaultdict(int)
        for variable in sorted(self.variables, key=lambda x: not x.rows):
            name = variable.rows[0] if variable.rows else variable.name
            taken[name] += 1
            names[variable] = name + (f" ({taken[name]})" if taken[name] > 1 else "")
        return names

    def slots(self, unreadable: Iterable[Variable] = ()) -> tuple[Slot, ...]:
        """The rows of `unreadable` variables are left out, as they cannot be rounded safely."""
        features, slots, unlisted = self.design.features, [], set(unreadable)
        for variable, members in self.variables.items():
            first = members[0]
            slots.append(
                Slot(
                    self.names[variable],
                    self.dimensions[first],
                    self.steps[first],
                    None,
                    () if variable in unlisted else tuple(variable.rows),
                    guard=self.guard.issuperset(members),
                    causal=not self.program.isdisjoint(members)
                    or not self.guard.isdisjoint(members),
                    labels=tuple(features[k].label for k in members if features[k].label),
                    mean=features[first].dilution > 1,
                )
            )
        for number in range(BALLAST):
            name = f"ballast {number + 1}"
            slots.append(Slot(name, self.shape.width - BALLAST + number, 0, None, causal=False))
        return tuple(sorted(slots, key=lambda slot: slot.dimension))

    def circuit(self) -> CircuitGraph:
        features = self.design.features
        numbers = {
            index: number
            for layer, order in zip(self.heads, self.head_numbers, strict=True)
            for written, number in zip(layer.values(), order, strict=False)
            for index in written
        }

        def writer(index: int) -> str:
            layer, source = (self.steps[index] - 1) // 2, features[index].source
            if isinstance(source, Gathered):
                return head_name(layer, numbers[index])
            return mlp_name(layer) if isinstance(source, Computed) else INPUT

        computes: dict[str, dict[str, None]] = defaultdict(dict, {INPUT: {}})
        carries: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

        def relevant(inputs: Iterable[int]) -> list[int]:
            return sorted(k for k in set(inputs) if k and not features[k].variable.irrelevant)

        def read(reader: str, inputs: Iterable[int]) -> None:
            for index in relevant(inputs):
                carries[writer(index), reader][self.names[features[index].variable]] = None

        answers = relevant(k for form in self.design.answers for k in form.features)
        members = reachable(answers, lambda k: relevant(self.inputs[k]))
        for index in sorted(members, key=lambda k: (self.steps[k], writer(k), k)):
            variable = features[index].variable
            computes[writer(index)][f"{self.names[variable]}: {variable.meaning}"] = None
            read(writer(index), self.inputs[index])
        read(LOGITS, answers)
        computes[LOGITS] = {}
        return CircuitGraph(
            {node: tuple(lines) for node, lines in computes.items()},
            {edge: tuple(names) for edge, names in carries.items()},
        )


def _narrowed(heads: dict[Head, list[int]]) -> Iterator[tuple[Head, list[int]]]:
    """Every head is as large as the largest, so one that gathers very much becomes several."""
    for head, written in heads.items():
        for start in range(0, len(written), _MOST_GATHERED):
            yield replace(head) if start else head, written[start : start + _MOST_GATHERED]


def _padded(size: int, multiple: int = _ALIGNMENT) -> int:
    return -(-size // multiple) * multiple
