"""What a RASP model's tokens and dimensions stand for, in a form that can be saved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import Any, ClassVar, Self

from crasp.base.alphabet import Alphabet, symbol_fault
from crasp.network.vocabulary import ERROR, Vocabulary
from crasp.rasp.scalars import plain

Value = Any
NUMERIC = ("<top>", "<bottom>", "<one>")


@dataclass(frozen=True)
class RaspVocabulary(Vocabulary):
    """`<error>` is first, so that it is also the top token of logits that are not numbers.

    Then come the symbols, the special tokens, and the outputs that are not symbols.
    """

    outputs: tuple[str, ...]
    first: ClassVar[int] = 1
    closing: ClassVar[int] = 1

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        symbols = self.alphabet.symbols
        specials = self._special_tokens([*symbols, *self.outputs])
        return tuple(dict.fromkeys([ERROR, *symbols, *specials, *self.outputs]))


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

    def value(self, top: int, bottom: int) -> Value:
        if not bottom:
            return self.default
        if self.table is not None:
            return self.table[top]
        return top / bottom if self.inexact else plain(Fraction(top, bottom))


@dataclass(frozen=True)
class OutputDecoding:
    """Without `outputs`, the output is a number. A fault is a slot and its expression."""

    alphabet: tuple[Value, ...]
    outputs: tuple[Value, ...] | None
    tolerance: float
    rows: dict[str, Readout]
    faults: tuple[tuple[int, str], ...]

    @cached_property
    def vocabulary(self) -> RaspVocabulary:
        return RaspVocabulary(
            Alphabet(tuple(map(str, self.alphabet)), True), False, self.output_tokens
        )

    @cached_property
    def output_tokens(self) -> tuple[str, ...]:
        """A value's token is its text. One that would be taken for another has marks around it."""
        if self.outputs is None:
            return NUMERIC
        owners: dict[str, Value] = {ERROR: object(), **{str(x): x for x in self.alphabet}}
        tokens = []
        for value in self.outputs:
            if (text := str(value)) not in owners and symbol_fault(text):
                text = "".join(c if not symbol_fault(c) else f"<U+{ord(c):04X}>" for c in text)
            candidates = ("‹" * marks + text + "›" * marks for marks in count(int(not text)))
            tokens.append(next(x for x in candidates if _same(owners.setdefault(x, value), value)))
        return tuple(tokens)

    @property
    def slots_needed(self) -> int:
        parts = [part[0] for row in self.rows.values() for part in (row.top, row.bottom)]
        return (
            max((slot or 0 for slot in [*parts, *(slot for slot, _ in self.faults)]), default=0) + 1
        )

    def to_dict(self) -> dict[str, Any]:
        rows = {
            name: {**vars(row), "table": _saved_all(row.table), "default": _saved(row.default)}
            for name, row in self.rows.items()
        }
        return {
            "alphabet": _saved_all(self.alphabet),
            "outputs": _saved_all(self.outputs),
            "tolerance": self.tolerance,
            "rows": rows,
            "faults": self.faults,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        def part(slot: int | None, offset: int) -> tuple[int | None, int]:
            return None if slot is None else int(slot), int(offset)

        rows = {
            name: Readout(
                part(*row["top"]),
                part(*row["bottom"]),
                _loaded(row["table"]),
                bool(row["inexact"]),
                _loaded(row["default"]),
            )
            for name, row in saved["rows"].items()
        }
        faults = tuple((int(slot), str(place)) for slot, place in saved["faults"])
        alphabet, outputs = tuple(_loaded(saved["alphabet"])), _loaded(saved["outputs"])
        return cls(alphabet, outputs, float(saved["tolerance"]), rows, faults)


def can_be_saved(value: Value) -> bool:
    if isinstance(value, tuple):
        return all(map(can_be_saved, value))
    if isinstance(value, str):
        return not any("\ud800" <= character <= "\udfff" for character in value)
    return value is None or type(value) in (bool, int, float, Fraction)


def _same(first: Value, second: Value) -> bool:
    return first is second or (type(first) is type(second) and first == second)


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
