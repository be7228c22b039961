"""A whole program as it was written, and the rules on what it must define."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from crasp.base.alphabet import symbol_fault
from crasp.base.outputs import NextTokenOutput, Output, VerdictOutput
from crasp.base.text import shortened
from crasp.language.names import NEXT_EOS, next_name, next_symbol, subscript
from crasp.language.nodes import Definition, Name, tested_symbols, walk


class BadOutput(Exception):
    """A fault in the verdict or in a generator's definitions, shown at the definition `name`."""

    def __init__(self, name: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.name, self.message, self.hint = name, message, hint


@dataclass(frozen=True, eq=False)
class Listing:
    """Typed definitions, and the alphabet if it is declared.

    Comment lines keep their `//`, and an empty one stands for a blank line.
    """

    definitions: tuple[Definition, ...]
    declared: tuple[str, ...] | None
    header: tuple[str, ...] = ()
    footer: tuple[str, ...] = ()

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
    def output(self) -> Output:
        return NextTokenOutput() if NEXT_EOS in self.types else VerdictOutput()

    @property
    def next_names(self) -> tuple[str, ...]:
        """A generator's definition for each symbol, and then the one for the end."""
        return (*map(next_name, self.symbols), NEXT_EOS)

    def check_outputs(self) -> None:
        defined = [name for name in self.next_names if name in self.types]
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
        near = [x for x in self.types if re.match("(?i)next_.", x) and x not in outputs]
        if not near:
            return
        nodes = (node for definition in self.definitions for node in walk(definition.value))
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
