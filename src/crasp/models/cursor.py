"""Reading a C-RASP model's outputs from its logits, a piece of the input at a time."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from crasp.base.alphabet import Word
from crasp.base.arrays import Array, Flags, Matrix
from crasp.base.errors import ModelError, WordError
from crasp.base.outputs import ACCEPT, ERROR, REJECT
from crasp.base.progress import Task
from crasp.network.runtime import Memory, Observer, Runtime
from crasp.network.vocabulary import Vocabulary

_LOGITS = 1 << 22  # at a time
_MANY = 1000  # tokens, which may take long enough to show progress


@dataclass
class ModelCursor:
    """A model's state after some tokens. `outputs` are those of the last position."""

    promise: ClassVar[str] = "is exact to"
    # A generator's tokens, as shares of the likeliest one's chance
    least_allowed: ClassVar[float] = 1
    most_banned: ClassVar[float] = 0

    vocabulary: Vocabulary
    runtime: Runtime
    unembedding: Matrix  # from `output_rows`
    max_length: int
    memory: Memory = field(default_factory=Memory)
    outputs: list[bool] = field(default_factory=list)
    strayed: bool = False  # whether the word has a symbol that its generator did not allow
    shared: int = 0  # rows of a generator's answers, if equal ones were merged. It has no verdict.

    @property
    def length(self) -> int:
        return self.memory.continued - 1

    def copy(self) -> Self:
        return replace(self, memory=self.memory.copy())

    def advance(self, word: Word) -> None:
        codes = self.vocabulary.alphabet.encode(word)
        self.check_length(self.length + len(codes), self.max_length)
        self.read(self.vocabulary.encode([codes])[1:])

    @classmethod
    def check_length(cls, length: int, limit: int) -> None:
        if length > limit:
            raise WordError(
                f"a word has {length:,} symbols, and this model {cls.promise} {limit:,}"
            )

    def read(self, ids: Array, observe: Observer | None = None, rows: int | None = None) -> Flags:
        """The outputs, or so many of the first, as rows, at each of these tokens."""
        pieces, done, output = [], 0, self.vocabulary.output
        size = max(_LOGITS // len(self.unembedding), 1)
        task = Task("running the model", len(ids))
        # Damaged weights are reported below.
        with np.errstate(all="ignore"), task if len(ids) > _MANY else nullcontext():
            for stream in self.runtime.streams(ids, observe, self.memory):
                for start in range(0, stream.shape[1], size):
                    logits = self.runtime.logits(stream[:, start : start + size], self.unembedding)
                    if output.generates:
                        found = self._generated(ids[done : done + logits.shape[1]], logits)
                    else:
                        found = self._labels(logits) if output.labels else self._verdicts(logits)
                    self.outputs, done = found[:, -1].tolist(), done + logits.shape[1]
                    pieces.append(found[:rows].copy())
                task.done = done
        return np.hstack(pieces or [np.empty((1 + len(output.labels), 0), bool)])

    def _generated(self, ids: Array, logits: Matrix) -> Flags:
        """A generator accepts where it may end, if it allowed each symbol so far."""
        likely = self._likely(np.exp(logits - logits.max(axis=0)))
        if self.shared:
            return likely[: self.shared]
        symbols, places = self.vocabulary.unknown, np.arange(len(ids))
        allowed = likely[: symbols + 1]
        before = np.column_stack([self.outputs[1:] or allowed[:, 0], allowed[:, :-1]])
        strays = ~before[np.minimum(ids, symbols), places] | (ids >= symbols)
        # The latest BOS or stray symbol decides. With neither, the earlier tokens do.
        latest = np.maximum.accumulate(np.where(strays, places, -1))
        strayed = np.where(latest < 0, self.strayed, ids[latest] != self.vocabulary.bos)
        self.strayed = bool(strayed[-1])
        return np.vstack([~strayed & allowed[-1], allowed])

    def _likely(self, shares: Matrix) -> Flags:
        likely, banned = shares >= self.least_allowed, shares <= self.most_banned
        answers = self.shared or self.vocabulary.unknown + 1
        if not (likely | banned).all() or likely[answers + 1 :].any():
            raise ModelError("the weights do not give a uniform distribution over symbols")
        return likely

    def _labels(self, logits: Matrix) -> Flags:
        """Whether there is a label, and then which."""
        answers = logits[: len(self.vocabulary.output.labels) + 1]
        self._check_top(answers, logits[len(answers) :])
        top = np.arange(len(answers))[:, None] == answers.argmax(axis=0)
        return np.vstack([~top[-1], top[:-1]])

    def _check_top(self, answers: Matrix, others: Matrix) -> None:
        best = answers.max(axis=0)
        if not ((best > others.max(axis=0)) & ((answers == best).sum(axis=0) == 1)).all():
            what = (
                "no one label"
                if self.vocabulary.output.labels
                else f"neither {ACCEPT} nor {REJECT}"
            )
            raise ModelError(f"the weights make {what} the top logit")

    def _verdicts(self, logits: Matrix) -> Flags:
        self._check_top(logits[:2], logits[2:])
        return np.greater(logits[:1], logits[1:2])


class ModerateCursor(ModelCursor):
    """For logits of an ordinary size, whose distribution is only close to uniform."""

    least_allowed, most_banned = 0.5, 1e-5


def output_rows(unembedding: Matrix, vocabulary: Vocabulary) -> Matrix:
    """The rows for the answers and `<error>`, then the distinct rows of all the other tokens."""
    outputs = [*vocabulary.answers, vocabulary.ids[ERROR]]
    others = {row.tobytes(): row for row in np.delete(unembedding, outputs, axis=0)}
    return np.vstack([unembedding[outputs], *others.values()])
