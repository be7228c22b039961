"""The explorer's view of a model: its activations and its attention on each word."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from crasp.base.arrays import Matrix
from crasp.base.errors import RaspError, WordError
from crasp.base.outputs import value_text
from crasp.base.text import shortened, visible
from crasp.display.page import models
from crasp.display.page.markup import MAX_MAP, Html, attention_map, map_list
from crasp.display.page.readings import Readings
from crasp.display.page.views import answer_text
from crasp.models.base import BaseModel
from crasp.models.model import Model
from crasp.network.graph import head_name
from crasp.network.runtime import Recording
from crasp.network.slots import Slot

MAX_MAPS = 24
MAX_CELLS = 300_000  # over all the words, where a prefix of each will do
_FEWEST_POSITIONS = 40
Json = dict[str, Any]


class ModelView:
    """The guard is left out, as it does the same in every model, and so are decoys.

    A guided model has no rows, as its values are only near their codes. `flags` are those
    with which `crasp compile` gives this model.
    """

    def __init__(self, model: BaseModel, flags: str = "") -> None:
        self.model, self._readings = model, Readings(model)
        self._heads = cache(self._readings.heads)
        self._fixed = {"note": models.summary(model), "flags": flags}
        self._fixed["circuit"] = models.circuit(model)

    def scene(self, names: Sequence[str], attending: Collection[str], words: Sequence[Any]) -> Json:
        """For these rows, of which some count or select, and each word's tokens."""
        rows = self._readings.rows
        wanted = {k for name in names if name in rows for k in rows[name].slots}
        slots = models.shown_slots(self.model, wanted) if self.model.is_compiled else {}
        room = max(MAX_CELLS // len(words) // max(len(slots), 1), _FEWEST_POSITIONS)
        return {
            **self._fixed,
            "rows": [self._row(name, name in attending) for name in names],
            "words": [self._word(names, slots, tokens, room) for tokens in words],
        }

    def _row(self, name: str, attends: bool) -> Json:
        numbers, how = self._readings.rows.get(name, ([], ""))
        if numbers and not how:
            slot = self.model.slots[numbers[0]]
            how = slot.place + ", as a mean over BOS and the symbols so far" * slot.mean
        return {
            "slots": numbers,
            "place": visible(how),
            "heads": [head_name(*head) for head in self._heads(name)] if attends else [],
        }

    def _word(self, names: Sequence[str], slots: dict[int, Slot], tokens: Any, room: int) -> Json:
        model, note = self.model, ""
        if model.output.causal and len(tokens) > (most := min(room, model.limits.runtime)):
            tokens, note = tokens[:most], f"Activations are shown up to position {most:,}."
        try:
            values, maps = self._run(slots.values(), tokens)
            read = self._read_lines(names, tokens)
        except (WordError, RaspError) as error:
            return {"lines": [], "maps": "", "note": f"The model cannot read this word: {error}"}
        # C-RASP's position 0 is BOS, and RASP's is the first symbol.
        columns, lines = slice(0, None) if model.output.causal else slice(1, -1), []
        for number, slot in slots.items():
            rows = np.array([values[slot.written, k][columns] for k in slot.dimensions])
            label = f"{models.numbers(slot)}  {models.name(slot)}"
            line = {"slot": number, "cells": _cells(slot, rows), "heading": slot.writer}
            lines.append({**line, "name": visible(label)})
        attention = map_list("The model's attention", maps, len(tokens) + 2)
        return {"lines": lines + read, "maps": attention, "note": note}

    def _run(self, slots: Collection[Slot], tokens: Any) -> tuple[dict[Any, Matrix], list[Html]]:
        model, network, maps = self.model, self.model.network, list[Html]()
        labels = ["BOS", *map(value_text, tokens), *["EOS"] * model.vocabulary.closing]
        places = {(x.written, k): (x.written, k) for x in slots for k in x.dimensions}
        recording, first = Recording(places, model.axes), 0 if model.output.causal else -1
        heads = _shown_heads(model) if len(labels) <= MAX_MAP else {}

        def observe(step: int, stream: Matrix) -> None:
            recording(step, stream)
            if step % 2 == 0 and (shown := heads.get(layer := step // 2)):
                found = (x for x in network.attention_patterns(layer, stream) if x[0] in shown)
                for head, weights in islice(found, MAX_MAPS - len(maps)):
                    caption = f"layer {layer}" + f", head {head}" * (network.shape.heads > 1)
                    link = head_name(layer, head)
                    maps.append(attention_map(caption, labels, weights, first, link))

        model.observe(tokens, observe)
        return recording.values(), maps

    def _read_lines(self, names: Sequence[str], tokens: Any) -> list[Json]:
        """The rows that no one slot shows, as they are read from the slots, and the answers."""
        model, rows, lines = self.model, self._readings.rows, []
        if not model.is_compiled or model.output.generates:
            return []
        if hidden := [(k, x) for k, x in enumerate(names) if x in rows and rows[x].how]:
            cells = model.trace(tokens).cells()
            for number, name in (x for x in hidden if x[1] in cells):
                line = {"row": number, "name": visible(name), "cells": cell_texts(cells[name])}
                lines.append({**line, "heading": "read from those"})
        if isinstance(model, Model):
            later = model.labels(tokens) if model.output.labels else model.run(tokens).tolist()
            answers = list(map(answer_text, [model.answer(""), *later]))
        else:
            answers = list(map(value_text, model.answer(tokens)))
        return [*lines, {"name": "answer", "cells": cell_texts(answers), "heading": "the logits"}]


def cell_texts(cells: Sequence[str], limit: int = 24) -> Sequence[str]:
    """Short enough for a table, and with nothing hidden."""
    texts = {text: shortened(text, limit) for text in set(cells)}
    same = all(text == shown for text, shown in texts.items())
    return cells if same else list(map(texts.__getitem__, cells))


def _shown_heads(model: BaseModel) -> dict[int, list[int]]:
    """For each layer."""
    shape = model.network.shape
    layers, heads = range(shape.layers), list(range(shape.heads))
    if models.has_circuit(model):
        nodes = model.circuit.computes
        return {layer: [k for k in heads if head_name(layer, k) in nodes] for layer in layers}
    steps = {slot.written for slot in model.slots if not slot.guard}
    return {layer: heads for layer in layers if 2 * layer + 1 in steps or not model.is_compiled}


def _cells(slot: Slot, rows: Matrix) -> list[str]:
    """A category shows the label of its largest dimension, with its value unless that is 1."""
    values = np.round(rows.max(axis=0).astype(float) / slot.unit, 2).tolist()
    texts = {x: f"{x + 0:.2f}".rstrip("0").rstrip(".") for x in set(values)}
    numbers = list(map(texts.__getitem__, values))
    if not slot.labels:
        return numbers
    labels = (shortened(slot.labels[k], 16) for k in rows.argmax(axis=0).tolist())
    return [
        {"0": "–", "1": label}.get(number, f"{number}·{label}")
        for number, label in zip(numbers, labels, strict=True)
    ]
