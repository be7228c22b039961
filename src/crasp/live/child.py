"""A worker's own side: run as a module, it answers the requests on its standard input."""

from __future__ import annotations

import gc
import json
import os
import sys
import threading
from queue import SimpleQueue

from crasp.live.answers import answer
from crasp.live.workers import Reply

# Answering these loads the grammars and the compilers before the first edit needs them.
_WARMING = ("Y := #Q_a > 0", "y = aggregate(select(indices, indices, <), indices);")


def _receive(requests: SimpleQueue[bytes]) -> None:
    """The process ends with the server, whatever it is doing."""
    try:
        for line in sys.stdin.buffer:
            requests.put(line)
    finally:
        os._exit(0)


def _send(reply: Reply) -> None:
    sys.stdout.buffer.write(f"{reply.media} {len(reply.body)}\n".encode() + reply.body)
    sys.stdout.buffer.flush()


def main() -> None:
    requests = SimpleQueue[bytes]()
    threading.Thread(target=_receive, args=[requests], daemon=True).start()
    for text in _WARMING:
        answer("scene", {"text": text})
    gc.freeze()
    _send(Reply("text/plain", b""))
    while True:
        _send(answer(*json.loads(requests.get())))


if __name__ == "__main__":
    main()
