"""A trace as a table: a row for each definition, a column for each position."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from crasp.base.errors import CraspError
from crasp.base.text import padded, shortened, visible, width
from crasp.display import latex
from crasp.language.names import fresh
from crasp.program.trace import BaseTrace

_GAP = "  "
_FOLDED = 5  # equal rows of a family, from which on they are shown as one
_LINE, _PADDING, _LETTER = 330, 14, 6  # in points: an article's line, and the parts of a column


def format_trace(trace: BaseTrace[Any], style: str, columns: int | None = None) -> str:
    """`columns` is the width at which a terminal table is continued below."""
    match style:
        case "table":
            return format_grid("input", trace.symbols, folded(trace).items(), columns)
        case "markdown":
            return _markdown(trace)
        case "latex":
            return _latex(trace)
        case "json":
            return json.dumps(trace.to_dict())
    raise CraspError(
        f"{shortened(repr(style))} is not a format: use table, markdown, latex or json"
    )


def folded(trace: BaseTrace[Any], end: int | None = None) -> dict[str, list[str]]:
    """The cells, with one row for a large family's commonest, which its unused symbols all have."""
    cells = trace.cells(end)
    hidden, after = set(), {}
    for head, members in trace.families:
        alike = defaultdict(list)
        for name in members:
            alike[tuple(cells[name])].append(name)
        if len(others := max(alike.values(), key=len, default=[])) >= _FOLDED:
            hidden.update(others)
            which = "all" if len(others) == len(members) else "the other"
            after[members[-1]] = {f"{head} ({which} {len(others):,})": cells[others[0]]}
    shown: dict[str, list[str]] = {}
    for name, row in cells.items():
        if name not in hidden:
            shown[name] = row
        for label, common in after.get(name, {}).items():
            shown[fresh(label, shown)] = common
    return shown


def idle_rows(traces: Sequence[BaseTrace[Any]]) -> set[str]:
    """The rows of large families that are false or 0 throughout all these traces."""
    groups = (
        [name for name in members if not any(any(trace[name]) for trace in traces)]
        for _, members in traces[0].families
    )
    return {name for names in groups if len(names) >= _FOLDED for name in names}


def format_grid(
    corner: str,
    heads: Sequence[str],
    body: Collection[tuple[str, Sequence[str]]],
    columns: int | None = None,
) -> str:
    labels = [corner, *(visible(label) for label, _ in body)]
    rows = [list(map(visible, row)) for row in (heads, *(cells for _, cells in body))]
    margin = max(map(width, labels))
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]

    pieces = _pieces([len(_GAP) + cell for cell in widths], margin, columns)
    blocks = []
    for start, end in pieces:
        lines = [
            padded(label, margin)
            + "".join(_GAP + " " * (widths[k] - width(row[k])) + row[k] for k in range(start, end))
            for label, row in zip(labels, rows, strict=True)
        ]
        lines.insert(1, "-" * width(lines[0]))
        heading = [f"positions {start + 1} to {end}"] if len(pieces) > 1 else []
        blocks.append("\n".join(line.rstrip() for line in heading + lines))
    return "\n\n".join(blocks)


def _pieces(widths: Sequence[int], margin: int, room: int | None) -> list[tuple[int, int]]:
    """Ranges of columns, each of which fits beside the margin."""
    starts, used = [0], margin
    for position, cell in enumerate(widths):
        if room is not None and used > margin and used + cell > room:
            starts.append(position)
            used = margin
        used += cell
    return list(pairwise([*starts, len(widths)]))


def _markdown(trace: BaseTrace[Any]) -> str:
    @cache
    def escaped(text: str) -> str:
        text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", visible(text))
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    rows = [
        ["input", *map(escaped, trace.symbols)],
        [":--", *["--:"] * len(trace.symbols)],
        *([escaped(name), *map(escaped, values)] for name, values in folded(trace).items()),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _latex(trace: BaseTrace[Any]) -> str:
    @cache
    def cell(text: str) -> str:
        if text in ("T", "F"):
            return text
        return f"${text if re.fullmatch(r'-?[0-9./]+', text) else latex.symbol(text)}$"

    def line(cells: list[str]) -> str:
        return "  " + " & ".join(cells) + r" \\"

    cells = folded(trace)
    rows = [("input", [f"${latex.symbol(symbol)}$" for symbol in trace.symbols])]
    for name, values in cells.items():
        family, others = (name, "") if name in trace else name.split(" ", 1)
        rows.append((f"${latex.name(family)}$ {others}".strip(), list(map(cell, values))))
    columns = [["input", *cells], *zip(trace.symbols, *cells.values(), strict=True)]
    margin, *widths = (_PADDING + _LETTER * max(map(len, column)) for column in columns)
    blocks = []
    for start, end in _pieces(widths, margin, _LINE):
        head, *body = ([label, *row[start:end]] for label, row in rows)
        opening = rf"\begin{{tabular}}{{l|{'c' * (len(head) - 1)}}}"
        blocks.append(
            "\n".join([opening, line(head), r"  \hline", *map(line, body), r"\end{tabular}"])
        )
    return "\n\n\\medskip\n".join(blocks)
