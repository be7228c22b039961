"""Balanced, labelled words. docs/data.md states their distribution."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, TypedDict, Unpack

import numpy as np

from crasp.base.alphabet import describe_stand_ins
from crasp.base.arrays import Integers
from crasp.base.errors import CraspError, GenerationError, natural
from crasp.base.progress import Task
from crasp.base.text import counted, shortened
from crasp.datasets.labels import LabelledWords
from crasp.datasets.rare import RareWords
from crasp.datasets.words import Prefixes, RandomWords
from crasp.program import Program
from crasp.states.claims import Claim
from crasp.states.finite import TooManyCounters
from crasp.states.product import Product

MAX_LENGTH = 5000
MAX_SYMBOLS = 500_000_000  # that `sample` holds at once
_BATCH = 4_000_000  # symbols
_EDITS = 60  # tried for one near miss
_ROUNDS = 300  # of drawing random words until one is in the class

Record = dict[str, Any]
Lengths = int | range | tuple[int, int]


class Dataset(list[Record]):
    """The records. `notes` says which lengths have no word of a class, or none that was found."""

    notes: tuple[str, ...] = ()


class SampleOptions(TypedDict, total=False):
    seed: int
    positive: float
    near_miss: float
    prefixes: bool
    alphabet: Iterable[str] | None


def sample(
    program: Program,
    count: int = 1000,
    lengths: Lengths | list[Lengths] = (0, 50),
    **options: Unpack[SampleOptions],
) -> Dataset:
    """All the records of a `Sampler` with these arguments, as a list."""
    sampler = Sampler(program, count, lengths, **options)
    if sum(count * (span[-1] + 100) for span in sampler.spans) > MAX_SYMBOLS:
        raise CraspError("that is too many words to hold at once; `crasp sample` writes any number")
    with Task("drawing words", sampler.total) as task:
        dataset = Dataset(task.counting(sampler))
    dataset.notes = tuple(sampler.notes)
    return dataset


class Sampler:
    """Yields `count` labelled words for each range of lengths, given as (least, greatest).

    A share `positive` of them is accepted. Of the others, a share `near_miss` is one edit away from
    an accepted word. With `prefixes`, a record also has the verdict on each non-empty prefix.
    A program with OUTPUT lines gets as many words for each of its labels.
    Anything that can go wrong does so before the first record.
    """

    def __init__(
        self,
        program: Program,
        count: int = 1000,
        lengths: Lengths | list[Lengths] = (0, 50),
        *,
        seed: int = 0,
        positive: float = 0.5,
        near_miss: float = 0.5,
        prefixes: bool = False,
        alphabet: Iterable[str] | None = None,
    ) -> None:
        for name, share in (("positive", positive), ("near_miss", near_miss)):
            if not (isinstance(share, Real) and 0 <= float(share) <= 1):
                raise CraspError(f"{name} is a share from 0 to 1, not {shortened(repr(share))}")
        if not isinstance(program, Program):
            raise CraspError(f"sample takes a C-RASP Program, not {type(program).__name__}")
        if program.output.labels and (positive, near_miss) != (0.5, 0.5):
            raise CraspError("positive and near_miss are for verdicts; labels get equal shares")
        self.program, self.count = program, natural("count", count)
        self.positive, self.near_miss, self.prefixes = positive, near_miss, prefixes
        self.spans = list(map(_span, lengths if isinstance(lengths, list) else [lengths]))
        if not self.spans:
            raise CraspError("give at least one range of lengths")
        self._words = words = RandomWords(program, alphabet, seed)
        self.symbols, self._generator = words.symbols, words.generator
        with Task("looking for words"):
            self._labelled = {
                x: LabelledWords(words, x) for x in self.spans if program.output.labels
            }
            self.notes = [note for found in self._labelled.values() for note in found.notes]
            if not self._labelled:
                self._find_classes()
        if words.stand_ins:
            self.notes.append(
                f"{describe_stand_ins(words.stand_ins)}, which the program would not read as "
                "written; an alphabet line in the program keeps them"
            )

    def _find_classes(self) -> None:
        positive = self.positive
        wanted = {True: positive > 0 or self.near_miss > 0, False: positive < 1}
        everything = sorted({length for span in self.spans for length in span})
        probes = self._words.uniform(everything[-1])
        self._classes = {x: _Class(self._words, x, everything, probes) for x in wanted if wanted[x]}
        self.notes = [note for found in self._classes.values() for note in found.notes(everything)]
        for label, share in ((True, positive), (False, 1 - positive)):
            for span in self.spans if share else ():
                if not self._classes[label].among(span):
                    advice = f"choose other lengths, or a positive share of {int(not label)}"
                    raise GenerationError(
                        f"{'; '.join(self._classes[label].notes(span))}; {advice}"
                    )

    @property
    def total(self) -> int:
        """The number of records."""
        return self.count * len(self.spans)

    def __iter__(self) -> Iterator[Record]:
        for span in self.spans:
            size = max(_BATCH // (span[-1] + 100), 1)
            for start in range(0, self.count, size):
                end = min(start + size, self.count)
                yield from self._records(self._batch(span, start, end))

    def _batch(self, span: range, start: int, end: int) -> list[tuple[Integers, Any, str]]:
        """Each word with its label and its kind."""
        if self._labelled:
            return [(*pair, "labelled") for pair in self._labelled[span].draw(start, end)]
        accepted = int(end * self.positive + 0.5) - int(start * self.positive + 0.5)
        rejected = end - start - accepted
        drawn = {"positive": self._draw(True, span, accepted)}
        drawn["near_miss"] = self._near_misses(span, int(rejected * self.near_miss + 0.5))
        drawn["random"] = self._draw(False, span, rejected - len(drawn["near_miss"]))
        return [(word, kind == "positive", kind) for kind, words in drawn.items() for word in words]

    def _records(self, batch: list[tuple[Integers, Any, str]]) -> Iterator[Record]:
        program, (words, labels, kinds) = self.program, zip(*batch, strict=True)
        texts = self._words.texts(words)
        assert tuple(program.answers(texts)) == labels
        each: list[Any] = []
        if self.prefixes:
            each = program.labels_all(texts) if self._labelled else program.run_all(texts)
        for k in self._generator.permutation(len(words)).tolist():
            text = program.encoding.uncommented(texts[k])
            record = {"word": text, "label": labels[k], "length": len(words[k]), "kind": kinds[k]}
            if self.prefixes:
                record["prefix_labels"] = each[k] if self._labelled else each[k].tolist()
            yield record

    def _draw(self, label: bool, span: range, count: int) -> list[Integers]:
        if not count:
            return []
        found = self._classes[label]
        return found.draw(self._generator.choice(found.among(span), count))

    def _near_misses(self, span: range, count: int) -> list[Integers]:
        """Accepted words are edited until they are rejected, and some never are."""
        span = span[1:] if span[0] == 0 else span
        if not count or len(self.symbols) < 2 or not self._classes[True].among(span):
            return []
        pending, found = self._draw(True, span, count), []
        for _ in range(_EDITS):
            if not pending:
                break
            edited = list(map(self._edited, pending, self._generator.random((len(pending), 3))))
            verdicts = self._words.answers(edited)
            found += [word for word, accepts in zip(edited, verdicts, strict=True) if not accepts]
            pending = [word for word, accepts in zip(edited, verdicts, strict=True) if accepts]
        return found

    def _edited(self, word: Integers, chances: Sequence[float]) -> Integers:
        """Two symbols are swapped, which keeps their counts, or one is replaced."""
        word, place = word.copy(), int(chances[1] * len(word))
        if chances[0] < 0.5:
            other = int(chances[2] * len(word))
            word[place], word[other] = word[other], word[place]
        else:
            size = len(self.symbols)
            word[place] = (word[place] + 1 + int(chances[2] * (size - 1))) % size
        return word


class _Class:
    """The accepted words, or the rejected ones. Random words serve wherever they often hit."""

    def __init__(self, source: RandomWords, label: bool, lengths: list[int], probes: Prefixes):
        self._source, self._label = source, label
        often = 8 * probes.shares(label) >= 1
        self._examples = {x: word for x, word in probes.examples(label).items() if often[x]}
        self._rare: set[int] = set()
        self._complete = 0
        if rare := [length for length in lengths if length and not often[length]]:
            claim = Claim("empty" if label else "universal", (source.program,), source.symbols)
            system = None
            with suppress(TooManyCounters):
                system = Product(claim).system
            self._words = words = RareWords(source, label, system, rare)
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


def _span(lengths: Lengths) -> range:
    if isinstance(lengths, range) and lengths and lengths.step > 0:
        span = lengths
    else:
        ends = lengths if isinstance(lengths, tuple) and len(lengths) == 2 else (lengths, lengths)
        span = range(natural("a length", ends[0]), natural("a length", ends[1]) + 1)
    if not span or span[0] < 0 or span[-1] > MAX_LENGTH:
        raise CraspError(
            f"lengths go from a least to a greatest, within 0 to {MAX_LENGTH:,}, "
            f"not {shortened(repr(lengths))}"
        )
    return span


def _listed(lengths: list[int]) -> str:
    runs = np.split(lengths, np.flatnonzero(np.diff(lengths) > 1) + 1)
    texts = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    shown = ", ".join(texts if len(texts) <= 6 else [*texts[:4], "…", texts[-1]])
    return f"length {shown}" if len(lengths) == 1 else f"{counted(len(lengths), 'length')}: {shown}"
