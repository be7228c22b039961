"""The group of commands, and what they share: flags, exit statuses and ways of printing.

A flag that several commands take is defined here. Only its default is each command's own.
"""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from enum import IntEnum
from typing import Any, TextIO, cast

import click

import crasp
from crasp.base.progress import SharedTerminal, Task
from crasp.base.text import closest, shortened, visible
from crasp.display.facts import TARGET_ADVICE

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

JOBS = {
    "Run and look": ("run", "trace", "generate", "explore", "repl", "show", "list"),
    "Prove and find programs": ("prove", "regex", "learn", "minimize"),
    "Build models": ("compile", "info", "graft"),
    "Data and training": ("sample", "train", "evaluate", "sweep"),
}


class Status(IntEnum):
    """A script can take 0, 1 and 3 as answers, because no failure has one of those."""

    DONE = 0
    NO = 1
    ERROR = 2
    UNKNOWN = 3
    BUG = 70
    INTERRUPTED = 130
    PIPE_CLOSED = 141
    TERMINATED = 143


PROOF_STATUS = {"proved": Status.DONE, "refuted": Status.NO, "unknown": Status.UNKNOWN}


def utf8(argument: str) -> str:
    """The type of an argument that is text. What the locale could not decode is read as UTF-8."""
    try:
        return argument.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise click.BadParameter(f"{shortened(argument)} is not UTF-8 text") from None


def span(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:(?:-|:|\.\.)\s*([0-9]{1,9})\s*)?", text)
    if not found:
        raise click.BadParameter(
            f"{shortened(repr(text))} is not a length or a range such as 10-50"
        )
    return int(found[1]), int(found[2] or found[1])


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def shared(*names: str, help: str, **fixed: Any) -> Callable[..., Decorator]:
    """A flag that a command completes. `usual` describes a default that is worked out later."""

    def option(usual: str = "", **own: Any) -> Decorator:
        text = help + f"  [default: {usual}]" * bool(usual)
        return click.option(*names, help=text, **fixed, **own)

    return option


_RANGE: dict[str, Any] = {"type": span, "metavar": "LEAST-GREATEST"}

output_option = shared("--output", "-o", metavar="PATH", help="The file or folder to write.")
count_option = shared("--count", "-n", type=int, metavar="N", help="How many words to draw.")
seed_option = shared("--seed", type=int, metavar="N", help="Equal seeds give equal results.")
timeout_option = shared("--timeout", type=float, metavar="SECONDS", help="When to stop searching.")
max_length_option = shared(
    "--max-length", type=int, metavar="N", help="The most tokens in a word or a text."
)
length_option = shared("--length", **_RANGE, help="The lengths of the words to learn from.")
test_length_option = shared(
    "--test-length", **_RANGE, multiple=True, help="Further lengths to test at. May be repeated."
)("the next two ranges of that size")
regex_option = shared(
    "--regex", type=utf8, metavar="PATTERN", help="A regex in place of a program."
)
extensions_option = shared(
    "--extensions/--no-extensions", help="Allow periods and windows, where they are needed."
)
target_option = shared(
    "--target", type=click.Choice(["olmo2", "llama"]), help=f"The architecture: {TARGET_ADVICE}."
)


def format_option(*choices: str) -> Decorator:
    kind = click.Choice(choices)
    return click.option("--format", "style", type=kind, default=choices[0], help="How to write it.")


source_argument = click.argument("source", metavar="PROGRAM")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
force_option = click.option(
    "--force", is_flag=True, help="Replace existing files even if they would be lost."
)
rasp_option = click.option("--rasp", is_flag=True, help="Give RASP instead of C-RASP.")
generator_option = click.option(
    "--generator", is_flag=True, help="Give a generator, which says what may come next."
)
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
    "--split", is_flag=True, help="RASP and matches: white space parts the tokens."
)
name_option = click.option(
    "--name", metavar="NAME", help="RASP: the sequence to use, if not the last."
)
# The commands that write nothing also take --output for --name.
sequence_options = together(
    name_option, click.option("--output", "name", hidden=True), split_option
)
language_options = together(
    syntax_option,
    alphabet_option,
    name_option,
    click.option("--prompts", type=utf8, metavar="PATTERN", help="A regex for the prompts."),
    click.option(
        "--distinct/--no-distinct",
        default=None,
        help="Whether a random prompt has no symbol twice. It has none if the program has matches.",
    ),
)
subject_options = together(
    click.argument("program", metavar="[PROGRAM]", required=False), regex_option()
)


class ClosedPipe(Exception):
    """In place of BrokenPipeError, for which click would exit with the status of a refutation."""


class _Commands(click.Group):
    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(x.ljust(width), summary(self.commands[x])) for x in names])

    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        name = arguments[0]
        if name not in self.commands and not context.resilient_parsing:
            guess = closest(name, self.commands)
            advice = f"did you mean {guess}?" if guess else "`crasp --help` lists them"
            raise crasp.CraspError(f"there is no command {visible(shortened(name))}; {advice}")
        return super().resolve_command(context, arguments)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise ClosedPipe from None


def summary(command: click.Command) -> str:
    return (command.help or "").partition("\n")[0]


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="`crasp COMMAND --help` gives a command's options.",
)
@click.version_option(crasp.__version__, message="crasp %(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Run, trace, prove and compile C-RASP and RASP programs.

    PROGRAM is a file, the name of a bundled program, or a compiled model's folder. A file that ends
    in .rasp is in the original RASP language.
    """
    # These wait for input, and show progress on each piece of it.
    waits = context.invoked_subcommand in ("run", "repl", "explore")
    if not waits and sys.stderr and sys.stderr.isatty():
        context.with_resource(Task(f"crasp {context.invoked_subcommand}"))
        context.with_resource(redirect_stderr(cast("TextIO", SharedTerminal(sys.stderr))))
        if sys.stdout.isatty():
            context.with_resource(redirect_stdout(cast("TextIO", SharedTerminal(sys.stdout))))


def chosen_format(style: str, usual: str, as_json: bool) -> str:
    """Where JSON is one of the formats, --json stands for it."""
    if as_json and style not in (usual, "json"):
        raise crasp.CraspError(f"--json and --format {style} are two formats; give one")
    return "json" if as_json else style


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


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
