"""Words for a program with labels, with as many for each label as for any other."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from crasp.automata.automaton import nothing
from crasp.base.alphabet import quote
from crasp.base.arrays import Integers
from crasp.base.outputs import label_text
from crasp.base.text import shortened
from crasp.datasets.rare import RareWords
from crasp.datasets.words import RandomWords
from crasp.states.finite import FiniteLowering, TooManyCounters
from crasp.states.system import System

Label = str | None

_PROBED = 5_000_000  # symbols of random words
_TRIES = 200  # random words for each label, from which it is judged whether that is common
_COMMON = 10  # of those, that a common label has
_ROUNDS = 200  # of drawing random words until each common label has its share
_MOST_RARE = 16  # labels whose words are searched for in the program's states


class LabelledWords:
    """Of one range of lengths. None counts as a label, and so does every other that has a word."""

    def __init__(self, words: RandomWords, span: range) -> None:
        self._words, self._span = words, span
        labels = (*words.program.output.labels, None)
        cost = (span[-1] + 1) * (1 + len(words.program.machine.operations) // 50)
        self._tries = max(min(_TRIES * len(labels), _PROBED // cost), 1)
        self._found = self._drawn(self._tries)
        self._unused = {label: words[:] for label, words in self._found.items()}
        rare = [x for x in labels if len(self._found[x]) < _COMMON]
        self._searched: dict[Label, RareWords] = {}
        self._absent: set[Label] = set()
        with suppress(TooManyCounters):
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

    def draw(self, start: int, end: int) -> Iterator[tuple[Integers, Label]]:
        """The labels take turns, and these are the turns from `start` to `end`."""
        generator = self._words.generator
        wanted = Counter(self.labels[k % len(self.labels)] for k in range(start, end))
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
        program, symbols = self._words.program, self._words.symbols
        lowering = FiniteLowering(symbols, program.alphabet)
        for definition in program.listing.definitions:
            lowering.define(definition)
        holds = lowering.labels(program.listing)
        for label in labels:
            system = System.of(lowering.operations, nothing(symbols), (holds[label], holds[label]))
            rare = RareWords(
                self._words, label, system, [*filter(None, self._span)], 1 / len(labels)
            )
            if rare.lengths:
                self._searched[label] = rare
            elif rare.complete == self._span[-1]:
                self._absent.add(label)
