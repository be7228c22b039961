"""What running a RASP expression gives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from crasp.base.errors import RaspError
from crasp.base.outputs import Value, json_values, value_text
from crasp.network.slots import Slot
from crasp.program.trace import BaseTrace
from crasp.rasp.evaluation import evaluate
from crasp.rasp.plan import Fault, Plan

MAX_MATRIX = 5000  # tokens, for a selector that is written out


class Seq(Sequence[Value]):
    """A value for each position. It equals a list of the same values."""

    def __init__(self, values: Any, origin: tuple[Plan, Sequence[Value]] | None = None) -> None:
        self._values, self._origin = values, origin

    @cached_property
    def val(self) -> list[Value]:
        values = self._values
        return values if isinstance(values, list) else values.tolist()

    def toseq(self) -> list[Value]:
        return self.val

    tolist = toseq

    def __iter__(self) -> Iterator[Value]:
        return iter(self.val)

    def __getitem__(self, index: Any) -> Value:
        return self.val[index]

    def __len__(self) -> int:
        return len(self.val)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Seq | list | tuple) and self.val == list(other)

    def __repr__(self) -> str:
        return repr(self.val)

    def trace(self) -> RaspTrace | None:
        """The named sequences that it came from, unless it is a model's or a row of a trace."""
        return self._origin and RaspTrace.of(*self._origin)

    def _repr_html_(self) -> str | None:
        from crasp.display import notebook

        return self._origin and notebook.sequence(*self._origin)

    def __reduce__(self) -> tuple[type[Seq], tuple[list[Value]]]:
        return Seq, (self.val,)


class Sel(Seq):
    """A row for each query, which says of each key whether it is selected."""

    def __init__(self, plan: Plan, tokens: Sequence[Value]) -> None:
        self.tokens, size = tokens, len(tokens)
        if size > MAX_MATRIX:
            raise RaspError(
                f"a selector is written out for at most {MAX_MATRIX:,} tokens; "
                "selector_width and .value take any number"
            )
        selection = evaluate(plan, tokens)[-1]
        if isinstance(selection, list):
            super().__init__([[bool(row >> k & 1) for k in range(size)] for row in selection])
            return
        from crasp.rasp.evaluation.runs import matrix
        from crasp.rasp.evaluation.slices import slices

        try:
            super().__init__(matrix(slices(selection, size), size, size))
        except Fault as fault:
            raise plan.error(len(plan.steps) - 1, fault) from fault.cause

    def _repr_html_(self) -> str:
        from crasp.display import notebook

        return notebook.selection(self)

    def __repr__(self) -> str:
        from crasp.display.tables import format_grid

        symbols = list(map(value_text, self.tokens))
        rows = [(label, ["·■"[x] for x in row]) for label, row in zip(symbols, self, strict=True)]
        return format_grid("query \\ key", symbols, rows)


@dataclass(eq=False, repr=False)
class RaspTrace(BaseTrace[Seq]):
    """Maps each named sequence, and last the output, to its values."""

    first = 0
    tokens: Sequence[Value]
    rows: Mapping[str, Seq]
    locations: Mapping[str, Slot] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, tokens: Sequence[Value]) -> RaspTrace:
        values = evaluate(plan, tokens, set(plan.rows.values()))
        return cls(tokens, {name: Seq(values[index]) for name, index in plan.rows.items()})

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(map(value_text, self.tokens))

    def cells(self, end: int | None = None) -> dict[str, list[str]]:
        return {name: list(map(value_text, row[:end])) for name, row in self.rows.items()}

    def to_dict(self) -> dict[str, Any]:
        rows = {name: json_values(row) for name, row in self.rows.items()}
        return {"symbols": json_values(self.tokens), "rows": rows}
