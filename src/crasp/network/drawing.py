"""A circuit's graph as SVG, with no script and no style sheet.

The nodes stand in one column. What a node writes runs down a lane on the left, as it does down the
residual stream, and an arrow leaves the lane for each node that reads it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape

from crasp.base.text import shortened, width

MAX_NODES, MAX_LINES, MAX_ARROWS = 60, 8, 12
_LINE, _LABEL = 64, 32  # characters
_ROW, _CHARACTER, _LANE, _GAP = 18, 7.3, 12, 16  # pixels
# Each has a contrast of at least 3 with both white and near black.
_COLOURS = ("#3b7ddd", "#d9662b", "#2a9d63", "#b45fd1", "#c9497b", "#1d97a8", "#9a8a1c")


def draw(
    computes: Mapping[str, Sequence[str]], carries: Mapping[tuple[str, str], Sequence[str]]
) -> str:
    names = list(computes)
    names = names[: MAX_NODES - 1] + names[MAX_NODES - 1 :][-1:]
    arrows = {
        name: {x: ", ".join(carries[x, name]) for x in names if (x, name) in carries}
        for name in names
    }
    arrows = {name: dict(list(read.items())[-MAX_ARROWS:]) for name, read in arrows.items()}
    texts = {name: _first(computes[name]) for name in names}
    last_reader = {source: name for name in names for source in arrows[name]}
    lanes = _lanes(names, last_reader)
    colours = {name: _COLOURS[k % len(_COLOURS)] for k, name in enumerate(names)}

    labels = _LANE * (max(lanes.values(), default=0) + 1) + 8
    left = labels + _span([x for read in arrows.values() for x in read.values()], _LABEL) + 20
    inner = left + _span(names, _LABEL) + 20
    right = inner + _span([x for lines in texts.values() for x in lines], _LINE) + 10

    parts, top, exits = [], 4, dict[str, int]()
    for name in names:
        height = _ROW * max(len(texts[name]), len(arrows[name]), 1) + 10
        for k, (source, label) in enumerate(arrows[name].items()):
            x, y = _LANE * lanes[source] + 6, top + _ROW * (k + 1)
            start = f"M{left + 12} {exits[source]}v6H{x}"
            parts.append(_arrow(start, x, y, left, colours[source]))
            parts.append(_text(labels, y - 4, label, _LABEL, f"from {source}: {label}"))
        parts.append(
            f'<rect x="{left}" y="{top}" width="{right - left}" height="{height}" rx="5" '
            f'fill="{colours[name]}" fill-opacity=".12" stroke="{colours[name]}"/>'
            f'<g font-weight="bold">{_text(left + 8, top + _ROW, name, _LABEL)}</g>'
        )
        parts += [_text(inner, top + _ROW * (k + 1), x, _LINE) for k, x in enumerate(texts[name])]
        exits[name], top = top + height, top + height + _GAP

    drawn = sum(map(len, arrows.values()))
    if len(names) < len(computes) or drawn < len(carries):
        note = f"Shown: {len(names)} of {len(computes):,} nodes, {drawn} of {len(carries):,} edges"
        parts.append(_text(0, top + 4, note, _LINE))
        top, right = top + _GAP + 8, max(right, _span([note], _LINE))
    across, down = right + 2, top - _GAP + 4
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="The circuit" '
        f'width="{across}" viewBox="0 0 {across} {down}" style="max-width:100%;height:auto" '
        f'font-family="ui-monospace,Menlo,Consolas,monospace" font-size="12" fill="currentColor">'
        f"{''.join(parts)}</svg>"
    )


def _first(lines: Sequence[str]) -> Sequence[str]:
    if len(lines) <= MAX_LINES:
        return lines
    return [*lines[: MAX_LINES - 1], f"and {len(lines) - MAX_LINES + 1:,} more"]


def _lanes(names: Sequence[str], last_reader: Mapping[str, str]) -> dict[str, int]:
    """Each node that is read takes the leftmost lane that is free."""
    lanes, busy = dict[str, int](), dict[int, str]()
    for name in names:
        busy = {lane: reader for lane, reader in busy.items() if reader != name}
        if name in last_reader:
            lanes[name] = min(set(range(len(busy) + 1)) - busy.keys())
            busy[lanes[name]] = last_reader[name]
    return lanes


def _span(texts: Sequence[str], limit: int) -> int:
    return round(_CHARACTER * max((width(shortened(text, limit)) for text in texts), default=0))


def _arrow(start: str, x: int, y: int, end: int, colour: str) -> str:
    return (
        f'<path d="{start}V{y}H{end - 6}" fill="none" stroke="{colour}" stroke-width="1.5"/>'
        f'<path d="M{end} {y}l-7 -4v8z" fill="{colour}"/>'
        f'<circle cx="{x}" cy="{y}" r="2.5" fill="{colour}"/>'
    )


def _text(x: int, y: int, text: str, limit: int, title: str = "") -> str:
    """What is cut short is given at more length under the pointer."""
    whole = f"<title>{escape(shortened(title or text, 400))}</title>"
    return f'<text x="{x}" y="{y}">{escape(shortened(text, limit))}{whole}</text>'
