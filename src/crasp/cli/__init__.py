"""The `crasp` command: starting it, and ending it cleanly."""

from __future__ import annotations

import io
import os
import signal
import sys

from crasp.cli.commands import app
from crasp.errors import CraspError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Leaving by an exception lets a half-done save undo itself.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        try:
            app(prog_name="crasp")
        finally:
            sys.stdout.flush()
    except CraspError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        # Python would flush standard output once more on the way out, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        print(f"error: cannot write the results: {error.strerror}", file=sys.stderr)
        sys.exit(2)
