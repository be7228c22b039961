"""The weights of an OLMo 2 model, and their names in transformers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np

from crasp.base.arrays import Matrix
from crasp.targets.interface import Shape

# Each weight's field, its name in a checkpoint, and the fields of Shape that give its size.
_MODEL = (
    ("embedding", "model.embed_tokens.weight", ("vocabulary", "width")),
    ("final_norm", "model.norm.weight", ("width",)),
    ("unembedding", "lm_head.weight", ("vocabulary", "width")),
)
_LAYER = (
    ("query", "self_attn.q_proj", ("inner", "width")),
    ("key", "self_attn.k_proj", ("inner", "width")),
    ("value", "self_attn.v_proj", ("inner", "width")),
    ("output", "self_attn.o_proj", ("width", "inner")),
    ("query_norm", "self_attn.q_norm", ("inner",)),
    ("key_norm", "self_attn.k_norm", ("inner",)),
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
    "heads": "num_attention_heads",
    "head": "head_dim",
    "neurons": "intermediate_size",
}
_THETA = 10000.0
_FIXED = {
    "model_type": "olmo2",
    "hidden_act": "relu",
    "attention_bias": False,
    "tie_word_embeddings": False,
}


def _layer_weight(number: int, name: str) -> str:
    return f"model.layers.{number}.{name}.weight"


def _size(shape: Shape, sizes: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(getattr(shape, size) for size in sizes)


def parameters(shape: Shape) -> int:
    once, each = (sum(prod(_size(shape, x)) for *_, x in part) for part in (_MODEL, _LAYER))
    return once + each * shape.layers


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
class Weights:
    shape: Shape
    epsilon: float
    wavelengths: tuple[float, ...] | None  # 1/frequency of each rotary pair, if any is used
    layers: tuple[Layer, ...]
    embedding: Matrix
    final_norm: Matrix
    unembedding: Matrix
    causal: bool = True

    @property
    def frequencies(self) -> tuple[float, ...]:
        pairs = self.shape.head // 2
        wavelengths = self.wavelengths or [_THETA ** (pair / pairs) for pair in range(pairs)]
        return tuple(1 / wavelength for wavelength in wavelengths)

    @classmethod
    def zeros(
        cls, shape: Shape, epsilon: float, frequencies: tuple[float, ...], causal: bool
    ) -> Self:
        def fields(table: tuple[tuple[str, str, tuple[str, ...]], ...]) -> dict[str, Matrix]:
            return {field: np.zeros(_size(shape, sizes), np.float32) for field, _, sizes in table}

        layers = tuple(Layer(**fields(_LAYER)) for _ in range(shape.layers))
        wavelengths = tuple(1 / frequency for frequency in frequencies) or None
        return cls(shape, epsilon, wavelengths, layers, **fields(_MODEL), causal=causal)

    @classmethod
    def restore(cls, config: Mapping[str, Any], tensors: Mapping[str, Matrix]) -> Self:
        shape = Shape(**{size: int(config[setting]) for size, setting in _SIZES.items()})

        def tensor(name: str, sizes: tuple[str, ...]) -> Matrix:
            found = tensors[name]
            if found.shape != _size(shape, sizes) or found.dtype != np.float32:
                raise ValueError(f"{name} is not a float32 array of shape {_size(shape, sizes)}")
            return found

        layers = tuple(
            Layer(**{field: tensor(_layer_weight(k, name), sizes) for field, name, sizes in _LAYER})
            for k in range(shape.layers)
        )
        rest = {field: tensor(name, sizes) for field, name, sizes in _MODEL}
        if len(tensors) != len(_MODEL) + len(_LAYER) * shape.layers:
            raise ValueError(f"it has weights beyond those of {shape.layers} layers")
        factors = config["rope_parameters"].get("short_factor")
        wavelengths = factors and tuple(map(float, factors))
        if wavelengths and (len(wavelengths) != shape.head // 2 or not min(wavelengths) > 0):
            raise ValueError("short_factor needs a positive number for each rotary pair")
        epsilon, causal = float(config["rms_norm_eps"]), bool(config.get("is_causal", True))
        network = cls(shape, epsilon, wavelengths, layers, **rest, causal=causal)
        for setting, value in network.config(config["max_position_embeddings"]).items():
            if config[setting] != value:
                raise ValueError(f"{setting} is {config[setting]!r}, not {value!r}")
        return network

    def tensors(self) -> dict[str, Matrix]:
        tensors = {name: getattr(self, field) for field, name, _ in _MODEL}
        for number, layer in enumerate(self.layers):
            tensors |= {_layer_weight(number, name): getattr(layer, f) for f, name, _ in _LAYER}
        return tensors

    def config(self, max_tokens: int) -> dict[str, Any]:
        rope: dict[str, Any] = {"rope_type": "default", "rope_theta": _THETA}
        if self.wavelengths:  # LongRoPE with θ = 1 lets each pair have any frequency.
            rope = {
                "rope_type": "longrope",
                "rope_theta": 1.0,
                "factor": 1.0,
                "attention_factor": 1.0,
                "original_max_position_embeddings": max_tokens,
                "short_factor": list(self.wavelengths),
                "long_factor": list(self.wavelengths),
            }
        return {
            "architectures": ["Olmo2ForCausalLM"],
            **_FIXED,
            **{setting: getattr(self.shape, size) for size, setting in _SIZES.items()},
            "num_key_value_heads": self.shape.heads,
            "rms_norm_eps": self.epsilon,
            "max_position_embeddings": max_tokens,
            "rope_parameters": rope,
            # Transformers 4 knows only this name. Without it, it would use other frequencies.
            **({"rope_scaling": rope} if self.wavelengths else {}),
            **({} if self.causal else {"is_causal": False, "use_cache": False}),
            "dtype": "float32",
        }
