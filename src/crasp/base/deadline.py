"""A time limit that reaches every long loop under a call, without being passed down to each."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real

from crasp.base.errors import CraspError
from crasp.base.text import shortened

MAX_TIMEOUT = 1_000_000  # Z3 counts milliseconds in 32 bits
_DEADLINE = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    """Raised by `check_time`, and so only within `until`."""


def deadline_after(timeout: float) -> float:
    """For a timeout in seconds that a user gave."""
    if not (isinstance(timeout, Real) and timeout > 0):
        raise CraspError(f"the timeout must be above 0 seconds, not {shortened(repr(timeout))}")
    return time.monotonic() + min(timeout, MAX_TIMEOUT)


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """The deadline is a time of the monotonic clock."""
    token = _DEADLINE.set(min(deadline, _DEADLINE.get()))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def seconds_left() -> float:
    return _DEADLINE.get() - time.monotonic()


def check_time(needed: float = 0) -> None:
    """A step that cannot be cut short says how many seconds it is going to need."""
    if time.monotonic() + needed > _DEADLINE.get():
        raise OutOfTime
