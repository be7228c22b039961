"""Reading the words of `crasp run` and answering them, a batch at a time."""

from __future__ import annotations

import codecs
import io
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from crasp.base.alphabet import COMMENT
from crasp.base.errors import CraspError, RaspError, WordError
from crasp.base.files import file_label, open_text
from crasp.base.progress import Task
from crasp.program.interface import LineFormat, Runnable

MAX_LINE = 200_000_000  # characters
_BATCH = 1 << 20  # bytes
Batch = tuple[Sequence[str], Sequence[Any]]  # lines, and their answers


class Lines:
    def __init__(self, subject: Runnable, line_format: LineFormat) -> None:
        self.subject, self.format = subject, line_format

    def from_arguments(self, words: Sequence[str]) -> Iterator[Batch]:
        places = [f"word {k + 1}: " * (len(words) > 1) for k in range(len(words))]
        with Task("running", len(words) if words[1:] else None) as task:
            answers = list(map(self._answer, task.counting(words), places))
        yield words, answers

    def from_file(self, path: str | None) -> Iterator[Batch]:
        """Read a word a line, from standard input if there is no path."""
        if path is None and sys.stdin is None:
            raise CraspError("there are no words: give them as arguments, or with --words")
        label, done, ends_blank = file_label(path), 0, False
        with open_text(path) as stream:
            if typed := stream.isatty():
                print("Type a word a line, and end with Ctrl-D.", file=sys.stderr)
            for text in _whole_lines(stream, label):
                words = lines = text.split("\n")
                if self.format.spaces == "strip":
                    words = lines = list(map(str.strip, lines))
                if COMMENT[0] in text and COMMENT in text:  # One character is far quicker to find.
                    words = [line for line in lines if not self.format.is_comment(line)]
                try:
                    with _progress(stream, 0 if typed else done) as task:
                        if task.note:
                            task.show()
                        self._check_ends(words)
                        answers = self.subject.answers(self.format.words(words))
                except (WordError, RaspError):  # Answer up to the bad line, and name it.
                    for number, line in enumerate(lines, start=done + 1):
                        if not self.format.is_comment(line):
                            yield [line], [self._answer(line, f"{label}:{number}: ", in_file=True)]
                else:
                    yield words, answers
                done, ends_blank = done + len(lines), not lines[-1]
        # Editors leave such lines, and generators mean them.
        if ends_blank and done > 1 and not typed:
            note = "this last line is blank, and so is the empty word"
            print(f"note: {label}:{done}: {note}", file=sys.stderr)

    def _answer(self, line: str, place: str, in_file: bool = False) -> Any:
        try:
            self._check_ends([line] * in_file)
            return self.subject.answer(*self.format.words([line]))
        except (WordError, RaspError) as error:
            raise type(error)(f"{place}{error}") from None

    def _check_ends(self, lines: Sequence[str]) -> None:
        if self.format.spaces is None and list(map(str.strip, lines)) != list(lines):
            raise WordError(
                "this line starts or ends with white space, which would be tokens; "
                "give --spaces keep or --spaces strip"
            )


def _progress(stream: io.TextIOWrapper, lines: int) -> Task:
    """How much has been read. A pipe has no size."""
    status, task = os.fstat(stream.fileno()), Task("" if lines else "running")
    if lines and stat.S_ISREG(status.st_mode):
        task.total, task.done = status.st_size, os.lseek(stream.fileno(), 0, os.SEEK_CUR)
    task.note = f"{lines:,} lines" * bool(lines)
    return task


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
                f"{label} has a line of over {MAX_LINE:,} characters, which is the "
                "limit; in Python, stream() takes a word of any length"
            )
    if last := "".join(unfinished) + decoder.decode(b"", final=True):
        yield last.removesuffix("\n")
