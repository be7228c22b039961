"""From a generator over characters to a design over tokens, each of which spells several or none.

The program is evaluated at three kinds of place. At each symbol within the current token, that
gives what the token adds to each count. After the token, it gives the state. And after each way in
which a token can start, it gives whether the next symbol of such a token is allowed.

The design's BOS is the first token of the text, whichever that is, and has that token's flags too.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from crasp.base.alphabet import Alphabet, quote
from crasp.base.errors import CompileError
from crasp.base.linear import collected
from crasp.base.outputs import NextTokenOutput
from crasp.base.text import shortened
from crasp.compiler.ordinary.counts import Count, Counts, PrefixSum, Stored
from crasp.compiler.ordinary.logic import Logic, Truth
from crasp.compiler.ordinary.pointwise import pointwise
from crasp.features.builder import FeatureBuilder
from crasp.features.forms import BOS, ONE, Form
from crasp.features.parts import Design, Head, Reading, Score, Variable
from crasp.grafting.spelling import Spelling
from crasp.machine import operations as m
from crasp.network.vocabulary import Vocabulary
from crasp.program import Program

MAX_SPELLINGS, MAX_CONDITIONS = 20_000, 2000
_FOLDED = range(2, 129)  # constants that go into a head's sum, which bfloat16 holds exactly
_PHASE, _TURN = 0.5, 1.0  # radians: where a score that falls with distance starts, and its fall
_UNEVEN = "and tokens have different numbers of symbols, so the host's rotary frequencies cannot"
_REFUSED = {
    m.Matched: "a match, whose keys the host's rotary embedding would turn",
    m.Phase: f"a period, {_UNEVEN} hold it",
    m.History: f"a window, {_UNEVEN} measure it",
}

Value = Truth | Count


class Lifted(NamedTuple):
    """`conditions` has those that a spelling needs, as indices into `witnesses`. None is the end.

    Each of those is named after the shortest spelling that needs it.

    A witness is 0 where its condition fails, and otherwise at least 1. So is `repeated`, which says
    that the text starts with one token twice. `share` is 1 over the number of tokens.
    """

    design: Design
    spellings: list[Spelling]  # by the design's token ids
    conditions: dict[Spelling | None, list[int]]
    witnesses: list[tuple[str, Form]]
    share: Form
    repeated: Form


class _Counts(Counts):
    """A large constant is taken off within the head, and so loses nothing in short floats."""

    def __init__(self, logic: Logic, names: Sequence[str]) -> None:
        super().__init__(logic)
        self._names = names
        self._folded: dict[Form, tuple[Form, Form]] = {}
        self.positive = cache(self.positive)  # type: ignore[method-assign]

    def listed(self, ids: set[int]) -> str:
        names = sorted((self._names[k] for k in ids), key=len)
        return f"tokens such as {' '.join(names[:3])}" if names[3:] else " or ".join(names)

    def stored(self, count: Count) -> Stored:
        is_simple = all(isinstance(x, PrefixSum) and x.truth.tokens for x, _ in count.terms)
        if not (count.terms and is_simple and abs(count.constant) in _FOLDED):
            return super().stored(count)
        value, bounds = self._value(count) + BOS * count.constant, self.range(count)
        if value not in self._folded:
            head = self.builder.shared(Head(), value)
            form = self.builder.count(head, value, f"{count.text}, over i + 1", bounds)
            self._folded[value] = form, self.builder.share(head)
        return Stored(count.text, *self._folded[value], *bounds, count.at_bos)


class Lifting:
    """It is right for texts of up to `tokens`. `frequencies` are the host's."""

    def __init__(
        self,
        program: Program,
        spellings: Iterable[Spelling],
        tokens: int,
        frequencies: Sequence[float],
        careful: bool,
    ) -> None:
        self._machine, self._symbols = program.output_machine, program.alphabet
        self._program = program
        self._outputs = self._machine.outputs[1:]
        self._needed = self._machine.needed(self._outputs)
        self._check_operations()
        self._spellings = sorted({(), *spellings})
        if len(self._spellings) > MAX_SPELLINGS:
            raise CompileError(
                f"the host's tokens spell {len(self._spellings):,} different strings of the "
                f"program's symbols, and the limit is {MAX_SPELLINGS:,}; use fewer symbols"
            )
        alphabet = Alphabet(tuple(map(str, range(len(self._spellings)))), True)
        self._builder = FeatureBuilder(Vocabulary(alphabet, NextTokenOutput()), tokens, packs=True)
        self._logic, self._frequencies = Logic(self._builder, careful), frequencies
        self._counts = _Counts(self._logic, list(map(self._shown, self._spellings)))
        self._totals = self._count_within_tokens()
        self._witnesses: dict[Truth, int] = {}

    def lifted(self) -> Lifted:
        builder, conditions = self._builder, self._conditions()
        builder.origin = "guard"
        share, repeated = builder.share(builder.shared(Head(), BOS)), self._repeated()
        first = {
            k: x for x in sorted(conditions, key=lambda x: -len(x or ())) for k in conditions[x]
        }
        witnesses = [(self._shown(first[k]), x.witness) for x, k in self._witnesses.items()]
        forms = [form for _, form in witnesses]
        needs = [Reading(x, size, 0.25) for x in (*forms, repeated) for size in (0, 1)]
        # The graft has its own way out to the logits. These say only which features it reads.
        used = sorted({k for form in (*forms, share, repeated) for k in form.features})
        logits = [Form(tuple((k, 1.0) for k in used))]
        logits += [Form()] * (len(builder.vocabulary.tokens) - 1)
        parts = builder.vocabulary, builder.max_length, builder.features, forms, logits, needs
        return Lifted(Design(*parts, []), self._spellings, conditions, witnesses, share, repeated)

    def _shown(self, spelling: Spelling | None) -> str:
        symbols = self._program.encoding.join(self._symbols[code] for code in spelling or ())
        return "the end" if spelling is None else shortened(quote(symbols), 30)

    def _check_operations(self) -> None:
        for kind, reason in _REFUSED.items():
            for index in (k for k in self._needed if type(self._machine.operations[k]) is kind):
                origin = shortened(self._machine.origins[index])
                raise CompileError(f"{origin} cannot be grafted, as it has {reason}")

    def _having(self, test: Callable[[Spelling], bool], text: str) -> Truth:
        ids = frozenset(k for k, spelling in enumerate(self._spellings) if test(spelling))
        return self._logic.tokens(ids, text)

    def _count_within_tokens(self) -> dict[int, Count]:
        """Each counter's total. A counter's formula has only earlier ones, so they go in order."""
        places = range(max(map(len, self._spellings)))
        rows: list[dict[int, Value]] = [{} for _ in places]
        exist = [self._having(lambda x, k=k: len(x) > k, f"a symbol {k + 1}") for k in places]  # type: ignore[misc]
        operations, totals = self._machine.operations, {}
        counters = [k for k in self._needed if isinstance(operations[k], m.Counter)]
        inner = set(self._machine.needed(x for k in counters for x in m.operands(operations[k])))
        for index in sorted(inner.union(counters)):
            self._builder.origin = shortened(self._machine.origins[index], 40)
            if not isinstance(operation := operations[index], m.Counter):
                for place, row in enumerate(rows):
                    row[index] = self._value(operation, row, self._test_at(place), exist[place])
                continue
            steps = [
                self._step(row[operation.formula], x) for row, x in zip(rows, exist, strict=True)
            ]
            added = self._regrouped(Count.sum((step, 1) for step in steps))
            sums = ((PrefixSum(x), k) for x, k in added.terms if isinstance(x, Truth))
            totals[index] = Count(tuple(sums))
            for place, row in enumerate(rows if index in inner else ()):
                later = Count.sum((step, -1) for step in steps[place + 1 :])
                row[index] = Count.sum([(totals[index], 1), (self._regrouped(later), 1)])
        return totals

    def _test_at(self, place: int) -> Callable[[int], Truth]:
        def test(code: int) -> Truth:
            text = f"symbol {place + 1} is {quote(self._symbols[code])}"
            return self._having(lambda spelling: spelling[place : place + 1] == (code,), text)

        return test

    def _step(self, holds: Value, exists: Truth) -> Count:
        """What a place adds to the count of a formula."""
        assert isinstance(holds, Truth)
        truth = self._logic.all([holds, exists])
        is_constant = truth in (self._logic.true, self._logic.false)
        return Count((), truth is self._logic.true) if is_constant else Count.of(truth)

    def _regrouped(self, count: Count) -> Count:
        """With one flag for all the tokens that add the same number."""
        flags = [(x.tokens, k) for x, k in count.terms if isinstance(x, Truth) and x.tokens]
        groups = defaultdict(list)
        for token, k in collected((((x, 1) for x in ids), k) for ids, k in flags):
            groups[k].append(token)
        terms = [(x, k) for x, k in count.terms if not (isinstance(x, Truth) and x.tokens)]
        for k, ids in sorted(groups.items()):
            terms.append((self._logic.tokens(frozenset(ids), self._counts.listed(set(ids))), k))
        return Count(tuple(terms), count.constant)

    def _value(
        self,
        operation: m.Operation,
        row: dict[int, Value],
        test: Callable[[int], Truth],
        exists: Truth,
    ) -> Value:
        """Of any operation but a counter, at a place that has a symbol if `exists` holds."""
        match operation:
            case m.Test(code):
                return test(code)
            case m.Before(counter):
                (formula,), count = m.operands(self._machine.operations[counter]), row[counter]
                assert isinstance(count, Count)
                return Count.sum([(count, 1), (self._step(row[formula], exists), -1)])
        return pointwise(self._counts, operation, [row[k] for k in m.operands(operation)])

    def _after(self, before: dict[int, Count], code: int | None) -> dict[int, Value]:
        """The values after one more symbol or, with None, as they are now."""
        logic, row = self._logic, dict[int, Value]()

        def test(other: int) -> Truth:
            if code is None:
                return self._latest(other)
            return logic.true if other == code else logic.false

        exists = logic.true if code is not None else self._latest(None)
        for index in self._needed:
            self._builder.origin = shortened(self._machine.origins[index], 40)
            if not isinstance(operation := self._machine.operations[index], m.Counter):
                row[index] = self._value(operation, row, test, exists)
            else:
                step = Count() if code is None else self._step(row[operation.formula], exists)
                row[index] = Count.sum([(before[index], 1), (step, 1)])
        return row

    @cached_property
    def _recency(self) -> Head:
        """It attends to the latest token that has a symbol, as its score falls with distance.

        If no frequency is low enough it gets its own, which `blocks.py` refuses if it is used.
        """
        tokens = self._builder.max_length + 2
        frequency = max(
            (x for x in self._frequencies if x * tokens <= _TURN), default=_TURN / tokens
        )
        lead = min(math.cos(_PHASE) - math.cos(_PHASE + frequency), math.cos(_PHASE + _TURN))
        key = self._having(bool, "has a symbol").flag
        return Head((Score(ONE, key, frequency, -_PHASE),), lead)

    def _latest(self, code: int | None) -> Truth:
        """Whether the last symbol so far is this one or, for None, whether there is any."""
        text = "there is a symbol" if code is None else f"the last is {quote(self._symbols[code])}"
        own = self._having(lambda x: bool(x) and code in (None, x[-1]), f"in the token, {text}")
        if own is self._logic.false:
            return own
        return self._logic.gathered(
            self._recency, own.flag, own.opposite.flag, False, text, f"not ({text})"
        )

    def _conditions(self) -> dict[Spelling | None, list[int]]:
        """Prefixes that leave the counts alike share their values."""
        after = cache(lambda state, code: self._after(dict(state), code))
        rows: dict[Spelling, dict[int, Value]] = {(): self._after(self._totals, None)}
        needs: dict[Spelling | None, list[Truth]] = {(): []}
        needs[None] = self._allowing(rows[()], -1)
        for spelling in self._spellings:
            for size in range(1, len(spelling) + 1):
                if (prefix := spelling[:size]) in needs:
                    continue
                row, earlier = rows.get(prefix[:-1]), needs[prefix[:-1]]
                needs[prefix] = (
                    earlier if row is None else [*earlier, *self._allowing(row, prefix[-1])]
                )
                if row is not None and self._logic.false not in needs[prefix]:
                    state = tuple((k, _sorted(row[k])) for k in self._totals)
                    rows[prefix] = after(state, prefix[-1])
        return {
            spelling: sorted({self._number(truth) for truth in needs[spelling]})
            for spelling in (*self._spellings, None)
        }

    def _allowing(self, row: dict[int, Value], code: int) -> list[Truth]:
        truth = row[self._outputs[code]]
        assert isinstance(truth, Truth)
        return [x for x in truth.conjuncts if x is not self._logic.true]

    def _number(self, truth: Truth) -> int:
        if self._witnesses.setdefault(truth, len(self._witnesses)) >= MAX_CONDITIONS:
            raise CompileError(
                f"the host's tokens would need over {MAX_CONDITIONS:,} different conditions, which "
                "is the limit; use fewer symbols, or counts that are less deeply nested"
            )
        return self._witnesses[truth]

    def _repeated(self) -> Form:
        """With two first tokens, their share is at least 2/3 just after them."""
        builder, name = self._builder, "the first token comes twice"
        share = builder.mean(
            builder.shared(Head(), BOS), BOS, Variable("first share", "first share")
        )
        alarm = Variable(name, name, alarm=True)
        here = builder.witness([share - 7 / 12], alarm, (1 / 12, 1 / 12), hush=1)
        mean = builder.mean(
            builder.shared(Head(), here), here, Variable(f"{name}, so far", name, alarm=True)
        )
        return mean * (builder.max_length + 2)


def _sorted(count: Value) -> Count:
    assert isinstance(count, Count)
    return count._replace(terms=tuple(sorted(count.terms, key=lambda term: hash(term[0]))))
