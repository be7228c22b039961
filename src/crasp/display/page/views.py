"""What the explorer needs to know of a language. It has one view for each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from crasp.base.alphabet import Word, quote
from crasp.base.outputs import EOS
from crasp.base.text import shortened, visible
from crasp.display.page import examples
from crasp.display.page.origins import (
    Origin,
    counted_formulas,
    match_maps,
    plan_origins,
    program_origins,
    program_patterns,
    selections,
    with_formulas,
)
from crasp.language.names import NEXT_EOS, OUTPUT, next_name
from crasp.models.base import BaseModel
from crasp.models.model import Model
from crasp.models.rasp_model import RaspModel
from crasp.program import Program
from crasp.program.interface import BaseProgram, Language
from crasp.program.trace import BaseTrace, Trace
from crasp.rasp.expressions import Input, SOp, as_tokens
from crasp.rasp.results import RaspTrace

MAX_THOUGHT = 500  # labels that are appended to a prompt
_OUTPUT = "the model's output"
_MAX_SELECTED = 2048  # positions, times the square root of the selectors, up to which cells link
_LLAMA_LENGTHS = (16, 32, 64, 128, 256, 512)
Selections = Iterable[tuple[int, str, list[list[bool]]]]
Cells = Mapping[str, Sequence[str]]


class Reason(NamedTuple):
    """Why a word has its verdict, and the cells that show it. The row None is the input."""

    text: str = ""
    marks: tuple[tuple[str | None, int], ...] = ()


class View(ABC):
    """A program's `source`, the `origins` of its rows, and what gives its traces.

    `lines` has the line of the source that sets each name, counting from 1.
    """

    source: str
    lines: Mapping[str, int]
    origins: dict[str, list[Origin]]
    tracer: Any

    @abstractmethod
    def __init__(self, subject: Any, source: str | None) -> None: ...

    @abstractmethod
    def some_words(self) -> list[Any]: ...

    @abstractmethod
    def tokens(self, word: Any) -> Sequence[Any]: ...

    @abstractmethod
    def trace(self, tokens: Sequence[Any]) -> BaseTrace[Any]:
        """A model that is no longer the compiled one has only its output to show."""

    def cells(self, trace: BaseTrace[Any]) -> Cells:
        """The values as text, from position 0."""
        return trace.cells()

    @abstractmethod
    def bounds(self, words: Sequence[Sequence[Any]], target: str) -> dict[str, Any]:
        """The options with which to compile a model for these words."""

    @abstractmethod
    def selections(self, tokens: Sequence[Any]) -> Selections | None:
        """None if the program has no selectors to draw."""

    def counted(self, trace: BaseTrace[Any], names: Collection[str]) -> dict[str, str]:
        """Where these Booleans of the origins hold, as a 0 or a 1 for each position."""
        return {}

    def thought(self, tokens: Sequence[Any]) -> tuple[list[str], str]:
        """The chain of thought that follows a prompt, and how it ends."""
        return [], ""

    def reason(self, trace: BaseTrace[Any], cells: Cells) -> Reason:
        return Reason("The empty word has no positions, and so no values." * (not trace.symbols))


class CraspView(View):
    def __init__(self, subject: Program | Model, source: str | None) -> None:
        self.tracer = program = subject if isinstance(subject, Program) else subject.program
        self._formulas = counted_formulas(program)
        self.source, self.origins = program.source, program_origins(program, self._formulas)
        self._model = None if isinstance(subject, Program) else subject
        self._trained = self._model if self._model and not self._model.is_compiled else None
        self._longest = self._model.limits.runtime if self._model else 2**63
        numbered = enumerate(self.source.splitlines(), 1)
        code = [k for k, line in numbered if line and not line.startswith("//")]
        lines = zip(code[-len(program.listing.lines) :], program.listing.lines, strict=True)
        self.lines = {definition.name: number for number, line in lines for definition in line}

    def some_words(self) -> list[Any]:
        return examples.program_words(self.tracer, self._longest)

    def bounds(self, words: Sequence[Sequence[Any]], target: str) -> dict[str, Any]:
        bounds: dict[str, Any] = {}
        if self.tracer.encoding.matched:
            bounds["alphabet"] = sorted({*chain(*words, self.tracer.alphabet)}) or ["1"]
        if target == "llama":
            longest = min(max(map(len, words)), _LLAMA_LENGTHS[-1])
            bounds["max_length"] = next(x for x in _LLAMA_LENGTHS if x >= longest)
        return bounds

    def selections(self, tokens: Sequence[Any]) -> Selections | None:
        if not (patterns := program_patterns(self.tracer)):
            return None
        return match_maps(patterns, tokens) if _fits(tokens, len(patterns)) else ()

    def tokens(self, word: Word) -> Sequence[str]:
        return list(self.tracer.encoding.split(word))

    def trace(self, tokens: Sequence[str]) -> BaseTrace[Any]:
        if (model := self._trained) is None:
            return self.tracer.trace(tokens)  # type: ignore[no-any-return]
        if model.output.labels:
            labels = model.labels(tokens)
            return Trace(tokens, model.encoding, {}, None).with_labels(
                labels, (labels or model.answers([""]))[-1]
            )
        return Trace(tokens, model.encoding, {_OUTPUT: model.run(tokens)}, model.accepts(tokens))

    def cells(self, trace: BaseTrace[Any]) -> Cells:
        return {name: [self._initial[name], *row] for name, row in trace.cells().items()}

    @cached_property
    def _initial(self) -> dict[str, str]:
        answer = (self._trained or self.tracer).answer("")
        values = {_OUTPUT: answer, OUTPUT: answer, **self.tracer.initial_values()}
        return {name: answer_text(value) for name, value in values.items()}

    def counted(self, trace: BaseTrace[Any], names: Collection[str]) -> dict[str, str]:
        if any(name not in trace.rows for name in names):
            trace = self._with_formulas.trace(trace.symbols)
        return {x: "0" + (trace.rows[x].view("u1") + ord("0")).tobytes().decode() for x in names}

    @cached_property
    def _with_formulas(self) -> Program:
        return with_formulas(self.tracer, self._formulas)

    def thought(self, tokens: Sequence[str]) -> tuple[list[str], str]:
        subject, thought = self._trained or self.tracer, list[str]()
        if EOS not in subject.output.labels:
            return [], ""
        subject.encoding.encode(tokens)  # This names a foreign symbol's position.
        stream = subject.stream().feed(tokens)
        while (label := stream.label) not in (None, EOS):
            if subject.encoding.declared and label not in subject.encoding.codes:
                return thought, f"The label {shortened(quote(label))} is not in the alphabet."
            if len(thought) >= min(MAX_THOUGHT, self._longest - len(tokens)):
                return thought, f"It goes on past these {len(thought):,} labels."
            thought.append(label)
            stream.feed([label])
        return thought, "It ends with EOS." if label else "No OUTPUT line holds here."

    def reason(self, trace: BaseTrace[Any], cells: Cells) -> Reason:
        program, end = self.tracer, len(trace.symbols)
        if self._trained or program.output.labels:
            return Reason()
        accepted = trace.verdict == "accept"
        if not program.is_generator:
            name = program.names[-1]
            where = f"the last position, {end:,}" if end else "position 0, as the word is empty"
            text = f"{shortened(name)} is {cells[name][end]} at {where}."
            return Reason(text, ((name, end),) * (not accepted))
        for before, symbol in enumerate(trace.symbols):
            if (name := next_name(symbol)) not in cells or cells[name][before] == "F":
                cause = f"is F at {before:,}" if name in cells else "is not defined"
                text = f"{shortened(quote(symbol))} is forbidden at {before + 1:,}"
                marks = (None, before + 1), (name, before)
                return Reason(f"{text}, as {shortened(name)} {cause}.", marks)
        if accepted:
            return Reason("Each symbol is allowed where it stands, and so is the end.")
        return Reason(f"It cannot end here, as {NEXT_EOS} is F at {end:,}.", ((NEXT_EOS, end),))


class RaspView(View):
    def __init__(self, subject: SOp | RaspModel, source: str | None) -> None:
        program = subject if isinstance(subject, SOp) else subject.program
        self.tracer, self.source = subject, source or subject.source
        self._plan = None if program is None else program.plan
        self.origins = plan_origins(self._plan) if self._plan else {}
        if source:
            self.lines = self._plan.lines if self._plan else {}
        else:  # The listing has a line for each name.
            heads = [line.partition(" = ")[0] for line in self.source.split("\n")]
            self.lines = {name: number for number, name in enumerate(heads, 1)}
            self.lines |= {x: self.lines.get(visible(x), 0) for x in self.origins}

    def some_words(self) -> list[Any]:
        if isinstance(model := self.tracer, RaspModel):
            return [(model.alphabet * 2)[: min(model.max_length, 8)]]
        return [examples.sequence_word(self.tracer)]

    def tokens(self, word: Input) -> Sequence[Any]:
        return (
            self.tracer.tokens_of(word) if isinstance(self.tracer, RaspModel) else as_tokens(word)
        )

    def trace(self, tokens: Sequence[Any]) -> BaseTrace[Any]:
        if isinstance(model := self.tracer, RaspModel) and not model.is_compiled:
            return RaspTrace(tokens, {_OUTPUT: model.run(tokens)})
        return self.tracer.trace(tokens)  # type: ignore[no-any-return]

    def bounds(self, words: Sequence[Sequence[Any]], target: str) -> dict[str, Any]:
        seen = {repr(token): token for word in words for token in word}
        alphabet = [seen[text] for text in sorted(seen)]
        return {"alphabet": alphabet, "max_length": max(1, *map(len, words))}

    def selections(self, tokens: Sequence[Any]) -> Selections | None:
        if (plan := self._plan) is None:
            return None
        selectors = sum(map(plan.is_selector, range(len(plan.steps))))
        return selections(plan, tokens) if _fits(tokens, selectors) else ()


def answer_text(value: int | str | None) -> str:
    """A C-RASP value or label, as a trace shows it."""
    return "-" if value is None else "FT"[value] if isinstance(value, bool) else str(value)


def _fits(tokens: Sequence[Any], selectors: int) -> bool:
    return len(tokens) ** 2 * max(selectors, 4) <= 4 * _MAX_SELECTED**2


def view_of(subject: BaseProgram | BaseModel, source: str | None = None) -> View:
    """`source` is the text of a `.rasp` file."""
    views: dict[Language, type[View]] = {"C-RASP": CraspView, "RASP": RaspView}
    return views[subject.language](subject, source)
