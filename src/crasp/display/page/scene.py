"""All that the explorer shows, as JSON. The page's script only lays it out and highlights it.

Each list of cells starts at position 0, which in C-RASP is before the first symbol. A word with a
chain of thought has the cells of the whole chain, and a verdict for each stage of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from crasp.base.errors import CraspError
from crasp.base.outputs import label_text
from crasp.base.text import shortened, visible
from crasp.display.page import markup
from crasp.display.page.activity import MAX_MAPS, Json, ModelView, cell_texts
from crasp.display.page.markup import MAX_MAP, Html
from crasp.display.page.views import View
from crasp.display.tables import idle_rows
from crasp.program.trace import BaseTrace

MAX_CELLS = 2_000_000  # rows × positions, over all the words
MAX_WORDS = 200


class Scene:
    """`words` are the tokens of each word and of its chain of thought."""

    def __init__(self, view: View, words: Sequence[Any]) -> None:
        self.view, self._prompts = view, list(map(view.tokens, words[: MAX_WORDS + 1]))
        self._check_size(self._prompts)
        thoughts = list(map(view.thought, self._prompts))
        self.words = [[*x, *more] for x, (more, _) in zip(self._prompts, thoughts, strict=True)]
        self._check_size(self.words)
        self._endings = [ending for _, ending in thoughts]
        self._traces = list(map(view.trace, self.words))
        self._idle = idle_rows(self._traces)
        self._numbers = {
            name: k for k, name in enumerate(x for x in self._traces[0] if x not in self._idle)
        }
        # The row None is the input.
        self._places: dict[str | None, int | None] = {None: None, **self._numbers}  # type: ignore[dict-item]
        self._origins = {
            name: [x for x in view.origins.get(name, ()) if x.row in self._places]
            for name in self._numbers
        }
        origins = (x for found in self._origins.values() for x in found)
        self._counted = sorted({x.counted for x in origins if x.counted})

    def _check_size(self, words: Sequence[Sequence[Any]]) -> None:
        cells = sum(map(len, words)) * (len(self.view.origins) + 3)
        if len(words) > MAX_WORDS or cells > MAX_CELLS:
            raise CraspError(
                f"a page holds at most {MAX_WORDS} words and {MAX_CELLS:,} cells; "
                "give fewer or shorter words"
            )

    def bounds(self, target: str, alphabet: Any = None, max_length: Any = None) -> Json:
        """The options of `compile` for this page's model. What is not given suits the words."""
        given = {"alphabet": alphabet, "max_length": max_length}
        chosen = {key: value for key, value in given.items() if value is not None}
        return {"target": target, **self.view.bounds(self.words, target), **chosen}

    def to_dict(self, model: ModelView | str) -> Json:
        """In place of a model, it can say why there is none."""
        view, language = self.view, self.view.tracer.language
        hidden = f"{len(self._idle):,} rows of families are F or 0 throughout, and not shown."
        scene: Json = {
            "language": language,
            "first": self._traces[0].first,
            "source": markup.source(view.source.removesuffix("\n").split("\n"), language),
            "note": hidden * bool(self._idle),
            "rows": list(map(self._row, self._numbers)),
            "words": list(map(self._word, self._prompts, self.words, self._traces, self._endings)),
            "model": {"note": model},
        }
        if isinstance(model, ModelView):
            attending = {
                name
                for name, origins in view.origins.items()
                if any(x.selectors or x.counted for x in origins)
            }
            scene["model"] = model.scene(list(self._numbers), attending, self.words)
        return scene

    def _row(self, name: str) -> Json:
        origins = [{**x._asdict(), "row": self._places[x.row]} for x in self._origins[name]]
        line = self.view.lines.get(name)
        return {"name": visible(name), "line": line - 1 if line else None, "origins": origins}

    def _word(
        self, prompt: Sequence[Any], tokens: Sequence[Any], trace: BaseTrace[Any], ending: str
    ) -> Json:
        view, symbols = self.view, trace.symbols
        cells = view.cells(trace)
        reason, verdicts = view.reason(trace, cells), [trace.verdict or ""]
        if len(tokens) > len(prompt):
            labels = tokens[len(prompt) :]
            verdicts[:0] = (f"label {label_text(label)}" for label in labels)
        start = symbols[: min(len(prompt), 30)]
        text = ("" if all(len(x) == 1 for x in start) else " ").join(start)
        return {
            "name": shortened(text, 24) or "the empty word",
            "symbols": [""] * trace.first + [*cell_texts(symbols, 16)],
            "verdicts": [shortened(verdict) for verdict in verdicts],
            "ending": ending,
            "reason": reason.text,
            "marks": [(self._places[row], k) for row, k in reason.marks if row in self._places],
            "cells": [cell_texts(cells[name]) for name in self._numbers],
            "counted": view.counted(trace, self._counted),
            **self._selectors(tokens, trace),
        }

    def _selectors(self, tokens: Sequence[Any], trace: BaseTrace[Any]) -> Json:
        links, maps, size = {}, list[Html](), len(tokens)
        if (selections := self.view.selections(tokens)) is None or not size:
            return {"selectors": {}, "maps": ""}
        for index, caption, matrix in selections:
            links[index] = _packed(matrix)
            if size <= MAX_MAP and len(maps) < MAX_MAPS:
                link = str(index)
                maps.append(markup.attention_map(caption, trace.symbols, matrix, trace.first, link))
        return {"selectors": links, "maps": markup.map_list("Selectors", maps, size)}


def _packed(matrix: Sequence[Sequence[bool]]) -> tuple[list[str], list[int]]:
    """The different rows as hexadecimal masks, and which of them each query has."""
    masks: dict[str, int] = {}
    digits = bytes.maketrans(b"\0\1", b"01")
    rows = [
        masks.setdefault(f"{int(bytes(row[::-1]).translate(digits), 2):x}", len(masks))
        for row in matrix
    ]
    return list(masks), rows
