"""What a model is, apart from any word: its size, its dimensions and its circuit."""

from __future__ import annotations

from collections.abc import Collection

from crasp.base.text import counted, shortened
from crasp.display.page.markup import Html, joined, tag
from crasp.models.base import BaseModel
from crasp.network.slots import Slot

MAX_SLOTS = 300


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
    return Html(model.circuit.to_svg() if has_circuit(model) else "")


def has_circuit(model: BaseModel) -> bool:
    return model.is_guided or (model.is_compiled and model.network.is_ordinary)


def numbers(slot: Slot) -> str:
    first, last = slot.dimensions[0], slot.dimensions[-1]
    return str(first) if first == last else f"{first}–{last}"


def name(slot: Slot) -> str:
    return f"{slot.name}, as a mean" if slot.mean else slot.name


def shown_slots(model: BaseModel, wanted: Collection[int], guard: bool = False) -> dict[int, Slot]:
    """By their indices, in the order in which they are written.

    A large model shows only those that are `wanted`, and then as many of the rest as there is room
    for, unless they hold other rows.
    """
    slots = [(k, slot) for k, slot in enumerate(model.slots) if guard or not slot.guard]
    if len(slots) > MAX_SLOTS:
        slots = [(k, slot) for k, slot in slots if k in wanted or not slot.rows]
        slots = sorted(slots, key=lambda item: item[0] not in wanted)[:MAX_SLOTS]
    return dict(sorted(slots, key=lambda item: (item[1].written, item[1].dimension)))


def layout(model: BaseModel) -> Html:
    writers: dict[str, list[Html]] = {}
    named = {number for number, slot in enumerate(model.slots) if slot.rows}
    for slot in sorted(shown_slots(model, named, guard=True).values(), key=lambda slot: slot.guard):
        chip = tag(
            "span",
            tag("small", numbers(slot)),
            name(slot),
            title=shortened(", ".join(slot.labels), 400) or None,
            class_="named" if slot.rows else None,
        )
        writers.setdefault("the guard" if slot.guard else slot.writer, []).append(chip)
    rows = (tag("tr", tag("th", writer), tag("td", *chips)) for writer, chips in writers.items())
    return joined([tag("p", summary(model)), tag("table", *rows, class_="layout")])
