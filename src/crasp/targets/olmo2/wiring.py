"""Which stored values each part of a network reads, worked out from its weights."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from crasp.base.arrays import Flags
from crasp.network.slots import Slot
from crasp.targets.olmo2.weights import Network


def with_causal(slots: Sequence[Slot], network: Network) -> tuple[Slot, ...]:
    """The slots, each saying whether some chain of weights leads from it to the logits."""
    written, erased = defaultdict(list), defaultdict(set)
    for slot in slots:
        written[slot.written].append(slot.dimension)
        erased[slot.erased].add(slot.dimension)
    needed = np.asarray(network.unembedding.any(axis=0))
    causal = set()
    for step in reversed(range(2 * network.shape.layers + 1)):
        used = [dimension for dimension in written[step] if needed[dimension]]
        causal |= {(step, dimension) for dimension in used}
        needed[[dimension for dimension in used if dimension not in erased[step]]] = False
        if step and used:
            needed |= _sources(network, step, used)
    return tuple(replace(slot, causal=(slot.written, slot.dimension) in causal) for slot in slots)


def _sources(network: Network, step: int, dimensions: list[int]) -> Flags:
    """The dimensions that a step reads in order to write these."""
    layer = network.layers[(step - 1) // 2]
    if step % 2:
        channels = np.asarray(layer.output[dimensions].any(axis=0))
        heads = np.repeat(channels.reshape(network.shape.heads, -1).any(axis=1), network.shape.head)
        rows = [layer.value[channels], layer.query[heads], layer.key[heads]]
    else:
        neurons = layer.down[dimensions].any(axis=0)
        rows = [layer.gate[neurons], layer.up[neurons]]
    return np.asarray(np.vstack(rows).any(axis=0))


def without(network: Network, slots: Iterable[Slot]) -> Network:
    """The network in which these slots stay 0. The matrices that do not change are shared."""
    silenced = defaultdict(list)
    for slot in slots:
        silenced[slot.written].append(slot.dimension)
        silenced[slot.erased or slot.written].append(slot.dimension)
    embedding, layers = network.embedding.copy(), list(network.layers)
    embedding[:, silenced.pop(0, [])] = 0
    for step, dimensions in silenced.items():
        layer = layers[(step - 1) // 2]
        matrix = (layer.output if step % 2 else layer.down).copy()
        matrix[dimensions] = 0
        layers[(step - 1) // 2] = replace(layer, **{"output" if step % 2 else "down": matrix})
    return replace(network, embedding=embedding, layers=tuple(layers))
