"""What the models of both languages have in common."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from crasp.base.arrays import Matrix
from crasp.base.files import PathLike
from crasp.network.limits import ExactLengths
from crasp.network.slots import Slot, dimension_names
from crasp.network.vocabulary import Vocabulary
from crasp.targets.olmo2.runtime import Observer
from crasp.targets.olmo2.weights import Network
from crasp.targets.olmo2.wiring import with_causal


class BaseModel:
    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        slots: tuple[Slot, ...],
        exact_lengths: ExactLengths,
        source: str,
    ) -> None:
        self.network, self.vocabulary, self.encoding = network, vocabulary, vocabulary.alphabet
        self._slots, self.exact_lengths, self.source = slots, exact_lengths, source

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """Every value that the residual stream holds."""
        return with_causal(self._slots, self.network)

    @property
    def is_guarded(self) -> bool:
        """Whether the weights notice for themselves when they cannot be right.

        Those of format versions 1 and 2 notice only some such cases.
        """
        return any(slot.guard for slot in self._slots)

    @property
    def num_layers(self) -> int:
        return self.network.shape.layers

    @property
    def num_parameters(self) -> int:
        return self.network.shape.parameters

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The name of each residual dimension. A reused one lists its values, split by " / "."""
        return dimension_names(self._slots, self.network.shape.width)

    @property
    def locations(self) -> dict[str, Slot]:
        """Where each definition and symbol test lives, if it has a dimension of its own."""
        return {row: slot for slot in self.slots for row in slot.rows}

    @property
    def weights(self) -> dict[str, Matrix]:
        """The weights, by their names in transformers."""
        return self.network.tensors()

    def observe(self, word: Any, observer: Observer) -> None:
        """Run the model, and give the observer each step's number and its (width, tokens) stream.

        A long word of a C-RASP model arrives in several pieces.
        """
        raise NotImplementedError

    def save(self, folder: PathLike, *, onnx: bool = False, force: bool = False) -> None:
        """Write a Hugging Face checkpoint.

        Without `force`, the folder must be new, empty or a crasp model that was not edited.
        """
        from crasp.models.checkpoint import save_model

        save_model(self, folder, onnx, force)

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

    def __repr__(self) -> str:
        size = f"{self.num_layers} layers, {self.num_parameters:,} parameters"
        return f"<crasp.{type(self).__name__}: {size}>"
