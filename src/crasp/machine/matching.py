"""Which tokens match, for the counts of C*-RASP.

Each position offers a key, made of the tokens that the matches read at j, and asks for another,
made of those that they read at i. A count keeps a counter for each key in a dict, so it takes
constant time a position, however many different tokens there are.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, repeat

from crasp.base.errors import WordError
from crasp.base.text import shortened
from crasp.language.nodes import Match
from crasp.language.types import MAX_DIGITS

Pattern = tuple[Match, ...]
Counters = dict[Hashable, int]

_NUMBER = re.compile("[-+]?[0-9]+")
# What a key and a query have for a token that is not there, or is no number. They never match.
NO_KEY, NO_QUERY = "no key", "no query"


def number(token: str) -> int | str:
    if not (token.isdigit() and token.isascii()) and not _NUMBER.fullmatch(token):
        return NO_KEY
    if len(token) > MAX_DIGITS:
        raise WordError(f"the token {shortened(token)} has over {MAX_DIGITS:,} digits, the limit")
    return int(token)


def _numbers(tokens: Sequence[str]) -> Sequence[int | str]:
    """The same for many tokens, which are either all numbers or likely to repeat."""
    text = "".join(tokens)
    if text.isascii() and text.isdigit() and all(tokens) and max(map(len, tokens)) <= MAX_DIGITS:
        return list(map(int, tokens))
    return list(map({token: number(token) for token in dict.fromkeys(tokens)}.__getitem__, tokens))


def shifted(numbers: Iterable[int | str], shift: int) -> list[int | str]:
    return [NO_QUERY if isinstance(x, str) else x + shift for x in numbers]


def classes(symbols: Sequence[str], match: Match) -> list[tuple[list[int], list[int]]]:
    """For each way to match, the codes of the symbols at j and of those at i."""
    keys: Sequence[Hashable] = symbols
    queries = keys
    if match.shift is not None:
        keys = numbers = list(map(number, symbols))
        queries = shifted(numbers, match.shift)
    found: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, values in enumerate((keys, queries)):
        for code, value in enumerate(values):
            found[value][side].append(code)
    return [sides for sides in found.values() if all(sides)]


@dataclass
class Matcher:
    """The counters of each count of matches, and the latest tokens, which later keys still read."""

    patterns: Sequence[Pattern]
    counters: list[Counters]
    recent: list[str] = field(default_factory=list)

    def copy(self) -> Matcher:
        return Matcher(self.patterns, [x.copy() for x in self.counters], self.recent[:])

    def feed(self, symbols: Sequence[str]) -> tuple[list[Counters], list[Iterable[Hashable]]]:
        """The counters, and for each pattern the keys and the queries of these positions."""
        matches = [match for pattern in self.patterns for match in pattern]
        tokens, known = [*self.recent, *symbols], len(self.recent)
        shifts = {match.shift for match in matches if match.shift is not None}
        numbers = _numbers(tokens) if shifts else []
        asked = {shift: shifted(numbers, shift) for shift in shifts}

        def column(match: Match, at_i: bool) -> Iterable[Hashable]:
            values = tokens if match.shift is None else asked[match.shift] if at_i else numbers
            start = known - (match.query if at_i else match.key)
            absent = repeat(NO_QUERY if at_i else NO_KEY, max(-start, 0))
            return chain(absent, islice(values, max(start, 0), None))

        keys: list[Iterable[Hashable]] = []
        for pattern in self.patterns:
            for at_i in (False, True):
                columns = [column(match, at_i) for match in pattern]
                keys.append(zip(*columns, strict=False) if columns[1:] else columns[0])
        reach = max(max(match.key, match.query) for match in matches)
        self.recent = tokens[max(len(tokens) - reach, 0) :]
        return self.counters, keys
