"""Accepted words, rejected ones and near misses, in the shares that were asked for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from crasp.base.arrays import Integers
from crasp.base.errors import GenerationError
from crasp.base.text import counted
from crasp.datasets.rare import RareWords
from crasp.datasets.source import Drawn, Record, Source, WordSet, exhausted
from crasp.datasets.words import Prefixes, RandomWords

_EDITS = 60  # tried for one near miss
_ROUNDS = 300  # of drawing random words until one is in the class


class BalancedWords(Source):
    """If it is `lenient`, a range that has only one class gets all its words from that."""

    def __init__(
        self,
        words: RandomWords,
        spans: Sequence[range],
        excluded: WordSet,
        positive: float,
        near_miss: float,
        lenient: bool = False,
    ) -> None:
        self._words, self._excluded, self._near_miss = words, excluded, near_miss
        wanted = {True: positive > 0 or near_miss > 0, False: positive < 1}
        everything = sorted({length for span in spans for length in span})
        probes = words.uniform(everything[-1])
        self._classes = {x: _Class(words, x, everything, probes) for x in wanted if wanted[x]}
        self.notes = [note for found in self._classes.values() for note in found.notes(everything)]
        self._positive = dict.fromkeys(spans, positive)
        for label, share in ((True, positive), (False, 1 - positive)):
            for span in spans if share else ():
                if self._classes[label].among(span):
                    self._unseen(label, span, 1 if excluded else 0)
                elif lenient and self._classes[not label].among(span):
                    self._positive[span] = float(not label)
                else:
                    advice = f", or a positive share of {int(not label)}" * (share < 1)
                    causes = "; ".join(self._classes[label].notes(span))
                    raise GenerationError(f"{causes}; choose other lengths{advice}")

    def draw(self, span: range, start: int, end: int) -> list[Drawn]:
        share = self._positive[span]
        accepted = int(end * share + 0.5) - int(start * share + 0.5)
        drawn = self._unseen(True, span, accepted)
        drawn += self._near_misses(span, int((end - start - accepted) * self._near_miss + 0.5))
        return drawn + self._unseen(False, span, end - start - len(drawn))

    def records(self, drawn: list[Drawn]) -> list[Record]:
        return labelled_records(self._words, drawn)

    def _unseen(self, label: bool, span: range, count: int) -> list[Drawn]:
        found = self._excluded.outside(partial(self._of_class, label, span), count)
        if len(found) < count:
            raise exhausted(f"{'accepted' if label else 'rejected'} word", span)
        return found

    def _of_class(self, label: bool, span: range, count: int) -> list[Drawn]:
        found = self._classes[label]
        words = found.draw(self._words.generator.choice(found.among(span), count))
        # They come grouped, and only the first may be wanted.
        order = self._words.generator.permutation(count) if self._excluded else range(count)
        return [Drawn(words[k], label, "positive" if label else "random") for k in order]

    def _near_misses(self, span: range, count: int) -> list[Drawn]:
        """Accepted words are edited until they are rejected, and some never are."""
        span, generator = span[1:] if span[0] == 0 else span, self._words.generator
        if not count or len(self._words.symbols) < 2 or not self._classes[True].among(span):
            return []
        pending, found = [x.word for x in self._of_class(True, span, count)], []
        for _ in range(_EDITS):
            if not pending:
                break
            edited = list(map(self._edited, pending, generator.random((len(pending), 3))))
            verdicts = self._words.answers(edited)
            found += [word for word, accepts in zip(edited, verdicts, strict=True) if not accepts]
            pending = [word for word, accepts in zip(edited, verdicts, strict=True) if accepts]
        return [Drawn(word, False, "near_miss") for word in found if word not in self._excluded]

    def _edited(self, word: Integers, chances: Sequence[float]) -> Integers:
        """Two symbols are swapped, which keeps their counts, or one is replaced."""
        word, place = word.copy(), int(chances[1] * len(word))
        if chances[0] < 0.5:
            other = int(chances[2] * len(word))
            word[place], word[other] = word[other], word[place]
        else:
            size = len(self._words.symbols)
            word[place] = (word[place] + 1 + int(chances[2] * (size - 1))) % size
        return word


def labelled_records(words: RandomWords, drawn: list[Drawn]) -> list[Record]:
    codes = [x.word for x in drawn]
    assert words.answers(codes) == [x.answer for x in drawn]
    return [
        {"word": words.printed(text), "label": label, "length": len(word), "kind": kind}
        for text, (word, label, kind) in zip(words.texts(codes), drawn, strict=True)
    ]


class _Class:
    """The accepted words, or the rejected ones. Random words serve wherever they often hit."""

    def __init__(self, source: RandomWords, label: bool, lengths: list[int], probes: Prefixes):
        self._source, self._label = source, label
        often = 8 * probes.shares(label) >= 1
        self._examples = {x: word for x, word in probes.examples(label).items() if often[x]}
        self._rare: set[int] = set()
        self._complete = 0
        if rare := [length for length in lengths if length and not often[length]]:
            self._words = words = RareWords(source, label, source.system(label), rare)
            self._rare, self._complete = set(words.lengths), words.complete

    def among(self, lengths: Iterable[int]) -> list[int]:
        return [x for x in lengths if x in self._rare or x in self._examples]

    def notes(self, lengths: Iterable[int]) -> list[str]:
        missing = sorted(set(lengths) - set(self.among(lengths)))
        kind = "accepted" if self._label else "rejected"
        groups = {
            f"no word is {kind} at": [x for x in missing if x <= self._complete],
            f"no {kind} word was found, though there may be some, at": [
                x for x in missing if x > self._complete
            ],
            f"the {kind} words are made by a search, and are not uniform, at": [
                x for x in lengths if x in self._rare and x > self._complete
            ],
        }
        return [f"{text} {_listed(found)}" for text, found in groups.items() if found]

    def draw(self, lengths: Integers) -> list[Integers]:
        rare = np.isin(lengths, list(self._rare))
        words = self._words.draw(lengths[rare]) if rare.any() else []
        pending = lengths[~rare].tolist()
        for _ in range(_ROUNDS):
            if not pending:
                break
            tried = self._source.random(pending)
            hits = [verdict == self._label for verdict in self._source.answers(tried)]
            words += [word for word, hit in zip(tried, hits, strict=True) if hit]
            pending = [length for length, hit in zip(pending, hits, strict=True) if not hit]
        return words + [self._examples[length] for length in pending]


def _listed(lengths: list[int]) -> str:
    runs = np.split(lengths, np.flatnonzero(np.diff(lengths) > 1) + 1)
    texts = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    shown = ", ".join(texts if len(texts) <= 6 else [*texts[:4], "…", texts[-1]])
    return f"length {shown}" if len(lengths) == 1 else f"{counted(len(lengths), 'length')}: {shown}"
