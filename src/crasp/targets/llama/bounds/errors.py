"""How far the features, and what is read from them, can be from their ideal values.

An error has two parts: a share of the true value, and an amount in the feature's own units. Each
array has a row for each float type, so that all types are bounded at once.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crasp.base.arrays import Flags, Reals
from crasp.features.forms import Form
from crasp.features.parts import Feature

# llama.cpp computes in float32, but its attention holds and adds up float16.
TYPES = ("float32", "bfloat16", "float16", "llama_cpp")
BITS = np.array([[24], [8], [11], [24]])
ROUNDING = 2.0**-BITS  # the most by which one rounding changes a number, as a share of it
SUMMING = 2.0**-24  # Matrix products are summed in float32, whatever the type.
FLOAT16, LLAMA_CPP = (np.array([[name == x] for name in TYPES]) for x in ("float16", "llama_cpp"))
NARROW = np.array([[name != "float32"] for name in TYPES])
FLOAT16_MAX = 65504.0


def rounding_of(numbers: Reals) -> Reals:
    """How much each of these changes when it is stored in each type."""
    fractions, exponents = np.frexp(numbers)
    changes: Reals = np.abs(
        np.ldexp(np.rint(np.ldexp(fractions, BITS)), exponents - BITS) - numbers
    )
    return changes


def rounded_up(gains: Reals | float) -> Reals:
    """To four bits, so that the weights of logic gates are exact in every type."""
    fractions, exponents = np.frexp(gains)
    rounded: Reals = np.ldexp(np.ceil(fractions * 16), exponents - 4)
    return rounded


class Outgrown(Exception):
    """Even in float32, the error in computing this feature could outgrow its margin."""

    def __init__(self, feature: int) -> None:
        self.feature = feature


class Ranges:
    """The bounds of all features, as arrays."""

    def __init__(self, features: Sequence[Feature]) -> None:
        rows = [(x.low, x.high, *x.extent, x.dilution) for x in features]
        self.low, self.high, self.bottom, self.top, self.dilution = np.array(rows, float).T
        self.groups = np.array([x.variable.features[0] for x in features])


class Errors:
    """Those of the features so far, and what reading them at the current step adds.

    `reading` is a share of each term. `noise` is an amount for each unit of a form's Euclidean
    norm, and `underflow` for each unit of the sum of its coefficients' sizes. `drift` is the share
    by which the norm may differ from one position to another. The types that are `right` have kept
    every margin so far. Gains take SiLU and the softmax to −`saturation`, where they are nearly 0.
    """

    def __init__(self, features: int, saturation: int) -> None:
        self.saturation, self.right = saturation, np.ones((len(TYPES), 1), bool)
        self.share, self.amount = np.zeros((2, len(TYPES), features))
        self.reading, self.noise, self.underflow, self.drift = np.zeros((4, len(TYPES), 1))

    def require(self, holds: Flags, features: Sequence[int]) -> None:
        """Strike off the types in which any of these fails, each for the sake of a feature."""
        self.right &= holds.all(axis=1, keepdims=True)
        if not self.right[0]:
            raise Outgrown(features[int(holds[0].argmin())])

    def least(self, room: Reals) -> Reals:
        """Over the types that are still right."""
        least: Reals = room[self.right.ravel()].min(axis=0)
        return least


class Rows:
    """Several forms, with what their features' ranges say about each."""

    def __init__(self, forms: Sequence[Form], ranges: Ranges) -> None:
        listed = [form.terms or ((0, 0.0),) for form in forms]
        sizes = np.array([len(terms) for terms in listed])
        terms = np.array([term for terms in listed for term in terms], float)
        self.features, self.factors = terms[:, 0].astype(np.intp), terms[:, 1]
        self.starts, self.sizes = np.cumsum(sizes) - sizes, sizes
        self._owners = np.repeat(np.arange(len(forms)), sizes)
        groups = self._owners * len(ranges.groups) + ranges.groups[self.features]
        self._groups = np.flatnonzero(np.diff(groups, prepend=-1))
        self._first_groups = np.searchsorted(self._groups, self.starts)

        ends = self.factors * np.stack([ranges.low, ranges.high])[:, self.features]
        above, below = np.maximum(ends.max(axis=0), 0), np.maximum(-ends.min(axis=0), 0)
        self.magnitudes = np.maximum(above, below)
        self.most, self.least = self.at_once(above), -self.at_once(below)
        # The constant aside, the terms' sizes add up to at most this much more than their sum's.
        varies = self.features > 0
        one_sided = np.minimum(self.at_once(above * varies), self.at_once(below * varies))
        all_but_one = self.at_once(self.magnitudes * varies) - self.greatest(
            self.magnitudes * varies
        )
        self.cancelling = 2 * np.minimum(one_sided, all_but_one)
        order = np.lexsort((self.magnitudes * varies, self._owners))
        self._largest = order[self.starts + sizes - 1]

        ends = self.factors * np.stack([ranges.bottom, ranges.top])[:, self.features]
        self.constant = self.sum(self.factors * (self.features == 0))
        ends[:, self.features == 0] = 0
        self.top = self.constant + self.at_once(np.maximum(ends.max(axis=0), 0))
        self.bottom = self.constant - self.at_once(np.maximum(-ends.min(axis=0), 0))
        self.peak = np.maximum(self.top, -self.bottom)
        self.dilution = self.greatest(ranges.dilution[self.features])
        self.norm = np.sqrt(self.sum(self.factors**2))
        self.weight = self.sum(np.abs(self.factors))

    def sum(self, values: Reals) -> Reals:
        return np.add.reduceat(values, self.starts, axis=-1)

    def greatest(self, values: Reals) -> Reals:
        return np.maximum.reduceat(values, self.starts, axis=-1)

    def at_once(self, values: Reals) -> Reals:
        """The sum, given that only one feature of a category is on."""
        return np.add.reduceat(np.maximum.reduceat(values, self._groups), self._first_groups)

    def share(self, errors: Errors) -> Reals:
        """The error grows by at most this much for each unit of the true value."""
        return self.greatest(errors.share[:, self.features]) + errors.reading

    def noise(self, errors: Errors) -> Reals:
        return errors.noise * self.norm + errors.underflow * self.weight

    def error(self, errors: Errors, size: Reals | float = 0) -> Reals:
        """In the features' own units, where the true value is no larger than `size`."""
        shares = errors.share[:, self.features] + errors.reading
        constant = np.abs(self.constant)
        by_sizes = self.greatest(shares) * (size + constant + self.cancelling)
        by_sizes = by_sizes + errors.reading * constant
        # The largest term is no larger than the sum and the other terms together.
        own, others = shares[:, self._largest], self.magnitudes.copy()
        others[self._largest] = 0
        by_largest = own * (size + self.sum(others)) + self.sum(shares * others)
        amounts = self.sum(np.abs(self.factors) * errors.amount[:, self.features])
        total: Reals = np.minimum(by_sizes, by_largest) + amounts
        return total + self.noise(errors) * self.dilution
