"""The settings of a training run, and their checks. docs/guides/training.md gives the defaults."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from crasp.base.errors import CraspError, natural
from crasp.base.text import closest, counted, shortened
from crasp.network.limits import MAX_PARAMETERS
from crasp.targets import Llama
from crasp.targets.interface import Shape

POSITIONS = ("none", "learned", "rotary")
OBJECTIVES = ("verdicts", "next-symbols", "answers", "labels", "states")
MAX_WORDS = 10_000_000
_LIMITS = {
    "layers": 64, "width": 4096, "heads": 64, "steps": 10**9, "batch": 65_536,
    "count": MAX_WORDS, "test_count": MAX_WORDS,
}  # fmt: skip


@dataclass(frozen=True)
class Options:
    """None stands for a default that depends on the rest."""

    objective: str | None = None
    length: Any = None
    test_length: Any = None
    layers: int | None = None
    width: int | None = None
    heads: int | None = None
    positions: str | None = None
    seed: int = 0
    steps: int | None = None
    batch: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    accuracy: float | None = None
    count: int = 20_000
    test_count: int = 1000
    guide: bool = False
    init: Any = None
    device: str | None = None
    alphabet: Any = None
    syntax: Any = None
    name: str | None = None
    prompts: Any = None
    distinct: bool | None = None

    @classmethod
    def of(cls, given: dict[str, Any], allowed: Sequence[str] = ()) -> Options:
        known = allowed or [field.name for field in fields(cls)]
        for name in given:
            if name not in known:
                advice = f"; did you mean {guess}?" if (guess := closest(name, known)) else ""
                raise CraspError(f"there is no option {shortened(name)}{advice}")
        checked = {name: _checked(name, x) for name, x in given.items() if x is not None}
        return cls(**checked)


def _checked(name: str, value: Any) -> Any:
    if name == "seed":
        return natural(name, value)
    if name in _LIMITS:
        if not (name != "steps") <= natural(name, value) <= _LIMITS[name]:
            least = int(name != "steps")
            raise CraspError(f"{name} is from {least} to {_LIMITS[name]:,}, not {value:,}")
        return int(value)
    if choices := {"positions": POSITIONS, "objective": OBJECTIVES}.get(name):
        value = value.replace("_", "-") if isinstance(value, str) else value
        if value not in choices:
            raise CraspError(f"{name} is {', '.join(choices)}, not {shortened(repr(value))}")
    if name in ("learning_rate", "weight_decay", "accuracy"):
        most, may_be_0 = 100 if name == "weight_decay" else 1, name == "weight_decay"
        if not (isinstance(value, Real) and 0 <= float(value) <= most and (value or may_be_0)):
            bound = "at least" if may_be_0 else "above"
            raise CraspError(
                f"{name} is {bound} 0 and at most {most}, not {shortened(repr(value))}"
            )
        return float(value)
    return value


def check_shape(shape: Shape, positions: str) -> None:
    """Llama's rotary pairs need heads of an even size, even where they do not turn."""
    unit = shape.heads * (1 if positions == "learned" else 2)
    if shape.width % unit:
        raise CraspError(f"with {counted(shape.heads, 'head')}, width must be a multiple of {unit}")
    if (parameters := Llama.count(shape)) > MAX_PARAMETERS:
        raise CraspError(
            f"the model would have {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}"
        )
