"""The guard, which makes `<error>` the top logit on input that the model was not made for.

It has heads of its own, and reads only the embedding. Each of its alarms is 0 when all is well,
so ablating or patching any part of the model, the guard included, raises no alarm.
"""

from __future__ import annotations

import math

from crasp.features.builder import FeatureBuilder, power_below
from crasp.features.forms import BOS, ONE, Form
from crasp.features.parts import RAMP_ERROR, SILU_MINIMUM, Computed, Head, Ramp, Score, Variable

SHORT_FLOATS = 512  # the longest length at which float16 and bfloat16 are aimed for
_DIRECT, _DENSE_COUNTING = 20, 256
_PEAK = 16  # of an alarm, which must not drown the norm


def guard(builder: FeatureBuilder, dense: bool) -> Form:
    """At least 1 if the input is too long or lacks its one BOS, and otherwise 0."""
    head, vocabulary = Head(), builder.vocabulary
    share = builder.share(head, _part("BOS's share"))
    if builder.max_length <= (_DENSE_COUNTING if dense else SHORT_FLOATS):
        everywhere, somewhere = _by_counting(builder, head, share), Form()
    else:
        everywhere, somewhere = Form(), _by_rotation(builder)
    if vocabulary.output.causal:
        return everywhere + _stray_bos(builder, head, somewhere)
    # Under a causal mask, too, a position sees BOS and no EOS.
    ends = builder.count(
        head, builder.tokens([vocabulary.eos], "EOS"), _part("EOS's share"), (0, 1)
    )
    gates = [share - ends * 1.5, ends - share * 1.5]
    everywhere += builder.witness(gates, _alarm("not one EOS to one BOS"), peak=_PEAK)
    return everywhere + builder.anywhere(somewhere, "a token past the limit")


def _part(name: str) -> Variable:
    return Variable(name, name)


def _alarm(name: str) -> Variable:
    return Variable(name, name, alarm=True)


def _by_counting(builder: FeatureBuilder, head: Head, share: Form) -> Form:
    """Each symbol counts 1, and BOS minus the limit, or as much of it as bfloat16 holds exactly."""
    vocabulary, limit = builder.vocabulary, builder.max_length
    held = limit - limit % 2 * (limit > 256)
    inside = builder.all_but([vocabulary.bos, *[vocabulary.eos] * vocabulary.closing], "a symbol")
    excess = builder.count(head, inside - BOS * held, _part("symbols to spare"), (-held, 1))
    if limit <= _DIRECT:
        return builder.witness([excess - share * 0.5], _alarm("too long"), peak=_PEAK)
    # On a short word the excess is hugely negative, and a steep ramp would overflow float16.
    # A gentle one first flattens that side.
    gain, dilution = power_below(2**15 / limit), builder.dilution(share)
    gate = (excess - share * (limit - held + 0.25)) * gain
    scale, least = 4 / gain, (0.75 - RAMP_ERROR * 0.25) * gain / dilution / 2
    source = Computed(((Ramp(gate, 0.25 * gain, steep=False), scale),))
    sign = builder.add(source, _alarm("symbols too many"), "", SILU_MINIMUM * scale, 4)
    return builder.witness([sign * (1 / (least * scale)) - 0.5], _alarm("too long"), peak=_PEAK)


def _by_rotation(builder: FeatureBuilder) -> Form:
    """BOS's score turns with distance, and falls below the others' just past the limit.

    It comes round again later, but by then an earlier position has raised the alarm.
    """
    limit = builder.max_length + builder.vocabulary.closing
    frequency = power_below(1 / limit)
    score = Score(ONE, BOS, frequency, frequency * (limit + 0.5) - math.pi / 2)
    head = Head((score,), lead=math.sin(frequency / 2))
    return builder.gathered(head, builder.after_bos, _alarm("too long"))


def _stray_bos(builder: FeatureBuilder, head: Head, others: Form) -> Form:
    """A BOS after a symbol, a symbol after two, a pad that is not masked, or these `others`."""
    after_bos = builder.after_bos
    share = builder.mean(head, BOS, _part("the share of BOS tokens"))
    rest = builder.mean(head, after_bos, _part("the share of other tokens"))
    stray = builder.witness([rest + BOS - 7 / 6], _alarm("a late BOS"), (1 / 6, 1 / 6))
    double = builder.witness([share - 7 / 12], _alarm("two BOS"), (1 / 12, 1 / 12), hush=1)
    pad = builder.tokens([builder.vocabulary.pad], "a pad")
    return (
        builder.anywhere(stray + double + pad + others, "a misplaced token", after_bos + stray)
        + pad
    )
