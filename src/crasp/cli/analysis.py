"""The commands that are about a whole language."""

from __future__ import annotations

import json
import math
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

import crasp
from crasp.base.deadline import OutOfTime, until
from crasp.base.text import shortened, visible
from crasp.cli.group import (
    PROOF_STATUS,
    Status,
    alphabet_option,
    app,
    columns,
    extensions_option,
    generator_option,
    json_option,
    print_array,
    regex_option,
    syntax_option,
    timeout_option,
    utf8,
)
from crasp.models.folder import is_model_folder


@app.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="[B]", required=False)
@regex_option()
@syntax_option
@click.option("--subset", is_flag=True, help="B accepts every word that A accepts.")
@click.option("--superset", is_flag=True, help="A accepts every word that B accepts.")
@click.option("--empty", is_flag=True, help="A accepts no word.")
@click.option("--universal", is_flag=True, help="A accepts every word.")
@click.option("--always", metavar="NAME", help="This definition of A holds at every position.")
@alphabet_option
@timeout_option(default=10)
@click.option("--memory", type=int, default=1000, metavar="MB", help="The memory cap.")
@click.option(
    "--engine", type=click.Choice(["search", "arithmetic", "spacer"]), help="Use only this engine."
)
@click.option("--invariant", is_flag=True, help="Print the proof's invariant.")
@json_option
def prove(first: str, second: str | None, regex: str | None, as_json: bool, **options: Any) -> int:
    """Prove a claim for every length, or find a counterexample.

    By default the claim is that A and B, or A and --regex, accept the same words. The exit status
    is 0 if it is proved, 1 if it is refuted, and 3 if that is unknown.
    """
    given = {
        flag: options.pop(flag) for flag in ("subset", "superset", "empty", "universal", "always")
    }
    flag, *others = [flag for flag in given if given[flag] not in (None, False)] or ["equivalent"]
    if others:
        raise crasp.CraspError(f"--{flag} and --{others[0]} are two claims; give one")
    compares = flag in ("equivalent", "subset", "superset")
    if (second is not None) + (regex is not None) != compares:
        advice = "give either a second program or --regex to compare with"
        raise crasp.CraspError(advice if compares else f"--{flag} is a claim about one program")
    files = [first] if second is None else [first, second]
    kind: Any = "included" if flag in ("subset", "superset") else flag
    order, regexes = -1 if flag == "superset" else 1, [] if regex is None else [regex]
    labels = [*map(_label, files), *(f"the regex {shortened(x)}" for x in regexes)]
    # The timeout covers reading the programs and, if that is a small part of it, Python's start.
    timeout, claim = options["timeout"], getattr(crasp, kind)
    deadline = time.monotonic() + timeout - min(time.process_time(), timeout / 4)
    try:
        with until(deadline if timeout > 0 else math.inf):
            sides = [*map(crasp.load, files), *regexes][::order]
    except OutOfTime:
        verdict = crasp.Verdict.unprepared(kind, given["always"])
    else:
        options["timeout"] = max(deadline - time.monotonic(), 1e-9) if timeout > 0 else timeout
        verdict = claim(*sides, *[given["always"]] * (flag == "always"), **options)
    if as_json:
        print(json.dumps(verdict.to_dict()))
    else:
        with until(max(deadline + timeout / 10, time.monotonic() + 0.1)):
            print(verdict.report(labels[::order], options["invariant"], columns()))
    return PROOF_STATUS[verdict.status]


def _label(source: str) -> str:
    """A model has a longest word, so a claim for every length is about its program."""
    return "the program of " * is_model_folder(source) + shortened(source, 200)


@app.command()
@click.argument("pattern", type=utf8, required=False)
@click.option("--patterns", "file", metavar="FILE", help="Decide a pattern a line, or a table.")
@syntax_option
@alphabet_option
@click.option("--end-marker", is_flag=True, help="Read the verdict after the last symbol.")
@extensions_option(default=False)
@click.option("--max-period", type=int, default=12, metavar="M", help="The largest period to try.")
@click.option("--max-window", type=int, default=3, metavar="K", help="How far to try looking back.")
@generator_option
@click.option("--no-minimize", is_flag=True, help="Keep the lines that follow the automaton.")
@json_option
def regex(
    pattern: str | None,
    file: str | None,
    generator: bool,
    no_minimize: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Print a program for a regular language, or why there is none.

    The exit status is 0 with a program and 1 without. A file of patterns gets a line for each,
    and status 0.
    """
    if (pattern is None) == (file is None):
        raise crasp.CraspError("give either a PATTERN or --patterns FILE")
    if pattern is None:
        if generator:
            raise crasp.CraspError("--patterns only decides; give one PATTERN for its generator")
        _print_answers(crasp.definable_all(str(file), **options), as_json)
        return Status.DONE

    answer = crasp.definable(pattern, **options)
    facts = {"pattern": pattern, **answer.to_dict()}
    if answer:
        program = answer.program(generator)
        text = facts["program"] = str(program if no_minimize else _shorter(program))
    else:
        text = f"{answer}\n"
        with suppress(crasp.RegexError):  # The plain answer stands even if this is too large.
            if not options["extensions"]:
                options |= {"extensions": True, "syntax": answer.syntax}
                extended = replace(crasp.definable(pattern, **options), reading=answer.reading)
                facts["with_extensions"], text = extended.to_dict(), f"{extended}\n"
                if extended:
                    text = f"{answer}\nWith {extended.needs} it is definable: add --extensions.\n"
    sys.stdout.write(json.dumps(facts) + "\n" if as_json else text)
    return Status.DONE if answer else Status.NO


def _shorter(program: crasp.Program) -> crasp.Program:
    """Minimized, if it is small enough for that to be quick and the result is less to read."""
    if program.is_generator or not 2 < len(program.names) <= 40 or len(program.alphabet) > 6:
        return program
    found = crasp.minimize(program, 5, quick=True)
    is_less = len(found.machine.operations) < len(program.machine.operations)
    return found if is_less and len(found.names) < len(program.names) else program


def _print_answers(answers: list[tuple[str, str, crasp.Definability]], as_json: bool) -> None:
    lines, notes = [], defaultdict(list)
    for place, pattern, answer in answers:
        if answer.reading:
            notes[answer.reading].append(place)
        cells = [answer.status, visible(pattern), *filter(None, [answer.needs])]
        facts = {"pattern": pattern, **answer.to_dict()}
        lines.append(json.dumps(facts) if as_json else "\t".join(cells) + "\n")
    for reading, (first, *others) in notes.items():
        more = f" and {len(others):,} more" if others else ""
        print(f"note: {first}{more}: {reading}", file=sys.stderr)
    if as_json:
        print_array([lines])
    else:
        sys.stdout.writelines(lines)
