"""What a row of a weight matrix reads from the residual stream."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from crasp.base.linear import collected


@dataclass(frozen=True)
class Form:
    """A sum of features, each times a coefficient. A plain number is a multiple of `ONE`."""

    terms: tuple[tuple[int, float], ...] = ()

    @staticmethod
    def of(feature: int) -> Form:
        return Form(((feature, 1.0),))

    @property
    def features(self) -> list[int]:
        return [feature for feature, _ in self.terms]

    @property
    def single(self) -> int | None:
        """The feature, if the form is just that."""
        return self.terms[0][0] if len(self.terms) == 1 and self.terms[0][1] == 1 else None

    def __add__(self, other: Form | float) -> Form:
        return total([self, other if isinstance(other, Form) else ONE * other])

    def __mul__(self, factor: float) -> Form:
        return Form(tuple((k, c * factor) for k, c in self.terms) if factor else ())

    def __neg__(self) -> Form:
        return self * -1

    def __sub__(self, other: Form | float) -> Form:
        return self + -other

    def __rsub__(self, other: float) -> Form:
        return -self + other


def total(forms: Iterable[Form]) -> Form:
    return Form(tuple(sorted(collected((form.terms, 1) for form in forms))))


ONE, BOS = Form.of(0), Form.of(1)  # the first two features of every design
