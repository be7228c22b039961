"""What all the ways of drawing words share, and how they keep clear of another split's words."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from crasp.base.arrays import Integers
from crasp.base.errors import GenerationError

Record = dict[str, Any]

_ROUNDS, _FEWEST = 20, 200  # of drawing again, and the words in each


class Drawn(NamedTuple):
    """`answer` is a verdict, a label, the values of a sequence, or what follows a prompt."""

    word: Integers
    answer: Any
    kind: str


class Source(ABC):
    """`notes` say what a user should know of its words."""

    notes: list[str]

    @abstractmethod
    def draw(self, span: range, start: int, end: int) -> list[Drawn]:
        """The words with these numbers, of all those that are drawn for the range."""

    @abstractmethod
    def records(self, drawn: list[Drawn]) -> list[Record]: ...


class WordSet:
    def __init__(self, words: Iterable[Integers] = ()) -> None:
        self._keys = set(map(word_key, words))

    def __contains__(self, word: Integers) -> bool:
        return word_key(word) in self._keys

    def __len__(self) -> int:
        return len(self._keys)

    def outside(self, draw: Callable[[int], list[Drawn]], count: int) -> list[Drawn]:
        """So many words that are not in the set, or none. If few are found, they repeat.

        `draw` takes the number of words to try, and leaves out those that will not do.
        """
        found: list[Drawn] = []
        for turn in range(_ROUNDS):
            if (missing := count - len(found)) <= 0:
                break
            tried = draw(max(2 * missing, _FEWEST) if turn else missing)
            found += (x for x in tried if x.word not in self) if self._keys else tried
        return list(islice(cycle(found), count))


def word_key(word: Integers) -> bytes:
    return word.astype(np.int32).tobytes()


def exhausted(what: str, span: range) -> GenerationError:
    return GenerationError(
        f"no {what} was found at lengths {span[0]}-{span[-1]} that is not excluded; "
        "choose other lengths"
    )
