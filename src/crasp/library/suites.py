"""Sets of languages that papers have trained transformers on, for `sweep`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def _dfa(symbols: str, rows: list[list[int]], accepting: list[int]) -> dict[str, Any]:
    """State 0 is the start. A row has the next state for each symbol."""
    moves = {state: dict(zip(symbols, row, strict=True)) for state, row in enumerate(rows)}
    return {"transitions": moves, "initial_state": 0, "final_states": accepting}


def _dyck(depth: int) -> str:
    return "(a" * depth + "b)*" * depth


def huang() -> dict[str, Any]:
    """The 17 regular languages of Huang et al., arXiv 2410.02140, after Bhattamishra et al."""
    return {
        "tomita-1": _dfa("01", [[1, 0], [1, 1]], [0]),
        "tomita-2": "(10)*",
        # No odd run of 1s is directly followed by an odd run of 0s.
        "tomita-3": _dfa("01", [[0, 1], [3, 0], [3, 1], [2, 4], [4, 4]], [0, 1, 2]),
        "tomita-4": "(1|01|001)*0?0?",
        "tomita-5": _dfa("01", [[1, 2], [0, 3], [3, 0], [2, 1]], [0]),
        "tomita-6": _dfa("01", [[1, 2], [2, 0], [0, 1]], [0]),
        "tomita-7": "0*1*0*1*",
        **{f"dyck-{depth}": _dyck(depth) for depth in (2, 3, 4, 12)},
        **{
            x: x
            for x in ("(aa)*", "(aaaa)*", "(abab)*", "aa*bb*cc*dd*ee*", "[ab]*d[bc]*", "[012]*02*")
        },
    }


# Each with the objective of its paper
SUITES: dict[str, tuple[Callable[[], dict[str, Any]], str]] = {"huang": (huang, "next-symbols")}
