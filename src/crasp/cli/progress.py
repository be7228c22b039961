"""A one-line progress bar on standard error."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_CELLS = 30


class Progress:
    """How far a file has been read. A pipe has no size, so it only gets the count of lines."""

    def __init__(self, descriptor: int) -> None:
        status = os.fstat(descriptor)
        self.descriptor = descriptor
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else 0

    @contextmanager
    def showing(self, lines: int) -> Iterator[None]:
        """Show the bar while a batch is read and judged, and clear it before results appear."""
        if not (lines and sys.stderr.isatty()):
            yield
            return
        text = f"{lines:,} lines"
        if self.size:
            done = min(os.lseek(self.descriptor, 0, os.SEEK_CUR) / self.size, 1)
            text = f"[{'#' * int(done * _CELLS):-<{_CELLS}}] {done:4.0%}  {text}"
        print(f"\r{text}", end="", file=sys.stderr, flush=True)
        try:
            yield
        finally:
            print(f"\r{' ' * len(text)}\r", end="", file=sys.stderr, flush=True)
