"""The compiler: counter machine → circuit → layout → weights."""

from __future__ import annotations

from crasp.compiler import check as checking
from crasp.compiler.layout import lay_out
from crasp.compiler.translation import translate
from crasp.compiler.weights import write_weights
from crasp.errors import CompileError
from crasp.program import Program
from crasp.transformer.model import Model
from crasp.transformer.vocabulary import Vocabulary

MAX_PARAMETERS = 500_000_000


def compile(program: Program, *, check: bool = True) -> Model:
    """A transformer that gives the program's verdict at every position.

    Unless `check` is false, its weights are first compared with the interpreter on short words.
    """
    if not isinstance(program, Program):
        raise CompileError(
            f"compile takes a Program, not {type(program).__name__}; "
            "get one from crasp.load or crasp.parse"
        )
    vocabulary = Vocabulary.of(program.encoding)
    translation = translate(program.machine, program.encoding)
    layout = lay_out(translation, len(vocabulary.tokens))
    shape = layout.shape(len(vocabulary.tokens))
    if shape.parameters > MAX_PARAMETERS:
        raise CompileError(
            f"the model is too large: {shape.layers:,} layers of width {shape.width:,} make "
            f"{shape.parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}"
        )
    network = write_weights(layout, shape, vocabulary)
    model = Model(network, vocabulary, layout.slots(), translation.exact, str(program))
    if check:
        checking.check(model, program)
    return model
