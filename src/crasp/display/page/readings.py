"""Where a model holds each row of a trace: its slots, how they are read, and its heads."""

from __future__ import annotations

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from crasp.base.graphs import reachable
from crasp.base.outputs import value_text
from crasp.base.text import shortened
from crasp.models.base import BaseModel
from crasp.models.decoding import IntegerDecoding, Readout
from crasp.models.lookups import FeatureDecoding, Lookup, Quotient

# What every RASP model works out for itself, whichever row needs it
_COMMON = ("position", "indices", "length", "in the word", "index bit")


class Reading(NamedTuple):
    """Indices into the model's slots. Unless a slot is the value itself, `how` explains."""

    slots: list[int]
    how: str = ""


class Readings:
    def __init__(self, model: BaseModel) -> None:
        self._model, self._slots = model, model.slots
        self._read = cache(self._read_by)
        self._holders: dict[int, list[int]] = {}  # of each dimension, in the order of writing
        for number, slot in sorted(enumerate(self._slots), key=lambda item: item[1].written):
            for dimension in slot.dimensions:
                self._holders.setdefault(dimension, []).append(number)
        self.rows = {row: Reading([k]) for k, x in enumerate(self._slots) for row in x.rows}
        if model.is_compiled and isinstance(model.output, IntegerDecoding):
            self.rows = {name: self._integers(x) for name, x in model.output.rows.items()}
        if model.is_compiled and isinstance(model.output, FeatureDecoding):
            self.rows |= {name: self._features(name, x) for name, x in model.output.rows.items()}

    def _integers(self, row: Readout) -> Reading:
        def part(slot: int | None, offset: int) -> str:
            if slot is None:
                return str(offset)
            name = f"dimension {self._slots[slot].dimension}"
            return f"({name} {'+' if offset > 0 else '−'} {abs(offset)})" if offset else name

        how = part(*row.top) + f" ÷ {part(*row.bottom)}" * (row.bottom != (None, 1))
        if row.table is not None and list(map(repr, row.table)) != ["False", "True"]:
            entries = (f"{k} is {value_text(x)}" for k, x in enumerate(row.table[:100]))
            return Reading(row.slots, f"{how}, where {shortened(', '.join(entries), 300)}")
        plain = row.top[0] is not None and not row.top[1] and row.bottom == (None, 1)
        return Reading(row.slots, "" if plain else how)

    def _features(self, name: str, row: Lookup | Quotient) -> Reading:
        def slots(*forms: tuple[tuple[int, float], ...]) -> list[int]:
            return list(dict.fromkeys(self._holders[k][-1] for terms in forms for k, _ in terms))

        def names(numbers: list[int]) -> str:
            return " and ".join(self._slots[k].name for k in numbers)

        own = self.rows[name].slots if name in self.rows else []
        if isinstance(row, Quotient):
            read = slots(row.top, row.bottom)
            how = f"a sum of {names(slots(row.top))} ÷ one of {names(slots(row.bottom))}"
        else:
            read = slots(*(terms for gauge in row.gauges for terms in gauge.forms))
            how = f"a table of {names(read) or 'the token'}"
        is_plain = read == own and len(own) == 1 and self._slots[own[0]].labels
        return Reading(list(dict.fromkeys([*own, *read])), "" if is_plain else how)

    def heads(self, name: str) -> list[tuple[int, int]]:
        """The layer and number of each head that a row comes from with no other row between."""
        if not self._model.is_compiled or name not in self.rows:
            return []
        own, slots = self.rows[name].slots, self._slots
        others = self._shared.difference(own)
        found = reachable(own, lambda k: [x for x in self._read(k) if x not in others])
        heads = {
            (slot.written // 2, head)
            for slot in map(slots.__getitem__, found)
            if slot.written % 2
            for head in self._model.network.writing_heads(slot.written // 2, [*slot.dimensions])
        }
        return sorted(heads)

    @cached_property
    def _shared(self) -> set[int]:
        named = {k for reading in self.rows.values() for k in reading.slots}
        common = self._model.language == "RASP"
        return named | {
            k
            for k, x in enumerate(self._slots)
            if x.guard or (common and x.name.startswith(_COMMON))
        }

    def _read_by(self, number: int) -> list[int]:
        """The slots from which an MLP writes this one."""
        slot = self._slots[number]
        if slot.written % 2 or not slot.written:
            return []
        read = np.flatnonzero(self._model.network.sources(slot.written, [*slot.dimensions]))
        held = (k for dimension in read.tolist() for k in self._holders.get(dimension, ()))
        return [k for k in held if self._slots[k].holds_after(slot.written - 1)]
