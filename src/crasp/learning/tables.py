"""Examples in a CSV or TSV file: which column is which, and what a label's text means."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from crasp.base.errors import CraspError
from crasp.base.outputs import NO_LABEL
from crasp.base.text import counted, shortened

WORD_NAMES = ("word", "input", "string", "sequence", "text", "tokens", "x")
LABEL_NAMES = ("label", "output", "accepted", "accept", "verdict", "class", "target", "y")
_DELIMITERS = "\t", ",", ";", " "
_VERDICTS = (
    ("true", "false"), ("1", "0"), ("1.0", "0.0"), ("1", "-1"), ("+1", "-1"), ("yes", "no"),
    ("accept", "reject"), ("accepted", "rejected"), ("<accept>", "<reject>"), ("+", "-"),
    ("positive", "negative"), ("pos", "neg"), ("t", "f"), ("y", "n"),
)  # fmt: skip
_ADVICE = "a table has a column of words and one of labels, or a header that names word and label"


class Table(NamedTuple):
    """The cells' texts, and the line on which each row ends."""

    lines: list[int]
    words: list[str]
    labels: list[str]
    is_output: bool  # whether the labels' column is called that


def read_table(lines: Sequence[str], label: str) -> Table:
    rows = _rows(lines, label)
    names = [cell.casefold() for cell in rows[0][1]]
    word, answer = (
        next((names.index(y) for x in known for y in (x, f"{x}s") if y in names), None)
        for known in (WORD_NAMES, LABEL_NAMES)
    )
    is_named = word is not None and answer is not None
    if not is_named and len(names) != 2:
        raise CraspError(f"{label}:{rows[0][0]}: there are {len(names)} columns; {_ADVICE}")
    if word is None or answer is None:
        word, answer = _unnamed_columns(rows, label)
    rows = rows[is_named:]
    for line, cells in rows:
        if len(cells) != len(names):
            found = f"this row has {counted(len(cells), 'cell')}, and the first has {len(names)}"
            raise CraspError(f"{label}:{line}: {found}")
    words, labels = ([cells[k] for _, cells in rows] for k in (word, answer))
    for sign in "ελ":  # The empty word, unless it is a symbol of other words
        if not any(sign in x and x != sign for x in words):
            words = ["" if x == sign else x for x in words]
    return Table([line for line, _ in rows], words, labels, is_named and "output" in names[answer])


def _rows(lines: Sequence[str], label: str) -> list[tuple[int, list[str]]]:
    """By the delimiter that most evenly parts the first rows into two cells or more."""
    delimiters: Sequence[str] = _DELIMITERS
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        delimiters, lines = stated[1], ["\n", *lines[1:]]

    def parted(delimiter: str, part: Sequence[str]) -> list[tuple[int, list[str]]]:
        trimmed = (x.strip(" \n") + "\n" for x in part)
        reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            rows = [(reader.line_num, [x.strip() for x in row]) for row in reader]
        except csv.Error as error:
            raise CraspError(f"{label}:{reader.line_num}: this is not a table: {error}") from None
        return [row for row in rows if any(row[1])]

    def evenness(delimiter: str) -> int:
        with suppress(CraspError):
            sizes = [len(cells) for _, cells in parted(delimiter, lines[:200])]
            return sum(1 < size == sizes[0] for size in sizes)
        return 0

    rows = parted(max(delimiters, key=evenness), lines)
    if not rows:
        raise CraspError(f"{label} has no examples")
    if len(rows[0][1]) < 2:
        raise CraspError(f"{label}:{rows[0][0]}: there is only one column; {_ADVICE}")
    width = max(2, *(len(cells) - _blanks(cells) for _, cells in rows[:1]))
    return [(line, cells if any(cells[width:]) else cells[:width]) for line, cells in rows]


def _blanks(cells: list[str]) -> int:
    """At the end of the row."""
    return next(k for k, cell in enumerate(reversed(cells)) if cell)


def _unnamed_columns(rows: list[tuple[int, list[str]]], label: str) -> tuple[int, int]:
    """The word comes first, unless only the first column has verdicts or very few values."""
    (line, first), *others = rows
    columns = [[cells[k] for _, cells in others if len(cells) > 1] or [first[k]] for k in (0, 1)]
    are_verdicts = [verdicts(column) is not None for column in columns]
    is_few = 10 * len(set(columns[0])) < len(set(columns[1]))
    word = int(not are_verdicts[1] and (are_verdicts[0] or is_few))
    is_foreign = first[1 - word] not in columns[1 - word] and {*first[word]} - {
        *"".join(columns[word])
    }
    if is_foreign and len(others) > 5 and all(re.fullmatch(r"[^\W\d][\w ]+", x) for x in first):
        found = shortened(", ".join(first))
        raise CraspError(f"{label}:{line}: if {found} is a header, call the columns word and label")
    return word, 1 - word


def verdicts(texts: Sequence[str]) -> dict[str, bool] | None:
    """What each text means, if they are all from one pair such as yes and no."""
    distinct = set(texts)
    for yes, no in _VERDICTS:
        if all(text.casefold() in (yes, no) for text in distinct):
            return {text: text.casefold() == yes for text in distinct}
    return None


def split_cells(cells: Sequence[str], sizes: Sequence[int]) -> list[list[str]]:
    """Each cell's values: parted by spaces or, if there is one for each symbol, its characters."""
    is_spelled = len(set(sizes)) > 1 and all(map(int.__eq__, map(len, cells), sizes))
    return [list(cell) if is_spelled and " " not in cell else cell.split() for cell in cells]


def meanings(rows: Sequence[list[str]]) -> list[list[Any]]:
    known: dict[str, Any] = verdicts([x for row in rows for x in row]) or {NO_LABEL: None}
    return [[known.get(x, x) for x in row] for row in rows]
