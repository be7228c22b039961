"""Words for a program with labels, with as many for each label as for any other."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from crasp.base.alphabet import quote
from crasp.base.arrays import Integers
from crasp.base.outputs import label_text
from crasp.base.text import shortened
from crasp.datasets.rare import RareWords
from crasp.datasets.source import Drawn, Record, Source, WordSet, exhausted
from crasp.datasets.verdicts import labelled_records
from crasp.datasets.words import RandomWords

Label = str | None

_PROBED = 5_000_000  # symbols of random words
_TRIES = 200  # random words for each label, from which it is judged whether that is common
_COMMON = 10  # of those, that a common label has
_ROUNDS = 200  # of drawing random words until each common label has its share
_MOST_RARE = 16  # labels whose words are searched for in the program's states


class LabelledWords(Source):
    """The labels take turns. One whose words are all excluded has none."""

    def __init__(self, words: RandomWords, spans: Sequence[range], excluded: WordSet) -> None:
        self._words, self._excluded = words, excluded
        self._ranges = {span: _Labels(words, span) for span in spans}
        self.notes = [note for found in self._ranges.values() for note in found.notes]
        for span, found in self._ranges.items() if excluded else ():
            gone = [x for x in found.labels if not self._unseen(span, x, 1)]
            found.labels = [x for x in found.labels if x not in gone]
            if not found.labels:
                raise exhausted("word", span)
            self.notes += [
                str(exhausted(f"word with the label {label_text(x)}", span)) for x in gone
            ]

    def draw(self, span: range, start: int, end: int) -> list[Drawn]:
        labels = self._ranges[span].labels
        wanted = Counter(labels[k % len(labels)] for k in range(start, end))
        drawn = [x for x in self._of(span, wanted.copy()) if x.word not in self._excluded]
        for label, count in (wanted - Counter(x.answer for x in drawn)).items():
            if not (found := self._unseen(span, label, count)):
                raise exhausted(f"word with the label {label_text(label)}", span)
            drawn += found
        return drawn

    def records(self, drawn: list[Drawn]) -> list[Record]:
        return labelled_records(self._words, drawn)

    def _of(self, span: range, wanted: Counter[Label]) -> list[Drawn]:
        return [Drawn(*pair, "labelled") for pair in self._ranges[span].draw(wanted)]

    def _unseen(self, span: range, label: Label, count: int) -> list[Drawn]:
        return self._excluded.outside(lambda size: self._of(span, Counter({label: size})), count)


class _Labels:
    """Of one range of lengths. None counts as a label, and so does every other that has a word."""

    def __init__(self, words: RandomWords, span: range) -> None:
        self._words, self._span = words, span
        labels = (*words.labels, None)
        cost = (span[-1] + 1) * (1 + words.cost // 50)
        self._tries = max(min(_TRIES * len(labels), _PROBED // cost), 1)
        self._found = self._drawn(self._tries)
        self._unused = {label: words[:] for label, words in self._found.items()}
        rare = [x for x in labels if len(self._found[x]) < _COMMON]
        self._searched: dict[Label, RareWords] = {}
        self._absent: set[Label] = set()
        if span[-1] and 0 < len(rare) <= _MOST_RARE:
            self._search(rare)
        self.labels = [x for x in labels if self._found[x] or x in self._searched]
        self._scarce = [x for x in rare if self._found[x] and x not in self._searched]
        self._missing = [x for x in labels if x is not None and x not in self.labels]

    @property
    def notes(self) -> Iterator[str]:
        lengths = f"at lengths {self._span[0]}-{self._span[-1]}"
        groups = {
            "no word has": [x for x in self._missing if x in self._absent],
            "no word was found with": [x for x in self._missing if x not in self._absent],
            "words may repeat, as few were found with": list(map(label_text, self._scarce)),
        }
        for text, labels in groups.items():
            if listed := shortened(" or ".join(map(quote, labels)), 200):
                yield f"{text} the label {listed} {lengths}"

    def draw(self, wanted: Counter[Label]) -> Iterator[tuple[Integers, Label]]:
        """So many words with each label. It uses up the counter."""
        generator = self._words.generator
        for label, found in self._searched.items():
            if count := wanted.pop(label, 0):
                yield from ((x, label) for x in found.draw(generator.choice(found.lengths, count)))
        for _ in range(_ROUNDS):
            for label, words in self._unused.items():
                wanted[label] -= (taken := min(wanted[label], len(words)))
                yield from ((words.pop(), label) for _ in range(taken))
            if set(+wanted) <= set(self._scarce):
                break
            self._unused = self._drawn(max(self._tries, 2 * wanted.total()))
        for label, count in (+wanted).items():
            yield from (
                (self._found[label][k % len(self._found[label])], label) for k in range(count)
            )

    def _drawn(self, count: int) -> dict[Label, list[Integers]]:
        words, found = (
            self._words.random(self._words.generator.choice(self._span, count)),
            defaultdict(list),
        )
        for word, label in zip(words, self._words.answers(words), strict=True):
            found[label].append(word)
        return found

    def _search(self, labels: Sequence[Label]) -> None:
        for label in labels:
            if (system := self._words.system(label)) is None:
                return
            rare = RareWords(
                self._words, label, system, [*filter(None, self._span)], 1 / len(labels)
            )
            if rare.lengths:
                self._searched[label] = rare
            elif rare.complete == self._span[-1]:
                self._absent.add(label)
