"""What the explorer needs to know of a language. It has one view for each."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from crasp.base.alphabet import Word
from crasp.base.errors import CraspError, GenerationError, RaspError
from crasp.datasets.sampler import Record, sample
from crasp.display.page.origins import Origin, plan_origins, program_origins, selections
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
    def defined_on(self, line: str) -> list[str]:
        """The names that a line of the source sets."""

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

    def defined_on(self, line: str) -> list[str]:
        return re.findall(r"^(?!//)(\S.*?)\(i\) *:=", line)

    def some_words(self) -> list[Any]:
        """One that is accepted and one that nearly is."""
        words: list[Record] = []
        options: dict[str, Any] = {"near_miss": 1, "alphabet": self.tracer.alphabet or ["x"]}
        limit = min(self._model.limits.runtime if self._model else 30, 30)
        for positive in (1, 0):
            for lengths in ((min(6, limit), min(9, limit)), (0, limit)):
                with suppress(GenerationError):
                    words += sample(self.tracer, 1, lengths, positive=positive, **options)
                    break
        return [record["word"] for record in words] or [""]

    def tokens(self, word: Word) -> Sequence[str]:
        return list(self.tracer.encoding.split(word))

    def trace(self, tokens: Sequence[str]) -> BaseTrace[Any]:
        if (model := self._model) is None or model.is_compiled:
            return self.tracer.trace(tokens)  # type: ignore[no-any-return]
        return Trace(tokens, model.encoding, {_OUTPUT: model.run(tokens)}, model.accepts(tokens))


class RaspView(View):
    def __init__(self, subject: SOp | RaspModel, source: str | None) -> None:
        program = subject if isinstance(subject, SOp) else subject.program
        self.tracer, self.source = subject, source or subject.source
        self._plan = None if program is None else program.plan
        self.origins = plan_origins(self._plan) if self._plan else {}

    def defined_on(self, line: str) -> list[str]:
        head = re.match(r"\s*([^#=]+?)\s*=(?!=)", line)
        return head[1].split(",") if head else []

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
