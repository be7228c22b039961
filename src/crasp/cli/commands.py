"""The commands that run, show and compile a program, as thin layers over the public names."""

from __future__ import annotations

import json
import os
import sys
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

import crasp
from crasp.base.alphabet_text import split_alphabet
from crasp.base.errors import natural
from crasp.base.files import open_text, path_text, write_text
from crasp.base.text import visible
from crasp.cli import report, words
from crasp.cli.group import (
    alphabet_option,
    app,
    columns,
    force_option,
    json_option,
    source_argument,
    utf8,
)
from crasp.cli.sources import Rasp, open_source, rasp_definitions, rasp_options, split_option
from crasp.loading import is_rasp
from crasp.models.folder import check_destination
from crasp.program.recognizer import MAX_LENGTH

if TYPE_CHECKING:
    from crasp.rasp import RaspTrace

NATURAL = click.IntRange(min=0)


def _model(opened: crasp.Program | crasp.Model) -> crasp.Model:
    return crasp.compile(opened) if isinstance(opened, crasp.Program) else opened


@app.command()
@source_argument
@click.argument("given", metavar="[WORD]...", nargs=-1, type=utf8)
@click.option("--words", "file", metavar="FILE", help="Read the words from a file.")
@rasp_options
@click.option(
    "--spaces",
    type=click.Choice(["keep", "strip"]),
    help="RASP: whether white space at the ends of a line is tokens.",
)
@json_option
def run(
    source: str,
    given: tuple[str, ...],
    file: str | None,
    spaces: str | None,
    as_json: bool,
    **rasp: Any,
) -> None:
    """Print each word's verdict or, in RASP, its values.

    With no WORD, read a word a line from --words or standard input. A blank line is the empty
    word, and comments start with //. Put -- before a WORD that starts with a dash.
    """
    if given and file is not None:
        raise crasp.CraspError("give the words as arguments or with --words, not both")
    opened = open_source(source, **rasp)
    if isinstance(opened, Rasp):
        judge = words.Judge(
            opened.run,
            lambda batch: list(map(opened.run, batch)),
            opened.is_comment,
            spaces or opened.spaces,
        )
    elif spaces is not None:
        raise crasp.CraspError("--spaces is for RASP; in C-RASP, white space is never a symbol")
    else:
        judge = words.Judge(
            opened.accepts,
            lambda batch: opened.accepts_all(batch).tolist(),
            opened.encoding.is_comment,
            "strip",
        )
    if given:
        batches = words.judge_arguments(judge, given)
    else:
        batches = words.judge_file(judge, None if file is None or file == "-" else path_text(file))
    (words.print_json if as_json else words.print_lines)(batches)


@app.command()
@source_argument
@click.argument("word", type=utf8)
@click.option(
    "--format", "style", type=click.Choice(["table", "markdown", "latex", "json"]), default="table"
)
@click.option("--where", is_flag=True, help="Say in which dimension of the model each row lives.")
@rasp_options
@json_option
def trace(source: str, word: str, style: str, where: bool, as_json: bool, **rasp: Any) -> None:
    """Show every definition's value at every position.

    A model's folder is traced from its activations.
    """
    from crasp.display.tables import format_locations, format_trace

    opened, style = open_source(source, **rasp), "json" if as_json else style
    result: crasp.Trace | RaspTrace
    if not isinstance(opened, Rasp):
        result = (_model(opened) if where else opened).trace(word)
    elif where and isinstance(opened.program, crasp.rasp.SOp):
        raise crasp.CraspError("--where needs a RASP program's model; compile it first")
    else:
        result = opened.program.trace(opened.tokens(word))
    print(format_trace(result, style, columns()))
    if style == "table" and isinstance(result, crasp.Trace):
        print("\naccept" if result.accepted else "\nreject")
    if where:
        print("\n" + format_locations(result), file=sys.stdout if style == "table" else sys.stderr)


@app.command()
@source_argument
@click.option(
    "--output", "-o", metavar="DIR", required=True, help="A new or empty folder, or a crasp model."
)
@force_option
@click.option("--onnx", is_flag=True, help="Also write model.onnx.")
@click.option("--keep", is_flag=True, help="Keep every definition readable in the residual stream.")
@click.option("--no-check", is_flag=True, help="Do not check each step against the interpreter.")
@alphabet_option
@click.option("--max-length", type=int, metavar="N", help="RASP: the length of the longest word.")
@click.option("--name", metavar="NAME", help="RASP: the sequence to compile, if not the last.")
@json_option
def compile(
    source: str,
    output: str,
    force: bool,
    onnx: bool,
    keep: bool,
    no_check: bool,
    alphabet: str | None,
    max_length: int | None,
    name: str | None,
    as_json: bool,
) -> None:
    """Write a Hugging Face checkpoint that computes the program.

    A RASP program needs --alphabet and --max-length.
    """
    model: crasp.Model | crasp.RaspModel
    if is_rasp(path_text(source)):
        if alphabet is None or max_length is None:
            raise crasp.CraspError("a RASP program needs --alphabet and --max-length")
        sequence, symbols = (
            rasp_definitions(source).output(name),
            split_alphabet(alphabet, spaces=True),
        )
        check_destination(output, force)
        model = crasp.compile(
            sequence, alphabet=symbols, max_length=max_length, keep=keep, check=not no_check
        )
    elif (alphabet, max_length, name) != (None, None, None):
        raise crasp.CraspError("--alphabet, --max-length and --name are for RASP programs")
    else:
        program = crasp.load(source)
        check_destination(output, force)
        model = crasp.compile(program, keep=keep, check=not no_check)
    model.save(output, onnx=onnx, force=force)
    facts = report.model_facts(model)
    if as_json:
        print(json.dumps({"folder": output, **facts}))
        return
    types = "float32 only" if model.exact_lengths.bfloat16 is None else "float32 and bfloat16"
    tolerance = model.tolerance if isinstance(model, crasp.RaspModel) else 0
    accuracy = f"within {tolerance:.1g} up" if tolerance else "exact"
    print(
        f"Wrote {visible(output)}: {report.model_size(facts)}, "
        f"{accuracy} to {model.exact_lengths.float32:,} symbols in {types}.",
        file=sys.stderr,
    )


@app.command()
@source_argument
@click.option("--dimensions", is_flag=True, help="Also name each residual dimension.")
@rasp_options
@json_option
def info(source: str, dimensions: bool, as_json: bool, **rasp: Any) -> None:
    """Give the alphabet, depth, model size and exact lengths.

    For a RASP program, give its layers and heads, and say whether it is causal.
    """
    opened = open_source(source, **rasp)
    if isinstance(opened, Rasp):
        if isinstance(opened.program, crasp.rasp.SOp):
            facts = report.rasp_facts(opened.program)
            print(json.dumps(facts) if as_json else report.describe_rasp(facts))
        else:
            facts = report.rasp_model_facts(opened.program)
            print(json.dumps(facts) if as_json else report.describe(facts, dimensions))
        return
    facts = report.program_facts(opened if isinstance(opened, crasp.Program) else opened.program)
    try:
        facts |= report.model_facts(_model(opened))
    except crasp.CompileError as error:
        facts["refused"] = str(error)
    print(json.dumps(facts) if as_json else report.describe(facts, dimensions))


@app.command()
@source_argument
@click.option("--count", "-n", type=NATURAL, default=10, metavar="N", help="How many words.")
@click.option("--seed", type=NATURAL, metavar="N", help="Makes the words repeatable.")
@click.option(
    "--max-length",
    type=NATURAL,
    default=MAX_LENGTH,
    metavar="N",
    help="A draw that gets longer is dropped and drawn again.",
)
@click.option("--prefix", type=utf8, default="", metavar="WORD", help="Start every word with this.")
@json_option
def generate(
    source: str, count: int, seed: int | None, max_length: int, prefix: str, as_json: bool
) -> None:
    """Sample words from a generator, one a line.

    Each token is drawn uniformly from those that the program allows.
    """
    if isinstance(opened := open_source(source), Rasp):
        raise crasp.CraspError("generate takes a C-RASP generator; in Python, RASP has .decode")
    samples = opened.samples(seed=seed, max_length=max_length, prefix=prefix)
    drawn = islice(samples, natural("count", count))
    if as_json:
        print(json.dumps(list(drawn)))
    else:
        sys.stdout.writelines(f"{word}\n" for word in drawn)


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
    from crasp.display.page.seal import check_replaceable

    opened, text = open_source(source, name, split), None
    if isinstance(opened, Rasp):
        if os.path.isfile(source):
            with open_text(source) as stream:
                text = stream.read()
        page = crasp.explore(
            opened.program,
            [*map(opened.tokens, given)],
            title=os.path.basename(source),
            source=text,
        )
    else:
        page = crasp.explore(opened, given, title=os.path.basename(source.rstrip(os.sep)))
    if not force:
        check_replaceable(path_text(file))
    write_text(path_text(file), page)
    print(f"Wrote {visible(file)}. Open it in a browser.", file=sys.stderr)


@app.command("list")
@click.option("--rasp", is_flag=True, help="List the RASP programs instead.")
@json_option
def list_programs(rasp: bool, as_json: bool) -> None:
    """List the bundled programs."""
    if rasp:
        entries = [
            {"name": name, "description": make.__doc__, **report.rasp_facts(make())}
            for name, make in crasp.rasp.library.PROGRAMS.items()
        ]
    else:
        programs = {name: crasp.load(file) for name, file in crasp.library.files().items()}
        entries = [
            {"name": name, "description": program.description, **report.program_facts(program)}
            for name, program in programs.items()
        ]
    rows = [(entry["name"], entry["description"]) for entry in entries]
    print(json.dumps(entries) if as_json else report.aligned(rows))


@app.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
def repl(files: tuple[str, ...]) -> None:
    """Try C-RASP and RASP a line at a time.

    Each value is shown on an example. Each FILE is loaded first. Type :help for more.
    """
    from crasp.cli.repl import Repl

    Repl(files).interact()


@app.command()
@source_argument
@click.option("--format", "style", type=click.Choice(["text", "latex"]), default="text")
@json_option
def show(source: str, style: str, as_json: bool) -> None:
    """Print a program in canonical form, or for a paper."""
    program = crasp.load(source)
    text = program.to_latex() + "\n" if style == "latex" else str(program)
    if as_json:
        text = json.dumps({"source": text, **report.program_facts(program)}) + "\n"
    sys.stdout.write(text)
