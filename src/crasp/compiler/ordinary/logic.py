"""C-RASP's Booleans as features.

A flag is exactly 0 when it is off, but only nearly 1 when it is on. So no flag is ever subtracted
from 1 if that can be helped: each Boolean is made together with its opposite, and a conjunction
asks that none of its parts' opposites is on.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from crasp.base.text import shortened
from crasp.features.builder import FeatureBuilder
from crasp.features.forms import BOS, ONE, Form, total
from crasp.features.guard import SHORT_FLOATS
from crasp.features.parts import Head, Score, Variable


@dataclass(eq=False)
class Truth:
    """A Boolean. A `witness` of it is 0 where it fails and at least 1 where it holds.

    That is ready a layer sooner than the `flag` of a comparison. `later` is a witness that is
    also 0 at BOS. A comparison holds where its `gate` is positive.
    """

    text: str
    at_bos: bool
    flag: Form
    witness: Form
    later: Form
    tokens: frozenset[int] | None = None  # if it depends only on the token
    gate: Form | None = None
    parts: tuple[Truth, ...] = ()  # if it is a conjunction
    delayed: tuple[Truth, int] | None = None
    opposite: Truth = field(init=False)

    @staticmethod
    def of(text: str, at_bos: bool, flag: Form) -> Truth:
        return Truth(shortened(text, 80), at_bos, flag, flag, flag - BOS * at_bos)

    def against(self, opposite: Truth) -> Truth:
        self.opposite, opposite.opposite = opposite, self
        return self

    @property
    def conjuncts(self) -> tuple[Truth, ...]:
        return self.parts or (self,)

    def rename(self, name: str) -> None:
        self.text, self.opposite.text = name, f"not {name}"


def _bracketed(truth: Truth) -> str:
    return f"({truth.text})" if " or " in truth.text or " and " in truth.text else truth.text


class Logic:
    """If it is `careful`, a comparison's flag goes through one more step, which cleans it."""

    def __init__(self, builder: FeatureBuilder, careful: bool) -> None:
        self.builder, self.careful, self.bos = builder, careful, builder.vocabulary.bos
        self.everything = frozenset(range(builder.vocabulary.pad + 2))
        self._known: dict[object, Truth] = {}
        self.true = self.tokens(self.everything, "true")
        self.false = self.true.opposite
        self.after_bos = self.tokens(frozenset([self.bos]), "BOS").opposite
        # A ramp that starts nearer to 0 has more to show for a count of 1, which float16 needs.
        self.start = 0.25 if SHORT_FLOATS // 2 < builder.max_length <= SHORT_FLOATS else 0.5

    def tokens(self, ids: frozenset[int], text: str) -> Truth:
        if ids not in self._known:
            sides = []
            for members, name in ((ids, text), (self.everything - ids, f"not {text}")):
                flag = self.builder.tokens(members, name)
                later = self.builder.tokens(
                    members - {self.bos},
                    "not BOS" if members == self.everything else f"{name}, after BOS",
                )
                sides.append(Truth(name, self.bos in members, flag, flag, later, members))
                self._known[members] = sides[-1]
            sides[0].against(sides[1])
        return self._known[ids]

    def all(self, truths: Iterable[Truth]) -> Truth:
        parts = list(dict.fromkeys(part for truth in truths for part in truth.conjuncts))
        if tested := [part for part in parts if part.tokens is not None]:
            ids = self.everything.intersection(*(part.tokens or () for part in tested))
            merged = self.tokens(ids, " and ".join(map(_bracketed, tested[:9])))
            parts = [merged] * (merged is not self.true) + [x for x in parts if x.tokens is None]
        present = frozenset(parts)
        if self.false in present or any(part.opposite in present for part in parts):
            return self.false
        if len(parts) < 2:
            return parts[0] if parts else self.true
        if present not in self._known:
            self._known[present] = self._conjunction(parts)
        return self._known[present]

    def any(self, truths: Iterable[Truth]) -> Truth:
        return self.all(truth.opposite for truth in truths).opposite

    def _conjunction(self, parts: list[Truth]) -> Truth:
        against = [part.opposite for part in parts]
        text = shortened(" and ".join(map(_bracketed, parts[:9])), 80)
        denial = shortened(" or ".join(map(_bracketed, against[:9])), 80)
        flags = total(x.flag for x in against)
        violation, gates = flags, [x.gate for x in against if x.gate is not None]
        # Bounds on one count are read a layer sooner. Several counts could overflow float16.
        one_count = len(gates) == 1 or (len(gates) == 2 and len(total(gates).terms) <= 1)
        if one_count and not self.careful:
            compared = " or ".join(x.text for x in against if x.gate is not None)
            violation = total(x.flag for x in against if x.gate is None)
            violation += self._witness(gates, compared)
        at_bos = all(part.at_bos for part in parts)
        holds = Truth.of(text, at_bos, self.builder.flag(0.5 - violation, text))
        holds.parts = tuple(parts)
        witness, later = total(x.witness for x in against), total(x.later for x in against)
        some = self.builder.flag(flags - 0.5, denial)
        return holds.against(Truth(denial, not at_bos, some, witness, later))

    def _witness(self, gates: list[Form], text: str, hush: float = 0) -> Form:
        margins = self.start, 1 - self.start
        return self.builder.witness(gates, f"positive if {text}", margins, hush=hush)

    def above_zero(self, count: Form, unit: Form, first: int, compared: tuple[str, str]) -> Truth:
        """Whether a whole number of units, which is `first` at BOS, is positive."""
        if (key := (count, unit)) in self._known:
            return self._known[key]
        excesses, texts = (count, unit - count), [x.join(compared) for x in (" > ", " <= ")]
        firsts, at_bos = (first, 1 - first), first > 0
        if unit == ONE:
            flags = (
                self.builder.flag(x - 0.5, text) for x, text in zip(excesses, texts, strict=True)
            )
            sides = list(map(Truth.of, texts, (at_bos, not at_bos), flags))
        else:
            gates = [excess - unit * self.start for excess in excesses]
            witnesses = [self._witness([x], text) for x, text in zip(gates, texts, strict=True)]
            sides = []
            for k, holds_first in enumerate((at_bos, not at_bos)):
                flag = self.builder.flag(0.5 - witnesses[1 - k], texts[k])
                if self.careful:
                    flag = self.builder.flag(flag - 0.5, texts[k])
                later = self._witness([gates[k]], texts[k], 1.5 * max(firsts[k], 0))
                sides.append(Truth(texts[k], holds_first, flag, witnesses[k], later, gate=gates[k]))
        self._known[key], self._known[excesses[1], unit] = sides
        return sides[0].against(sides[1])

    def ever(self, truth: Truth) -> Truth:
        """A head attends to the positions that break no part of it or, failing that, to BOS."""
        if truth is self.false:
            return truth
        if (key := ("ever", truth)) not in self._known:
            penalty = total(part.opposite.later for part in truth.conjuncts) + BOS * 0.5
            head = Head((Score(ONE, -penalty),), lead=0.5, level=0.5)
            texts = (f"{word} {_bracketed(truth)}" for word in ("ever", "never"))
            self._known[key] = self.gathered(head, self.after_bos.flag, BOS, False, *texts)
        return self._known[key]

    def gathered(self, head: Head, yes: Form, no: Form, at_bos: bool, *texts: str) -> Truth:
        head = self.builder.shared(head, yes, no)
        holds, fails = (
            Truth.of(text, first, self.builder.gathered(head, value, text))
            for value, text, first in zip((yes, no), texts, (at_bos, not at_bos), strict=True)
        )
        return holds.against(fails)

    def delay(self, truth: Truth, distance: int) -> Truth:
        """Rotary pairs of falling frequency are all in phase only so far back. BOS comes second."""
        length = self.builder.max_length
        if not distance:
            return self.all([truth, self.after_bos])
        if distance >= length or truth is self.false:
            return self.false
        if (key := ("delay", truth, distance)) not in self._known:
            frequencies = 2 / 4.0 ** np.arange(max(math.ceil(math.log(length / 2, 4)), 0) + 1)
            offsets = np.outer(np.arange(1, length + 1), frequencies)
            lead = float((1 - np.cos(offsets)).sum(axis=1).min()) / 2
            waves = (Score(ONE, self.after_bos.flag, x, x * distance) for x in frequencies.tolist())
            level = len(frequencies)
            head = Head((*waves, Score(ONE, BOS * (level - lead))), lead, level, level + 1)
            yes, no = truth.flag - BOS * truth.at_bos, truth.opposite.flag + BOS * truth.at_bos
            text = f"{_bracketed(truth)}, {distance} back"
            self._known[key] = self.gathered(head, yes, no, False, text, f"not ({text})")
            self._known[key].delayed = truth, distance
        return self._known[key]

    def phase(self, period: int, residue: int) -> Truth:
        """BOS's score turns once in a period, and is above the others' only at its top."""
        frequency = math.tau / period
        lead, text = (1 - math.cos(frequency)) / 2, f"i % {period} = {residue}"
        scores = Score(ONE, BOS, frequency, frequency * residue), Score(ONE, BOS * (lead - 1))
        head = Head(scores, lead=lead, active=2)
        found = self.gathered(head, BOS, self.after_bos.flag, True, text, f"not ({text})")
        # BOS has only itself to attend to.
        return self.all([found, self.after_bos]) if residue else found

    def kept(self, truth: Truth, name: str) -> Truth:
        """The same in a dimension of its own, through which all its users see it."""
        variable = Variable(name, truth.text, rows=[name])
        (flag,) = self.builder.keep([truth.flag], variable, [""])
        opposite = Truth.of(f"not {name}", not truth.at_bos, 1 - flag)
        return Truth.of(name, truth.at_bos, flag).against(opposite)
