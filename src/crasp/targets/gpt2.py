"""GPT-2, which has learned positions. crasp trains it and runs it, and compiles nothing to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from crasp.base.arrays import Array, Matrix, Reals
from crasp.base.errors import ModelError
from crasp.network.runtime import Memory, Observer, Runtime
from crasp.network.slots import Slot
from crasp.network.vocabulary import Vocabulary
from crasp.targets.attention import Words, exponentiate, slices
from crasp.targets.interface import Network, Shape

EMBEDDING, POSITIONS = "transformer.wte.weight", "transformer.wpe.weight"
FINAL_NORM, UNEMBEDDING = "transformer.ln_f", "lm_head.weight"
_PIECE = 8192  # tokens


def layer_part(number: int, name: str) -> str:
    return f"transformer.h.{number}.{name}"


def _sizes(shape: Shape, positions: int) -> dict[str, tuple[int, ...]]:
    """A projection's weight is (inputs, outputs), and its bias has the size of the outputs."""
    width, parts = shape.width, dict[str, tuple[int, ...]]({FINAL_NORM: (shape.width,)})
    for number in range(shape.layers):
        own = {
            "ln_1": (width,),
            "attn.c_attn": (width, 3 * width),
            "attn.c_proj": (width, width),
            "ln_2": (width,),
            "mlp.c_fc": (width, shape.neurons),
            "mlp.c_proj": (shape.neurons, width),
        }
        parts |= {layer_part(number, name): size for name, size in own.items()}
    return {
        **dict.fromkeys([EMBEDDING, UNEMBEDDING], (shape.vocabulary, width)),
        POSITIONS: (positions, width),
        **{f"{name}.weight": size for name, size in parts.items()},
        **{f"{name}.bias": size[-1:] for name, size in parts.items()},
    }


@dataclass(frozen=True, eq=False)
class Gpt2(Network):
    """`named` has its weights, by their names in transformers."""

    name = "GPT-2"
    is_ordinary = True
    caveat = ""
    settings: ClassVar[Mapping[str, Any]] = {
        "model_type": "gpt2",
        "activation_function": "relu",
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "add_cross_attention": False,
        "tie_word_embeddings": False,
    }

    shape: Shape
    epsilon: float
    named: Mapping[str, Matrix]
    causal: bool = True
    axes: Matrix | None = None

    @property
    def unembedding(self) -> Matrix:  # type: ignore[override]
        return self.named[UNEMBEDDING]

    @property
    def parameters(self) -> int:
        return sum(tensor.size for tensor in self.named.values())

    @property
    def frequencies(self) -> tuple[float, ...]:
        return ()

    @classmethod
    def restore(cls, config: Mapping[str, Any], tensors: Mapping[str, Matrix]) -> Self:
        for setting, value in cls.settings.items():
            if config.get(setting, value) != value:
                raise ValueError(f"{setting} is {config[setting]!r}, not {value!r}")
        width, heads, layers = (int(config[x]) for x in ("n_embd", "n_head", "n_layer"))
        if heads < 1 or width % heads or not 0 < layers <= len(tensors):
            raise ValueError(f"it cannot have {layers} layers of {heads} heads and width {width}")
        neurons = int(config.get("n_inner") or 4 * width)
        shape = Shape(int(config["vocab_size"]), width, layers, heads, width // heads, neurons)
        if {k: x.shape for k, x in tensors.items()} != _sizes(shape, int(config["n_positions"])):
            raise ValueError("the weights have other names or shapes")
        epsilon, causal = float(config["layer_norm_epsilon"]), bool(config.get("is_causal", True))
        return cls(shape, epsilon, dict(tensors), causal)

    def config(self, max_tokens: int) -> dict[str, Any]:
        return {
            "architectures": ["GPT2LMHeadModel"],
            **self.settings,
            "vocab_size": self.shape.vocabulary,
            "n_positions": len(self.named[POSITIONS]),
            "n_embd": self.shape.width,
            "n_layer": self.shape.layers,
            "n_head": self.shape.heads,
            "n_inner": self.shape.neurons,
            "layer_norm_epsilon": self.epsilon,
            **dict.fromkeys(["attn_pdrop", "embd_pdrop", "resid_pdrop"], 0.0),
            **({} if self.causal else {"is_causal": False, "use_cache": False}),
            "dtype": "float32",
        }

    def tensors(self) -> dict[str, Matrix]:
        return dict(self.named)

    def runtime(self, vocabulary: Vocabulary) -> Runtime:
        return _Runtime(self, vocabulary)

    def normed(self, name: str, stream: Matrix) -> Matrix:
        centred: Matrix = stream - stream.mean(axis=0)
        centred /= np.sqrt(np.square(centred).mean(axis=0) + np.float32(self.epsilon))
        return centred * self.named[f"{name}.weight"][:, None] + self.named[f"{name}.bias"][:, None]

    def projected(self, name: str, inputs: Matrix) -> Matrix:
        return self.named[f"{name}.weight"].T @ inputs + self.named[f"{name}.bias"][:, None]

    def heads(self, layer: int, stream: Matrix) -> Iterator[tuple[Matrix, Matrix, Matrix]]:
        """The scaled queries, the keys and the values of each."""
        normed = self.normed(layer_part(layer, "ln_1"), stream)
        sides = self.projected(layer_part(layer, "attn.c_attn"), normed)
        queries, keys, values = sides.reshape(3, self.shape.heads, self.shape.head, -1)
        return zip(queries * np.float32(self.shape.head**-0.5), keys, values, strict=True)

    def attention_patterns(self, layer: int, stream: Matrix) -> Iterator[tuple[int, Reals]]:
        for number, (queries, keys, _) in enumerate(self.heads(layer, stream)):
            scores = keys.T @ queries
            if self.causal:
                scores[np.tri(len(scores), k=-1, dtype=bool)] = -np.inf
            exponentiate(scores)
            yield number, (scores / scores.sum(axis=0, dtype=np.float64)).T

    def to_onnx(self, vocabulary: Vocabulary, max_length: int) -> NoReturn:
        _refuse("an ONNX file")

    def to_gguf(self, vocabulary: Vocabulary, max_tokens: int) -> NoReturn:
        _refuse("a GGUF file")

    def sources(self, step: int, dimensions: list[int]) -> NoReturn:
        _refuse("named dimensions")

    def writing_heads(self, layer: int, dimensions: list[int]) -> NoReturn:
        _refuse("named dimensions")

    def without(self, slots: Iterable[Slot]) -> NoReturn:
        _refuse("named dimensions")


def _refuse(what: str) -> NoReturn:
    raise ModelError(f"a GPT-2 model cannot have {what}; train with other positions, for a Llama")


class _Runtime(Runtime):
    def __init__(self, network: Gpt2, vocabulary: Vocabulary) -> None:
        self.network, self.vocabulary = network, vocabulary

    def streams(
        self, ids: Array, observe: Observer | None = None, memory: Memory | None = None
    ) -> Iterator[Matrix]:
        network, observe = self.network, observe or (lambda *_: None)
        memory = memory if memory and network.causal else Memory()
        for part in slices(len(ids), _PIECE if network.causal else len(ids) or 1):
            words = Words(ids[part], self.vocabulary.bos, memory, network.causal)
            positions = network.named[POSITIONS][words.counts.astype(np.intp) - 1]
            stream = np.ascontiguousarray((network.named[EMBEDDING][ids[part]] + positions).T)
            observe(0, stream)
            for layer in range(network.shape.layers):
                heads = enumerate(network.heads(layer, stream))
                mixed = np.vstack([words.mixed(*sides, (layer, k)) for k, sides in heads])
                stream += network.projected(layer_part(layer, "attn.c_proj"), mixed)
                observe(2 * layer + 1, stream)
                normed = network.normed(layer_part(layer, "ln_2"), stream)
                neurons = np.maximum(network.projected(layer_part(layer, "mlp.c_fc"), normed), 0)
                stream += network.projected(layer_part(layer, "mlp.c_proj"), neurons)
                observe(2 * layer + 2, stream)
            words.finish()
            yield stream

    def logits(self, stream: Matrix, unembedding: Matrix | None = None) -> Matrix:
        normed = self.network.normed(FINAL_NORM, stream)
        return (self.network.unembedding if unembedding is None else unembedding) @ normed
