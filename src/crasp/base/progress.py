"""Showing on a terminal what long work is doing. Work that ends within a second shows nothing.

Work says what it is with `with Task("checking", total) as task`, and may count in `task.done`. A
thread draws the innermost task on standard error, so counting costs no more than an assignment.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self, TypeVar

T = TypeVar("T")

DELAY, _PERIOD = 1.0, 0.1  # seconds


class Task:
    def __init__(self, label: str, total: float | None = None, unit: str = "") -> None:
        self.label, self.total, self.unit = label, total, unit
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
            self._line.tasks.remove(self)
            if not self._line.tasks:
                self._line.close()

    def counting(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            yield item
            self.done += 1


def make_room() -> None:
    """Clear the line, as something else is about to be written to the terminal."""
    if line := _Line.shown:
        line.clear()


class _Line:
    shown: _Line | None = None

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self._stream, self._width = sys.__stderr__, 0
        self._started = self._cleared = time.monotonic()
        self._lock, self._closed = threading.RLock(), threading.Event()

    @classmethod
    def start(cls) -> _Line | None:
        with suppress(AttributeError, ValueError):  # Standard error may be missing or closed.
            if sys.stderr.isatty():
                cls.shown = cls()
                threading.Thread(target=cls.shown._run, daemon=True).start()
        return cls.shown

    def close(self) -> None:
        self._closed.set()
        self.clear()
        _Line.shown = None

    def clear(self) -> None:
        with self._lock:
            self._cleared = time.monotonic()
            if self._width:
                self._write("")

    def _run(self) -> None:
        while not self._closed.wait(_PERIOD):
            if time.monotonic() - self._cleared > DELAY and (tasks := self.tasks[:]):
                text = _text(tasks, time.monotonic() - self._started)
                with self._lock:
                    if time.monotonic() - self._cleared > DELAY and not self._closed.is_set():
                        self._write(text)

    def _write(self, text: str) -> None:
        with suppress(OSError, ValueError):  # The terminal may have gone.
            print(f"\r{text:{self._width}}\r", end="", file=self._stream, flush=True)
        self._width = len(text)


def _text(tasks: list[Task], seconds: float) -> str:
    """The innermost task that counts has the bar."""
    import shutil

    from tqdm import tqdm

    task = next((x for x in reversed(tasks) if x.total or x.done), tasks[-1])
    form = "{desc}" + " [{bar:20}] {percentage:3.0f}%" * bool(task.total)
    form += f"  {task.done:,} {task.unit}" * bool(task.unit) + "  {elapsed}"
    done: Any = min(task.done, task.total or 0)
    text = tqdm.format_meter(done, task.total, seconds, None, task.label, "-#", bar_format=form)  # type: ignore[arg-type]
    return text[: shutil.get_terminal_size().columns - 1]
