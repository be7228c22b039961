"""A whole program as it was written."""

from __future__ import annotations

from dataclasses import dataclass

from crasp.language.nodes import Definition


@dataclass(frozen=True, eq=False)
class Listing:
    """Checked definitions, of which the last is the verdict, and the alphabet if it is declared.

    Comment lines keep their `//`, and an empty one stands for a blank line.
    """

    definitions: tuple[Definition, ...]
    declared: tuple[str, ...] | None
    header: tuple[str, ...] = ()
    footer: tuple[str, ...] = ()
