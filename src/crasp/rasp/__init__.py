"""RASP, in RASPy's notation and the paper's, with its evaluators and its `.rasp` files.

It may use `program` and the packages below that.
"""

from typing import TYPE_CHECKING

from crasp.base.errors import RaspError
from crasp.rasp import library
from crasp.rasp.c_rasp import from_crasp
from crasp.rasp.drawing import draw
from crasp.rasp.expressions import (
    Key,
    Query,
    Selector,
    SOp,
    aggregate,
    indices,
    key,
    length,
    query,
    raw,
    select,
    selector_width,
    tokens,
    where,
)
from crasp.rasp.expressions import sequence as toseq
from crasp.rasp.results import RaspTrace, Sel, Seq
from crasp.rasp.source.loading import Definitions, load, parse
from crasp.rasp.tracr import from_tracr

identity = tokens
draw_all = draw_sel = draw

__all__ = [
    "Definitions", "Key", "Query", "RaspError", "RaspTrace", "SOp", "Sel", "Selector", "Seq",
    "aggregate", "draw", "draw_all", "draw_sel", "from_crasp", "from_tracr", "identity", "indices",
    "key", "learn", "length", "library", "load", "parse", "query", "raw", "select",
    "selector_width", "tokens", "toseq", "where",
]  # fmt: skip

if TYPE_CHECKING:
    from crasp.rasp.learning.learner import learn
else:

    def __getattr__(name: str) -> object:
        """`learn` loads on first use, as it needs NumPy."""
        if name != "learn":
            raise AttributeError(f"module 'crasp.rasp' has no attribute {name!r}")
        from crasp.rasp.learning.learner import learn

        return learn
