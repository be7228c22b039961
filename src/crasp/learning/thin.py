"""Words that a language with at most one word of each length probably lacks.

Examples of a language such as aⁿbⁿ also fit larger languages that have shorter formulas, as few of
those languages' other words are among the rejected examples. But then some would be among the
accepted ones. So the search prefers a formula that rejects them, if it finds one.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from crasp.base.arrays import Flags, Integers
from crasp.learning.examples import Examples

_LENGTHS = 8  # that have to have an accepted word
_WHOLE, _EDITED = 7000, 3000  # words


def unlikely_words(
    examples: Examples, points: Integers, wanted: Flags, random: np.random.Generator
) -> list[tuple[int, ...]]:
    """Short words and edits of accepted ones, or none if the language is not of that kind."""
    accepted = [tuple(examples.prefix(k).tolist()) for k in points[wanted[points]][:1000]]
    lengths = set(map(len, accepted))
    if not _LENGTHS <= len(lengths) == len(accepted) < min(len(points) / 5, 1000):
        return []
    if wanted.sum() > 5 * len(accepted):  # So many repeats would have shown every length.
        lengths = set(range(1, max(lengths)))
    size = len(examples.alphabet.symbols)
    short = [n for n in sorted(lengths) if 0 < n < 20 and size**n <= _WHOLE]
    words = [word for n in short for word in product(range(size), repeat=n)]
    shortest = sorted(accepted, key=len)[:_LENGTHS]
    for number in range(min(_EDITED, 100 * _EDITED // len(shortest[-1]))):
        word = list(shortest[number % _LENGTHS])
        for place, cut, added, symbol in random.random((number % 4 + 1, 4)).tolist():
            start = int(place * len(word))
            word[start : start + round(cut)] = [int(symbol * size)] * round(added)
        words += [tuple(word)] * (len(word) in lengths)
    known = set(accepted)
    return [word for word in dict.fromkeys(words) if word and word not in known]
