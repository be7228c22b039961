"""Cases as a model takes them: token ids and targets, end to end, and batches of those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crasp.base.alphabet import quote
from crasp.base.arrays import Array, Flags, Integers
from crasp.base.errors import CraspError
from crasp.base.outputs import ValueOutput
from crasp.base.text import shortened
from crasp.network.vocabulary import Vocabulary
from crasp.training.problems import Case, Problem
from crasp.training.readouts import Numbers, Readout, Sets, Tokens

Logits = Callable[[Integers], Array]  # from (words, positions) to (words, positions, tokens)

PAD = -1  # a code
_SCORED = 8192  # tokens at a time


class Batch(NamedTuple):
    """`wanted` has a target for each position that is `judged`, in order."""

    ids: Integers
    judged: Flags
    wanted: Array


class Encoder:
    """It writes a problem's cases with the tokens of one model, which has to suit the problem."""

    def __init__(self, problem: Problem, vocabulary: Vocabulary) -> None:
        self.problem, self.vocabulary = problem, vocabulary
        output, alphabet = vocabulary.output, vocabulary.alphabet
        has_labels = bool(problem.words.labels) or problem.objective == "states"
        kinds = (not output.causal, output.generates, bool(output.labels))
        if kinds != (problem.is_rasp, problem.gives_sets, has_labels):
            noun = output.noun if output.causal else "RASP model"
            raise CraspError(
                f"the model is a {noun}, and cannot give the {problem.objective} of {problem.title}"
            )
        for symbol in problem.words.symbols:
            if symbol not in alphabet.codes and (alphabet.declared or problem.gives_sets):
                raise CraspError(
                    f"the model has no token for the symbol {shortened(quote(symbol))}"
                )
        self._ids = np.append(self._ids_of(problem.words.encoding.symbols), vocabulary.eos)
        self.readout: Readout
        if problem.gives_sets:
            self.readout = Sets(
                vocabulary, np.append(self._ids_of(problem.columns), vocabulary.eos)
            )
        elif not isinstance(output, ValueOutput):
            self.readout = Tokens(
                vocabulary, [*output.labels, None] if has_labels else [True, False]
            )
        else:
            values = output.values
            self.readout = Numbers(vocabulary) if values is None else Tokens(vocabulary, values)

    def _ids_of(self, symbols: Sequence[str]) -> Integers:
        alphabet, first = self.vocabulary.alphabet, self.vocabulary.first
        return np.array([alphabet.codes.get(symbol, alphabet.other) + first for symbol in symbols])

    def ids(self, words: Integers) -> Integers:
        """Of words as rows. Where one is padded with `PAD`, EOS follows it."""
        ids = np.full(
            (len(words), words.shape[1] + 1 + self.vocabulary.closing), self.vocabulary.eos
        )
        ids[:, 0], ids[:, 1 : words.shape[1] + 1] = self.vocabulary.bos, self._ids[words]
        return ids


class Examples:
    def __init__(self, encoder: Encoder, cases: Sequence[Case]) -> None:
        self.cases, self.readout, self._encoder = cases, encoder.readout, encoder
        self.sizes = np.array([len(case.word) for case in cases], np.int64)
        self._firsts = np.array([case.first for case in cases], np.int64)
        self.counts = self.sizes + 1 - self._firsts  # of judged positions
        self._codes = np.concatenate([*(case.word for case in cases), [0]])
        self.wanted = np.concatenate([self.readout.wanted(case.answers) for case in cases])
        self._starts, self._targets = (np.cumsum(x) - x for x in (self.sizes, self.counts))

    def batch(self, chosen: Integers) -> Batch:
        sizes = self.sizes[chosen, None]
        codes = self._codes.take(self._starts[chosen, None] + np.arange(sizes.max()), mode="clip")
        ids = self._encoder.ids(np.where(np.arange(sizes.max()) < sizes, codes, PAD))
        places = np.arange(ids.shape[1]) - self._firsts[chosen, None]
        judged = (places >= 0) & (places < self.counts[chosen, None])
        return Batch(ids, judged, self.wanted[(self._targets[chosen, None] + places)[judged]])

    def groups(self, order: Integers, most: Callable[[int], int]) -> list[Integers]:
        """Words of much the same length, or just the same if attention looks both ways.

        `most` says how many words of a length a group may have.
        """
        order = order[np.argsort(self.sizes[order], kind="stable")]
        sizes, groups, start = self.sizes[order], [], 0
        while start < len(order):
            size = int(sizes[start])
            longest = size + size // 4 + 4 if self.readout.vocabulary.output.causal else size
            end = min(start + most(size), int(sizes.searchsorted(longest, "right")))
            groups.append(order[start:end])
            start = end
        return groups

    def mistakes(self, logits: Logits, done: Callable[[int], None] | None = None) -> Mistakes:
        found = Mistakes(self.sizes * 0, self.sizes * 0, np.zeros(len(self.cases), bool))
        for chosen in self.groups(
            np.arange(len(self.cases)), lambda size: _SCORED // (size + 2) + 1
        ):
            ids, judged, wanted = self.batch(chosen)
            wrong = np.zeros_like(judged)
            wrong[judged] = self.readout.wrong(logits(ids)[judged], wanted)
            found.counts[chosen], found.firsts[chosen] = wrong.sum(axis=1), wrong.argmax(axis=1)
            found.at_end[chosen] = wrong[np.arange(len(chosen)), self.sizes[chosen]]
            if done:
                done(len(chosen))
        return found


class Mistakes(NamedTuple):
    """Of each word: how many positions are wrong, the first of those, and whether the last is."""

    counts: Integers
    firsts: Integers
    at_end: Flags

    @property
    def accuracy(self) -> float:
        return float((self.counts == 0).mean())
