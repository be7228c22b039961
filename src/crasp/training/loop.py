"""The training loop: AdamW, validation, stopping early, and going on after an interruption."""

from __future__ import annotations

import math
import os
import pickle
import time
from abc import ABC, abstractmethod
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from crasp.base.errors import CraspError
from crasp.base.progress import Task
from crasp.base.text import visible

State = dict[str, Any]

_WARM_UP = 20  # steps
_KEPT_EVERY = 30  # seconds, in case the process is killed outright


class Lesson(ABC):
    """What is learned. Everything random about a step depends only on the seed and its number."""

    weights: dict[str, Tensor]
    period = 50  # steps between validations
    memory = 0.0  # of the running average of the weights, which is what is validated and kept

    @abstractmethod
    def loss(self, step: int) -> Tensor: ...

    @abstractmethod
    def validate(self) -> float:
        """An accuracy on words that are not trained on."""

    def after_step(self) -> None:
        """It may change the weights."""
        return


class Schedule(NamedTuple):
    """Once validation reaches the `accuracy`, the rate falls to 0 over at least `cooling` steps.

    With no cooling it stops at once. With no accuracy, it takes every step and keeps the last.
    """

    steps: int
    rate: float
    decay: float  # of the matrices
    accuracy: float | None
    cooling: int

    def last_steps(self, history: list[dict[str, float]]) -> range:
        """Those over which the rate falls to 0."""
        reached = (x["step"] for x in history if self.accuracy and x["accuracy"] >= self.accuracy)
        if (start := int(next(reached, self.steps))) == self.steps:
            return range(self.steps // 2, self.steps)
        return range(
            start, min(start + max(self.cooling, start // 2) * bool(self.cooling), self.steps)
        )

    def rate_at(self, step: int, last: range) -> float:
        falling = min(2 * (1 - step / self.steps), (last.stop - step) / max(len(last), 1))
        return self.rate * min((step + 1) / _WARM_UP, 1, falling)


class Progress(NamedTuple):
    """`history` has each validation. The weights are those after `kept` steps."""

    history: list[dict[str, float]]
    kept: int
    resumed: int


def run(lesson: Lesson, schedule: Schedule, file: Path | None, identity: str) -> Progress:
    """If it is interrupted its state goes to `file`, from which the same run then goes on."""
    saved = saved_state(file, identity) if file else None
    trainer, kept_at = _Trainer(lesson, schedule, saved), time.monotonic()
    try:
        with Task("training", schedule.steps) as task:
            while not trainer.is_done:
                trainer.advance(task)
                if file and time.monotonic() > kept_at + _KEPT_EVERY:
                    kept_at = _keep(trainer.state, identity, file)
    except torch.OutOfMemoryError:
        raise CraspError("the GPU's memory is too small; choose a smaller batch or model") from None
    except (KeyboardInterrupt, SystemExit):
        if file and trainer.state:
            _keep(trainer.state, identity, file)
        raise
    if file:  # Testing and saving may be interrupted too.
        _keep(trainer.state, identity, file)
    history = trainer.state["history"]
    _assign(lesson.weights, trainer.state["best"])
    return Progress(history, _best(history, schedule), saved["history"][-1]["step"] if saved else 0)


class _Trainer:
    """`state` is a copy of everything as it was at the last validation."""

    def __init__(self, lesson: Lesson, schedule: Schedule, saved: State | None) -> None:
        self._lesson, self._schedule, self.state = lesson, schedule, saved or {}
        weights = lesson.weights.values()
        groups: list[State] = [
            {"params": [x for x in weights if x.ndim > 1], "weight_decay": schedule.decay},
            {"params": [x for x in weights if x.ndim == 1], "weight_decay": 0},
        ]
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        self._average, self._started = _copied(lesson.weights), time.monotonic()
        if saved:
            self._optimiser.load_state_dict(deepcopy(saved["optimiser"]))
            _assign(lesson.weights, saved["weights"])
            _assign(self._average, saved["average"])
            self._started -= saved["history"][-1]["seconds"]

    @property
    def is_done(self) -> bool:
        history = self.state.get("history")
        return bool(history and history[-1]["step"] >= self._schedule.last_steps(history).stop)

    def advance(self, task: Task) -> None:
        if not self.state:
            self._validate(0, self._lesson.loss(0).item())
            return
        history, losses = self.state["history"], []
        step, last = history[-1]["step"], self._schedule.last_steps(history)
        task.note, task.total = f"accuracy {history[-1]['accuracy']:.1%}", last.stop
        for number in range(step, end := min(step + self._lesson.period, last.stop)):
            losses.append(self._step(number, self._schedule.rate_at(number, last)))
            task.done = number
        self._validate(end, torch.stack(losses).mean().item())

    def _step(self, step: int, rate: float) -> Tensor:
        lesson = self._lesson
        for group in self._optimiser.param_groups:
            group["lr"] = rate
        self._optimiser.zero_grad()
        (loss := lesson.loss(step)).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(lesson.weights.values(), 1)
        self._optimiser.step()
        lesson.after_step()
        with torch.no_grad():
            for name, weight in lesson.weights.items():
                self._average[name].lerp_(weight, 1 - min(lesson.memory, step / (step + 10)))
        return loss.detach()

    def _validate(self, step: int, loss: float) -> None:
        weights, average = _copied(self._lesson.weights), _copied(self._average)
        if not (math.isfinite(loss) and all(x.isfinite().all() for x in weights.values())):
            raise CraspError(f"training diverged by step {step:,}; lower the learning rate")
        _assign(self._lesson.weights, average)
        check = {"step": step, "loss": loss, "accuracy": self._lesson.validate()}
        _assign(self._lesson.weights, weights)
        check["seconds"] = round(time.monotonic() - self._started, 3)
        history = [*self.state.get("history", ()), check]
        self.state = {
            "history": history,
            "weights": weights,
            "average": average,
            "best": average if _best(history, self._schedule) == step else self.state["best"],
            "optimiser": deepcopy(self._optimiser.state_dict()),
        }


def _copied(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: weight.detach().clone() for name, weight in weights.items()}


def _best(history: list[dict[str, float]], schedule: Schedule) -> int:
    checks = history if schedule.accuracy is not None else history[-1:]
    return int(max(checks, key=lambda check: (check["accuracy"], check["step"]))["step"])


def _assign(weights: dict[str, Tensor], values: dict[str, Tensor]) -> None:
    with torch.no_grad():
        for name, weight in weights.items():
            weight.copy_(values[name])


def _keep(state: State, identity: str, file: Path) -> float:
    staged = file.with_suffix(".new")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.save({**state, "identity": identity}, staged)
        os.replace(staged, file)
    except (OSError, RuntimeError) as error:
        raise CraspError(f"cannot write {visible(str(file))}: {error}") from None
    finally:
        staged.unlink(missing_ok=True)
    return time.monotonic()


def saved_state(file: Path, identity: str) -> dict[str, Any] | None:
    """None if there is no file, or it is damaged or another run's."""
    try:
        state: dict[str, Any] = torch.load(file, "cpu", weights_only=True)
        return state if state["identity"] == identity else None
    except (OSError, RuntimeError, EOFError, LookupError, TypeError, pickle.UnpicklingError):
        return None
