"""A time limit that reaches every long loop under a call, without being passed down to each."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_DEADLINE = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    """Raised by `check_time`, and so only within `until`."""


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """The deadline is a time of the monotonic clock."""
    token = _DEADLINE.set(min(deadline, _DEADLINE.get()))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def check_time(needed: float = 0) -> None:
    """A step that cannot be cut short says how many seconds it is going to need."""
    if time.monotonic() + needed > _DEADLINE.get():
        raise OutOfTime
