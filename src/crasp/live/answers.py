"""What the page can ask for. Every field is text, and none is ever taken for a path."""

from __future__ import annotations

import io
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from crasp import rasp
from crasp.base.alphabet_text import split_alphabet
from crasp.base.errors import CraspError, ProgramError
from crasp.base.text import shortened
from crasp.display.explorer import compiled_view, page_command, static_page
from crasp.display.page.activity import ModelView
from crasp.display.page.scene import Scene
from crasp.display.page.views import View, view_of
from crasp.display.verdicts import summary
from crasp.language.parser import parse_placed
from crasp.live.workers import Reply, as_json, failure
from crasp.program import Program
from crasp.prove.prover import equivalent

MAX_COUNTEREXAMPLE = 10_000  # symbols of one that is loaded
_RASP_WORDS = re.compile(
    r"^[^#/\n]*\b(tokens\w*|indices|length|select\w*|aggregate\w*|load|def|range)\b", re.MULTILINE
)


class _Failure(Exception):
    """Its arguments are a `CraspError`, and the part of the page that is to show it."""


@contextmanager
def _blaming(part: str) -> Iterator[None]:
    try:
        yield
    except CraspError as error:
        raise _Failure(error, part) from None


class _Read(NamedTuple):
    """A program and its view, and what a `.rasp` text has besides."""

    program: Any
    view: View
    sequences: tuple[str, ...] = ()
    example: Any = None


@lru_cache(maxsize=4)
def _read(text: str, name: str, label: str = "program") -> _Read:
    """In whichever language it is valid. An error is that of the one that it looks like."""
    readers = [_read_c_rasp, _read_rasp]
    likely, other = readers[:: -1 if ":=" not in text and _RASP_WORDS.search(text) else 1]
    try:
        return likely(text, name, label)
    except ProgramError:
        with suppress(CraspError):
            return other(text, name, label)
        raise


def _read_c_rasp(text: str, name: str, label: str) -> _Read:
    listing, lines = parse_placed(text, label)
    view = view_of(program := Program(listing))
    view.source, view.lines = text, lines
    return _Read(program, view)


def _read_rasp(text: str, name: str, label: str) -> _Read:
    defined = rasp.parse(text, label, files=False)
    sequence = defined.output(name if name in defined.sequences else None)
    return _Read(sequence, view_of(sequence, text), tuple(defined.sequences), defined.example)


@lru_cache(maxsize=2)
def _model(
    text: str, name: str, bounds: tuple[tuple[str, Any], ...], check: bool
) -> ModelView | str:
    return compiled_view(_read(text, name).program, dict(bounds), check)


class _Request:
    """Without an `input`, the word is the last `example` if that still suits, or else a new one."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        self.fields, self.text, self.name = fields, fields.get("text", ""), fields.get("name", "")
        self.title = re.sub(r"[^\w.-]", "_", fields.get("title", ""))[:100] or "program"
        with _blaming("program"):
            self.program, self.view, self.sequences, self._example = _read(self.text, self.name)
        self._splits = bool(self.sequences or self.program.encoding.matched)
        self.split = self._splits and bool(fields.get("split"))

    @cached_property
    def word(self) -> Any:
        """Text, unless a `.rasp` file sets a list as its example."""
        if "input" in self.fields:
            return self.fields["input"]
        if isinstance(program := self.program, Program):
            with suppress(CraspError):
                last = self.fields.get("example", "")
                if last and {*program.encoding.split(last)} <= {*program.alphabet}:
                    return last
        word = self.view.some_words()[0] if self._example is None else self._example
        spelled = self.split and self.sequences and isinstance(word, str) and " " not in word
        return " ".join(word) if spelled else word

    @cached_property
    def scene(self) -> Scene:
        with _blaming("word"):
            if not isinstance(self.word, str):
                return Scene(self.view, [self.word])
            return Scene(self.view, self.program.line_format(self.split).words([self.word]))

    @cached_property
    def _usual(self) -> dict[str, Any]:
        """The options of `compile` that apply to this program, as they suit the word."""
        return self.scene.bounds(self.fields.get("target", "olmo2"))

    @cached_property
    def options(self) -> dict[str, Any]:
        """Those of them that the user gave."""
        options = {"target": self._usual["target"]}
        if "alphabet" in self._usual and (text := self.fields.get("alphabet")):
            options["alphabet"] = split_alphabet(text, spaces=self.program.needs_bounds)
        if "max_length" in self._usual and (text := self.fields.get("length", "").strip()):
            if not re.fullmatch(r"[0-9]{1,9}", text):
                raise CraspError(f"the longest word is a number, not {shortened(text)}")
            options["max_length"] = int(text)
        return options

    def model(self, check: bool) -> ModelView | str:
        """The compiler's check of itself takes most of its time, and is kept for what is saved."""
        try:
            bounds = self._usual | self.options
        except CraspError as error:
            return f"There is no model: {error}"
        frozen = ((k, tuple(x) if isinstance(x, list) else x) for k, x in bounds.items())
        return _model(self.text, self.name, tuple(frozen), check)

    def drawn(self, model: ModelView | str) -> Reply:
        scene, word = self.scene, self.word
        live = {
            "input": word if isinstance(word, str) else " ".join(map(str, word)),
            "sequences": self.sequences,
            "splits": self._splits,
            "bounds": list(self._usual),
            "canonical": "" if self.sequences else self.program.source,
        }
        return as_json({**scene.to_dict(model), "live": live})


def _page(request: _Request) -> Reply:
    file = request.title + (".rasp" if request.sequences else ".crasp")
    chosen = {"name": request.name if request.name in request.sequences else None}
    words = [request.word] * isinstance(request.word, str)
    options = {**request.options, **chosen, "split": request.split}
    command = page_command(file, words, f"{request.title}.html", options)
    scene = request.scene.to_dict(request.model(check=True))
    return Reply("text/html", static_page(scene, request.title, command).encode())


def _checkpoint(request: _Request) -> Reply:
    if isinstance(view := request.model(check=True), str):
        raise CraspError(view)
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        view.model.save(saved := Path(folder, "model"))
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for file in sorted(saved.iterdir()):
                archive.write(file, f"{request.title}-model/{file.name}")
    return Reply("application/zip", packed.getvalue())


def _prove(request: _Request) -> Reply:
    text, kind = request.fields.get("other", ""), request.fields.get("against", "python")
    other, label, options = text, f"the regex {shortened(text)}", dict[str, Any](syntax=kind)
    if kind not in ("python", "textbook"):
        label = "the other program" if kind == "program" else shortened(kind)
        other, options = _read(text, "", label).program, {}
    if not all(isinstance(side, Program | str) for side in (request.program, other)):
        raise CraspError("only C-RASP programs can be proved equal, and this is RASP")
    verdict = equivalent(request.program, other, **options)
    found = verdict.counterexample
    word = verdict.word if found is not None and len(found) <= MAX_COUNTEREXAMPLE else None
    report = summary(verdict, ["this program", label])
    return as_json({"status": verdict.status, "report": report, "input": word})


_ANSWERS: dict[str, Callable[[_Request], Reply]] = {
    "trace": lambda request: request.drawn("Compiling…"),
    "scene": lambda request: request.drawn(request.model(check=False)),
    "page": _page,
    "checkpoint": _checkpoint,
    "prove": _prove,
}


def answer(kind: str, fields: Mapping[str, str]) -> Reply:
    try:
        with _blaming(kind):
            return _ANSWERS[kind](_Request(fields))
    except _Failure as blamed:
        error, part = blamed.args
        places = [place._asdict() for place in getattr(error, "places", ())]
        return failure(str(error), part=part, places=places)
    except MemoryError:
        return failure("there is not enough memory for this", part="limit")
    except Exception as error:
        cause = f"{type(error).__name__}: {shortened(str(error), 400)}"
        return failure(f"{cause}. This is a bug in crasp. Please report the program.", part=kind)
