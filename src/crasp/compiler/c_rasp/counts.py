"""Compiling counts and their comparisons so that rounding cannot flip a result.

Attention rounds a large sum, so computing #a and #b and then subtracting would fail on long words.
Summing Q_a − Q_b instead is safe: near the threshold the sum is small, and so nearly exact. A count
is therefore kept symbolic, as the form that is yet to be summed, and only a comparison sums it.
A conditional such as `P ? #a : #b` has one such case for each branch.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from crasp.base.linear import LinearForm, weighted
from crasp.circuit.forms import BOS, UNIT, bfloat16_digits, complement, plus, single
from crasp.circuit.signals import Neuron
from crasp.compiler.c_rasp.logic import FALSE, Boolean, Logic, one_of

# Past these, a count is computed as a number instead, which only float32 can do.
_MAX_CASES = 256
_MAX_PAIRS = 2048
_MAX_OFFSETS = 2048
_COMPARISON_COST = 5  # of comparing one more case, against the cost of making one

_WINDOW = 64  # bfloat16 has a prefix sum within ±33 to better than 0.4
_MAX_CANCELLATION = (
    2**19
)  # terms × size of an offset that float32 adds to a prefix sum to within 1/64


class CountCase(NamedTuple):
    """Under the condition, the count is the prefix sum of `counted` plus one of the offsets."""

    condition: Boolean
    counted: LinearForm
    offsets: frozenset[int]


@dataclass(frozen=True)
class SymbolicCount:
    """Exactly one case holds at each position, and `offset` gives its offset there.

    With no cases, the count is a number: `offset` is the whole of it.
    """

    cases: tuple[CountCase, ...]
    offset: LinearForm


class Compared(NamedTuple):
    """Where the conditions hold, the form is the count, but for what is still to come of `late`."""

    conditions: tuple[Boolean, ...]
    form: LinearForm
    late: tuple[int, ...] = ()  # numbers that the first positions add to the form, 1 each


class TooManyCases(Exception):
    """The program as a whole has used up its budget of cases."""


class Counts:
    """With no `budget`, every count that would have several cases is computed as a number."""

    def __init__(self, logic: Logic, budget: int | None) -> None:
        self.logic, self.builder = logic, logic.builder
        self._budget, self._max_cases = budget, 1 if budget is None else _MAX_CASES

    def counter(self, formula: Boolean) -> SymbolicCount:
        return self._plain(self.logic.form(formula), {0}, ())

    def before(self, formula: Boolean) -> SymbolicCount:
        """#[j < i] P is #P − P, except at BOS, which is not counted."""
        form = self.logic.form(formula)
        offset = weighted((form, -1), (single(BOS), self.builder.at_bos(form)))
        return self._plain(form, {0, -1}, offset)

    def linear(self, terms: Sequence[tuple[SymbolicCount, int]], constant: int) -> SymbolicCount:
        counts = [self._plain((), {constant}, plus((), constant))]
        counts += [_scaled(count, factor) for count, factor in terms]
        total: Sequence[SymbolicCount | None] = counts
        while len(total) > 1:  # Adding in pairs keeps the conditions shallow.
            pairs = zip(total[::2], total[1::2], strict=False)
            total = [*(a and b and self._sum(a, b) for a, b in pairs), *total[len(total) & ~1 :]]
        return total[0] or SymbolicCount(
            (), weighted(*((self._number(count), 1) for count in counts))
        )

    def choice(
        self, condition: Boolean, then: SymbolicCount, otherwise: SymbolicCount
    ) -> SymbolicCount:
        if condition in (self.logic.true, FALSE):
            return then if condition else otherwise
        cases = None
        if then.cases and otherwise.cases:
            cases = self._merged(
                CountCase(self.logic.all([side, case.condition]), case.counted, case.offsets)
                for side, count in ((condition, then), (self.logic.negation(condition), otherwise))
                for case in count.cases
            )
        first, second = (
            count.offset if cases else self._number(count) for count in (then, otherwise)
        )
        shared = tuple(sorted(set(first) & set(second)))
        if shared == first == second:
            return SymbolicCount(cases or (), shared)
        chosen = self.logic.form(condition)
        parts = [
            self.builder.product(side, weighted((form, 1), (shared, -1)))
            for side, form in ((chosen, first), (complement(chosen), second))
        ]
        return SymbolicCount(cases or (), weighted((shared, 1), *((part, 1) for part in parts)))

    def compare(
        self, count: SymbolicCount, zero: bool, found: list[Compared] | None = None
    ) -> Boolean:
        """Whether the count is zero, or else whether it is positive.

        The forms that stand for the count are added to `found`, for the check.
        """
        found = [] if found is None else found
        windows = [(case, self._windows(case)) for case in count.cases]
        if not windows or not self._can_add_offset(count.offset, windows):
            found.append(Compared((), self._number(count)))
            return self._test(found[-1].form, zero)
        self._spend(_COMPARISON_COST * (sum(len(groups) for _, groups in windows) - 1))
        results = []
        for case, groups in windows:
            least, most = self.builder.steps(case.counted)
            for centre, offsets in groups.items():
                near = self._between(count.offset, offsets) if len(groups) > 1 else self.logic.true
                form, late = self._near(case.counted, centre, offsets, count.offset)
                bounds = offsets[0] if least >= 0 else None, offsets[-1] if most <= 0 else None
                results.append(
                    self.logic.all([case.condition, near, self._test(form, zero, *bounds)])
                )
                found.append(Compared((case.condition, near), form, late))
        return one_of(results)

    def holder(self, count: SymbolicCount, create: bool) -> int | None:
        """A signal that holds the count, if a prefix sum alone does or one is to be made."""
        if len(count.cases) == 1 and count.cases[0].counted and count.cases[0].offsets == {0}:
            return self.builder.prefix_sum(count.cases[0].counted)
        if not create:
            return None
        neurons = {Neuron(UNIT, count.offset): 1}
        for case in count.cases:
            if case.counted:
                prefix_sum = single(self.builder.prefix_sum(case.counted))
                neurons[Neuron(self.logic.form(case.condition), prefix_sum)] = 1
        return self.builder.approximation(neurons)

    def _spend(self, cases: int) -> None:
        if self._budget is not None:
            self._budget -= cases
            if self._budget < 0:
                raise TooManyCases

    def _plain(
        self, counted: LinearForm, offsets: Iterable[int], offset: LinearForm
    ) -> SymbolicCount:
        return SymbolicCount((CountCase(self.logic.true, counted, frozenset(offsets)),), offset)

    def _sum(self, left: SymbolicCount, right: SymbolicCount) -> SymbolicCount | None:
        """The sum by cases, unless there are too many."""
        spread = [sum(len(case.offsets) for case in count.cases) for count in (left, right)]
        pairs = len(left.cases) * len(right.cases)
        if not 0 < pairs <= _MAX_PAIRS or spread[0] * spread[1] > _MAX_OFFSETS * 256:
            return None
        both_split = min(len(left.cases), len(right.cases)) > 1
        conditions = {
            case.condition: self.logic.stored(case.condition)
            if both_split and len(case.condition) > 1
            else case.condition
            for case in (*left.cases, *right.cases)
        }
        cases = self._merged(
            CountCase(
                self.logic.all([conditions[a.condition], conditions[b.condition]]),
                weighted((a.counted, 1), (b.counted, 1)),
                frozenset(x + y for x in a.offsets for y in b.offsets),
            )
            for a, b in product(left.cases, right.cases)
        )
        return (
            SymbolicCount(cases, weighted((left.offset, 1), (right.offset, 1))) if cases else None
        )

    def _merged(self, cases: Iterable[CountCase]) -> tuple[CountCase, ...] | None:
        """One case for each distinct prefix sum, unless there are too many."""
        groups: dict[LinearForm, list[CountCase]] = defaultdict(list)
        for case in cases:
            self._spend(bool(groups))
            if case.condition != FALSE:
                groups[case.counted].append(case)
            if len(groups) > self._max_cases:
                return None
        merged = tuple(
            CountCase(
                one_of(case.condition for case in group) if len(groups) > 1 else self.logic.true,
                counted,
                frozenset().union(*(case.offsets for case in group)),
            )
            for counted, group in groups.items()
        )
        return merged if all(len(case.offsets) <= _MAX_OFFSETS for case in merged) else None

    def _number(self, count: SymbolicCount) -> LinearForm:
        """The count as a form whose terms are all exact integers."""
        parts = [count.offset]
        for case in count.cases:
            if case.counted:
                total = tuple(sorted((self.builder.rounded_count(s), k) for s, k in case.counted))
                if case.condition != self.logic.true:
                    total = self.builder.product(self.logic.form(case.condition), total)
                parts.append(total)
        return weighted(*((part, 1) for part in parts))

    def _windows(self, case: CountCase) -> dict[int, list[int]]:
        """The case's offsets, grouped by the multiple of the window that each is nearest."""
        groups: dict[int, list[int]] = defaultdict(list)
        for offset in sorted(case.offsets):
            nearest = (abs(offset) + _WINDOW // 2 - 1) // _WINDOW * _WINDOW if case.counted else 0
            groups[nearest if offset > 0 else -nearest].append(offset)
        return groups

    def _can_add_offset(
        self, offset: LinearForm, windows: list[tuple[CountCase, dict[int, list[int]]]]
    ) -> bool:
        if sum(len(groups) for _, groups in windows) > _MAX_CASES:
            return False
        return all(
            (len(offset) + 1) * self.builder.size(plus(offset, -centre)).fixed <= _MAX_CANCELLATION
            for case, groups in windows
            for centre, offsets in groups.items()
            if case.counted and len(offsets) > 1
        )

    def _between(self, form: LinearForm, values: list[int]) -> Boolean:
        at_least = self.logic.positive(plus(form, 1 - values[0]))
        too_large = self.logic.positive(plus(form, -values[-1]))
        return self.logic.all([at_least, self.logic.negation(too_large)])

    def _near(
        self, counted: LinearForm, centre: int, offsets: list[int], offset: LinearForm
    ) -> tuple[LinearForm, tuple[int, ...]]:
        """The count in a case whose offset is near `centre`, which goes inside attention's sum."""
        form = offset if len(offsets) > 1 else plus((), offsets[0])
        if not counted:
            return form, ()
        sign = 1 if counted[0][1] > 0 else -1
        prefix_sum, late = self._prefix_sum(weighted((counted, sign)), sign * centre)
        near = weighted((single(prefix_sum), sign), (plus(form, -centre), 1))
        return near, tuple(sign * n for n in late)

    def _test(
        self, form: LinearForm, zero: bool, least: int | None = None, most: int | None = None
    ) -> Boolean:
        def above(threshold: int) -> Boolean:
            if least is not None and least > threshold:
                return self.logic.true
            if most is not None and most <= threshold:
                return FALSE
            return self.logic.positive(plus(form, -threshold))

        return self.logic.all([above(-1), self.logic.negation(above(0))]) if zero else above(0)

    def _prefix_sum(self, counted: LinearForm, start: int) -> tuple[int, list[int]]:
        """A signal that compares as `start` plus the prefix sum does, and the parts that are late.

        BOS supplies as much of `start` as bfloat16 holds, and the first positions each add 1 of
        the rest. Until they are through, the prefix sum is too far from 0 for that to matter.
        """
        head, *rest = bfloat16_digits(start) or [0]
        step = max(map(abs, self.builder.steps(counted)))
        if not rest or abs(head) - abs(rest[0]) * step <= _WINDOW:
            return self.builder.prefix_sum(counted, start), []
        position = self.counter(self.logic.true)
        early = [self.compare(self.linear([(position, -1)], abs(n) + 1), zero=False) for n in rest]
        supply = [(self.logic.form(boolean), 1 if start > 0 else -1) for boolean in early]
        return self.builder.prefix_sum(weighted((counted, 1), *supply), head), rest


def _scaled(count: SymbolicCount, factor: int) -> SymbolicCount:
    if factor == 1:
        return count
    cases = (
        CountCase(condition, weighted((counted, factor)), frozenset(factor * x for x in offsets))
        for condition, counted, offsets in count.cases
    )
    return SymbolicCount(tuple(cases), weighted((count.offset, factor)))
