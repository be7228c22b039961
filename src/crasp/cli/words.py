"""Judging the words given to `crasp run`, a batch at a time."""

from __future__ import annotations

import codecs
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from crasp.base.alphabet import COMMENT
from crasp.base.errors import CraspError, RaspError, WordError
from crasp.base.files import open_text
from crasp.base.text import visible
from crasp.cli.group import print_array
from crasp.cli.progress import Progress

MAX_LINE = 200_000_000  # characters
_BATCH = 1 << 20  # bytes

Answer = bool | list[Any]  # a verdict, or the values of a RASP program
Batch = tuple[Sequence[str], Sequence[Answer]]


class Judge(NamedTuple):
    one: Callable[[str], Answer]
    many: Callable[[Sequence[str]], Sequence[Answer]]
    is_comment: Callable[[str], bool]
    spaces: str | None  # at the ends of a line: keep, strip, or None if it is not known

    def line(self, line: str) -> Answer:
        if self.spaces is None:
            _check_ends(line)
        return self.one(line)


def judge_arguments(judge: Judge, words: Sequence[str]) -> Iterator[Batch]:
    places = (f"word {number}: " if len(words) > 1 else "" for number in count(1))
    yield words, [_verdict(judge.one, word, next(places)) for word in words]


def judge_file(judge: Judge, path: str | None) -> Iterator[Batch]:
    """Read a word a line, from standard input if there is no path."""
    if path is None and sys.stdin is None:
        raise CraspError("there are no words: give them as arguments, or with --words")
    label = "standard input" if path is None else path
    with open_text(path) as stream:
        typed, progress, done = stream.isatty(), Progress(stream.fileno()), 0
        if typed:
            print("Type a word a line, and end with Ctrl-D.", file=sys.stderr)
        texts, ends_blank = _whole_lines(stream, label), False
        while True:
            with progress.showing(0 if typed else done):
                if (text := next(texts, None)) is None:
                    break
                lines = text.split("\n")
                words = lines = list(map(str.strip, lines)) if judge.spaces == "strip" else lines
                if COMMENT in text:
                    words = [line for line in lines if not judge.is_comment(line)]
                try:
                    for word in words if judge.spaces is None else ():
                        _check_ends(word)
                    batches: Iterable[Batch] = [(words, judge.many(words))]
                except (WordError, RaspError):  # Answer up to the bad line, and name it.
                    batches = (
                        ([line], [_verdict(judge.line, line, f"{visible(label)}:{number}: ")])
                        for number, line in enumerate(lines, start=done + 1)
                        if not judge.is_comment(line)
                    )
            yield from batches
            done, ends_blank = done + len(lines), not lines[-1]
    if ends_blank and done > 1 and not typed:  # Editors leave such lines, and generators mean them.
        note = "this last line is blank, and so is the empty word"
        print(f"note: {visible(label)}:{done}: {note}", file=sys.stderr)


def _whole_lines(stream: io.TextIOWrapper, label: str) -> Iterator[str]:
    """The lines that have arrived, so that a pipe is answered without waiting for a full batch."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(stream.encoding)(), True)
    unfinished: list[str] = []
    size = 0
    while data := os.read(stream.fileno(), _BATCH):
        whole, newline, rest = decoder.decode(data).rpartition("\n")
        if newline:
            yield "".join([*unfinished, whole])
            unfinished, size = [], 0
        unfinished.append(rest)
        if (size := size + len(rest)) > MAX_LINE:
            raise CraspError(
                f"{visible(label)} has a line of over {MAX_LINE:,} characters, which is the "
                "limit; in Python, stream() takes a word of any length"
            )
    if last := "".join(unfinished) + decoder.decode(b"", final=True):
        yield last.removesuffix("\n")


def _check_ends(line: str) -> None:
    if line != line.strip():
        raise WordError(
            "this line starts or ends with white space, which would be tokens; "
            "give --spaces keep or --spaces strip"
        )


def _verdict(judge: Callable[[str], Answer], word: str, place: str) -> Answer:
    try:
        return judge(word)
    except (WordError, RaspError) as error:
        raise type(error)(f"{place}{error}") from None


def print_lines(batches: Iterable[Batch]) -> None:
    for words, verdicts in batches:
        pieces = ["\n"] * (3 * len(words))
        pieces[0::3] = [
            "accept\t" if x is True else "reject\t" if x is False else _values(x) for x in verdicts
        ]
        pieces[1::3] = words if "".join(words).isprintable() else map(_echo, words, verdicts)
        sys.stdout.write("".join(pieces))
        sys.stdout.flush()


def print_json(batches: Iterable[Batch]) -> None:
    encode = json.JSONEncoder().encode
    print_array(
        [
            f'{{"word": {encode(word)}, "accepted": {"true" if verdict else "false"}}}'
            if isinstance(verdict, bool)
            else encode({"word": word, "output": _json_values(verdict)})
            for word, verdict in zip(words, verdicts, strict=True)
        ]
        for words, verdicts in batches
    )


def _values(values: list[Any]) -> str:
    from crasp.rasp.scalars import text

    return visible(" ".join(map(text, values))) + "\t"


def _json_values(values: list[Any]) -> list[Any]:
    from crasp.rasp.results import json_values

    return json_values(values)


def _echo(word: str, answer: Answer) -> str:
    """The word on one line and in one column. In RASP, its white space may be tokens."""
    spaced = isinstance(answer, bool) and not word.isprintable()
    return visible(" ".join(word.split()) if spaced else word)
