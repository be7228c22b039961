"""Examples in a CSV or TSV file: which column is which, and what a label's text means."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from crasp.base.alphabet import quote
from crasp.base.errors import CraspError
from crasp.base.outputs import NO_LABEL
from crasp.base.text import counted, shortened
from crasp.learning.examples import are_spaced
from crasp.learning.records import LABEL_NAMES, WORD_NAMES, Records, known_name, symbols_in
from crasp.rasp.learning.examples import whole

Rows = list[tuple[int, list[str]]]  # each with the line on which it ends

_DELIMITERS = "\t", ",", ";", "|", " "
_VERDICTS = (
    ("true", "false"), ("1", "0"), ("1", "-1"), ("yes", "no"),
    ("accept", "reject"), ("accepted", "rejected"), ("<accept>", "<reject>"), ("+", "-"),
    ("positive", "negative"), ("pos", "neg"), ("t", "f"), ("y", "n"),
)  # fmt: skip
_ADVICE = "a table has a column of words and one of labels, or a header that names word and label"
_MISSING = {"?", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_SUMMARY = re.compile(r"(?i)\W*(((grand|sub)\W?)?totals?|sum|count|average|mean)\W*")
_FEW = 6  # rows, among which one can stand out
_TOP = 200  # lines that settle the delimiter


def read_table(lines: Sequence[str], label: str, rasp: bool) -> Records:
    rows, word, answer, name = _columns(_rows(lines, label), label)
    texts, answers = ([cells[k] for _, cells in rows] for k in (word, answer))
    for sign in "ελ":  # The empty word, unless it is a symbol of other words
        if not any(sign in x and x != sign for x in texts):
            texts = ["" if x == sign else x for x in texts]
    is_spaced = are_spaced(texts)
    words = [symbols_in(text, is_spaced) for text in texts]
    sizes = list(map(len, words))
    is_spelled = len(set(sizes)) > 1 and list(map(len, answers)) == sizes
    cells: list[list[Any]] = [list(x) if is_spelled else x.split() for x in answers]
    is_listed = list(map(len, cells)) == sizes and max(sizes, default=0) > 1
    records = Records([], lambda k: f"{label}:{rows[k][0]}")
    if rasp or (name.startswith("output") and is_listed):
        are_numerals = [all(whole(x) is not None for y in z for x in y) for z in (words, cells)]
        if are_numerals == [False, True]:
            cells = [list(map(whole, row)) for row in cells]
        pairs = [{"word": x, "label": y, "output": y} for x, y in zip(words, cells, strict=True)]
        return records._replace(items=pairs)
    if not is_listed and [] in cells:
        raise CraspError(f"{records.place(cells.index([]))}: this row has no label")
    _check_spelling(cells, records.place)
    _check_foreign(texts, words, answers, records.place)
    labels = (x if is_listed or x[1:] else x[0] for x in meanings(cells))
    items = [{"word": x, "label": y} for x, y in zip(texts, labels, strict=True)]
    return records._replace(items=items)


def meanings(rows: Sequence[list[str]]) -> list[list[Any]]:
    known: dict[str, Any] = _verdicts([x for row in rows for x in row]) or {NO_LABEL: None}
    return [[known.get(x, x) for x in row] for row in rows]


def _verdicts(texts: Sequence[str]) -> dict[str, bool] | None:
    """What each text means, if they are all from one pair such as yes and no."""
    spellings = {text: text.casefold() for text in set(texts)}
    with suppress(ValueError):
        spellings = {text: f"{float(text):g}" for text in spellings}
    for yes, no in _VERDICTS:
        if all(spelling in (yes, no) for spelling in spellings.values()):
            return {text: spelling == yes for text, spelling in spellings.items()}
    return None


def _check_spelling(cells: Sequence[list[str]], place: Callable[[int], str]) -> None:
    """A misspelt or missing verdict, or a row of totals, would turn the verdicts into labels."""
    counts = Counter(x.casefold() for row in cells for x in row)
    missing = _MISSING - ({"-"} if "+" in counts else set())
    usual = [text for text, _ in counts.most_common() if text not in missing][:2]
    others = {x for x in counts if x not in usual}
    is_rare = sum(counts[x] for x in others - missing) <= 2
    is_count = counts.total() < 20 and others == {"2"}  # as in a small table of 0, 1 and 2
    are_labels = len(usual) < 2 or not _verdicts(usual) or NO_LABEL in others or is_count
    if others and is_rare and not are_labels:
        k, text = next((k, x) for k, row in enumerate(cells) for x in row if x.casefold() in others)
        raise CraspError(
            f"{place(k)}: {shortened(quote(text))} is not {' or '.join(usual)}; correct or remove "
            "it or, if it is a third label, give the examples as JSON Lines"
        )


def _check_foreign(
    texts: Sequence[str],
    words: Sequence[list[str]],
    answers: Sequence[str],
    place: Callable[[int], str],
) -> None:
    """A heading or a total is known by its name, or by being at an end and unlike every row."""
    rows = Counter(symbol for word in words for symbol in set(word))
    own = {k: n for k, word in enumerate(words) if (n := sum(rows[x] == 1 for x in set(word)))}
    totals = Counter(texts)
    suspects = [
        k
        for k, text in enumerate(texts)
        if _SUMMARY.fullmatch(text) and any(rows[x] == totals[text] for x in words[k])
    ]
    if len(words) >= _FEW and len(own) <= 2:
        last, labels = len(words) - 1, Counter(answers)
        suspects += (k for k in (0, last) if own.get(k, 0) + (labels[answers[k]] == 1) > 1)
        numbers = list(map(whole, answers))
        if not words[last] and labels[answers[last]] == 1 and None not in numbers:
            suspects += [last] * (numbers[last] in (last, sum(filter(None, numbers[:last]))))
    for k in suspects[:1]:
        raise CraspError(
            f"{place(k)}: {shortened(f'{texts[k]}, {answers[k]}')} looks like a heading or a "
            "total; remove it or, if it is an example, give the examples as JSON Lines"
        )


def _named(cells: list[str]) -> tuple[int, int] | None:
    """The columns of the words and of the labels, if this is a header."""
    names = [cell.casefold() for cell in cells]
    word, answer = known_name(WORD_NAMES, names), known_name(LABEL_NAMES, names)
    return (names.index(word), names.index(answer)) if word and answer else None


def _rows(lines: Sequence[str], label: str) -> Rows:
    """By the delimiter that shows a header, or else that parts the most rows into two cells."""
    delimiters: Sequence[str] = _DELIMITERS
    if stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        delimiters, lines = stated[1], ["", *lines[1:]]

    def parted(delimiter: str, part: Sequence[str]) -> Rows:
        trimmed = (x.strip(" ") + "\n" for x in part)
        reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            rows = [(reader.line_num, [x.strip() for x in row]) for row in reader]
        except csv.Error as error:
            raise CraspError(f"{label}:{reader.line_num}: this is not a table: {error}") from None
        return [row for row in rows if any(row[1])]

    def promise(delimiter: str) -> tuple[bool, int]:
        with suppress(CraspError):
            rows = [cells for _, cells in parted(delimiter, lines[:_TOP])]
            pairs = sum(len(x) > 1 and not any(x[2:]) for x in rows)
            return any(map(_named, rows[:10])), pairs * (delimiter != " " or pairs == len(rows))
        return False, 0

    if not (rows := parted(max(delimiters, key=promise), lines)):
        raise CraspError(f"{label} has no examples")
    return rows


def _columns(rows: Rows, label: str) -> tuple[Rows, int, int, str]:
    """The rows of examples, the columns of their words and their labels, and the latter's name.

    A title above the header is skipped, and so is the header where it comes again.
    """
    start = next((k for k, (_, cells) in enumerate(rows[:10]) if _named(cells)), None)
    header = ["", ""] if start is None else rows[start][1]
    rows = [row for row in rows[start:] if row[1] != header]
    found, needed = _named(header), max(_named(header) or [1]) + 1
    for line, cells in rows:
        if len(cells) < needed or any(cells[len(header) :]):
            advice = f"the header has {len(header)}" if found else _ADVICE
            raise CraspError(
                f"{label}:{line}: this row has {counted(len(cells), 'cell')}; {advice}"
            )
    word, answer = found or _unnamed_columns(rows, label)
    return rows, word, answer, header[answer].casefold()


def _unnamed_columns(rows: Rows, label: str) -> tuple[int, int]:
    """The word comes first, unless only the first column has verdicts or very few values."""
    (line, first), *others = rows
    columns = [[cells[k] for _, cells in others] or [first[k]] for k in (0, 1)]
    are_verdicts = [_verdicts(column) is not None for column in columns]
    is_few = 10 * len(set(columns[0])) < len(set(columns[1]))
    word = int(not are_verdicts[1] and (are_verdicts[0] or is_few))
    is_new = first[1 - word] not in columns[1 - word]
    is_foreign = {*first[word]} - {*"".join(columns[word])}
    if is_new and is_foreign and len(others) > 2 and all(re.match(r"\w\w", x) for x in first[:2]):
        found = shortened(", ".join(first))
        raise CraspError(f"{label}:{line}: if {found} is a header, call the columns word and label")
    return word, 1 - word
