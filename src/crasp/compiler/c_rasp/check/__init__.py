"""Checking a C-RASP model step by step, so that a wrong step cannot hide behind a rare output.

1. The weights are read back against the circuit.
2. The model runs on words that take each comparison through its threshold, and every value that
   it stores is compared with the interpreter's.
3. Each gate is tried on its own.
"""

from __future__ import annotations

from crasp.base.errors import ModelError
from crasp.base.text import shortened
from crasp.compiler.c_rasp.check.gates import wrong_gates
from crasp.compiler.c_rasp.check.steps import CraspCheck
from crasp.compiler.c_rasp.translation import CraspTranslator
from crasp.models.model import Model
from crasp.targets.olmo2.causal import Layout
from crasp.targets.olmo2.causal_check import Weights
from crasp.targets.olmo2.readback import fault


def check(model: Model, layout: Layout, translator: CraspTranslator) -> None:
    try:
        Weights(model, layout).check()
        CraspCheck(model, layout, translator).check()
    except ModelError as error:
        raise fault(str(error)) from None
    signals = layout.translation.signals
    if (index := next(wrong_gates(translator.logic, signals), None)) is not None:
        raise fault(f"the neurons of {shortened(signals[index].name)} are wrong for some inputs")
