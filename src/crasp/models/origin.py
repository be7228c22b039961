"""What a model that `crasp train` made says of itself, in a form that can be saved.

A reader here raises ValueError, KeyError or the like if what it is given is damaged.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from crasp.models.folder import typed
from crasp.network.slots import Slot


class Origin(NamedTuple):
    """It was trained for the `objective` on words of these lengths. `subject` says whose."""

    subject: str
    objective: str
    least: int
    greatest: int

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        texts = (typed(saved[field], str) for field in ("subject", "objective"))
        return cls(*texts, typed(saved["least"], int), typed(saved["greatest"], int))  # type: ignore[call-arg]

    def __str__(self) -> str:
        return f"the {self.objective} of {self.subject}, at lengths {self.least}-{self.greatest}"


@dataclass(frozen=True)
class LearnedSlot(Slot):
    """Where guided training put a value. It has `size` directions, which may be few for its values.

    Row k of `codes` is the point of the subspace that stands for `labels[k]`. `accuracy` is the
    share of unseen words on which the right code is nearest at every position. With the subspace
    swapped in from another word, a share `interchange_accuracy` gets all the program's answers.
    """

    size: int = 1
    codes: tuple[tuple[float, ...], ...] = ()
    accuracy: float = 0
    interchange_accuracy: float = 0

    @property
    def dimensions(self) -> range:
        return range(self.dimension, self.dimension + self.size)

    def names(self) -> dict[int, str]:
        return dict.fromkeys(self.dimensions, self.name)

    def __repr__(self) -> str:
        measured = f"{self.accuracy:.1%} read, {self.interchange_accuracy:.1%} interchanged"
        return f"<{self.name!r}: {self.place}; {measured}>"

    def to_dict(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in _SAVED}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        fields = {field: typed(saved[field], kind) for field, kind in _SAVED.items()}
        fields |= {x: tuple(typed(text, str) for text in fields[x]) for x in ("rows", "labels")}
        fields["codes"] = tuple(tuple(map(float, code)) for code in fields["codes"])
        return cls(erased=None, **fields)


_SAVED = {
    "name": str, "dimension": int, "size": int, "written": int, "rows": list, "labels": list,
    "codes": list, "accuracy": int | float, "interchange_accuracy": int | float,
}  # fmt: skip
