"""The group of commands, and what several of them take."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import TextIO, cast

import click

import crasp
from crasp.base.progress import SharedTerminal, Task
from crasp.base.text import shortened


def utf8(argument: str) -> str:
    """The type of an argument that is text. What the locale could not decode is read as UTF-8."""
    try:
        return argument.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise click.BadParameter(f"{shortened(argument)} is not UTF-8 text") from None


source_argument = click.argument("source", metavar="PROGRAM")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
alphabet_option = click.option(
    "--alphabet",
    type=utf8,
    metavar="SYMBOLS",
    help="""The symbols of the words: abc, "the cat", "a, b" or, to be exact, '"a" ","'.""",
)
syntax_option = click.option(
    "--syntax",
    type=click.Choice(["python", "textbook"]),
    help="Whether + in a pattern is one or more, or union. Needed only if the verdicts differ.",
)
split_option = click.option(
    "--split", is_flag=True, help="RASP: tokens are parted by white space, not characters."
)
name_option = click.option(
    "--output", "--name", "name", metavar="NAME", help="RASP: the sequence to use, if not the last."
)
force_option = click.option(
    "--force", is_flag=True, help="Replace what crasp did not write, or what was edited since."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(crasp.__version__, message="crasp %(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Run, trace, prove and compile C-RASP and RASP programs.

    PROGRAM is a file, the name of a bundled program, or a compiled model's folder. A file that ends
    in .rasp is in the original RASP language.
    """
    # These two wait for input, and show progress on each piece of it.
    if context.invoked_subcommand not in ("run", "repl") and sys.stderr and sys.stderr.isatty():
        context.with_resource(Task(f"crasp {context.invoked_subcommand}"))
        context.with_resource(redirect_stderr(cast("TextIO", SharedTerminal(sys.stderr))))
        if sys.stdout.isatty():
            context.with_resource(redirect_stdout(cast("TextIO", SharedTerminal(sys.stdout))))


def columns() -> int | None:
    """The width at which tables are continued below."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def print_array(batches: Iterable[Sequence[str]]) -> None:
    """One JSON array, with a line for each item, written as the items arrive."""
    separator = "[\n"
    for items in filter(None, batches):
        sys.stdout.write(separator + ",\n".join(items))
        separator = ",\n"
    print("[]" if separator == "[\n" else "\n]")
