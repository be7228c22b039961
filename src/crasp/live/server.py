"""The server. It runs no program itself, so a bad one cannot stop it."""

from __future__ import annotations

import asyncio
import errno
import json
import os
import re
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from tornado.httpserver import HTTPServer
from tornado.web import Application, Finish, RequestHandler

from crasp.base.alphabet import quote
from crasp.base.errors import CraspError
from crasp.base.files import PathLike
from crasp.display.page.frame import POLICY, page
from crasp.display.page.markup import Html
from crasp.live import texts
from crasp.live.workers import Limits, Worker, failure

PORT = 8347
_LOOPBACK = "127.0.0.1"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # A tunnel may change the port.
_MAX_REQUEST = 8_000_000  # bytes
# Each request's process and seconds. The trace has its own, so that it never waits for a model.
_WORK = {
    "trace": ("trace", 5),
    "scene": ("model", 20),
    "prove": ("other", 20),
    "page": ("other", 30),
    "checkpoint": ("other", 30),
}


def explore_live(
    program: PathLike = "dyck1",
    word: str | None = None,
    *,
    name: str | None = None,
    split: bool = False,
    target: str | None = None,
    alphabet: Iterable[str] | None = None,
    max_length: int | None = None,
    port: int | None = None,
    browser: bool = True,
) -> None:
    """Serve the explorer with an editor, print its address, and go on until Ctrl-C.

    `program` is a file, a bundled program or a model's folder, and is only where the page starts.
    The usual `port` gives way to a free one if it is taken, and 0 is always a free one.
    """
    title, text = texts.opened(program)
    start = {
        "title": title,
        "text": text,
        "input": word,
        "name": name or "",
        "split": "1" * split,
        "target": target or "olmo2",
        "alphabet": " ".join(map(quote, alphabet or ())),
        "length": "" if max_length is None else str(max_length),
    }
    with _listening(port) as listener:
        with suppress(RuntimeError):
            asyncio.get_running_loop()
            raise CraspError("this serves until Ctrl-C; instead of a notebook, use a terminal")
        asyncio.run(_serve(_page(start), listener, browser))


def _page(start: Mapping[str, Any]) -> str:
    script, style, markup = (
        Path(__file__).with_name(f"live.{kind}").read_text(encoding="utf-8")
        for kind in ("js", "css", "html")
    )
    data = {"start": start, "bundled": texts.bundled(), "limit": texts.MAX_TEXT}
    return page("crasp", data, f"{POLICY}; connect-src 'self'", Html(script), style, markup)


def _listening(port: int | None) -> socket.socket:
    if not (port is None or (isinstance(port, int) and 0 <= port < 2**16)):
        raise CraspError(f"a port is a number from 0 to 65535, not {port!r}")
    try:
        return socket.create_server((_LOOPBACK, PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listening(0)
        advice = "; choose another, or leave out --port" * (error.errno == errno.EADDRINUSE)
        raise CraspError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}{advice}"
        ) from None


async def _serve(html: str, listener: socket.socket, browser: bool) -> None:
    workers = {lane: Worker() for lane, _ in _WORK.values()}
    routes: list[Any] = [
        ("/", _Page, {"html": html}),
        (f"/({'|'.join(_WORK)})", _Work, {"workers": workers}),
    ]
    application = Application(routes, log_function=lambda _: None, default_handler_class=_Guarded)
    server = HTTPServer(application, max_body_size=_MAX_REQUEST)
    try:
        listener.setblocking(False)
        server.add_socket(listener)
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        print(address, flush=True)
        if sys.stderr and sys.stderr.isatty():
            print("The explorer is at this address until you press Ctrl-C.", file=sys.stderr)
        if browser:  # Opening it may block.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        for lane in ("trace", "model"):
            await workers[lane].prepare()
        await asyncio.Event().wait()
    finally:
        server.stop()
        await asyncio.gather(*(worker.close() for worker in workers.values()))


class _Guarded(RequestHandler):
    """Another site can have a browser send requests here, or give its own name this address."""

    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.set_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.set_header("X-Content-Type-Options", "nosniff")

    def prepare(self) -> None:
        headers = self.request.headers
        if not _OWN_HOST.fullmatch(host := headers.get("Host", "")):
            self.refuse(403, f"this server answers only as {_LOOPBACK} or localhost")
        elif headers.get("Origin", f"http://{host}") != f"http://{host}" or headers.get(
            "Sec-Fetch-Site", "none"
        ) not in ("none", "same-origin"):
            self.refuse(403, "this request comes from another site; paste the address instead")

    def get(self, *_: str) -> None:
        self.refuse(404, "there is nothing here")

    def refuse(self, status: int, message: str) -> NoReturn:
        self.set_status(status)
        self.set_header("Content-Type", "application/json")
        raise Finish(failure(message).body)


class _Page(_Guarded):
    def initialize(self, html: str) -> None:
        self._html = html

    def get(self, *_: str) -> None:
        self.finish(self._html)


class _Work(_Guarded):
    def initialize(self, workers: Mapping[str, Worker]) -> None:
        self._workers = workers
        self._task: asyncio.Task[Any] | None = None

    async def post(self, kind: str) -> None:
        # A browser sends this type to another site only after asking it, which is refused.
        if self.request.headers.get("Content-Type") != "application/json":
            self.refuse(415, "a request must be application/json")
        try:
            fields = texts.checked_request(json.loads(self.request.body))
        except (ValueError, RecursionError):
            self.refuse(400, "a request must be a JSON object of strings")
        except CraspError as error:
            self.refuse(413, str(error))
        lane, seconds = _WORK[kind]
        self._task = asyncio.create_task(self._workers[lane].ask(kind, fields, Limits(seconds)))
        with suppress(asyncio.CancelledError):
            reply = await self._task
            self.set_header("Content-Type", reply.media)
            self.finish(reply.body)

    def on_connection_close(self) -> None:
        """The page has given up on this request, as a later edit has replaced it."""
        if self._task:
            self._task.cancel()
