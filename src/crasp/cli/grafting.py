"""`crasp graft`."""

from __future__ import annotations

import json
import sys

import click

import crasp
from crasp.base.text import visible
from crasp.cli.group import app, force_option, json_option, max_length_option, output_option


@app.command()
@click.argument("source", metavar="GENERATOR")
@click.option(
    "--host",
    required=True,
    metavar="NAME_OR_FOLDER",
    help="A Llama, as named on the hub or by its folder.",
)
@output_option(required=True)
@max_length_option(required=True)
@force_option
@json_option
def graft(source: str, host: str, output: str, max_length: int, force: bool, as_json: bool) -> None:
    """Put a generator's rule inside a pretrained language model.

    The folder gets a stock checkpoint that cannot break the rule, in texts of up to --max-length
    tokens, the prompt's included. The program reads the characters of the text that are in its
    alphabet, where SPACE, NEWLINE and TAB stand for white space.
    """
    found = crasp.graft(source, host, output, max_length=max_length, force=force)
    if as_json:
        print(json.dumps({"folder": output, **found.facts()}))
    else:
        print(f"Wrote {visible(output)}: {found}.", file=sys.stderr)
