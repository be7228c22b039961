"""What an engine of the prover reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Engine = Literal["search", "arithmetic", "spacer"]  # those that a user can choose
EngineName = Engine | Literal["intervals", "sampling", "induction"]
Runs = Sequence[tuple[Sequence[int], int]]  # a word, as pieces and how often each is repeated


@dataclass(frozen=True)
class Finding:
    """A counterexample if it has a `word`, and otherwise a proof."""

    engine: EngineName
    word: Runs | None = None
    shortest: bool = False
    invariant: tuple[str, ...] | None = None
    states: int | None = None


class Undecided(Exception):
    """An engine gives up, for this reason."""
