"""Linear forms over signals, and which integers the float types hold exactly."""

from __future__ import annotations

from crasp.base.linear import LinearForm, weighted

ONE, BOS = 0, 1  # the first two signals of every circuit
UNIT: LinearForm = ((ONE, 1),)

_BFLOAT16_BITS = 8
BFLOAT16_INTEGERS = 2**_BFLOAT16_BITS  # every integer up to these is exact
FLOAT32_INTEGERS = 2**24


def single(signal: int) -> LinearForm:
    return ((signal, 1),)


def plus(form: LinearForm, constant: int) -> LinearForm:
    own, terms = split_constant(form)
    return ((ONE, own + constant), *terms) if own + constant else terms


def complement(form: LinearForm) -> LinearForm:
    """1 − form."""
    return weighted((UNIT, 1), (form, -1))


def split_constant(form: LinearForm) -> tuple[int, LinearForm]:
    return (form[0][1], form[1:]) if form and form[0][0] == ONE else (0, form)


def bfloat16_digits(number: int) -> list[int]:
    """Integers that add up to `number`, largest first, each exact in bfloat16."""
    digits, rest = [], abs(number)
    while rest:
        dropped = max(rest.bit_length() - _BFLOAT16_BITS, 0)
        digit = rest >> dropped << dropped
        digits.append(digit if number > 0 else -digit)
        rest -= digit
    return digits


def bfloat16_ceiling(number: int) -> int:
    """The least integer from `number` up that is exact in bfloat16."""
    dropped = max(abs(number).bit_length() - _BFLOAT16_BITS, 0)
    return -(-number >> dropped) << dropped


def fits_bfloat16(number: int) -> bool:
    return abs(number) <= BFLOAT16_INTEGERS or len(bfloat16_digits(number)) == 1
