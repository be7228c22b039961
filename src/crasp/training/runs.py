"""`train`: one run, from a language and options to a saved model and its figures."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crasp.base.arrays import Matrix
from crasp.base.errors import CraspError, ModelError
from crasp.base.extras import require
from crasp.base.files import FORCE, PathLike, path_text
from crasp.base.progress import Task
from crasp.base.text import visible
from crasp.datasets.subjects import RegularLanguage, subject_of
from crasp.models.base import BaseModel
from crasp.models.checkpoint import network_checksum, open_model
from crasp.models.folder import FIGURES, RESUME, check_destination
from crasp.models.model import Model
from crasp.models.origin import Origin
from crasp.models.rasp_model import RaspModel
from crasp.network.limits import ExactLengths
from crasp.program import Program
from crasp.rasp import SOp
from crasp.training.defaults import SIZES, completed, shape_of
from crasp.training.evaluation import as_model, problem_for, summary
from crasp.training.examples import Encoder, Examples
from crasp.training.guide.alignment import aligned
from crasp.training.guide.pairs import MAX_LENGTH as MAX_GUIDED
from crasp.training.options import Options
from crasp.training.problems import Case, Problem, title_of
from crasp.training.ranges import TRAINING, USUAL, Ranges
from crasp.training.readouts import NO_TOKEN
from crasp.training.results import Training
from crasp.training.scores import scored
from crasp.training.seen import Seen

if TYPE_CHECKING:
    import torch

    from crasp.training.lessons import AnswerLesson

LONGEST = 16_384  # symbols, that a trained Llama is run on
_VALIDATION = 1000  # words
_SETTINGS = (
    "layers", "width", "heads", "positions", "seed", "steps", "batch", "learning_rate",
    "weight_decay", "accuracy", "count", "test_count", "guide",
)  # fmt: skip


def train(
    program: Any = None,
    output: PathLike | None = None,
    *,
    regex: Any = None,
    force: bool = False,
    **options: Any,
) -> Training:
    """Train a small transformer on a program, a regex or a DFA, and test it on longer words.

    With an `output` folder the result is saved there, an interrupted run goes on where it was, and
    a finished one is not repeated. docs/guides/training.md lists the options.
    """
    require("torch", "train")
    run = Run(program, regex, Options.of(options))
    if output is None:
        return run.train(None)
    require("matplotlib", "train")
    if not force and (found := run.found(output)):
        return found
    run.check(output, force)
    return run.saved(run.train(Path(output, RESUME)), output, force)


class Run:
    """Making one checks the options, and fills in the defaults. It does not need torch."""

    def __init__(
        self, program: Any, regex: Any, options: Options, title: str | None = None
    ) -> None:
        self._init = init = None if options.init is None else as_model(options.init)
        if init is None:
            subject = subject_of(program, regex, options.alphabet, options.syntax, options.name)
            own = "labels" if options.guide and _has_labels(subject) else None
            problem = Problem(
                subject, options, options.objective or own, title or title_of(program)
            )
        else:
            problem = problem_for(init, program, regex, options, title)
        self.problem, self._alignment = problem, aligned(problem) if options.guide else None
        usual = (1, 10 if problem.is_rasp else 16) if options.guide else USUAL
        self._ranges = Ranges(problem, options, usual, init.limits.runtime if init else None)
        span = self._ranges.trained
        if options.guide and not 0 < span[0] <= span[-1] <= MAX_GUIDED:
            raise CraspError(f"a guided model's lengths are within 1 to {MAX_GUIDED}")
        self.options, self._recipe = completed(options, problem, init, self._alignment)
        self._first_test = self._ranges.first_test()
        self.settings = {name: getattr(self.options, name) for name in _SETTINGS}
        self.settings |= {"init": network_checksum(init.network) if init else None}
        self.identity = self._identity()

    def _identity(self) -> str:
        """A RASP program's text hides its functions, so its answers on the test words count."""
        problem, subject = self.problem, self.problem.subject
        text = repr(subject.automaton) if isinstance(subject, RegularLanguage) else problem.source
        task = problem.title, text, problem.objective, problem.words.symbols, self._ranges.spans
        digest = hashlib.sha256(ascii([task, self.settings]).encode())
        longer = self._ranges.longer_tests.values() if problem.is_rasp else ()
        for word, answers, _, _ in chain(self._first_test, *longer):
            is_array = isinstance(answers, np.ndarray)
            digest.update(
                word.tobytes() + (answers.tobytes() if is_array else ascii(answers).encode())
            )
        return digest.hexdigest()

    def found(self, folder: PathLike) -> Training | None:
        """The result of this very run, if the folder has it and its weights are unchanged."""
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError, ModelError):
            figures = json.loads(Path(path_text(folder), FIGURES).read_bytes())
            if figures["identity"] == self.identity:
                model = self._with_program(open_model(folder))
                if figures["network_checksum"] == network_checksum(model.network):
                    return Training(figures, model, was_found=True)
        return None

    def check(self, folder: PathLike, force: bool) -> None:
        """Raise now if saving would fail, or would lose something."""
        from crasp.training.loop import saved_state

        check_destination(folder, force)
        start, file = self.options.init, Path(folder, RESUME)
        if (
            not force
            and isinstance(start, str | os.PathLike)
            and Path(start).resolve() == Path(folder).resolve()
        ):
            raise CraspError(
                "the result would replace the model that it starts from; choose another folder"
            )
        if not force and file.exists() and saved_state(file, self.identity) is None:
            raise CraspError(
                f"{visible(path_text(folder))} holds an interrupted run with other settings; "
                f"repeat those, choose another folder, or start again {FORCE}"
            )

    @staticmethod
    def saved(result: Training, folder: PathLike, force: bool) -> Training:
        result.save(folder, force=force)
        Path(folder, RESUME).unlink(missing_ok=True)
        return result

    def train(self, resume: Path | None) -> Training:
        from crasp.training import loop
        from crasp.training.guide.guided import Guide
        from crasp.training.network import Transformer, chosen_device

        options, ranges, problem = self.options, self._ranges, self.problem
        device = chosen_device(options.device)
        tests = {ranges.trained: self._first_test, **ranges.longer_tests}
        tested = [case for cases in tests.values() for case in cases]
        drawn = ranges.draw(ranges.trained, options.count + _VALIDATION, TRAINING)
        rates = options.learning_rate or 0, options.weight_decay or 0
        schedule = loop.Schedule(
            options.steps or 0, *rates, self._recipe.goal, self._recipe.cooling
        )
        more: dict[str, Any] = {}
        if self._alignment:
            guide = Guide(problem, self._alignment, options, drawn, tested, device)
            encoder, trained = guide.encoder, guide.trained
            schedule = schedule._replace(rate=options.learning_rate or guide.usual_rate)
            progress = loop.run(guide.lesson, schedule, resume, self.identity)
            network, slots, circuit, more["guide"] = guide.finished()
        else:
            lesson, encoder, trained = self._lesson(drawn, tested, device)
            if self._init:
                more["before"] = scored(encoder, lesson.transformer.logits, tests)["ranges"]
            progress = loop.run(lesson, schedule, resume, self.identity)
            network, slots, circuit = lesson.transformer.network(), (), None
        if self._init:
            more["moved"] = _distance(self._init.weights, network.tensors())
        transformer = Transformer.of(network)
        transformer.move(device)
        scores = scored(encoder, transformer.logits, tests, trained)

        longest = self._init.limits.runtime if self._init else LONGEST
        if "positions" in transformer.weights:
            longest = len(transformer.weights["positions"]) - 1 - encoder.vocabulary.closing
        origin = Origin(problem.title, problem.objective, ranges.trained[0], ranges.trained[-1])
        parts = network, encoder.vocabulary, slots, ExactLengths(*[longest] * 5), problem.source
        model = (RaspModel if problem.is_rasp else Model)(*parts, circuit, False, origin)
        last, size = progress.history[-1], {name: getattr(network.shape, name) for name in SIZES}
        figures = {
            **summary(problem, scores, options.positions, is_trained=True),
            **more,
            "model": {
                "architecture": network.name,
                **size,
                "positions": options.positions,
                "parameters": network.parameters,
            },
            "training": {
                "steps": last["step"],
                "seconds": last["seconds"],
                "device": str(device),
                **progress._asdict(),
            },
            "settings": self.settings,
            "identity": self.identity,
            "network_checksum": network_checksum(network),
        }
        return Training(figures, self._with_program(model))

    def _with_program(self, model: BaseModel) -> BaseModel:
        if isinstance(self.problem.subject, SOp):
            model.program = self.problem.subject
        return model

    def _lesson(
        self, drawn: list[Case], tested: list[Case], device: torch.device
    ) -> tuple[AnswerLesson, Encoder, Seen]:
        from crasp.training.lessons import AnswerLesson
        from crasp.training.network import Transformer

        options, init = self.options, self._init
        generator = np.random.default_rng([options.seed, 0])
        drawn = [drawn[k] for k in generator.permutation(len(drawn))]
        held = min(_VALIDATION, len(drawn) - 1)
        vocabulary = init.vocabulary if init else self.problem.vocabulary(drawn + tested)
        encoder = Encoder(self.problem, vocabulary)
        if init:
            transformer = Transformer.of(init.network)
        else:
            most = max(len(case.word) for case in drawn + tested) + 1 + vocabulary.closing
            shape = shape_of(options, len(vocabulary.tokens))
            transformer = Transformer.random(
                shape, vocabulary.output.causal, str(options.positions), most, generator
            )
        transformer.move(device)
        with Task("encoding the words"):
            examples = Examples(encoder, drawn[held:])
            validation = Examples(encoder, drawn[: held or 1])
        if examples.wanted.dtype.kind == "i" and (examples.wanted == NO_TOKEN).any():
            raise CraspError("the program gives an answer for which the model has no token")
        lesson = AnswerLesson(transformer, examples, validation, options.batch or 1, options.seed)
        return lesson, encoder, Seen((case.word for case in drawn), vocabulary.output.causal)


def _distance(before: dict[str, Matrix], after: dict[str, Matrix]) -> float:
    """As a share of the size of the weights before."""
    moved = sum(np.square(after[name] - x, dtype=float).sum() for name, x in before.items())
    return float(np.sqrt(moved / sum(np.square(x, dtype=float).sum() for x in before.values())))


def _has_labels(subject: object) -> bool:
    return isinstance(subject, Program) and bool(subject.output.labels)
