"""Ordinary training, on a model's answers alone."""

from __future__ import annotations

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from crasp.base.arrays import Array, Integers
from crasp.training.examples import Examples
from crasp.training.loop import Lesson
from crasp.training.network import Transformer
from crasp.training.readouts import TOLERANCE, Numbers, Readout, Sets

_LOUD = 4.0  # the logit of `<bottom>` and `<one>`
_AT_ENDS = 0.15  # of the offsets, so many more are at each end of their range


class AnswerLesson(Lesson):
    """With learned positions, a word starts at a random one, so that all of them are trained."""

    memory = 0.9

    def __init__(
        self,
        transformer: Transformer,
        examples: Examples,
        validation: Examples,
        batch: int,
        seed: int,
    ) -> None:
        self.weights, self.transformer = transformer.weights, transformer
        self._examples, self._validation, self._size, self._seed = examples, validation, batch, seed
        self._epoch = 0, self._batches(0)

    def _batches(self, epoch: int) -> list[Integers]:
        """A causal model sees every length in a word's prefixes, so like lengths can share a batch.

        That saves padding. Any other model would swing from one length to the next.
        """
        generator = np.random.default_rng([self._seed, 1, epoch])
        order = generator.permutation(len(self._examples.cases))
        if not self.transformer.causal:
            return np.array_split(order, -(-len(order) // self._size))
        groups = self._examples.groups(order, lambda _: self._size)
        return [groups[k] for k in generator.permutation(len(groups))]

    def loss(self, step: int) -> Tensor:
        epoch, number = divmod(step, len(self._epoch[1]))
        if epoch != self._epoch[0]:
            self._epoch = epoch, self._batches(epoch)
        ids, judged, wanted = self._examples.batch(chosen := self._epoch[1][number])
        sizes = self._examples.sizes[chosen]
        logits = self.transformer(ids, sizes, self._offsets(ids, step)).flatten(0, 1)
        logits = logits.index_select(0, self.transformer.tensor(np.flatnonzero(judged)))
        return answer_loss(self.transformer, self._examples.readout, logits, wanted)

    def _offsets(self, ids: Integers, step: int) -> Integers | None:
        if "positions" not in self.weights:
            return None
        generator = np.random.default_rng([self._seed, 2, step])
        shares = generator.uniform(-_AT_ENDS, 1 + _AT_ENDS, len(ids)).clip(0, 1)
        return np.array(np.rint((len(self.weights["positions"]) - ids.shape[1]) * shares), np.int64)

    def validate(self) -> float:
        return self._validation.mistakes(self.transformer.logits).accuracy


def answer_loss(
    transformer: Transformer, readout: Readout, logits: Tensor, wanted: Array
) -> Tensor:
    """It is least for logits that mean what a compiled model's do, and is then 0."""
    if isinstance(readout, Sets):
        shares = np.zeros(logits.shape, np.float32)
        shares[:, readout.ids] = wanted / wanted.sum(axis=1, keepdims=True)
        entropy = float(np.log(wanted.sum(axis=1)).mean())
        return F.cross_entropy(logits, transformer.tensor(shares)) - entropy
    if isinstance(readout, Numbers):
        vocabulary = readout.vocabulary
        level = _LOUD / max(vocabulary.output.tolerance / TOLERANCE, 1)
        goal = np.full(logits.shape, -_LOUD, np.float32)
        goal[:, vocabulary.answers] = level * np.stack([wanted, *np.ones((2, len(wanted)))], 1)
        errors = (logits - transformer.tensor(np.nan_to_num(goal))).square()
        top, bottom = (logits[:, token] for token in vocabulary.answers[:2])
        known, values = (transformer.tensor(x) for x in (~np.isnan(wanted), np.nan_to_num(wanted)))
        missed = (top - bottom.detach() * values) * (
            TOLERANCE / level / vocabulary.output.tolerance
        )
        return ((errors.mean(1) + 4 * missed.abs()) * known).mean()
    return F.cross_entropy(logits, transformer.tensor(wanted), ignore_index=-1)
