"""The commands that run, show and compile a program, as thin layers over the public names."""

from __future__ import annotations

import json
import os
import sys
from itertools import islice, starmap
from typing import Any, cast

import click

import crasp
from crasp.base.alphabet_text import split_alphabet
from crasp.base.errors import natural
from crasp.base.files import path_text
from crasp.base.progress import Task
from crasp.base.text import visible
from crasp.cli import words
from crasp.cli.group import (
    alphabet_option,
    app,
    columns,
    force_option,
    json_option,
    name_option,
    print_array,
    source_argument,
    split_option,
    utf8,
)
from crasp.cli.patches import patched_trace
from crasp.display.facts import (
    TARGET_ADVICE,
    aligned,
    describe,
    exact_types,
    format_locations,
    model_size,
)
from crasp.models.folder import GRAFT, check_destination
from crasp.program.interface import MAX_LENGTH

NATURAL = click.IntRange(min=0)


def _model(subject: crasp.BaseProgram | crasp.BaseModel) -> crasp.BaseModel | None:
    """The model itself, or that of a program that can be compiled with no further options."""
    if not isinstance(subject, crasp.BaseProgram):
        return subject
    return None if subject.needs_bounds else crasp.compile(cast("crasp.Program", subject))


@app.command()
@source_argument
@click.argument("given", metavar="[WORD]...", nargs=-1, type=utf8)
@click.option("--words", "file", metavar="FILE", help="Read the words from a file.")
@name_option
@split_option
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
    name: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Print each word's verdict or last label or, in RASP, its values.

    With no WORD, read a word a line from --words or standard input. A blank line is the empty
    word, and comments start with //. Put -- before a WORD that starts with a dash.
    """
    if given and file is not None:
        raise crasp.CraspError("give the words as arguments or with --words, not both")
    subject = crasp.load_any(source, name)
    lines, output = words.Lines(subject, subject.line_format(**options)), subject.output
    path = None if file is None or file == "-" else path_text(file)
    batches = lines.from_arguments(given) if given else lines.from_file(path)
    if as_json:
        print_array(starmap(output.format_json, batches))
        return
    for batch in batches:
        print(output.format_lines(*batch), end="", flush=True)


@app.command()
@source_argument
@click.argument("word", type=utf8)
@click.option(
    "--format", "style", type=click.Choice(["table", "markdown", "latex", "json"]), default="table"
)
@click.option("--where", is_flag=True, help="Say in which dimension of the model each row lives.")
@click.option(
    "--patch",
    metavar="NAME=VALUES",
    type=utf8,
    multiple=True,
    help="Run with these values in a row, as in C_l=1,1,2 or V=F,T,F. May be repeated.",
)
@name_option
@split_option
@json_option
def trace(
    source: str,
    word: str,
    style: str,
    where: bool,
    patch: tuple[str, ...],
    name: str | None,
    split: bool,
    as_json: bool,
) -> None:
    """Show every definition's value at every position.

    A model's folder is traced from its activations.
    """
    if patch and where:
        raise crasp.CraspError("--where shows a model and --patch runs a program; choose one")
    subject, style = crasp.load_any(source, name), "json" if as_json else style
    (tokens,) = subject.line_format(split).words([word])
    if (tracer := _model(subject) if where else subject) is None:
        raise crasp.CraspError("--where needs a RASP program's model; compile it first")
    result = patched_trace(tracer, tokens, patch) if patch else tracer.trace(tokens)
    print(result.format(style, columns()))
    if style == "table" and result.verdict:
        print(f"\n{result.verdict}")
    if where:
        print("\n" + format_locations(result), file=sys.stdout if style == "table" else sys.stderr)


@app.command()
@source_argument
@click.option(
    "--output", "-o", metavar="DIR", required=True, help="A new or empty folder, or a crasp model."
)
@force_option
@click.option(
    "--target",
    type=click.Choice(["olmo2", "llama"]),
    default="olmo2",
    help=f"The architecture: {TARGET_ADVICE}.",
)
@click.option("--dense", is_flag=True, help="Llama: hide the program in a random basis.")
@click.option("--seed", type=NATURAL, metavar="N", help="Chooses the basis of --dense.")
@click.option("--onnx", is_flag=True, help="Also write model.onnx.")
@click.option("--gguf", is_flag=True, help="Llama: also write model.gguf, for llama.cpp.")
@click.option("--keep", is_flag=True, help="Keep every definition readable in the residual stream.")
@click.option("--no-check", is_flag=True, help="Do not check each step against the interpreter.")
@alphabet_option
@click.option(
    "--max-length", type=int, metavar="N", help="RASP, matches and Llama: the longest word."
)
@click.option("--name", metavar="NAME", help="RASP: the sequence to compile, if not the last.")
@json_option
def compile(
    source: str,
    output: str,
    name: str | None,
    force: bool,
    onnx: bool,
    gguf: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Write a Hugging Face checkpoint that computes the program.

    A RASP program needs --alphabet and --max-length, and --target llama needs --max-length. A
    program that matches tokens needs --alphabet if it declares none.
    """
    program: Any = crasp.load_any(source, name, weights=False)
    if options["alphabet"] is not None:
        options["alphabet"] = split_alphabet(options["alphabet"], spaces=program.needs_bounds)
    check_destination(output, force)
    model = crasp.compile(program, check=not options.pop("no_check"), **options)
    model.save(output, onnx=onnx, gguf=gguf, force=force)
    facts = model.network_facts()
    if as_json:
        print(json.dumps({"folder": output, **facts}))
        return
    types = exact_types(facts["exact_lengths"])
    accuracy = f"within {model.tolerance:.1g} up" if model.tolerance else "exact"
    print(
        f"Wrote {visible(output)}: {model_size(facts)}, "
        f"{accuracy} to {model.exact_lengths.float32:,} symbols in {types}.",
        file=sys.stderr,
    )


@app.command()
@source_argument
@click.option("--dimensions", is_flag=True, help="Also name each residual dimension.")
@click.option("--circuit", is_flag=True, help="Print a Llama model's circuit instead.")
@click.option("--dot", is_flag=True, help="Print that circuit for Graphviz.")
@name_option
@split_option
@json_option
def info(
    source: str,
    dimensions: bool,
    circuit: bool,
    dot: bool,
    name: str | None,
    split: bool,
    as_json: bool,
) -> None:
    """Give the alphabet, depth, target, model size and exact lengths.

    For a RASP program, give its layers and heads, and say whether it is causal.
    """
    subject: Any
    if os.path.exists(os.path.join(source, GRAFT)):
        subject = crasp.load_graft(source)
    else:
        subject = crasp.load_any(source, name)
        subject.line_format(split)  # This refuses an option that does not apply.
    if circuit or dot:
        if dimensions or (dot and as_json):
            raise crasp.CraspError("--circuit takes one of --json and --dot, and no --dimensions")
        if isinstance(subject, crasp.BaseProgram):
            raise crasp.CraspError(
                "only a model has a circuit; compile with --target llama, and give the folder"
            )
        graph = subject.circuit
        print(graph.to_dot().rstrip() if dot else graph.to_json() if as_json else graph.format())
        return
    facts = subject.facts()
    if not isinstance(subject, crasp.BaseProgram | crasp.BaseModel):
        places = [f"{visible(x.name)}: {x.place}" for x in subject.slots] * dimensions
        print(json.dumps(facts) if as_json else "\n".join([str(subject), *places]))
        return
    try:
        if model := _model(subject):
            facts |= model.network_facts()
    except crasp.CompileError as error:
        facts["refused"] = str(error)
    print(json.dumps(facts) if as_json else describe(subject.kind, facts, dimensions))


@app.command()
@source_argument
@click.option(
    "--count", "-n", type=NATURAL, metavar="N", help="How many: 10 words, or 1 for a prompt."
)
@click.option("--seed", type=NATURAL, metavar="N", help="Makes the words repeatable.")
@click.option(
    "--max-length",
    type=NATURAL,
    default=MAX_LENGTH,
    metavar="N",
    help="Of a word, or of what follows a prompt. A longer draw is dropped and drawn again.",
)
@click.option("--prefix", type=utf8, default="", metavar="WORD", help="Start every word with this.")
@click.option(
    "--prompt", type=utf8, metavar="WORD", help="Print what follows this, which may be any word."
)
@json_option
def generate(
    source: str, count: int | None, prefix: str, prompt: str | None, as_json: bool, **options: Any
) -> None:
    """Sample words from a generator, one a line, or go on from a prompt.

    A generator draws each token uniformly from those that it allows. A program with OUTPUT lines
    appends its label until that is EOS.
    """
    if prefix and prompt is not None:
        raise crasp.CraspError("give --prefix, which the generator has to allow, or --prompt")
    subject = crasp.load_any(source)
    if prompt is None:
        found, count = subject.samples(prefix=prefix, **options), 10 if count is None else count
    else:
        endings, count = subject.completions(prompt, **options), 1 if count is None else count
        found = map(cast("crasp.Program", subject).text_of, endings)
    with Task("generating", natural("count", count)) as task:
        drawn = task.counting(islice(found, count))
        if as_json:
            print(json.dumps(list(drawn)))
        else:
            sys.stdout.writelines(f"{word}\n" for word in drawn)


@app.command("list")
@click.option("--rasp", is_flag=True, help="List the RASP programs instead.")
@json_option
def list_programs(rasp: bool, as_json: bool) -> None:
    """List the bundled programs."""
    if rasp:
        entries = [
            {"name": name, "description": make.__doc__, **make().facts()}
            for name, make in crasp.rasp.library.PROGRAMS.items()
        ]
    else:
        programs = {name: crasp.load(file) for name, file in crasp.library.files().items()}
        entries = [
            {"name": name, "description": program.description, **program.facts()}
            for name, program in programs.items()
        ]
    rows = [(entry["name"], entry["description"]) for entry in entries]
    print(json.dumps(entries) if as_json else aligned(rows))


@app.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
def repl(files: tuple[str, ...]) -> None:
    """Try C-RASP and RASP a line at a time.

    Each value is shown on an example. Each FILE is loaded first. Type :help for more.
    """
    from crasp.cli.repl import Repl  # It loads RASP, which the other commands may not need.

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
        text = json.dumps({"source": text, **program.facts()}) + "\n"
    sys.stdout.write(text)
