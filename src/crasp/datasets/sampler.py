"""Labelled words for any language. docs/guides/data.md states their distribution."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import compress
from numbers import Real
from typing import Any, TypedDict, Unpack, cast

from crasp.automata.notation import Syntax
from crasp.base.errors import CraspError, natural
from crasp.base.files import PathLike
from crasp.base.progress import Task
from crasp.base.text import shortened
from crasp.datasets.files import excluded_words, json_pieces, write_records
from crasp.datasets.futures import Futures, automaton_of, futures_of
from crasp.datasets.labels import LabelledWords
from crasp.datasets.prompts import PromptedWords
from crasp.datasets.sequences import SequenceWords, ValuedWords
from crasp.datasets.source import Drawn, Record, Source, WordSet
from crasp.datasets.subjects import RegularLanguage, Subject, subject_of
from crasp.datasets.verdicts import BalancedWords
from crasp.datasets.words import AutomatonWords, ProgramWords, RandomWords, visited
from crasp.program import Program

MAX_LENGTH = 5000
MAX_SYMBOLS = 500_000_000  # that `sample` holds at once
_BATCH = 4_000_000  # symbols

Lengths = int | range | tuple[int, int]


class Dataset(list[Record]):
    """The records. `notes` says which lengths have no word of a class, or none that was found."""

    notes: tuple[str, ...] = ()


class SampleOptions(TypedDict, total=False):
    regex: Any
    syntax: Syntax | None
    name: str | None
    alphabet: Iterable[Any] | None
    seed: int
    positive: float
    near_miss: float
    prefixes: bool
    next_symbols: bool
    states: bool
    answers: bool
    prompts: Any
    distinct: bool | None
    exclude: Any


def sample(
    program: Any = None,
    count: int = 1000,
    lengths: Lengths | list[Lengths] = (0, 50),
    **options: Unpack[SampleOptions],
) -> Dataset:
    """All the records of a `Sampler` with these arguments, as a list."""
    sampler = Sampler(program, count, lengths, **options)
    if sum(count * (span[-1] + 100) for span in sampler.spans) * sampler.weight > MAX_SYMBOLS:
        raise CraspError("that is too many words to hold at once; `crasp sample` writes any number")
    dataset = Dataset(sampler.counted())
    dataset.notes = tuple(sampler.notes)
    return dataset


class Sampler:
    """Yields `count` labelled words for each range of lengths, given as (least, greatest).

    `program` is one in C-RASP or RASP, its name, a regex or a DFA. For a language, a share
    `positive` of the words is accepted, and of the others a share `near_miss` is one edit away from
    an accepted word. A program with OUTPUT lines gets as many words for each of its labels.

    `prefixes`, `next_symbols` and `states` add those of each prefix to a record. With `answers`, a
    record is a prompt and what follows it. No word is in `exclude`: files, or lists of records.
    """

    def __init__(
        self,
        program: Any = None,
        count: int = 1000,
        lengths: Lengths | list[Lengths] = (0, 50),
        *,
        regex: Any = None,
        syntax: Syntax | None = None,
        name: str | None = None,
        alphabet: Iterable[Any] | None = None,
        seed: int = 0,
        positive: float = 0.5,
        near_miss: float = 0.5,
        prefixes: bool = False,
        next_symbols: bool = False,
        states: bool = False,
        answers: bool = False,
        prompts: Any = None,
        distinct: bool | None = None,
        exclude: Any = None,
    ) -> None:
        for option, share in (("positive", positive), ("near_miss", near_miss)):
            if not (isinstance(share, Real) and 0 <= float(share) <= 1):
                raise CraspError(f"{option} is a share from 0 to 1, not {shortened(repr(share))}")
        self.count, self.spans = natural("count", count), spans_of(lengths)
        if not self.spans:
            raise CraspError("give at least one range of lengths")
        self.program = subject = subject_of(program, regex, alphabet, syntax, name)
        self._words = words = words_of(subject, alphabet, seed)
        self.symbols, self._prefixes = words.symbols, prefixes
        answers = answers or prompts is not None or distinct is not None
        self._is_language = not (answers or words.labels or isinstance(words, SequenceWords))
        if not self._is_language and (positive, near_miss) != (0.5, 0.5):
            raise CraspError("positive and near_miss are for verdicts; labels get equal shares")
        if prefixes and (answers or isinstance(words, SequenceWords)):
            raise CraspError("prefixes are for verdicts and labels")
        if (next_symbols or states) and not self._is_language:
            raise CraspError("next symbols and states are for languages, which accept or reject")
        self._futures: Futures | None = futures_of(words) if next_symbols else None
        self._automaton = automaton_of(words) if states else None
        if states and self._automaton is None:
            raise CraspError("no finite automaton was found for the program; give a regex or a DFA")
        excluded = WordSet(() if exclude is None else excluded_words(exclude, words))
        with Task("looking for words"):
            if answers:
                source = prompted_words(words, self.spans, excluded, prompts, alphabet, distinct)
            else:
                source = labelled_words(words, self.spans, excluded, positive, near_miss)
        self._source, self.notes = source, [*source.notes, *words.notes]

    @property
    def total(self) -> int:
        """The number of records."""
        return self.count * len(self.spans)

    @property
    def weight(self) -> int:
        """The size of a record, in symbols for each of its word's."""
        return 1 + len(self.symbols) // 8 * (self._futures is not None)

    def __iter__(self) -> Iterator[Record]:
        for span in self.spans:
            size = max(_BATCH // (span[-1] + 100) // self.weight, 1)
            for start in range(0, self.count, size):
                drawn = self._source.draw(span, start, min(start + size, self.count))
                records = self._source.records(drawn)
                for field, column in self._columns(drawn):
                    for record, value in zip(records, column, strict=True):
                        record[field] = value
                yield from map(records.__getitem__, self._words.generator.permutation(len(drawn)))

    def counted(self) -> Iterator[Record]:
        """The records, with their progress shown on a terminal."""
        with Task("drawing words", self.total) as task:
            yield from task.counting(self)

    def lines(self, as_array: bool = False) -> Iterator[str]:
        """The text of JSON Lines, or of one JSON array, in pieces."""
        return json_pieces(self.counted(), as_array)

    def save(self, path: PathLike, format: str = "jsonl", force: bool = False) -> None:
        """Write a file of "jsonl" or "json", or a folder in the layout of "flare"."""
        if format == "flare":
            if not self._is_language:
                raise CraspError("FLaRe's layout is for languages, which accept or reject")
            self._futures = self._futures or futures_of(self._words)
        write_records(self.counted(), path, format, self._words.encoding.split, force)

    def _columns(self, drawn: list[Drawn]) -> Iterator[tuple[str, list[Any]]]:
        words, codes = self._words, [x.word for x in drawn]
        if self._prefixes:
            yield "prefix_labels", [x if words.labels else x.tolist() for x in words.along(codes)]
        if self._futures:
            tables, sets = self._futures(codes), dict[bytes, list[str]]()

            def listed(row: bytes) -> list[str]:
                if row not in sets:
                    sets[row] = list(compress(words.symbols, row))
                return sets[row][:]

            kind = f"V{len(words.symbols) + 1}"
            rows = (x.copy(order="C").view(kind).ravel().tolist() for x in tables)
            yield "next_symbols", [list(map(listed, x)) for x in rows]
            yield "may_end", [table[:, -1].tolist() for table in tables]
        if self._automaton:
            yield "states", [visited(self._automaton, word) for word in codes]


def words_of(subject: Subject, alphabet: Iterable[Any] | None, seed: int) -> RandomWords:
    if isinstance(subject, Program):
        return ProgramWords(subject, alphabet, seed)
    if not isinstance(subject, RegularLanguage):
        return SequenceWords(cast("Any", subject), alphabet, seed)
    words = AutomatonWords(subject.automaton, seed)
    words.notes += filter(None, [subject.reading])
    return words


def labelled_words(
    words: RandomWords,
    spans: list[range],
    excluded: WordSet,
    positive: float = 0.5,
    near_miss: float = 0.5,
    lenient: bool = False,
) -> Source:
    if isinstance(words, SequenceWords):
        return ValuedWords(words, spans, excluded)
    if words.labels:
        return LabelledWords(words, spans, excluded)
    return BalancedWords(words, spans, excluded, positive, near_miss, lenient)


def prompted_words(
    words: RandomWords,
    spans: list[range],
    excluded: WordSet,
    prompts: Any,
    alphabet: object,
    distinct: bool | None,
) -> Source:
    if not (isinstance(words, ProgramWords) and words.program.output.continues):
        raise CraspError("answers are for a generator or a program with OUTPUT lines")
    language = None
    if prompts is not None:
        program, regex = (None, prompts) if isinstance(prompts, str) else (prompts, None)
        subject = subject_of(program, regex, words.encoding.symbols)
        language = words_of(subject, None, int(words.generator.integers(2**62)))
        if language.labels or isinstance(language, SequenceWords):
            raise CraspError("prompts is a regex, a DFA or a program that accepts words")
    return PromptedWords(words, spans, excluded, language, alphabet is not None, distinct)


def spans_of(lengths: Lengths | list[Lengths]) -> list[range]:
    return list(map(span_of, lengths if isinstance(lengths, list) else [lengths]))


def span_of(lengths: Lengths) -> range:
    if isinstance(lengths, range) and lengths and lengths.step > 0:
        span = lengths
    else:
        is_pair = isinstance(lengths, tuple | list) and len(lengths) == 2
        ends: Any = lengths if is_pair else (lengths, lengths)
        span = range(natural("a length", ends[0]), natural("a length", ends[1]) + 1)
    if not span or span[0] < 0 or span[-1] > MAX_LENGTH:
        raise CraspError(
            f"lengths go from a least to a greatest, within 0 to {MAX_LENGTH:,}, "
            f"not {shortened(repr(lengths))}"
        )
    return span
