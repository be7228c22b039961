"""`crasp sample`."""

from __future__ import annotations

import sys
from typing import Any

import click

import crasp
from crasp.base.files import check_unused
from crasp.base.text import counted, visible
from crasp.cli.group import (
    app,
    chosen_format,
    count_option,
    force_option,
    format_option,
    json_option,
    language_options,
    length_option,
    output_option,
    print_notes,
    seed_option,
    subject_options,
)


@app.command()
@subject_options
@count_option(default=1000)
@length_option(multiple=True, default=["0-50"])
@seed_option(default=0)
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
    help="Draw no word of this file or FLaRe folder. May be repeated.",
)
@output_option()
@format_option("jsonl", "json", "flare")
@force_option
@json_option
def sample(output: str | None, style: str, force: bool, as_json: bool, **options: Any) -> None:
    """Print labelled words for training and testing, as JSON Lines.

    PROGRAM may also be in RASP, or be a DFA in a .json file. --length may be repeated, and each
    range then gets --count words.
    """
    style = chosen_format(style, "jsonl", as_json)
    if style == "flare" and output is None:
        raise crasp.CraspError("--format flare writes a folder; give -o")
    if style != "flare" and output is not None:
        check_unused(output, force)
    sampler = crasp.Sampler(lengths=list(options.pop("length")), **options)
    print_notes(sampler.notes)
    if output is None:
        sys.stdout.writelines(sampler.lines(style == "json"))
    else:
        sampler.save(output, style, force)
        print(f"Wrote {visible(output)}: {counted(sampler.total, 'word')}.", file=sys.stderr)
