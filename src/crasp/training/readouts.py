"""What a model should give at a position, and whether its logits do. All is as in compiled models.

Logits have the shape (positions, tokens).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from crasp.base.arrays import Array, Flags
from crasp.base.outputs import Value, value_text
from crasp.models.decoding import Decoding
from crasp.models.plain import LIKELY
from crasp.network.vocabulary import Vocabulary

NO_TOKEN = -1  # wanted, for an answer that the model cannot give
TOLERANCE = 0.02  # of a trained model's number, as a share of the largest
_FEW_NUMBERS = 16


class Readout(ABC):
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    @abstractmethod
    def wanted(self, answers: Any) -> Array:
        """The targets for a word's answers."""

    @abstractmethod
    def wrong(self, logits: Array, wanted: Array) -> Flags: ...

    @abstractmethod
    def given(self, logits: Array) -> str:
        """What one position's logits say."""

    def text(self, answer: Any) -> str:
        return value_text(answer)


class Tokens(Readout):
    """The top logit is the answer: a verdict, a label or a value. `answers` are in their order."""

    def __init__(self, vocabulary: Vocabulary, answers: Sequence[Value]) -> None:
        super().__init__(vocabulary)
        self._ids = dict(zip(answers, vocabulary.answers, strict=True))

    def wanted(self, answers: Any) -> Array:
        if isinstance(answers, np.ndarray):
            return np.where(answers, self._ids[True], self._ids[False])
        return np.array([self._ids.get(answer, NO_TOKEN) for answer in answers], np.int64)

    def wrong(self, logits: Array, wanted: Array) -> Flags:
        return np.asarray((logits.argmax(axis=1) != wanted) | np.isnan(logits).any(axis=1))

    def given(self, logits: Array) -> str:
        return _token(self.vocabulary, int(logits.argmax()))

    def text(self, answer: Any) -> str:
        known = answer in self._ids
        return _token(self.vocabulary, self._ids[answer]) if known else value_text(answer)


class Sets(Readout):
    """A token is allowed if it is nearly as likely as the likeliest. `ids` are the columns'."""

    def __init__(self, vocabulary: Vocabulary, ids: Array) -> None:
        super().__init__(vocabulary)
        self.ids = ids

    def wanted(self, answers: Any) -> Array:
        return np.asarray(answers)

    def wrong(self, logits: Array, wanted: Array) -> Flags:
        allowed = self._allowed(logits)
        differs = (allowed[:, self.ids] != wanted).any(axis=1)
        return np.asarray(differs | (allowed.sum(axis=1) != wanted.sum(axis=1)))

    def given(self, logits: Array) -> str:
        return self._listed(np.flatnonzero(self._allowed(logits[None])[0]).tolist())

    def text(self, answer: Any) -> str:
        return self._listed(sorted(compress(self.ids.tolist(), answer)))

    def _allowed(self, logits: Array) -> Flags:
        return np.asarray(logits >= logits.max(axis=1, keepdims=True) + np.log(LIKELY))

    def _listed(self, ids: list[int]) -> str:
        return "{" + " ".join(_token(self.vocabulary, k) for k in ids) + "}"


class Numbers(Readout):
    """The answer is a ratio of logits. NaN stands for a value that is not a number."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        assert isinstance(vocabulary.output, Decoding)
        self._decoding = vocabulary.output

    def wanted(self, answers: Any) -> Array:
        return np.array([x if is_number(x) else np.nan for x in answers], float)

    def wrong(self, logits: Array, wanted: Array) -> Flags:
        found = self.wanted(self._values(logits))
        close = np.isclose(found, wanted, 1e-9, self._decoding.tolerance, equal_nan=True)
        is_answer = np.isin(logits.argmax(axis=1), self.vocabulary.answers)
        return np.asarray(~(close & is_answer))

    def given(self, logits: Array) -> str:
        if (top := int(logits.argmax())) not in self.vocabulary.answers:
            return _token(self.vocabulary, top)
        return value_text(self._values(logits[None])[0])

    def _values(self, logits: Array) -> list[Value]:
        with np.errstate(all="ignore"):
            return self._decoding.numbers(logits[:, self.vocabulary.answers].astype(float))


def is_number(value: Value) -> bool:
    return hasattr(value, "real") and abs(value) < 1e30


def are_measurements(values: Sequence[Value], symbols: Sequence[Value]) -> bool:
    """Whether these distinct values are fractions, and too close together to be categories."""
    if len(values) <= _FEW_NUMBERS or not all(map(is_number, values)):
        return False
    numbers = np.sort(np.array(values, float))
    is_dense = np.diff(numbers).min() < TOLERANCE * abs(numbers).max()
    return bool(is_dense and any(value % 1 for value in set(values) - set(symbols)))


def _token(vocabulary: Vocabulary, index: int) -> str:
    return vocabulary.tokens[index] if index < len(vocabulary.tokens) else "another token"
