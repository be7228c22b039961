"""Writing records as JSON or in FLaRe's layout, and reading the words of either."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from crasp.base.alphabet import Word
from crasp.base.arrays import Integers
from crasp.base.errors import CraspError, WordError
from crasp.base.files import PathLike, check_unused, open_text, path_text, replacing_file
from crasp.base.text import shortened, visible
from crasp.datasets.source import Record
from crasp.datasets.words import RandomWords

FORMATS = ("jsonl", "json", "flare")
WORDS, LABELS, NEXT = "main.tok", "labels.txt", "next-symbols.jsonl"  # FLaRe's files

Split = Callable[[str], Sequence[str]]


def json_pieces(records: Iterable[Record], as_array: bool) -> Iterator[str]:
    """A record a line."""
    lines = map(json.dumps, records)
    if not as_array:
        yield from (f"{line}\n" for line in lines)
        return
    separator = "[\n"
    for line in lines:
        yield separator + line
        separator = ",\n"
    yield "[]\n" if separator == "[\n" else "\n]\n"


def write_records(
    records: Iterable[Record], path: PathLike, layout: str, split: Split, force: bool
) -> None:
    """Nothing is replaced without `force`, or before the last record has been drawn."""
    if layout not in FORMATS:
        raise CraspError(f"format is {', '.join(FORMATS)}, not {shortened(repr(layout))}")
    label = path_text(path)
    files = (
        [os.path.join(label, x) for x in (WORDS, LABELS, NEXT)] if layout == "flare" else [label]
    )
    for file in files:
        check_unused(file, force)
    with ExitStack() as stack:
        streams = [stack.enter_context(replacing_file(file)) for file in files]
        if layout != "flare":
            streams[0].writelines(json_pieces(records, layout == "json"))
            return
        for record in records:
            for stream, line in zip(streams, _flare_lines(record, split), strict=False):
                stream.write(line + "\n")


def _flare_lines(record: Record, split: Split) -> Iterator[str]:
    """Only an accepted word has a line of next symbols."""
    yield " ".join(split(record["word"]))
    yield str(int(record["label"]))
    if record["label"]:
        pairs = zip(record["next_symbols"], record["may_end"], strict=True)
        yield json.dumps([{"s": " ".join(x), "e": end} for x, end in pairs], separators=(",", ":"))


def excluded_words(given: Any, words: RandomWords) -> Iterator[Integers]:
    """Of a path, or of a list whose items are paths, records, or lists of records."""
    for place, item in _items(given, "exclude"):
        word = item.get("word", item.get("prompt")) if isinstance(item, Mapping) else item
        try:
            if not isinstance(word, str):
                raise WordError("expected a record with a word or a prompt")
            yield words.codes(word)
        except WordError as error:
            raise CraspError(f"{place}: {error}") from None


def _items(given: Any, place: str) -> Iterator[tuple[str, Word | Record]]:
    if isinstance(given, str | os.PathLike):
        items = _read(path := path_text(given))
        if (first := next(items, None)) is None:
            raise CraspError(f"{visible(path)} has no words to exclude")
        yield first
        yield from items
    elif isinstance(given, Iterable) and not isinstance(given, Mapping):
        for number, item in enumerate(given):
            yield from _items(item, f"{place}[{number}]")
    else:
        yield place, given


def _read(path: str) -> Iterator[tuple[str, Any]]:
    """JSON is known by the file's name. Any other file has a word a line."""
    file = os.path.join(path, WORDS) if os.path.isdir(path) else path
    label, suffix = visible(file), os.path.splitext(file)[1].lower()
    with open_text(file) as stream:
        if suffix == ".json":
            if not isinstance(found := parsed_json(stream.read(), label, 0), list):
                raise CraspError(f"{label} is not an array of records")
            yield from ((f"{label}: record {k}", x) for k, x in enumerate(found, start=1))
            return
        for number, line in enumerate(stream):
            if suffix != ".jsonl":
                yield f"{label}:{number + 1}", line.removesuffix("\n")
            elif line.strip():
                yield f"{label}:{number + 1}", parsed_json(line.strip(), label, number)


def parsed_json(text: str, label: str, above: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        advice = "; name a file with a record a line .jsonl" * (error.lineno > 1)
        cause = f"this is not JSON: {error.msg}{advice * error.msg.startswith('Extra')}"
        raise CraspError(f"{label}:{above + error.lineno}: {cause}") from None
    except (ValueError, RecursionError):
        raise CraspError(f"{label}:{above + 1}: this is not a record") from None
