"""The commands that train transformers and test them by length."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import click

import crasp
from crasp.base.files import check_unused
from crasp.base.text import counted, visible
from crasp.cli.data import Command, language_options, print_notes, span, subject_options, together
from crasp.cli.group import app, force_option, json_option, utf8
from crasp.library.suites import SUITES
from crasp.models.folder import RESUME

_OBJECTIVES = click.Choice(["verdicts", "next-symbols", "answers", "labels", "states"])
_RANGE = "LEAST-GREATEST"

output_option = click.option("--output", "-o", metavar="DIR", required=True, help="Where to save.")
testing_options = together(
    click.option(
        "--length", type=span, metavar=_RANGE, help="The training lengths.  [default: 1-50]"
    ),
    click.option(
        "--test-length",
        type=span,
        multiple=True,
        metavar=_RANGE,
        help="May be given several times.  [default: the two ranges after the training lengths]",
    ),
    click.option("--test-count", type=int, default=1000, metavar="N", help="Words for each range."),
    click.option(
        "--device", metavar="NAME", help="Such as cpu or cuda:1.  [default: a GPU, if any]"
    ),
    language_options,
    json_option,
)


def _choice_options(multiple: bool, *names: str) -> Callable[[Command], Command]:
    """The options over which a sweep can range."""
    known: dict[str, tuple[Any, str | None, str]] = {
        "objective": (_OBJECTIVES, None, "What the model gives.  [default: what PROGRAM does]"),
        "positions": (
            click.Choice(["none", "learned", "rotary"]),
            None,
            "[default: none for plain C-RASP, else learned]",
        ),
        "layers": (int, "N", "[default: 2]"),
        "width": (int, "N", "[default: 32, or more for many symbols]"),
        "heads": (int, "N", "[default: 2, or 4 from width 64]"),
        "learning-rate": (float, "RATE", "[default: 0.01 at width 32]"),
        "weight-decay": (float, "RATE", "[default: 0.05]"),
        "batch": (int, "N", "Words in a step.  [default: 32]"),
        "steps": (int, "N", "The most that are taken.  [default: 3000]"),
        "seed": (int, "N", "Equal seeds give equal results.  [default: 0]"),
    }
    return together(
        *(
            click.option(f"--{name}", type=kind, metavar=metavar, multiple=multiple, help=text)
            for name, (kind, metavar, text) in known.items()
            if name in names or not names
        )
    )


training_options = together(
    click.option(
        "--accuracy", type=float, metavar="SHARE", help="Stop as soon as this is reached."
    ),
    click.option("--count", "-n", type=int, default=20_000, metavar="N", help="Training words."),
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
@output_option
@_choice_options(False)
@training_options
@testing_options
def train(output: str, as_json: bool, **options: Any) -> None:
    """Train a small transformer on a language, and test it on longer words.

    DIR gets a checkpoint, training.json and accuracy.png. After Ctrl-C, the same command goes on.
    PROGRAM may also be in RASP, or be a DFA in a .json file.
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
@_choice_options(False, "objective", "seed")
@testing_options
@click.option("--plot", metavar="FILE.png", help="Also plot the accuracy against length.")
@force_option
def evaluate(plot: str | None, force: bool, as_json: bool, **options: Any) -> None:
    """Test a checkpoint by length, and find a short word on which it is wrong.

    It may have any architecture, if it has crasp's tokens. PROGRAM is by default its own.
    """
    if plot is not None:
        check_unused(plot, force)
    result = crasp.evaluate(**_given(options))
    if plot is not None:
        result.save_plot(plot, force=force)
    _print(result, as_json)


@app.command()
@click.argument("programs", metavar="[PROGRAM]...", nargs=-1)
@click.option("--regex", type=utf8, multiple=True, metavar="PATTERN", help="A further language.")
@click.option(
    "--suite", type=click.Choice(list(SUITES)), help="A paper's languages, and its objective."
)
@output_option
@_choice_options(True)
@training_options
@click.option("--jobs", "-j", type=int, metavar="N", help="Runs at once.  [default: one a core]")
@testing_options
def sweep(programs: tuple[str, ...], output: str, as_json: bool, **options: Any) -> None:
    """Train on several languages, with several seeds or sizes.

    Repeat any option from --objective to --seed, and every combination is run. Runs that DIR
    already has are not repeated.
    """
    results = crasp.sweep(list(programs), output, **_given(options))
    print(json.dumps(results.to_dict()) if as_json else results)
    found = sum(entry.result.was_found for entry in results)
    again = f", of which {found:,} had been done" * bool(found)
    print(f"Wrote {visible(output)}: {counted(len(results), 'run')}{again}.", file=sys.stderr)
