"""What objects draw in Jupyter. It has no script, and so needs no trusted notebook."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from crasp.base.errors import RaspError
from crasp.base.outputs import value_text
from crasp.display.page import markup
from crasp.display.page.markup import MAX_MAP, PAGE, Html, tag
from crasp.display.page.origins import selections
from crasp.display.tables import folded
from crasp.program.interface import Language
from crasp.program.trace import BaseTrace
from crasp.rasp.plan import Plan
from crasp.rasp.results import RaspTrace, Sel

if TYPE_CHECKING:
    from crasp.models.base import BaseModel

_PAGES, _ROWS, _MAPS = 3, 200, 12


def _framed(*children: Html) -> str:
    return str(tag("div", tag("style", markup.asset("page.css")), *children, class_="crasp"))


def _more(shown: int, total: int, noun: str) -> list[Html]:
    return [tag("p", f"The first {shown:,} of {total:,} {noun} are shown.")] * (total > shown)


def _tables(trace: BaseTrace[Any]) -> list[Html]:
    symbols, cells = trace.symbols, folded(trace, _PAGES * PAGE)
    lines = dict(islice(cells.items(), _ROWS))
    starts = range(0, max(min(len(symbols), _PAGES * PAGE), 1), PAGE)
    tables = [markup.table(symbols, lines, start, trace.first) for start in starts]
    return (
        tables + _more(_PAGES * PAGE, len(symbols), "positions") + _more(_ROWS, len(cells), "rows")
    )


def source(text: str, language: Language) -> str:
    lines = text.splitlines()
    return _framed(markup.source(lines[:_ROWS], language), *_more(_ROWS, len(lines), "lines"))


def trace(trace: BaseTrace[Any]) -> str:
    return _framed(*_tables(trace), markup.verdict(trace))


def sequence(plan: Plan, tokens: Sequence[Any]) -> str:
    """Its selectors and its trace on these tokens or, if it has no value there, its steps."""
    try:
        result = RaspTrace.of(plan, tokens)
    except RaspError:
        return source(plan.listing(), "RASP")
    found = islice(selections(plan, tokens), _MAPS if len(tokens) <= MAX_MAP else 0)
    maps = [markup.attention_map(caption, result.symbols, rows, 0) for _, caption, rows in found]
    return _framed(*_tables(result), tag("div", *maps, class_="maps"))


def selection(selection: Sel) -> str:
    symbols = list(map(value_text, selection.tokens[:MAX_MAP]))
    rows = [row[:MAX_MAP] for row in selection[:MAX_MAP]]
    picture = markup.attention_map("a row for each query, a column for each key", symbols, rows, 0)
    return _framed(picture, *_more(MAX_MAP, len(selection), "positions"))


def model(model: BaseModel) -> str:
    from crasp.display.page import models

    more = _more(models.MAX_SLOTS, len(model.slots), "values")
    return _framed(models.layout(model), *more, models.circuit(model))
