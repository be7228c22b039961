"""What the models of both languages have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from crasp.base.arrays import Array, Matrix
from crasp.base.errors import ModelError
from crasp.base.files import PathLike
from crasp.base.progress import Task
from crasp.models.origin import Origin
from crasp.network.graph import CircuitGraph
from crasp.network.limits import TOO_LONG, ExactLengths
from crasp.network.runtime import Observer, Runtime
from crasp.network.slots import Slot, dimension_names
from crasp.network.vocabulary import Vocabulary
from crasp.program.interface import BaseProgram, Runnable
from crasp.targets import ARCHITECTURES
from crasp.targets.interface import Network


class BaseModel(Runnable):
    """A compiled program. `source_file` is the file of its folder that holds `source`.

    A fine-tuned copy has `is_compiled` false. It keeps its tokens, its source and the `limits` on
    its input, and has no exact lengths, no slots and no circuit. Nor has one that `train` made,
    whose `origin` says how, except that a guided one has measured slots and a circuit.
    """

    source_file: ClassVar[str]
    program: BaseProgram | None

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        slots: tuple[Slot, ...],
        exact_lengths: ExactLengths,
        source: str,
        circuit: CircuitGraph | None = None,
        is_compiled: bool = True,
        origin: Origin | None = None,
    ) -> None:
        self.network, self.vocabulary, self._slots = network, vocabulary, slots
        self.encoding, self.output = vocabulary.alphabet, vocabulary.output
        self.limits, self.source, self._circuit = exact_lengths, source, circuit
        self.is_compiled, self.origin = is_compiled, origin

    @abstractmethod
    def token_ids(self, word: Any) -> Array:
        """A word as the tokenizer would give it. One that is too long is refused."""

    def metadata(self) -> dict[str, Any]:
        """What its folder needs to say, beyond what that of every model does."""
        return {}

    @staticmethod
    @abstractmethod
    def restore_vocabulary(metadata: Mapping[str, Any]) -> Vocabulary:
        """Raises ValueError or the like if the metadata is damaged."""

    @cached_property
    def runtime(self) -> Runtime:
        return self.network.runtime(self.vocabulary)

    @property
    def target(self) -> str:
        """Its architecture, by its name in transformers, which `compile` takes too."""
        return next(name for name, kind in ARCHITECTURES.items() if isinstance(self.network, kind))

    @property
    def is_guided(self) -> bool:
        return not self.is_compiled and self._circuit is not None

    @property
    def standing(self) -> str:
        """Of a model that is not compiled: what it is, to follow the word "it"."""
        return "was trained" if self.origin else "is no longer the compiled one"

    def require_compiled(self, what: str) -> None:
        if not self.is_compiled:
            raise ModelError(
                f"this model has no {what}: it {self.standing}, so its weights may "
                "not compute its program"
            )

    @property
    def exact_lengths(self) -> ExactLengths:
        self.require_compiled("exact lengths")
        return self.limits

    @property
    def max_tokens(self) -> int:
        """The longest input that transformers is told of, with BOS and any EOS."""
        return self.limits.float32 + 1 + self.vocabulary.closing

    @property
    def circuit(self) -> CircuitGraph:
        """The heads, MLPs and edges that the answers depend on, and what each computes."""
        if not self.is_guided:
            self.require_compiled("known circuit")
        if self._circuit is None:
            raise ModelError(
                f"a model in {self.network.name} has no circuit to give; compile the program with "
                'target="llama" (--target llama)'
            )
        return self._circuit

    @property
    def axes(self) -> Matrix | None:
        """Of a dense model, the direction of each of the program's dimensions, as columns."""
        return self.network.axes

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """Every value that the residual stream holds, and whether the logits depend on it."""
        axes = self.network.shape.width if self.axes is None else self.axes
        slots = self._slots if self.network.is_ordinary else self._followed_back()
        return tuple(replace(slot, axes=axes) for slot in slots)

    def _followed_back(self) -> tuple[Slot, ...]:
        """The slots, each marked by whether nonzero weights lead from it to the logits."""
        written, erased = defaultdict(list), defaultdict(set)
        for slot in self._slots:
            written[slot.written].append(slot.dimension)
            erased[slot.erased].add(slot.dimension)
        needed = np.asarray(self.network.unembedding.any(axis=0))
        causal = set()
        for step in reversed(range(2 * self.network.shape.layers + 1)):
            used = [dimension for dimension in written[step] if needed[dimension]]
            causal |= {(step, dimension) for dimension in used}
            needed[[dimension for dimension in used if dimension not in erased[step]]] = False
            if step and used:
                needed |= self.network.sources(step, used)
        return tuple(
            replace(slot, causal=(slot.written, slot.dimension) in causal) for slot in self._slots
        )

    @property
    def is_guarded(self) -> bool:
        """Whether the weights notice for themselves when they cannot be right.

        Those of format versions 1 and 2 notice only some such cases.
        """
        return any(slot.guard for slot in self._slots)

    @property
    def tolerance(self) -> float:
        """How far a value may be from the interpreter's. It is 0 if the model is exact."""
        return self.output.tolerance

    @property
    def num_layers(self) -> int:
        return self.network.shape.layers

    @property
    def num_parameters(self) -> int:
        return self.network.parameters

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The name of each residual dimension. A reused one lists its values, split by " / ".

        In a dense or a fine-tuned model, no dimension is a value of the program.
        """
        width = self.network.shape.width
        if self.is_compiled and self.axes is None:
            return dimension_names(self._slots, width)
        return tuple(f"{'mixed' if self.is_compiled else 'unnamed'} {k}" for k in range(width))

    @property
    def locations(self) -> dict[str, Slot]:
        """Where each definition and symbol test lives, if it has a dimension of its own."""
        if not self.is_guided:
            self.require_compiled("known locations")
        return {row: slot for slot in self.slots for row in slot.rows}

    @property
    def weights(self) -> dict[str, Matrix]:
        """The weights, by their names in transformers."""
        return self.network.tensors()

    def observe(self, word: Any, observer: Observer) -> None:
        """Run the model, and give the observer each step's number and its (width, tokens) stream.

        A long word of a C-RASP model arrives in several pieces.
        """
        for _ in self.runtime.streams(self.token_ids(word), observer):
            pass

    def network_facts(self) -> dict[str, Any]:
        """Its size and its limits, as plain values that are ready for JSON."""
        return {
            "num_layers": self.num_layers,
            "num_parameters": self.num_parameters,
            "dimensions": list(self.dimensions),
            "target": self.target,
            "dense": self.axes is not None,
            "is_compiled": self.is_compiled,
            **({"trained": str(self.origin)} if self.origin else {}),
            "exact_lengths": self.limits.to_dict() if self.is_compiled else None,
        }

    def to_onnx(self) -> bytes:
        """The graph has a length limit of its own, which may be longer than transformers' is."""
        network, lengths = self.network, self.limits
        if lengths.runtime > lengths.float32:
            network = network.without(x for x in self._slots if x.guard and x.name == TOO_LONG)
        return network.to_onnx(self.vocabulary, lengths.runtime)

    def to_gguf(self) -> bytes:
        """A file for llama.cpp, which runs a causal Llama."""
        from crasp.models.exports import to_gguf

        return to_gguf(self)

    def save(
        self, folder: PathLike, *, onnx: bool = False, gguf: bool = False, force: bool = False
    ) -> None:
        """Write a Hugging Face checkpoint, with model.onnx and model.gguf on request.

        Without `force`, the folder must be new, empty or a compiled model that was not edited.
        """
        from crasp.models.checkpoint import save_model

        with Task("saving the model"):
            save_model(self, folder, onnx, gguf, force)

    def to_transformers(self, dtype: Any = "float32", attention: str = "sdpa") -> tuple[Any, Any]:
        """The stock model and its tokenizer. The model refuses input past its exact length."""
        from crasp.models.exports import to_transformers

        return to_transformers(self, dtype, attention)

    def to_transformer_lens(self, dtype: Any = "float32", device: Any = "cpu") -> Any:
        """A `TransformerBridge`, with the dimensions' names as `residual_labels`."""
        from crasp.models.exports import to_transformer_lens

        return to_transformer_lens(self, dtype, device)

    def _repr_html_(self) -> str:
        from crasp.display import notebook

        return notebook.model(self)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        parts = self.network, self.vocabulary, self._slots, self.limits, self.source
        return type(self), (*parts, self._circuit, self.is_compiled, self.origin)

    def __repr__(self) -> str:
        size = f"{self.num_layers} layers, {self.num_parameters:,} parameters"
        state = "" if self.is_compiled else ", no longer the compiled one"
        state = ", trained" if self.origin else state
        return f"<crasp.{type(self).__name__}: {size}{state}>"
