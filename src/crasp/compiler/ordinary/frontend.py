"""What the two languages' front ends have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from crasp.base.arrays import Array, Reals
from crasp.base.outputs import ERROR
from crasp.features.forms import Form
from crasp.features.parts import Design, Reading
from crasp.models.base import BaseModel
from crasp.targets import Built
from crasp.targets.interface import Mismatch

# An answer's logit, and minus that of the others. With less, the loss on the model's own task has
# enough of a gradient for Adam, which takes full steps on one that is above its ε.
LOGIT = 16
ALARM = 96  # what an alarm adds to the logit of <error>


def logit_needs(answers: list[Form], alarm: Form) -> list[Reading]:
    """The right answer leads, unless an alarm is on, and then `<error>` does."""
    loud = [Reading(alarm * ALARM, 0, LOGIT / 2), Reading(alarm * ALARM, ALARM, ALARM / 4)]
    return [*(Reading(answer, LOGIT, LOGIT / 2) for answer in answers), *loud]


class Options(NamedTuple):
    alphabet: Any
    max_length: int
    keep: bool
    dense: bool


class FrontEnd(ABC):
    """It is made from a program, the options, and the settings of one of its `attempts`.

    Each attempt is made if the one before is refused, and gives up something to gain precision.
    """

    longest: ClassVar[int]  # the limit on max_length
    options: Options

    @staticmethod
    @abstractmethod
    def attempts(max_length: int) -> list[dict[str, int]]: ...

    @abstractmethod
    def design(self) -> Design: ...

    @abstractmethod
    def model(self, built: Built) -> BaseModel: ...

    @abstractmethod
    def check(self, model: BaseModel, built: Built) -> None:
        """Raise `Mismatch` unless each step agrees with the interpreter on some words."""

    def check_guard(self, model: BaseModel) -> None:
        vocabulary = model.vocabulary
        symbol, end = [vocabulary.first], [vocabulary.eos] * vocabulary.closing
        for body in (symbol * (self.options.max_length + 1), None):
            ids = [*symbol, *end] if body is None else [vocabulary.bos, *body, *end]
            *_, stream = model.runtime.streams(np.array(ids))
            if model.runtime.logits(stream[:, -1:]).argmax() != vocabulary.ids[ERROR]:
                raise Mismatch("the model gives an answer for input that it should refuse")


class Activations:
    """The last residual stream of a run, which still has every feature, and its logits."""

    def __init__(self, model: BaseModel, built: Built, ids: Array) -> None:
        stream = np.hstack(list(model.runtime.streams(ids)))
        self.logits, self.dimensions = model.runtime.logits(stream), built.layout.dimensions
        self.unit = built.unit
        self.stream = stream if model.axes is None else model.axes.T @ stream

    def has(self, form: Form) -> bool:
        return all(feature in self.dimensions for feature in form.features)

    def read(self, form: Form) -> Reals:
        rows = self.stream[[self.dimensions[feature] for feature in form.features]]
        values: Reals = np.array([factor for _, factor in form.terms]) @ rows / self.unit
        return values
