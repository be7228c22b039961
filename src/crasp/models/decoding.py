"""What a RASP model's tokens and dimensions stand for, in a form that can be saved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np

from crasp.base.alphabet import Alphabet
from crasp.base.arrays import Matrix
from crasp.base.outputs import Value, ValueOutput
from crasp.network.vocabulary import Vocabulary
from crasp.rasp.scalars import plain


@dataclass(frozen=True)
class Readout:
    """A value in the stream: the slot `top` over the slot `bottom`, or an index into `table`.

    A part is a slot's index and a number to add. Without a slot, it is that number.
    """

    top: tuple[int | None, int]
    bottom: tuple[int | None, int] = (None, 1)
    table: tuple[Value, ...] | None = None
    inexact: bool = False
    default: Value = None  # where the bottom is 0

    @property
    def slots(self) -> list[int]:
        return [slot for slot, _ in (self.top, self.bottom) if slot is not None]

    def renumbered(self, numbers: Mapping[int, int]) -> Readout:
        top, bottom = ((x if x is None else numbers[x], k) for x, k in (self.top, self.bottom))
        return replace(self, top=top, bottom=bottom)

    def pairs(self, seen: Mapping[int, Matrix], length: int) -> Iterator[tuple[int, int]]:
        """The top and the bottom at each position, given the slots' activations."""
        tops, bottoms = (
            [offset] * length if k is None else (np.rint(seen[k]).astype(int) + offset).tolist()
            for k, offset in (self.top, self.bottom)
        )
        return zip(tops, bottoms, strict=True)

    def value(self, top: int, bottom: int) -> Value:
        if not bottom:
            return self.default
        if self.table is not None:
            return self.table[top]
        return top / bottom if self.inexact else plain(Fraction(top, bottom))


class OutputDecoding(ValueOutput):
    """With a readout for each row of the trace. A fault is a slot and the expression it is for."""

    rows: dict[str, Readout]
    faults: tuple[tuple[int, str], ...]

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(Alphabet(tuple(map(str, self.alphabet)), True), self)

    @property
    def slots_needed(self) -> int:
        read = [slot for row in self.rows.values() for slot in row.slots]
        return max([0, *read, *(slot for slot, _ in self.faults)]) + 1

    def to_dict(self) -> dict[str, Any]:
        rows = {
            name: {**vars(row), "table": _saved_all(row.table), "default": _saved(row.default)}
            for name, row in self.rows.items()
        }
        return {
            "alphabet": _saved_all(self.alphabet),
            "outputs": _saved_all(self.values),
            "tolerance": self.tolerance,
            "rows": rows,
            "faults": self.faults,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        def part(slot: int | None, offset: int) -> tuple[int | None, int]:
            return None if slot is None else int(slot), int(offset)

        decoding = cls(
            tuple(_loaded(saved["alphabet"])), _loaded(saved["outputs"]), float(saved["tolerance"])
        )
        decoding.rows = {
            name: Readout(
                part(*row["top"]),
                part(*row["bottom"]),
                _loaded(row["table"]),
                bool(row["inexact"]),
                _loaded(row["default"]),
            )
            for name, row in saved["rows"].items()
        }
        decoding.faults = tuple((int(slot), str(place)) for slot, place in saved["faults"])
        return decoding


def can_be_saved(value: Value) -> bool:
    if isinstance(value, tuple):
        return all(map(can_be_saved, value))
    if isinstance(value, str):
        return not any("\ud800" <= character <= "\udfff" for character in value)
    return value is None or type(value) in (bool, int, float, Fraction)


def _saved_all(values: Sequence[Value] | None) -> list[Any] | None:
    return None if values is None else list(map(_saved, values))


def _saved(value: Value) -> Any:
    if isinstance(value, tuple):
        return _saved_all(value)
    if isinstance(value, float | Fraction):
        return {type(value).__name__: str(value)}
    return value if can_be_saved(value) else ascii(value)


def _loaded(saved: Any) -> Value:
    if isinstance(saved, dict):
        return float(saved["float"]) if "float" in saved else Fraction(saved["Fraction"])
    return tuple(map(_loaded, saved)) if isinstance(saved, list) else saved
