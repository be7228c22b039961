"""What a RASP model's tokens and dimensions stand for, in a form that can be saved."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import starmap
from typing import Any, Self

import numpy as np

from crasp.base.alphabet import Alphabet, Codes
from crasp.base.arrays import Flags, Matrix, Reals
from crasp.base.outputs import Value, ValueOutput
from crasp.network.runtime import Observer, Recording
from crasp.network.slots import Slot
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


class Decoding(ValueOutput):
    """How a RASP model's values are read. The streams that it is given have the program's axes."""

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(Alphabet(tuple(map(str, self.alphabet)), True), self)

    @abstractmethod
    def fits(self, slots: Sequence[Mapping[str, Any]]) -> bool:
        """Whether these saved slots have all that it reads."""

    @abstractmethod
    def numbers(self, logits: Reals) -> list[Value]:
        """The output, from the logits of `<top>`, `<bottom>` and `<one>` at each position."""

    @abstractmethod
    def faulty(self, stream: Matrix, slots: Sequence[Slot]) -> Iterator[tuple[Flags, str]]:
        """Each expression that can lack a value, and the tokens at which it does."""

    @abstractmethod
    def traced(
        self, run: Callable[[Observer | None], Matrix], codes: Codes, slots: Sequence[Slot]
    ) -> dict[str, list[Value]]:
        """The rows of a word's trace. `run` gives the last stream."""

    def to_dict(self) -> dict[str, Any]:
        values = {"alphabet": saved_all(self.alphabet), "outputs": saved_all(self.values)}
        return {**values, "tolerance": float(self.tolerance)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(
            tuple(loaded(saved["alphabet"])), loaded(saved["outputs"]), float(saved["tolerance"])
        )


class IntegerDecoding(Decoding):
    """OLMo 2's, with a readout for each row. A fault is a slot and the expression it is for."""

    rows: dict[str, Readout]
    faults: tuple[tuple[int, str], ...]

    def fits(self, slots: Sequence[Mapping[str, Any]]) -> bool:
        read = [slot for row in self.rows.values() for slot in row.slots]
        return max([0, *read, *(slot for slot, _ in self.faults)]) < len(slots)

    def numbers(self, logits: Reals) -> list[Value]:
        pairs = np.rint(logits[:, :2] / logits[:, 2:]).astype(int).tolist()
        *_, output = self.rows.values()
        return list(starmap(replace(output, table=None, inexact=bool(self.tolerance)).value, pairs))

    def faulty(self, stream: Matrix, slots: Sequence[Slot]) -> Iterator[tuple[Flags, str]]:
        return ((stream[slots[slot].dimension] > 0.5, place) for slot, place in self.faults)

    def traced(
        self, run: Callable[[Observer | None], Matrix], codes: Codes, slots: Sequence[Slot]
    ) -> dict[str, list[Value]]:
        read = {k: slots[k] for readout in self.rows.values() for k in readout.slots}
        run(recording := Recording({k: (x.written, x.dimension) for k, x in read.items()}))
        seen = {k: row[1:-1] for k, row in recording.values().items()}
        return {
            name: [*starmap(x.value, x.pairs(seen, len(codes)))] for name, x in self.rows.items()
        }

    def to_dict(self) -> dict[str, Any]:
        rows = {
            name: {**vars(row), "table": saved_all(row.table), "default": saved_value(row.default)}
            for name, row in self.rows.items()
        }
        return {**super().to_dict(), "rows": rows, "faults": self.faults}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        def part(slot: int | None, offset: int) -> tuple[int | None, int]:
            return None if slot is None else int(slot), int(offset)

        decoding = super().from_dict(saved)
        decoding.rows = {
            name: Readout(
                part(*row["top"]),
                part(*row["bottom"]),
                loaded(row["table"]),
                bool(row["inexact"]),
                loaded(row["default"]),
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


def saved_all(values: Sequence[Value] | None) -> list[Any] | None:
    return None if values is None else list(map(saved_value, values))


def saved_value(value: Value) -> Any:
    if isinstance(value, tuple):
        return saved_all(value)
    if isinstance(value, float | Fraction):
        return {type(value).__name__: str(value)}
    return value if can_be_saved(value) else ascii(value)


def loaded(saved: Any) -> Value:
    if isinstance(saved, dict):
        return float(saved["float"]) if "float" in saved else Fraction(saved["Fraction"])
    return tuple(map(loaded, saved)) if isinstance(saved, list) else saved
