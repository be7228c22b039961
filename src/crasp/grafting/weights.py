"""The grafted model's tensors, one at a time: the graft's layers, and then the host's, widened.

In the graft's layers a *ballast* of a few loud dimensions sets the norm to a power of two. Their
last neuron erases it. The features are too faint to move the host's norms, and only the final norm
and the unembedding, which magnify the bans, ever read them again.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crasp.base.arrays import Array, Reals
from crasp.features.builder import power_below
from crasp.grafting.blocks import SHUT, Block, Blocks
from crasp.grafting.host import EMBEDDING, FINAL_NORM, UNEMBEDDING, Host

BALLAST = 4  # dimensions, as every whole number is a sum of four squares
_LOUD, _FAINT = 2**12, 2**-7  # the ballast's norm and the features', as shares of an embedding's
_BAN, _ALARM, _LOGIT = 2**8, 2**20, 2**15  # gains: in the final norm, and in the unembedding
_ROWS = 8192  # of the embedding, at a time
_MATRICES = {
    "q_proj": 0,
    "k_proj": 1,
    "v_proj": 1,
    "o_proj": 0,
    "gate_proj": 2,
    "up_proj": 2,
    "down_proj": 2,
}

Named = tuple[str, Tensor]


class Weights:
    """A feature of 1 stands in the stream as `unit`. `banned` has the tokens of each ban."""

    def __init__(self, host: Host, blocks: Blocks, banned: Sequence[Array]) -> None:
        self._host, self._blocks, self._banned, config = host, blocks, banned, host.config
        self.start, heads = config.hidden_size, config.num_attention_heads
        multiple = math.lcm(heads, 8)
        self.width = -(-(self.start + blocks.width + BALLAST) // multiple) * multiple
        embedding = host.embedding()
        norms = torch.cat([rows.float().norm(dim=1) for rows in torch.split(embedding, _ROWS)])
        floor = math.sqrt(self.start * config.rms_norm_eps)
        self.unit = power_below(_FAINT * max(norms.min().item(), floor) / blocks.peak)
        self._scale = 2 * power_below(_LOUD * max(norms.max().item(), floor) / self.width**0.5)
        self._ballast = self._scale * np.array(_four_squares(self.width))
        is_short = embedding.dtype == torch.bfloat16 and not blocks.needs_float32
        self.dtype = torch.bfloat16 if is_short else torch.float32
        size = config.head_dim
        self._inner = heads * size, config.num_key_value_heads * size, config.intermediate_size

    def settings(self) -> dict[str, Any]:
        """The contents of config.json."""
        config, dtype = self._host.config, str(self.dtype).removeprefix("torch.")
        settings = {
            k: x for k, x in self._host.settings.items() if k not in ("auto_map", "_name_or_path")
        }
        return settings | {
            "architectures": ["LlamaForCausalLM"],
            "hidden_size": self.width,
            "head_dim": config.head_dim,
            "num_hidden_layers": config.num_hidden_layers + len(self._blocks.blocks),
            "rms_norm_eps": config.rms_norm_eps * self.start / self.width,
            "tie_word_embeddings": False,
            **dict.fromkeys({"dtype"} | ({"torch_dtype"} & set(settings)), dtype),
        }

    def tensors(self) -> Iterator[Named]:
        yield EMBEDDING, self.embedding()
        yield from self.own_layers()
        for number in range(self._host.config.num_hidden_layers):
            yield from self._host_layer(number)
        yield from self._ending()

    def embedding(self, ids: Tensor | slice = slice(None)) -> Tensor:
        table = self._widened(self._host.embedding()[ids], 1)
        flags = torch.from_numpy(self._blocks.embedding)[ids]
        table[:, self.start : self.start + self._blocks.width] = flags.to(self.dtype) * self.unit
        table[:, -BALLAST:] = torch.from_numpy(self._ballast)
        return table

    def own_layers(self) -> Iterator[Named]:
        for number, block in enumerate(self._blocks.blocks):
            for name, tensor in self._own_layer(block):
                yield f"model.layers.{number}.{name}", tensor

    def _widened(self, tensor: Tensor, axis: int, dtype: torch.dtype | None = None) -> Tensor:
        shape = list(tensor.shape)
        shape[axis] = self.width
        wide = torch.zeros(shape, dtype=dtype or self.dtype)
        wide.narrow(axis, 0, self.start).copy_(tensor)
        return wide

    def _norm(self, name: str) -> Tensor:
        """It undoes the mean over more dimensions. It stays in float32, so nothing is rounded."""
        weight = self._host.tensor(name, (self.start,)).double() * math.sqrt(
            self.start / self.width
        )
        return self._widened(weight, 0, torch.float32)

    def _parts(self) -> Iterator[tuple[str, int, bool, bool]]:
        """Each matrix's name, its other size, if it writes the stream, and if it has a bias."""
        config = self._host.config
        for name, kind in _MATRICES.items():
            part, has_bias = (
                ("mlp", config.mlp_bias) if kind == 2 else ("self_attn", config.attention_bias)
            )
            yield f"{part}.{name}", self._inner[kind], name in ("o_proj", "down_proj"), has_bias

    def _host_layer(self, number: int) -> Iterator[Named]:
        old, new = (f"model.layers.{k}." for k in (number, number + len(self._blocks.blocks)))
        for name in ("input_layernorm.weight", "post_attention_layernorm.weight"):
            yield new + name, self._norm(old + name)
        for name, inner, writes, has_bias in self._parts():
            shape = (self.start, inner) if writes else (inner, self.start)
            matrix = self._host.tensor(f"{old}{name}.weight", shape)
            yield f"{new}{name}.weight", self._widened(matrix, int(not writes))
            if has_bias:
                bias = self._host.tensor(f"{old}{name}.bias", shape[:1])
                yield (
                    f"{new}{name}.bias",
                    self._widened(bias, 0) if writes else bias.to(self.dtype, copy=True),
                )

    def _own_layer(self, block: Block) -> Iterator[Named]:
        """The sizes of what is read are shared out between the norm and the matrices."""
        blocks, own = self._blocks, slice(self.start, self.start + self._blocks.width)
        parts = list(self._parts())
        rows = {
            name.partition(".")[2]: np.zeros((inner, blocks.width)) for name, inner, _, _ in parts
        }
        self._place_heads(block, rows)
        for k, neuron in enumerate(block.neurons):
            rows["gate_proj"][k], rows["up_proj"][k], rows["down_proj"][k] = neuron
        for norm, names in (("input", "qkv"), ("post_attention", ("gate", "up"))):
            largest = np.max([np.abs(rows[f"{x}_proj"]).max(axis=0) for x in names], axis=0)
            boosts = 2.0 ** np.rint(np.log2(largest + (largest == 0)) / 2)
            weight = torch.zeros(self.width)
            weight[own] = torch.from_numpy((largest > 0) * boosts * self._scale / self.unit)
            rows |= {f"{x}_proj": rows[f"{x}_proj"] / boosts for x in names}
            yield f"{norm}_layernorm.weight", weight
        for name, inner, writes, has_bias in parts:
            matrix = torch.zeros(inner, self.width, dtype=self.dtype)
            matrix[:, own] = torch.from_numpy(
                rows[name.partition(".")[2]] * (self.unit if writes else 1)
            )
            if name.endswith("down_proj") and block is blocks.blocks[-1]:
                matrix[len(block.neurons) - 1, -BALLAST:] = torch.from_numpy(
                    self._ballast * -16 / SHUT
                )
            yield f"{name}.weight", matrix.T.contiguous() if writes else matrix
            if has_bias:
                yield f"{name}.bias", torch.zeros(self.width if writes else inner, dtype=self.dtype)

    def _place_heads(self, block: Block, rows: dict[str, Reals]) -> None:
        """Each is the first of a group of heads that share their keys and values."""
        size, group = self._host.config.head_dim, self._inner[0] // self._inner[1]
        for number, head in enumerate(block.heads):
            shared, own = number * size, number * size * group
            for k, channel in enumerate(head.channels):
                rows["v_proj"][shared + k], rows["o_proj"][own + k] = channel
            if head.scores:
                pair = head.scores[0] + np.array([0, size // 2])
                rows["q_proj"][own + pair], rows["k_proj"][shared + pair] = head.scores[1:]

    def _ending(self) -> Iterator[Named]:
        """A ban lowers its tokens' logits. The alarm raises those of the end tokens by more."""
        host, blocks, norm = self._host, self._blocks, self._norm(FINAL_NORM)
        table = self._widened(host.tensor(UNEMBEDDING, (host.config.vocab_size, self.start)), 1)
        for ban, tokens in zip(blocks.bans, self._banned, strict=True):
            norm[self.start + ban] = _BAN / self.unit
            table[torch.from_numpy(tokens), self.start + ban] = -_LOGIT
        norm[self.start + blocks.alarm] = _ALARM / self.unit
        table[host.ends, self.start + blocks.alarm] = _LOGIT
        yield FINAL_NORM, norm
        yield UNEMBEDDING, table


def _four_squares(number: int) -> tuple[int, int, int, int]:
    """Whole numbers whose squares add up to it, and which bfloat16 holds for any width in use."""
    root = math.isqrt(number)
    for a, b, c in product(range(root, -1, -1), range(root + 1), range(root + 1)):
        rest = number - a * a - b * b - c * c
        if rest >= 0 and math.isqrt(rest) ** 2 == rest:
            return a, b, c, math.isqrt(rest)
    raise AssertionError("Lagrange proved otherwise")
