"""The explorer: one page with the source, the traces and the model, which needs no network."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from crasp.base.alphabet import listed
from crasp.base.errors import CompileError, CraspError
from crasp.base.progress import Task
from crasp.base.text import shortened, visible
from crasp.compiler import compile
from crasp.display.page import markup, models
from crasp.display.page.markup import MAX_MAP, PAGE, Html, Line, joined, tag
from crasp.display.page.seal import sealed
from crasp.display.page.views import VIEWS
from crasp.display.tables import idle_rows
from crasp.models.base import BaseModel
from crasp.program.interface import BaseProgram
from crasp.program.trace import BaseTrace

MAX_CELLS = 2_000_000  # rows × positions, over all the words
MAX_WORDS = 200
_MODEL_CELLS = 300_000

_HELP = (
    "Point at a cell, or press Tab and use the arrow keys, to see where it comes from. "
    "Keys: n and p step, a shows all rows, [ and ] change the word, t changes the theme."
)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"


def explore(
    subject: BaseProgram | BaseModel,
    words: Iterable[Any] = (),
    *,
    title: str = "crasp",
    source: str | None = None,
) -> str:
    """The HTML of a page for a program or a model, in either language.

    With no words, some are chosen. `source` is the text of a `.rasp` file, to be shown.
    """
    if not isinstance(subject, BaseProgram | BaseModel):
        raise CraspError(f"explore takes a program or a model, not {type(subject).__name__}")
    with Task("making the page"):
        return _Explorer(subject, list(listed(words)), source).page(str(title))


class _Explorer:
    def __init__(self, subject: BaseProgram | BaseModel, words: list[Any], source: str | None):
        self.language, self.view = subject.language, VIEWS[subject.language](subject, source)
        self.words = list(map(self.view.tokens, words or self.view.some_words()))
        cells = sum(map(len, self.words)) * (len(self.view.origins) + 3)
        if len(words) > MAX_WORDS or cells > MAX_CELLS:
            raise CraspError(
                f"a page holds at most {MAX_WORDS} words and {MAX_CELLS:,} cells; "
                "give fewer or shorter words"
            )
        self.lines = self.view.source.splitlines()
        self.traces: list[BaseTrace[Any]] = list(map(self.view.trace, self.words))
        self.idle = idle_rows(self.traces)
        self.names = [name for name in self.traces[0] if name not in self.idle]
        self.model: BaseModel | None = None
        try:
            if isinstance(subject, BaseModel):
                self.model = subject
            else:
                self.model = compile(self.view.tracer, keep=True, **self.view.bounds(self.words))
            self.note = models.summary(self.model)
        except CompileError as error:
            self.note = f"There is no model: {error}"

    def page(self, title: str) -> str:
        facts = {"page": PAGE, "first": self.traces[0].first, "rows": self._rows(), "words": []}
        templates = [
            template
            for k, trace in enumerate(self.traces)
            for template in self._word(k, trace, facts["words"])
        ]
        head = [
            Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
            Html(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
            tag("title", title),
            tag("style", markup.asset("page.css"), markup.asset("explorer.css")),
        ]
        # No text can close the script, as it has no "<".
        data = Html(json.dumps(facts).replace("<", r"\u003c"))
        scripts = (
            tag("script", data, id="data", type="application/json"),
            tag("script", markup.asset("explorer.js")),
        )
        body = tag("body", *self._frame(title), *templates, *scripts, class_="crasp")
        return sealed(f"<!doctype html>\n{tag('html', tag('head', *head), body, lang='en')}\n")

    def _frame(self, title: str) -> list[Html]:
        def button(name: str, label: str) -> Html:
            return tag("button", label, id=name, type="button")

        def panel(name: str, heading: str, *children: Html) -> Html:
            return tag("section", tag("h2", heading), *children, id=name)

        tabs = tag(
            "nav",
            *(tag("button", *_tab(x), type="button") for x in self.traces),
            aria_label="Words",
        )
        steps = (
            button("next", "Step through"),
            button("back", "Back"),
            button("all", "All"),
            tag("span", id="count"),
        )
        pages = button("earlier", "Earlier"), button("later", "Later"), tag("span", id="page")
        trace = (
            tag("div", *steps, class_="controls"),
            tag("div", *pages, class_="controls", id="pages"),
            tag("div", id="trace"),
            *[
                tag(
                    "p",
                    f"{len(self.idle):,} rows of families are F or 0 throughout, and not shown.",
                )
            ]
            * bool(self.idle),
            tag("div", id="selectors"),
        )
        circuit = models.circuit(self.model) if self.model else Html()
        main = tag(
            "main",
            panel("source", "Source", markup.source(self.lines, self.language)),
            panel("run", "Trace", *trace),
            panel(
                "model",
                "Model",
                tag("p", self.note),
                tag("div", id="activations"),
            ),
            tag("section", id="attention"),
            *[panel("circuit", "Circuit", circuit)] * bool(circuit),
        )
        header = tag("header", tag("h1", title), tabs, button("theme", "Light or dark"))
        return [header, main, tag("footer", _HELP, id="status", role="status")]

    def _rows(self) -> list[dict[str, Any]]:
        numbers: dict[str | None, int] = {name: k for k, name in enumerate(self.names)}
        lines, origins = self.view.lines(), self.view.origins
        slots = self.model.slots if self.model else ()
        held = {name: number for number, slot in enumerate(slots) for name in slot.rows}
        return [
            {
                "name": visible(name),
                "line": lines.get(name),
                "slot": held.get(name),
                "place": name in held and slots[held[name]].place,
                "origins": [
                    (numbers.get(row), *rest)
                    for row, *rest in origins.get(name, ())
                    if row not in self.idle
                ],
            }
            for name in self.names
        ]

    def _word(self, number: int, trace: BaseTrace[Any], facts: Any) -> Iterator[Html]:
        def template(part: str, *children: Html) -> Html:
            return tag("template", *children, id=f"{part}-{number}")

        def pages(part: str, symbols: Sequence[str], lines: Sequence[Line]) -> Iterator[Html]:
            for page, start in enumerate(range(0, max(len(symbols), 1), PAGE)):
                table = markup.table(symbols, lines, start, trace.first)
                yield tag("template", table, id=f"{part}-{number}-{page}")

        tokens, symbols, links = self.words[number], trace.symbols, dict[int, Any]()
        facts.append({"length": len(symbols), "selectors": links})
        rows = enumerate(row for row in trace.cells().items() if row[0] not in self.idle)
        yield from pages(
            "trace", symbols, [Line(name, cells, {"row": k}) for k, (name, cells) in rows]
        )

        if (selections := self.view.selections(tokens)) is not None:
            maps: list[Html] = []
            for index, caption, matrix in selections:
                links[index] = _packed(matrix)
                if len(symbols) <= MAX_MAP and len(maps) < models.MAX_MAPS:
                    maps.append(markup.attention_map(caption, symbols, matrix))
            yield template("selectors", _maps("Selectors", maps, len(symbols)))

        if self.model is not None:
            if self.model.output.causal:  # so a prefix will do
                room = _MODEL_CELLS // len(self.traces)
                room //= max(len(models.shown_slots(self.model)), 1)
                room = min(max(room // PAGE, 1) * PAGE, self.model.limits.runtime)
                tokens = tokens[:room]
            activity = models.Activity(self.model, tokens, symbols[: len(tokens)])
            yield from pages("activations", symbols[: len(tokens)], activity.lines)
            cut = [tag("p", f"Activations are shown for the first {len(tokens):,} positions.")]
            yield template(
                "attention",
                *cut * (len(tokens) < len(symbols)),
                _maps("The model's attention", activity.maps, len(symbols) + 2),
            )


def _maps(heading: str, maps: Sequence[Html], size: int) -> Html:
    if not maps:
        note = f"{heading}: maps are drawn for up to {MAX_MAP} tokens."
        return tag("p", note) if size > MAX_MAP else Html()
    return joined(
        [
            tag("h2", heading),
            tag("p", "A row for each query, and a column for each key."),
            tag("div", *maps, class_="maps"),
        ]
    )


def _packed(matrix: Sequence[Sequence[bool]]) -> tuple[list[str], list[int]]:
    """The different rows as hexadecimal masks, and which of them each query has."""
    masks: dict[str, int] = {}
    digits = bytes.maketrans(b"\0\1", b"01")
    rows = [
        masks.setdefault(f"{int(bytes(row[::-1]).translate(digits), 2):x}", len(masks))
        for row in matrix
    ]
    return list(masks), rows


def _tab(trace: BaseTrace[Any]) -> list[str]:
    symbols = trace.symbols[:30]
    text = shortened(("" if all(len(x) == 1 for x in symbols) else " ").join(symbols), 24)
    return [text or "the empty word", markup.verdict(trace)]
