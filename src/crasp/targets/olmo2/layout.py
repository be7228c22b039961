"""Writing a laid-out circuit into OLMo 2's matrices.

OLMo 2 normalises each sublayer's output: y·w / √(mean(y²) + ε). Powers of two make that exact:

- An MLP's output is scaled down until ε absorbs it, so its norm is the identity. So are the norms
  of queries and keys.
- Attention also emits 1/(i + 1), scaled up until it absorbs ε and everything else, so its norm
  divides by 1/(i + 1) and turns means into sums.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from crasp.base.arrays import Matrix
from crasp.base.errors import CompileError
from crasp.circuit.forms import BOS, ONE, LinearForm
from crasp.circuit.placement import Placement, square_parts
from crasp.circuit.signals import Canary, Indicator, PeriodicHead
from crasp.network.vocabulary import Vocabulary
from crasp.targets.olmo2.causal import HeadPattern, Layout
from crasp.targets.olmo2.heads import LADDER
from crasp.targets.olmo2.weights import Layer, Network, Shape

MAX_PARAMETERS = 500_000_000

ROOT_EPSILON = 2.0**16
QUIET_SCALE = 2.0**-32
ATTENTION_SCALE = 2.0**56
_LOOKBACK_GAIN = 512  # times the gap of 0.4 that rounding leaves between the peak and the rest


def check_size(shape: Shape) -> None:
    if shape.parameters > MAX_PARAMETERS:
        raise CompileError(
            f"the model is too large: {shape.layers:,} layers of width {shape.width:,} make "
            f"{shape.parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}"
        )


def write_weights(layout: Layout, shape: Shape, vocabulary: Vocabulary) -> Network:
    spare = shape.head // 2 - len(layout.frequencies)
    frequencies = (*layout.frequencies, *[1.0] * spare) if layout.frequencies else None
    network = Network.zeros(shape, ROOT_EPSILON**2, frequencies)

    bits = _mask_bits(vocabulary)
    for index, signal in layout.translation.signals.items():
        if isinstance(signal.source, Indicator):
            packed = signal.source.mask.to_bytes(len(bits) // 8 + 1, "little")
            mask = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
            network.embedding[:, layout.dimensions[index]] = mask[bits]
            network.embedding[vocabulary.pad, layout.dimensions[index]] = 0
        elif isinstance(signal.source, Canary):
            network.embedding[:, layout.dimensions[index]] = Canary.value

    for number, heads in layout.heads.items():
        layer = network.layers[number]
        for head, (pattern, channels) in enumerate(heads):
            _aim(layer, slice(head * shape.head, (head + 1) * shape.head), pattern, layout)
            for channel, (form, dimensions) in enumerate(channels, start=head * shape.head):
                write(layout, layer.value[channel], form)
                layer.output[dimensions, channel] = 1
                layer.attention_norm[dimensions] = ATTENTION_SCALE
        divide_by_first_channel(layer, shape.width)

    write_mlps_and_logits(network, layout)
    return network


def write(placement: Placement, row: Matrix, form: LinearForm, scale: float = 1) -> None:
    for signal, coefficient in form:
        row[placement.dimensions[signal]] = coefficient * scale


def write_mlps_and_logits(network: Network, placement: Placement) -> None:
    for number, neurons in placement.neurons.items():
        layer = network.layers[number]
        layer.mlp_norm[:] = ROOT_EPSILON / QUIET_SCALE
        for row, (neuron, targets) in enumerate(neurons.items()):
            write(placement, layer.gate[row], neuron.gate)
            write(placement, layer.up[row], neuron.up)
            for dimension, weight in targets.items():
                layer.down[dimension, row] = weight * QUIET_SCALE

    network.final_norm[:] = ROOT_EPSILON
    for token, form in placement.translation.logits.items():
        write(placement, network.unembedding[token], form)


def _mask_bits(vocabulary: Vocabulary) -> NDArray[np.intp]:
    """The bit of a lookup's mask that each token reads. Special tokens count as other symbols."""
    bits = np.minimum(np.arange(len(vocabulary.tokens)), vocabulary.unknown) + 1
    bits[vocabulary.bos] = 0
    return bits


def _aim(layer: Layer, rows: slice, pattern: HeadPattern, layout: Layout) -> None:
    """Give a head its scores. A pair with key 1 and query at angle −φ scores cos(ω(i − j) − φ)."""
    if pattern is None:
        return
    if isinstance(pattern, PeriodicHead):
        angles = {pattern.frequency: math.tau * float(pattern.start / pattern.cycle) + math.pi / 2}
        gain, keyed = pattern.gain, BOS
    else:
        angles = {frequency: frequency * pattern for frequency in LADDER}
        gain, keyed = _LOOKBACK_GAIN, ONE
    query, key = layer.query[rows], layer.key[rows]
    for frequency, angle in angles.items():
        pair = layout.frequencies.index(frequency)
        query[[pair, pair + len(query) // 2], layout.dimensions[ONE]] = (
            math.cos(angle),
            -math.sin(angle),
        )
        key[pair, layout.dimensions[keyed]] = 1
    layer.query_norm[rows] = ROOT_EPSILON * 2.0 ** math.ceil(math.log2(gain * len(query) ** 0.5))
    layer.key_norm[rows] = ROOT_EPSILON


def divide_by_first_channel(layer: Layer, width: int) -> None:
    """Make the root mean square of attention's output its first channel times the scale.

    The dimensions used for it have norm weight 0, so the residual stream does not see them.
    """
    parts = square_parts(width)
    idle = np.flatnonzero(layer.attention_norm == 0)[: len(parts)]
    layer.output[idle, 0] = np.array(parts) * ATTENTION_SCALE
