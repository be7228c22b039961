"""A model's circuit, as interpretability uses the word: the parts that matter, and their edges."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

INPUT, LOGITS = "input", "logits"


def head_name(layer: int, head: int) -> str:
    return f"a{layer}.h{head}"


def mlp_name(layer: int) -> str:
    return f"m{layer}"


@dataclass(frozen=True)
class CircuitGraph:
    """The heads and MLPs that the answers depend on, in order, from "input" to "logits".

    The guard, which only decides on `<error>`, is not part of it.
    """

    computes: Mapping[str, tuple[str, ...]]  # each node, with a line for each value that it writes
    carries: Mapping[tuple[str, str], tuple[str, ...]]  # each edge, with the names of its values

    @property
    def nodes(self) -> list[str]:
        return list(self.computes)

    @property
    def edges(self) -> list[tuple[str, str]]:
        return list(self.carries)
