"""The `crasp` command. Each subcommand parses its arguments, calls the public names and prints.

It may use those names, and helpers for text and files. This module starts it and ends it cleanly.
"""

from __future__ import annotations

import errno
import gc
import io
import os
import signal
import sys

import click

from crasp.base.errors import CraspError
from crasp.cli import analysis, commands, data, experiments, explorer, grafting, learning  # noqa: F401
from crasp.cli.group import app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8")
    # Leaving by an exception lets a half-done save undo itself.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    gc.freeze()  # Collections, the one at exit too, need not go through what was imported.
    sys.exit(_status())


def _status() -> int:
    if sys.stdout is None:
        print("error: standard output is closed", file=sys.stderr)
        return 2
    try:
        try:
            return int(app(prog_name="crasp", standalone_mode=False) or 0)
        finally:
            sys.stdout.flush()
    except click.ClickException as error:
        error.show()
    except (click.Abort, KeyboardInterrupt):
        return 128 + signal.SIGINT
    except CraspError as error:
        print(f"error: {error}", file=sys.stderr)
    except MemoryError:
        print("error: there is not enough memory for this input", file=sys.stderr)
    except OSError as error:
        # Python would flush standard output once more on the way out, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Windows reports a closed pipe as an invalid argument.
        if isinstance(error, BrokenPipeError) or (
            error.errno == errno.EINVAL and not error.filename
        ):
            return 1
        print(f"error: cannot write the results: {error.strerror}", file=sys.stderr)
    return 2
