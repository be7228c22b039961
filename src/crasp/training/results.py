"""What `train` and `evaluate` return: the figures, and the model that they are about."""

from __future__ import annotations

import json
from copy import deepcopy
from typing import Any

from crasp.base.files import PathLike, check_plot, path_text, replacing_file
from crasp.base.progress import Task
from crasp.models.base import BaseModel
from crasp.models.checkpoint import save_model
from crasp.models.folder import FIGURES, PLOT
from crasp.network.graph import CircuitGraph
from crasp.network.slots import Slot
from crasp.training.plots import accuracy_plot, png
from crasp.training.predictions import Prediction
from crasp.training.reports import report

GOOD = 0.95  # the accuracy from which a range counts as learned


def judged(
    prediction: Prediction, ranges: list[dict[str, Any]], positions: str | None
) -> dict[str, Any]:
    """The outcome beside the prediction. The first range is the one that was trained on."""
    first, *others = ranges
    longer = [x["accuracy"] for x in others if x["greatest"] > first["greatest"]]
    outcome, agrees = "learned" if first["accuracy"] >= GOOD else "did not learn", None
    if longer:
        generalises, expected = (
            outcome == "learned" and min(longer) >= GOOD,
            prediction.expects(positions),
        )
        if outcome == "learned":
            outcome = "generalises" if generalises else "does not generalise"
        agrees = None if expected is None else expected == generalises
    return {"prediction": prediction._asdict(), "outcome": outcome, "agrees": agrees}


class Evaluation:
    """A model's accuracy by length. It prints as a report, and `to_dict` has every figure."""

    def __init__(self, figures: dict[str, Any]) -> None:
        self._figures = figures

    @property
    def accuracy(self) -> float:
        """The share of test words of the training lengths that are right at every position."""
        return float(self._figures["ranges"][0]["accuracy"])

    @property
    def accuracies(self) -> dict[tuple[int, int], float]:
        """The same for each range of lengths, by its least and its greatest."""
        return {(x["least"], x["greatest"]): x["accuracy"] for x in self._figures["ranges"]}

    @property
    def prediction(self) -> str:
        return str(self._figures["prediction"]["status"])

    @property
    def outcome(self) -> str:
        return str(self._figures["outcome"])

    @property
    def shortest_wrong(self) -> str | None:
        """The shortest word that was found on which the model is wrong."""
        found = self._figures["shortest_wrong"]
        return None if found is None else str(found["word"])

    def to_dict(self) -> dict[str, Any]:
        return deepcopy(self._figures)

    def plot(self) -> Any:
        """Accuracy against length, as a Matplotlib figure."""
        return accuracy_plot(self._figures)

    def save_plot(self, file: PathLike, *, force: bool = False) -> None:
        """Write that as PNG. The figure's own `savefig` has other formats."""
        check_plot(path := path_text(file), force)
        with replacing_file(path) as stream:
            stream.buffer.write(png(self.plot()))

    def __repr__(self) -> str:
        return report(self._figures)


class Training(Evaluation):
    """A trained `model` and its figures. It `was_found` if its folder already had it."""

    def __init__(self, figures: dict[str, Any], model: BaseModel, was_found: bool = False) -> None:
        super().__init__(figures)
        self.model, self.was_found = model, was_found

    @property
    def circuit(self) -> CircuitGraph:
        """That of a guided model."""
        return self.model.circuit

    @property
    def locations(self) -> dict[str, Slot]:
        """Those of a guided model, each with its `accuracy` and its `interchange_accuracy`."""
        return self.model.locations

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        """Write the checkpoint, with training.json and accuracy.png."""
        with Task("saving the model"):
            figures = json.dumps(self._figures, indent=2, ensure_ascii=False) + "\n"
            others = {FIGURES: figures.encode(), PLOT: png(self.plot())}
            save_model(self.model, folder, False, False, force, others)
