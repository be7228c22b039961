"""The interface of a forward pass in NumPy. Activations have the shape (dimensions, positions)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np

from crasp.base.arrays import Array, Matrix

K = TypeVar("K", bound=Hashable)
Observer = Callable[[int, Matrix], None]  # is given a step and the residual stream after it


@dataclass
class Memory:
    """What causal attention keeps of the tokens that have been read, as a KV cache does."""

    read: int = 0  # tokens in all
    continued: int = 0  # tokens in the last word, BOS included
    arrays: dict[Hashable, Array] = field(default_factory=dict)

    def copy(self) -> Memory:
        return replace(self, arrays={key: array.copy() for key, array in self.arrays.items()})


class Runtime(ABC):
    @abstractmethod
    def streams(
        self, ids: Array, observe: Observer | None = None, memory: Memory | None = None
    ) -> Iterator[Matrix]:
        """The last layer's residual stream over words that stand end to end, a piece at a time."""

    @abstractmethod
    def logits(self, stream: Matrix, unembedding: Matrix | None = None) -> Matrix:
        """Those of every token, or of just these rows of the unembedding."""


class Recording(Generic[K]):
    """An observer that keeps the values at some places, each a step and a dimension.

    With a dense model's `axes`, the dimensions are the program's, and not the stream's.
    """

    def __init__(self, places: Mapping[K, tuple[int, int]], axes: Matrix | None = None) -> None:
        self._axes = axes
        self._due: dict[int, dict[K, int]] = defaultdict(dict)
        self._pieces: dict[int, list[Matrix]] = defaultdict(list)
        for key, (step, dimension) in places.items():
            self._due[step][key] = dimension

    def __call__(self, step: int, stream: Matrix) -> None:
        if step in self._due:
            due, axes = list(self._due[step].values()), self._axes
            self._pieces[step].append(stream[due] if axes is None else axes[:, due].T @ stream)

    def values(self) -> dict[K, Matrix]:
        return {
            key: row
            for step, pieces in self._pieces.items()
            for key, row in zip(self._due[step], np.hstack(pieces), strict=True)
        }
