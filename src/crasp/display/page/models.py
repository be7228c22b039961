"""The views of a compiled model: its dimensions, its activations and its attention."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

from crasp.base.arrays import Matrix
from crasp.base.text import counted
from crasp.display.page.markup import MAX_MAP, Html, Line, attention_map, joined, tag
from crasp.models.base import BaseModel
from crasp.network.runtime import Recording
from crasp.network.slots import Slot

MAX_SLOTS = 300
MAX_MAPS = 24


def summary(model: BaseModel) -> str:
    shape, longest = model.network.shape, model.exact_lengths.float32
    return (
        f"{model.network.name} with {counted(shape.layers, 'layer')}, width {shape.width:,} and "
        f"{model.num_parameters:,} parameters, exact to {counted(longest, 'symbol')}"
    )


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
            tag("small", str(slot.dimension)),
            slot.name,
            class_="named" if slot.rows else None,
        )
        writers.setdefault("the guard" if slot.guard else slot.writer, []).append(chip)
    rows = (tag("tr", tag("th", writer), tag("td", *chips)) for writer, chips in writers.items())
    return joined([tag("p", summary(model)), tag("table", *rows, class_="layout")])


class Activity:
    """A model's run on a word. BOS and EOS are left out of the rows, and are in the maps.

    The guard is left out of both, as it does the same in every model.
    """

    def __init__(self, model: BaseModel, tokens: Sequence[Any], symbols: Sequence[str]) -> None:
        slots, network = shown_slots(model), model.network
        labels = ["BOS", *symbols, *["EOS"] * model.vocabulary.closing]
        recording = Recording({slot: (slot.written, slot.dimension) for slot in slots})
        self.maps: list[Html] = []
        attending = {slot.written for slot in model.slots if slot.written % 2 and not slot.guard}

        def observe(step: int, stream: Matrix) -> None:
            recording(step, stream)
            number = step // 2
            if step + 1 in attending and len(labels) <= MAX_MAP:
                found = network.attention_patterns(number, stream)
                for head, weights in islice(found, MAX_MAPS - len(self.maps)):
                    caption = f"layer {number}" + f", head {head}" * (network.shape.heads > 1)
                    self.maps.append(attention_map(caption, labels, weights, offset=1))

        model.observe(tokens, observe)
        self.lines, writer, values = list[Line](), "", recording.values()
        for slot in slots:
            cells = [
                f"{round(x, 2) + 0:.2f}".rstrip("0").rstrip(".")
                for x in values[slot][1 : len(symbols) + 1].tolist()
            ]
            link = {"slot": model.slots.index(slot)}
            heading, writer = slot.writer * (slot.writer != writer), slot.writer
            self.lines.append(Line(f"{slot.dimension}  {slot.name}", cells, link, heading))
