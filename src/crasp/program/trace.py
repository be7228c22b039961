"""The value of every definition at every position of a word."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from crasp.base.alphabet import Alphabet, Word
from crasp.base.errors import UnknownName
from crasp.language.names import plain_name

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from crasp.network.slots import Slot


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Mapping[str, "NDArray[Any]"]):
    """Maps each symbol test and each definition to an array with one value a position.

    Booleans have dtype bool. Counts have int64, or object if a value does not fit in that.
    In a model's trace, `locations` gives the slot of each row that was read from the activations.
    """

    word: Word
    encoding: Alphabet
    rows: Mapping[str, NDArray[Any]]
    accepted: bool
    locations: Mapping[str, Slot] = field(default_factory=dict)

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        return tuple(self.encoding.split(self.word))

    def __getitem__(self, name: str) -> NDArray[Any]:
        row = self._find(name)
        if row is None:
            raise UnknownName("the trace has no row", name, self.rows)
        return row

    def __contains__(self, name: object) -> bool:
        return self._find(name) is not None

    def _find(self, name: object) -> NDArray[Any] | None:
        text = str(name)
        return self.rows[text] if text in self.rows else self.rows.get(plain_name(text))

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.to_dict() == other.to_dict()

    def cells(self, end: int | None = None) -> dict[str, list[str]]:
        """The values up to this position, as text."""
        rows = {name: row[:end] for name, row in self.rows.items()}
        return {
            name: ["FT"[v] for v in row.tolist()]
            if row.dtype == bool
            else [*map(str, row.tolist())]
            for name, row in rows.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The trace as plain lists, ready for JSON."""
        rows = {name: row.tolist() for name, row in self.rows.items()}
        return {"symbols": list(self.symbols), "rows": rows, "accepted": self.accepted}

    def format(self, style: str = "table") -> str:
        """The trace as a `table`, or in `markdown`, `latex` or `json`."""
        from crasp.display.tables import format_trace

        return format_trace(self, style)

    def _repr_html_(self) -> str:
        from crasp.display import notebook

        return notebook.trace(self)

    def __repr__(self) -> str:
        return self.format()
