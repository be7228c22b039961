"""Traces: the value of every definition at every position of a word."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from crasp.base.alphabet import Alphabet, Word
from crasp.base.errors import UnknownName
from crasp.base.outputs import label_text
from crasp.language.names import OUTPUT, plain_name

if TYPE_CHECKING:
    from crasp.base.arrays import Array
    from crasp.network.slots import Slot

R = TypeVar("R")


def known_row(name: str, rows: Collection[str]) -> str:
    if name not in rows:
        raise UnknownName("the trace has no row", name, rows)
    return name


def row_name(name: str, rows: Collection[str]) -> str:
    """A C-RASP row's name as the trace spells it."""
    return name if name in rows else known_row(plain_name(name), rows)


class BaseTrace(Mapping[str, R]):
    """Maps each name to its row of values, in either language.

    In a model's trace, `locations` gives the slot of each row that was read from the activations.
    """

    first: ClassVar[int]  # the number that the first position goes by
    rows: Mapping[str, R]
    locations: Mapping[str, Slot]
    families: Sequence[tuple[str, Sequence[str]]] = ()  # the head and the rows of each

    @property
    @abstractmethod
    def symbols(self) -> tuple[str, ...]:
        """The input, as text."""

    @property
    def verdict(self) -> str | None:
        """Accept, reject or the last label, in a language that has such."""
        return None

    @abstractmethod
    def cells(self, end: int | None = None) -> dict[str, list[str]]:
        """The values up to this position, as text."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The trace as plain lists, ready for JSON."""

    def format(self, style: str = "table", columns: int | None = None) -> str:
        """As a `table`, continued below past so many columns, or `markdown`, `latex` or `json`."""
        from crasp.display.tables import format_trace

        return format_trace(self, style, columns)

    def __getitem__(self, name: str) -> R:
        return self.rows[known_row(name, self.rows)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def _repr_html_(self) -> str:
        from crasp.display import notebook

        return notebook.trace(self)

    def __repr__(self) -> str:
        return self.format()


@dataclass(frozen=True, eq=False, repr=False)
class Trace(BaseTrace["Array"]):
    """Maps each symbol test and each definition to an array with one value a position.

    Booleans have dtype bool. Counts have int64, or object if a value does not fit in that.
    Labels are in the row OUTPUT. Then the last of them is `label`, and `accepted` is None.
    """

    first = 1
    word: Word
    encoding: Alphabet
    rows: Mapping[str, Array]
    accepted: bool | None
    locations: Mapping[str, Slot] = field(default_factory=dict)
    families: Sequence[tuple[str, Sequence[str]]] = ()
    label: str | None = None

    def with_labels(self, labels: Sequence[str | None], last: str | None) -> Trace:
        import numpy as np

        return replace(self, rows={**self.rows, OUTPUT: np.array(labels, object)}, label=last)

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        return tuple(self.encoding.split(self.word))

    @property
    def verdict(self) -> str:
        if self.accepted is None:
            return f"label {label_text(self.label)}"
        return "accept" if self.accepted else "reject"

    def __getitem__(self, name: str) -> Array:
        return self.rows[row_name(str(name), self.rows)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.to_dict() == other.to_dict()

    def cells(self, end: int | None = None) -> dict[str, list[str]]:
        def text(value: int | str | None) -> str:
            return "-" if value is None else str(value)

        return {
            name: list(map("FT".__getitem__ if row.dtype == bool else text, row[:end].tolist()))
            for name, row in self.rows.items()
        }

    def to_dict(self) -> dict[str, Any]:
        rows = {name: row.tolist() for name, row in self.rows.items()}
        result = {"label": self.label} if self.accepted is None else {"accepted": self.accepted}
        return {"symbols": list(self.symbols), "rows": rows, **result}
