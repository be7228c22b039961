"""A second opinion on a language's examples: that they come from a small automaton.

A narrow language such as (ca)*(cb)* has many short formulas that fit its examples and also accept
other words. Its automaton is likelier than those, as the accepted examples have none of those
words. And if no program defines the automaton's language, a formula that fits has only memorised.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from math import lgamma, log, log2

import numpy as np

from crasp.automata.automaton import Automaton
from crasp.base.arrays import Integers
from crasp.base.deadline import seconds_left
from crasp.base.errors import CraspError
from crasp.datasets.sampler import sample
from crasp.datasets.subjects import RegularLanguage
from crasp.learning import merging
from crasp.learning.examples import Examples
from crasp.learning.search import terms as t
from crasp.learning.search.terms import Formula
from crasp.learning.writing import recognizer
from crasp.prove.prover import compared

_WORDS, _LONGEST, _SYMBOLS = 600, 100, 16  # of each class, and the most that is tried
_PREFIXES = 2000  # of the accepted words that are merged, as each merge may walk through them all
_DRAWN, _TESTS = 400, 3
_NODE = 3  # bits that a formula's node takes, in a code like that of the automaton
_COMPRESSED = 1.5  # times its own bits that an automaton has to account for


class SecondOpinion:
    def __init__(self, examples: Examples, points: Integers, seed: int) -> None:
        self._examples, self._seed = examples, seed
        verdicts = np.array(examples.classes)[examples.given]
        points = points[np.argsort(examples.lengths[points], kind="stable")]
        self._sides = points[verdicts[points]], points[~verdicts[points]]
        self._are_words = len(examples.given) == len(examples.words)
        self._times = np.bincount(examples.groups)[examples.groups]
        self._given = int(verdicts.sum())

    def doubts(self, formula: Formula) -> bool:
        """Whether it is worth asking: the formula is intricate, or the accepted words are few."""
        accepted, rejected = map(len, self._sides)
        is_narrow = accepted < 0.6 * self._given or accepted < 0.3 * rejected
        is_long = len(list(t.leaves(formula))) > _TESTS
        is_intricate = is_long or t.intricacy(formula) > 0 or not t.is_plain(formula)
        return self._are_words and (is_narrow or is_intricate)

    @cached_property
    def automaton(self) -> Automaton | None:
        """One that fits all the examples, and is much shorter than a list of their labels."""
        examples, symbols = self._examples, self._examples.alphabet.symbols
        short = (x[examples.lengths[x] <= _LONGEST][:_WORDS] for x in self._sides)
        accepted, rejected = ({self._word(k): int(self._times[k]) for k in x} for x in short)
        if not accepted or not rejected or len(symbols) > _SYMBOLS:
            return None
        found = merging.likeliest(symbols, _shortest(accepted), list(rejected))
        if found is None or _COMPRESSED * merging.bits(found) > self._label_bits:
            return None
        for side, verdict in zip(self._sides, (True, False), strict=True):
            if any(found.accepting[found.after(self._word(k))] != verdict for k in side[:20_000]):
                return None
        return found

    def overrules(self, formula: Formula) -> bool:
        """Whether the automaton has another language, and makes the examples likelier."""
        if (automaton := self.automaton) is None:
            return False
        program = recognizer(formula, automaton.symbols)
        lengths = self._examples.lengths[np.concatenate(self._sides)]
        span = int(lengths.min()), min(int(lengths.max()), _LONGEST)
        options = {"count": _DRAWN, "lengths": span, "seed": self._seed, "positive": 1}
        evidence = 0.0
        with suppress(CraspError):
            own, others = (
                [x["word"] for x in sample(side, **options)]  # type: ignore[arg-type]
                for side in (program, RegularLanguage(automaton, ""))
            )
            # The two languages' sizes are as the shares of each that the other accepts.
            states = (automaton.after(program.encoding.encode(word)) for word in own)
            shares = program.accepts_all(others).sum(), sum(automaton.accepting[x] for x in states)
            evidence = self._given * log2((shares[0] + 1) / (shares[1] + 1))
        if merging.bits(automaton) - evidence > _NODE * t.shared_cost(formula):
            return False
        return not compared(program, automaton, min(seconds_left(), 1))

    @property
    def _label_bits(self) -> float:
        accepted, rejected = self._given, len(self._examples.given) - self._given
        ways = lgamma(accepted + rejected + 1) - lgamma(accepted + 1) - lgamma(rejected + 1)
        return ways / log(2)

    def _word(self, k: int) -> merging.Word:
        return tuple(self._examples.prefix(k).tolist())


def _shortest(words: dict[merging.Word, int]) -> dict[merging.Word, int]:
    """A narrow language's words share their prefixes, and so it keeps more of them."""
    prefixes: set[merging.Word] = set()
    kept = {}
    for word, times in words.items():
        if len(prefixes) > _PREFIXES:
            break
        prefixes.update(word[: k + 1] for k in range(len(word)))
        kept[word] = times
    return kept
