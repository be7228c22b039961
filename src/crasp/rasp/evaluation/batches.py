"""Running a plan on many words: those of one length go through NumPy together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from crasp.base.outputs import Value
from crasp.rasp.evaluation.long import Columns
from crasp.rasp.plan import Fault, Plan

LONGEST = 500  # tokens, past which writing selectors out costs more than it saves
FEWEST = 8  # words, and so many for each 25 tokens if they are shorter than that
TOKENS, PAIRS = 1 << 15, 1 << 22  # at a time, so that the arrays stay in the cache


def together(plan: Plan, words: Sequence[Sequence[Value]]) -> Iterator[tuple[list[int], Any]]:
    """Indices of words, and their outputs. It leaves out what is better done a word at a time.

    That includes every word in a batch that fails, where the fault need not be any one word's.
    """
    lengths = np.fromiter(map(len, words), np.int64, len(words)).clip(0, LONGEST + 1)
    order = np.argsort(lengths.astype(np.uint16), kind="stable")
    for length, group in enumerate(np.split(order, np.cumsum(np.bincount(lengths))[:-1])):
        if not 0 < length <= LONGEST or len(group) * min(length, 25) < 25 * FEWEST:
            continue
        most = max(min(TOKENS // length, PAIRS // length**2), 4)
        for part in np.array_split(group, -(-len(group) // most)):
            indices = part.tolist()
            with suppress(Fault):
                yield indices, _outputs(plan, list(map(words.__getitem__, indices)))


def _outputs(plan: Plan, words: list[Any]) -> Any:
    try:
        tokens: Sequence[Value] = "".join(words)
    except TypeError:
        tokens = list(chain.from_iterable(words))
    values: list[Any] = []
    Columns(tokens, len(words)).fill(values, plan)
    return values[-1].array().reshape(-1, len(words)).T.tolist()
