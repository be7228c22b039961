"""Sums, means and hard attention, out of heads that attend to one box each.

In a box's head, a selected key scores the same as BOS, plus its priority if it has one, and every
other key scores less. Kernels round scores in different ways, so no head relies on an exact score:

- In a head that adds up, the selected keys must tie with BOS. Each condition is a penalty, the
  product of a Boolean of the key and one of the query, so a selected key's products are all 0. An
  equality is two such penalties for each bit.
- A head that picks one key needs only a lead. It tests an equality with 2qk − k², which is q² at
  k = q and at least 1 lower elsewhere, as long as rounding cannot take half of that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

from crasp.circuit.forms import FLOAT32_INTEGERS, ONE
from crasp.circuit.signals import SelectorHead
from crasp.compiler.rasp.builder import MAX_ROUNDED, Int, Refusal, TooLarge, total
from crasp.compiler.rasp.operators import Operators
from crasp.compiler.rasp.positions import Positions
from crasp.compiler.rasp.selectors import Box, Pair, Selectors, SelectorTree
from crasp.compiler.rasp.values import Compiled, OptionalRatio, Ratio, Table, rounding_error
from crasp.rasp import forms as f
from crasp.rasp.scalars import is_number

MAX_SCORES = 254  # dimensions of a head, less the rotary pair that is used
_LARGEST_COPY = 2**18  # that every kernel gets through attention to within 1/4
_MOST_DIGITS = 3


class Attention:
    """`gathered` lists the results of the heads that were made for a selector, one for each box."""

    def __init__(self, operators: Operators, positions: Positions) -> None:
        self.operators, self.converter, self.builder = (
            operators,
            operators.converter,
            operators.builder,
        )
        self.positions, self.longest = positions, positions.max_length
        self.selectors = Selectors(
            operators, positions, lambda x: self.builder.positive(self.width(x))
        )
        # Attention rounds each addition, and a sum of terms up to this is off by at most 1/4.
        self._largest_term = max(FLOAT32_INTEGERS // 4 // (self.longest * (self.longest + 8)), 1)
        self.gathered: list[list[Int]] = []

    def width(self, selection: SelectorTree, boxes: list[Box] | None = None) -> Int:
        index = self.positions.index
        if (outcomes := self.selectors.order_of_indices(selection)) in ((-1,), (-1, 0)):
            return index + int(0 in outcomes)
        if (boxes := boxes or self.selectors.boxes(selection)) == [Box()]:
            return self.positions.length
        width = self._sum(boxes, Int.of(1)).within(0, self.selectors.most(selection))
        self.selectors.note_width(selection, width)
        return width

    def attend(
        self, node: f.Attend, selection: SelectorTree, values: Compiled
    ) -> Compiled | OptionalRatio:
        if not (boxes := self.selectors.boxes(selection)):
            return Table.constant(node.default)
        most = self.selectors.most(selection)
        if node.reduction in ("min", "max"):
            found, value = self._extreme(selection, values, node.reduction == "max")
        elif most == 1 and len(boxes) == 1:
            found, value = self._picked(boxes[0], Int.of(1), values)
        elif most == 1 or node.reduction in ("first", "last"):
            found, value = self._at_an_end(boxes, values, node.reduction == "last")
        else:
            count = self.width(selection, boxes)
            found, value = self.builder.positive(count), self._added(node, boxes, count, values)
            if isinstance(value, Ratio) and type(node.default) is int and not node.default:
                return value  # With nothing selected, it is 0 already.
        if self.selectors.selects_itself(selection):
            return value
        return self.operators.or_default(found, value, node.default)

    def anywhere(self, holds: Int) -> Int:
        """Whether a Boolean holds at some position of the word."""
        masked = self._masked(holds)
        return self.builder.read(SelectorHead(((Int.of(1).form, masked.form),)), masked, 0, 1)

    def _added(self, node: f.Attend, boxes: list[Box], count: Int, values: Compiled) -> Compiled:
        builder = self.builder
        if isinstance(values, Ratio) or all(map(is_number, values.values)):
            return self._total(node, boxes, count, values)
        # One value passes through, whatever it is. Several must all be numbers.
        several = builder.positive(count - 1)
        code = self._sum(boxes, self.converter.code(values), if_single=True)
        single = Table.of((builder.clamped(code, 0, len(values.values) - 1),), values.values)
        single = single if len(values.values) > 1 else values
        odd = [int(not is_number(value)) for value in values.values]
        if all(odd):
            self.operators.faults.append(several)
            return single
        has_odd = builder.positive(self._sum(boxes, self.converter.looked_up(values, odd)))
        self.operators.faults.append(builder.product(several, has_odd))
        numbers = self.operators.tabulate(lambda x: x if is_number(x) else 0, [values])
        return self.operators.where(several, self._total(node, boxes, count, numbers), single)

    def _total(self, node: f.Attend, boxes: list[Box], count: Int, values: Compiled) -> Ratio:
        """Its range allows for nothing being selected, where it is 0."""
        number, limit = self.converter.number(values, exact=False), MAX_ROUNDED // self.longest
        assert number is not None
        if number.bottom.size > 1 or (number.top.magnitude > limit and not number.is_whole):
            table = self.converter.table(values)
            number = self.converter.number(table, exact=False)
            if number is None or number.bottom.size > 1 or number.top.magnitude > limit:
                number = self.converter.fixed_point(table, limit)
        top, error = self._sum(boxes, number.top), number.error
        top = top.within(min(number.top.low, 0) * count.high, max(number.top.high, 0) * count.high)
        if node.reduction == "sum":
            low, high = (Fraction(bound, number.bottom.low) for bound in (top.low, top.high))
            error = error and error * self.longest + rounding_error(max(high, -low))
            return Ratio(top, number.bottom, low, high, error)
        bottom = (count + self.builder.equals(count)).within(1, self.longest) * number.bottom.low
        low, high = number.low, number.high
        if not count.low:
            low, high = min(low, Fraction(0)), max(high, Fraction(0))
        return Ratio(top, bottom, low, high, error and error + rounding_error(number.magnitude))

    def _sum(self, boxes: Sequence[Box], value: Int, if_single: bool = False) -> Int:
        """Large values are added a digit at a time, unless only a single one is wanted."""
        low, high = (bound * self.longest for bound in (min(value.low, 0), max(value.high, 0)))
        if value.magnitude > self._largest_term and not if_single:
            base, rest = self._largest_term + 1, value - value.low
            digits = self.builder.digits(rest, base, _places(rest.high, base))
            parts = [self._sum(boxes, digit) for digit in digits]
            offset = self._sum(boxes, Int.of(1)) * value.low
            return (total(x * base**k for k, x in enumerate(parts)) + offset).within(low, high)
        builder, bos = self.builder, self.positions.bos
        if builder.is_embedded(value):  # Only its constant is not 0 at BOS.
            term = value - bos * dict(value.form).get(ONE, 0)
        else:
            term = builder.product(1 - bos, value)
        return total(self._gather(boxes, None, term, low, high)).within(low, high)

    def _gather(
        self, boxes: Sequence[Box], priority: Int | None, value: Int, low: int, high: int
    ) -> list[Int]:
        results = [self.builder.read(self._head(box, priority), value, low, high) for box in boxes]
        self.gathered.append(results)
        return results

    def _at_an_end(self, boxes: list[Box], values: Compiled, last: bool) -> tuple[Int, Compiled]:
        index = self.positions.index
        priority = index + 1 if last else self.longest - index
        if len(boxes) == 1:
            return self._picked(boxes[0], priority, values)
        best = self._best(boxes, priority)
        head = self._head(Box(equal=((priority, best),)), Int.of(1))
        found = self.builder.positive(best)
        return found, self._copied(lambda x: self.builder.read(head, x, x.low, x.high), values)

    def _picked(self, box: Box, priority: Int, values: Compiled) -> tuple[Int, Compiled]:
        """Whether the box has a key, and the value at the one with the highest priority."""
        (found,) = self._gather([box], priority, self.positions.real, 0, 1)
        return found, self._copied(
            lambda x: self._gather([box], priority, x, x.low, x.high)[0], values
        )

    def _extreme(
        self, selection: SelectorTree, values: Compiled, greatest: bool
    ) -> tuple[Int, Compiled]:
        boxes, sign = self.selectors.boxes(selection), 1 if greatest else -1
        if isinstance(values, Ratio) and values.bottom.size == 1 and values.top.size <= 2**14:
            start = (values.top * sign).low - 1
            best = self._best(boxes, values.top * sign - start)
            # With nothing selected, the best priority is 0.
            top = (self.builder.relu(best - 1) + (start + 1)) * sign
            top = top.within(values.top.low, values.top.high)
            return self.builder.positive(best), replace(values, top=top)
        table = self.converter.table(values)
        kinds = set(map(type, table.values))
        if not (kinds == {str} or all(map(is_number, table.values))):
            raise Refusal("min and max need values that are all numbers or all strings")
        ordered = sorted(
            range(len(table.values)), key=table.values.__getitem__, reverse=not greatest
        )
        ranks = {code: rank for rank, code in enumerate(ordered, start=1)}
        best = self._best(boxes, self.converter.looked_up(table, [ranks[k] for k in sorted(ranks)]))
        ranked = [table.values[code] for code in [ordered[0], *ordered]][best.low : best.high + 1]
        return self.builder.positive(best), Table.of((best,) if best.size > 1 else (), ranked)

    def _best(self, boxes: Sequence[Box], priority: Int) -> Int:
        """The highest priority that is selected, or 0."""
        if priority.high > min(self._largest_term * self.longest, _LARGEST_COPY):
            raise TooLarge
        masked = self._masked(priority)
        return self.builder.maximum(self._gather(boxes, priority, masked, 0, priority.high))

    def _copied(self, read: Callable[[Int], Int], values: Compiled) -> Compiled:
        """From the one position that a head attends to."""

        def copy(value: Int) -> Int:
            if value.magnitude <= _LARGEST_COPY:
                return read(value)
            units, rest = map(copy, self.builder.digits(value - value.low, 2**12, 2))
            return (units + rest * 2**12 + value.low).within(value.low, value.high)

        if isinstance(values, Ratio):
            return replace(values, top=copy(values.top), bottom=copy(values.bottom))
        if len(values.roots) > 1 or values.codes.size > 2 * len(values.values):
            values = self.converter.coded(values)
        return replace(values, roots=tuple(map(copy, values.roots)))

    def _masked(self, value: Int, factor: Int | int = 1) -> Int:
        """value·factor in the word and 0 outside it. The value is not negative."""
        if value.size == 1 and isinstance(factor, int):
            return self.positions.real * (value.low * factor)
        gate = value - self.positions.ignored * value.high
        return self.builder.mlp([(gate, factor, 1)], 0, value.high * Int.of(factor).high)

    def _head(self, box: Box, priority: Int | None = None) -> SelectorHead:
        """Without a priority, the head adds up its values."""
        builder, one, bos = self.builder, Int.of(1), self.positions.bos
        weight = 1 if priority is None else priority.high + 1
        scores, of_keys, of_queries = [], [self.positions.ignored - bos], []
        if priority is not None and (pairs := self._narrowed(box.equal, weight)) is not None:
            for key, query in pairs:
                scores.append((query * (2 * weight), self._masked(key)))
                of_keys.append(self._masked(key, key))
                of_queries.append(builder.product(query, query))
        else:
            weight = 1 << (weight - 1).bit_length()
            for key, query in self._digits(box.equal, 2):
                on = self._masked(key)
                scores += [(query * -weight, self.positions.real - on), ((query - 1) * weight, on)]
        for key, query in box.clashes:
            if query == one:
                of_keys.append(self._masked(key))
            elif key == one:
                of_queries.append(query)
            else:
                scores.append((query * -weight, self._masked(key)))
        own = total(of_keys) * -weight + (0 if priority is None else self._masked(priority))
        scores += [(one, own), (total(of_queries) * weight, bos)]
        if len(scores) > MAX_SCORES:
            raise Refusal(f"its selector needs a head of more than {MAX_SCORES} dimensions")
        forms = tuple((builder.checked(query), builder.checked(key)) for query, key in scores)
        return SelectorHead(tuple(pair for pair in forms if all(pair)), sums=priority is None)

    def _narrowed(self, equal: Sequence[Pair], weight: int) -> list[Pair] | None:
        """The equalities in digits so small that rounding keeps half of a lead, if few will do."""
        top = max((side.high for pair in equal for side in pair), default=0)
        for count in range(1, _MOST_DIGITS + 1):
            base = math.ceil((top + 1) ** (1 / count)) + 1
            highs = [max(key.high, query.high) for key, query in equal]
            terms = sum(_places(high, base) for high in highs)
            reach = weight * (2 + 3 * sum(_places(x, base) * min(x, base) ** 2 for x in highs))
            # Two scores are compared, and each has a rounding for each term and each factor.
            if 2 * (terms + 4) * reach <= FLOAT32_INTEGERS // 2:
                return self._digits(equal, base)
        return None

    def _digits(self, equal: Sequence[Pair], base: int) -> list[Pair]:
        """Equalities of numbers that are not negative, as equalities of their digits."""
        pairs: list[Pair] = []
        for pair in equal:
            count = _places(max(side.high for side in pair), base)
            pairs += zip(*(self.builder.digits(side, base, count) for side in pair), strict=True)
        return pairs


def _places(number: int, base: int) -> int:
    """How many digits the number has."""
    count = 1
    while number >= base**count:
        count += 1
    return count
