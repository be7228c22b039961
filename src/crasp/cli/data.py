"""`crasp sample`, and the options with which a command is told a language."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

import crasp
from crasp.base.text import counted, shortened, visible
from crasp.cli.group import alphabet_option, app, force_option, syntax_option, utf8

Command = Callable[..., Any]


def span(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:(?:-|:|\.\.)\s*([0-9]{1,9})\s*)?", text)
    if not found:
        raise click.BadParameter(
            f"{shortened(repr(text))} is not a length or a range such as 10-50"
        )
    return int(found[1]), int(found[2] or found[1])


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


subject_options = together(
    click.argument("program", metavar="[PROGRAM]", required=False),
    click.option("--regex", type=utf8, metavar="PATTERN", help="A regex in place of PROGRAM."),
)
language_options = together(
    syntax_option,
    alphabet_option,
    click.option("--name", metavar="NAME", help="RASP: the sequence to use, if not the last."),
    click.option("--prompts", type=utf8, metavar="PATTERN", help="A regex for the prompts."),
    click.option(
        "--distinct/--no-distinct",
        default=None,
        help="Whether a random prompt has no symbol twice. It has none if the program has matches.",
    ),
)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


@app.command()
@subject_options
@click.option("--count", "-n", type=int, default=1000, metavar="N", help="Words for each range.")
@click.option(
    "--length",
    "lengths",
    type=span,
    multiple=True,
    default=["0-50"],
    metavar="LEAST-GREATEST",
    help="A range of lengths. It may be given several times.",
)
@click.option("--seed", type=int, default=0, metavar="N", help="Equal seeds give equal words.")
@click.option("--positive", type=float, default=0.5, metavar="SHARE", help="Of accepted words.")
@click.option(
    "--near-miss",
    type=float,
    default=0.5,
    metavar="SHARE",
    help="Of the rejected words, those that are one edit from an accepted one.",
)
@click.option("--prefixes", is_flag=True, help="Also label each prefix.")
@click.option("--next-symbols", is_flag=True, help="Also give what may follow each prefix.")
@click.option("--states", is_flag=True, help="Also give the automaton's state after each prefix.")
@click.option("--answers", is_flag=True, help="Give prompts, and what the program writes next.")
@language_options
@click.option(
    "--exclude",
    multiple=True,
    metavar="FILE",
    help="Draw no word of this file or FLaRe folder. It may be given several times.",
)
@click.option("--output", "-o", metavar="PATH", help="Write a file, or FLaRe's folder.")
@click.option("--format", "layout", type=click.Choice(["jsonl", "json", "flare"]), default="jsonl")
@force_option
@click.option("--json", "as_json", is_flag=True, help="Give one array, not a record a line.")
def sample(output: str | None, layout: str, force: bool, as_json: bool, **options: Any) -> None:
    """Print labelled words for training and testing, as JSON Lines.

    PROGRAM may also be in RASP, or be a DFA in a .json file.
    """
    if layout == "flare" and (output is None or as_json):
        raise crasp.CraspError("--format flare writes a folder; give -o, and no --json")
    layout = "json" if as_json else layout
    sampler = crasp.Sampler(**{**options, "lengths": list(options["lengths"])})
    print_notes(sampler.notes)
    if output is None:
        sys.stdout.writelines(sampler.lines(layout == "json"))
    else:
        sampler.save(output, layout, force)
        print(f"Wrote {visible(output)}: {counted(sampler.total, 'word')}.", file=sys.stderr)
