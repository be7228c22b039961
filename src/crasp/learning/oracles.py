"""A causal model as something to put words to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from crasp.base.alphabet import Alphabet
from crasp.base.alphabet_text import read_alphabet
from crasp.base.arrays import Array, Integers
from crasp.base.deadline import check_time
from crasp.base.errors import CraspError, ModelError
from crasp.base.outputs import ACCEPT, NextTokenOutput, VerdictOutput
from crasp.learning.examples import Answer, Row, token_sets
from crasp.learning.records import while_allowed
from crasp.models.base import BaseModel
from crasp.models.plain import LIKELY
from crasp.network.vocabulary import Vocabulary
from crasp.training.evaluation import StockModel, runtime_logits
from crasp.training.examples import Logits

Word = Sequence[str]
_TOKENS = 8192  # at a time


class Oracle:
    """It is asked about words over `symbols`, of up to `longest`."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        logits: Logits,
        longest: int | None,
        alphabet: Iterable[str] | None,
    ) -> None:
        own = vocabulary.alphabet
        self.symbols = own.symbols if alphabet is None else read_alphabet(alphabet, own.codes)
        if not self.symbols:
            raise CraspError("the model names no symbol; give an alphabet")
        self._ids = dict(zip(self.symbols, own.encode(self.symbols), strict=True))
        self._vocabulary, self._logits, self.longest = vocabulary, logits, longest
        self.generates, self.has_labels = (
            vocabulary.output.generates,
            bool(vocabulary.output.labels),
        )

    @classmethod
    def of(cls, model: BaseModel, alphabet: Iterable[str] | None) -> Oracle:
        return cls(model.vocabulary, runtime_logits(model), model.limits.runtime, alphabet)

    @classmethod
    def of_stock(cls, folder: str, alphabet: Iterable[str] | None) -> Oracle:
        """Its symbols are by default the tokens that are not in angle brackets."""
        model = StockModel(folder, None)
        plain = [x for x in sorted(model.ids, key=model.ids.__getitem__) if x[:1] + x[-1:] != "<>"]
        output = VerdictOutput() if ACCEPT in model.ids else NextTokenOutput()
        if alphabet is None and len(plain) > 100:
            raise CraspError(f"the model has {len(plain):,} tokens; give the alphabet to ask about")
        symbols = read_alphabet(plain if alphabet is None else alphabet, plain)
        vocabulary = Vocabulary(Alphabet(symbols, True), output)
        longest = model.positions and model.positions - 1
        return cls(vocabulary, model.logits_for(vocabulary), longest, None)

    def rows(self, words: Iterable[Word]) -> list[Row]:
        """Its answer at each prefix. A generator's word ends before a symbol that it rules out."""
        rows, waiting = [], sorted(words, key=len, reverse=True)
        while waiting:
            check_time()
            size = len(waiting[0]) + 1
            some, waiting = waiting[: _TOKENS // size + 1], waiting[_TOKENS // size + 1 :]
            ids = np.full((len(some), size), self._vocabulary.eos)
            for row, word in zip(ids, some, strict=True):
                row[: len(word) + 1] = [self._vocabulary.bos, *map(self._ids.__getitem__, word)]
            for word, answers in zip(some, self._answers(ids), strict=True):
                own = answers[: len(word) + 1].tolist()
                rows.append(while_allowed(word, own) if self.generates else Row(word, own))
        return rows

    def _answers(self, ids: Integers) -> Array:
        logits, vocabulary = self._logits(ids), self._vocabulary
        if np.isnan(logits[:, 0]).any():
            raise ModelError("the model's logits are not numbers")
        if not self.generates:
            labels = vocabulary.output.labels
            meanings: list[Answer] = [*labels, None] if labels else [True, False]
            top: Integers = logits[..., vocabulary.answers].argmax(axis=2)
            return np.array(meanings, object)[top]
        allowed = logits >= logits.max(axis=2, keepdims=True) + np.log(LIKELY)
        flags = allowed[..., [*self._ids.values(), vocabulary.eos]].reshape(ids.size, -1)
        return token_sets(flags, self.symbols).reshape(ids.shape)
