"""Compiling to ordinary weights: program → design → Llama → check.

docs/reference/llama.md has the method.
`c_rasp.py` and `rasp.py` turn a program into features. Everything after that is the same for both.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from crasp.base.collector import collector_paused
from crasp.base.errors import CompileError
from crasp.base.progress import Task
from crasp.compiler.interface import checked_length
from crasp.compiler.ordinary.frontend import Options
from crasp.models.base import BaseModel
from crasp.program.interface import BaseProgram
from crasp.targets import Imprecise, build_llama

# Each is loaded on first use, as a command needs only one.
_FRONT_ENDS = {"C-RASP": ("c_rasp", "CraspFrontEnd"), "RASP": ("rasp", "RaspFrontEnd")}


def compile_llama(
    program: BaseProgram, alphabet: Any, max_length: Any, keep: bool, seed: int | None, check: bool
) -> BaseModel:
    """With a seed, the model is dense."""
    module, name = _FRONT_ENDS[program.language]
    kind = getattr(import_module(f"{__name__}.{module}"), name)
    if max_length is None and not program.needs_bounds:
        raise CompileError("the Llama target needs --max-length (max_length), the longest word")
    length = checked_length(max_length, kind.longest, alphabet, program.needs_bounds)
    options, failure = Options(alphabet, length, keep, seed is not None), None
    for attempt in kind.attempts(length):
        with Task("making the features"), collector_paused():
            front_end = kind(program, options, **attempt)
        try:
            with Task("writing the weights"):
                built = build_llama(front_end.design(), seed)
        except Imprecise as error:
            failure = error
            continue
        model: BaseModel = front_end.model(built)
        if check:
            with Task("checking the model"):
                front_end.check(model, built)
        return model
    raise CompileError(str(failure))
