"""The names of the residual stream's dimensions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Slot:
    """A named value's stay in one dimension, from the step that writes it until it is erased.

    Step 0 is the embedding. Layer l has its attention at step 2l + 1 and its MLP at step 2l + 2.
    A slot that is not `causal` is a copy for reading: changing it cannot change the output.
    """

    name: str
    dimension: int
    written: int
    erased: int | None
    rows: tuple[str, ...] = ()  # the definitions and symbol tests whose value this is
    guard: bool = False  # whether it is only there to decide on <error>
    causal: bool = True

    @property
    def place(self) -> str:
        return f"dimension {self.dimension}, from {self.writer}" + (
            "" if self.causal else ", a copy that no later layer reads"
        )

    @property
    def writer(self) -> str:
        if not self.written:
            return "the embedding"
        return f"layer {(self.written - 1) // 2} {'attention' if self.written % 2 else 'MLP'}"

    def holds_after(self, step: int) -> bool:
        return self.written <= step and (self.erased is None or step < self.erased)


def dimension_names(slots: Iterable[Slot], width: int) -> tuple[str, ...]:
    """One name for each dimension: what it holds, in order."""
    names: list[list[str]] = [[] for _ in range(width)]
    for slot in slots:
        names[slot.dimension].append(slot.name)
    return tuple(" / ".join(held) or f"unused {index}" for index, held in enumerate(names))
