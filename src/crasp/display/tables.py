"""A trace as a table: a row for each definition, a column for each position."""

from __future__ import annotations

import json
import re

from crasp.display import latex
from crasp.errors import CraspError
from crasp.interpreter.trace import Trace
from crasp.text import padded, shortened, visible, width

_GAP = "  "


def format_trace(trace: Trace, style: str, columns: int | None = None) -> str:
    """`columns` is the width at which a terminal table is continued below."""
    match style:
        case "table":
            return _terminal(trace, columns)
        case "markdown":
            return _markdown(trace)
        case "latex":
            return _latex(trace)
        case "json":
            return json.dumps(trace.to_dict())
    raise CraspError(
        f"{shortened(repr(style))} is not a format: use table, markdown, latex or json"
    )


def format_locations(trace: Trace) -> str:
    """Where each row of a model's trace came from."""
    lines = []
    margin = max(width(visible(name)) for name in trace)
    for name in trace:
        slot = trace.locations.get(name)
        place = f"dimension {slot.dimension}, from {slot.writer}" if slot else "worked out"
        lines.append(padded(visible(name), margin) + _GAP + place)
    return "\n".join(lines)


def _cells(trace: Trace) -> dict[str, list[str]]:
    return {
        name: ["FT"[v] for v in row.tolist()] if row.dtype == bool else list(map(str, row.tolist()))
        for name, row in trace.items()
    }


def _terminal(trace: Trace, columns: int | None) -> str:
    cells = _cells(trace)
    labels = ["input", *map(visible, cells)]
    rows = [list(map(visible, trace.symbols)), *cells.values()]
    margin = max(map(width, labels))
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]

    starts, used = [0], margin
    for position, cell in enumerate(widths):
        if columns is not None and used > margin and used + len(_GAP) + cell > columns:
            starts.append(position)
            used = margin
        used += len(_GAP) + cell

    blocks = []
    for start, end in zip(starts, [*starts[1:], len(widths)], strict=True):
        lines = [
            padded(label, margin)
            + "".join(_GAP + " " * (widths[k] - width(row[k])) + row[k] for k in range(start, end))
            for label, row in zip(labels, rows, strict=True)
        ]
        lines.insert(1, "-" * width(lines[0]))
        heading = [f"positions {start + 1} to {end}"] if len(starts) > 1 else []
        blocks.append("\n".join(line.rstrip() for line in heading + lines))
    return "\n\n".join(blocks)


def _markdown(trace: Trace) -> str:
    def escaped(text: str) -> str:
        text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", visible(text))
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    rows = [
        ["input", *map(escaped, trace.symbols)],
        [":--", *["--:"] * len(trace.symbols)],
        *([escaped(name), *values] for name, values in _cells(trace).items()),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _latex(trace: Trace) -> str:
    def line(cells: list[str]) -> str:
        return "  " + " & ".join(cells) + r" \\"

    return "\n".join(
        [
            rf"\begin{{tabular}}{{l|{'c' * len(trace.symbols)}}}",
            line(["input", *(f"${latex.symbol(symbol)}$" for symbol in trace.symbols)]),
            r"  \hline",
            *(
                line([f"${latex.name(name)}$", *(v if v in "TF" else f"${v}$" for v in values)])
                for name, values in _cells(trace).items()
            ),
            r"\end{tabular}",
        ]
    )
