"""Matches over a finite alphabet, written out as plain counts so that the prover can take them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import product

from crasp.base.alphabet import Alphabet
from crasp.base.errors import CraspError
from crasp.machine.lowering import Lowering
from crasp.machine.matching import Pattern, classes

MAX_COUNTERS = 5000  # that all the counts of matches together may turn into


class TooManyCounters(CraspError):
    """The alphabet is too large for matches to be written out."""


class FiniteLowering(Lowering):
    """A count of matches becomes a counter for each key, and a choice among those."""

    def __init__(self, symbols: Sequence[str], tested: Iterable[str]) -> None:
        """Words have only the `symbols`, which get the first codes."""
        super().__init__(Alphabet(tuple(dict.fromkeys([*symbols, *tested])), declared=True))
        self._symbols, self._counters = symbols, 0

    def matched(self, formula: int, matches: Pattern) -> int:
        ways = [classes(self._symbols, match) for match in matches]
        self._counters += math.prod(map(len, ways))
        if self._counters > MAX_COUNTERS:
            raise TooManyCounters(
                f"over this alphabet the matches need more than {MAX_COUNTERS:,} counters, which "
                "is the limit; give a smaller alphabet"
            )
        count = self.linear([], 0)
        for way in product(*ways):
            pairs = list(zip(matches, way, strict=True))
            key = [self._one_of(codes, match.key) for match, (codes, _) in pairs]
            query = [self._one_of(codes, match.query) for match, (_, codes) in pairs]
            count = self.choice(self.all(query), self.count(self.all([formula, *key])), count)
        return count

    def _one_of(self, codes: list[int], back: int) -> int:
        return self.delay(self.any(map(self.test, self.alphabet.decode(codes))), back)
