"""The command, run in this process, which is much quicker than starting one."""

import io
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from crasp.cli import _status

COMMAND = [sys.executable, "-m", "crasp"]


def outputs(*arguments, stdin=""):
    """The exit status, standard output and standard error."""
    with (
        tempfile.TemporaryFile() as source,
        patch.multiple(sys, stdin=source, argv=["crasp", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(io.StringIO()) as errors,
    ):
        source.write(stdin.encode())
        source.seek(0)
        return _status(), output.getvalue(), errors.getvalue()


def command(*arguments, stdin="", status=0):
    """Standard output or, after an error, standard error."""
    found, output, errors = outputs(*arguments, stdin=stdin)
    assert found == status, errors
    return errors if status == 2 else output
