"""The compiler: counter machine → circuit → layout → weights."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

from crasp.base.errors import CompileError
from crasp.compiler.c_rasp import check as checking
from crasp.compiler.c_rasp.translation import translate
from crasp.models.model import Model
from crasp.network.vocabulary import ERROR, Vocabulary
from crasp.program.program import Program
from crasp.targets.olmo2.causal import lay_out
from crasp.targets.olmo2.layout import MAX_PARAMETERS, check_size, write_weights

if TYPE_CHECKING:
    from crasp.models.rasp_model import RaspModel
    from crasp.rasp import SOp


@overload
def compile(program: Program, *, keep: bool = False, check: bool = True) -> Model: ...
@overload
def compile(
    program: SOp,
    *,
    alphabet: Iterable[Any],
    max_length: int,
    keep: bool = False,
    check: bool = True,
) -> RaspModel: ...
def compile(
    program: Program | SOp,
    *,
    alphabet: Iterable[Any] | None = None,
    max_length: int | None = None,
    keep: bool = False,
    check: bool = True,
) -> Model | RaspModel:
    """A transformer that gives the program's verdict, or its next tokens, at every position.

    A RASP sequence needs the `alphabet` and the `max_length` of its inputs.

    With `keep`, every definition has a residual dimension of its own until the last layer. Unless
    `check` is false, each step of the model is first compared with the interpreter.
    """
    if not isinstance(program, Program):
        from crasp.compiler.rasp import compile_rasp

        return compile_rasp(program, alphabet, max_length, keep, check)
    if alphabet is not None or max_length is not None:
        raise CompileError(
            "alphabet and max_length are for RASP; a C-RASP program has its own alphabet line, "
            "and its model does not depend on the length"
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
    translation, translator = translate(program.machine, vocabulary, keep)
    layout = lay_out(translation, len(vocabulary.tokens))
    shape = layout.shape(len(vocabulary.tokens))
    check_size(shape)
    network = write_weights(layout, shape, vocabulary)
    model = Model(network, vocabulary, layout.slots(), translation.exact, str(program))
    if check:
        checking.check(model, layout, translator)
    return model
