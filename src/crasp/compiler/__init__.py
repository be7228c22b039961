"""The compiler's driver: program → circuit → weights → check.

Each language has a front end here, and each architecture is in `targets`. It may use `models`
and the packages below that.
"""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, overload

from crasp.base.errors import CompileError, ModelError
from crasp.compiler.interface import Translation
from crasp.models.base import BaseModel
from crasp.models.model import Model
from crasp.program import Program
from crasp.program.interface import BaseProgram
from crasp.targets import TARGETS
from crasp.targets.interface import Mismatch

if TYPE_CHECKING:
    from crasp.models.rasp_model import RaspModel
    from crasp.rasp import SOp

# Each has a function `translate`. It is loaded on first use, as a command needs only one.
_FRONT_ENDS = {"C-RASP": "crasp.compiler.c_rasp", "RASP": "crasp.compiler.rasp"}


@overload
def compile(program: Program, *, keep: bool = ..., check: bool = ...) -> Model: ...
@overload
def compile(
    program: SOp, *, alphabet: Iterable[Any], max_length: int, keep: bool = ..., check: bool = ...
) -> RaspModel: ...


def compile(
    program: BaseProgram,
    *,
    alphabet: Iterable[Any] | None = None,
    max_length: int | None = None,
    keep: bool = False,
    check: bool = True,
) -> BaseModel:
    """A transformer that gives the program's verdict, or its next tokens, at every position.

    A RASP sequence needs the `alphabet` and the `max_length` of its inputs.

    With `keep`, every definition has a residual dimension of its own until the last layer. Unless
    `check` is false, each step of the model is first compared with the interpreter.
    """
    if not isinstance(program, BaseProgram):
        raise CompileError(
            f"compile takes a Program or a RASP sequence, not {type(program).__name__}; "
            "get one from crasp.load, crasp.parse, crasp.rasp or crasp.rasp.from_tracr"
        )
    front_end = import_module(_FRONT_ENDS[program.language])
    translation: Translation = front_end.translate(program, alphabet, max_length, keep)
    network, placement = TARGETS["olmo2"].build(translation.circuit)
    model = translation.make_model(network, placement)
    try:
        if check:
            network.read_back(placement, model.runtime)
            translation.check_steps(model, placement)
    except (Mismatch, ModelError) as finding:
        raise CompileError(
            f"{finding}. This is a bug in crasp, and no model was made. Please report the program."
        ) from None
    return model
