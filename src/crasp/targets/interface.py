"""What a target architecture provides. Only it and training know a matrix by name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, Self

from crasp.base.arrays import Flags, Matrix, Reals
from crasp.network.runtime import Runtime
from crasp.network.slots import Slot
from crasp.network.vocabulary import Vocabulary


class Mismatch(Exception):
    """A step of the compiler's check finds that the model is not what it should be."""


class Shape(NamedTuple):
    vocabulary: int
    width: int
    layers: int
    heads: int
    head: int
    neurons: int

    @property
    def inner(self) -> int:
        return self.heads * self.head


class Network(ABC):
    """The weights of a model in one architecture, which stock transformers can load."""

    name: ClassVar[str]
    caveat: ClassVar[str]  # for the model card: where it does not run
    is_ordinary: ClassVar[bool]  # whether its weights rely on no rounding, and so can be rescaled
    shape: Shape
    causal: bool
    unembedding: Matrix
    axes: Matrix | None  # if the program is hidden: a column for each of its dimensions

    @property
    @abstractmethod
    def parameters(self) -> int: ...

    @property
    @abstractmethod
    def frequencies(self) -> tuple[float, ...]:
        """The angle per position of each rotary pair."""

    @classmethod
    @abstractmethod
    def restore(cls, config: Mapping[str, Any], tensors: Mapping[str, Matrix]) -> Self:
        """The inverse of `config` and `tensors`. Raises ValueError if they do not fit together."""

    @abstractmethod
    def config(self, max_tokens: int) -> dict[str, Any]:
        """The contents of config.json."""

    @abstractmethod
    def tensors(self) -> dict[str, Matrix]:
        """The weights, by their names in transformers."""

    @abstractmethod
    def runtime(self, vocabulary: Vocabulary) -> Runtime:
        """The forward pass in NumPy."""

    @abstractmethod
    def to_onnx(self, vocabulary: Vocabulary, max_length: int) -> bytes:
        """The forward pass as an ONNX file, which refuses a longer word."""

    @abstractmethod
    def to_gguf(self, vocabulary: Vocabulary, max_tokens: int) -> bytes:
        """The file that llama.cpp loads. Raises ModelError if it would not be right there."""

    @abstractmethod
    def attention_patterns(self, layer: int, stream: Matrix) -> Iterator[tuple[int, Reals]]:
        """Each head that carries a value, with its weights as (queries, keys)."""

    @abstractmethod
    def sources(self, step: int, dimensions: list[int]) -> Flags:
        """Which of the program's dimensions a step reads in order to write these."""

    @abstractmethod
    def writing_heads(self, layer: int, dimensions: list[int]) -> list[int]:
        """The heads of a layer that write to these of the program's dimensions."""

    @abstractmethod
    def without(self, slots: Iterable[Slot]) -> Self:
        """The network in which these slots stay 0."""
