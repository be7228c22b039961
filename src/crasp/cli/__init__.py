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
from crasp.base.text import visible
from crasp.cli import analysis, commands, data, experiments, explorer, grafting, learning  # noqa: F401
from crasp.cli.group import ClosedPipe, Status, app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8")
    if not (sys.stderr and sys.stderr.isatty()):  # transformers reads this too.
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # Leaving by an exception lets a half-done save undo itself.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(Status.TERMINATED))
    gc.freeze()  # Collections, the one at exit too, need not go through what was imported.
    try:
        sys.exit(_status())
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(_failed("this is a bug in crasp; please report it", Status.BUG))


def _status() -> int:
    if sys.stdout is None:
        return _failed("standard output is closed")
    try:
        try:
            return int(app(prog_name="crasp", standalone_mode=False) or Status.DONE)
        finally:
            sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Status.ERROR
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "crasp"
        cause = error.format_message()
        return _failed(f"{cause[:1].lower()}{cause[1:]}\n`{command} --help` gives the usage.")
    except (click.Abort, KeyboardInterrupt):
        return Status.INTERRUPTED
    except CraspError as error:
        return _failed(str(error))
    except MemoryError:
        return _failed("there is not enough memory for this input")
    except (OSError, ClosedPipe) as error:
        if isinstance(error, OSError) and error.filename:
            return _failed(f"{visible(str(error.filename))}: {error.strerror}")
        # Python would flush standard output once more on the way out, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Windows reports a closed pipe as an invalid argument.
        if isinstance(error, BrokenPipeError | ClosedPipe) or error.errno == errno.EINVAL:
            return Status.PIPE_CLOSED
        return _failed(f"cannot write the results: {error.strerror}")


def _failed(cause: str, status: Status = Status.ERROR) -> int:
    print(f"error: {cause}", file=sys.stderr)
    return status
