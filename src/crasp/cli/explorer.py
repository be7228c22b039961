"""The command that writes the explorer's page, or serves it."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

import crasp
from crasp.base.alphabet_text import split_alphabet
from crasp.base.files import open_text
from crasp.base.text import visible
from crasp.cli.group import (
    alphabet_option,
    app,
    force_option,
    max_length_option,
    name_option,
    output_option,
    split_option,
    target_option,
    utf8,
)
from crasp.display.page.seal import save_page
from crasp.loading import is_rasp, load_rasp


@app.command()
@click.argument("source", metavar="[PROGRAM]", required=False)
@click.argument("given", metavar="[WORD]...", nargs=-1, type=utf8)
@output_option()
@force_option
@click.option("--live", is_flag=True, help="Serve the page, with an editor, until Ctrl-C.")
@click.option("--port", type=int, metavar="N", help="For --live. 0 is any that is free.")
@click.option("--no-browser", is_flag=True, help="For --live: only print the address.")
@target_option("olmo2")
@alphabet_option
@max_length_option("enough for the words")
@name_option
@split_option
def explore(
    source: str | None,
    given: tuple[str, ...],
    output: str | None,
    force: bool,
    live: bool,
    port: int | None,
    no_browser: bool,
    **options: Any,
) -> None:
    """Show the source, the trace and the model in a browser.

    With --live, they follow each edit. With -o, they go into one page, which needs no server.
    With no WORD, some are chosen.
    """
    if live == (output is not None):
        raise crasp.CraspError("give either --live, or -o with the page to write")
    if (force and live) or (not live and (port is not None or no_browser)):
        raise crasp.CraspError("--port and --no-browser are for --live, and --force is for -o")
    if options["alphabet"] is not None:
        options["alphabet"] = split_alphabet(options["alphabet"], spaces=is_rasp(source or ""))
    if output is None:
        if given[1:]:
            raise crasp.CraspError("--live shows one word at a time; give at most one")
        crasp.explore_live(source or "dyck1", *given, port=port, browser=not no_browser, **options)
    elif source is None:
        raise crasp.CraspError("-o needs a PROGRAM to show")
    else:
        save_page(output, _page(source, given, output, options), force)
        print(f"Wrote {visible(output)}. Open it in a browser.", file=sys.stderr)


def _page(source: str, given: tuple[str, ...], output: str, options: dict[str, Any]) -> str:
    from crasp.display.explorer import page_command  # It loads NumPy.

    command, text, example = page_command(source, given, output, options), None, None
    name, split = options.pop("name"), options.pop("split")
    if is_rasp(source) and os.path.isfile(source):
        definitions = load_rasp(source)
        subject: Any = definitions.output(name)
        with open_text(source) as stream:
            text, example = stream.read(), definitions.example
    else:
        subject = crasp.load_any(source, name)
    words = subject.line_format(split).words(given) or [example] * (example is not None)
    title = os.path.basename(os.path.abspath(source))
    return crasp.explore(subject, words, title=title, source=text, command=command, **options)
