"""Run, trace and compile C-RASP programs into exact transformers."""

from importlib import import_module
from typing import TYPE_CHECKING

from crasp import library
from crasp.base.errors import (
    CompileError,
    CraspError,
    GenerationError,
    ModelError,
    ProgramError,
    RaspError,
    RegexError,
    WordError,
)
from crasp.loading import load
from crasp.program.builder import Builder
from crasp.program.expressions import (
    Expression,
    all_of,
    any_of,
    count,
    maximum,
    minimum,
    periodic,
    symbol,
    where,
)
from crasp.program.program import Program, parse
from crasp.program.stream import Stream
from crasp.program.trace import Trace
from crasp.synthesis.decision import NotDefinable

__version__ = "0.1.0"

__all__ = [
    "Builder",
    "CompileError",
    "CraspError",
    "Dataset",
    "Definability",
    "Expression",
    "GenerationError",
    "Model",
    "ModelError",
    "NotDefinable",
    "Program",
    "ProgramError",
    "RaspError",
    "RaspModel",
    "RegexError",
    "Stream",
    "Trace",
    "Verdict",
    "WordError",
    "all_of",
    "always",
    "any_of",
    "compile",
    "count",
    "definable",
    "empty",
    "equivalent",
    "explore",
    "from_regex",
    "included",
    "library",
    "load",
    "load_model",
    "maximum",
    "minimum",
    "parse",
    "periodic",
    "rasp",
    "sample",
    "symbol",
    "universal",
    "where",
]

# These take longer to import than a short word takes to run.
_LAZY = {
    "compile": "crasp.compiler",
    "load_model": "crasp.models.checkpoint",
    "Model": "crasp.models.model",
    "Definability": "crasp.synthesis.decision",
    "NotDefinable": "crasp.synthesis.decision",
    "definable": "crasp.synthesis.decision",
    "from_regex": "crasp.synthesis.programs",
    "RaspModel": "crasp.models.rasp_model",
    "Dataset": "crasp.datasets.sampler",
    "sample": "crasp.datasets.sampler",
    "explore": "crasp.display.explorer",
    "Verdict": "crasp.prove.verdict",
    **dict.fromkeys(
        ["always", "empty", "equivalent", "included", "universal"], "crasp.prove.prover"
    ),
}

if TYPE_CHECKING:
    from crasp import rasp
    from crasp.compiler import compile
    from crasp.datasets.sampler import Dataset, sample
    from crasp.display.explorer import explore
    from crasp.models.checkpoint import load_model
    from crasp.models.model import Model
    from crasp.models.rasp_model import RaspModel
    from crasp.prove.prover import always, empty, equivalent, included, universal
    from crasp.prove.verdict import Verdict
    from crasp.synthesis.decision import Definability, definable
    from crasp.synthesis.programs import from_regex
else:

    def __getattr__(name: str) -> object:
        if name == "rasp":
            return import_module("crasp.rasp")
        if name not in _LAZY:
            raise AttributeError(f"module 'crasp' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
