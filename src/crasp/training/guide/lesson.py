"""Training on a program's values, on its interchanges, and on resampling what is outside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crasp.base.arrays import Array, Flags, Integers
from crasp.targets.attention import slices
from crasp.training.examples import PAD, Encoder
from crasp.training.guide.alignment import Alignment
from crasp.training.guide.codes import compared, unit
from crasp.training.guide.layout import MARKS, Layout
from crasp.training.guide.pairs import Pairs
from crasp.training.lessons import answer_loss
from crasp.training.loop import Lesson
from crasp.training.network import Observer, Transformer

_KEPT = 0.1  # at each step, of a weight that is on no edge of the circuit
_AT_A_TIME = 400  # pairs that are measured


class Course(NamedTuple):
    """What a guided model is to learn. Each list has an entry for each variable, or each head."""

    alignment: Alignment
    layout: Layout
    encoder: Encoder
    measured: list[bool]  # whether it is a number, and not a category
    counting: list[bool]  # whether a head keeps a share for BOS, from which a count can be read
    answers: Array  # the target for each code of the output, and last for the empty word
    longest: int


class Outcome(NamedTuple):
    """For each pair, a number of positions."""

    judged: Integers
    wrong: Integers  # in the word that takes from the source
    misread: Integers  # (variables, pairs), in the source


class GuidedLesson(Lesson):
    period, memory = 100, 0.98

    def __init__(
        self,
        transformer: Transformer,
        codes: Sequence[Array],
        course: Course,
        training: Pairs,
        validation: Pairs,
        batch: int,
        seed: int,
    ) -> None:
        self.transformer, self.course, self._seed = transformer, course, seed
        self._training, self._validation, self._batch = training, validation, batch
        self._outside = course.layout.outside
        self._codes = [transformer.tensor(x) for x in codes]
        learned = (k for k, is_measured in enumerate(course.measured) if not is_measured)
        self.weights = transformer.weights | {
            f"code {k}": self._codes[k].requires_grad_() for k in learned
        }
        needed = course.layout.needed(bool(transformer.frequencies))
        self._kept = [
            transformer.tensor(np.where(needed[x], 1, _KEPT)) for x in transformer.weights
        ]
        vocabulary = course.encoder.vocabulary
        marks = np.tile([1.0, 0, 0], (len(vocabulary.tokens), 1))
        marks[[vocabulary.bos, vocabulary.eos]] = np.eye(MARKS)[1:]
        self._marks = transformer.tensor(marks)
        with torch.no_grad():
            for name, weight in transformer.weights.items():
                weight *= transformer.tensor(needed[name])
        self.after_step()

    @property
    def codes(self) -> list[Tensor]:
        return list(map(unit, self._codes))

    @torch.no_grad()
    def after_step(self) -> None:
        weights = self.transformer.weights
        for (name, weight), kept in zip(weights.items(), self._kept, strict=True):
            weight *= kept
            if name.endswith(("out", "down")):
                weight[-1] = 0
            else:
                weight[:, -1] = 0
        weights["embedding"][:, :MARKS] = self._marks

    def loss(self, step: int) -> Tensor:
        generator = np.random.default_rng([self._seed, 1, step])
        chosen = generator.integers(len(self._training.sizes), size=-(-self._batch // 2))
        pairs = self._training.take(chosen)
        run = _Run(self, pairs, self._some_outside(len(pairs.swapped), generator), teaching=True)
        logits, wanted, _ = run.answers()
        return sum(
            run.losses, answer_loss(self.transformer, self.course.encoder.readout, logits, wanted)
        )

    def _some_outside(self, pairs: int, generator: np.random.Generator) -> Flags:
        """From none of those parts to all."""
        shares = generator.random((pairs, 1, 1))
        return np.asarray(
            self._outside & (generator.random((pairs, *self._outside.shape)) < shares)
        )

    def validate(self) -> float:
        generator = np.random.default_rng([self._seed, 2])
        resampled = self._some_outside(len(self._validation.sizes), generator)
        return float((self.outcome(self._validation, resampled).wrong == 0).mean())

    @torch.no_grad()
    def outcome(self, pairs: Pairs, resampled: Flags | None = None) -> Outcome:
        """`resampled` says for each pair which parts are taken from the source too."""
        parts = []
        for part in slices(len(pairs.sizes), _AT_A_TIME):
            run = _Run(
                self, pairs.take(part), None if resampled is None else resampled[part], False
            )
            logits, wanted, judged = run.answers()
            wrong = np.zeros_like(judged)
            wrong[judged] = self.course.encoder.readout.wrong(logits.cpu().numpy(), wanted)
            misread = torch.stack([run.misread[k] for k in sorted(run.misread)]).cpu().numpy()
            sources, takers = slice(len(judged) // 2), slice(len(judged) // 2, None)
            parts.append(
                [
                    x.sum(axis=-1)
                    for x in (judged[takers], wrong[takers], (misread & judged)[:, sources])
                ]
            )
        return Outcome(*(np.concatenate(x, axis=-1) for x in zip(*parts, strict=True)))

    def turned(self, axes: Array) -> Transformer:
        """The same model in another basis, whose last direction it does not use."""
        arrays = self.transformer.arrays()
        writes = ("out", "down")
        turned = {k: axes @ x if k.endswith(writes) else x @ axes.T for k, x in arrays.items()}
        return replace(self.transformer, centred=not self.transformer.frequencies).holding(turned)


class _Run(Observer):
    """One forward pass, in which the second half of the words takes activations from the first.

    While `teaching`, a value that is misread is put right, so that later layers can learn already.
    """

    def __init__(
        self, lesson: GuidedLesson, pairs: Pairs, resampled: Flags | None, teaching: bool
    ) -> None:
        self._lesson, self._pairs, self._resampled, self._teaching = (
            lesson,
            pairs,
            resampled,
            teaching,
        )
        self._tensor, self._course = lesson.transformer.tensor, lesson.course
        self._size, _, self._length = pairs.words.shape
        self._codes = lesson.codes
        self.losses: list[Tensor] = []
        self.misread: dict[int, Tensor] = {}

    def answers(self) -> tuple[Tensor, Array, Flags]:
        """The logits and the targets at each token that has an answer, and which those are."""
        encoder, pairs = self._course.encoder, self._pairs
        ids = encoder.ids(_stacked(pairs.words))
        logits = self._lesson.transformer(ids, np.tile(pairs.sizes, 2), observer=self)
        outputs = self._padded(pairs.outputs, ids.shape[1])
        judged = outputs != PAD
        judged[:, 0] = encoder.vocabulary.output.causal
        logits = logits.flatten(0, 1).index_select(0, self._tensor(np.flatnonzero(judged)))
        return logits, self._course.answers[outputs[judged]], judged

    def _padded(self, codes: Integers, tokens: int) -> Integers:
        """With a place for BOS and any EOS. `PAD` is also the last row of a table."""
        padded = np.full((2 * self._size, tokens), PAD)
        padded[:, 1 : self._length + 1] = _stacked(codes)
        return padded

    def scores(self, layer: int, logarithms: Tensor) -> None:
        course, symbols = self._course, slice(1, self._length + 1)
        for number, variable in enumerate(course.alignment.gathered if self._teaching else ()):
            if variable.layer == layer:
                masks = _stacked(self._pairs.targets[:, :, number])[..., None]
                chosen = masks >> np.arange(self._length, dtype=np.uint64) & 1 > 0
                to_bos = np.where(course.counting[number], course.longest, ~chosen.any(axis=2))
                shares = np.concatenate([to_bos[..., None], chosen], axis=2, dtype=np.float32)
                is_symbol = _stacked(self._pairs.words)[..., None] != PAD
                shares *= is_symbol / shares.sum(axis=2, keepdims=True) / is_symbol.sum()
                own = logarithms[:, course.layout.heads[variable], symbols, : self._length + 1]
                self.losses.append(-(own * self._tensor(shares)).sum())

    def heads(self, layer: int, mixed: Tensor) -> Tensor:
        if self._resampled is None:
            return mixed
        return self._taken(mixed, self._resampled[:, layer, :-1, None, None])

    def neurons(self, layer: int, active: Tensor) -> Tensor:
        if self._resampled is None:
            return active
        return self._taken(active, self._resampled[:, layer, -1, None, None])

    def _taken(self, values: Tensor, where: Flags) -> Tensor:
        if not where.any():
            return values
        sources, takers = values.chunk(2)
        return torch.cat([sources, torch.where(self._tensor(where), sources, takers)])

    def stream(self, layer: int, stream: Tensor) -> Tensor:
        course = self._course
        swaps = np.zeros((self._size, 1, stream.shape[2]), bool)
        own = [(k, x) for k, x in enumerate(course.alignment.variables) if x.layer == layer]
        ends = [
            end
            for _, x in own
            for end in (course.layout.dimensions[x].start, course.layout.dimensions[x].stop)
        ]
        pieces = list(torch.split(stream, np.diff([0, *ends, stream.shape[2]]).tolist(), 2))
        for place, (number, variable) in enumerate(own):
            found, codes = pieces[2 * place + 1], self._codes[number]
            wanted = self._padded(self._pairs.codes[:, :, number], stream.shape[1]) % len(codes)
            loss, misread, goal = compared(
                found, codes, self._tensor(wanted), course.measured[number]
            )
            self.losses.append(loss)
            self.misread[number] = misread
            if self._teaching:
                pieces[2 * place + 1] = torch.where(misread[..., None], goal, found)
            dimensions = course.layout.dimensions[variable]
            swaps[self._pairs.swapped == number, :, dimensions.start : dimensions.stop] = True
        return self._taken(torch.cat(pieces, 2), swaps)


def _stacked(both: Array) -> Array:
    """The sources' rows, and then those of the words that take from them."""
    return np.concatenate([both[:, 0], both[:, 1]])
