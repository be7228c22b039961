"""The weights of an OLMo 2 model, and their names in transformers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

# Each weight's field, its name in a checkpoint, and the fields of Shape that give its size.
_MODEL = (
    ("embedding", "model.embed_tokens.weight", ("vocabulary", "width")),
    ("final_norm", "model.norm.weight", ("width",)),
    ("unembedding", "lm_head.weight", ("vocabulary", "width")),
)
_LAYER = (
    ("query", "self_attn.q_proj", ("head", "width")),
    ("key", "self_attn.k_proj", ("head", "width")),
    ("value", "self_attn.v_proj", ("head", "width")),
    ("output", "self_attn.o_proj", ("width", "head")),
    ("query_norm", "self_attn.q_norm", ("head",)),
    ("key_norm", "self_attn.k_norm", ("head",)),
    ("attention_norm", "post_attention_layernorm", ("width",)),
    ("gate", "mlp.gate_proj", ("neurons", "width")),
    ("up", "mlp.up_proj", ("neurons", "width")),
    ("down", "mlp.down_proj", ("width", "neurons")),
    ("mlp_norm", "post_feedforward_layernorm", ("width",)),
)
_SIZES = {
    "vocabulary": "vocab_size",
    "width": "hidden_size",
    "layers": "num_hidden_layers",
    "head": "head_dim",
    "neurons": "intermediate_size",
}
_FIXED = {
    "model_type": "olmo2",
    "hidden_act": "relu",
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "attention_bias": False,
    "tie_word_embeddings": False,
}


def _layer_weight(number: int, name: str) -> str:
    return f"model.layers.{number}.{name}.weight"


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    width: int
    layers: int
    head: int
    neurons: int

    def of(self, sizes: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(getattr(self, size) for size in sizes)

    @property
    def parameters(self) -> int:
        once, each = (sum(prod(self.of(sizes)) for *_, sizes in part) for part in (_MODEL, _LAYER))
        return once + each * self.layers


@dataclass(frozen=True, eq=False)
class Layer:
    query: Matrix
    key: Matrix
    value: Matrix
    output: Matrix
    query_norm: Matrix
    key_norm: Matrix
    attention_norm: Matrix
    gate: Matrix
    up: Matrix
    down: Matrix
    mlp_norm: Matrix


@dataclass(frozen=True, eq=False)
class Network:
    shape: Shape
    epsilon: float
    layers: tuple[Layer, ...]
    embedding: Matrix
    final_norm: Matrix
    unembedding: Matrix

    @staticmethod
    def zeros(shape: Shape, epsilon: float) -> Network:
        def fields(table: tuple[tuple[str, str, tuple[str, ...]], ...]) -> dict[str, Matrix]:
            return {field: np.zeros(shape.of(sizes), np.float32) for field, _, sizes in table}

        layers = tuple(Layer(**fields(_LAYER)) for _ in range(shape.layers))
        return Network(shape, epsilon, layers, **fields(_MODEL))

    @staticmethod
    def restore(config: Mapping[str, Any], tensors: Mapping[str, Matrix]) -> Network:
        """The inverse of `config` and `tensors`. Raises ValueError if they do not fit together."""
        for setting, value in _FIXED.items():
            if config[setting] != value:
                raise ValueError(f"{setting} is {config[setting]!r}, not {value!r}")
        shape = Shape(**{size: int(config[setting]) for size, setting in _SIZES.items()})

        def tensor(name: str, sizes: tuple[str, ...]) -> Matrix:
            found = tensors[name]
            if found.shape != shape.of(sizes) or found.dtype != np.float32:
                raise ValueError(f"{name} is not a float32 array of shape {shape.of(sizes)}")
            return found

        layers = tuple(
            Layer(**{field: tensor(_layer_weight(k, name), sizes) for field, name, sizes in _LAYER})
            for k in range(shape.layers)
        )
        rest = {field: tensor(name, sizes) for field, name, sizes in _MODEL}
        if len(tensors) != len(_MODEL) + len(_LAYER) * shape.layers:
            raise ValueError(f"it has weights beyond those of {shape.layers} layers")
        return Network(shape, float(config["rms_norm_eps"]), layers, **rest)

    def tensors(self) -> dict[str, Matrix]:
        tensors = {name: getattr(self, field) for field, name, _ in _MODEL}
        for number, layer in enumerate(self.layers):
            tensors |= {_layer_weight(number, name): getattr(layer, f) for f, name, _ in _LAYER}
        return tensors

    def config(self) -> dict[str, Any]:
        return {
            "architectures": ["Olmo2ForCausalLM"],
            **_FIXED,
            **{setting: getattr(self.shape, size) for size, setting in _SIZES.items()},
            "rms_norm_eps": self.epsilon,
            "rope_parameters": {"rope_type": "default", "rope_theta": 10000.0},
            "dtype": "float32",
        }
