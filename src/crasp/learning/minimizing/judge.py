"""Whether a candidate equals the given program: first on some words, and then by proof."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, islice, product
from random import Random
from typing import Any

from crasp.base.alphabet import spare_symbols
from crasp.base.deadline import check_time
from crasp.base.errors import CraspError
from crasp.datasets.sampler import sample
from crasp.language import nodes as n
from crasp.language.printer import format_listing
from crasp.learning.examples import token_sets
from crasp.program import Program, reparse
from crasp.prove.prover import equivalent

Word = tuple[str, ...]
_SHORT, _DRAWN, _LONGEST = 250, 200, 40
_PER_OPERATION = 1e-3  # seconds that drawing words may take, which cannot be cut short
_KEPT = 2000  # symbols of a counterexample


class Judge:
    """`symbols` end with one that stands for all others, if the alphabet is not declared."""

    def __init__(self, program: Program, deadline: float, patience: float, seed: int) -> None:
        self.program, self._deadline, self._patience = program, deadline, patience
        self._other = next(spare_symbols(program.alphabet))
        is_open = not (program.encoding.declared or program.is_generator)
        self.symbols = (*program.alphabet, *[self._other] * is_open)
        random = Random(seed)
        self.words = list(islice(short_words(self.symbols), _SHORT))
        for _ in range(_DRAWN // 2):
            self.words.append(tuple(random.choices(self.symbols, k=random.randint(1, _LONGEST))))
        with suppress(CraspError):  # It may accept no word, or all.
            check_time(_PER_OPERATION * len(program.machine.operations))
            drawn = sample(program, _DRAWN, (1, _LONGEST), seed=seed, alphabet=self.symbols)
            self.words += [tuple(program.encoding.split(x["word"])) for x in drawn]
        self.words = [x for x in dict.fromkeys(self.words) if set(x) <= set(self.symbols)]
        self.wanted = answers(program, self.words)
        self.counterexamples: list[Word] = []

    def agrees(self, candidate: Program) -> bool:
        """On the words so far."""
        is_alike = candidate.encoding.by_character == self.program.encoding.by_character
        return is_alike and all(
            answers(candidate, self.words[part]) == self.wanted[part]
            for part in (slice(-20, None), slice(-20))
        )

    def is_equal(self, candidate: Program) -> bool | None:
        """None if that is unknown. If it is not, a word that shows so joins the others."""
        if candidate.encoding.by_character != self.program.encoding.by_character:
            return None
        for first, second in zip(*map(_recognizers, (self.program, candidate)), strict=True):
            check_time()
            seconds = min(self._patience, self._deadline - time.monotonic())
            verdict = equivalent(first, second, max(seconds, 1e-3))
            if not verdict:
                word = [
                    x if x in self.symbols else self._other for x in verdict.counterexample or ()
                ]
                if verdict.counterexample is None or len(word) > _KEPT or {*word} - {*self.symbols}:
                    return None
                self.words.append(tuple(word))
                self.counterexamples.append(tuple(word))
                self.wanted += answers(self.program, [tuple(word)])
                return False
        return True

    def with_alphabet(self, candidate: Program) -> Program:
        """Declared as the given program's is, or not."""
        return Program(replace(candidate.listing, declared=self.program.listing.declared))


def short_words(symbols: tuple[str, ...]) -> Iterator[Word]:
    lengths = count() if len(symbols) > 1 else range(_LONGEST)
    return chain.from_iterable(product(symbols, repeat=length) for length in lengths)


def answers(program: Program, words: list[Word]) -> list[list[Any]]:
    """For each prefix of each word, the empty one too."""
    if program.is_generator:
        return [token_sets(x, program.alphabet).tolist() for x in program.allowed_all(words)]
    start = program.answers([()])
    if program.output.labels:
        return [start + row for row in program.labels_all(words)]
    return [start + row.tolist() for row in program.run_all(words)]


def rewritten(root: n.Node, change: Callable[[n.Node], n.Node | None]) -> n.Node:
    """With each node for which `change` gives another replaced."""
    found: dict[n.Node, n.Node] = {}
    for node in n.walk(root):
        operands = tuple(found[x] for x in node.operands)
        own = replace(node, operands=operands) if isinstance(node, n.Compound) else node
        found[node] = change(node) or own
    return found[root]


def _recognizers(program: Program) -> Iterator[Program]:
    """A generator has to keep each of its Next_ lines, even after a word that it cannot produce."""
    if not program.is_generator:
        yield program
        return
    names = {name: n.Name(f"D_{k}") for k, name in enumerate(program.names)}

    def renamed(node: n.Node) -> n.Node | None:
        return names[node.name] if isinstance(node, n.Name) else None

    definitions = [
        n.Definition(names[x.name].name, rewritten(x.value, renamed), x.boolean)
        for x in program.listing.definitions
    ]
    for name in program.listing.next_names:
        lines = (*definitions, n.Definition("Y", names[name], True))
        yield reparse(format_listing(replace(program.listing, definitions=lines)))
