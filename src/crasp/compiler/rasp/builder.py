"""Exact integer arithmetic out of neurons. Every integer has a range, and none reaches 2²⁴."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from crasp.base.linear import LinearForm, weighted
from crasp.circuit.builder import CircuitBuilder
from crasp.circuit.forms import FLOAT32_INTEGERS, ONE, plus, single, split_constant
from crasp.circuit.signals import Aggregate, Neuron, NeuronSum, SelectorHead, Source, TokenValue

_ROUNDER = 3 * 2**22  # Adding this in float32 drops the fraction of a number of either sign.
MAX_ROUNDED = 2**21


class Refusal(Exception):
    """This step cannot be compiled exactly, for this reason."""


class TooLarge(Refusal):
    def __init__(self) -> None:
        super().__init__(
            "its numbers can be too large for float32 to hold exactly; use a smaller max_length "
            "or smaller values, or round a fraction before using it"
        )


@dataclass(frozen=True)
class Int:
    """A linear form of signals whose value is an integer from `low` to `high`."""

    form: LinearForm
    low: int
    high: int

    @staticmethod
    def of(value: Int | int) -> Int:
        return value if isinstance(value, Int) else Int(plus((), value), value, value)

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    @property
    def magnitude(self) -> int:
        return max(self.high, -self.low)

    def within(self, low: int, high: int) -> Int:
        """The same, given that it is known to lie in this range too."""
        low, high = max(low, self.low), min(high, self.high)
        return Int.of(low) if low >= high else Int(self.form, low, high)

    def divided(self, divisor: int) -> Int:
        """For a divisor of every coefficient."""
        form = tuple((signal, k // divisor) for signal, k in self.form)
        return Int(form, -(-self.low // divisor), self.high // divisor)

    def reduced(self) -> tuple[Int, int]:
        """An integer and a factor whose product this is, so that no value is skipped."""
        factor = math.gcd(*(k for _, k in self.form)) or 1
        return self.divided(factor), factor

    def __add__(self, other: Int | int) -> Int:
        if isinstance(other, int) and self.low < self.high:
            return Int(plus(self.form, other), self.low + other, self.high + other)
        other = Int.of(other)
        form = weighted((self.form, 1), (other.form, 1))
        if all(signal == ONE for signal, _ in form):
            return Int.of(sum(k for _, k in form))
        return Int(form, self.low + other.low, self.high + other.high)

    __radd__ = __add__

    def __mul__(self, factor: int) -> Int:
        form = tuple((signal, k * factor) for signal, k in self.form) if factor else ()
        return Int(form, *sorted((self.low * factor, self.high * factor)))

    def __neg__(self) -> Int:
        return self * -1

    def __sub__(self, other: Int | int) -> Int:
        return self + -other

    def __rsub__(self, other: int) -> Int:
        return -self + other


def total(terms: Iterable[Int]) -> Int:
    listed = list(terms)
    form = weighted(*((term.form, 1) for term in listed))
    return Int(form, sum(x.low for x in listed), sum(x.high for x in listed))


class RaspBuilder(CircuitBuilder[int]):
    """A signal's bound is its largest magnitude.

    `requested` lists every signal that was asked for, new or not, which tells the check what a
    step is made of.
    """

    def __init__(self, symbols: int) -> None:
        super().__init__()
        self.symbols, self.requested = symbols, list[int]()
        self._quotients: dict[Int, tuple[Int, int]] = {}
        zeros = (0,) * symbols
        everywhere = {k: TokenValue((k,) * symbols, (k, k, k), k) for k in (1, 4096, 4097)}
        marks = {
            "one": everywhere[1],
            "BOS": TokenValue(zeros, (1, 0, 0)),
            "EOS": TokenValue(zeros, (0, 1, 0)),
            "symbol": TokenValue((1,) * symbols),
            "unknown": TokenValue(zeros, other=1),
            "4096": everywhere[4096],
            "4097": everywhere[4097],
        }
        self.special = {name: Int(single(self.add(x, name, 1)), 0, 1) for name, x in marks.items()}

    def start_step(self, origin: str) -> None:
        self.origin = origin
        self._quotients.clear()

    def entry(self, values: Sequence[int], name: str = "") -> Int:
        """A value for each symbol. Other tokens have that of the first."""
        offsets = tuple(value - values[0] for value in values)
        if not any(offsets):
            return Int.of(values[0])
        signal = self.add(TokenValue(offsets), name, max(map(abs, offsets)))
        return Int(plus(single(signal), values[0]), min(values), max(values))

    def is_embedded(self, value: Int) -> bool:
        return all(isinstance(self.signals[signal].source, TokenValue) for signal, _ in value.form)

    def by_symbol(self, value: Int) -> list[int]:
        """An embedded value on each symbol."""
        constant, terms = split_constant(value.form)
        values = [constant] * self.symbols
        for signal, k in terms:
            entry = self.signals[signal].source
            assert isinstance(entry, TokenValue)
            values = [x + k * y for x, y in zip(values, entry.values, strict=True)]
        return values

    def mlp(
        self, neurons: Iterable[tuple[Int, Int | int, int]], low: int, high: int, name: str = ""
    ) -> Int:
        """Σ weight·ReLU(gate)·up, which is known to lie in this range."""
        if low == high:
            return Int.of(low)
        weights, reach = Counter[Neuron](), 0
        for gate, up, weight in neurons:
            if gate.high > 0:
                weights[Neuron(self.checked(gate), self.checked(Int.of(up)))] += weight
                reach += abs(weight) * gate.high * Int.of(up).magnitude
        if reach > FLOAT32_INTEGERS:
            raise TooLarge
        return self.neurons(weights, low, high, name)

    def neurons(self, weights: Mapping[Neuron, float], low: int, high: int, name: str = "") -> Int:
        """The same, where the caller has made sure that no sum is rounded."""
        source = NeuronSum(tuple(sorted(item for item in weights.items() if item[1])))
        return Int(single(self.add(source, name, max(high, -low))), low, high)

    def checked(self, value: Int) -> LinearForm:
        """The form, if every partial sum of it is exact."""
        reach = sum(abs(k) * self.bounds[signal] for signal, k in value.form)
        # A power of two that divides every term takes no precision.
        if reach > FLOAT32_INTEGERS and reach > FLOAT32_INTEGERS * min(
            k & -k for _, k in value.form
        ):
            raise TooLarge
        return value.form

    def stored(self, value: Int, name: str = "") -> Int:
        """In a signal of its own."""
        return self.mlp([(Int.of(1), value, 1)], value.low, value.high, name)

    def relu(self, value: Int) -> Int:
        return value if value.low >= 0 else self.mlp([(value, 1, 1)], 0, max(value.high, 0))

    def clamped(self, value: Int, low: int, high: int, name: str = "") -> Int:
        if low <= value.low and value.high <= high:
            return value
        neurons = [(value - low, 1, 1), (value - high, 1, -1)]
        least, most = (min(max(bound, low), high) - low for bound in (value.low, value.high))
        return self.mlp(neurons, least, most, name) + low

    def positive(self, value: Int, name: str = "") -> Int:
        return self.clamped(value, 0, 1, name)

    def equals(self, value: Int, constant: int = 0) -> Int:
        """A hat of three neurons, which neighbouring constants share."""
        if not value.low <= constant <= value.high or value.size == 1:
            return Int.of(int(value.low == constant))
        if value.size == 2:
            return value - value.low if constant == value.high else value.high - value
        return self.mlp(
            [(value - (constant + k), 1, w) for k, w in ((-1, 1), (0, -2), (1, 1))], 0, 1
        )

    def product(self, a: Int, b: Int) -> Int:
        if a.size == 1 or b.size == 1:
            return b * a.low if a.size == 1 else a * b.low
        if a == b and (a.low, a.high) == (0, 1):
            return a
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        a, b = sorted((a, b), key=lambda value: (value.low < 0, value.size, value.form))
        low = max(min(corners), 0) if a == b else min(corners)
        return self.mlp([(a, b, 1), (-a, b, -1)], low, max(corners))

    def choice(self, condition: Int, then: Int, otherwise: Int) -> Int:
        chosen = otherwise + self.product(condition, then - otherwise)
        return chosen.within(min(then.low, otherwise.low), max(then.high, otherwise.high))

    def maximum(self, values: Sequence[Int]) -> Int:
        while len(values) > 1:
            pairs = zip(values[::2], [*values[1::2], values[-1]], strict=False)
            values = [
                (a + self.relu(b - a)).within(max(a.low, b.low), max(a.high, b.high))
                for a, b in pairs
            ]
        return values[0]

    def read(self, head: SelectorHead, value: Int, low: int, high: int) -> Int:
        """What attention gives, which is within 1/2 of an integer in this range.

        Even a copy from one position is rounded, as some kernels scale it and scale it back.
        """
        if low == high:
            return Int.of(low)
        return self.rounded(self.unrounded(head, value, max(high, -low)), low, high)

    def unrounded(self, head: SelectorHead, value: Int, magnitude: int, name: str = "") -> int:
        return self.add(Aggregate(head, self.checked(value)), name, magnitude + 1)

    def rounded(self, signal: int, low: int, high: int, name: str = "") -> Int:
        if max(high, -low) > MAX_ROUNDED:
            raise TooLarge
        shift = plus((), _ROUNDER)
        neurons = {Neuron(plus(single(signal), _ROUNDER)): 1, Neuron(shift): -1}
        return self.neurons(neurons, low, high, name)

    def quotient(self, value: Int, divisor: int) -> Int:
        """⌊value / divisor⌋. That of a quotient starts over, which saves layers."""
        if divisor == 1:
            return value
        low, high = value.low // divisor, value.high // divisor
        value, earlier = self._quotients.get(value, (value, 1))
        result = self._quotient(value, earlier * divisor).within(low, high)
        if result.size > 1:
            self._quotients.setdefault(result, (value, earlier * divisor))
        return result

    def _quotient(self, value: Int, divisor: int) -> Int:
        """The integer nearest to (value − (divisor − 1)/2) / divisor."""
        low, high = value.low // divisor, value.high // divisor
        if low == high:
            return Int.of(low)
        if self.is_embedded(value):
            return self.entry([x // divisor for x in self.by_symbol(value)])
        if high == low + 1:
            return self.positive(value - (high * divisor - 1)) + low
        if value.magnitude + divisor > MAX_ROUNDED:
            return self.divided(value, Int.of(divisor), low, high)
        centred = Neuron(Int.of(1).form, self.checked(value * 2 - (divisor - 1)))
        ((near, _),) = self.neurons({centred: 1 / (2 * divisor)}, low - 1, high + 1).form
        return self.rounded(near, low, high)

    def divided(self, top: Int, bottom: Int, low: int, high: int) -> Int:
        """⌊top / bottom⌋ for a positive bottom, given its range, by long division."""
        rest, result = top - bottom * low, Int.of(low)
        for place in reversed(range((high - low).bit_length())):
            rest = rest.within(0, (bottom.high << place + 1) - 1)
            bit = self.positive(rest - bottom * (1 << place) + 1)
            rest -= self.product(bit, bottom) * (1 << place)
            result += bit * (1 << place)
        return result.within(low, high)

    def digits(self, value: Int, base: int, count: int) -> list[Int]:
        """Of a value that is not negative, the lowest first. The last takes all that is left."""
        above = [self.quotient(value, base**place) for place in range(count)]
        lower = [(a - b * base).within(0, base - 1) for a, b in pairwise(above)]
        return [*lower, above[-1]]

    def rename(self, value: Int, name: str) -> None:
        ((signal, _),) = value.form
        self.signals[signal] = replace(self.signals[signal], name=name)

    def add(self, source: Source, name: str, bounds: int, shared: bool = True) -> int:
        if bounds > FLOAT32_INTEGERS and source not in self.indices:
            raise TooLarge
        self.requested.append(super().add(source, name, bounds, shared))
        return self.requested[-1]
