"""The views of a compiled model: its dimensions, its activations and its attention."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from crasp.base.arrays import Matrix
from crasp.base.text import counted, shortened
from crasp.display.page.markup import MAX_MAP, Html, Line, attention_map, joined, tag
from crasp.models.base import BaseModel
from crasp.network.graph import head_name
from crasp.network.runtime import Recording
from crasp.network.slots import Slot

MAX_SLOTS = 300
MAX_MAPS = 24


def summary(model: BaseModel) -> str:
    shape = model.network.shape
    size = (
        f"{model.network.name} with {counted(shape.layers, 'layer')}, width {shape.width:,} and "
        f"{model.num_parameters:,} parameters"
    )
    if not model.is_compiled:
        return f"{size}. It {model.standing}, and may not compute its program."
    hidden = ". It is dense: each number is that of a hidden direction, and not of a coordinate."
    exact = f"exact to {counted(model.exact_lengths.float32, 'symbol')}"
    return f"{size}, {exact}" + hidden * (model.axes is not None)


def circuit(model: BaseModel) -> Html:
    return Html(model.circuit.to_svg() if _has_circuit(model) else "")


def _has_circuit(model: BaseModel) -> bool:
    return model.is_guided or (model.is_compiled and model.network.is_ordinary)


def _numbers(slot: Slot) -> str:
    first, last = slot.dimensions[0], slot.dimensions[-1]
    return str(first) if first == last else f"{first}–{last}"


def _name(slot: Slot) -> str:
    return f"{slot.name}, as a mean" if slot.mean else slot.name


def shown_slots(model: BaseModel, guard: bool = False) -> list[Slot]:
    """In the order in which they are written. A large model shows those with names first."""
    slots = [slot for slot in model.slots if guard or not slot.guard]
    slots = sorted(slots, key=lambda slot: not slot.rows)[:MAX_SLOTS]
    return sorted(slots, key=lambda slot: (slot.written, slot.dimension))


def layout(model: BaseModel) -> Html:
    writers: dict[str, list[Html]] = {}
    for slot in sorted(shown_slots(model, guard=True), key=lambda slot: slot.guard):
        chip = tag(
            "span",
            tag("small", _numbers(slot)),
            _name(slot),
            title=shortened(", ".join(slot.labels), 400) or None,
            class_="named" if slot.rows else None,
        )
        writers.setdefault("the guard" if slot.guard else slot.writer, []).append(chip)
    rows = (tag("tr", tag("th", writer), tag("td", *chips)) for writer, chips in writers.items())
    return joined([tag("p", summary(model)), tag("table", *rows, class_="layout")])


class Activity:
    """A model's run on a word. BOS and EOS are left out of the rows, and are in the maps.

    The guard is left out of both, as it does the same in every model, and so are decoys. A
    guided model has no rows, as its values are only near their codes.
    """

    def __init__(self, model: BaseModel, tokens: Sequence[Any], symbols: Sequence[str]) -> None:
        slots, network = [] if model.is_guided else shown_slots(model), model.network
        labels = ["BOS", *symbols, *["EOS"] * model.vocabulary.closing]
        places = {(x.written, k): (x.written, k) for x in slots for k in x.dimensions}
        recording = Recording(places, model.axes)
        self.maps: list[Html] = []
        heads = _shown_heads(model) if len(labels) <= MAX_MAP else {}

        def observe(step: int, stream: Matrix) -> None:
            recording(step, stream)
            if step % 2 == 0 and (shown := heads.get(number := step // 2)):
                found = (x for x in network.attention_patterns(number, stream) if x[0] in shown)
                for head, weights in islice(found, MAX_MAPS - len(self.maps)):
                    caption = f"layer {number}" + f", head {head}" * (network.shape.heads > 1)
                    self.maps.append(attention_map(caption, labels, weights, offset=1))

        model.observe(tokens, observe)
        self.lines, writer, values = list[Line](), "", recording.values()
        for slot in slots:
            rows = np.array([values[slot.written, k] for k in slot.dimensions])
            cells = _cells(slot, rows[:, 1 : len(symbols) + 1])
            link = {"slot": model.slots.index(slot)}
            heading, writer = slot.writer * (slot.writer != writer), slot.writer
            self.lines.append(Line(f"{_numbers(slot)}  {_name(slot)}", cells, link, heading))


def _shown_heads(model: BaseModel) -> dict[int, list[int]]:
    """For each layer."""
    shape = model.network.shape
    layers, heads = range(shape.layers), list(range(shape.heads))
    if _has_circuit(model):
        nodes = model.circuit.computes
        return {layer: [k for k in heads if head_name(layer, k) in nodes] for layer in layers}
    steps = {slot.written for slot in model.slots if not slot.guard}
    return {layer: heads for layer in layers if 2 * layer + 1 in steps or not model.is_compiled}


def _cells(slot: Slot, rows: Matrix) -> list[str]:
    """A category shows the label of its largest dimension, with its value unless that is 1."""
    rows = rows / np.float32(slot.unit)
    numbers = [f"{round(x, 2) + 0:.2f}".rstrip("0").rstrip(".") for x in rows.max(axis=0).tolist()]
    if not slot.labels:
        return numbers
    return [
        {"0": "–", "1": label}.get(number, f"{number}·{label}")
        for number, label in zip(
            numbers, (slot.labels[k] for k in rows.argmax(axis=0)), strict=True
        )
    ]
