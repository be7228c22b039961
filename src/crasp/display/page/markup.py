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
from typing import Any, NamedTuple

from crasp.base.text import shortened, visible
from crasp.program.interface import Language
from crasp.program.trace import BaseTrace

PAGE = 40  # positions in one table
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


class Line(NamedTuple):
    """A row of a table. `link` ties it to the other views of the same value."""

    label: str
    cells: Sequence[str]
    link: Mapping[str, object] = {}
    heading: str = ""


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


def table(symbols: Sequence[str], lines: Iterable[Line], start: int, first: int) -> Html:
    """The positions of one page. `first` is the number that the first position goes by."""
    shown = range(start, min(start + PAGE, len(symbols)))
    numbers = (tag("td", str(k + first)) for k in shown)
    heads = (tag("th", shortened(symbols[k], 16), scope="col") for k in shown)
    rows = []
    for line in lines:
        if line.heading:
            rows.append(tag("tr", tag("th", line.heading, colspan=len(shown) + 1), class_="group"))
        label = tag("th", shortened(line.label, 32), scope="row", title=visible(line.label))
        cells = Html("".join(map(_cell, line.cells[start : start + PAGE])))
        rows.append(tag("tr", label, cells, **{f"data_{k}": v for k, v in line.link.items()}))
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


def attention_map(caption: str, symbols: Sequence[str], weights: Any, offset: int = 0) -> Html:
    """A row for each query. Each row is shaded relative to its largest weight.

    `offset` is how many tokens come before the word.
    """
    import numpy as np

    weights = np.asarray(weights, float).reshape(len(symbols), len(symbols))
    shades = weights / np.maximum(weights.max(axis=1, keepdims=True, initial=0), 1e-30)
    if len(symbols) > _LABELLED_MAP:
        picture = f"data:image/png;base64,{_png((255 * shades).round().astype(np.uint8))}"
        body = tag(
            "div",
            class_="bitmap",
            style=f"mask-image:url({picture})",
            role="img",
            aria_label=caption,
        )
        return tag("figure", tag("div", body, class_="frame"), tag("figcaption", caption))
    rows = [tag("tr", tag("td"), *(tag("th", shortened(s, 4), scope="col") for s in symbols))]
    for query, symbol in enumerate(symbols):
        cells = (
            tag("td", style=f"--w:{shade:.2f}", title=f"{weight:.3g}")
            if shade > 0.005
            else tag("td")
            for shade, weight in zip(shades[query], weights[query], strict=True)
        )
        rows.append(
            tag(
                "tr",
                tag("th", shortened(symbol, 4), scope="row"),
                *cells,
                data_query=query - offset,
            )
        )
    return tag("figure", tag("table", *rows, class_="map"), tag("figcaption", caption))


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
