"""The commands, as thin layers over the public names."""

from __future__ import annotations

import json
import os
import shutil
import sys
from enum import StrEnum
from itertools import islice
from typing import Annotated

import typer

import crasp
from crasp.cli import report, words
from crasp.stream import MAX_LENGTH, natural
from crasp.text import path_text, visible
from crasp.transformer.folder import METADATA, check_destination

app = typer.Typer(
    help="Run, trace and compile C-RASP programs into exact transformers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Source = Annotated[
    str,
    typer.Argument(
        metavar="PROGRAM", help="A file, a bundled program's name, or a compiled model's folder."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


class TraceFormat(StrEnum):
    table = "table"
    markdown = "markdown"
    latex = "latex"
    json = "json"


class ProgramFormat(StrEnum):
    text = "text"
    latex = "latex"


def _open(source: str) -> crasp.Program | crasp.Model:
    is_model = os.path.exists(os.path.join(path_text(source), METADATA))
    return crasp.load_model(source) if is_model else crasp.load(source)


def _program(opened: crasp.Program | crasp.Model) -> crasp.Program:
    return opened if isinstance(opened, crasp.Program) else opened.program


def _model(opened: crasp.Program | crasp.Model) -> crasp.Model:
    return crasp.compile(opened) if isinstance(opened, crasp.Program) else opened


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"crasp {crasp.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


@app.command()
def run(
    source: Source,
    given: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORD]...", help="Put -- before a word that starts with a dash."),
    ] = None,
    file: Annotated[
        str | None, typer.Option("--words", metavar="FILE", help="Read the words from a file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print accept or reject for each word.

    With no WORD, read a word a line from --words or standard input. A blank line is the empty
    word, and lines that start with // are skipped.
    """
    if given and file is not None:
        raise crasp.CraspError("give the words as arguments or with --words, not both")
    judge = _open(source)
    if given:
        batches = words.judge_arguments(judge, given)
    else:
        batches = words.judge_file(judge, None if file in (None, "-") else path_text(file))
    (words.print_json if as_json else words.print_lines)(batches)


@app.command()
def trace(
    source: Source,
    word: Annotated[str, typer.Argument(metavar="WORD", help="The word to trace.")],
    style: Annotated[
        TraceFormat, typer.Option("--format", help="How to write the table.")
    ] = TraceFormat.table,
    where: Annotated[
        bool, typer.Option("--where", help="Say in which dimension of the model each row lives.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show every definition's value at every position.

    A model's folder is traced from its activations.
    """
    from crasp.display.tables import format_locations, format_trace

    opened = _open(source)
    result = (_model(opened) if where else opened).trace(word)
    style = TraceFormat.json if as_json else style
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    print(format_trace(result, style, columns))
    if style == TraceFormat.table:
        print("\naccept" if result.accepted else "\nreject")
    if where:
        print("\n" + format_locations(result), file=sys.stdout if style == "table" else sys.stderr)


@app.command()
def compile(
    source: Source,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="DIR", help="A new or empty folder, or a crasp model."
        ),
    ],
    onnx: Annotated[bool, typer.Option("--onnx", help="Also write model.onnx.")] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep every definition readable in the residual stream.")
    ] = False,
    check: Annotated[
        bool, typer.Option(help="Compare the weights with the interpreter on short words.")
    ] = True,
    as_json: Json = False,
) -> None:
    """Write a Hugging Face checkpoint that computes the program."""
    program = crasp.load(source)
    check_destination(output)
    model = crasp.compile(program, keep=keep, check=check)
    model.save(output, onnx=onnx)
    facts = report.model_facts(model)
    if as_json:
        print(json.dumps({"folder": output, **facts}))
        return
    types = "float32 only" if model.exact_lengths.bfloat16 is None else "float32 and bfloat16"
    print(
        f"Wrote {visible(output)}: {report.model_size(facts)}, "
        f"exact to {model.exact_lengths.float32:,} symbols in {types}.",
        file=sys.stderr,
    )


@app.command()
def info(
    source: Source,
    dimensions: Annotated[
        bool, typer.Option("--dimensions", help="Also name each residual dimension.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Give the alphabet, the depth, the model's size and how far it is exact."""
    opened = _open(source)
    facts = report.program_facts(_program(opened))
    try:
        facts |= report.model_facts(_model(opened))
    except crasp.CompileError as error:
        facts["refused"] = str(error)
    print(json.dumps(facts) if as_json else report.describe(facts, dimensions))


@app.command()
def generate(
    source: Source,
    count: Annotated[int, typer.Option("--count", "-n", min=0, help="How many words.")] = 10,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the words repeatable.")] = None,
    max_length: Annotated[
        int, typer.Option(min=0, help="A draw that gets longer is dropped and drawn again.")
    ] = MAX_LENGTH,
    prefix: Annotated[str, typer.Option(metavar="WORD", help="Start every word with this.")] = "",
    as_json: Json = False,
) -> None:
    """Sample words from a generator, one a line.

    Each token is drawn uniformly from those that the program allows.
    """
    samples = _open(source).samples(seed=seed, max_length=max_length, prefix=prefix)
    drawn = islice(samples, natural("count", count))
    if as_json:
        print(json.dumps(list(drawn)))
    else:
        sys.stdout.writelines(f"{word}\n" for word in drawn)


@app.command("list")
def list_programs(as_json: Json = False) -> None:
    """List the bundled programs."""
    programs = {name: crasp.load(file) for name, file in crasp.library.files().items()}
    if as_json:
        entries = [
            {"name": name, "description": program.description, **report.program_facts(program)}
            for name, program in programs.items()
        ]
        print(json.dumps(entries))
        return
    margin = max(map(len, programs))
    for name, program in programs.items():
        print(f"{name:{margin}}  {program.description}")


@app.command()
def show(
    source: Source,
    style: Annotated[
        ProgramFormat, typer.Option("--format", help="latex gives an align* for a paper.")
    ] = ProgramFormat.text,
    as_json: Json = False,
) -> None:
    """Print a program in canonical form."""
    program = crasp.load(source)
    text = program.to_latex() + "\n" if style == ProgramFormat.latex else str(program)
    if as_json:
        text = json.dumps({"source": text, **report.program_facts(program)}) + "\n"
    sys.stdout.write(text)
