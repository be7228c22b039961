"""Finding the patterns in a file: one a line, or in a column of a table."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn

from crasp.automata.pattern import MAX_PATTERN
from crasp.base.alphabet import COMMENT
from crasp.base.errors import CraspError
from crasp.base.files import file_label, open_text

_COLUMNS = ("regex", "pattern", "regexp", "regular expression", "regexes", "patterns")
_DELIMITERS = {",": "a comma", ";": "a semicolon", "\t": "a tab"}
_TITLES = 20  # lines that may stand above a table's header
_ENCLOSED = re.compile(r"\\.|\[[^][]*\]|\{[^{}]*\}|\([^()]*\)")  # where a pattern has commas
_REMARK = re.compile(rf"(^|\s){COMMENT}.*")


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]


def read_patterns(file: str, alphabet: Collection[str]) -> list[tuple[str, str]]:
    """Each pattern, after its place. A table is known by its header, and not by its name."""
    path, lines = None if file == "-" else file, list[str]()
    label = file_label(path)
    with open_text(path) as stream:
        for line in iter(lambda: stream.readline(MAX_PATTERN + 2), ""):
            lines.append(line)
            if len(line) > MAX_PATTERN + 1:
                _refuse(label, len(lines), f"the limit for a line is {MAX_PATTERN:,} characters")
    found: Iterable[tuple[int, str]]
    if header := _header(lines, label):
        found = _cells(lines, header, label)
    elif label.lower().endswith((".csv", ".tsv")):
        raise CraspError(f"{label} needs a first row that names a column regex or pattern")
    else:
        found = _lines(lines, alphabet, label)
    return [(f"{label}:{number}", pattern) for number, pattern in found]


def _refuse(label: str, number: int, cause: str) -> NoReturn:
    raise CraspError(f"{label}:{number}: {cause}") from None


def _names(cells: Sequence[str]) -> list[str]:
    return [" ".join(cell.lower().replace("_", " ").split()) for cell in cells]


def _header(lines: Sequence[str], label: str) -> _Header | None:
    """A lone column name below other lines is a header only in a file that is named as a table."""
    suffix, first = label.lower()[-4:], True
    for number, line in enumerate(lines[:_TITLES]):
        if not _REMARK.sub("", line).strip() or len(line) > csv.field_size_limit():
            continue
        # With one column nothing shows the delimiter, and a tab leaves commas in the patterns.
        for delimiter in (",", ";", "\t") if suffix == ".csv" else ("\t", ",", ";"):
            cells = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            named = any(name in cells for name in _COLUMNS)
            if named and (first or len(cells) > 1 or suffix in (".csv", ".tsv")):
                return _Header(number, delimiter, cells)
        first = False
    return None


def _cells(lines: Sequence[str], header: _Header, label: str) -> Iterator[tuple[int, str]]:
    column = next(header.cells.index(name) for name in _COLUMNS if name in header.cells)
    above = header.line + 1
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in lines[above:]),
        delimiter=header.delimiter,
        skipinitialspace=True,
        strict=True,
    )
    try:
        for row in reader:
            skipped = not "".join(row).strip() or row[0].startswith(COMMENT)
            if skipped or _names(row) == header.cells:
                continue
            if len(row) != len(header.cells) or not row[column].strip():
                _refuse(
                    label,
                    above + reader.line_num,
                    f"this row needs a pattern and {len(header.cells)} cells in all; put a "
                    f"pattern that has {_DELIMITERS[header.delimiter]} in quotation marks",
                )
            yield above + reader.line_num, row[column].strip()
    except csv.Error as error:
        _refuse(label, above + reader.line_num, str(error))


def _lines(lines: Sequence[str], alphabet: Collection[str], label: str) -> list[tuple[int, str]]:
    texts = (_REMARK.sub("", line).strip() for line in lines)
    found = [(number, text) for number, text in enumerate(texts, start=1) if text]
    outside = [_ENCLOSED.sub("", text) for _, text in found]
    for delimiter, name in (_DELIMITERS | {'"': "a quotation mark"}).items():
        if found and delimiter not in alphabet and all(delimiter in text for text in outside):
            escape = f"write \\{delimiter} for the symbol" if delimiter.strip() else "remove it"
            _refuse(
                label,
                found[0][0],
                f"every line has {name}, as in a table; start the file with a row that names a "
                f"column regex or pattern, or {escape}",
            )
    for number, text in found:
        if "#" not in alphabet and re.search(r"(^|\s)#+\s*[^\W\d]{2,}\b(\s|$)", text):
            _refuse(label, number, rf"comments start with {COMMENT}; write \# for the symbol")
    return found
