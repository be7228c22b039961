"""Checking a RASP model step by step, so that a wrong step cannot hide behind a rare output.

1. The weights are read back against the circuit.
2. The model runs on some words, and each step's values are compared with the interpreter's.
3. Each step is then taken on its own, with chosen operands: a table over its whole domain, an
   operator or a function over its arguments, and a selector's heads over pairs of key and query.
"""

from __future__ import annotations

import numpy as np

from crasp.base.errors import CompileError, ModelError
from crasp.circuit.placement import Placement
from crasp.compiler.rasp.check.heads import check_heads
from crasp.compiler.rasp.check.samples import Mismatch
from crasp.compiler.rasp.check.steps import RaspCheck
from crasp.compiler.rasp.check.tables import check_table
from crasp.compiler.rasp.translation import Wired
from crasp.models.rasp_model import RaspModel
from crasp.rasp import forms as f
from crasp.targets.olmo2.bidirectional_check import Weights
from crasp.targets.olmo2.readback import fault


def check(model: RaspModel, placement: Placement, wired: Wired) -> None:
    """A difference is crasp's bug, unless a user's function is seen to give two results."""
    try:
        Weights(model, placement, wired).check()
        with np.errstate(all="ignore"):
            _check_steps(RaspCheck(model, placement, wired))
    except (Mismatch, ModelError) as difference:
        for calls in wired.translator.operators.calls:
            if contradiction := calls.contradiction():
                raise CompileError(
                    f"{wired.translator.plan.place(calls.step)} cannot be compiled: it "
                    f"{contradiction}, and a function must give equal results for equal arguments"
                ) from None
        raise fault(str(difference)) from None


def _check_steps(steps: RaspCheck) -> None:
    steps.check_words()
    for table in steps.translator.converter.lookups.values():
        check_table(table, steps.words, steps.generator)
    for index, (node, _) in enumerate(steps.plan.steps):
        if isinstance(node, f.Apply | f.Call):
            steps.check_function(index, node)
        elif isinstance(node, f.Attend | f.Width):
            check_heads(steps.translator, index, steps.words, steps.generator)
    steps.check_output()
