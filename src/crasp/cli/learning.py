"""The commands that find programs: from examples, from a model, and from a larger program."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

import click

import crasp
from crasp.base.files import check_unused, write_text
from crasp.base.text import counted, visible
from crasp.cli.data import span
from crasp.cli.group import (
    alphabet_option,
    app,
    force_option,
    json_option,
    source_argument,
    syntax_option,
    utf8,
)

_RANGE, _LISTED = "LEAST-GREATEST", 20
_FOR_FILES = "rasp", "generator"
_FOR_MODELS = "target", "regex", "syntax", "length", "test_length"

output_option = click.option("--output", "-o", metavar="FILE", help="Write the program here.")
timeout_option = click.option(
    "--timeout", type=float, default=60, metavar="SECONDS", help="When to stop."
)
seed_option = click.option(
    "--seed", type=int, default=0, metavar="N", help="Equal seeds give equal programs."
)


@app.command()
@click.argument("file", required=False)
@click.option("--model", metavar="DIR", help="Learn from this checkpoint's answers instead.")
@click.option("--rasp", is_flag=True, help="Learn RASP, with an output for each token.")
@click.option("--generator", is_flag=True, help="Learn the next symbols, not the labels.")
@alphabet_option
@click.option(
    "--noise",
    type=float,
    metavar="SHARE",
    help="Of labels that may be wrong.  [default: 0; 0.02 for a model]",
)
@click.option(
    "--extensions/--no-extensions", default=True, help="Allow periods and windows, where needed."
)
@click.option("--target", metavar="PROGRAM", help="With --model: prove the result equal to this.")
@click.option("--regex", type=utf8, metavar="PATTERN", help="A regex in place of --target.")
@syntax_option
@click.option(
    "--length", type=span, metavar=_RANGE, help="With --model: the lengths to learn from."
)
@click.option(
    "--test-length",
    type=span,
    multiple=True,
    metavar=_RANGE,
    help="With --model: further lengths to compare at.",
)
@timeout_option
@seed_option
@output_option
@force_option
@json_option
def learn(
    file: str | None,
    model: str | None,
    output: str | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Learn a program from labelled words, or from a trained model.

    FILE is what `crasp sample` writes, a CSV or TSV table, FLaRe's folder, or - for standard input.
    The exit status is 1 if no program is found or the target is refuted, and 3 if that is unknown.
    """
    if (file is None) == (model is None):
        raise crasp.CraspError("give either a FILE of examples or --model DIR")
    options["test_length"] = list(options["test_length"]) or None
    for name in _FOR_FILES if model is not None else _FOR_MODELS:
        if options.pop(name) not in (None, False):
            use = "a FILE" if model is not None else "--model"
            raise crasp.CraspError(f"--{name.replace('_', '-')} goes with {use}")
    if output is not None:
        check_unused(output, force)
    given = {name: value for name, value in options.items() if value is not None}
    found: Any
    try:
        found = (
            crasp.learn_from_file(file, **given) if file else crasp.learn_from_model(model, **given)
        )
        failure = None
    except crasp.NotLearned as error:
        found, failure = error.best, str(error)
    is_described = isinstance(found, crasp.Description)
    program = found.program if is_described else found
    facts = {"learned": not failure, "language": program.language, "program": program.source}
    facts |= (
        found.to_dict()
        if is_described
        else {"suspects": [x.to_dict() for x in getattr(found, "suspects", ())]}
    )
    if failure:
        facts["best"], facts["program"] = facts["program"], None
    if as_json:
        print(json.dumps(facts))
    elif failure:
        print(program.source, file=sys.stderr)
    if not failure:
        _give(program, output, as_json)
    if not as_json and is_described:
        print(f"\n{found.report()}", file=sys.stderr)
    elif not as_json and not failure:
        _print_suspects(getattr(found, "suspects", []))
    if failure:
        print(f"not learned: {failure}", file=sys.stderr)
        return 1
    verdict = found.verdict if is_described else None
    return 0 if verdict is None else {"proved": 0, "refuted": 1, "unknown": 3}[verdict.status]


def _give(program: crasp.BaseProgram, output: str | None, as_json: bool) -> None:
    if output is not None:
        write_text(output, program.source)
        is_rasp, has_suffix = (
            program.language == "RASP",
            os.path.splitext(output)[1].lower() == ".rasp",
        )
        advice = (
            f" It is in {program.language}, so its name must{' not' * has_suffix} end in .rasp."
        )
        print(f"Wrote {visible(output)}.{advice * (is_rasp != has_suffix)}", file=sys.stderr)
    elif not as_json:
        sys.stdout.write(program.source)
        sys.stdout.flush()


def _print_suspects(suspects: list[Any]) -> None:
    if suspects:
        print(f"\n{counted(len(suspects), 'label')} may be wrong:", file=sys.stderr)
    for suspect in suspects[:_LISTED]:
        print(f"  {suspect}", file=sys.stderr)
    if len(suspects) > _LISTED:
        print(f"  and {len(suspects) - _LISTED:,} more, which --json lists", file=sys.stderr)


@app.command()
@source_argument
@click.option("--by", type=click.Choice(["size", "depth"]), default="size", help="What to lessen.")
@click.option("--quick", is_flag=True, help="Try only the cheapest ways.")
@timeout_option
@seed_option
@output_option
@force_option
@json_option
def minimize(source: str, output: str | None, force: bool, as_json: bool, **options: Any) -> None:
    """Print a smaller or shallower program that is proved equal to PROGRAM.

    Its opening comment has the sizes, and says "minimal" only if that is proved too.
    """
    if output is not None:
        check_unused(output, force)
    found = crasp.minimize(crasp.load(source), **options)
    if as_json:
        print(json.dumps(found.to_dict()))
    _give(found, output, as_json)
