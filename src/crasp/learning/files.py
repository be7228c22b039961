"""`learn_from_file`: examples in what `crasp sample` writes, in a table, or in FLaRe's folder."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from crasp.base.deadline import deadline_after
from crasp.base.errors import CraspError
from crasp.base.files import PathLike, file_label, open_text, path_text
from crasp.base.outputs import EOS
from crasp.base.progress import Task
from crasp.base.text import composed, counted
from crasp.datasets.files import LABELS, NEXT, WORDS, parsed_json
from crasp.learning import learner
from crasp.learning.examples import Examples, Row, rows_of
from crasp.learning.tables import LABEL_NAMES, WORD_NAMES, meanings, read_table, split_cells
from crasp.rasp.learning import learner as rasp_learner
from crasp.rasp.learning.examples import whole

MAX_FILE = 500_000_000  # characters
_NO_NEXT = "a generator is learned from next symbols, which `crasp sample --next-symbols` gives"

Record = Mapping[str, Any]


class _Records(NamedTuple):
    records: list[Record]
    place: Callable[[int], str]


def learn_from_file(
    path: PathLike,
    timeout: float = 60,
    *,
    rasp: bool = False,
    generator: bool = False,
    alphabet: Iterable[str] | None = None,
    noise: float = 0,
    extensions: bool = True,
    seed: int = 0,
) -> learner.Learned | rasp_learner.Learned:
    """`learn`, on the examples in a file, in FLaRe's folder or, for "-", on standard input.

    Examples that have an `output` give a RASP program, and so do any others with `rasp`. With
    `generator`, the next symbols are learned instead of the labels.
    """
    deadline = deadline_after(timeout)
    with Task("reading the examples"):
        records, place = _read(path_text(path), rasp, generator)
    if rasp or "output" in records[0]:
        if generator or noise or alphabet is not None or not extensions:
            raise CraspError("generator, alphabet, noise and extensions are not options for RASP")
        return rasp_learner.fitted(_each(_pair, records, place), place, deadline, seed)
    is_spaced = any(" " in str(x.get("word", x.get("prompt"))).strip() for x in records)
    rows = _each(
        lambda x: _next_row(x, is_spaced) if generator else _row(x, is_spaced), records, place
    )
    examples = Examples.of(rows, alphabet, place)
    return learner.fitted(examples, deadline, noise=noise, extensions=extensions, seed=seed)


def _each(
    function: Callable[[Record], Any], records: list[Record], place: Callable[[int], str]
) -> list[Any]:
    found: list[Any] = []
    try:
        found.extend(map(function, records))
    except KeyError as error:
        raise CraspError(f"{place(len(found))}: this record has no {error.args[0]}") from None
    except CraspError as error:
        raise CraspError(f"{place(len(found))}: {error}") from None
    except (TypeError, ValueError, AttributeError):
        raise CraspError(f"{place(len(found))}: this is not as `crasp sample` writes it") from None
    return found


def _symbols(word: Any, is_spaced: bool) -> list[str]:
    if not isinstance(word, str):
        return list(word)
    return word.split() if is_spaced else list(composed(word.strip()))


def _row(record: Record, is_spaced: bool) -> Row:
    if "prompt" in record:
        prompt, answer = record["prompt"], record["answer"]
        answer = _symbols(answer, is_spaced)
        return Row([*_symbols(prompt, is_spaced), *answer], [*answer, EOS])
    (row,) = rows_of([record["word"]], [record["label"]])
    more = record.get("may_end") or record.get("prefix_labels")
    if not more or row.is_whole:
        return row
    if more[-1] != record["label"]:
        raise CraspError("its label is not that of its last prefix")
    return Row(row.word, list(more), is_whole="may_end" not in record)


def _next_row(record: Record, is_spaced: bool) -> Row:
    """Nothing is learned from what follows a symbol that was not allowed."""
    if "next_symbols" not in record:
        raise CraspError(_NO_NEXT)
    word, pairs = _symbols(record["word"], is_spaced), (record["next_symbols"], record["may_end"])
    sets = [frozenset([*x, *[None] * end]) for x, end in zip(*pairs, strict=True)]
    if len(sets) != len(word) + 1:
        raise CraspError(
            f"{counted(len(word), 'symbol')} need {len(word) + 1:,} sets of next symbols"
        )
    kept = len(list(takewhile(bool, map(frozenset.__contains__, sets, word))))
    return Row(word[:kept], sets[: kept + 1])


def _pair(record: Record) -> tuple[Any, Any]:
    word, output = record["word"], record["output" if "output" in record else "label"]
    is_parted = isinstance(word, str) and len(word) != len(output)
    return word.split() if is_parted and len(word.split()) == len(output) else word, output


def _read(path: str, rasp: bool, generator: bool) -> _Records:
    if os.path.isdir(path) or os.path.basename(path) == WORDS:
        return _flare(path if os.path.isdir(path) else os.path.dirname(path) or ".", generator)
    file = None if path == "-" else path
    text, label = _text(file), file_label(file)
    lines = text.split("\n")
    if re.match(r'\s*\[\s*(\{\s*"|\]\s*$)', text):
        found = _Records(parsed_json(text, label, 0), lambda k: f"{label}: record {k + 1}")
    elif re.match(r'\s*\{\s*"\w', text):
        numbers = [k for k, line in enumerate(lines) if line.strip()]
        records = [parsed_json(lines[k].strip(), label, k) for k in numbers]
        found = _Records(records, lambda k: f"{label}:{numbers[k] + 1}")
    else:
        found = _table(lines, label, rasp)
    if not found.records:
        raise CraspError(f"{label} has no examples")
    return found._replace(records=_each(_named, *found))


def _text(file: str | None) -> str:
    with open_text(file) as stream:
        text = stream.read(MAX_FILE + 1)
    if len(text) > MAX_FILE:
        raise CraspError(f"{file_label(file)} is over the limit of {MAX_FILE:,} characters")
    if "\0" in text:
        raise CraspError(f"{file_label(file)} is not UTF-8 text; save it as UTF-8")
    return text


def _named(record: Record) -> Record:
    """With the usual names for its word and its label."""
    found = dict(record.items())
    for usual, *others in (WORD_NAMES, LABEL_NAMES):
        if usual not in found:
            names = (y for x in (usual, *others) for y in (x, f"{x}s") if y in record)
            if name := next(names, None):
                found["output" if "output" in name else usual] = record[name]
    return found


def _table(lines: Sequence[str], label: str, rasp: bool) -> _Records:
    table = read_table(lines, label)
    is_spaced = any(" " in word for word in table.words)
    words = [_symbols(word, is_spaced) for word in table.words]
    cells = split_cells(table.labels, list(map(len, words)))
    is_listed = (
        all(map(int.__eq__, map(len, cells), map(len, words)))
        and max(map(len, cells), default=0) > 1
    )

    def place(k: int) -> str:
        return f"{label}:{table.lines[k]}"

    if rasp or (table.is_output and is_listed):
        if all(whole(x) is not None for row in cells for x in row):
            are_numerals = all(whole(x) is not None for word in words for x in word)
            words = (
                [list(map(whole, word)) for word in words] if are_numerals and is_spaced else words
            )  # type: ignore[arg-type]
            cells = (
                cells if are_numerals and not is_spaced else [list(map(whole, x)) for x in cells]
            )  # type: ignore[arg-type]
        return _Records(
            [{"word": x, "output": y} for x, y in zip(words, cells, strict=True)], place
        )
    for k in (k for k, row in enumerate(cells) if not row and not is_listed):
        raise CraspError(f"{place(k)}: this row has no label")
    labels = (x if is_listed or x[1:] else x[0] for x in meanings(cells))
    return _Records([{"word": x, "label": y} for x, y in zip(words, labels, strict=True)], place)


def _flare(folder: str, generator: bool) -> _Records:
    """A blank line of words is the empty word. Only an accepted word has next symbols."""
    files = [os.path.join(folder, name) for name in (WORDS, LABELS, NEXT)]
    if not os.path.exists(files[0]):
        raise CraspError(
            f"{file_label(folder)} has no {WORDS}; give a file or FLaRe's folder, or --model for a model"
        )
    words, labels = _text(files[0]).removesuffix("\n").split("\n"), _text(files[1]).split()
    if len(words) < len(labels) or any(x.strip() for x in words[len(labels) :]) or not labels:
        sizes = counted(len(words), "word"), counted(len(labels), "label")
        raise CraspError(f"{file_label(folder)} has {sizes[0]} and {sizes[1]}")
    (answers,) = meanings([labels])
    numbers = [k for k, answer in enumerate(answers) if answer or not generator]
    records: list[Any] = [{"word": words[k].split(), "label": answers[k]} for k in numbers]
    if generator:
        lines = [(k, x) for k, x in enumerate(_text(files[2]).split("\n")) if x.strip()]
        if len(lines) != len(records) or not lines:
            raise CraspError(f"{file_label(files[2])} needs a line for each accepted word")
        steps = [{"steps": parsed_json(x, file_label(files[2]), k)} for k, x in lines]
        found = _each(_flare_steps, steps, lambda k: f"{file_label(files[2])}:{lines[k][0] + 1}")  # type: ignore[arg-type]
        records = list(map(dict.__or__, records, found))
    return _Records(records, lambda k: f"{file_label(files[0])}:{numbers[k] + 1}")


def _flare_steps(record: Record) -> Record:
    steps = record["steps"]
    return {"next_symbols": [x["s"].split() for x in steps], "may_end": [x["e"] for x in steps]}
