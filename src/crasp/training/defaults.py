"""The options that a run gets where the user gave none. They were tuned on a CPU."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from crasp.base.errors import CraspError
from crasp.models.base import BaseModel
from crasp.targets.interface import Shape
from crasp.training.guide.alignment import Alignment
from crasp.training.options import Options, check_shape
from crasp.training.predictions import INSIDE, predict
from crasp.training.problems import MAX_TOKENS, Problem

SIZES = ("layers", "width", "heads")
_WIDTHS = {12: 32, 40: 64, MAX_TOKENS: 128}  # for up to so many symbols


class Recipe(NamedTuple):
    """From the accuracy `goal` on, the learning rate falls to 0 over at least `cooling` steps."""

    steps: int
    batch: int
    learning_rate: float | None
    weight_decay: float
    goal: float | None
    cooling: int


_FRESH = Recipe(3000, 32, 1e-2, 0.05, 0.99, 600)
_GUIDED = Recipe(4000, 48, None, 0, 0.995, 100)  # Its rate depends on the width that it needs.
_FROM_TRAINED = Recipe(3000, 32, 2e-3, 0, 0.99, 200)
_FROM_COMPILED = Recipe(500, 32, 1e-4, 0.05, None, 0)


def completed(
    given: Options, problem: Problem, init: BaseModel | None, alignment: Alignment | None
) -> tuple[Options, Recipe]:
    """Only a guided model's sizes and rate are left open."""
    if init:
        recipe, model = (
            _FROM_COMPILED if init.is_compiled else _FROM_TRAINED,
            _of_start(init, given),
        )
    elif alignment:
        if alignment.uses_indices and given.positions not in (None, "learned"):
            raise CraspError("the program uses its positions, so guiding needs learned ones")
        recipe, model = _GUIDED, {"positions": "learned" if alignment.uses_indices else "none"}
    else:
        recipe, model = _FRESH, _of_new(problem, given)
    shared = {name: x for name, x in recipe._asdict().items() if hasattr(given, name)}
    options = replace(
        given, **{k: x for k, x in (shared | model).items() if getattr(given, k) is None}
    )
    if recipe is _FRESH:
        check_shape(shape_of(options, 1), str(options.positions))
    return options, recipe if given.accuracy is None else recipe._replace(
        goal=given.accuracy, cooling=0
    )


def _of_new(problem: Problem, given: Options) -> dict[str, Any]:
    symbols = len(problem.words.symbols)
    width = given.width or next(width for most, width in _WIDTHS.items() if symbols <= most)
    return {
        "layers": 2,
        "width": width,
        "heads": 2 if width < 64 else 4,
        "positions": given.positions
        or ("none" if predict(problem).status == INSIDE else "learned"),
        "learning_rate": (_FRESH.learning_rate or 0) * min(32 / width, 1),
    }


def _of_start(model: BaseModel, given: Options) -> dict[str, Any]:
    if not model.network.is_ordinary:
        raise CraspError(
            f"one step of training destroys a model in {model.network.name}; compile the program "
            'with --target llama (target="llama")'
        )
    for name in (*SIZES, "positions", "guide"):
        if getattr(given, name):
            raise CraspError(f"{name} does not go with init, whose model is taken as it is")
    sizes = {name: getattr(model.network.shape, name) for name in SIZES}
    return {**sizes, "positions": positions_of(model)}


def positions_of(model: BaseModel) -> str:
    frequencies = model.network.frequencies
    return "learned" if not frequencies else "rotary" if any(frequencies) else "none"


def shape_of(options: Options, tokens: int) -> Shape:
    """Llama's MLP has three matrices and GPT-2's two, and so both get as many parameters."""
    layers, width, heads = (getattr(options, name) for name in SIZES)
    neurons = 4 * width if options.positions == "learned" else 8 * -(-width // 3)
    return Shape(tokens, width, layers, heads, width // heads, neurons)
