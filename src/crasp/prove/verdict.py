"""The answer to a claim."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from crasp.automata.syntaxes import describe
from crasp.base.alphabet import Alphabet
from crasp.base.errors import WordError
from crasp.program import Program
from crasp.program.trace import Trace
from crasp.states.claims import Answer, Claim, Kind

UNPREPARED = "the time ran out while the claim was being prepared"


@dataclass(frozen=True, repr=False)
class Verdict:
    """True only if the claim is proved.

    A proof has an `engine`, and perhaps an `invariant`. A refutation has a `counterexample`, and
    what each side `answers` to it. When it is unknown, `reason` says why. Unless it is proved,
    no word of up to `checked_length` symbols is a counterexample.
    """

    status: Literal["proved", "refuted", "unknown"]
    claim: Claim = field(compare=False)
    engine: str | None = None
    counterexample: tuple[str, ...] | None = None
    answers: tuple[Answer, ...] | None = None
    checked_length: int | None = None
    invariant: tuple[str, ...] | None = None
    states: int | None = None
    reason: str | None = None

    @classmethod
    def unprepared(cls, kind: Kind, name: str | None = None) -> Verdict:
        """For when the time ran out before there was a claim, with its sides and its symbols."""
        return cls("unknown", Claim(kind, (), (), name=name), reason=UNPREPARED)

    def __bool__(self) -> bool:
        return self.status == "proved"

    @property
    def shortest(self) -> bool:
        """Whether there is a counterexample, and none is shorter."""
        word = self.counterexample
        return word is not None and self.checked_length == len(word) - 1

    @property
    def reading(self) -> str | None:
        """How a pattern with no `syntax` was read, if there was a choice."""
        return describe(self.claim.source)

    @property
    def word(self) -> str | None:
        """The counterexample as a string that the programs read back. See `stand_ins`."""
        if self.counterexample is None:
            return None
        letters = self.stand_ins()
        symbols = [letters.get(symbol, symbol) for symbol in self.counterexample]
        reader = self.claim.reader
        return reader.uncommented(reader.join(symbols))

    def stand_ins(self, reader: Alphabet | None = None) -> dict[str, str]:
        """Letters for the counterexample's unknown symbols that would be misread in a string."""
        used = set(self.counterexample or ())
        letters = (reader or self.claim.reader).stand_ins(self.claim.symbols)
        return {symbol: letter for symbol, letter in letters.items() if symbol in used}

    @property
    def traces(self) -> tuple[Trace | None, ...]:
        """Each side's trace of the counterexample; None for a regex, or for a foreign word."""
        return tuple(map(self.trace, range(len(self.claim.sides))))

    def trace(self, side: int) -> Trace | None:
        program = self.claim.sides[side]
        if self.counterexample is None or not isinstance(program, Program):
            return None
        try:
            return program.trace(self.counterexample)
        except WordError:
            return None

    def to_dict(self) -> dict[str, Any]:
        """The verdict as plain values, ready for JSON."""
        names = "status", "engine", "counterexample", "shortest", "answers", "checked_length"
        found = {name: getattr(self, name) for name in (*names, "invariant", "states", "reason")}
        found |= {"claim": self.claim.kind, "symbols": self.claim.symbols}
        found |= {"other_symbol": self.claim.other, "reading": self.reading}
        return {key: list(v) if isinstance(v, tuple) else v for key, v in found.items()}

    def report(self, labels: Sequence[str], invariant: bool, columns: int | None = None) -> str:
        """As `crasp prove` prints it, with these labels for the sides."""
        from crasp.display.verdicts import report

        return report(self, labels, invariant, columns)

    def __repr__(self) -> str:
        from crasp.display.verdicts import summary

        return summary(self)
