"""A RASP program from a model whose attention looks both ways."""

from __future__ import annotations

import time
from random import Random
from typing import Any

from crasp.base.errors import NotLearned
from crasp.learning.description import TESTED, Agreement, Description
from crasp.models.rasp_model import RaspModel
from crasp.rasp.learning import learner as rasp_learner


def rasp_description(
    model: RaspModel, spans: list[range], deadline: float, noise: float, random: Random
) -> Description:
    """The model's own errors cannot be fitted, so each attempt has a few words of its own."""

    def asked(span: range, count: int) -> list[tuple[Any, Any]]:
        sizes = (max(random.choice(span), 1) for _ in range(count))
        words = [random.choices(model.alphabet, k=size) for size in sizes]
        return list(zip(words, model.answers(words), strict=True))

    def agreement(program: rasp_learner.Learned, span: range) -> Agreement:
        pairs = sorted(asked(span, TESTED), key=lambda pair: len(pair[0]))
        errors = [
            sum(not _is_close(x, y, model.tolerance) for x, y in zip(own, values, strict=True))
            for own, (_, values) in zip(program.answers([x for x, _ in pairs]), pairs, strict=True)
        ]
        word = next((x for (x, _), wrong in zip(pairs, errors, strict=True) if wrong), None)
        shares = errors.count(0) / len(pairs), 1 - sum(errors) / sum(len(x) for x, _ in pairs)
        text = word and model.encoding.join(map(str, word))
        return Agreement(span[0], span[-1], len(pairs), *shares, text)

    attempts = []
    for count in (1000, 150, 80, 80, 40, 40):
        share = time.monotonic() + (deadline - time.monotonic()) / 3
        try:
            program = rasp_learner.fitted(
                asked(spans[0], count), str, share, random.getrandbits(32)
            )
        except NotLearned as failure:
            program = failure.best
        attempts.append((agreement(program, spans[0]).position_share, program))
        if attempts[-1][0] >= 1 - noise:
            break
    text = max(attempts, key=lambda attempt: attempt[0])[1].source.partition("\n")[2]
    program = rasp_learner.Learned(f"# Learned from a model's answers.\n{text}")
    return Description(program, tuple(agreement(program, span) for span in spans))


def _is_close(first: Any, second: Any, tolerance: float) -> bool:
    are_numbers = tolerance and not (isinstance(first, str) or isinstance(second, str))
    return bool(abs(first - second) <= tolerance if are_numbers else first == second)
