"""Which words a model was trained on."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable

from crasp.base.arrays import Integers
from crasp.datasets.source import word_key


class Seen:
    """A causal model is trained on every prefix of a word too."""

    def __init__(self, words: Iterable[Integers], causal: bool) -> None:
        self._keys, self._causal = sorted(set(map(word_key, words))), causal

    def __contains__(self, word: Integers) -> bool:
        place = bisect_left(self._keys, key := word_key(word))
        return any(
            x.startswith(key) if self._causal else x == key for x in self._keys[place : place + 1]
        )
