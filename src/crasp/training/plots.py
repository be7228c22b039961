"""Accuracy against length. The figures are made without pyplot, and so need no screen."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from crasp.base.extras import require
from crasp.base.text import shortened, visible

Figures = Mapping[str, Any]

_POINTS = 30  # along a curve, so that each stands for enough words
_COLUMNS = 4


def accuracy_plot(figures: Figures) -> Any:
    figure = _figure(6.4, 3.6)
    axes = figure.subplots()
    _curve(axes, figures, "C0", "words that are right at every position")
    verdict = f"prediction: {figures['prediction']['status']}; outcome: {figures['outcome']}"
    _frame(axes, figures, f"{_text(figures['subject'])}\n{verdict}")
    axes.set(xlabel="length", ylabel="accuracy (%)")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def sweep_plot(panels: Mapping[str, Sequence[tuple[str, Figures]]]) -> Any:
    """A panel for each language, with a curve for each run. Equal labels share a colour."""
    columns, rows = min(len(panels), _COLUMNS), math.ceil(len(panels) / _COLUMNS)
    figure = _figure(max(2.7 * columns, 6.4), 1.9 * rows + 1.2)
    labels = list(dict.fromkeys(label for runs in panels.values() for label, _ in runs))
    for number, (name, runs) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, number)
        for label, figures in runs:
            _curve(axes, figures, f"C{labels.index(label)}", label)
        _frame(axes, runs[0][1], f"{_text(name)}\n{runs[0][1]['prediction']['status']}")
    keys = {
        x: y for axes in figure.axes for y, x in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        keys.values(), keys, loc="outside upper center", ncols=min(len(keys), 3), frameon=False
    )
    figure.supxlabel("length")
    figure.supylabel("accuracy (%)")
    return figure


def png(figure: Any) -> bytes:
    with io.BytesIO() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(stream, format="png", dpi=110, metadata={"Software": None})
        return stream.getvalue()


def _figure(width: float, height: float) -> Any:
    figure = require("matplotlib.figure", "train").Figure((width, height), layout="constrained")
    figure._repr_png_ = partial(png, figure)  # Without pyplot, a notebook would show only its name.
    return figure


def _text(text: str) -> str:
    return visible(shortened(text, 36))


def _curve(axes: Any, figures: Figures, colour: str, label: str) -> None:
    """Near lengths are pooled, but never across the end of the training range."""
    rows = np.array([[x["length"], x["words"], x["accuracy"]] for x in figures["by_length"]])
    lengths, words, accuracies = rows.T
    size = math.ceil((lengths[-1] - lengths[0] + 1) / _POINTS)
    pools = np.unique(
        (lengths - figures["ranges"][0]["greatest"] - 1) // size, return_inverse=True
    )[1]
    x, y = (
        np.bincount(pools, words * z) / np.bincount(pools, words) for z in (lengths, accuracies)
    )
    axes.plot(x, 100 * y, ".-", color=colour, label=label, alpha=0.8, markersize=4, linewidth=1.3)


def _frame(axes: Any, figures: Figures, title: str) -> None:
    if figures["is_trained"]:
        least, greatest = (figures["ranges"][0][end] for end in ("least", "greatest"))
        axes.axvspan(least - 0.5, greatest + 0.5, color="0.9", zorder=0, label="training lengths")
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set_ylim(-4, 104)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.spines[["top", "right"]].set_visible(False)
