"""Testing a model on a problem: its accuracy by length, and a short word on which it is wrong."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from crasp.base.arrays import Flags, Integers
from crasp.base.progress import Task
from crasp.training.examples import Encoder, Examples, Logits, Mistakes
from crasp.training.problems import Case
from crasp.training.seen import Seen

_ALL_WORDS = 4096  # up to which every word of a length is tried
_ROUNDS, _TRIED = 40, 20_000  # of shortening a wrong word, and symbols in each

Figures = dict[str, Any]


def scored(
    encoder: Encoder,
    logits: Logits,
    tests: Mapping[range, Sequence[Case]],
    trained: Seen | None = None,
) -> Figures:
    """`trained` has the words that the model was trained on, if those are known."""
    ranges, by_length, wrong = [], dict[int, list[int]](), []
    with Task("testing", sum(map(len, tests.values()))) as task:

        def done(count: int) -> None:
            task.done += count

        for span, cases in tests.items():
            examples = Examples(encoder, cases)
            mistakes = examples.mistakes(logits, done)
            unseen = None if trained is None else np.array([x.word not in trained for x in cases])
            ranges.append(_range(span, examples, mistakes, unseen))
            wrong += _wrong(encoder, cases, mistakes)
            for case, count in zip(cases, mistakes.counts.tolist(), strict=True):
                by_length.setdefault(case.length, []).append(count == 0)
    with Task("looking for a short wrong word"):
        shortest = _shortest(encoder, logits, wrong, max(span[-1] for span in tests))
    return {
        "ranges": ranges,
        "by_length": [
            {"length": length, "words": len(right), "accuracy": sum(right) / len(right)}
            for length, right in sorted(by_length.items())
        ],
        "shortest_wrong": shortest and _described(encoder, logits, shortest),
    }


def _range(span: range, examples: Examples, mistakes: Mistakes, unseen: Flags | None) -> Figures:
    figures = {
        "least": span[0],
        "greatest": span[-1],
        "words": len(examples.cases),
        "accuracy": mistakes.accuracy,
        "position_accuracy": float(1 - mistakes.counts.sum() / max(examples.counts.sum(), 1)),
        "last_accuracy": float(1 - mistakes.at_end.mean()),
    }
    if unseen is None:
        return figures
    accuracy = float((mistakes.counts[unseen] == 0).mean()) if unseen.any() else None
    return {**figures, "unseen_words": int(unseen.sum()), "unseen_accuracy": accuracy}


def _wrong(encoder: Encoder, cases: Sequence[Case], mistakes: Mistakes) -> list[Case]:
    """The shortest, if there is any. For a causal model it ends at its first mistake."""
    found = [(cases[k], int(mistakes.firsts[k])) for k in np.flatnonzero(mistakes.counts).tolist()]
    if encoder.vocabulary.output.causal:
        cut = (x._replace(word=x.word[:k], answers=x.answers[: k + 1 - x.first]) for x, k in found)
        return sorted(cut, key=_order)[:1]
    return sorted((case for case, _ in found), key=_order)[:1]


def _order(case: Case) -> int:
    return len(case.word)


def _shortest(encoder: Encoder, logits: Logits, wrong: list[Case], longest: int) -> Case | None:
    """Every short word is tried, and then parts are cut out of the shortest that is wrong."""

    def among(words: list[Integers]) -> list[Case]:
        cases = encoder.problem.cases(words) if words else []
        return _wrong(encoder, cases, Examples(encoder, cases).mistakes(logits)) if cases else []

    if encoder.problem.objective == "answers":  # Not every word is a prompt.
        return min(wrong, key=_order, default=None)
    size = len(encoder.problem.words.symbols)
    lengths = [k for k in range(1, min(longest, 64) + 1) if size**k <= _ALL_WORDS]
    lengths = lengths[-1:] if encoder.vocabulary.output.causal else lengths
    every = [np.array(word) for k in lengths for word in product(range(size), repeat=k)]
    best = min(wrong + among(every), key=_order, default=None)
    generator = np.random.default_rng(0)
    for _ in range(_ROUNDS):
        if best is None or len(best.word) <= max(lengths, default=0) + 1:
            break
        best = min([best, *among(list(_shorter(best.word, generator)))], key=_order)
    return best


def _shorter(word: Integers, generator: np.random.Generator) -> Iterator[Integers]:
    """Without a stretch, or without a few symbols from anywhere."""
    for number in range(min(_TRIED // len(word), 100) + 1):
        size = int(len(word) ** generator.random())
        start = int(generator.integers(len(word) - size + 1))
        anywhere = generator.choice(len(word), size, replace=False)
        yield np.delete(word, anywhere if number % 2 else np.arange(start, start + size))


def _described(encoder: Encoder, logits: Logits, case: Case) -> Figures:
    examples = Examples(encoder, [case])
    ids, judged, wanted = examples.batch(np.zeros(1, np.int64))
    found = logits(ids)[judged]
    # Rounding may differ from a batch's, and so there may be no mistake now. It was the last.
    wrong = np.flatnonzero(encoder.readout.wrong(found, wanted))
    place = int(wrong[0]) if len(wrong) else len(found) - 1
    return {
        "word": encoder.problem.words.texts([case.word])[0],
        "length": len(case.word),
        "position": place + case.first,
        "expected": encoder.readout.text(case.answers[place]),
        "given": encoder.readout.given(found[place]),
    }
