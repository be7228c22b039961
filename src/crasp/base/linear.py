"""Linear forms with integer coefficients, over signals, counters or any numbered variables."""

from collections.abc import Iterable
from math import gcd
from typing import TypeVar

K = TypeVar("K")
N = TypeVar("N", int, float)
LinearForm = tuple[tuple[int, int], ...]
"""(variable, coefficient) pairs, sorted, with no zero coefficient."""


def collected(parts: Iterable[tuple[Iterable[tuple[K, N]], int]]) -> list[tuple[K, N]]:
    """The terms of a sum of forms, each times a factor, with like terms added up."""
    total: dict[K, N] = {}
    for terms, factor in parts:
        for variable, coefficient in terms:
            total[variable] = total.get(variable, 0) + factor * coefficient
    return [term for term in total.items() if term[1]]


def weighted(*parts: tuple[LinearForm, int]) -> LinearForm:
    """The sum of forms, each times a factor."""
    return tuple(sorted(collected(parts)))


def primitive(form: LinearForm) -> tuple[LinearForm, int]:
    """The form in lowest terms, starting with a positive one, and the factor that was taken out."""
    factor = gcd(*(k for _, k in form)) * (1 if form[0][1] > 0 else -1) if form else 1
    return tuple((variable, k // factor) for variable, k in form), factor


def signed_terms(terms: Iterable[tuple[str, int]], constant: int, times: str = " * ") -> list[str]:
    """Such as " + a", " - 2 * b" and " + 1". The terms that are added come first."""
    parts = [(k, name if abs(k) == 1 else f"{abs(k):d}{times}{name}") for name, k in terms]
    parts.sort(key=lambda part: part[0] < 0)
    if constant or not parts:
        parts.append((constant, f"{abs(constant):d}"))
    return [(" - " if k < 0 else " + ") + text for k, text in parts]


def format_sum(terms: Iterable[tuple[str, int]], constant: int = 0, times: str = " * ") -> str:
    text = "".join(signed_terms(terms, constant, times))
    return "-" * text.startswith(" - ") + text[3:]
