"""Starting and stopping the solver's process. Z3 is never loaded into the caller's."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from crasp.prove.finding import Engine, Finding
from crasp.states.legend import Legend
from crasp.states.system import System

Poll = Callable[[], Finding | str | None]


@dataclass(frozen=True)
class Job:
    system: System
    legend: Legend
    engine: Engine | None
    seconds: float
    megabytes: int


@contextmanager
def solving(job: Job) -> Iterator[Poll]:
    """Gives a function that returns a finding, or why there is none, or None until either."""
    command = [sys.executable, "-P", "-m", "crasp.prove.solver"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with (
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            command, 0, stdin=subprocess.PIPE, stdout=output, stderr=errors, env=environment
        ) as process,
    ):

        def poll() -> Finding | str | None:
            if process.poll() is None:
                return None
            if process.returncode:
                errors.seek(0)
                last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                return f"it failed ({last or f'status {process.returncode}'})"
            output.seek(0)
            answer: Finding | str = pickle.load(output)
            return answer

        try:
            assert process.stdin is not None
            with suppress(BrokenPipeError):
                pickle.dump(job, process.stdin)
            yield poll
        finally:
            process.kill()
