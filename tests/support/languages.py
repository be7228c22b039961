"""Membership in the languages of the bundled programs, in plain Python."""

import itertools


def balanced(word, pair="()", depth=None):
    heights = list(itertools.accumulate((1 if c == pair[0] else -1 for c in word), initial=0))
    return min(heights) == 0 == heights[-1] and (depth is None or max(heights) <= depth)


def equal_blocks(symbols):
    return lambda word: word == "".join(c * (len(word) // len(symbols)) for c in symbols)
