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
from crasp.base.extras import require
from crasp.base.files import path_text
from crasp.base.progress import Task
from crasp.base.text import visible
from crasp.cli import words
from crasp.cli.group import (
    alphabet_option,
    app,
    chosen_format,
    columns,
    count_option,
    force_option,
    format_option,
    json_option,
    max_length_option,
    name_option,
    output_option,
    print_array,
    rasp_option,
    seed_option,
    sequence_options,
    source_argument,
    target_option,
    utf8,
)
from crasp.cli.patches import patched_trace
from crasp.display.facts import (
    aligned,
    describe,
    exact_types,
    format_locations,
    model_size,
)
from crasp.models.folder import GRAFT, check_destination, config_entry
from crasp.program.interface import MAX_LENGTH


def _model(subject: crasp.BaseProgram | crasp.BaseModel) -> crasp.BaseModel | None:
    """The model itself, or that of a program that can be compiled with no further options."""
    if not isinstance(subject, crasp.BaseProgram):
        return subject
    return None if subject.needs_bounds else crasp.compile(cast("crasp.Program", subject))


@app.command()
@source_argument
@click.argument("given", metavar="[WORD]...", nargs=-1, type=utf8)
@click.option("--words", "file", metavar="FILE", help="Read the words from a file.")
@sequence_options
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
@format_option("table", "markdown", "latex", "json")
@click.option("--where", is_flag=True, help="Say in which dimension of the model each row lives.")
@click.option(
    "--patch",
    metavar="NAME=VALUES",
    type=utf8,
    multiple=True,
    help="Run with these values in a row, as in C_l=1,1,2 or V=F,T,F. May be repeated.",
)
@sequence_options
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
    subject, style = crasp.load_any(source, name), chosen_format(style, "table", as_json)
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
@output_option(required=True)
@force_option
@target_option(default="olmo2")
@click.option("--dense", is_flag=True, help="Llama: hide the program in a random basis.")
@seed_option("0, for the basis of --dense")
@click.option("--onnx", is_flag=True, help="Also write model.onnx.")
@click.option("--gguf", is_flag=True, help="Llama: also write model.gguf, for llama.cpp.")
@click.option("--keep", is_flag=True, help="Keep every definition readable in the residual stream.")
@click.option("--no-check", is_flag=True, help="Do not check each step against the interpreter.")
@alphabet_option
@max_length_option()
@name_option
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

    -o names a new or empty folder, or a compiled model. A RASP program needs --alphabet and
    --max-length, and --target llama needs --max-length. A program that matches tokens needs
    --alphabet if it declares none.
    """
    program: Any = crasp.load_any(source, name, weights=False)
    if options["alphabet"] is not None:
        options["alphabet"] = split_alphabet(options["alphabet"], spaces=program.needs_bounds)
    check_destination(output, force)
    for extra, is_needed in ("onnx", onnx), ("gguf", gguf and options["target"] == "llama"):
        if is_needed:
            require(extra, extra)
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
@sequence_options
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
@count_option("10, or 1 for a prompt")
@seed_option("a new one each time")
@max_length_option(default=MAX_LENGTH)
@click.option("--prefix", type=utf8, default="", metavar="WORD", help="Start every word with this.")
@click.option(
    "--prompt", type=utf8, metavar="WORD", help="Print what follows this, which may be any word."
)
@json_option
def generate(
    source: str, count: int | None, prefix: str, prompt: str | None, as_json: bool, **options: Any
) -> None:
    """Draw words from a generator, or go on from a prompt.

    A generator draws each token uniformly from those that it allows, and a draw that passes
    --max-length is dropped and drawn again. A program with OUTPUT lines appends its label until
    that is EOS. A prompt does not count towards the length.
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
@rasp_option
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
@format_option("text", "latex")
@json_option
def show(source: str, style: str, as_json: bool) -> None:
    """Print a program in canonical form, or for a paper."""
    entry = config_entry(source)  # A Llama may have been trained since it had this program.
    is_llama = entry is not None and "rasp" not in entry
    program: Any = crasp.load_model(source).program if is_llama else crasp.load(source)
    text = program.to_latex() + "\n" if style == "latex" else str(program)
    if as_json:
        text = json.dumps({"source": text, **program.facts()}) + "\n"
    sys.stdout.write(text)
