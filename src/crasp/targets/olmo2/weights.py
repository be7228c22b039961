"""The weights of an OLMo 2 model, and their names in transformers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from crasp.base.arrays import Matrix
from crasp.targets.weights import (
    ATTENTION,
    MLP,
    DecoderLayer,
    DecoderWeights,
    read_factors,
    read_shape,
)


@dataclass(frozen=True, eq=False)
class Layer(DecoderLayer):
    """Each sublayer's norm applies to its output."""

    query_norm: Matrix
    key_norm: Matrix


class Weights(DecoderWeights[Layer]):
    layer_type = Layer
    layer_table = (
        *ATTENTION,
        ("query_norm", "self_attn.q_norm", ("inner",)),
        ("key_norm", "self_attn.k_norm", ("inner",)),
        ("attention_norm", "post_attention_layernorm", ("width",)),
        *MLP,
        ("mlp_norm", "post_feedforward_layernorm", ("width",)),
    )
    settings: ClassVar[Mapping[str, Any]] = {
        "model_type": "olmo2",
        "hidden_act": "relu",
        "attention_bias": False,
        "tie_word_embeddings": False,
    }

    @classmethod
    def restore(cls, config: Mapping[str, Any], tensors: Mapping[str, Matrix]) -> Self:
        wavelengths = read_factors(config["rope_parameters"], read_shape(config))
        network = cls.assemble(config, tensors, wavelengths)
        for setting, value in network.config(config["max_position_embeddings"]).items():
            if config[setting] != value:
                raise ValueError(f"{setting} is {config[setting]!r}, not {value!r}")
        return network


parameters = Weights.count
