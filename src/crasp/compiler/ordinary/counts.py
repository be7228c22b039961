"""C-RASP's counts as features.

A count stays a formula until it is compared. All its prefix sums then go into one attention head,
which gives their total over i + 1, so the model's size does not depend on the length.

A count of matches comes over 1 more than the number of matches instead. That does for comparing it
with a constant. For anything else it has to be brought over i + 1, with a step for each value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import permutations
from typing import NamedTuple

from crasp.base.linear import collected, format_sum
from crasp.base.text import shortened
from crasp.compiler.ordinary.logic import Logic, Truth
from crasp.features.forms import BOS, ONE, Form, total
from crasp.features.parts import Head, Step, Variable
from crasp.language.names import symbol_test

_WINDOW = 8  # positions, up to which a window is a sum of flags
_PAIRED = 16  # prefix sums, up to which pairs of them are looked at


@dataclass(frozen=True)
class PrefixSum:
    truth: Truth


@dataclass(frozen=True, eq=False)
class Stored:
    """A count that is in the stream, as `form` over `share`."""

    text: str
    form: Form
    share: Form
    low: int
    high: int
    at_bos: int


Term = PrefixSum | Stored | Truth  # A Boolean counts as 0 or 1.


class Count(NamedTuple):
    terms: tuple[tuple[Term, int], ...] = ()
    constant: int = 0

    @staticmethod
    def of(term: Term) -> Count:
        return Count(((term, 1),))

    @staticmethod
    def sum(parts: Iterable[tuple[Count, int]], constant: int = 0) -> Count:
        listed = list(parts)
        terms = collected((count.terms, factor) for count, factor in listed)
        return Count(tuple(terms), constant + sum(x.constant * factor for x, factor in listed))

    @property
    def sums(self) -> dict[Truth, int]:
        return {term.truth: k for term, k in self.terms if isinstance(term, PrefixSum)}

    @property
    def at_bos(self) -> int:
        others = (x.at_bos * k for x, k in self.terms if not isinstance(x, PrefixSum))
        return self.constant + sum(others)

    @property
    def text(self) -> str:
        def shown(term: Term) -> str:
            if isinstance(term, PrefixSum):
                return f"#({term.truth.text})"
            return term.text if isinstance(term, Stored) else f"[{term.text}]"

        return shortened(format_sum(((shown(x), k) for x, k in self.terms[:9]), self.constant), 80)

    @property
    def sides(self) -> tuple[str, str]:
        """What is added, and what is taken away, as text."""
        added, taken = (
            Count(
                tuple((x, k * sign) for x, k in self.terms if k * sign > 0),
                max(self.constant * sign, 0),
            )
            for sign in (1, -1)
        )
        return added.text, taken.text


class Counts:
    def __init__(self, logic: Logic) -> None:
        self.logic, self.builder = logic, logic.builder
        self._heads: dict[Form, tuple[Form, Form]] = {}
        self._products: dict[tuple[Truth, Form], Form] = {}
        self._uniform = Head()
        self._matched: dict[Stored, Stored | None] = {}  # and the same over i + 1, once needed

    def matched(self, truth: Truth, head: Head, text: str) -> Count:
        """The count over the positions that this head attends to."""
        builder, value = self.builder, truth.flag - BOS * truth.at_bos
        if not value.terms:
            return Count()
        head, bounds = builder.shared(head, value), (0, builder.max_length)
        form = builder.count(head, value, f"{text}, over 1 more than the matches", bounds)
        self._matched[stored := Stored(text, form, builder.share(head), *bounds, 0)] = None
        return Count.of(stored)

    def as_it_is(self, count: Count) -> Stored:
        """As `stored` but, if it counts only one head's matches, over that head's share."""
        terms = [(x, k) for x, k in count.terms if isinstance(x, Stored) and x in self._matched]
        if len(terms) < len(count.terms) or len({x.share for x, _ in terms}) != 1:
            return self.stored(count)
        share = terms[0][0].share
        form = total([*(x.form * k for x, k in terms), share * count.constant])
        return Stored(count.text, form, share, *self.range(count), count.at_bos)

    def has_matches(self, count: Count) -> bool:
        return any(term in self._matched for term, _ in count.terms)

    def _over_position(self, term: Term) -> Term:
        if not isinstance(term, Stored) or term not in self._matched:
            return term
        if (found := self._matched[term]) is None:
            share, meaning = self.builder.share(self._uniform), f"{term.text}, over i + 1"
            form = self.builder.staircase(term.form, term.share, term.high, share, meaning)
            found = self._matched[term] = replace(term, form=form, share=share)
        return found

    def simplified(self, count: Count) -> Count:
        """A difference of two prefix sums that need not be taken, as that would lose precision."""
        while len(count.sums) <= _PAIRED:
            for (first, k), (second, other) in permutations(count.sums.items(), 2):
                if k == -other and (same := self._difference(first, second)):
                    pair = Count(((PrefixSum(first), 1), (PrefixSum(second), -1)))
                    count = Count.sum([(count, 1), (pair, -k), (same, k)])
                    break
            else:
                break
        return count

    def _difference(self, first: Truth, second: Truth) -> Count | None:
        logic = self.logic
        if set(first.conjuncts) < set(second.conjuncts):
            rest = logic.all(x for x in second.conjuncts if x not in first.conjuncts)
            return Count.of(PrefixSum(logic.all([first, rest.opposite])))
        if second.delayed:
            truth, end = second.delayed
            inner, start = (first, 0) if first is truth else first.delayed or (first, 0)
            if inner is truth and 0 < end - start <= _WINDOW:
                return Count.sum((Count.of(logic.delay(truth, k)), 1) for k in range(start, end))
        return None

    def _increments(self, count: Count) -> dict[Truth, int]:
        """What a position adds. Tests of the token are regrouped to exclude each other."""
        logic, by_token, others = self.logic, defaultdict[int, int](int), {}
        for truth, k in count.sums.items():
            if truth.tokens is None:
                others[truth] = k
            for token in truth.tokens or ():
                by_token[token] += k * (token != logic.bos)
        groups = defaultdict(set)
        for token, k in by_token.items():
            groups[k].add(token)
        tests = (
            (logic.tokens(frozenset(ids), self.listed(ids)), k) for k, ids in groups.items() if k
        )
        return dict(tests) | others

    def listed(self, ids: set[int]) -> str:
        symbols = self.builder.vocabulary.alphabet.symbols
        names = [symbol_test(symbols[k], ()) for k in sorted(ids)[:9] if k < len(symbols)]
        return " or ".join(names + ["another"] * (len(names) < len(ids)))

    @staticmethod
    def _step_range(increments: dict[Truth, int]) -> tuple[int, int]:
        tests = [0, *(k for truth, k in increments.items() if truth.tokens is not None)]
        others = [k for truth, k in increments.items() if truth.tokens is None]
        return min(tests) + sum(min(k, 0) for k in others), max(tests) + sum(
            max(k, 0) for k in others
        )

    def range(self, count: Count) -> tuple[int, int]:
        least, most = self._step_range(self._increments(count))
        low, high = (count.constant + x * self.builder.max_length for x in (least, most))
        for term, k in count.terms:
            if not isinstance(term, PrefixSum):
                ends = (term.low * k, term.high * k) if isinstance(term, Stored) else (0, k)
                low, high = low + min(ends), high + max(ends)
        return low, high

    def positive(self, count: Count) -> Truth:
        count, logic = self.simplified(count), self.logic
        low, high = self.range(count)
        if low > 0 or high <= 0:
            return logic.true if low > 0 else logic.false
        # Each `ever` takes a head, and a family would take too many.
        if len(count.sums) == len(count.terms) and not self.builder.packs:
            increments = self._increments(count)
            at_first = count.constant > 0
            if all((k + count.constant > 0) != at_first for k in increments.values()):
                changed = logic.ever(logic.any(increments))  # Any one position settles it.
                return changed.opposite if at_first else changed
        if all(isinstance(term, Truth) for term, _ in count.terms):
            form = total(x.flag * k for x, k in count.terms if isinstance(x, Truth))
            return logic.above_zero(form + count.constant, ONE, count.at_bos, count.sides)
        stored = self.as_it_is(count)
        return logic.above_zero(stored.form, stored.share, stored.at_bos, count.sides)

    def zero(self, count: Count) -> Truth:
        sides = (self.positive(Count.sum([(count, sign)])) for sign in (1, -1))
        return self.logic.any(sides).opposite

    def _value(self, count: Count) -> Form:
        """What a head has to add up, which is 0 at BOS."""
        increments = self._increments(count).items()
        return total((truth.flag - BOS * truth.at_bos) * k for truth, k in increments)

    def stored(self, count: Count) -> Stored:
        count = self.simplified(count)
        count = count._replace(terms=tuple((self._over_position(x), k) for x, k in count.terms))
        share = next((x.share for x, _ in count.terms if isinstance(x, Stored)), None)
        parts = [x.form * k for x, k in count.terms if isinstance(x, Stored)]
        if (value := self._value(count)).terms:
            sign = -1 if -value in self._heads else 1
            if value * sign not in self._heads:
                sums = Count(tuple((PrefixSum(x), k) for x, k in count.sums.items()))
                head, meaning = self.builder.shared(Head(), value), f"{sums.text}, over i + 1"
                form = self.builder.count(head, value, meaning, self.range(sums))
                self._heads[value] = form, self.builder.share(head)
            form, share = self._heads[value * sign]
            parts.append(form * sign)
        share = share or self.builder.share(self._uniform)
        parts += [self._product(x, share) * k for x, k in count.terms if isinstance(x, Truth)]
        form = total([*parts, share * count.constant])
        return Stored(count.text, form, share, *self.range(count), count.at_bos)

    def _product(self, truth: Truth, share: Form) -> Form:
        if (truth, share) not in self._products:
            units, meaning = [self._where(truth, share)], f"[{truth.text}], over i + 1"
            self._products[truth, share] = self.builder.number(units, meaning, 0, 1)
        return self._products[truth, share]

    def _where(self, truth: Truth, number: Form) -> Step:
        gate = truth.flag - 0.5 if self.logic.careful else 0.5 - truth.opposite.witness
        return Step(gate, up=number)

    def choice(self, condition: Truth, then: Count, otherwise: Count) -> Count:
        if condition in (self.logic.true, self.logic.false):
            return then if condition is self.logic.true else otherwise
        if not (gap := Count.sum([(then, 1), (otherwise, -1)])).terms:
            return Count.sum([(otherwise, 1), (Count.of(condition), gap.constant)])
        first, second = self.stored(then), self.stored(otherwise)
        sides = (condition, first.form), (condition.opposite, second.form)
        units = [self._where(truth, form) for truth, form in sides if form.terms]
        if not units:
            return Count()
        text = shortened(f"({then.text} if {condition.text} else {otherwise.text})", 80)
        low, high = min(first.low, second.low), max(first.high, second.high)
        form = self.builder.number(units, f"{text}, over i + 1", low, high)
        share = (first if then.terms else second).share
        at_bos = (first if condition.at_bos else second).at_bos
        return Count.of(Stored(text, form, share, low, high, at_bos))

    def kept(self, count: Count, name: str) -> Stored:
        """The same in a dimension of its own, through which all its users see it."""
        count, builder = self.simplified(count), self.builder
        variable = Variable(name, f"{count.text}, over i + 1", rows=[name], kept=True)
        low, high = self.range(count)
        if len(count.sums) == len(count.terms):
            value = self._value(count) + BOS * count.constant
            head = builder.shared(Head(), value)
            form = builder.count(head, value, variable, (low, high), scaled=False)
            share = builder.share(head)
        else:
            stored = self.stored(count)
            form, share = builder.keep_number(stored.form, variable, low, high), stored.share
        return Stored(name, form, share, low, high, count.at_bos)
