"""The processes that run the page's programs, and are killed if one takes too much.

A request is a line of JSON. A reply is a line with its media type and size, and then its bytes.
"""

from __future__ import annotations

import asyncio
import json
import tempfile
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

from crasp.base.processes import module_command

_WATCH = 0.05  # seconds between looks at the memory
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # The browser and the other workers need cores too.
_START = 60  # seconds that a process may take to start, which do not count against a request


class Limits(NamedTuple):
    seconds: float
    megabytes: int = 1500


class Reply(NamedTuple):
    media: str
    body: bytes


def as_json(value: object) -> Reply:
    return Reply("application/json", json.dumps(value, separators=(",", ":")).encode())


def failure(message: str, **details: Any) -> Reply:
    return as_json({"error": {"message": message, **details}})


class Worker:
    """One process, which answers a request at a time and is replaced when it has been stopped."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._ready = self._closed = False
        self._lock = asyncio.Lock()
        self._scratch = tempfile.TemporaryDirectory(prefix="crasp-")  # A killed one cannot tidy up.

    async def prepare(self) -> None:
        async with self._lock:
            await self._start()

    async def ask(self, kind: str, fields: Mapping[str, str], limits: Limits) -> Reply:
        async with self._lock:
            try:
                process = await self._start()
                if not self._ready:
                    await asyncio.wait_for(_reply(process), _START)
                    self._ready = True
            except (EOFError, TimeoutError):
                await self._stop()
                return failure("the process that runs programs did not start", part="limit")
            assert process.stdin is not None
            process.stdin.write(json.dumps([kind, fields]).encode() + b"\n")
            reading = asyncio.create_task(_reply(process))
            try:
                outcome = await _watched(process, reading, limits)
            finally:
                if not reading.done() or reading.exception():
                    reading.cancel()
                    await asyncio.wait([reading])
                    await self._stop()
                    await self._start()
        if isinstance(outcome, Reply):
            return outcome
        return failure(f"this was stopped, as {outcome}", part="limit")

    async def close(self) -> None:
        self._closed = True
        self._kill()  # This ends the request that has the lock.
        async with self._lock:
            await self._stop()
        self._scratch.cleanup()

    async def _start(self) -> Process:
        if self._closed:
            raise asyncio.CancelledError
        if self._process is None or self._process.returncode is not None:
            command, environment = module_command("crasp.live.child")
            self._ready = False
            # In a session of its own, it does not get the terminal's Ctrl-C.
            self._process = await asyncio.create_subprocess_exec(
                *command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                env=environment | {"TMPDIR": self._scratch.name} | _ONE_THREAD,
                start_new_session=True,
            )
        return self._process

    async def _stop(self) -> None:
        self._kill()
        if self._process is not None:
            await self._process.communicate()

    def _kill(self) -> None:
        if self._process is not None and self._process.returncode is None:
            for member in _family(self._process):
                with suppress(psutil.Error):
                    member.kill()


async def _reply(process: Process) -> Reply:
    assert process.stdout is not None
    media, size = (await process.stdout.readuntil()).split()
    return Reply(media.decode(), await process.stdout.readexactly(int(size)))


async def _watched(process: Process, reading: asyncio.Task[Reply], limits: Limits) -> Reply | str:
    """The reply, or why there is none."""
    deadline = time.monotonic() + limits.seconds
    while not (await asyncio.wait([reading], timeout=_WATCH))[0]:
        if time.monotonic() > deadline:
            return f"it took more than {limits.seconds:g} seconds"
        with suppress(psutil.Error):
            if sum(x.memory_info().rss for x in _family(process)) > limits.megabytes << 20:
                return f"it took more than {limits.megabytes:,} MB of memory"
    return "its process ended" if reading.exception() else reading.result()


def _family(process: Process) -> list[psutil.Process]:
    """With the solver that a proof starts."""
    try:
        own = psutil.Process(process.pid)
        return [*own.children(recursive=True), own]
    except psutil.Error:
        return []
