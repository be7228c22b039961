"""Checking the rows that a user puts in place of a trace's own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral

from crasp.base.errors import CraspError
from crasp.base.outputs import Value
from crasp.base.text import shortened

Patch = Mapping[str, Iterable[Value]]


def patched_rows(patch: Patch, row: Callable[[str], str], size: int) -> dict[str, list[Value]]:
    """A list of `size` values for each row. `row` gives a name as the trace spells it."""
    if not isinstance(patch, Mapping):
        raise CraspError(
            f'a patch maps names to their values, as in {{"C": [1, 2]}}; '
            f"this is a {type(patch).__name__}"
        )
    rows: dict[str, list[Value]] = {}
    for written, values in patch.items():
        name = row(str(written))
        subject = f"the patch of {shortened(name)}"
        if name in rows:
            raise CraspError(f"{subject} is given twice")
        if (dimensions := getattr(values, "ndim", 1)) != 1:
            raise CraspError(f"{subject} needs an array of one dimension, not {dimensions}")
        listed = values.tolist() if hasattr(values, "tolist") else values
        if not isinstance(listed, Sequence):
            raise CraspError(
                f"{subject} needs a list with a value for each position, "
                f"not {type(values).__name__}"
            )
        if len(listed) != size:
            raise CraspError(
                f"{subject} needs a value for each position: {size:,}, not {len(listed):,}"
            )
        rows[name] = list(listed)
    return rows


def integers(name: str, values: Iterable[Value], boolean: bool) -> list[int]:
    """The values of a C-RASP row, with 0 and 1 for a Boolean's."""
    found: list[int] = []
    for position, given in enumerate(values, start=1):
        value = given.item() if getattr(given, "shape", None) == () else given
        if not isinstance(value, int | Integral) or (
            value not in (0, 1) if boolean else isinstance(value, bool)
        ):
            need = (
                "a Boolean, and needs bools or 0 and 1"
                if boolean
                else "a count, and needs integers"
            )
            raise CraspError(
                f"{shortened(name)} is {need}, but its patch has {shortened(repr(value))} "
                f"at position {position:,}"
            )
        found.append(int(value))
    return found
