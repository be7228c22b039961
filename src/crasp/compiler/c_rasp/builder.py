"""Making C-RASP's signals, each with the lengths to which floating point gets it right.

A model's exact lengths are the least of its signals'. docs/reference/compiler.md
derives the bounds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import isqrt
from typing import NamedTuple

from crasp.base.alphabet import Alphabet
from crasp.base.linear import LinearForm, format_sum, weighted
from crasp.circuit.builder import CircuitBuilder
from crasp.circuit.forms import (
    BFLOAT16_INTEGERS,
    BOS,
    FLOAT32_INTEGERS,
    ONE,
    bfloat16_digits,
    fits_bfloat16,
    plus,
    single,
    split_constant,
)
from crasp.circuit.signals import Causal, Indicator, Lookback, Neuron, NeuronSum, PrefixSum, Source
from crasp.language.names import symbol_test
from crasp.network.limits import ROUNDABLE, ExactLengths

_LONGEST_NAME = 60
RUNTIME_SUM = 2**33  # an MLP's norm ignores signals up to this size
UNLIMITED = ExactLengths(RUNTIME_SUM, *[FLOAT32_INTEGERS - 1] * 3)
_NOT_BFLOAT16 = replace(UNLIMITED, bfloat16=None)


@dataclass(frozen=True)
class Size:
    """A bound on an integer's magnitude at position i: `fixed` + `slope`·i."""

    fixed: int
    slope: int = 0

    def within(self, limit: int) -> int:
        """The last position at which the bound is at most `limit`; 0 if it never is."""
        if self.fixed > limit:
            return 0
        return (limit - self.fixed) // self.slope if self.slope else RUNTIME_SUM


class Bounds(NamedTuple):
    """A signal's value at BOS, its size, and the lengths to which floating point gets it right.

    `size` is None if the value is only right to rounding, as a prefix sum's is.
    """

    at_bos: int
    size: Size | None
    exact: ExactLengths = UNLIMITED


class CraspBuilder(CircuitBuilder[Bounds]):
    def __init__(self, alphabet: Alphabet) -> None:
        super().__init__()
        self.alphabet = alphabet
        self.every_token = (1 << alphabet.other + 2) - 1
        self.count_names = {ONE: "#true"}
        self.originals: dict[int, int] = {}  # of copies
        self.indicator(self.every_token, "one")
        self.indicator(1, "BOS")

    def indicator(self, mask: int, name: str = "") -> int:
        return self.add(Indicator(mask), name or self._mask_name(mask), Bounds(mask & 1, Size(1)))

    def prefix_sum(self, counted: LinearForm, start: int = 0) -> int:
        """`start` plus the sum of a form of Booleans over positions 1 to i."""
        form = weighted((counted, 1), (single(BOS), start - self.at_bos(counted)))
        step = max(1, *map(abs, self.steps(counted)))
        size = Size(abs(start), step)
        fused = size.within(FLOAT32_INTEGERS)
        # Eager attention rounds each of its i additions: (i + 1)·(|start| + i·step)·2⁻²⁴ ≤ 1/8.
        root = isqrt(size.fixed**2 + step * FLOAT32_INTEGERS // 2)
        # In bfloat16 it rounds none of them while the sum has at most 16 bits.
        eager = min(max((root - size.fixed) // (2 * step) - 1, 0), size.within(2**16))
        bfloat16 = fits_bfloat16(start) and self._steps_fit_bfloat16(counted)
        exact = ExactLengths(size.within(RUNTIME_SUM), fused, fused if bfloat16 else None, eager)
        counts = {
            s: self.count_names.get(s, "#" + _operand(self.signals[s].name)) for s, _ in counted
        }
        name = _describe([(counts[s], k) for s, k in counted], start)
        exact &= self._sums(form)
        return self.add(PrefixSum(self._spread(form)), name, Bounds(start, None, exact))

    def attend(self, source: Causal, name: str, at_bos: int, exact: ExactLengths) -> int:
        """An output of attention whose exactness the caller has worked out."""
        return self.add(source, name, Bounds(at_bos, None, exact))

    def lookback(self, form: LinearForm, distance: int) -> int:
        name = f"{self.describe(form)} at i - {distance}"
        exact = replace(UNLIMITED, runtime=FLOAT32_INTEGERS - 1)
        return self.attend(Lookback(form, distance), name, self.at_bos(form), exact)

    def describe(self, form: LinearForm) -> str:
        return _operand(_describe([(self.signals[s].name, k) for s, k in form], 0) or "a value")

    def approximation(self, neurons: Mapping[Neuron, int]) -> int:
        """A sum of neurons that is only there to be read, so it need only be right to rounding."""
        return self._neuron_sum(neurons, "", None)

    def guard(self, source: Source, name: str) -> int:
        """A part of the guard. It sets no length, and is never shared with the program."""
        return self.add(source, name, Bounds(0, None), shared=False)

    def boolean(self, neurons: Mapping[Neuron, int], name: str = "") -> int:
        """A sum of neurons that is always 0 or 1."""
        return self._neuron_sum(neurons, name, Size(1))

    def margin(self, form: LinearForm) -> int:
        """ReLU(2·form − 1): exactly 0 if form ≤ 0, and otherwise about 1 or more."""
        constant, terms = split_constant(form)
        sign = 1 if terms[0][1] > 0 else -1
        comparison = _describe([(self.signals[s].name, sign * k) for s, k in terms], 0)
        name = comparison and f"margin({comparison} {'>' if sign > 0 else '<'} {-sign * constant})"
        return self._neuron_sum({Neuron(plus(weighted((form, 2)), -1)): 1}, name, None)

    def product(self, boolean: LinearForm, form: LinearForm) -> LinearForm:
        """A Boolean times an integer."""
        constant, rest = split_constant(form)
        size = self.size(rest)
        if size.fixed > BFLOAT16_INTEGERS and not size.slope:
            factors = [(single(signal), coefficient) for signal, coefficient in rest]
        else:
            factors = [(rest, 1)] if rest else []
        products = [
            (single(self._neuron_sum({Neuron(boolean, part): 1}, "", self.size(part))), coefficient)
            for part, coefficient in factors
        ]
        return weighted((boolean, constant), *products)

    def rounded_count(self, boolean: int) -> int:
        return self.rounded(self.prefix_sum(single(boolean)))

    def rounded(self, prefix_sum: int) -> int:
        """A count as an exact integer. Adding 2²³ in float32 drops the fraction."""
        shift = plus((), FLOAT32_INTEGERS // 2)
        neurons = {Neuron(weighted((single(prefix_sum), 1), (shift, 1))): 1, Neuron(shift): -1}
        exact = ExactLengths(ROUNDABLE, ROUNDABLE, None, ROUNDABLE)
        return self._neuron_sum(
            neurons, f"round({self.signals[prefix_sum].name})", Size(0, 1), exact
        )

    def at_bos(self, form: LinearForm) -> int:
        return sum(coefficient * self.bounds[signal].at_bos for signal, coefficient in form)

    def size(self, form: LinearForm) -> Size:
        """A bound on every partial sum of the form's exact terms."""
        sizes = [(abs(k), size) for s, k in form if (size := self.bounds[s].size) is not None]
        return Size(sum(k * s.fixed for k, s in sizes), sum(k * s.slope for k, s in sizes))

    def steps(self, counted: LinearForm) -> tuple[int, int]:
        """The least and the most that one symbol can add to a prefix sum of this form."""
        by_symbol, free = self._parts(counted)
        return (
            min(by_symbol) + sum(k for k in free if k < 0),
            max(by_symbol) + sum(k for k in free if k > 0),
        )

    def _steps_fit_bfloat16(self, counted: LinearForm) -> bool:
        if max(map(abs, self.steps(counted))) <= BFLOAT16_INTEGERS:
            return True
        steps, free = self._parts(counted)
        for coefficient in [0, *free]:
            steps |= {step + coefficient for step in steps}
            if not all(map(fits_bfloat16, steps)):
                return False
        return True

    def _parts(self, counted: LinearForm) -> tuple[set[int], list[int]]:
        """The values that the form's lookups add up to, and the coefficients of its other terms."""
        symbols_by_value = {0: self.every_token - 1}
        free = []
        for signal, coefficient in counted:
            source = self.signals[signal].source
            if not isinstance(source, Indicator):
                free.append(coefficient)
                continue
            refined: dict[int, int] = defaultdict(int)
            for value, mask in symbols_by_value.items():
                refined[value + coefficient] |= mask & source.mask
                refined[value] |= mask & ~source.mask
            symbols_by_value = {value: mask for value, mask in refined.items() if mask}
        return set(symbols_by_value), free

    def _neuron_sum(
        self,
        neurons: Mapping[Neuron, int],
        name: str,
        size: Size | None,
        exact: ExactLengths = UNLIMITED,
    ) -> int:
        at_bos = 0
        spread = []
        for neuron, weight in sorted(neurons.items()):
            at_bos += weight * max(self.at_bos(neuron.gate), 0) * self.at_bos(neuron.up)
            exact &= self._sums(neuron.gate) & self._sums(neuron.up)
            rounds = self.size(neuron.up).fixed > BFLOAT16_INTEGERS or not fits_bfloat16(weight)
            if rounds and size is not None:
                exact &= _NOT_BFLOAT16
            spread.append((Neuron(self._spread(neuron.gate), self._spread(neuron.up)), weight))
        return self.add(NeuronSum(tuple(spread)), name, Bounds(at_bos, size, exact))

    def _sums(self, form: LinearForm) -> ExactLengths:
        """The lengths to which a dot product with this form has no rounding."""
        length = self.size(form).within(FLOAT32_INTEGERS)
        return UNLIMITED & ExactLengths(length, length, length, length)

    def _spread(self, form: LinearForm) -> LinearForm:
        """The same form with weights that bfloat16 holds, using copies of signals as needed."""
        terms = []
        for signal, coefficient in form:
            fits = fits_bfloat16(coefficient) or abs(coefficient) > FLOAT32_INTEGERS
            digits = [coefficient] if fits else bfloat16_digits(coefficient)
            terms += [(self.copy(signal, k), digit) for k, digit in enumerate(digits)]
        return tuple(sorted(terms))

    def copy(self, index: int, copy: int) -> int:
        """The same value in a further dimension, so that it can have a further weight."""
        if not copy:
            return index
        signal = self.signals[index]
        assert isinstance(signal.source, Indicator | NeuronSum), (
            "attention's outputs only have small weights"
        )
        source = replace(signal.source, copy=copy)
        twin = self.add(source, f"{signal.name} (copy)", self.bounds[index])
        self.originals[twin] = index
        return twin

    def _mask_name(self, mask: int) -> str:
        negated = mask & 1
        symbols = (self.every_token - mask if negated else mask) >> 1
        if symbols.bit_count() != 1:
            return ""
        code = symbols.bit_length() - 1
        test = "other" if code == self.alphabet.other else symbol_test(self.alphabet.symbols[code])
        return f"not {test}" if negated else test


def _operand(name: str) -> str:
    return f"({name})" if " " in name or name.startswith("-") else name


def _describe(terms: Iterable[tuple[str, int]], constant: int) -> str:
    """A linear form in words, or nothing if that is too long to be a name."""
    operands = [(name if k == 1 else _operand(name), k) for name, k in terms]
    text = format_sum(operands, constant, "*") if operands or constant else ""
    return text if len(text) <= _LONGEST_NAME else ""
