"""The gain of one head's scores, and the errors of what it gathers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from crasp.base.arrays import Flags, Reals
from crasp.features.forms import BOS, Form
from crasp.features.parts import Head, Score
from crasp.targets.llama.bounds.errors import (
    FLOAT16,
    FLOAT16_MAX,
    LLAMA_CPP,
    NARROW,
    ROUNDING,
    SUMMING,
    Errors,
    Ranges,
    Rows,
    rounded_up,
    rounding_of,
)

_WORST_SUM = 3 / 8  # n equal terms, added in turn, are off by at most this times n roundings
_HELD = np.where(LLAMA_CPP, 2.0**-11, ROUNDING)  # the rounding of queries, keys and values
_ADDED = np.where(LLAMA_CPP, 2.0**-11, SUMMING)  # and that of the running sum
_FLOAT16_INTEGERS, _BFLOAT16_INTEGERS = 2048, 256


class _Scores:
    def __init__(self, scores: Sequence[Score], active: int, ranges: Ranges, tokens: int) -> None:
        self.queries = Rows([score.query for score in scores], ranges)
        self.keys = Rows([score.key for score in scores], ranges)
        self.active, sizes = active, self.queries.peak * self.keys.peak
        self.top = float((self.queries.peak * np.maximum(self.keys.top, 0)).sum())
        # Casting a whole model also rounds its rotary frequencies.
        frequencies = np.array([score.frequency for score in scores])
        angles = tokens * (rounding_of(frequencies) + 4 * SUMMING * frequencies)
        self.turning = ((angles + 4 * _HELD * (frequencies > 0)) * sizes).sum(1, keepdims=True)

    def error(self, errors: Errors, level: float) -> Reals:
        """Where the true score is no larger than `level`."""
        queries, keys = self.queries, self.keys
        shares = queries.share(errors) + keys.share(errors) + 2 * errors.drift + 6 * _HELD
        of_keys = queries.peak * (
            keys.error(errors) + _HELD * (keys.cancelling + 2 * abs(keys.constant))
        )
        noise = queries.noise(errors)  # which is independent from one channel to the next
        of_queries = (queries.error(errors) - noise) * keys.peak
        parts = (
            level * shares.max(axis=1) + self.active * of_keys.max(axis=1) + of_queries.sum(axis=1)
        )
        total: Reals = (parts + np.linalg.norm(noise * keys.peak, axis=1))[:, None] + self.turning
        return total


class Gathering:
    """Arrays have a column for each feature. BOS's value is set apart, as it comes only once."""

    def __init__(
        self, head: Head, values: dict[int, Form], ranges: Ranges, tokens: int, embedded: bool
    ) -> None:
        self.head, self.features, self.tokens = head, list(values), tokens
        at_bos = [dict(value.terms).get(1, 0.0) for value in values.values()]
        self.at_bos = np.abs(at_bos)
        self.values = Rows(
            [x - BOS * k for x, k in zip(values.values(), at_bos, strict=True)], ranges
        )
        self.scores = _Scores(head.scores, head.active, ranges, tokens) if head.scores else None
        self.counts = ranges.dilution[self.features] > 1
        self.size = np.maximum(self.values.most, -self.values.least)
        self.whole, self.small = (embedded & self._are_integers(x) for x in (1, tokens))

    def _are_integers(self, terms: int) -> Flags:
        """In some unit: each value in bfloat16 or, with more terms, each sum in float16."""
        values = self.values
        most = values.weight / _BFLOAT16_INTEGERS
        if terms > 1:
            most = np.maximum(terms * self.size, self.at_bos) / _FLOAT16_INTEGERS
        unit = 2.0 ** np.ceil(np.log2(np.maximum(most, 2.0**-100)))
        whole = values.greatest(values.factors / np.repeat(unit, values.sizes) % 1) == 0
        at_bos = self.at_bos / unit % 1 if terms > 1 else rounding_of(self.at_bos)[1]
        return np.asarray(whole & (at_bos == 0))

    def _saturation(self, errors: Errors) -> float:
        """A head that counts magnifies any noise in its scores, and can bear more of a leak."""
        return errors.saturation / (2 if self.counts.all() else 1)

    def gain(self, errors: Errors, channels: int) -> float:
        """All the positions that lose get e^−saturation of one winner's weight between them."""
        if not (scores := self.scores):
            return 0
        left = self.head.lead - 2 * scores.error(errors, self.head.level)
        errors.require(left >= self.head.lead / 4, self.features)
        room = min(errors.least(left)[0], 0.75 * self.head.lead)
        gain = float(rounded_up((self._saturation(errors) + math.log(self.tokens)) / room))
        highest = gain * max(scores.top, self.head.level) * channels**0.5
        errors.right &= ~(FLOAT16 | LLAMA_CPP) | (highest < FLOAT16_MAX)
        return gain

    def write(self, errors: Errors, gain: float, dense: bool) -> None:
        head, values, size = self.head, self.values, self.size
        uneven = np.zeros(ROUNDING.shape)  # how far off the winners' scores may be
        if self.scores and head.even:
            uneven += gain * self.scores.error(errors, 0)
        errors.require(uneven < 0.1, self.features)

        each, amount = values.share(errors) + errors.drift + _HELD, values.error(errors)
        # The embedding holds 0 and 1, so short floats read small integers from it exactly.
        exact = self.whole & (LLAMA_CPP if dense else NARROW)
        each, amount = np.where(exact, each[:1], each), np.where(exact, amount[:1], amount)
        # A count is only compared with BOS's share, and so the softmax's total cancels.
        each = each + self.counts * 1.125 * uneven
        tilt = ~self.counts * 0.55 * uneven * (values.most - values.least + self.at_bos)

        added = np.where(self.small & (not head.scores), SUMMING, _ADDED)
        summing = _WORST_SUM * self.tokens * added * (size > 0)
        softmax = _WORST_SUM * self.tokens * SUMMING * bool(head.scores)
        # Terms of both signs cancel, and BOS's may. Near 0, a running sum peaks halfway.
        terms = np.where(self.counts, self.tokens, 1)
        against = ((values.most > 0) & (values.least < 0)) * terms * size
        bos = 2 * self.at_bos * (size > 0)
        leak = math.exp(-self._saturation(errors)) * bool(self.scores) * (values.peak + self.at_bos)
        errors.share[:, self.features] = each + summing + softmax + 3 * ROUNDING
        errors.amount[:, self.features] = (
            each * (bos + against)
            + summing * (bos + against / 2)
            + terms * amount
            + self.at_bos * (errors.noise + errors.underflow)
            + tilt
            + leak
        )
