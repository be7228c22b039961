"""What the explorer needs to know of a language. It has one view for each."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from crasp.base.alphabet import Word
from crasp.base.errors import CraspError, GenerationError, RaspError
from crasp.datasets.sampler import sample
from crasp.datasets.source import Record
from crasp.display.page.origins import (
    Origin,
    match_maps,
    plan_origins,
    program_origins,
    program_patterns,
    selections,
)
from crasp.models.model import Model
from crasp.models.rasp_model import RaspModel
from crasp.program import Program
from crasp.program.interface import Language
from crasp.program.trace import BaseTrace, Trace
from crasp.rasp.expressions import EXAMPLE, Input, SOp, as_tokens
from crasp.rasp.results import RaspTrace

_EXAMPLES = (EXAMPLE, "31415", "683+345", "0110")
_OUTPUT = "the model's output"
_MAX_SELECTED = 2048  # positions, times the square root of the selectors, up to which cells link
Selections = Iterable[tuple[int, str, list[list[bool]]]]


class View(ABC):
    """A program's `source`, the `origins` of its rows, and what gives its traces."""

    source: str
    origins: dict[str, list[Origin]]
    tracer: Any

    @abstractmethod
    def __init__(self, subject: Any, source: str | None) -> None: ...

    @abstractmethod
    def lines(self) -> dict[str, int]:
        """The line of the source that sets each name."""

    @abstractmethod
    def some_words(self) -> list[Any]: ...

    @abstractmethod
    def tokens(self, word: Any) -> Sequence[Any]: ...

    @abstractmethod
    def trace(self, tokens: Sequence[Any]) -> BaseTrace[Any]:
        """A model that is no longer the compiled one has only its output to show."""

    def bounds(self, words: Sequence[Sequence[Any]]) -> dict[str, Any]:
        """The options with which to compile a model for these words."""
        return {}

    def selections(self, tokens: Sequence[Any]) -> Selections | None:
        """None if the program has no selectors to draw."""
        return None


class CraspView(View):
    def __init__(self, subject: Program | Model, source: str | None) -> None:
        self.tracer = subject if isinstance(subject, Program) else subject.program
        self.source, self.origins = self.tracer.source, program_origins(self.tracer)
        self._model = None if isinstance(subject, Program) else subject

    def lines(self) -> dict[str, int]:
        listing = self.tracer.listing
        code = [k for k, x in enumerate(self.source.splitlines()) if x and not x.startswith("//")]
        lines = zip(code[-len(listing.lines) :], listing.lines, strict=True)
        return {definition.name: number for number, line in lines for definition in line}

    def some_words(self) -> list[Any]:
        """One that is accepted and one that nearly is, or two with different labels."""
        words: list[Record] = []
        unnamed = list("123" if self.tracer.encoding.matched else "x" * (not self.tracer.alphabet))
        symbols = list(dict.fromkeys([*self.tracer.alphabet, *unnamed]))
        limit = min(self._model.limits.runtime if self._model else 30, 30)
        choices: list[dict[str, Any]] = [{"near_miss": 1, "positive": share} for share in (1, 0)]
        for options in [{}] if self.tracer.output.labels else choices:
            for lengths in ((min(6, limit), min(9, limit)), (0, limit)):
                with suppress(GenerationError):
                    words += sample(
                        self.tracer, 1 + (not options), lengths, alphabet=symbols, **options
                    )
                    break
        return [record["word"] for record in words] or [""]

    def bounds(self, words: Sequence[Sequence[Any]]) -> dict[str, Any]:
        seen = list(dict.fromkeys(chain(*words, self.tracer.alphabet)))
        return {"alphabet": seen or ["1"]} if self.tracer.encoding.matched else {}

    def selections(self, tokens: Sequence[Any]) -> Selections | None:
        if not (patterns := program_patterns(self.tracer)):
            return None
        return (
            match_maps(patterns, tokens)
            if len(tokens) ** 2 * max(len(patterns), 4) <= 4 * _MAX_SELECTED**2
            else ()
        )

    def tokens(self, word: Word) -> Sequence[str]:
        return list(self.tracer.encoding.split(word))

    def trace(self, tokens: Sequence[str]) -> BaseTrace[Any]:
        if (model := self._model) is None or model.is_compiled:
            return self.tracer.trace(tokens)  # type: ignore[no-any-return]
        if model.output.labels:
            labels = model.labels(tokens)
            return Trace(tokens, model.encoding, {}, None).with_labels(
                labels, (labels or model.answers([""]))[-1]
            )
        return Trace(tokens, model.encoding, {_OUTPUT: model.run(tokens)}, model.accepts(tokens))


class RaspView(View):
    def __init__(self, subject: SOp | RaspModel, source: str | None) -> None:
        program = subject if isinstance(subject, SOp) else subject.program
        self.tracer, self.source = subject, source or subject.source
        self._plan = None if program is None else program.plan
        self.origins = plan_origins(self._plan) if self._plan else {}

    def lines(self) -> dict[str, int]:
        heads = (re.match(r"\s*([^#=]+?)\s*=(?!=)", line) for line in self.source.splitlines())
        return {x.strip(): k for k, head in enumerate(heads) if head for x in head[1].split(",")}

    def some_words(self) -> list[Any]:
        if isinstance(model := self.tracer, RaspModel):
            return [(model.alphabet * 2)[: min(model.max_length, 8)]]
        for word in _EXAMPLES:
            with suppress(RaspError):
                self.tracer(word)
                return [word]
        raise CraspError("the program has no value on the usual examples; give a word")

    def tokens(self, word: Input) -> Sequence[Any]:
        return (
            self.tracer.tokens_of(word) if isinstance(self.tracer, RaspModel) else as_tokens(word)
        )

    def trace(self, tokens: Sequence[Any]) -> BaseTrace[Any]:
        if isinstance(model := self.tracer, RaspModel) and not model.is_compiled:
            return RaspTrace(tokens, {_OUTPUT: model.run(tokens)})
        return self.tracer.trace(tokens)  # type: ignore[no-any-return]

    def bounds(self, words: Sequence[Sequence[Any]]) -> dict[str, Any]:
        alphabet = {repr(token): token for word in words for token in word}.values()
        return {"alphabet": list(alphabet), "max_length": max(1, *map(len, words))}

    def selections(self, tokens: Sequence[Any]) -> Selections | None:
        if (plan := self._plan) is None:
            return None
        selectors = max(sum(map(plan.is_selector, range(len(plan.steps)))), 4)
        return (
            selections(plan, tokens) if len(tokens) ** 2 * selectors <= 4 * _MAX_SELECTED**2 else ()
        )


VIEWS: dict[Language, type[View]] = {"C-RASP": CraspView, "RASP": RaspView}
