"""The commands that train transformers and test them by length."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

import click

import crasp
from crasp.base.extras import require
from crasp.base.files import check_plot
from crasp.base.text import counted, visible
from crasp.cli.group import (
    Decorator,
    app,
    count_option,
    force_option,
    json_option,
    language_options,
    length_option,
    output_option,
    print_notes,
    regex_option,
    seed_option,
    shared,
    subject_options,
    test_length_option,
    together,
)
from crasp.library.suites import SUITES
from crasp.models.folder import RESUME

_OBJECTIVES = click.Choice(["verdicts", "next-symbols", "answers", "labels", "states"])
_POSITIONS = click.Choice(["none", "learned", "rotary"])

testing_options = together(
    length_option("1-50, or a model's own"),
    test_length_option,
    click.option("--test-count", type=int, default=1000, metavar="N", help="Words for each range."),
    click.option(
        "--device", metavar="NAME", help="Such as cpu or cuda:1.  [default: a GPU, if any]"
    ),
    language_options,
    json_option,
)


def _number(flag: str, help: str, kind: type = int) -> Any:
    return shared(flag, type=kind, metavar="N" if kind is int else "RATE", help=help)


_objective_option = shared("--objective", type=_OBJECTIVES, help="What the model gives.")
_AXES = (  # The options over which a sweep can range, with their defaults
    (_objective_option, "what PROGRAM does"),
    (
        shared("--positions", type=_POSITIONS, help="How the model is told positions."),
        "none for plain C-RASP, else learned",
    ),
    (_number("--layers", "Layers of attention and MLP."), "2"),
    (_number("--width", "Dimensions of the stream."), "32, or more for many symbols"),
    (_number("--heads", "Heads in a layer."), "2, or 4 from width 64"),
    (_number("--learning-rate", "Of AdamW.", float), "0.01 at width 32"),
    (_number("--weight-decay", "Of AdamW.", float), "0.05"),
    (_number("--batch", "Words in a step."), "32"),
    (_number("--steps", "The most that are taken."), "3000"),
    (seed_option, "0"),
)


def _axis_options(multiple: bool) -> Decorator:
    return together(*(option(usual, multiple=multiple) for option, usual in _AXES))


training_options = together(
    click.option(
        "--accuracy", type=float, metavar="SHARE", help="Stop as soon as this is reached."
    ),
    count_option(default=20_000),
    click.option("--init", metavar="DIR", help="Start from this compiled Llama or trained model."),
    click.option("--guide", is_flag=True, help="Train the model to follow the program's circuit."),
    force_option,
)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """Options that may be repeated become lists."""
    found = {name: x for name, x in options.items() if x is not None and x != ()}
    return {k: list(x) if isinstance(x, tuple) and k != "length" else x for k, x in found.items()}


def _print(result: crasp.Evaluation, as_json: bool) -> None:
    figures = result.to_dict()
    print_notes(figures["notes"])
    print(json.dumps(figures) if as_json else result)


@app.command()
@subject_options
@output_option(required=True)
@_axis_options(False)
@training_options
@testing_options
def train(output: str, as_json: bool, **options: Any) -> None:
    """Train a small transformer, and test it on longer words.

    The folder gets a checkpoint, training.json and accuracy.png. After Ctrl-C, the same command
    goes on. PROGRAM may also be in RASP, or be a DFA in a .json file.
    """
    try:
        result = crasp.train(output=output, **_given(options))
    except KeyboardInterrupt:
        if os.path.exists(os.path.join(output, RESUME)):
            print("Interrupted. The same command goes on from here.", file=sys.stderr)
        raise
    _print(result, as_json)
    done = "{} already has this run." if result.was_found else "Wrote {}."
    print(done.format(visible(output)), file=sys.stderr)


@app.command()
@click.argument("model", metavar="DIR")
@subject_options
@_objective_option("what the model does")
@seed_option("0")
@testing_options
@click.option("--plot", metavar="FILE.png", help="Also plot the accuracy against length.")
@force_option
def evaluate(plot: str | None, force: bool, as_json: bool, **options: Any) -> None:
    """Test a checkpoint by length, and find a short wrong word.

    It may have any architecture, if it has crasp's tokens. PROGRAM is by default its own.
    """
    if plot is not None:
        check_plot(plot, force)
        require("matplotlib", "train")
    result = crasp.evaluate(**_given(options))
    if plot is not None:
        result.save_plot(plot, force=force)
    _print(result, as_json)


@app.command()
@click.argument("programs", metavar="[PROGRAM]...", nargs=-1)
@regex_option(multiple=True)
@click.option(
    "--suite", type=click.Choice(list(SUITES)), help="A paper's languages, and its objective."
)
@output_option(required=True)
@_axis_options(True)
@training_options
@click.option("--jobs", "-j", type=int, metavar="N", help="Runs at once.  [default: one a core]")
@testing_options
def sweep(programs: tuple[str, ...], output: str, as_json: bool, **options: Any) -> None:
    """Train on several languages, with several seeds or sizes.

    Repeat --regex or any option from --objective to --seed, and every combination is run. Runs
    that the folder already has are not repeated.
    """
    results = crasp.sweep(list(programs), output, **_given(options))
    print(json.dumps(results.to_dict()) if as_json else results)
    found = sum(entry.result.was_found for entry in results)
    again = f", of which {found:,} had been done" * bool(found)
    print(f"Wrote {visible(output)}: {counted(len(results), 'run')}{again}.", file=sys.stderr)
