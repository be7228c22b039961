"""Checking a C-RASP model step by step, so that a wrong step cannot hide behind a rare output.

1. The weights are read back against the circuit.
2. The model runs on words that take each comparison through its threshold, and every value that
   it stores is compared with the interpreter's.
3. Each gate is tried on its own.
"""

from __future__ import annotations

from crasp.compiler.check.gates import wrong_gates
from crasp.compiler.check.readback import fault
from crasp.compiler.check.steps import Steps
from crasp.compiler.check.weights import Weights
from crasp.compiler.layout import Layout
from crasp.compiler.translation import Translator
from crasp.errors import ModelError
from crasp.text import shortened
from crasp.transformer.model import Model


def check(model: Model, layout: Layout, translator: Translator) -> None:
    try:
        Weights(model, layout).check()
        Steps(model, layout, translator).check()
    except ModelError as error:
        raise fault(str(error)) from None
    signals = layout.translation.signals
    if (index := next(wrong_gates(translator.logic, signals), None)) is not None:
        raise fault(f"the neurons of {shortened(signals[index].name)} are wrong for some inputs")
