"""A guided run, from the program to a model whose circuit has been measured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from crasp.base.arrays import Flags
from crasp.base.errors import CraspError
from crasp.base.outputs import value_text
from crasp.base.progress import Task
from crasp.datasets.sequences import SequenceWords
from crasp.models.origin import LearnedSlot
from crasp.network.graph import CircuitGraph, head_name, mlp_name
from crasp.targets.interface import Network
from crasp.training.examples import Encoder
from crasp.training.guide.alignment import Alignment
from crasp.training.guide.codes import first_codes
from crasp.training.guide.digits import in_digits
from crasp.training.guide.layout import Layout, dimensions_for
from crasp.training.guide.lesson import Course, GuidedLesson, Outcome
from crasp.training.guide.pairs import Interchanges, Pairs, split
from crasp.training.network import Transformer
from crasp.training.options import Options, check_shape
from crasp.training.problems import MAX_TOKENS, Case, Problem, ordered
from crasp.training.readouts import Numbers, are_measurements
from crasp.training.seen import Seen

_VALIDATION = 1500  # pairs
_CATEGORIES = 256  # values, up to which a variable has a code for each


class Guide:
    """It splits the `cases` three ways. The model also gets tokens and positions for `tests`."""

    def __init__(
        self,
        problem: Problem,
        alignment: Alignment,
        options: Options,
        cases: Sequence[Case],
        tests: Sequence[Case],
        device: torch.device,
    ) -> None:
        if isinstance(words := problem.words, SequenceWords):
            inputs = words.inputs([case.word for case in cases])
            alignment = Alignment(in_digits(alignment.root, inputs), causal=False)
        self._alignment, variables = alignment, alignment.variables
        self._generator = generator = np.random.default_rng([options.seed, 0])
        tokens = words.tokens if isinstance(words, SequenceWords) else words.symbols
        program = Interchanges(alignment, tokens)
        trained, validated, tested = split(
            (x.word for x in cases), len(tokens), not problem.is_rasp
        )
        self.trained = Seen(trained, not problem.is_rasp)
        numbers = [k for k, x in enumerate(variables) if not x.is_helper]
        training = program.pairs(
            trained,
            np.resize(numbers, len(trained) * min(len(variables), 12) // 4 + 1).tolist(),
            generator,
        )
        validation = program.pairs(validated, np.resize(numbers, _VALIDATION).tolist(), generator)
        self._tests = {
            k: program.pairs(tested, [k] * options.test_count, generator) for k in numbers
        }
        self._values = values = [list(known) for known in program.values]

        # An MLP learns a table's entries more surely as categories, while a head gives a number.
        listed = 0 if alignment.output.has_head else _CATEGORIES
        vocabulary = problem.vocabulary([*tests, tests[0]._replace(answers=values[-1])], listed)
        self.encoder = encoder = Encoder(problem, vocabulary)
        measured = [len(x) > _CATEGORIES and are_measurements(x, tokens) for x in values[:-1]]
        measured.append(isinstance(encoder.readout, Numbers))
        for variable, found, is_measured in zip(variables, values, measured, strict=True):
            if len(found) > MAX_TOKENS and not is_measured:
                raise CraspError(
                    f"{variable.name} has over {MAX_TOKENS:,} values, which is the limit"
                )
        longest = max(len(case.word) for case in cases)
        sizes = {alignment.tokens: dimensions_for(alignment.tokens, len(tokens))}
        sizes |= (
            {alignment.indices: dimensions_for(alignment.indices, longest)}
            if alignment.uses_indices
            else {}
        )
        for variable, found, is_measured in zip(variables, values, measured, strict=True):
            sizes[variable] = 2 if is_measured else dimensions_for(variable, len(found))
        self._layout = layout = Layout(alignment, sizes, len(vocabulary.tokens), options, generator)
        check_shape(layout.shape, str(options.positions))

        most = max(len(case.word) for case in (*cases, *tests)) + 1 + vocabulary.closing
        made = Transformer.random(
            layout.shape, not problem.is_rasp, str(options.positions), most, generator
        )
        matrices = {k: x for k, x in made.weights.items() if x.ndim > 1}
        transformer = replace(made, weights=matrices, centred=False)
        transformer.move(device)
        codes = [
            first_codes(found, len(layout.dimensions[x]), is_measured, generator)
            for x, found, is_measured in zip(variables, values, measured, strict=True)
        ]
        empty = [] if problem.is_rasp else words.answers([np.zeros(0, np.int64)])
        answers = encoder.readout.wanted([*values[-1], *empty])
        course = Course(alignment, layout, encoder, measured, program.counting, answers, longest)
        self.lesson = GuidedLesson(
            transformer, codes, course, training, validation, options.batch or 1, options.seed
        )

    @property
    def usual_rate(self) -> float:
        """A step makes more noise in a wider model, and counts are read from small differences."""
        return 0.005 * min(80 / self._layout.shape.width, 1) ** 2

    def finished(self) -> tuple[Network, tuple[LearnedSlot, ...], CircuitGraph, dict[str, Any]]:
        """The stock network, where its values are, its circuit, and what was measured of those."""
        with Task("measuring the circuit"):
            variables = [self._interchanged(k, pairs) for k, pairs in self._tests.items()]
            figures = {"variables": variables, "outside": self._resampled()}
        axes = self._layout.axes(self._generator)
        slots = tuple(map(self._slot, self._tests, variables))
        return self.lesson.turned(axes).network(axes), slots, self._layout.circuit(), figures

    def _interchanged(self, number: int, pairs: Pairs) -> dict[str, Any]:
        variable, outcome = self._alignment.variables[number], self.lesson.outcome(pairs)
        return {
            "name": variable.name,
            "is_row": variable.is_row,
            "writer": mlp_name(variable.layer),
            "dimensions": len(self._layout.dimensions[variable]),
            "values": len(self._values[number]),
            "pairs": len(pairs.sizes),
            "accuracy": float((outcome.misread[number] == 0).mean()),
            **_shares(outcome, "interchange_"),
        }

    def _resampled(self) -> list[dict[str, Any]]:
        """Each part outside the circuit by itself, and last all of them at once."""
        outside, pairs = self._layout.outside, self._tests[max(self._tests)].unswapped()
        parts = {}
        for layer, k in np.argwhere(outside).tolist():
            name = mlp_name(layer) if k == outside.shape[1] - 1 else head_name(layer, k)
            parts[name] = np.zeros_like(outside)
            parts[name][layer, k] = True

        def measured(chosen: Flags) -> dict[str, float]:
            return _shares(self.lesson.outcome(pairs, np.tile(chosen, (len(pairs.sizes), 1, 1))))

        return [{"name": name, **measured(x)} for name, x in (parts | {"all": outside}).items()]

    def _slot(self, number: int, figures: dict[str, Any]) -> LearnedSlot:
        variable, values = self._alignment.variables[number], self._values[number]
        dimensions, places = self._layout.dimensions[variable], {x: k for k, x in enumerate(values)}
        listed = ordered(values)
        if self.lesson.course.measured[number]:  # The two ends say where the rest are.
            listed = [listed[0], listed[-1]]
        codes = self.lesson.codes[number].detach().cpu().numpy()[[places[x] for x in listed]]
        return LearnedSlot(
            variable.name,
            dimensions.start,
            2 * variable.layer + 2,
            None,
            (variable.name,) * variable.is_row,
            labels=tuple(map(value_text, listed)),
            size=len(dimensions),
            codes=tuple(map(tuple, codes.tolist())),
            accuracy=figures["accuracy"],
            interchange_accuracy=figures["interchange_accuracy"],
        )


def _shares(outcome: Outcome, prefix: str = "") -> dict[str, float]:
    """Of the words that are wholly right, and of the positions."""
    return {
        f"{prefix}accuracy": float((outcome.wrong == 0).mean()),
        f"{prefix}position_accuracy": float(1 - outcome.wrong.sum() / outcome.judged.sum()),
    }
