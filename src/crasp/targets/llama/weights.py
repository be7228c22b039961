"""The weights of a Llama model, and their names in transformers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from crasp.base.arrays import Matrix
from crasp.targets.interface import Shape
from crasp.targets.weights import (
    ATTENTION,
    MLP,
    THETA,
    DecoderLayer,
    DecoderWeights,
    geometric_wavelengths,
    read_factors,
    read_shape,
)

_FLOATS = ("float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True, eq=False)
class Layer(DecoderLayer):
    """Each sublayer's norm applies to its input."""


class Weights(DecoderWeights[Layer]):
    """transformers wants an even `shape.head`, and a `shape.width` that `shape.heads` divides."""

    layer_type = Layer
    layer_table = (
        ("attention_norm", "input_layernorm", ("width",)),
        *ATTENTION,
        ("mlp_norm", "post_attention_layernorm", ("width",)),
        *MLP,
    )
    settings: ClassVar[Mapping[str, Any]] = {
        "model_type": "llama",
        "hidden_act": "silu",
        "attention_bias": False,
        "mlp_bias": False,
        "tie_word_embeddings": False,
    }

    @classmethod
    def restore(cls, config: Mapping[str, Any], tensors: Mapping[str, Matrix]) -> Self:
        """It also reads what `save_pretrained` writes."""
        shape = read_shape(config)
        for setting, value in {**cls.settings, "num_key_value_heads": shape.heads}.items():
            if config.get(setting) not in (value, None):
                raise ValueError(f"{setting} is {config[setting]!r}, not {value!r}")
        if shape.head % 2:
            raise ValueError(f"head_dim is {shape.head}, which is odd")
        single = {
            name: np.asarray(tensor, np.float32) if tensor.dtype.name in _FLOATS else tensor
            for name, tensor in tensors.items()
        }
        return cls.assemble(config, single, _wavelengths(config, shape))


def _wavelengths(config: Mapping[str, Any], shape: Shape) -> tuple[float, ...] | None:
    """As in transformers, `rope_scaling` wins over `rope_parameters`."""
    outer = {name: config.get(name) for name in ("rope_theta", "partial_rotary_factor")}
    inner = config.get("rope_scaling") or config.get("rope_parameters") or {}
    rope = {name: value for name, value in [*outer.items(), *inner.items()] if value is not None}
    kind = rope.get("rope_type", rope.get("type", "default"))
    if not (theta := float(rope.get("rope_theta", THETA))) > 0:
        raise ValueError(f"rope_theta is {theta}, which is not positive")
    if rope.get("partial_rotary_factor", 1) != 1:
        raise ValueError(f"partial_rotary_factor is {rope['partial_rotary_factor']!r}, not 1")
    usual = geometric_wavelengths(theta, shape)
    if kind == "default":
        return None if theta == THETA else usual
    if kind != "longrope":
        raise ValueError(f"rope_type is {kind!r}, not 'default' or 'longrope'")
    factors = read_factors(rope, shape)
    if factors is None or rope.get("long_factor") != rope["short_factor"]:
        raise ValueError("longrope needs a short_factor, and a long_factor that is the same")
    if rope.get("attention_factor") != 1:
        raise ValueError(f"attention_factor is {rope.get('attention_factor')!r}, not 1.0")
    return tuple(factor * wavelength for factor, wavelength in zip(factors, usual, strict=True))


parameters = Weights.count
