"""What a language's front end hands to the driver."""

from collections.abc import Callable
from typing import Any, NamedTuple

from crasp.circuit.builder import Circuit
from crasp.circuit.placement import Placement
from crasp.models.base import BaseModel
from crasp.targets.interface import Network


class Translation(NamedTuple):
    """The circuit, and what the language does once a target has made weights of it."""

    circuit: Circuit
    make_model: Callable[[Network, Placement], BaseModel]
    check_steps: Callable[[Any, Placement], None]  # raises `Mismatch`
