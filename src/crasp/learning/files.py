"""`learn_from_file`: examples in what `crasp sample` writes, in a table, or in FLaRe's folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from crasp.base.deadline import deadline_after
from crasp.base.errors import CraspError
from crasp.base.files import PathLike, file_label, open_text, path_text
from crasp.base.progress import Task
from crasp.base.text import counted
from crasp.datasets.files import LABELS, NEXT, WORDS, parsed_json
from crasp.learning import learner
from crasp.learning.examples import Examples
from crasp.learning.records import Records
from crasp.learning.tables import meanings, read_table
from crasp.rasp.learning import learner as rasp_learner

MAX_FILE = 500_000_000  # characters


def learn_from_file(
    path: PathLike,
    timeout: float = 60,
    *,
    rasp: bool = False,
    generator: bool = False,
    alphabet: Iterable[str] | None = None,
    noise: float = 0,
    extensions: bool = True,
    seed: int = 0,
) -> learner.Learned | rasp_learner.Learned:
    """`learn`, on the examples in a file, in FLaRe's folder or, for "-", on standard input.

    Examples with an `output` for each token give a RASP program, as any others do with `rasp`. With
    `generator`, the next symbols are learned instead of the labels.
    """
    deadline = deadline_after(timeout)
    with Task("reading the examples"):
        records = _read(path_text(path), rasp, generator)
    if rasp or records.are_rasp():
        if generator or noise or alphabet is not None or not extensions:
            raise CraspError("generator, alphabet, noise and extensions are not options for RASP")
        return rasp_learner.fitted(records.pairs(), records.place, deadline, seed)
    examples = Examples.of(records.rows(generator), alphabet, records.place)
    return learner.fitted(examples, deadline, noise=noise, extensions=extensions, seed=seed)


def _read(path: str, rasp: bool, generator: bool) -> Records:
    """No table starts as JSON's records do, so a file's name does not matter."""
    if os.path.isdir(path) or os.path.basename(path) == WORDS:
        return _flare(path if os.path.isdir(path) else os.path.dirname(path) or ".", generator)
    file = None if path == "-" else path
    text, label = _text(file), file_label(file)
    if re.match(r'\s*\[\s*(\{\s*"|\]\s*$)', text):
        found = Records(parsed_json(text, label, 0), lambda k: f"{label}: record {k + 1}").renamed()
    elif re.search(r'(?m)^\s*\{\s*"\w+"\s*:', text[:1000]):
        found = _json_lines(text, label).renamed()
    else:
        found = read_table(text.split("\n"), label, rasp)
    if not found.items:
        raise CraspError(f"{label} has no examples")
    return found


def _text(file: str | None) -> str:
    with open_text(file) as stream:
        text = stream.read(MAX_FILE + 1)
    if len(text) > MAX_FILE:
        raise CraspError(f"{file_label(file)} is over the limit of {MAX_FILE:,} characters")
    if "\0" in text:
        raise CraspError(f"{file_label(file)} is not UTF-8 text; save it as UTF-8")
    return text


def _json_lines(text: str, label: str) -> Records:
    lines = [(k, line.strip()) for k, line in enumerate(text.split("\n")) if line.strip()]
    numbers = [k + 1 for k, _ in lines]
    return Records([parsed_json(x, label, k) for k, x in lines], lambda k: f"{label}:{numbers[k]}")


def _flare(folder: str, generator: bool) -> Records:
    """A blank line of words is the empty word. Only an accepted word has next symbols."""
    files = [os.path.join(folder, name) for name in (WORDS, LABELS, NEXT)]
    if not os.path.exists(files[0]):
        advice = "give a file of examples, FLaRe's folder, or a model with --model"
        raise CraspError(f"{file_label(folder)} has no {WORDS}; {advice}")
    words, labels = _text(files[0]).removesuffix("\n").split("\n"), _text(files[1]).split()
    if len(words) < len(labels) or any(x.strip() for x in words[len(labels) :]) or not labels:
        sizes = counted(len(words), "word"), counted(len(labels), "label")
        raise CraspError(f"{file_label(folder)} has {sizes[0]} and {sizes[1]}")
    (answers,) = meanings([labels])
    numbers = [k for k, answer in enumerate(answers) if answer or not generator]
    items = [{"word": words[k].split(), "label": answers[k]} for k in numbers]
    if generator:
        more = _json_lines(_text(files[2]), file_label(files[2])).each(_next_symbols)
        if len(more) != len(items) or not more:
            raise CraspError(f"{file_label(files[2])} needs a line for each accepted word")
        items = [x | y for x, y in zip(items, more, strict=True)]
    return Records(items, lambda k: f"{file_label(files[0])}:{numbers[k] + 1}")


def _next_symbols(steps: Any) -> dict[str, Any]:
    return {"next_symbols": [x["s"].split() for x in steps], "may_end": [x["e"] for x in steps]}
