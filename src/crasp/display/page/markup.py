"""The pieces of HTML: tables of values, attention maps and source code."""

from __future__ import annotations

import base64
import html
import re
import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from crasp.base.text import shortened, visible
from crasp.program.interface import Language
from crasp.program.trace import BaseTrace

PAGE = 40  # positions in one table of a notebook
MAX_MAP = 512  # positions in an attention map
_LABELLED_MAP = 24

_COMMON_SYNTAX = (
    r'(?P<string>"(?:\\.|[^"\\])*")'
    r"|(?P<keyword>\b(?:alphabet|and|or|not|if|else|def|return|for|in)\b)"
)
_SYNTAX = {
    "C-RASP": _COMMON_SYNTAX + r"|(?P<comment>//.*)|(?P<count>#(?:\[[^\]]*\])?)",
    "RASP": _COMMON_SYNTAX + "|(?P<comment>#.*)",
}


class Html(str):
    """Markup. Any other string is text, and is escaped wherever it goes."""


@lru_cache(maxsize=4096)
def _text(text: str) -> str:
    return html.escape(visible(text))


def joined(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else _text(part) for part in parts))


def tag(name: str, *children: str, **attributes: object) -> Html:
    """`data_row` is written data-row, and `class_` is class."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{joined(children)}</{name}>")


@cache
def asset(name: str) -> Html:
    return Html(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def table(
    symbols: Sequence[str], lines: Mapping[str, Sequence[str]], start: int, first: int
) -> Html:
    """The positions of one page. `first` is the number that the first position goes by."""
    shown = range(start, min(start + PAGE, len(symbols)))
    numbers = (tag("td", str(k + first)) for k in shown)
    heads = (tag("th", shortened(symbols[k], 16), scope="col") for k in shown)
    rows = []
    for name, cells in lines.items():
        label = tag("th", shortened(name, 32), scope="row", title=visible(name))
        rows.append(tag("tr", label, Html("".join(map(_cell, cells[start : start + PAGE])))))
    head = (
        tag("tr", tag("th"), *numbers, class_="numbers"),
        tag("tr", tag("th", "input"), *heads, class_="input"),
    )
    body = tag("table", tag("thead", *head), tag("tbody", *rows), class_="values")
    return tag("div", body, class_="scroll")


@lru_cache(maxsize=4096)
def _cell(text: str) -> str:
    style = {"T": ' class="t"', "F": ' class="f"', "0": ' class="f"'}.get(text, "")
    return f"<td{style}>{_text(shortened(text, 24))}</td>"


def verdict(trace: BaseTrace[Any]) -> Html:
    if not trace.verdict:
        return Html()
    return tag("span", shortened(trace.verdict), class_=f"verdict {trace.verdict.split()[0]}")


def attention_map(
    caption: str, symbols: Sequence[str], weights: Any, first: int, link: str | None = None
) -> Html:
    """A row for each query. Each row is shaded relative to its largest weight.

    `first` is the position of the first symbol, and `link` names the selector or the head.
    """
    import numpy as np

    weights = np.asarray(weights, float).reshape(len(symbols), len(symbols))
    shades = weights / np.maximum(weights.max(axis=1, keepdims=True, initial=0), 1e-30)
    if len(symbols) > _LABELLED_MAP:
        body = _bitmap(caption, (255 * shades).round().astype(np.uint8), first)
    else:
        body = _grid(symbols, shades.tolist(), weights.tolist(), first)
    size = {"data_first": first, "data_size": len(symbols)}
    return tag("figure", body, tag("figcaption", caption), data_link=link, **size)


def map_list(heading: str, maps: Sequence[Html], size: int) -> Html:
    """`size` is the number of tokens, which may be why there are no maps."""
    if not maps:
        note = f"{heading}: maps are drawn for up to {MAX_MAP} tokens."
        return tag("p", note) if size > MAX_MAP else Html()
    key = tag("p", "A row for each query, and a column for each key.")
    return joined([tag("h2", heading), key, tag("div", *maps, class_="maps")])


def _grid(symbols: Sequence[str], shades: Any, weights: Any, first: int) -> Html:
    labels = [
        joined([tag("small", str(k) * (k >= 0)), shortened(symbol, 4)])
        for k, symbol in enumerate(symbols, first)
    ]
    rows = [tag("tr", tag("td"), *(tag("th", label, scope="col") for label in labels))]
    for label, row, exact in zip(labels, shades, weights, strict=True):
        cells = (
            f'<td style="--w:{shade:.2f}" title="{weight:.3g}"></td>'
            if shade > 0.005
            else "<td></td>"
            for shade, weight in zip(row, exact, strict=True)
        )
        rows.append(tag("tr", tag("th", label, scope="row"), Html("".join(cells))))
    return tag("table", *rows, class_="map")


def _bitmap(caption: str, alpha: Any, first: int) -> Html:
    picture = f"mask-image:url(data:image/png;base64,{_png(alpha)})"
    body = tag("div", class_="bitmap", style=picture, role="img", aria_label=caption)
    last = first + len(alpha) - 1
    ticks = [tag("small", str(k) if k >= 0 else "BOS") for k in (first, (first + last) // 2, last)]
    axes = tag("div", *ticks, class_="keys"), tag("div", *ticks, class_="queries")
    return tag("div", *axes, tag("div", body, class_="frame"), class_="plot")


def _png(alpha: Any) -> str:
    """Black, with this opacity."""
    import numpy as np

    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    rows = np.zeros((len(alpha), 1 + 2 * len(alpha)), np.uint8)
    rows[:, 2::2] = alpha
    header = struct.pack(">IIBBBBB", len(alpha), len(alpha), 8, 4, 0, 0, 0)
    chunks = (
        chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows.tobytes())) + chunk(b"IEND", b"")
    )
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()


def source(lines: Sequence[str], language: Language) -> Html:
    items = []
    for number, line in enumerate(lines):
        parts, done, line = list[str](), 0, line.expandtabs(4)
        for found in re.finditer(_SYNTAX[language], line):
            parts += [line[done : found.start()], tag("span", found[0], class_=found.lastgroup)]
            done = found.end()
        items.append(tag("li", *parts, line[done:], data_line=number))
    return tag("ol", *items, class_="source")
