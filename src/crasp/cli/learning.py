"""The commands that find programs: from examples, from a model, and from a larger program."""

from __future__ import annotations

import json
import sys
from typing import Any

import click

import crasp
from crasp.base.files import check_unused, write_text
from crasp.base.text import counted, visible
from crasp.cli.group import (
    PROOF_STATUS,
    Status,
    alphabet_option,
    app,
    extensions_option,
    force_option,
    generator_option,
    json_option,
    length_option,
    output_option,
    rasp_option,
    regex_option,
    seed_option,
    source_argument,
    syntax_option,
    test_length_option,
    timeout_option,
    together,
)

_LISTED = 20
_FOR_FILES = "rasp", "generator"
_FOR_MODELS = "against", "regex", "syntax", "length", "test_length"

search_options = together(
    timeout_option(default=60), seed_option(default=0), output_option(), force_option, json_option
)


@app.command()
@click.argument("file", required=False)
@click.option("--model", metavar="DIR", help="Learn from this checkpoint's answers instead.")
@rasp_option
@generator_option
@alphabet_option
@click.option(
    "--noise",
    type=float,
    metavar="SHARE",
    help="Of labels that may be wrong.  [default: 0; 0.02 for a model]",
)
@extensions_option(default=True)
@click.option("--against", metavar="PROGRAM", help="Prove the result equal to this.")
@regex_option()
@syntax_option
@length_option("1-50, or a model's own")
@test_length_option
@search_options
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
    The options from --against to --test-length go with --model. The exit status is 1 if no program
    is found or the proof of it fails, and 3 if that proof ends in "unknown".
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
    try:
        if file is None:
            found: Any = crasp.learn_from_model(model, **given)
        else:
            found = crasp.learn_from_file(file, **given)
    except crasp.NotLearned as error:
        if as_json:
            facts = _facts(error.best)
            print(
                json.dumps({**facts, "learned": False, "program": None, "best": facts["program"]})
            )
        else:
            print(error.best, file=sys.stderr)
        print(f"not learned: {error}", file=sys.stderr)
        return Status.NO
    if isinstance(found, crasp.Description):
        _give(found.program, found.report().splitlines(), output, as_json and _facts(found))
        return Status.DONE if found.verdict is None else PROOF_STATUS[found.verdict.status]
    _give(found, _suspects(getattr(found, "suspects", [])), output, as_json and _facts(found))
    return Status.DONE


def _facts(found: Any) -> dict[str, Any]:
    if isinstance(found, crasp.Description):
        return {"learned": True, "language": found.program.language, **found.to_dict()}
    suspects = [x.to_dict() for x in getattr(found, "suspects", ())]
    facts = {"language": found.language, "program": found.source, "suspects": suspects}
    return {"learned": True, **facts}


def _suspects(suspects: list[Any]) -> list[str]:
    lines = [f"{counted(len(suspects), 'label')} may be wrong:"] * bool(suspects)
    lines += [f"  {suspect}" for suspect in suspects[:_LISTED]]
    more = len(suspects) - _LISTED
    return lines + [f"  and {more:,} more, which --json lists"] * (more > 0)


def _give(program: crasp.BaseProgram, report: list[str], output: str | None, facts: Any) -> None:
    """Beside a program the report is in comments, so that what is printed can be run."""
    is_rasp = program.language == "RASP"
    if output is not None:
        write_text(output, program.source)
    if facts:
        print(json.dumps(facts))
    elif output is None:
        comments = [f"{'#' if is_rasp else '//'} {line}\n" for line in report]
        sys.stdout.writelines([program.source, "\n" * bool(report), *comments])
    else:
        sys.stdout.writelines(f"{line}\n" for line in report)
    if output is not None:
        has_suffix = output.lower().endswith(".rasp")
        advice = f" To be read, its name must{' not' * has_suffix} end in .rasp."
        print(f"Wrote {visible(output)}.{advice * (is_rasp != has_suffix)}", file=sys.stderr)


@app.command()
@source_argument
@click.option("--by", type=click.Choice(["size", "depth"]), default="size", help="What to lessen.")
@click.option("--quick", is_flag=True, help="Try only the cheapest ways.")
@search_options
def minimize(source: str, output: str | None, force: bool, as_json: bool, **options: Any) -> None:
    """Print a smaller or shallower program that is proved equal.

    Its opening comment has the sizes, and says "minimal" only if that is proved too.
    """
    if output is not None:
        check_unused(output, force)
    found = crasp.minimize(crasp.load(source), **options)
    _give(found, [], output, as_json and found.to_dict())
