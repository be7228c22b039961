"""Finding known symbols in an unknown one, where a word was typed without its spaces."""

from __future__ import annotations

import re
from collections.abc import Collection

# What lists, tables and terminals put beside a symbol in place of white space.
SEPARATORS = ',;|"\0\x1b\u200b\ufeff'
SEPARATOR = re.compile(rf"[{SEPARATORS}](?:(?<=\x1b)\[[0-9;]*m)?")

_EXAMINED = 1000  # characters of an unknown symbol


class HiddenSymbols:
    """`wrappers` are what a list may put around one of the `known` symbols."""

    def __init__(self, known: Collection[str], longest: int) -> None:
        self._known, self._longest, letters = known, longest, "".join(known)
        self.wrappers = "".join(character for character in "'()[]{}" if character not in letters)

    def inside(self, symbol: str, alone: bool) -> str | None:
        """A known symbol in `cat,dog` or, if that is `alone` in its word, in `catdog`."""
        return self._beside_a_separator(symbol) or (self._run_together(symbol) if alone else None)

    def _beside_a_separator(self, symbol: str) -> str | None:
        pieces = SEPARATOR.split(symbol[:_EXAMINED])
        bare = (piece.strip(self.wrappers) for piece in pieces if len(pieces) > 1)
        return next((piece for piece in bare if piece in self._known), None)

    def _run_together(self, symbol: str) -> str | None:
        firsts, starts = {0: ""}, [0]  # the offsets that a run of known symbols reaches
        while starts:
            start = starts.pop()
            if start >= min(len(symbol), _EXAMINED):
                return firsts[start]
            for end in range(start + 1, min(start + self._longest, len(symbol)) + 1):
                if end not in firsts and symbol[start:end] in self._known:
                    firsts[end] = firsts[start] or symbol[:end]
                    starts.append(end)
        return None
