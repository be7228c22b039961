"""`Model`, a compiled program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from crasp.alphabet import Codes, Word
from crasp.errors import ModelError, WordError
from crasp.program import Program, parse
from crasp.text import PathLike
from crasp.transformer.limits import ExactLengths
from crasp.transformer.olmo import Matrix, Network
from crasp.transformer.residual import Slot, dimension_names
from crasp.transformer.runtime import Runtime, Tokens
from crasp.transformer.vocabulary import ACCEPT, REJECT, Vocabulary


class Model:
    """A transformer. Get one from `compile` or `load_model`.

    Its verdicts are computed from the weights alone.
    """

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        slots: tuple[Slot, ...],
        exact_lengths: ExactLengths,
        source: str,
    ) -> None:
        self.network, self.vocabulary = network, vocabulary
        self.slots, self.exact_lengths, self.source = slots, exact_lengths, source

    @property
    def alphabet(self) -> tuple[str, ...]:
        return self.vocabulary.alphabet.symbols

    @property
    def num_layers(self) -> int:
        return self.network.shape.layers

    @property
    def num_parameters(self) -> int:
        return self.network.shape.parameters

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The name of each residual dimension. A reused one lists its values, split by " / "."""
        return dimension_names(self.slots, self.network.shape.width)

    @property
    def weights(self) -> dict[str, Matrix]:
        """The weights, by their names in transformers."""
        return self.network.tensors()

    @cached_property
    def program(self) -> Program:
        """The program that the model was compiled from."""
        return parse(self.source, "the model's program")

    def accepts(self, word: Word) -> bool:
        """The verdict on a word."""
        return bool(self.verdicts([self.vocabulary.alphabet.encode(word)])[-1])

    def accepts_all(self, words: Iterable[Word]) -> NDArray[np.bool_]:
        """The verdict on each word."""
        encoded = list(self.vocabulary.alphabet.encode_all(words))
        ends = np.cumsum([len(codes) + 1 for codes in encoded], dtype=np.intp)
        return self.verdicts(encoded)[ends - 1]

    def run(self, word: Word) -> NDArray[np.bool_]:
        """The verdict on each non-empty prefix."""
        return self.verdicts([self.vocabulary.alphabet.encode(word)])[1:]

    def verdicts(self, words: Sequence[Codes]) -> NDArray[np.bool_]:
        """The verdict at BOS and at each symbol of each encoded word, end to end."""
        verdicts = [np.zeros(0, dtype=bool)]
        with np.errstate(all="ignore"):  # Damaged weights are reported below.
            for stream in self._runtime.streams(self._tokens(words)):
                logits = self._runtime.logits(stream, self._outputs)
                accept, reject, rest = logits[0], logits[1], logits[2:].max(axis=0)
                if not ((np.maximum(accept, reject) > rest) & (accept != reject)).all():
                    raise ModelError(
                        f"the weights make neither {ACCEPT} nor {REJECT} the top logit"
                    )
                verdicts.append(accept > reject)
        return np.concatenate(verdicts)

    def save(self, folder: PathLike) -> None:
        """Write a Hugging Face checkpoint. The folder must be new, empty or a crasp model."""
        from crasp.transformer.checkpoint import save_model

        save_model(self, folder)

    def _tokens(self, words: Sequence[Codes]) -> Tokens:
        longest, limit = max(map(len, words), default=0), self.exact_lengths.runtime
        if longest > limit:
            raise WordError(f"a word has {longest:,} symbols, and this model is exact to {limit:,}")
        bos = self.vocabulary.bos
        if bos < 256:
            return np.frombuffer(bytes([bos]).join([b"", *map(bytes, words)]), np.uint8)
        return np.fromiter(chain.from_iterable(chain([bos], codes) for codes in words), np.int32)

    @cached_property
    def _runtime(self) -> Runtime:
        return Runtime(self.network, self.vocabulary.bos)

    @cached_property
    def _outputs(self) -> NDArray[np.intp]:
        """The two verdicts, then the tokens that could beat them, with one zero logit for all."""
        verdicts = [self.vocabulary.ids[ACCEPT], self.vocabulary.ids[REJECT]]
        others = np.delete(np.arange(len(self.vocabulary.tokens)), verdicts)
        active = self.network.unembedding[others].any(axis=1)
        return np.concatenate([verdicts, others[active], others[~active][:1]])

    def __repr__(self) -> str:
        return f"<crasp.Model: {self.num_layers} layers, {self.num_parameters:,} parameters>"
