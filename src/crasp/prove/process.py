"""The solver's process, which is kept for the next proof. Z3 is never loaded into the caller's."""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from crasp.base.processes import module_command
from crasp.prove.finding import Engine, Finding
from crasp.states.legend import Legend
from crasp.states.system import System

Wait = Callable[[float], Finding | str | None]

_LONGEST_KEPT = 2  # seconds of a job, past which its process may hold on to much memory


@dataclass(frozen=True)
class Job:
    system: System
    legend: Legend
    engine: Engine | None
    seconds: float
    megabytes: int


class _Solver:
    def __init__(self) -> None:
        command, environment = module_command("crasp.prove.solver")
        self.answer: Finding | str | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (`stop` closes it)
        self._asking: threading.Thread | None = None
        self._answered = threading.Event()
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=self._errors, env=environment
        )

    def start(self, job: Job) -> None:
        """A thread talks to the process, as a large job would fill the pipe."""
        self.answer, self._answered = None, threading.Event()
        arguments = pickle.dumps(job), self._answered
        self._asking = threading.Thread(target=self._ask, args=arguments, daemon=True)
        self._asking.start()

    def wait(self, seconds: float) -> Finding | str | None:
        # Ctrl-C in a `join` marks the thread as ended, and `stop` would close the pipe under it.
        self._answered.wait(seconds)
        return self.answer

    def _ask(self, job: bytes, answered: threading.Event) -> None:
        process = self.process
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            process.stdin.write(job)
            process.stdin.flush()
            self.answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            process.kill()
            status = process.wait()
            self._errors.seek(0)
            last = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            self.answer = f"it failed ({last or f'status {status}'})"
        finally:
            answered.set()

    def stop(self) -> None:
        self.process.kill()  # In a forked child, this finds that it is not that one's to kill.
        if self._asking is not None:
            self._asking.join()
        with suppress(OSError), self._errors, self.process:
            pass


_idle: list[_Solver] = []


def is_ready() -> bool:
    """Whether a job would start at once."""
    return bool(_idle)


@contextmanager
def solving(job: Job) -> Iterator[Wait]:
    """Gives a function that waits so many seconds for a finding, or for why there is none."""
    solver, started = _taken(), time.monotonic()
    try:
        solver.start(job)
        yield solver.wait
    finally:
        quick = time.monotonic() - started < _LONGEST_KEPT
        if isinstance(solver.answer, Finding) and quick and not _idle:
            _idle.append(solver)
        else:
            solver.stop()


def _taken() -> _Solver:
    with suppress(IndexError):
        if (solver := _idle.pop()).process.poll() is None:
            return solver
        solver.stop()
    return _Solver()


@atexit.register
def stop_idle() -> None:
    while _idle:
        _idle.pop().stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=stop_idle)
