"""The command, run in this process, which is much quicker than starting one."""

import io
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from crasp.cli import _status

COMMAND = [sys.executable, "-m", "crasp"]  # for tests of the process itself


def _run(arguments, stdin, output, errors):
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as source,
        patch.multiple(sys, stdin=source, argv=["crasp", *map(str, arguments)]),
        redirect_stdout(output),
        redirect_stderr(errors),
    ):
        source.buffer.write(stdin if isinstance(stdin, bytes) else stdin.encode())
        source.seek(0)
        return _status()


def outputs(*arguments, stdin=""):
    """The exit status, standard output and standard error."""
    output, errors = io.StringIO(), io.StringIO()
    return _run(arguments, stdin, output, errors), output.getvalue(), errors.getvalue()


def screen(*arguments, stdin=""):
    """The exit status, and standard output and standard error in the order they were written."""
    both = io.StringIO()
    return _run(arguments, stdin, both, both), both.getvalue()


def command(*arguments, stdin="", status=0):
    """Standard output or, after an error, standard error."""
    found, output, errors = outputs(*arguments, stdin=stdin)
    assert found == status, errors
    return errors if status == 2 else output
