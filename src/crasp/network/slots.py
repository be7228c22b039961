"""The names of the residual stream's dimensions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crasp.base.arrays import Matrix


@dataclass(frozen=True)
class Slot:
    """A named value's stay in the stream, from the step that writes it until it is erased.

    Step 0 is the embedding. Layer l has its attention at step 2l + 1 and its MLP at step 2l + 2.
    A slot that is not `causal` is a copy for reading: changing it cannot change the output.
    A category has a dimension for each of its `labels`, from `dimension` on.
    """

    name: str
    dimension: int
    written: int
    erased: int | None
    rows: tuple[str, ...] = ()  # the definitions and symbol tests whose value this is
    guard: bool = False  # whether it is only there to decide on <error>
    causal: bool = True
    labels: tuple[str, ...] = ()
    mean: bool = False  # whether it holds a count divided by the number of tokens so far
    unit: float = 1  # what stands in the stream for 1
    # The model's width or, if the program is hidden, a column for each of its dimensions
    axes: int | Matrix = field(default=0, compare=False, repr=False)

    @property
    def dimensions(self) -> range:
        return range(self.dimension, self.dimension + (len(self.labels) or 1))

    @property
    def basis(self) -> Matrix:
        """Its subspace of the residual stream, as orthonormal columns."""
        import numpy as np

        if isinstance(self.axes, int):
            return np.eye(self.axes, len(self.dimensions), -self.dimension, np.float32)
        return self.axes[:, self.dimensions]

    @property
    def place(self) -> str:
        first, last = self.dimensions[0], self.dimensions[-1]
        noun = "dimension" if isinstance(self.axes, int) else "hidden direction"
        where = f"{noun} {first}" if first == last else f"{noun}s {first} to {last}"
        unread = "" if self.causal else ", a copy that no later layer reads"
        return f"{where}, from {self.writer}{unread}"

    @property
    def writer(self) -> str:
        if not self.written:
            return "the embedding"
        return f"layer {(self.written - 1) // 2} {'attention' if self.written % 2 else 'MLP'}"

    def totals(self, activations: Matrix) -> Matrix:
        """The values that its activations stand for, from BOS on: of a mean, the count."""
        import numpy as np

        tokens = np.arange(1, len(activations) + 1, dtype=np.float32)
        return (activations * tokens if self.mean else activations) / np.float32(self.unit)

    def holds_after(self, step: int) -> bool:
        return self.written <= step and (self.erased is None or step < self.erased)

    def names(self) -> dict[int, str]:
        """The name of each of its dimensions."""
        texts = [f"{self.name} = {label}" for label in self.labels] or [self.name]
        return dict(zip(self.dimensions, texts, strict=True))


def dimension_names(slots: Iterable[Slot], width: int) -> tuple[str, ...]:
    """One name for each dimension: what it holds, in order."""
    names: list[list[str]] = [[] for _ in range(width)]
    for slot in slots:
        for dimension, name in slot.names().items():
            names[dimension].append(name)
    return tuple(" / ".join(held) or f"unused {index}" for index, held in enumerate(names))
