"""The transformer that is trained, in plain PyTorch. It computes what stock Llama or GPT-2 does.

Doing without transformers' modules makes a small model's step much quicker, and lets a lesson reach
into the forward pass. Activations have the shape (words, positions, dimensions).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from crasp.base.arrays import Array, Integers, Matrix
from crasp.base.errors import CraspError
from crasp.targets import Gpt2, Llama
from crasp.targets.gpt2 import EMBEDDING, FINAL_NORM, POSITIONS, UNEMBEDDING, layer_part
from crasp.targets.interface import Network, Shape

EPSILON = 1e-5

# Each of our matrices is (outputs, inputs), and is these of transformers', one above the other.
_LLAMA = {
    "norm1": ["input_layernorm"],
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "out": ["self_attn.o_proj"],
    "norm2": ["post_attention_layernorm"],
    "up": ["mlp.gate_proj", "mlp.up_proj"],
    "down": ["mlp.down_proj"],
}
_GPT2 = {
    "norm1": "ln_1", "qkv": "attn.c_attn", "out": "attn.c_proj",
    "norm2": "ln_2", "up": "mlp.c_fc", "down": "mlp.c_proj",
}  # fmt: skip


class Observer:
    """It may replace each activation. With one, attention's scores are written out."""

    def scores(self, layer: int, logarithms: Tensor) -> None:
        """The logarithm of each head's weights, as (words, heads, queries, keys)."""

    def heads(self, layer: int, mixed: Tensor) -> Tensor:
        """What the heads have gathered, as (words, heads, positions, channels)."""
        return mixed

    def neurons(self, layer: int, active: Tensor) -> Tensor:
        return active

    def stream(self, layer: int, stream: Tensor) -> Tensor:
        """The stream after a layer."""
        return stream


@dataclass
class Transformer:
    """It is a Llama if it has rotary `frequencies`, which may be 0, and otherwise GPT-2.

    A norm's gain and a bias may be missing from `weights`. Unless GPT-2 is `centred`, its norms
    leave out the mean, which its weights then have to keep at 0.
    """

    shape: Shape
    causal: bool
    frequencies: tuple[float, ...]
    epsilon: float = EPSILON
    weights: dict[str, Tensor] = field(default_factory=dict)
    centred: bool = False

    @classmethod
    def random(
        cls, shape: Shape, causal: bool, positions: str, tokens: int, generator: np.random.Generator
    ) -> Transformer:
        """For words of up to so many `tokens`. NumPy draws it, so a seed suits every device."""
        pairs, width, is_llama = shape.head // 2, shape.width, positions != "learned"
        turns = (10000 ** (-pair / pairs) * (positions == "rotary") for pair in range(pairs))
        sizes = {"embedding": (shape.vocabulary, width), "unembedding": (shape.vocabulary, width)}
        for k in range(shape.layers):
            sizes |= {f"{k}.qkv": (3 * shape.inner, width), f"{k}.out": (width, shape.inner)}
            sizes[f"{k}.up"] = (shape.neurons * (1 + is_llama), width)
            sizes[f"{k}.down"] = (width, shape.neurons)
        arrays = {x: generator.normal(0, 0.5 * size[1] ** -0.5, size) for x, size in sizes.items()}
        arrays["embedding"] *= 4
        norms = ["norm", *(f"{k}.norm{part}" for k in range(shape.layers) for part in "12")]
        arrays |= {name: np.ones(width) for name in norms}
        if not is_llama:
            biased = [name for name in arrays if not name.endswith("embedding")]
            arrays |= {f"{name}.bias": np.zeros(len(arrays[name])) for name in biased}
            arrays["positions"] = generator.normal(0, width**-0.5, (tokens, width))
        made = cls(shape, causal, tuple(turns) if is_llama else (), centred=not is_llama)
        return made.holding(arrays)

    @classmethod
    def of(cls, network: Network) -> Transformer:
        assert isinstance(network, Llama | Gpt2)
        made = cls(network.shape, network.causal, network.frequencies, network.epsilon)
        made.centred, tensors = not network.frequencies, network.tensors()
        return made.holding(
            {
                name: np.concatenate([tensors[x].T if flipped else tensors[x] for x in theirs])
                for name, theirs, flipped in made._names()
            }
        )

    def holding(self, arrays: dict[str, Array]) -> Transformer:
        weights = {
            name: torch.tensor(np.array(x, np.float32, order="C")) for name, x in arrays.items()
        }
        return replace(self, weights=weights)

    def arrays(self) -> dict[str, Array]:
        return {name: weight.detach().cpu().numpy() for name, weight in self.weights.items()}

    def network(self, axes: Matrix | None = None) -> Network:
        """The stock model with these weights."""
        arrays, tensors = self.arrays(), {}
        for name, theirs, flipped in self._names():
            if name.endswith(".bias") and name not in arrays:
                arrays[name] = np.zeros(len(arrays[name.removesuffix(".bias")]), np.float32)
            whole = arrays.setdefault(name, np.ones(self.shape.width, np.float32))
            for their_name, part in zip(theirs, np.split(whole, len(theirs)), strict=True):
                tensors[their_name] = np.array(part.T if flipped else part, order="C")
        if not self.frequencies:
            return Gpt2(self.shape, self.epsilon, tensors, self.causal, axes)
        empty = Llama.zeros(self.shape, self.epsilon, self.frequencies, self.causal)
        usual = replace(empty, wavelengths=None)
        chosen = usual if np.allclose(usual.frequencies, self.frequencies, 1e-9, 0) else empty
        return replace(Llama.restore(chosen.config(1), tensors), axes=axes)

    def _names(self) -> Iterator[tuple[str, list[str], bool]]:
        """Each weight's name, its parts' names in transformers, and whether they are flipped."""
        yield "unembedding", [UNEMBEDDING], False
        layers = range(self.shape.layers)
        if self.frequencies:
            yield "embedding", ["model.embed_tokens.weight"], False
            yield "norm", ["model.norm.weight"], False
            for k, (name, parts) in ((k, item) for k in layers for item in _LLAMA.items()):
                yield f"{k}.{name}", [f"model.layers.{k}.{part}.weight" for part in parts], False
            return
        yield from [("embedding", [EMBEDDING], False), ("positions", [POSITIONS], False)]
        named = {f"{k}.{name}": layer_part(k, x) for k in layers for name, x in _GPT2.items()}
        for name, theirs in (named | {"norm": FINAL_NORM}).items():
            yield name, [f"{theirs}.weight"], True
            yield f"{name}.bias", [f"{theirs}.bias"], False

    @property
    def device(self) -> torch.device:
        return self.weights["embedding"].device

    def move(self, device: torch.device) -> None:
        self.weights = {name: x.to(device).requires_grad_() for name, x in self.weights.items()}

    def tensor(self, array: Array) -> Tensor:
        """Floats become float32, as not every device has float64."""
        single = array.astype(np.float32) if array.dtype.kind == "f" else array
        return torch.from_numpy(single).to(self.device)

    def logits(self, ids: Integers) -> Array:
        with torch.no_grad():
            return self(ids).cpu().numpy()

    def __call__(
        self,
        ids: Integers,
        sizes: Integers | None = None,
        offsets: Integers | None = None,
        observer: Observer | None = None,
    ) -> Tensor:
        """The logits, for words of so many symbols. With learned positions, each has an offset."""
        weights, (words, length) = self.weights, ids.shape
        stream = F.embedding(self.tensor(ids), weights["embedding"])
        if not self.frequencies:
            places = np.arange(length) + (0 if offsets is None else offsets[:, None])
            stream = stream + F.embedding(self.tensor(places), weights["positions"])
        rotation = self._rotation(length) if any(self.frequencies) else None
        seen = None
        if sizes is not None and not self.causal:
            seen = self.tensor(np.arange(length) < sizes[:, None, None, None] + 2)
        for k in range(self.shape.layers):
            sides = self._linear(f"{k}.qkv", self._norm(f"{k}.norm1", stream))
            queries, keys, values = (
                x.transpose(1, 2)
                for x in sides.view(words, length, 3, self.shape.heads, -1).unbind(2)
            )
            if rotation is not None:
                cos, sin = rotation
                half = self.shape.head // 2
                queries, keys = (x * cos + x.roll(half, -1) * sin for x in (queries, keys))
            mixed = self._attend(k, (queries, keys, values), seen, observer)
            stream = stream + self._linear(f"{k}.out", mixed.transpose(1, 2).flatten(2))
            inner = self._linear(f"{k}.up", self._norm(f"{k}.norm2", stream))
            if self.frequencies:
                gate, up = inner.chunk(2, -1)
                active = F.silu(gate) * up
            else:
                active = F.relu(inner)
            stream = stream + self._linear(
                f"{k}.down", observer.neurons(k, active) if observer else active
            )
            stream = observer.stream(k, stream) if observer else stream
        return F.linear(self._norm("norm", stream), weights["unembedding"])

    def _attend(
        self, layer: int, sides: tuple[Tensor, ...], seen: Tensor | None, observer: Observer | None
    ) -> Tensor:
        queries, keys, values = sides
        if observer is None:
            return F.scaled_dot_product_attention(
                queries, keys, values, seen, is_causal=self.causal
            )
        scores = queries * self.shape.head**-0.5 @ keys.transpose(2, 3)
        if self.causal:
            seen = scores.new_ones(scores.shape[2:], dtype=torch.bool).tril()
        if seen is not None:
            scores = scores + torch.where(seen, 0.0, -1e4)
        logarithms = scores.log_softmax(-1)
        observer.scores(layer, logarithms)
        # Without the floor, tiny weights become denormal numbers, which are very slow.
        return observer.heads(layer, logarithms.clamp(min=-30).exp() @ values)

    def _rotation(self, length: int) -> tuple[Tensor, Tensor]:
        angles = np.outer(
            np.arange(length, dtype=np.float32), np.array(self.frequencies, np.float32)
        )
        cos, sin = np.cos(angles), np.sin(angles)
        return self.tensor(np.hstack([cos, cos])), self.tensor(np.hstack([-sin, sin]))

    def _linear(self, name: str, inputs: Tensor) -> Tensor:
        return F.linear(inputs, self.weights[name], self.weights.get(f"{name}.bias"))

    def _norm(self, name: str, stream: Tensor) -> Tensor:
        size, gain = stream.shape[-1:], self.weights.get(name)
        if self.centred:
            return F.layer_norm(stream, size, gain, self.weights.get(f"{name}.bias"), self.epsilon)
        return F.rms_norm(stream, size, gain, self.epsilon)


def chosen_device(name: str | None) -> torch.device:
    """A GPU if there is one, unless another device is named."""
    if name is None:
        has_mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).splitlines()[0][:200]
        raise CraspError(f"PyTorch cannot use the device {name!r}: {cause}") from None
    return torch.device(name)
