"""The logits of a RASP model: its values, its special tokens, and `<error>`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from crasp.base.linear import LinearForm, weighted
from crasp.base.outputs import ERROR, Value
from crasp.circuit.forms import ONE, UNIT, plus, single
from crasp.circuit.signals import Neuron
from crasp.compiler.rasp.builder import MAX_ROUNDED, Int, RaspBuilder, Refusal, TooLarge
from crasp.compiler.rasp.positions import Positions
from crasp.compiler.rasp.values import (
    MAX_OUTPUTS,
    MAX_TOKENS,
    Compiled,
    Converter,
    OptionalRatio,
    Ratio,
    Table,
)
from crasp.models.decoding import can_be_saved
from crasp.network.vocabulary import Vocabulary
from crasp.rasp.scalars import is_number

_BANNED = 2**40
_ALARM = 2**80


def output(
    converter: Converter, real: Int, value: Compiled | OptionalRatio
) -> tuple[tuple[Value, ...] | None, float, list[LinearForm]]:
    """The values that get a token if any do, the tolerance, and each output token's logit."""
    builder = converter.builder
    if isinstance(value, OptionalRatio):
        value = converter.ratio(value)
    if isinstance(value, Ratio) and value.is_whole and not value.error:
        value = converter.table(value) if value.top.size <= MAX_OUTPUTS else value
    if isinstance(value, Table) and not (
        len(value.values) > MAX_OUTPUTS and all(map(is_number, value.values))
    ):
        return tuple(value.values), 0, _peaks(converter, value)
    number = converter.number(value) or converter.number(value, exact=False)
    assert number is not None
    if max(number.top.magnitude, number.bottom.high) > MAX_ROUNDED:
        raise TooLarge
    parts = [  # Outside the word they are 0 over 0.
        builder.mlp([(real, part, 1)], min(part.low, 0), max(part.high, 1), "output")
        for part in (number.top, number.bottom)
    ]
    return None, number.error, [*(part.form for part in parts), UNIT]


def _peaks(converter: Converter, table: Table) -> list[LinearForm]:
    """Token k scores 2·k·code − k², which peaks at the code.

    The peak has to survive rounding, so a large code is taken as two digits.
    """
    size, builder = len(table.values), converter.builder
    if size > MAX_TOKENS:
        raise Refusal(
            f"it may have {size:,} different values, not all of them numbers, and the limit is "
            f"{MAX_TOKENS:,}; use a smaller max_length, or a number as each default"
        )
    if not all(map(can_be_saved, table.values)):
        raise Refusal(
            "a model's outputs are numbers, strings, None and tuples of those; map the values "
            "to such"
        )
    base = size if size <= MAX_OUTPUTS else math.isqrt(size) + 1
    middle = base // 2
    digits = builder.digits(converter.code(table), base, 1 if size == base else 2)
    low, *high = (
        [(digit * (2 * k) - k * k).form for k in range(-middle, base - middle)]
        for digit in (builder.stored(digit - middle, "output") for digit in digits)
    )
    if not high:
        return low
    return [weighted((low[k % base], 1), (high[0][k // base], 1)) for k in range(size)]


def logits(
    builder: RaspBuilder,
    positions: Positions,
    vocabulary: Vocabulary,
    outputs: Sequence[LinearForm],
    fault: Int,
) -> dict[int, LinearForm]:
    """A special token's own logit leads at its position, so that padding has no value."""
    special = builder.special
    forms = dict.fromkeys(range(len(vocabulary.tokens)), plus((), -_BANNED))
    forms |= zip(vocabulary.answers, outputs, strict=True)
    pad = 1 - special["BOS"] - special["EOS"] - special["symbol"] - special["unknown"]
    marks = {vocabulary.bos: special["BOS"], vocabulary.eos: special["EOS"], vocabulary.pad: pad}
    forms |= {token: (mark * (2 * _BANNED) - _BANNED).form for token, mark in marks.items()}

    alarms = dict.fromkeys([*positions.alarms, *[Neuron(fault.form)] * fault.high], 1)
    alarm = builder.neurons(alarms, 0, 1, "error") + special["symbol"] - positions.real
    # At a symbol this is −1/2, unless the logits are computed in a type that rounds 4097.
    bias = weighted(
        (special["4096"].form, 2), (single(ONE), -2 * 4097), (special["symbol"].form, 1)
    )
    forms[vocabulary.ids[ERROR]] = weighted((alarm.form, 4 * _ALARM), (bias, _ALARM))
    return forms
