"""What the weights of all decoders have in common, and their names in transformers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from crasp.base.arrays import Matrix
from crasp.network.slots import Slot
from crasp.targets.interface import Shape

# Each weight's field, its name in a checkpoint, and the fields of Shape that give its size.
Table = tuple[tuple[str, str, tuple[str, ...]], ...]

_MODEL: Table = (
    ("embedding", "model.embed_tokens.weight", ("vocabulary", "width")),
    ("final_norm", "model.norm.weight", ("width",)),
    ("unembedding", "lm_head.weight", ("vocabulary", "width")),
)
ATTENTION: Table = (
    ("query", "self_attn.q_proj", ("inner", "width")),
    ("key", "self_attn.k_proj", ("inner", "width")),
    ("value", "self_attn.v_proj", ("inner", "width")),
    ("output", "self_attn.o_proj", ("width", "inner")),
)
MLP: Table = (
    ("gate", "mlp.gate_proj", ("neurons", "width")),
    ("up", "mlp.up_proj", ("neurons", "width")),
    ("down", "mlp.down_proj", ("width", "neurons")),
)
_SIZES = {
    "vocabulary": "vocab_size",
    "width": "hidden_size",
    "layers": "num_hidden_layers",
    "heads": "num_attention_heads",
    "head": "head_dim",
    "neurons": "intermediate_size",
}
THETA = 10000.0
STILL = 1e18  # the wavelength of a rotary pair that does not turn


def _layer_weight(number: int, name: str) -> str:
    return f"model.layers.{number}.{name}.weight"


def _size(shape: Shape, sizes: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(getattr(shape, size) for size in sizes)


def read_shape(config: Mapping[str, Any]) -> Shape:
    return Shape(**{size: int(config[setting]) for size, setting in _SIZES.items()})


def read_factors(rope: Mapping[str, Any], shape: Shape) -> tuple[float, ...] | None:
    """LongRoPE's multiplier for each pair's wavelength."""
    factors = tuple(map(float, rope.get("short_factor") or ()))
    if factors and (len(factors) != shape.head // 2 or not min(factors) > 0):
        raise ValueError("short_factor needs a positive number for each rotary pair")
    return factors or None


def geometric_wavelengths(theta: float, shape: Shape) -> tuple[float, ...]:
    pairs = shape.head // 2
    return tuple(theta ** (pair / pairs) for pair in range(pairs))


@dataclass(frozen=True, eq=False)
class DecoderLayer:
    """Where the two norms apply is up to the architecture."""

    attention_norm: Matrix
    query: Matrix
    key: Matrix
    value: Matrix
    output: Matrix
    mlp_norm: Matrix
    gate: Matrix
    up: Matrix
    down: Matrix


L = TypeVar("L", bound=DecoderLayer)


@dataclass(frozen=True, eq=False)
class DecoderWeights(Generic[L]):
    layer_type: ClassVar[type[Any]]
    layer_table: ClassVar[Table]
    settings: ClassVar[Mapping[str, Any]]  # those of config.json that never vary

    shape: Shape
    epsilon: float
    wavelengths: tuple[float, ...] | None  # 1/frequency of each rotary pair, if not the usual ones
    layers: tuple[L, ...]
    embedding: Matrix
    final_norm: Matrix
    unembedding: Matrix
    causal: bool = True
    axes: Matrix | None = None

    @property
    def frequencies(self) -> tuple[float, ...]:
        """The angle per position of each rotary pair, which is channels k and k + head/2."""
        wavelengths = self.wavelengths or geometric_wavelengths(THETA, self.shape)
        return tuple(1 / wavelength if wavelength < STILL else 0.0 for wavelength in wavelengths)

    @property
    def parameters(self) -> int:
        return self.count(self.shape)

    @classmethod
    def count(cls, shape: Shape) -> int:
        tables = _MODEL, cls.layer_table
        once, each = (sum(prod(_size(shape, x)) for *_, x in table) for table in tables)
        return once + each * shape.layers

    @classmethod
    def zeros(
        cls, shape: Shape, epsilon: float, frequencies: tuple[float, ...], causal: bool
    ) -> Self:
        """With no frequencies, the rotary pairs have the usual ones."""

        def fields(table: Table) -> dict[str, Matrix]:
            return {field: np.zeros(_size(shape, sizes), np.float32) for field, _, sizes in table}

        layers = tuple(cls.layer_type(**fields(cls.layer_table)) for _ in range(shape.layers))
        wavelengths = tuple(1 / x if x else STILL for x in frequencies) or None
        return cls(shape, epsilon, wavelengths, layers, **fields(_MODEL), causal=causal)

    @classmethod
    def assemble(
        cls,
        config: Mapping[str, Any],
        tensors: Mapping[str, Matrix],
        wavelengths: tuple[float, ...] | None,
    ) -> Self:
        """Raises ValueError unless these are just the tensors that the config calls for."""
        shape, table = read_shape(config), cls.layer_table

        def tensor(name: str, sizes: tuple[str, ...]) -> Matrix:
            found = tensors[name]
            if found.shape != _size(shape, sizes) or found.dtype != np.float32:
                raise ValueError(f"{name} is not a float32 array of shape {_size(shape, sizes)}")
            return found

        layers = tuple(
            cls.layer_type(**{f: tensor(_layer_weight(k, name), x) for f, name, x in table})
            for k in range(shape.layers)
        )
        rest = {field: tensor(name, sizes) for field, name, sizes in _MODEL}
        if len(tensors) != len(_MODEL) + len(table) * shape.layers:
            raise ValueError(f"it has weights beyond those of {shape.layers} layers")
        epsilon, causal = float(config["rms_norm_eps"]), bool(config.get("is_causal", True))
        return cls(shape, epsilon, wavelengths, layers, **rest, causal=causal)

    def tensors(self) -> dict[str, Matrix]:
        tensors = {name: getattr(self, field) for field, name, _ in _MODEL}
        for number, layer in enumerate(self.layers):
            for field, name, _ in self.layer_table:
                tensors[_layer_weight(number, name)] = getattr(layer, field)
        return tensors

    def config(self, max_tokens: int) -> dict[str, Any]:
        rope: dict[str, Any] = {"rope_type": "default", "rope_theta": THETA}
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
            "architectures": [f"{self.settings['model_type'].capitalize()}ForCausalLM"],
            **self.settings,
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

    def without(self, slots: Iterable[Slot]) -> Self:
        silenced: dict[int, set[int]] = defaultdict(set)
        for slot in slots:
            for step in (slot.written, slot.erased or slot.written):
                silenced[step].update(slot.dimensions)
        embedding = self._projected(self.embedding.T, sorted(silenced.pop(0, ()))).T
        layers = list(self.layers)
        for step, dimensions in silenced.items():
            number, field = (step - 1) // 2, "output" if step % 2 else "down"
            matrix = self._projected(getattr(layers[number], field), sorted(dimensions))
            layers[number] = replace(layers[number], **{field: matrix})
        return replace(self, embedding=np.ascontiguousarray(embedding), layers=tuple(layers))

    def _projected(self, writes: Matrix, dimensions: list[int]) -> Matrix:
        """These columns, with nothing along some of the program's dimensions."""
        writes = writes.copy()
        if self.axes is None:
            writes[dimensions] = 0
        else:
            basis = self.axes[:, dimensions].astype(np.float64)
            writes -= basis @ (basis.T @ writes)
        return writes
