"""Labelled words, checked, as the distinct prefixes that have an answer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from crasp.base.alphabet import Alphabet, Word, checked_symbol, concatenated, quote
from crasp.base.alphabet_text import read_alphabet
from crasp.base.arrays import Array, Flags, Integers
from crasp.base.errors import CraspError, ProgramError, WordError
from crasp.base.lists import paired
from crasp.base.text import composed, counted, shortened
from crasp.language.names import plain_label
from crasp.program import Program

MAX_SYMBOLS, MAX_LABELS, MAX_LENGTH, MAX_TOTAL = 1000, 256, 100_000, 20_000_000

Kind = Literal["verdicts", "labels", "next-symbols"]
Answer = bool | str | frozenset[str | None] | None
"""A verdict, a label, or the symbols that may follow, in which None is the end."""


class Row(NamedTuple):
    """A word, and answers for its last prefixes: one for itself, or up to one more than its length.

    With `is_whole`, there has to be one for each position.
    """

    word: Word
    answers: Sequence[Any]
    is_whole: bool = False


class Suspect(NamedTuple):
    """A given label that the program contradicts. It is at a `position` of a `word`."""

    example: int
    place: str
    word: str
    position: int
    label: Answer
    answer: Answer

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        values = (sorted(x, key=str) if isinstance(x, frozenset) else x for x in self)
        return dict(zip(self._fields, values, strict=True))

    def __str__(self) -> str:
        is_last = self.position in (len(self.word), len(self.word.split()))
        word = shortened(quote(self.word)) + f" at position {self.position:,}" * (not is_last)
        return f"{self.place}: {word} has {shown(self.label)}, not {shown(self.answer)}"


def rows_of(words: Iterable[Word], labels: Iterable[Any]) -> list[Row]:
    rows = []
    for word, label in paired(words=words, labels=labels):
        label = label.tolist() if hasattr(label, "tolist") else label
        is_list = isinstance(label, Sequence) and not isinstance(label, str | bytes)
        rows.append(Row(word, label, True) if is_list else Row(word, [label]))
    return rows


@dataclass
class Examples:
    """Label k is `classes[given[k]]`, for the first `lengths[k]` symbols of word `owners[k]`."""

    alphabet: Alphabet
    words: list[Integers]
    owners: Integers
    lengths: Integers
    given: Integers
    classes: list[Answer]
    kind: Kind
    place: Callable[[int], str]

    @classmethod
    def of(
        cls,
        rows: Sequence[Row],
        alphabet: Iterable[str] | None = None,
        place: Callable[[int], str] = "words[{}]".format,
    ) -> Examples:
        encoding = _alphabet(rows, alphabet, place)
        words = _encoded(rows, encoding, place)
        sizes = np.array([len(word) for word in words], int)
        counts = np.array([len(row.answers) for row in rows], int)
        whole = np.array([row.is_whole for row in rows], bool)
        for k in np.flatnonzero((whole & (counts != sizes)) | (counts > sizes + 1)).tolist():
            found = f"{counted(sizes[k], 'symbol')} and {counted(counts[k], 'label')}"
            raise CraspError(f"{place(k)}: the word has {found}; give one label, or one a position")
        if not counts.any():
            raise CraspError("there are no examples")
        owners = np.arange(len(rows)).repeat(counts)
        lengths = np.arange(len(owners)) + (sizes + 1 - counts.cumsum())[owners]
        answers = list(chain.from_iterable(row.answers for row in rows))
        given, classes, kind = _classes(answers, lambda k: place(int(owners[k])))
        return cls(encoding, words, owners, lengths, given, classes, kind, place)

    @cached_property
    def texts(self) -> list[str]:
        symbols = np.array(self.alphabet.symbols, object)
        return [self.alphabet.join(symbols[word].tolist()) for word in self.words]

    def prefix(self, k: int) -> Integers:
        return self.words[int(self.owners[k])][: self.lengths[k]]

    @cached_property
    def _slots(self) -> tuple[Integers, Integers]:
        """Where each word starts and each label is, if a word has a slot for every prefix."""
        sizes = np.array([len(word) + 1 for word in self.words])
        starts = sizes.cumsum() - sizes
        return starts, starts[self.owners] + self.lengths

    @cached_property
    def groups(self) -> Integers:
        """A number for each label, equal where the prefixes are. They are told by a 64-bit hash."""
        starts, slots = self._slots
        codes = np.concatenate([x for word in self.words for x in ([0], word)]).astype(np.uint64)
        positions = np.arange(len(codes)) - starts.repeat(np.diff(starts, append=len(codes)))
        keys = codes + positions.astype(np.uint64) * np.uint64(MAX_SYMBOLS)
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0x9E3779B97F4A7C15):
            keys = (keys ^ keys >> np.uint64(29)) * np.uint64(factor)
        sums = keys.cumsum()
        return np.unique(sums[slots] - sums[starts[self.owners]], return_inverse=True)[1]

    def majority(self) -> Integers:
        """For each different prefix, the first of the labels that have its commonest answer."""
        pairs = self.groups * len(self.classes) + self.given
        _, firsts, votes = np.unique(pairs, return_index=True, return_counts=True)
        firsts = firsts[np.lexsort((firsts, -votes, self.groups[firsts]))]
        return firsts[np.diff(self.groups[firsts], prepend=-1) > 0]

    def check_agreement(self, chosen: Integers, allowed: int) -> None:
        others = np.flatnonzero(self.given != self.given[chosen][self.groups])
        if len(others) <= allowed:
            return
        lines = []
        for k in others[np.argsort(self.lengths[others], kind="stable")[:5]]:
            both = sorted([chosen[self.groups[k]], k])
            told = [f"{shown(self.classes[self.given[x]])} at {self._where(x)}" for x in both]
            word = self.alphabet.join(self.alphabet.decode(self.prefix(k)))
            lines.append(f"\n  {shortened(quote(word))} has {' and '.join(told)}")
        raise CraspError(
            f"the examples contradict each other, so at least {len(others):,} of "
            f"{counted(len(self.given), 'label')} must be wrong:{''.join(lines)}\n"
            "Correct them, or allow such a share of wrong labels with --noise (noise)."
        )

    def _where(self, k: int) -> str:
        owner = int(self.owners[k])
        is_last = self.lengths[k] == len(self.words[owner])
        return self.place(owner) + f" (position {self.lengths[k]:,})" * (not is_last)

    def verdicts(self, program: Program) -> Array:
        """Its verdict where each label is."""
        if len(self.given) <= len(self.words) and self._are_last:
            return program.accepts_all(self.texts)[self.owners]
        start = np.array([program.accepts("")])
        return self._at_labels([(start, row) for row in program.run_all(self.texts)])

    def mistakes(self, program: Program) -> list[Suspect]:
        """The labels that the interpreter's run of the program contradicts."""
        found: Any
        if self.kind == "verdicts":
            found = self.verdicts(program)
        elif self.kind == "labels":
            start = program.answers([""])
            rows = [(start, np.array(row, object)) for row in program.labels_all(self.texts)]
            found = self._at_labels(rows)
        else:
            flags = self._at_labels([(row,) for row in program.allowed_all(self.texts)])
            found = token_sets(flags, program.alphabet)
        wrong = np.flatnonzero(found != np.array(self.classes, found.dtype)[self.given])
        columns = self.owners[wrong], self.lengths[wrong], self.given[wrong], found[wrong]
        return [
            Suspect(owner, self.place(owner), self.texts[owner], length, self.classes[given], own)
            for owner, length, given, own in zip(*(x.tolist() for x in columns), strict=True)
        ]

    @cached_property
    def _are_last(self) -> bool:
        return bool((np.array([len(x) for x in self.words])[self.owners] == self.lengths).all())

    def _at_labels(self, rows: Sequence[Sequence[Any]]) -> Array:
        return np.take(np.concatenate(list(chain.from_iterable(rows))), self._slots[1], axis=0)


def token_sets(flags: Flags, symbols: Sequence[str]) -> Array:
    """For each row of flags, one for each symbol and then the end, the tokens that it allows."""
    tokens = (*symbols, None)
    rows = np.ascontiguousarray(flags).view(f"V{len(tokens)}").ravel()
    _, firsts, inverse = np.unique(rows, return_index=True, return_inverse=True)
    return np.array([frozenset(compress(tokens, row)) for row in flags[firsts]], object)[inverse]


def shown(answer: Answer) -> str:
    if isinstance(answer, frozenset):
        tokens = [*sorted(quote(x) for x in answer if x is not None), *["EOS"] * (None in answer)]
        return shortened("{" + " ".join(tokens) + "}")
    if isinstance(answer, str):
        return shortened(quote(answer))
    return "no label" if answer is None else "accept" if answer else "reject"


def are_spaced(texts: Sequence[str]) -> bool:
    """Whether white space parts the symbols. In just a few of the words, it is taken as stray."""
    sizes = [len(text.split()) for text in texts]
    return 5 * sum(size > 1 for size in sizes) > sum(size > 0 for size in sizes)


def _check_spacing(rows: Sequence[Row], place: Callable[[int], str]) -> None:
    """Raise if some words are written with spaces and others without, and neither way prevails."""
    parts = {k: composed(x.word).split() for k, x in enumerate(rows) if isinstance(x.word, str)}
    spaced = [k for k, x in parts.items() if len(x) > 1]
    joined = [k for k, x in parts.items() if len(x) == 1 < len(x[0])]
    if not spaced or not joined or len(parts) < len(rows):
        return
    has_whole_words = any(len(token) > 1 for k in spaced for token in parts[k])
    if has_whole_words == are_spaced([" ".join(x) for x in parts.values()]):
        return
    tokens = set(chain.from_iterable(parts.values()))
    is_stray = len(spaced) <= max(2, len(rows) // 100) and len(tokens) > len(set("".join(tokens)))
    if not (has_whole_words and is_stray):
        first, second = (shortened(quote(" ".join(parts[x[0]]))) for x in (joined, spaced))
        raise CraspError(
            f"{place(joined[0])}: {first} may be one symbol or several, as {second} at "
            f"{place(spaced[0])} has white space; give --alphabet (alphabet)"
        )


def _alphabet(
    rows: Sequence[Row], given: Iterable[str] | None, place: Callable[[int], str]
) -> Alphabet:
    """By default a string's symbols are its characters, unless the words have spaces."""
    texts = [composed(row.word) for row in rows if isinstance(row.word, str)]
    if given is not None:
        named = {*"".join(texts)}
        if any(text.split()[1:] for text in texts):
            named.update(*map(str.split, texts))
        symbols = read_alphabet(given, named - {" "})
    else:
        _check_spacing(rows, place)
        parts = [text.split() for text in texts]
        is_spaced = are_spaced(texts) or len(texts) < len(rows)
        found = set(chain.from_iterable(parts if is_spaced else map("".join, parts)))
        for k, row in enumerate(rows):
            if not isinstance(row.word, str):
                found.update(_checked(place, k, Alphabet((), True).split, row.word))
        for row in rows:
            if row.answers and isinstance(row.answers[0], frozenset):
                found.update(x for x in frozenset().union(*row.answers) if x is not None)
        for symbol in found:
            try:
                checked_symbol(symbol)
            except ProgramError as error:
                owner = next((k for k, row in enumerate(rows) if symbol in row.word), 0)
                raise CraspError(f"{place(owner)}: {error}") from None
        symbols = tuple(sorted(found, key=lambda x: (x.isdecimal() and len(x), x)))
    if not symbols:
        raise CraspError("no word has a symbol" if rows else "there are no examples")
    if len(symbols) > MAX_SYMBOLS:
        raise CraspError(f"there are {len(symbols):,} symbols, and the limit is {MAX_SYMBOLS:,}")
    return Alphabet(symbols, True)


def _checked(place: Callable[[int], str], k: int, function: Callable[[Any], Any], x: Any) -> Any:
    try:
        return function(x)
    except (WordError, ProgramError) as error:
        raise CraspError(f"{place(k)}: {error}") from None


def _encoded(
    rows: Sequence[Row], alphabet: Alphabet, place: Callable[[int], str]
) -> list[Integers]:
    words = [_checked(place, k, alphabet.encode, row.word) for k, row in enumerate(rows)]
    ends = np.cumsum(sizes := [len(word) for word in words]).tolist()
    if max(sizes, default=0) > MAX_LENGTH:
        raise CraspError(f"{place(int(np.argmax(sizes)))}: a word may have {MAX_LENGTH:,} symbols")
    if sum(sizes) > MAX_TOTAL:
        raise CraspError(f"the words have {sum(sizes):,} symbols, and the limit is {MAX_TOTAL:,}")
    flat = concatenated(words)
    codes: Array = (
        np.frombuffer(flat, np.uint8) if isinstance(flat, bytes) else np.array(flat, "i2")
    )
    return [codes[end - size : end] for end, size in zip(ends, sizes, strict=True)]


def _classes(
    answers: list[Any], place: Callable[[int], str]
) -> tuple[Integers, list[Answer], Kind]:
    """True and False, or 1 and 0, are verdicts. Any other labels are taken as text."""
    try:
        distinct = list(dict.fromkeys(answers))
    except TypeError:
        k = next(k for k, x in enumerate(answers) if isinstance(x, list | dict | set | np.ndarray))
        raise CraspError(f"{place(k)}: {shortened(repr(answers[k]))} is not a label") from None
    kind: Kind = "labels"
    meanings: list[Answer]
    if all(isinstance(x, frozenset) for x in distinct):
        kind, meanings = "next-symbols", distinct
    elif all(isinstance(x, Real | np.bool_) and x in (0, 1) for x in distinct):
        kind, meanings = "verdicts", list(map(bool, distinct))
    else:
        meanings = [
            _checked(lambda k: place(answers.index(distinct[k])), k, _label, x)
            for k, x in enumerate(distinct)
        ]
    classes = list(dict.fromkeys(meanings))
    if classes == [None]:
        raise CraspError("every label is None")
    if len(classes) > MAX_LABELS:
        raise CraspError(f"there are {len(classes):,} labels, and the limit is {MAX_LABELS:,}")
    numbers = {x: classes.index(meaning) for x, meaning in zip(distinct, meanings, strict=True)}
    return np.array([numbers[x] for x in answers]), classes, kind


def _label(label: object) -> str | None:
    if label is None:
        return None
    if isinstance(label, bool | np.bool_):
        raise WordError(f"{label} is a verdict, and other examples have labels")
    if isinstance(label, Integral) or (isinstance(label, float) and label.is_integer()):
        return str(int(label))
    if not isinstance(label, str):
        raise WordError(
            f"a label is a Boolean, a whole number or text, not {shortened(repr(label))}"
        )
    return plain_label(checked_symbol(label))
