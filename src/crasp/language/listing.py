"""A whole program as it was written, and the rules on what it must define."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from crasp.base.alphabet import Alphabet, symbol_fault
from crasp.base.outputs import LabelOutput, NextTokenOutput, Output, VerdictOutput
from crasp.base.text import shortened
from crasp.language.names import NEXT_EOS, OUTPUT, next_name, next_symbol, subscript
from crasp.language.nodes import Count, Definition, Match, Name, tested_symbols, walk_all


class BadOutput(Exception):
    """A fault in the verdict or in a generator's definitions, shown at the definition `name`."""

    def __init__(self, name: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.name, self.message, self.hint = name, message, hint


@dataclass(frozen=True, eq=False)
class Listing:
    """Typed definitions, and the alphabet if it is declared.

    Comment lines keep their `//`, and an empty one stands for a blank line. A program that has a
    `#cstar` line reads `objects`: tokens that are numbers, of which there may be any number.
    """

    definitions: tuple[Definition, ...]
    declared: tuple[str, ...] | None
    header: tuple[str, ...] = ()
    footer: tuple[str, ...] = ()
    objects: bool = False

    @cached_property
    def types(self) -> dict[str, bool]:
        """Whether each name is a Boolean."""
        return {definition.name: definition.boolean for definition in self.definitions}

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        """The declared symbols, or else those that the program tests or generates."""
        if self.declared is not None:
            return self.declared
        generated = filter(None, map(next_symbol, self.types)) if self.output.generates else ()
        return tuple(dict.fromkeys([*tested_symbols(self.definitions), *generated]))

    @cached_property
    def matches(self) -> set[Match]:
        nodes = walk_all(self.definitions)
        return {match for node in nodes if isinstance(node, Count) for match in node.matches}

    @property
    def compares_tokens(self) -> bool:
        """Whether it can tell apart symbols that it does not test."""
        return self.objects or bool(self.matches)

    @cached_property
    def encoding(self) -> Alphabet:
        """With no alphabet, a program that matches tokens also tells the unknown ones apart."""
        if self.declared is not None or not self.compares_tokens:
            return Alphabet(self.symbols, self.declared is not None)
        numbers = self.objects or any(match.shift is not None for match in self.matches)
        return Alphabet(self.symbols, False, "numbers" if numbers else "text")

    @cached_property
    def lines(self) -> list[list[Definition]]:
        """The definitions of each line. A family has several."""
        runs = groupby(self.definitions, lambda definition: definition.line or definition)
        return [list(definitions) for _, definitions in runs]

    @cached_property
    def output(self) -> Output:
        if labels := [x.label for x in self.definitions if x.label is not None]:
            return LabelOutput(tuple(dict.fromkeys(labels)))
        return NextTokenOutput() if NEXT_EOS in self.types else VerdictOutput()

    @cached_property
    def next_names(self) -> tuple[str, ...]:
        """A generator's definition for each symbol, and then the one for the end."""
        return (*map(next_name, self.symbols), NEXT_EOS)

    def check_outputs(self) -> None:
        defined = [name for name in self.next_names if name in self.types]
        if self.output.labels:
            for name in (name for name in (NEXT_EOS, OUTPUT) if name in self.types):
                message = f"a program with OUTPUT(x) lines cannot also define {name}"
                raise BadOutput(name, message, "rename it, or write OUTPUT(x) with its label")
            return
        if not defined or self.output.generates:
            self._check_near_misses()
        if not defined:
            name = self.definitions[-1].name
            if not self.types[name]:
                message = "the last definition is the verdict and must be a Boolean, but "
                hint = f"add a comparison after it, such as Y := {shortened(name)} > 0"
                raise BadOutput(name, f"{message}{shortened(name)} is a count", hint)
            return
        for name in self.next_names:
            if name not in self.types:
                hint = "a generator defines Next_a for each symbol a, and Next_EOS"
                raise BadOutput(defined[-1], f"the generator has no {shortened(name)}", hint)
            if not self.types[name]:
                hint = "it says whether that token may come next"
                raise BadOutput(name, f"{shortened(name)} must be a Boolean", hint)
        for symbol in self.symbols:
            if fault := symbol_fault(symbol):
                raise BadOutput(next_name(symbol), fault, "")

    def _check_near_misses(self) -> None:
        """A definition such as `NEXT_a`, which nothing uses, was meant to be a generator's."""
        outputs = set(self.next_names)
        near = [x for x in self.types if x not in outputs and re.match("(?i)next_.", x)]
        if not near:
            return
        nodes = walk_all(self.definitions)
        used = {node.name for node in nodes if isinstance(node, Name)}
        for name in (name for name in near if name not in used):
            symbol = subscript(name)
            ends = symbol.upper() == "EOS"
            if ends or len(symbol) == 1 or symbol in self.symbols or name.startswith("NEXT_"):
                meant = NEXT_EOS if ends else next_name(symbol)
                message = f"{shortened(name)} has no effect on what is generated"
                hint = f"a generator spells it {shortened(meant)}; otherwise, rename it"
                if meant == name:
                    hint = f"add {'its symbol to the alphabet' if self.declared else NEXT_EOS}"
                raise BadOutput(name, message, hint)
