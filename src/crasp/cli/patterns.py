"""Deciding a file of patterns."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import crasp
from crasp.automata.files import Row, read_patterns
from crasp.automata.pattern import Pattern
from crasp.automata.syntaxes import describe, readings
from crasp.base.alphabet_text import read_alphabet
from crasp.base.text import visible
from crasp.cli.group import print_array


def print_answers(file: str, as_json: bool, options: Mapping[str, Any]) -> None:
    """Nothing is printed unless every pattern can be decided."""
    alphabet = () if options["alphabet"] is None else read_alphabet(options["alphabet"])
    rows, lines, notes = read_patterns(file, alphabet), [], dict[str, list[str]]()
    shared = None if options["syntax"] else _shared_reading(rows, alphabet)
    for number, row in enumerate(rows):
        with _at(row):
            if shared is None:
                answer = crasp.definable(row.pattern, **options)
            else:
                settled: dict[str, Any] = {**options, "syntax": shared[number].syntax}
                answer = crasp.definable(row.pattern, **settled)
                answer = replace(answer, reading=describe(shared[number]))
        if answer.reading:
            notes.setdefault(answer.reading, []).append(row.place)
        cells = [answer.status, visible(row.pattern), *filter(None, [answer.needs])]
        facts = {"pattern": row.pattern, **answer.to_dict()}
        lines.append(json.dumps(facts) if as_json else "\t".join(cells) + "\n")
    for reading, (first, *others) in notes.items():
        more = f" and {len(others):,} more" if others else ""
        print(f"note: {first}{more}: {reading}", file=sys.stderr)
    if as_json:
        print_array([lines])
    else:
        sys.stdout.writelines(lines)


def _shared_reading(rows: Sequence[Row], alphabet: tuple[str, ...]) -> list[Pattern] | None:
    """The patterns, if just one syntax reads them all."""
    by_syntax: dict[str, list[Pattern]] = {}
    for row in rows:
        with _at(row):
            for pattern in readings(row.pattern, alphabet, None):
                by_syntax.setdefault(pattern.syntax, []).append(pattern)
    whole = [patterns for patterns in by_syntax.values() if len(patterns) == len(rows)]
    return whole[0] if len(whole) == 1 else None


@contextmanager
def _at(row: Row) -> Iterator[None]:
    try:
        yield
    except crasp.RegexError as error:
        raise crasp.RegexError(f"{row.place}: {error}") from None
