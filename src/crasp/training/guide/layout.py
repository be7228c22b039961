"""Where each variable goes in a guided model: its dimensions, its head and its neurons.

These are the program's own axes. The model is turned to a random basis once it is trained.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from crasp.base.arrays import Flags, Matrix
from crasp.base.errors import CraspError
from crasp.network.graph import INPUT, LOGITS, CircuitGraph, head_name, mlp_name
from crasp.targets.interface import Shape
from crasp.training.guide.alignment import Alignment, Variable
from crasp.training.options import Options

MARKS = 3  # dimensions, one of which is on for a symbol, one for BOS and one for EOS
_SPARE = 4  # dimensions at least, for what is outside the circuit; the last is never used
_LEAST = 2  # dimensions of a variable
_NEURONS = 96  # for each variable of the busiest layer
_HEADS, _HEAD = 4, 16


def dimensions_for(variable: Variable, values: int) -> int:
    """To attend evenly to all lesser values takes a dimension for each. Other uses take few."""
    return min(values + 1, 104) if variable.is_ranked else min(values + 1, 10 + values // 10, 32)


class Layout:
    """`sizes` are the dimensions that the variables would like. A narrow model gives them fewer."""

    def __init__(
        self,
        alignment: Alignment,
        sizes: dict[Variable, int],
        tokens: int,
        options: Options,
        generator: np.random.Generator,
    ) -> None:
        self._alignment, gathered = alignment, alignment.gathered
        layers = [alignment.in_layer(k) for k in range(options.layers or alignment.layers)]
        busiest = max(sum(x.has_head for x in layer) for layer in layers)
        head = max([_HEAD, *(size for variable, size in sizes.items() if variable.is_ranked)])
        heads = options.heads or (
            max(_HEADS, busiest + 1) if head <= 2 * _HEAD else max(busiest, 2)
        )
        _require("layers", len(layers), alignment.layers)
        _require("heads", heads, busiest)
        # What a head gathers has dimensions of its own, from which the MLP makes the variable.
        wanted = [
            *sizes.values(),
            *(1 + max(sum(map(sizes.__getitem__, x.reads)), 1) for x in gathered),
        ]
        unit, fixed = 2 * heads, MARKS + _SPARE
        width = options.width or -(-max(sum(wanted) + fixed, heads * head) // unit) * unit
        _require("width", width, _LEAST * len(wanted) + fixed)
        while sum(wanted) + fixed > width:
            wanted[wanted.index(max(wanted))] -= 1
        stretches = [range(*ends) for ends in pairwise(accumulate(wanted, initial=MARKS))]
        self.dimensions = dict(zip(sizes, stretches, strict=False))
        self._scratch = dict(zip(gathered, stretches[len(sizes) :], strict=True))
        self._spare = range(stretches[-1].stop, width - 1)
        neurons = max(_NEURONS * max(map(len, layers)), width)
        self.shape = Shape(tokens, width, len(layers), heads, width // heads, neurons)
        self.heads: dict[Variable, int] = {}
        self._neurons: dict[Variable, Sequence[int]] = {}
        for layer in filter(None, layers):
            attending = [variable for variable in layer if variable.has_head]
            self.heads |= zip(attending, generator.permutation(heads).tolist(), strict=False)
            shares = np.array_split(generator.permutation(neurons), len(layer))
            self._neurons |= zip(layer, (share.tolist() for share in shares), strict=True)

    @property
    def outside(self) -> Flags:
        """For each layer, whether each head and then the MLP is outside the circuit."""
        outside = np.ones((self.shape.layers, self.shape.heads + 1), bool)
        outside[: self._alignment.layers, -1] = False
        for variable, head in self.heads.items():
            outside[variable.layer, head] = False
        return outside

    def _flags(self, stretches: Iterable[range]) -> Flags:
        flags = np.zeros(self.shape.width, bool)
        flags[[dimension for stretch in stretches for dimension in stretch]] = True
        return flags

    def _read(self, variables: Iterable[Variable]) -> Flags:
        return self._flags([range(MARKS), *map(self.dimensions.__getitem__, variables)])

    def needed(self, gated: bool) -> dict[str, Flags]:
        """The entries of each weight that lie on an edge of the circuit, or wholly outside it."""
        alignment, (_, width, layers, heads, head, neurons) = self._alignment, self.shape
        needed = {
            "embedding": self._read([alignment.tokens]),
            "positions": self._flags([self.dimensions.get(alignment.indices, range(0))]),
            "unembedding": self._read([alignment.output]),
        }
        spare = self._flags([self._spare])
        for k in range(layers):
            qkv, out = np.ones((3, heads, head, width), bool), np.tile(spare, (heads, head, 1))
            up, down = np.ones((neurons, width), bool), np.tile(spare, (neurons, 1))
            for x in alignment.in_layer(k):
                own = self._neurons[x]
                up[own], down[own] = self._read(x.reads), self._flags([self.dimensions[x]])
                if x.matches is not None:
                    qkv[:2, self.heads[x]] = self._read(x.matches)
                    qkv[2, self.heads[x]] = self._read(x.reads)
                    out[self.heads[x]] = self._flags([self._scratch[x]])
                    up[own] = self._flags([range(MARKS), self._scratch[x]])
            needed |= {f"{k}.qkv": qkv.reshape(-1, width), f"{k}.out": out.reshape(-1, width).T}
            needed |= {f"{k}.up": np.tile(up, (1 + gated, 1)), f"{k}.down": down.T}
        return needed

    def axes(self, generator: np.random.Generator) -> Matrix:
        """A random basis. Its last column has equal entries, which is what a LayerNorm removes."""
        width = self.shape.width
        columns = np.column_stack(
            [np.full(width, 1 / math.sqrt(width)), generator.normal(size=(width, width - 1))]
        )
        return np.ascontiguousarray(np.linalg.qr(columns)[0][:, ::-1], np.float32)

    def circuit(self) -> CircuitGraph:
        computes: dict[str, list[str]] = defaultdict(list, {INPUT: []})
        carries: dict[tuple[str, str], list[str]] = defaultdict(list)

        def read(reader: str, sources: Iterable[Variable]) -> None:
            for source in sources:
                names = carries[mlp_name(source.layer) if source.layer >= 0 else INPUT, reader]
                names += [source.name] * (source.name not in names)

        for k in range(self._alignment.layers):
            layer, mlp = self._alignment.in_layer(k), mlp_name(k)
            for x in sorted((x for x in layer if x.has_head), key=self.heads.__getitem__):
                computes[head := head_name(k, self.heads[x])].append(f"for {x.name}: {x.meaning}")
                read(head, x.sources or [self._alignment.tokens])
                carries[head, mlp].append(x.name)
            for x in layer:
                computes[mlp].append(f"{x.name}: {x.meaning}")
                read(mlp, [] if x.has_head else x.reads)
        read(LOGITS, [self._alignment.output])
        computes[LOGITS] = []
        return CircuitGraph(
            {node: tuple(lines) for node, lines in computes.items()},
            {edge: tuple(names) for edge, names in carries.items()},
        )


def _require(option: str, given: int, least: int) -> None:
    if given < least:
        raise CraspError(f"to be guided by this program, {option} must be at least {least:,}")
