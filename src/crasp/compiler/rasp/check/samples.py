"""Running one step of a circuit on operands that are chosen freely, not reached through a word.

An operand is a linear form of signals. To give it a chosen value, one of those signals is set to
whatever that takes. The step's own neurons are then worked out, and any other signal keeps the
value that it had at some position of a real word.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from crasp.base.arrays import Flags, Integers, Matrix
from crasp.base.linear import LinearForm
from crasp.base.outputs import Value
from crasp.circuit.forms import ONE, UNIT, split_constant
from crasp.circuit.signals import NeuronSum, TokenValue
from crasp.compiler.rasp.builder import Int, RaspBuilder
from crasp.compiler.rasp.functions import NoValue
from crasp.compiler.rasp.values import Compiled, OptionalRatio, Ratio, Table
from crasp.rasp.scalars import plain

OUT_OF_RANGE = NoValue("a number outside its range")
_CHUNK = 2**14  # samples


class Unused(Exception):
    """The model does without this result of attention, so no word gives it a value."""


class Samples:
    """Signals at some positions, in float32 as in the model. `codes` has the symbols, or −1."""

    def __init__(self, builder: RaspBuilder, codes: Integers, known: Mapping[int, Matrix]) -> None:
        self.builder, self.codes, self.known = builder, codes, dict(known)
        self.stored = frozenset(known)  # the signals that the model has
        self._sums: dict[LinearForm, Matrix] = {}

    def __len__(self) -> int:
        return len(self.codes)

    def form(self, form: LinearForm) -> Matrix:
        constant, terms = split_constant(form)
        if (total := self._sums.get(terms)) is None:
            if len(terms) == 1:
                total = self.signal(terms[0][0]) * np.float32(terms[0][1])
            else:
                rows = np.array([self.signal(signal) for signal, _ in terms], np.float32)
                weights = np.array([k for _, k in terms], np.float32)
                total = weights @ rows.reshape(len(terms), len(self))
            self._sums[terms] = total
        return total + np.float32(constant) if constant else total

    def signal(self, index: int) -> Matrix:
        if index in self.known:
            return self.known[index]
        stack = [index]
        while stack:
            signal = self.builder.signals[top := stack[-1]]
            if top in self.known:
                stack.pop()
            elif isinstance(signal.source, TokenValue) and top >= len(self.builder.special):
                self.known[top] = np.array([*signal.source.values, 0], np.float32)[self.codes]
            elif (given := self._given(top)) is not None:
                self.known[top] = given
            elif not isinstance(signal.source, NeuronSum):
                raise Unused
            elif missing := signal.inputs - self.known.keys():
                stack += missing
            else:
                self.known[top] = self._neuron_sum(signal.source)
        return self.known[index]

    def _given(self, index: int) -> Matrix | None:
        return None

    def _neuron_sum(self, source: NeuronSum) -> Matrix:
        total = np.zeros(len(self), np.float32)
        for neuron, weight in source.neurons:
            active = np.maximum(self.form(neuron.gate), 0)
            if neuron.up == UNIT:
                total += active * np.float32(weight)
            elif active.any():
                total += active * self.form(neuron.up) * np.float32(weight)
        return total

    def integers(self, value: Int) -> tuple[Integers, Flags]:
        """Its values, and whether each is an integer in its range."""
        row = self.form(value.form)
        clipped = np.minimum(np.maximum(row, value.low), value.high).astype(np.int64)
        return clipped, clipped == row

    def in_range(self, value: Compiled | OptionalRatio) -> Flags:
        """Where the value is one that the steps after it allow for."""
        fits = np.ones(len(self), bool)
        for root in roots_of(value):
            fits &= self.integers(root)[1]
        number = value.number if isinstance(value, OptionalRatio) else value
        if isinstance(number, Ratio):
            # Distinct ratios of such integers are distinct in float64 too.
            ratio = self.integers(number.top)[0] / self.integers(number.bottom)[0]
            fits &= (float(number.low) <= ratio) & (ratio <= float(number.high))
        return fits

    def values(self, value: Compiled | OptionalRatio) -> list[Value]:
        """What the interpreter should have at each position."""
        if isinstance(value, OptionalRatio):
            found = self.integers(value.found)[0].tolist()
            pairs = zip(found, self.values(value.number), strict=True)
            listed = [x if there else value.default for there, x in pairs]
        elif isinstance(value, Table):
            codes = value.codes[tuple(self.integers(x)[0] - x.low for x in value.roots)]
            listed = [value.values[k] for k in np.broadcast_to(codes, len(self)).tolist()]
        elif value.is_whole:
            listed = self.integers(value.top)[0].astype(bool if value.boolean else int).tolist()
        else:
            parts = (self.integers(part)[0].tolist() for part in (value.top, value.bottom))
            listed = list(map(plain, map(Fraction, *parts)))
        for position in np.flatnonzero(~self.in_range(value)):
            listed[position] = OUT_OF_RANGE
        return listed


def roots_of(value: Compiled | OptionalRatio) -> tuple[Int, ...]:
    if isinstance(value, OptionalRatio):
        return (value.found, *roots_of(value.number))
    return value.roots if isinstance(value, Table) else (value.top, value.bottom)


class ChosenSamples(Samples):
    """Some positions of real words, at which the MLP signals in `made_of` are worked out afresh."""

    def __init__(self, words: Samples, positions: Integers, made_of: Collection[int]) -> None:
        super().__init__(words.builder, words.codes[positions], {})
        self.words, self.positions, self.made_of = words, positions, made_of
        self._set: dict[int, Matrix] = {}

    def _given(self, index: int) -> Matrix | None:
        if index in self.made_of and isinstance(self.builder.signals[index].source, NeuronSum):
            return None
        try:
            return self.words.signal(index)[self.positions]
        except Unused:
            return np.zeros(len(self), np.float32)

    def keep(self, wanted: Flags) -> None:
        """Drop the other samples."""
        if not wanted.all():
            self.codes, self.positions = self.codes[wanted], self.positions[wanted]
            self._set = {signal: row[wanted] for signal, row in self._set.items()}
            self.known, self._sums = dict(self._set), {}

    def choose(self, root: Int, signal: int, wanted: Integers) -> None:
        """Set one of the root's signals so that it comes as near as it can to these values."""
        rest = self.form(tuple(term for term in root.form if term[0] != signal))
        self._set[signal] = ((wanted - rest) // dict(root.form)[signal]).astype(np.float32)
        self.known, self._sums = dict(self._set), {}


class Domain:
    """The combinations of values that some roots can be given, the symbol being one of them."""

    def __init__(self, words: Samples, roots: Iterable[Int], made_of: Collection[int]) -> None:
        self.words, self.made_of = words, made_of
        self.axes: list[tuple[Int, int]] = []  # a root, and the signal that sets it
        taken, self.symbols = {ONE, *made_of}, 1
        for root in roots:
            free = []
            for signal, coefficient in root.form:
                if signal != ONE and isinstance(words.builder.signals[signal].source, TokenValue):
                    self.symbols = words.builder.symbols
                elif signal not in taken:
                    free.append((-abs(coefficient), signal))
                taken.add(signal)
            if free:
                self.axes.append((root.reduced()[0], max(free)[1]))
        self.sizes = [self.symbols, *(root.size for root, _ in self.axes)]

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    def samples(
        self, limit: int, generator: np.random.Generator, chunk: int = _CHUNK
    ) -> Iterator[ChosenSamples]:
        """All the combinations or, past the limit, so many of them, in a random order."""
        if self.size <= limit:
            grid = np.unravel_index(generator.permutation(self.size), self.sizes)
        else:
            grid = tuple(self._spread(limit, generator))
        symbols = np.flatnonzero(self.words.codes >= 0)
        for start in range(0, len(grid[0]), chunk):
            codes, *offsets = (axis[start : start + chunk] for axis in grid)
            positions = symbols[generator.integers(len(symbols), size=len(codes))]
            chosen = ChosenSamples(self.words, positions, self.made_of)
            if self.symbols > 1:
                chosen.codes = codes
            for (root, signal), offset in zip(self.axes, offsets, strict=True):
                chosen.choose(root, signal, offset + root.low)
            yield chosen

    def _spread(self, count: int, generator: np.random.Generator) -> Sequence[Integers]:
        """Each axis is covered evenly, ends included. In some samples, roots are nearly equal."""
        grid = [
            generator.permutation(np.linspace(0, size - 1, count).round().astype(np.int64))
            for size in self.sizes
        ]
        close = count // 4 if count < max(self.sizes) or count > 2 * max(self.sizes) else 0
        for k in range(1, len(self.axes)):
            wanted = grid[1][:close] + self.axes[0][0].low + generator.integers(-1, 2, close)
            grid[k + 1][:close] = (wanted - self.axes[k][0].low).clip(0, self.sizes[k + 1] - 1)
        return grid
