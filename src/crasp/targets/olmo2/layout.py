"""Writing a circuit into OLMo 2's matrices: the embedding, the MLPs and the logits.

OLMo 2 passes each sublayer's output y through RMSNorm, y·w / √(mean(y²) + ε), which would make
every value depend on every other. Scales that are powers of two take that away, with no rounding:

- An MLP's output is scaled down until ε absorbs mean(y²), so its norm is the identity. So are the
  norms of queries and keys.
- Attention gives means, and a count needs a sum. So it also emits 1/(i + 1), scaled up until that
  absorbs ε and everything else. Its norm then divides by 1/(i + 1), which turns means into sums.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import cached_property

import numpy as np

from crasp.base.arrays import Matrix, flags_of
from crasp.base.linear import LinearForm
from crasp.circuit.builder import Circuit
from crasp.circuit.placement import Placement, schedules
from crasp.circuit.signals import Attended, Canary, Indicator, Source, TokenValue
from crasp.targets.interface import Shape
from crasp.targets.olmo2.weights import Layer, Weights

ROOT_EPSILON = 2.0**16
QUIET_SCALE = 2.0**-32
IDENTITY_NORM = ROOT_EPSILON / QUIET_SCALE  # the norm's weight that undoes both
ATTENTION_SCALE = 2.0**56
HEAD_ALIGNMENT = 8  # fused attention kernels need it


class Layout(Placement):
    """A placement with its heads, which are what the two kinds of attention differ in."""

    shape: Shape
    frequencies: tuple[float, ...]  # of each rotary pair; empty if no head uses one
    cost: int  # by which the better schedule is chosen

    @classmethod
    def best(cls, circuit: Circuit) -> Layout:
        """Compute everything as early or as late as possible, whichever gives the smaller model."""
        options = (cls(circuit, steps) for steps in schedules(circuit, cls.sharing(circuit)))
        return min(options, key=lambda layout: layout.cost)

    @staticmethod
    def sharing(circuit: Circuit) -> Callable[[list[Attended], Attended], bool]:
        """The test of whether a layer's attention has room for one more output."""
        return lambda present, source: True

    @abstractmethod
    def write_attention(self, network: Weights) -> None: ...

    @cached_property
    def width(self) -> int:
        written = max(Counter(step for step in self.steps.values() if step % 2).values())
        width = max(self.dimensions.values()) + 1
        while width - written < len(_square_parts(width)):  # room for attention's scale
            width += 1
        return width

    def shape_with(self, heads: int, head: int) -> Shape:
        tokens = len(self.circuit.vocabulary.tokens)
        return Shape(tokens, self.width, self.layers, heads, head, self.mlp_size)

    def write(self, network: Weights) -> None:
        for dimension, index in self.written[0].items():
            self._embed(network.embedding[:, dimension], self.circuit.signals[index].source)
        self.write_attention(network)
        for number, neurons in self.neurons.items():
            layer = network.layers[number]
            layer.mlp_norm[:] = IDENTITY_NORM
            for row, (neuron, targets) in enumerate(neurons.items()):
                self.write_form(layer.gate[row], neuron.gate)
                self.write_form(layer.up[row], neuron.up)
                for dimension, weight in targets.items():
                    layer.down[dimension, row] = weight * QUIET_SCALE
        network.final_norm[:] = ROOT_EPSILON
        for token, form in self.circuit.logits.items():
            self.write_form(network.unembedding[token], form)

    def write_form(self, row: Matrix, form: LinearForm, scale: float = 1) -> None:
        for signal, coefficient in form:
            row[self.dimensions[signal]] = coefficient * scale

    def _embed(self, column: Matrix, source: Source) -> None:
        v = self.circuit.vocabulary
        match source:
            case Indicator(mask):  # Special tokens count as other symbols.
                flags = flags_of(mask, v.unknown + 2)
                column[:] = flags[-1]
                column[: v.unknown], column[v.bos], column[v.pad] = flags[1:-1], flags[0], 0
            case TokenValue(values, special, other):
                column[:] = other
                column[v.first : v.unknown], column[[v.bos, v.eos, v.pad]] = values, special
            case Canary():
                column[:] = Canary.value


def query_scale(gain: float, head: int) -> float:
    """A power of two that leaves at least this gain, once attention has divided by √head."""
    return 2.0 ** math.ceil(math.log2(gain * head**0.5))


def divide_by_first_channel(layer: Layer, width: int) -> None:
    """Make the root mean square of attention's output its first channel times the scale.

    The dimensions used for it have norm weight 0, so the residual stream does not see them.
    """
    parts = _square_parts(width)
    idle = np.flatnonzero(layer.attention_norm == 0)[: len(parts)]
    layer.output[idle, 0] = np.array(parts) * ATTENTION_SCALE


def _square_parts(width: int) -> list[int]:
    """Powers of two whose squares add up to `width`."""
    return [1 << k for k in range(width.bit_length()) for _ in range(width >> 2 * k & 3)]
