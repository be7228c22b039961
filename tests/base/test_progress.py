"""The line of progress shares a terminal with what a command prints."""

import os
import time

import pytest

from crasp.base import progress
from crasp.base.progress import SharedTerminal, Task


@pytest.fixture
def terminal(monkeypatch):
    """A terminal as standard error, and a function that reads it until a text has appeared."""
    screen, own = pytest.importorskip("pty").openpty()
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "_PERIOD", 0.005)

    def read_to(text):
        shown = b""
        while text.encode() not in shown:
            shown += os.read(screen, 1)
        return shown.decode()

    with open(own, "w", buffering=1) as stream:
        yield stream, read_to
    os.close(screen)


def test_the_bar_makes_room_and_leaves_an_unfinished_line_alone(terminal, monkeypatch):
    stream, read_to = terminal
    monkeypatch.setattr("sys.stderr", stream)
    shared = SharedTerminal(stream)
    with Task("drawing", 4) as task, Task("checking"):
        task.done = 1
        read_to("drawing  [#####---------------]  25%")
        read_to("checking")
        shared.write("half")
        shared.flush()
        assert read_to("half").endswith(" \rhalf")
        time.sleep(0.05)
        shared.write(" a line\n")
        assert read_to("line") == " a line"
        read_to("drawing")
    assert progress._Line.shown is None
