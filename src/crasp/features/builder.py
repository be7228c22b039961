"""Making features. Both languages' front ends, and the guard, are written in these terms."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from crasp.base.errors import CompileError
from crasp.base.text import shortened
from crasp.features.forms import BOS, ONE, Form, total
from crasp.features.parts import (
    RAMP_ERROR,
    Computed,
    Embedded,
    Feature,
    Gathered,
    Head,
    Ramp,
    Score,
    Source,
    Step,
    Unit,
    Variable,
)
from crasp.network.vocabulary import Vocabulary

MAX_FEATURES = 100_000


def power_below(number: float) -> float:
    """The largest power of two up to this. Scaling by one rounds nothing in any float type."""
    return 2.0 ** math.floor(math.log2(number))


class FeatureBuilder:
    """Asking twice for one source gives one feature. Those that nothing reads are dropped later.

    Tokens are named by their ids in `vocabulary`. A variable with no name of its own is named after
    `origin`, the definition that is being compiled. If it `packs`, heads are `shared`.
    """

    def __init__(self, vocabulary: Vocabulary, max_length: int, packs: bool = False) -> None:
        self.vocabulary, self.max_length, self.packs = vocabulary, max_length, packs
        self._heads: dict[object, Head] = {}
        self._steps: dict[Head | int, int] = {}  # the earliest, of shared heads and of features
        self.features: list[Feature] = []
        self.origin = ""
        self._known: dict[Source, Form] = {}
        self._anonymous = Counter[str]()
        self.all_but([], "one")
        self.tokens([vocabulary.bos], "BOS")

    def variable(self, meaning: str | Variable) -> Variable:
        if isinstance(meaning, Variable):
            return meaning
        self._anonymous[self.origin] += 1
        return Variable(f"{self.origin}.{self._anonymous[self.origin]}", shortened(meaning, 200))

    def add(
        self,
        source: Source,
        variable: Variable,
        label: str = "",
        low: float = 0,
        high: float = 1,
        extent: tuple[float, float] | None = None,
        dilution: int = 1,
    ) -> Form:
        """A new feature. Those of one variable must be added one after another."""
        if (index := len(self.features)) == MAX_FEATURES:
            raise CompileError(
                f"the model is too large: by {shortened(self.origin)} it needs more than "
                f"{MAX_FEATURES:,} intermediate values, which is the limit"
            )
        extent = extent or (low, high)
        self.features.append(Feature(source, variable, label, low, high, extent, dilution))
        variable.features.append(index)
        if self.packs:
            step = self._after(self.features[index].forms())
            if isinstance(source, Gathered):
                step = max(step | 1, self._steps.get(source.head, 0))
            self._steps[index] = (
                0
                if isinstance(source, Embedded)
                else step + step % 2 * isinstance(source, Computed)
            )
        return Form.of(index)

    def _after(self, forms: Iterable[Form]) -> int:
        return 1 + max((self._steps[k] for form in forms for k in form.features), default=0)

    def shared(self, head: Head, *values: Form) -> Head:
        """A head like this one. All that attend alike in the layer of these values are one."""
        if not self.packs:
            return head
        step = self._after([*values, *(side for score in head.scores for side in score[:2])]) | 1
        head = self._heads.setdefault((step, *vars(head).values()), replace(head))
        self._steps[head] = step
        return head

    def extent(self, form: Form) -> tuple[float, float]:
        """The least and the greatest number that reading the form can give."""
        heads: dict[Head, list[Form]] = defaultdict(list)
        others = []
        for index, factor in form.terms:
            if isinstance(source := self.features[index].source, Gathered):
                heads[source.head].append(source.value * factor)
            else:
                others.append((index, factor))
        # What one head gathers is one mean, of the sum of its values.
        parts = [*(self._extent(total(x).terms) for x in heads.values()), self._extent(others)]
        return sum(low for low, _ in parts), sum(high for _, high in parts)

    def _extent(self, terms: Iterable[tuple[int, float]]) -> tuple[float, float]:
        by_token = [0.0] * (self.vocabulary.pad + 2)
        ends: dict[object, list[float]] = defaultdict(list, {Embedded: by_token})
        for index, factor in terms:
            feature = self.features[index]
            if isinstance(feature.source, Embedded) and not feature.variable.kept:
                for token in feature.source.ids:
                    by_token[token] += factor
            else:
                ends[feature.variable] += (factor * end for end in feature.extent)
        return sum(map(min, ends.values())), sum(map(max, ends.values()))

    def dilution(self, form: Form) -> int:
        return max((self.features[k].dilution for k in form.features), default=1)

    def tokens(self, ids: Iterable[int], name: str) -> Form:
        """A flag for these tokens."""
        if not (source := Embedded(frozenset(ids))).ids:
            return Form()
        if source not in self._known:
            self._known[source] = self.add(
                source, Variable(shortened(name, 80), "a flag on the token")
            )
        return self._known[source]

    def all_but(self, ids: Iterable[int], name: str) -> Form:
        """A flag for all other tokens."""
        return self.tokens(set(range(self.vocabulary.pad + 2)).difference(ids), name)

    @property
    def after_bos(self) -> Form:
        return self.all_but([self.vocabulary.bos], "not BOS")

    def flag(self, gate: Form, meaning: str) -> Form:
        """1 where the gate is at least 1/2, and 0 where it is at most −1/2."""
        source = Computed(((Step(gate), 1),))
        if source not in self._known:
            self._known[source] = self.add(source, self.variable(meaning))
        return self._known[source]

    def witness(
        self,
        gates: Sequence[Form],
        meaning: str | Variable,
        margins: tuple[float, float] = (0.5, 0.5),
        peak: float = 1,
        hush: float = 0,
    ) -> Form:
        """0 where every gate is negative, and at least 1 where one is positive.

        A gate is at most −`margins[0]` or at least `margins[1]`. No two may be large at once.
        Unlike a flag, this is no difference of large numbers, and so short floats get it right.
        """
        top = max(self.extent(form)[1] for form in (*gates, total(gates)))
        if top <= 0:
            return Form()
        below, above = margins
        least = (above - RAMP_ERROR * below) / max(map(self.dilution, gates))
        scale = power_below(min(peak / top, 2 / least))
        source = Computed(tuple((Ramp(gate, below, hush=hush), scale) for gate in gates))
        if source not in self._known:
            self._known[source] = self.add(source, self.variable(meaning), high=top * scale)
        return self._known[source] * (1 / (least * scale))

    def number(
        self,
        units: Sequence[Step],
        meaning: str | Variable,
        low: float,
        high: float,
        scaled: bool = True,
    ) -> Form:
        """The `up` of whichever step is on. If it may be `scaled`, it is stored small."""
        ends = [end for unit in units for end in self.extent(unit.up)]
        scale = _shrinking(ends) if scaled else 1
        source = Computed(tuple((unit, scale) for unit in units))
        dilution = max(self.dilution(unit.up) for unit in units)
        return self._add_number(source, meaning, scale, ends, (low, high), dilution)

    def staircase(self, form: Form, unit: Form, most: int, share: Form, meaning: str) -> Form:
        """A whole number of units, up to `most`, as that many shares. Each takes a step."""
        steps = tuple((Step(form - unit * (k + 0.5), up=share), 1.0) for k in range(most))
        return self._add_number(
            Computed(steps), meaning, 1, (0, 1), (0, most), self.dilution(share)
        )

    def mean(self, head: Head, value: Form, meaning: str | Variable) -> Form:
        """The mean of a value over the positions that the head attends to."""
        ends = self.extent(value)
        scale = _shrinking(ends)
        return self._add_number(Gathered(head, value * scale), meaning, scale, ends, ends, 1)

    def gathered(self, head: Head, flag: Form, meaning: str | Variable, label: str = "") -> Form:
        """A flag as it is at the position that the head attends to."""
        return self.add(Gathered(head, flag), self.variable(meaning), label)

    def count(
        self,
        head: Head,
        value: Form,
        meaning: str | Variable,
        bounds: tuple[float, float],
        scaled: bool = True,
    ) -> Form:
        """The same mean, taken as a diluted sum. The head must attend evenly, and to BOS too."""
        ends = self.extent(value)
        scale = _shrinking(ends) if scaled else 1
        tokens = self.max_length + 2 + self.vocabulary.closing  # The guard looks one further.
        return self._add_number(Gathered(head, value * scale), meaning, scale, ends, bounds, tokens)

    def _add_number(
        self,
        source: Source,
        meaning: str | Variable,
        scale: float,
        ends: Sequence[float],
        bounds: tuple[float, float],
        dilution: int,
    ) -> Form:
        """The feature holds the number times `scale`, and the form gives the number itself."""
        low, high = min(bounds[0], 0) * scale, max(bounds[1], 0) * scale
        extent = min(0, *ends) * scale, max(0, *ends) * scale
        return self.add(source, self.variable(meaning), "", low, high, extent, dilution) * (
            1 / scale
        )

    def share(self, head: Head, variable: Variable | None = None) -> Form:
        """What a count of 1 is diluted to, which is BOS's share of the head's attention."""
        if (source := Gathered(head, BOS)) not in self._known:
            meaning = variable or "1 over the number of tokens attended to, BOS included"
            self._known[source] = self.count(head, BOS, meaning, (0, 1))
        return self._known[source]

    def anywhere(self, flags: Form, name: str, value: Form | None = None) -> Form:
        """An alarm that is on if one of these flags is, at any position that can be seen."""
        if not flags.terms:
            return flags
        head = Head((Score(ONE, flags + BOS * 0.5),), lead=0.5, level=1)
        variable = Variable(name, f"whether there is {name}", alarm=True)
        return self.mean(head, value or self.after_bos, variable)

    def keep(self, forms: Sequence[Form], variable: Variable, labels: Sequence[str]) -> list[Form]:
        """Flags in dimensions of their own, so that patching them changes nothing else.

        Features that nothing kept shares are computed afresh. Others are copied by an MLP.
        """
        found = [self.features[k] for form in forms if (k := form.single)]
        fresh = len(found) == len(forms) and not any(x.variable.kept for x in found)
        fresh &= len({x.variable for x in found}) == 1
        variable.kept = True
        copies: list[tuple[Unit, float]] = [(Step(form - 0.5), 1) for form in forms]
        sources = [x.source for x in found] if fresh else [Computed((x,)) for x in copies]
        return [self.add(x, variable, label) for x, label in zip(sources, labels, strict=True)]

    def keep_number(self, form: Form, variable: Variable, low: float, high: float) -> Form:
        """The same for a number, which a head that has all its terms gathers afresh."""
        sources = [self.features[k].source for k in form.features]
        heads = {x.head if isinstance(x, Gathered) else None for x in sources}
        head = heads.pop() if len(heads) == 1 else None
        if head is None or any(self.features[k].variable.kept for k in form.features):
            return self.number([Step(ONE * 0.5, up=form)], variable, low, high, scaled=False)
        terms = zip(sources, form.terms, strict=True)
        value = total(x.value * k for x, (_, k) in terms if isinstance(x, Gathered))
        ends, dilution = self.extent(value), self.dilution(form)
        return self._add_number(Gathered(head, value), variable, 1, ends, (low, high), dilution)


def _shrinking(ends: Sequence[float]) -> float:
    """A factor that keeps a feature from disturbing the norm."""
    peak = max(map(abs, ends))
    return power_below(4 / peak) if peak > 4 else 1
