"""The command that writes the explorer's page, or serves it."""

from __future__ import annotations

import os
import sys

import click

import crasp
from crasp.base.files import open_text
from crasp.base.text import visible
from crasp.cli.group import app, force_option, source_argument, split_option, utf8
from crasp.display.page.seal import save_page


@app.command()
@source_argument
@click.argument("given", metavar="[WORD]...", nargs=-1, type=utf8)
@click.option(
    "--output", "-o", "file", metavar="FILE.html", required=True, help="The page to write."
)
@click.option("--name", metavar="NAME", help="RASP: the sequence to show, if not the last.")
@split_option
@force_option
def explore(
    source: str, given: tuple[str, ...], file: str, name: str | None, split: bool, force: bool
) -> None:
    """Write one page with the source, traces and model.

    The page needs no server and no network. With no WORD, some are chosen.
    """
    subject, text = crasp.load_any(source, name), None
    if os.path.isfile(source):
        with open_text(source) as stream:
            text = stream.read()
    tokens, title = subject.line_format(split).words(given), os.path.basename(source.rstrip(os.sep))
    save_page(file, crasp.explore(subject, tokens, title=title, source=text), force)
    print(f"Wrote {visible(file)}. Open it in a browser.", file=sys.stderr)
