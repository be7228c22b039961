"""Comparing a RASP program's Llama with the interpreter, on words and on each table's entries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from crasp.base.errors import RaspError
from crasp.base.outputs import Value
from crasp.compiler.ordinary.frontend import Activations
from crasp.compiler.ordinary.readouts import Readouts
from crasp.compiler.ordinary.tables import Joint
from crasp.compiler.ordinary.values import Number, Sequential
from crasp.compiler.rasp.functions import outcome, same, shown
from crasp.models.rasp_model import RaspModel
from crasp.rasp import forms as f
from crasp.rasp.evaluation import evaluated_steps
from crasp.rasp.plan import Plan
from crasp.targets import Built
from crasp.targets.interface import Mismatch

_POSITIONS, _ENTRIES = 768, 4096
_INNER_TOLERANCE = 0.02  # of a number that is not the output, as a share of its largest size


def check_tables(joints: Sequence[Joint], built: Built, model: RaspModel) -> None:
    """Words reach few of a table's entries, so its MLP is also given them directly."""
    dimensions, generator = built.layout.dimensions, np.random.default_rng(0)
    for axes, codes, flags in joints:
        live = {code: k for code, flag in enumerate(flags) if (k := flag.features[0]) in dimensions}
        if not live:
            continue
        chosen = generator.permutation(codes.size)[:_ENTRIES]
        states = zip(axes, np.unravel_index(chosen, codes.shape), strict=True)
        inputs = np.column_stack(
            [np.array([dimensions.get(x.features[0], -1) for x in axis])[k] for axis, k in states]
        )
        there = (inputs >= 0).all(axis=1)
        first = next(iter(live.values()))
        stream = built.through_mlp(model.runtime, built.layout.steps[first], inputs[there])
        wanted = codes.ravel()[chosen[there]] == np.array(list(live))[:, None]
        if not (abs(stream[[dimensions[k] for k in live.values()]] - wanted) < 0.25).all():
            meaning = built.layout.design.features[first].variable.meaning
            raise Mismatch(f"the weights and the interpreter differ on the table of {meaning}")


def check_words(
    plan: Plan, values: Mapping[int, Sequential], readouts: Readouts, built: Built, model: RaspModel
) -> None:
    words = _some_words(plan, len(model.alphabet), model.max_length)
    activations = Activations(model, built, model.vocabulary.encode(words))
    codes = np.concatenate([[0, *word, 0] for word in words])
    with np.errstate(all="ignore"):
        found = [
            (index, readout.read(activations.stream, codes), _tolerance(value))
            for index, value in values.items()
            for readout in readouts.all_of(value)
        ]
    end = 0
    for word in words:
        start, end = end, end + len(word) + 2
        tokens = [model.alphabet[code] for code in word]
        expected, complete = evaluated_steps(plan, tokens)
        rows = [(k, row[start + 1 : end - 1], x) for k, row, x in found if k < len(expected)]
        output = None
        with suppress(RaspError):
            output = model.decode(activations.logits[:, start:end].T).toseq()
        if output is not None and complete:
            rows.append((len(expected) - 1, output, model.tolerance))
        for index, row, tolerance in rows:
            for position, pair in enumerate(zip(row, expected[index], strict=True)):
                if not _agree(*pair, tolerance):
                    raise Mismatch(
                        f"the weights and the interpreter differ on {plan.place(index)} at index "
                        f"{position} of {shown([tokens])}: {shown(pair)}"
                    )
        if complete != (output is not None):
            raise Mismatch(
                f"the weights and the interpreter differ on whether {shown([tokens])} has a value"
            )


def _some_words(plan: Plan, symbols: int, limit: int) -> list[list[int]]:
    """Each symbol, and random words of many lengths, some from only two symbols."""
    generator = np.random.default_rng(0)
    full = next((len(x.values) for x, _ in plan.steps if isinstance(x, f.Row)), limit)
    starts = range(0, min(symbols, _POSITIONS), limit)
    words = [[0], [symbols - 1] * limit, *([*range(k, min(k + limit, symbols))] for k in starts)]
    room, count = min(_POSITIONS, 40 * limit), 0
    while room > 0 or count < 4:
        lengths = full, full, generator.integers(min(limit, 12)) + 1, generator.integers(limit) + 1
        some = generator.permutation(symbols)[: 2 if count % 3 == 2 else symbols]
        words.append(generator.choice(some, lengths[count % 4]).tolist())
        room, count = room - len(words[-1]), count + 1
    return [*words, sorted(words[-1])]


def _tolerance(value: Sequential) -> float:
    return _INNER_TOLERANCE * value.magnitude if isinstance(value, Number) else 0


def _agree(ours: Value, theirs: Value, tolerance: float) -> bool:
    if same(ours, theirs):
        return True
    return bool(tolerance) and outcome(lambda: abs(ours - theirs) <= tolerance, ()) is True
