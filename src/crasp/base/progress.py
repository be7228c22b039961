"""Showing on a terminal what long work is doing. Work that ends within a second shows nothing.

Work says what it is with `with Task("checking", total) as task`, and may count in `task.done`. A
thread draws the innermost task on standard error, so counting costs no more than an assignment.
"""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self, TypeVar

T = TypeVar("T")

DELAY, _PERIOD = 1.0, 0.1  # seconds


class Task:
    """The line has its label, a bar if there is a `total`, and its `note`."""

    def __init__(self, label: str, total: float | None = None) -> None:
        self.label, self.total, self.note = label, total, ""
        self.done: float = 0
        self._line: _Line | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._line = _Line.shown or _Line.start()
        if self._line:
            self._line.tasks.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._line:
            self._line.remove(self)

    def counting(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            yield item
            self.done += 1

    def show(self) -> None:
        """Draw the line without waiting."""
        if self._line:
            self._line.draw()


class SharedTerminal:
    """A stream to the same terminal. The line makes room for what is written, and waits again."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> Any:
        if text and (line := _Line.shown):
            line.clear(DELAY if text.endswith("\n") else math.inf)
        return self._stream.write(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Line:
    shown: _Line | None = None

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self._stream = sys.stderr
        self._bar: Any = None
        self._started, self._due = time.monotonic(), time.monotonic() + DELAY
        self._lock, self._closed = threading.RLock(), threading.Event()

    @classmethod
    def start(cls) -> _Line | None:
        with suppress(AttributeError, ValueError):  # Standard error may be missing or closed.
            if sys.stderr.isatty():
                cls.shown = cls()
                threading.Thread(target=cls.shown._run, daemon=True).start()
        return cls.shown

    def remove(self, task: Task) -> None:
        with self._lock:
            self.tasks.remove(task)
            if not self.tasks:
                _Line.shown = None
                self.clear(math.inf)
                self._closed.set()

    def clear(self, seconds: float) -> None:
        with self._lock:
            self._due = time.monotonic() + seconds
            if self._bar is not None:
                self._bar.close()
            self._bar = None

    def draw(self) -> None:
        """The outermost task that counts has the bar, and the innermost says what is being done."""
        from tqdm import tqdm

        with self._lock, suppress(OSError, ValueError):  # The terminal may be gone.
            inner = self.tasks[-1]
            task = next((task for task in self.tasks if task.total or task.note), inner)
            parts = [
                task.label,
                "[{bar:20}] {percentage:3.0f}%" * bool(task.total),
                task.note,
                f"{time.monotonic() - self._started:.0f} s",
                inner.label * (inner.label != task.label),
            ]
            if self._bar is None:
                # Left to itself, tqdm draws nothing on a terminal that reports no size.
                width = os.get_terminal_size(self._stream.fileno()).columns or 80
                size: dict[str, Any] = {"ncols": width - 1, "nrows": 24}
                self._bar = tqdm(file=self._stream, leave=False, ascii="-#", bar_format=" ", **size)
            self._bar.bar_format = "  ".join(filter(None, parts))
            self._bar.total, self._bar.n = task.total, min(task.done, task.total or 0)
            self._bar.refresh()

    def _run(self) -> None:
        while not self._closed.wait(_PERIOD):
            with self._lock:
                if time.monotonic() > self._due:
                    self.draw()


if hasattr(os, "register_at_fork"):  # A child has no thread to draw with, and may find it locked.
    os.register_at_fork(after_in_child=lambda: setattr(_Line, "shown", None))
