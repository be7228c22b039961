"""`evaluate`, for a model of crasp's or any checkpoint that has its tokens."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crasp.base.arrays import Array, Integers
from crasp.base.errors import CraspError, ModelError
from crasp.base.extras import require
from crasp.base.files import path_text
from crasp.base.outputs import ACCEPT
from crasp.base.progress import Task
from crasp.base.text import shortened, visible
from crasp.datasets.subjects import subject_of
from crasp.models.base import BaseModel
from crasp.models.checkpoint import open_model
from crasp.models.folder import CONFIG, METADATA, is_model_folder
from crasp.models.rasp_model import RaspModel
from crasp.network.vocabulary import Vocabulary
from crasp.program import Program
from crasp.program.interface import BaseProgram
from crasp.training.defaults import positions_of
from crasp.training.examples import Encoder, Logits
from crasp.training.options import Options
from crasp.training.predictions import predict
from crasp.training.problems import Case, Problem, title_of
from crasp.training.ranges import USUAL, Ranges
from crasp.training.results import Evaluation, Training, judged
from crasp.training.scores import scored

_OPTIONS = (
    "objective", "length", "test_length", "test_count", "seed", "device", "alphabet", "syntax",
    "name", "prompts", "distinct",
)  # fmt: skip


def evaluate(model: Any, program: Any = None, *, regex: Any = None, **options: Any) -> Evaluation:
    """Test a model or a folder against a program, a regex or a DFA, by length.

    By default that is the model's own program. The options are those of `train` that say what is
    tested: `objective`, `length`, `test_length`, `test_count`, `seed` and the language's own.
    """
    given = Options.of(options, _OPTIONS)
    if not isinstance(model, BaseModel | Training) and not is_ours(folder := path_text(model)):
        return _of_stock(StockModel(folder, given.device), program, regex, given)
    if given.device is not None:
        raise CraspError("device is for other checkpoints, as crasp's own run on the CPU")
    ours = as_model(model)
    origin, title = ours.origin, None
    if program is None and regex is None:
        if origin and not ours.source:
            raise CraspError(
                f"this model was trained on {visible(origin.subject)}, which is no program; "
                "give that again, with --regex (regex) if it is a pattern"
            )
        if (program := ours.program) is None:
            raise CraspError("a RASP model's folder does not hold its program; give it")
        title = origin.subject if origin else None
    problem = problem_for(ours, program, regex, given, title)
    ranges = Ranges(problem, given, origin[2:] if origin else USUAL, ours.limits.runtime)
    tests = {ranges.trained: ranges.first_test(), **ranges.longer_tests}
    figures = scored(Encoder(problem, ours.vocabulary), runtime_logits(ours), tests)
    span, positions = ranges.trained, positions_of(ours)
    is_trained = origin is not None and origin[1:] == (problem.objective, span[0], span[-1])
    if origin and (problem.source or problem.title) != (ours.source or origin.subject):
        is_trained = False
    return Evaluation(summary(problem, figures, positions, is_trained))


def summary(
    problem: Problem, scores: dict[str, Any], positions: str | None, is_trained: bool
) -> dict[str, Any]:
    """Only a model that was trained on the first range can bear out a prediction."""
    found = judged(predict(problem), scores["ranges"], positions)
    if not is_trained:
        found["agrees"] = None
    task = {"subject": problem.title, "objective": problem.objective, "is_trained": is_trained}
    return {**task, **found, "notes": list(problem.notes), **scores}


def is_ours(folder: str) -> bool:
    """A folder that is no checkpoint at all counts, as `open_model` says what is wrong with it."""
    has = [os.path.exists(os.path.join(folder, name)) for name in (METADATA, CONFIG)]
    return is_model_folder(folder) or has != [False, True]


def as_model(model: Any) -> BaseModel:
    if isinstance(model, Training):
        return model.model
    return model if isinstance(model, BaseModel) else open_model(model)


def problem_for(
    model: BaseModel, program: Any, regex: Any, options: Options, title: str | None = None
) -> Problem:
    """The model settles the objective, and the alphabet of a language that has none of its own."""
    objective = options.objective or (model.origin.objective if model.origin else None)
    if objective is None and model.output.causal and not model.output.labels:
        objective = "next-symbols" if model.output.generates else "verdicts"
    own = list(model.alphabet if isinstance(model, RaspModel) else model.encoding.symbols)
    symbols = options.alphabet or (model.output.causal and own) or None
    subject = subject_of(program, regex, symbols, options.syntax, options.name)
    if options.alphabet is None and isinstance(subject, BaseProgram) and own:
        if not isinstance(subject, Program):
            options = replace(options, alphabet=own)
        elif not subject.encoding.declared:
            options = replace(options, alphabet=[*subject.alphabet, *map(str, own)])
    return Problem(subject, options, objective, title or title_of(program))


def runtime_logits(model: BaseModel) -> Logits:
    def logits(ids: Integers) -> Array:
        with np.errstate(all="ignore"):
            found = map(model.runtime.logits, model.runtime.streams(ids.ravel()))
            return np.hstack(list(found)).T.reshape(*ids.shape, -1)

    return logits


def _of_stock(stock: StockModel, program: Any, regex: Any, options: Options) -> Evaluation:
    subject = subject_of(program, regex, options.alphabet, options.syntax, options.name)
    problem = Problem(subject, options, options.objective, title_of(program))
    if options.objective is None and problem.objective in ("verdicts", "next-symbols"):
        objective = "verdicts" if ACCEPT in stock.ids else "next-symbols"
        problem = Problem(subject, options, objective, title_of(program))
    limit = stock.positions and stock.positions - 1 - problem.is_rasp
    ranges = Ranges(problem, options, USUAL, limit)
    tests = {ranges.trained: ranges.first_test(), **ranges.longer_tests}
    cases: Sequence[Case] = [case for found in tests.values() for case in found]
    vocabulary = problem.vocabulary(cases)
    figures = scored(Encoder(problem, vocabulary), stock.logits_for(vocabulary), tests)
    return Evaluation(summary(problem, figures, None, is_trained=options.length is not None))


class StockModel:
    """A checkpoint of any architecture, run by transformers. Tokens are matched by their text."""

    def __init__(self, folder: str, device: str | None) -> None:
        self._torch, transformers = (require(x, "transformers") for x in ("torch", "transformers"))
        from crasp.training.network import chosen_device

        self._label, self._device = visible(folder), chosen_device(device)
        safely = {"local_files_only": True, "trust_remote_code": False}
        try:
            with Task("opening the model"):
                self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
                self._network, loading = transformers.AutoModelForCausalLM.from_pretrained(
                    folder, output_loading_info=True, **safely
                )
        except Exception as error:  # transformers raises many kinds.
            cause = shortened(" ".join(str(error).split()), 300)
            raise ModelError(f"transformers cannot open {self._label}: {cause}") from None
        if missing := sorted(loading["missing_keys"]):
            raise ModelError(f"{self._label} lacks the weights {shortened(missing[0])}")
        self._network.to(self._device)
        self.ids: dict[str, int] = self._tokenizer.get_vocab()
        config = self._network.config
        is_rotary = getattr(config, "rope_parameters", None)
        self.positions = None if is_rotary else getattr(config, "max_position_embeddings", None)

    def logits_for(self, vocabulary: Vocabulary) -> Logits:
        """In that vocabulary's order, and with a last column for the best of all other tokens."""
        theirs = [self.ids.get(token, -1) for token in vocabulary.tokens]
        theirs[vocabulary.bos], theirs[vocabulary.eos] = (
            -1 if x is None else x
            for x in (self._tokenizer.bos_token_id, self._tokenizer.eos_token_id)
        )
        needed = [vocabulary.bos, *range(vocabulary.first, vocabulary.unknown)]
        needed += vocabulary.answers if vocabulary.output.causal else [vocabulary.eos]
        for token in needed:
            if theirs[token] < 0:
                raise ModelError(
                    f"{self._label} has no token {shortened(vocabulary.tokens[token])}"
                )
        columns = np.array(theirs)

        def logits(ids: Integers) -> Array:
            with self._torch.no_grad():
                given = self._torch.from_numpy(columns[ids]).to(self._device)
                found = self._network(input_ids=given).logits.float().cpu().numpy()
            ours = np.where(columns >= 0, found[..., columns], -np.inf)
            found[..., columns[columns >= 0]] = -np.inf
            return np.concatenate([ours, found.max(axis=2, keepdims=True)], axis=2)

        return logits
