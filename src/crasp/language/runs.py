"""Runs of numbers or letters, such as 1, 2, …, 150, which are written with dots."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

_ABRIDGED = 6  # symbols in a row, from which on they are printed with dots
_RUNS = ("0|[1-9][0-9]{0,17}", "[a-z]", "[A-Z]")


def place_of(symbol: str) -> tuple[int, int] | None:
    """Which run of numbers or letters has this symbol, and where."""
    run = next((k for k, pattern in enumerate(_RUNS) if re.fullmatch(pattern, symbol)), None)
    return None if run is None else (run, ord(symbol) if run else int(symbol))


def could_skip(before: tuple[int, int] | None, first: tuple[int, int] | None) -> bool:
    return bool(before and first and before[0] == first[0] and before[1] < first[1] - 1)


def abridged(symbols: Sequence[str]) -> Iterator[str | None]:
    """The symbols, with None in place of the middle of each long run."""
    places, start = list(map(place_of, symbols)), 0
    for end, place in enumerate([*places[1:], None], start=1):
        if place is None or places[end - 1] != (place[0], place[1] - 1):
            run = symbols[start:end]
            shown = 1 + could_skip(places[start - 1] if start else None, places[start])
            yield from [*run[:shown], None, run[-1]] if len(run) >= _ABRIDGED else run
            start = end
