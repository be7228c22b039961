"""Judging the words given to `crasp run`, a batch at a time."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from crasp.errors import CraspError, WordError
from crasp.program import Program
from crasp.text import open_text, visible

if TYPE_CHECKING:
    from crasp.transformer.model import Model

_BATCH_CHARACTERS = 1 << 18

Batch = list[tuple[str, bool]]


def judge_arguments(judge: Program | Model, words: list[str]) -> Iterator[Batch]:
    places = (f"word {number}: " if len(words) > 1 else "" for number in range(1, len(words) + 1))
    yield [(word, _verdict(judge, word, place)) for word, place in zip(words, places, strict=True)]


def judge_file(judge: Program | Model, path: str | None) -> Iterator[Batch]:
    """Read a word a line, from standard input if there is no path."""
    if path is None and sys.stdin is None:
        raise CraspError("there are no words: give them as arguments, or with --words")
    label = "standard input" if path is None else path
    with open_text(sys.stdin.fileno() if path is None else path, label) as stream:
        size = 1 if stream.isatty() else _BATCH_CHARACTERS
        if stream.isatty():
            print("Type a word a line, and end with Ctrl-D.", file=sys.stderr)
        first = 1
        while lines := ([line] if (line := stream.readline()) else []):
            lines += stream.readlines(size) if size > 1 else []
            stripped = [line.strip() for line in lines]
            words = [word for word in stripped if not word.startswith("//")]
            try:
                yield list(zip(words, judge.accepts_all(words).tolist(), strict=True))
            except WordError:  # Go through it again, to answer up to the bad line and name it.
                for number, word in enumerate(stripped, start=first):
                    if not word.startswith("//"):
                        yield [(word, _verdict(judge, word, f"{visible(label)}:{number}: "))]
            first += len(lines)


def _verdict(judge: Program | Model, word: str, place: str) -> bool:
    try:
        return judge.accepts(word)
    except WordError as error:
        raise WordError(f"{place}{error}") from None


def print_lines(batches: Iterable[Batch]) -> None:
    labels = ("reject\t", "accept\t")
    for batch in batches:
        sys.stdout.write("".join([f"{labels[ok]}{_echo(word)}\n" for word, ok in batch]))
        sys.stdout.flush()


def print_json(batches: Iterable[Batch]) -> None:
    """One array, with a line for each word."""
    separator = "[\n"
    for batch in filter(None, batches):
        items = (
            f'{{"word": {json.dumps(w)}, "accepted": {("false", "true")[ok]}}}' for w, ok in batch
        )
        sys.stdout.write(separator + ",\n".join(items))
        separator = ",\n"
    print("[]" if separator == "[\n" else "\n]")


def _echo(word: str) -> str:
    """The word on one line and in one column."""
    return word if word.isprintable() else visible(" ".join(word.split()))
