"""The compiler: counter machine → circuit → layout → weights."""

from __future__ import annotations

from crasp.compiler import check as checking
from crasp.compiler.layout import lay_out
from crasp.compiler.translation import translate
from crasp.compiler.weights import write_weights
from crasp.errors import CompileError
from crasp.program import Program
from crasp.transformer.model import Model
from crasp.transformer.vocabulary import ERROR, Vocabulary

MAX_PARAMETERS = 500_000_000


def compile(program: Program, *, keep: bool = False, check: bool = True) -> Model:
    """A transformer that gives the program's verdict, or its next tokens, at every position.

    With `keep`, every definition has a residual dimension of its own until the last layer. Unless
    `check` is false, the weights are first compared with the interpreter on short words.
    """
    if not isinstance(program, Program):
        raise CompileError(
            f"compile takes a Program, not {type(program).__name__}; "
            "get one from crasp.load or crasp.parse"
        )
    if program.is_generator and ERROR in program.alphabet:
        raise CompileError(f"a generator cannot have the symbol {ERROR}, which marks a dead end")
    tested = len(program.machine.rows) - len(program.names)
    if tested * len(program.alphabet) > MAX_PARAMETERS:
        raise CompileError(
            f"the model is too large: testing {tested:,} of {len(program.alphabet):,} symbols "
            f"takes a table of more than {MAX_PARAMETERS:,} entries, which is the limit"
        )
    vocabulary = Vocabulary(program.encoding, program.is_generator)
    translation = translate(program.machine, vocabulary, keep)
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
