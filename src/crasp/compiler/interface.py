"""What a language's front end takes from the driver, and hands back to it."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

from crasp.base.errors import CompileError
from crasp.base.text import shortened
from crasp.circuit.builder import Circuit
from crasp.circuit.placement import Placement
from crasp.models.base import BaseModel
from crasp.targets.interface import Network


class Translation(NamedTuple):
    """The circuit, and what the language does once a target has made weights of it."""

    circuit: Circuit
    make_model: Callable[[Network, Placement], BaseModel]
    check_steps: Callable[[Any, Placement], None]  # raises `Mismatch`


def checked_length(
    max_length: object, limit: int, alphabet: object, needs_alphabet: bool = True
) -> int:
    if needs_alphabet and (alphabet is None or max_length is None):
        raise CompileError(
            "a RASP program needs --alphabet and --max-length (alphabet and max_length); give both"
        )
    if not isinstance(max_length, Integral) or not 1 <= int(max_length) <= limit:
        raise CompileError(
            f"max_length must be from 1 to {limit:,}, not {shortened(repr(max_length))}"
        )
    return int(max_length)
