"""A claim about one or two languages, and the judging of single words against it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from typing import Literal

from crasp import library
from crasp.automata.automaton import Automaton
from crasp.automata.notation import Syntax
from crasp.automata.pattern import Pattern
from crasp.automata.sources import DFA, Regular, automaton_over, named_symbols, read_regular
from crasp.base.alphabet import Alphabet, spare_symbols
from crasp.base.alphabet_text import read_alphabet
from crasp.base.errors import CraspError, WordError
from crasp.base.text import shortened
from crasp.machine.interpreter import Interpreter
from crasp.machine.loop import Loop
from crasp.program import Program

Kind = Literal["equivalent", "included", "empty", "universal", "always"]
Side = Program | Automaton
Answer = bool | str | None  # a verdict or a label

# The answers of the sides on a word that refutes each kind of claim.
REFUTING: dict[Kind, list[tuple[bool, ...]]] = {
    "equivalent": [(True, False), (False, True)],
    "included": [(True, False)],
    "empty": [(True,)],
    "universal": [(False,)],
    "always": [(False,)],
}


@dataclass(frozen=True)
class Claim:
    """It is about the words over `symbols`, where `other` stands for all that no side names.

    An `always` claim has the `name` of its definition. An automaton comes from `source`.
    """

    kind: Kind
    sides: tuple[Side, ...]
    symbols: tuple[str, ...]
    other: str | None = None
    name: str | None = None
    source: Pattern | DFA | None = field(default=None, compare=False)

    @classmethod
    def readings(
        cls,
        kind: Kind,
        given: Sequence[Program | Regular],
        alphabet: Iterable[str] | None = None,
        name: str | None = None,
        syntax: Syntax | None = None,
    ) -> list[Claim]:
        """The claim for each way in which its pattern can be read."""
        programs = [side for side in given if isinstance(side, Program)]
        if not programs:
            kinds = " and ".join(type(side).__name__ for side in given)
            raise CraspError(
                f"expected a Program, not {shortened(kinds)}; crasp.load reads one from a file "
                "or by name, and crasp.parse from its text"
            )
        named = tuple(dict.fromkeys(chain.from_iterable(p.alphabet for p in programs)))
        chosen = None if alphabet is None else read_alphabet(alphabet, frozenset(named))
        # The symbols that all programs can read come first, so that counterexamples prefer them.
        closed = [set(p.alphabet) for p in programs if p.encoding.declared]
        named = tuple(sorted(named, key=lambda s: not all(s in symbols for symbols in closed)))
        is_open = chosen is None and len(closed) < len(programs)

        name = _boolean_name(programs[0], name) if kind == "always" else None
        labelled = sum(bool(program.output.labels) for program in programs)
        if labelled and kind != "always" and (kind != "equivalent" or labelled < 2):
            raise CraspError(
                "a program with OUTPUT lines accepts no words; compare its labels with those of "
                "another such program, or ask whether one of its definitions always holds"
            )
        if chosen is None and any(p.listing.matches and not p.encoding.declared for p in programs):
            raise CraspError(
                "a claim about matches is proved for an alphabet; give the program an alphabet "
                "line, or give --alphabet (alphabet)"
            )

        def claim(source: Pattern | DFA | None) -> Claim:
            found = () if source is None else named_symbols(source, classes=is_open)
            extra = tuple(symbol for symbol in found if symbol not in named)
            if extra and isinstance(regular, str):
                _refuse_a_program_as_text(regular)
            other = next(spare_symbols({*named, *extra})) if is_open else None
            symbols = chosen or named + extra + ((other,) if other else ())
            automata = iter([] if source is None else [automaton_over(source, symbols)])
            sides = tuple(side if isinstance(side, Program) else next(automata) for side in given)
            return cls(kind, sides, symbols, other, name, source)

        if len(programs) == len(given):
            return [claim(None)]
        (regular,) = (side for side in given if not isinstance(side, Program))
        return list(map(claim, read_regular(regular, (*named, *(chosen or ())), syntax)))

    @cached_property
    def encoding(self) -> Alphabet:
        return Alphabet(self.symbols, declared=True)

    @cached_property
    def reader(self) -> Alphabet:
        """The symbols that some program names, which decide how a word is written."""
        programs = [side.encoding for side in self.sides if isinstance(side, Program)]
        named = tuple(dict.fromkeys(chain.from_iterable(x.symbols for x in programs)))
        if any(x.matched for x in programs):  # No letter can stand in for a token that is matched.
            return Alphabet(tuple(dict.fromkeys([*named, *self.symbols])), False, "numbers")
        return Alphabet(named, declared=False)

    @property
    def compares_labels(self) -> bool:
        first = self.sides[0]
        return self.name is None and isinstance(first, Program) and bool(first.output.labels)

    def answers(self, word: Sequence[str]) -> tuple[Answer, ...]:
        """What each side says of a word. This shares nothing with the engines' product machine."""
        return tuple(self._answer(side, word) for side in self.sides)

    def refuting(self, answers: tuple[Answer, ...]) -> bool:
        return answers[0] != answers[1] if self.compares_labels else answers in REFUTING[self.kind]

    @cached_property
    def _definition(self) -> Interpreter:
        (side,) = self.sides
        assert isinstance(side, Program)
        loop = Loop(side.machine, [side.machine.names[str(self.name)]], every_position=False)
        return Interpreter(loop, side.encoding)

    def __getstate__(self) -> dict[str, object]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def _answer(self, side: Side, word: Sequence[str]) -> Answer:
        if isinstance(side, Automaton):
            return side.accepting[side.after(self.encoding.encode(word))]
        try:
            if self.name is None:
                return side.answer(word)
            return self._definition.outputs(word)[0] == 1 or not word
        except WordError:  # The word is not in the language, and gives a definition no value.
            return None if self.compares_labels else self.name is not None


def _refuse_a_program_as_text(text: str) -> None:
    if ":=" in text or text.endswith((".crasp", ".cr")) or text in library.names():
        raise CraspError(
            f"a string is read as a regex, but {shortened(repr(text))} looks like a program; "
            "use crasp.load or crasp.parse, or put the regex in brackets"
        )


def _boolean_name(program: Program, name: object) -> str:
    if not program.listing.types[plain := program.defined(name)]:
        raise CraspError(f"{shortened(plain)} is a count, and only a Boolean can hold")
    return plain
