"""Run, trace, prove and compile C-RASP and RASP programs into exact transformers."""

from importlib import import_module
from typing import TYPE_CHECKING

from crasp import library
from crasp.base.errors import (
    CompileError,
    CraspError,
    GenerationError,
    ModelError,
    NotLearned,
    ProgramError,
    RaspError,
    RegexError,
    WordError,
)
from crasp.loading import load, load_any
from crasp.program import Program, parse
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
from crasp.program.interface import BaseProgram, Runnable
from crasp.program.stream import Stream
from crasp.program.trace import Trace

__version__ = "0.1.0"
__all__ = [
    "BaseModel", "BaseProgram", "Builder", "CircuitGraph", "CompileError", "CraspError", "Dataset",
    "Definability", "Description", "Evaluation", "Expression", "GenerationError", "Graft",
    "Learned", "Minimized", "Model", "ModelError", "NotDefinable", "NotLearned", "Program",
    "ProgramError", "RaspError", "RaspModel", "RegexError", "Runnable", "Sampler", "Stream",
    "Sweep", "Trace", "Training", "Verdict", "WordError", "all_of", "always", "any_of", "compile",
    "count", "definable", "definable_all", "empty", "equivalent", "evaluate", "explore",
    "explore_live",
    "from_regex", "graft", "included", "learn", "learn_from_file", "learn_from_model", "library",
    "load", "load_any", "load_graft", "load_model", "maximum", "minimize", "minimum", "parse",
    "periodic", "rasp", "sample", "sweep", "symbol", "train", "universal", "where",
]  # fmt: skip

# These take longer to import than a short word takes to run, and so load on first use.
_LAZY = {
    "compiler": ["compile"],
    "datasets.sampler": ["Dataset", "Sampler", "sample"],
    "display.explorer": ["explore"],
    "grafting.folder": ["Graft", "load_graft"],
    "grafting.grafter": ["graft"],
    "learning.description": ["Description"],
    "learning.extraction": ["learn_from_model"],
    "learning.files": ["learn_from_file"],
    "learning.minimizing.minimizer": ["Minimized", "minimize"],
    "learning.learner": ["Learned", "learn"],
    "live.server": ["explore_live"],
    "models.base": ["BaseModel"],
    "models.checkpoint": ["load_model"],
    "models.model": ["Model"],
    "models.rasp_model": ["RaspModel"],
    "network.graph": ["CircuitGraph"],
    "prove.prover": ["always", "empty", "equivalent", "included", "universal"],
    "prove.verdict": ["Verdict"],
    "training.evaluation": ["evaluate"],
    "training.results": ["Evaluation", "Training"],
    "training.runs": ["train"],
    "training.sweeps": ["Sweep", "sweep"],
    "synthesis.decision": [
        "Definability",
        "NotDefinable",
        "definable",
        "definable_all",
        "from_regex",
    ],
}

if TYPE_CHECKING:
    from crasp import rasp
    from crasp.compiler import compile
    from crasp.datasets.sampler import Dataset, Sampler, sample
    from crasp.display.explorer import explore
    from crasp.grafting.folder import Graft, load_graft
    from crasp.grafting.grafter import graft
    from crasp.learning.description import Description
    from crasp.learning.extraction import learn_from_model
    from crasp.learning.files import learn_from_file
    from crasp.learning.learner import Learned, learn
    from crasp.learning.minimizing.minimizer import Minimized, minimize
    from crasp.live.server import explore_live
    from crasp.models.base import BaseModel
    from crasp.models.checkpoint import load_model
    from crasp.models.model import Model
    from crasp.models.rasp_model import RaspModel
    from crasp.network.graph import CircuitGraph
    from crasp.prove.prover import always, empty, equivalent, included, universal
    from crasp.prove.verdict import Verdict
    from crasp.synthesis.decision import (
        Definability,
        NotDefinable,
        definable,
        definable_all,
        from_regex,
    )
    from crasp.training.evaluation import evaluate
    from crasp.training.results import Evaluation, Training
    from crasp.training.runs import train
    from crasp.training.sweeps import Sweep, sweep
else:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(import_module(f"crasp.{module}"), name)
        if name == "rasp":
            return import_module("crasp.rasp")
        raise AttributeError(f"module 'crasp' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
