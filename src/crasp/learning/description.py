"""A program that was learned from a model, and how far the two agree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from crasp.base.alphabet import quote
from crasp.base.text import padded, shortened
from crasp.program.interface import BaseProgram
from crasp.prove.verdict import Verdict

TESTED = 500  # words in each range
CAVEAT = "It describes the model's behaviour on the words that were tried, not its circuit."


class Agreement(NamedTuple):
    """On fresh words: the shares of those that agree everywhere, and of their positions."""

    least: int
    greatest: int
    words: int
    share: float
    position_share: float
    shortest_difference: str | None


@dataclass(frozen=True, repr=False)
class Description:
    """The first range of lengths is the one that was learned from.

    `verdict` is the prover's, on whether the program equals the `target`.
    """

    program: BaseProgram
    agreements: tuple[Agreement, ...]
    target: str | None = None
    verdict: Verdict | None = None

    @property
    def agreement(self) -> dict[tuple[int, int], float]:
        return {(x.least, x.greatest): x.share for x in self.agreements}

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {
            "program": self.program.source,
            "agreement": [x._asdict() for x in self.agreements],
            "target": self.target,
            "verdict": None if self.verdict is None else self.verdict.to_dict(),
            "note": CAVEAT,
        }

    def report(self) -> str:
        lines = [f"{'lengths':<17}words   agree  positions"]
        for number, x in enumerate(self.agreements):
            span = f"{x.least}-{x.greatest}" + " (learned)" * (number == 0)
            shares = (f"{int(1000 * share) / 1000:.1%}" for share in (x.share, x.position_share))
            lines.append("{}{:>5,}{:>8}{:>11}".format(padded(span, 17), x.words, *shares))
        differences = [x.shortest_difference for x in self.agreements]
        if (word := next((x for x in differences if x is not None), None)) is not None:
            lines.append(f"The model and the program differ on {shortened(quote(word), 80)}.")
        return "\n".join([*lines, *self._proof(), CAVEAT])

    def _proof(self) -> list[str]:
        if (verdict := self.verdict) is None:
            return []
        if verdict:
            return [f"The program is proved to be {self.target}, at every length."]
        if verdict.word is None:
            return [f"Whether the program is {self.target} is unknown: {verdict.reason}."]
        word = shortened(quote(verdict.word), 80)
        return [f"The program is not {self.target}: they differ on {word}."]

    def __repr__(self) -> str:
        return f"{self.program.source}\n{self.report()}"
