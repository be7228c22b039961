"""Where the graft's values are in the grafted model, and which of its parts read which."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crasp.base.graphs import reachable
from crasp.grafting.blocks import Blocks
from crasp.network.graph import INPUT, LOGITS, CircuitGraph, head_name, mlp_name
from crasp.network.slots import Slot


class _Write(NamedTuple):
    step: int
    node: str
    read: list[int]


def described(
    blocks: Blocks, group: int, start: int, width: int, unit: float
) -> tuple[list[Slot], CircuitGraph]:
    """`group` heads share their keys, and the added dimensions begin at `start`."""
    writes = defaultdict[int, list[_Write]](list)
    for dimension in np.flatnonzero(blocks.embedding.any(axis=0)).tolist():
        writes[dimension].append(_Write(0, INPUT, []))
    for dimension, write in _writes(blocks, group):
        writes[dimension].append(write)
    names = {k: slot.name for slot in blocks.slots for k in slot.dimensions}
    used = reachable(blocks.bans, lambda k: (x for write in writes[k] for x in write.read))
    computes: dict[str, dict[str, None]] = defaultdict(dict, {INPUT: {}})
    carries: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    parts = [(write, names[k]) for k in used for write in writes[k]]
    last = _Write(2 * len(blocks.blocks) + 1, LOGITS, blocks.bans), ""
    for write, name in [*sorted(parts), last]:
        computes[write.node] |= {name: None} if name else {}
        for k in write.read:
            for earlier in (x for x in writes[k] if x.step < write.step and (k or x.step)):
                carries[earlier.node, write.node][names[k]] = None
    slots = [
        replace(
            slot,
            dimension=start + slot.dimension,
            written=max((x.step for k in slot.dimensions for x in writes[k]), default=0),
            guard=slot.dimension not in used,
            causal=True,
            unit=unit,
            axes=width,
        )
        for slot in blocks.slots
    ]
    nodes, edges = ({key: tuple(x) for key, x in found.items()} for found in (computes, carries))
    return slots, CircuitGraph(nodes, edges)  # type: ignore[arg-type]


def _writes(blocks: Blocks, group: int) -> Iterator[tuple[int, _Write]]:
    for layer, block in enumerate(blocks.blocks):
        parts = [
            (1, head_name(layer, number * group), written, [read, *(head.scores or ())[1:]])
            for number, head in enumerate(block.heads)
            for read, written in head.channels
        ]
        parts += [(2, mlp_name(layer), x.written, [x.gate, x.up]) for x in block.neurons]
        for step, node, written, rows in parts:
            read = np.flatnonzero(np.vstack(rows).any(axis=0)).tolist()
            for dimension in np.flatnonzero(written).tolist():
                yield dimension, _Write(2 * layer + step, node, read)
