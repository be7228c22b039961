"""Scheduling a RASP circuit with one head a layer, and writing that head's weights."""

from __future__ import annotations

import math
from collections import defaultdict

from crasp.circuit.forms import BOS, ONE, single
from crasp.circuit.placement import Placement, latest
from crasp.circuit.signals import Aggregate, SelectorHead, TokenValue
from crasp.compiler.c_rasp.translation import Circuit
from crasp.network.vocabulary import Vocabulary
from crasp.targets.olmo2.causal import HEAD_ALIGNMENT
from crasp.targets.olmo2.layout import (
    ATTENTION_SCALE,
    QUIET_SCALE,
    ROOT_EPSILON,
    check_size,
    divide_by_first_channel,
    write,
    write_mlps_and_logits,
)
from crasp.targets.olmo2.softmax import STILL
from crasp.targets.olmo2.weights import Layer, Network, Shape

GAIN = 256  # at least. Rounding may take half of a lead of 1, and exp(−128) is 0 in float32.
_FREQUENCY = 2.0**-20  # so low that the sine of a distance is linear


def place(translation: Circuit) -> Placement:
    """A head takes the first free layer, and gates come as early or as late as is best."""
    signals = translation.signals
    inputs = {index: signal.inputs for index, signal in signals.items()}
    room = _head_size(translation) - 1
    steps: dict[int, int] = {}
    heads: dict[int, list[SelectorHead]] = defaultdict(list)
    for index, signal in signals.items():
        step = max((steps[x] + 1 for x in inputs[index]), default=0)
        if isinstance(source := signal.source, Aggregate):
            step |= 1
            while heads[step] and (heads[step][0] != source.head or len(heads[step]) == room):
                step += 2
            heads[step].append(source.head)
        steps[index] = (
            step if isinstance(source, Aggregate | TokenValue) else max(step + step % 2, 2)
        )
    options = (
        Placement.of(translation, inputs, s) for s in (steps, latest(translation, inputs, steps))
    )
    return min(options, key=lambda x: x.width * (4 * room + 3 * x.mlp_size))


def write_weights(placement: Placement, vocabulary: Vocabulary, special: dict[str, int]) -> Network:
    size = _head_size(placement.translation)
    shape = Shape(
        len(vocabulary.tokens), placement.width, placement.layers, 1, size, placement.mlp_size
    )
    check_size(shape)
    frequencies = (_FREQUENCY, *[STILL] * (size // 2 - 1))
    network = Network.zeros(shape, ROOT_EPSILON**2, frequencies, causal=False)

    symbols = slice(vocabulary.first, vocabulary.unknown)
    reads: dict[int, dict[int, Aggregate]] = defaultdict(dict)
    for index, signal in placement.translation.signals.items():
        dimension = placement.dimensions[index]
        if isinstance(signal.source, Aggregate):
            reads[placement.steps[index] // 2][dimension] = signal.source
        elif isinstance(signal.source, TokenValue) and index not in special.values():
            network.embedding[symbols, dimension] = signal.source.values
    marks = {name: network.embedding[:, placement.dimensions[k]] for name, k in special.items()}
    marks["one"][:], marks["4096"][:], marks["4097"][:], marks["unknown"][:] = 1, 4096, 4097, 1
    marks["BOS"][vocabulary.bos] = marks["EOS"][vocabulary.eos] = marks["symbol"][symbols] = 1
    marks["unknown"][symbols] = marks["unknown"][list(vocabulary.token_ids().values())] = 0

    for number, channels in reads.items():
        _write_head(network.layers[number], channels, placement)
    write_mlps_and_logits(network, placement)
    return network


def _write_head(layer: Layer, reads: dict[int, Aggregate], placement: Placement) -> None:
    head, size = next(iter(reads.values())).head, len(layer.query)
    gain = 2.0 ** math.ceil(math.log2(GAIN * size**0.5))
    layer.query_norm[:] = ROOT_EPSILON / QUIET_SCALE * gain
    layer.key_norm[:] = ROOT_EPSILON / QUIET_SCALE
    rows = (row for row in range(size) if row % (size // 2))
    for (query, key), row in zip(head.scores, rows, strict=False):
        write(placement, layer.query[row], query, QUIET_SCALE)
        write(placement, layer.key[row], key, QUIET_SCALE)
    if head.slope:
        height = head.slope / _FREQUENCY / gain * size**0.5
        write(placement, layer.query[size // 2], single(ONE), -height * QUIET_SCALE)
        write(placement, layer.key[0], single(BOS), QUIET_SCALE)

    for channel, (dimension, read) in enumerate(reads.items(), start=1):
        write(placement, layer.value[channel], read.form)
        layer.output[dimension, channel] = 1 if head.sums else QUIET_SCALE
        layer.attention_norm[dimension] = (
            ATTENTION_SCALE if head.sums else ROOT_EPSILON / QUIET_SCALE
        )
    if head.sums:
        write(placement, layer.value[0], single(BOS))
        divide_by_first_channel(layer, placement.width)


def _head_size(translation: Circuit) -> int:
    reads = [x.source for x in translation.signals.values() if isinstance(x.source, Aggregate)]
    size = max(len(read.head.scores) for read in reads) + 2  # with the rotary pair that turns
    return size + -size % HEAD_ALIGNMENT
