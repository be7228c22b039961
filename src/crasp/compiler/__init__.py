"""The compiler's driver: program → circuit → weights → check.

`c_rasp` and `rasp` are the front ends for OLMo 2, and `ordinary` has those for Llama. Each
architecture is in `targets`. It may use `models` and the packages below that.
"""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from crasp.base.collector import collector_paused
from crasp.base.errors import CompileError, ModelError, natural
from crasp.base.progress import Task
from crasp.base.text import shortened
from crasp.compiler.interface import Translation
from crasp.models.base import BaseModel
from crasp.models.model import Model
from crasp.program import Program
from crasp.program.interface import BaseProgram
from crasp.targets import TARGETS, Olmo2
from crasp.targets.interface import Mismatch

if TYPE_CHECKING:
    from crasp.models.rasp_model import RaspModel
    from crasp.rasp import SOp

# Each has a function `translate`. It is loaded on first use, as a command needs only one.
_FRONT_ENDS = {"C-RASP": "crasp.compiler.c_rasp", "RASP": "crasp.compiler.rasp"}


class _Options(TypedDict, total=False):
    target: str
    keep: bool
    dense: bool
    seed: int | None
    check: bool


@overload
def compile(
    program: Program,
    *,
    alphabet: Iterable[str] | None = ...,
    max_length: int | None = ...,
    **options: Unpack[_Options],
) -> Model: ...
@overload
def compile(
    program: SOp, *, alphabet: Iterable[Any], max_length: int, **options: Unpack[_Options]
) -> RaspModel: ...


def compile(
    program: BaseProgram,
    *,
    target: str = "olmo2",
    alphabet: Iterable[Any] | None = None,
    max_length: int | None = None,
    keep: bool = False,
    dense: bool = False,
    seed: int | None = None,
    check: bool = True,
) -> BaseModel:
    """A transformer that gives the program's verdict, next tokens or value at every position.

    The target "olmo2" is exact to great lengths. "llama" has ordinary weights, which can be probed,
    patched and trained, and needs a `max_length`. A RASP sequence always needs that, and the
    `alphabet` of its inputs. A program that matches tokens needs an `alphabet` if it declares none.

    With `keep`, every definition has residual dimensions of its own until the last layer. A `dense`
    Llama hides them in a random basis, which `seed` chooses. Unless `check` is false, each step of
    the model is first compared with the interpreter.
    """
    if not isinstance(program, BaseProgram):
        raise CompileError(
            f"compile takes a Program or a RASP sequence, not {type(program).__name__}; "
            "get one from crasp.load, crasp.parse, crasp.rasp or crasp.rasp.from_tracr"
        )
    check_target(target)
    if dense and target != "llama":
        raise CompileError('--dense (dense) needs --target llama (target="llama")')
    seed = natural("seed", 0 if seed is None else seed)
    if isinstance(program, Program) and program.listing.compares_tokens:
        if alphabet is None and not program.encoding.declared:
            raise CompileError(
                "a program that matches tokens is compiled for an alphabet; give it an alphabet "
                "line, or --alphabet (alphabet)"
            )
        program, alphabet = program if alphabet is None else program.over(alphabet), None
    try:
        with Task("compiling"):
            if target == "olmo2":
                return _compile_olmo2(program, alphabet, max_length, keep, check)
            from crasp.compiler.ordinary import compile_llama

            basis = seed if dense else None
            return compile_llama(program, alphabet, max_length, keep, basis, check)
    except (Mismatch, ModelError) as finding:
        raise CompileError(
            f"{finding}. This is a bug in crasp, and no model was made. Please report the program."
        ) from None


def check_target(target: object) -> None:
    if not isinstance(target, str) or target not in TARGETS:
        raise CompileError(f"target is {' or '.join(TARGETS)}, not {shortened(repr(target))}")


def _compile_olmo2(
    program: BaseProgram, alphabet: object, max_length: object, keep: bool, check: bool
) -> BaseModel:
    front_end = import_module(_FRONT_ENDS[program.language])
    with Task("making the circuit"), collector_paused():
        translation: Translation = front_end.translate(program, alphabet, max_length, keep)
    with Task("writing the weights"):
        network, placement = Olmo2.build(translation.circuit)
    model = translation.make_model(network, placement)
    if check:
        with Task("checking the model"):
            network.read_back(placement, model.runtime)
            translation.check_steps(model, placement)
    return model
