"""C-RASP's front end: from the counter machine to a circuit. docs/compiler.md has the method."""

from crasp.base.errors import CompileError
from crasp.base.outputs import ERROR
from crasp.compiler.c_rasp.check.steps import CraspCheck
from crasp.compiler.c_rasp.translation import build_circuit
from crasp.compiler.interface import Translation
from crasp.models.model import Model
from crasp.network.limits import MAX_PARAMETERS
from crasp.network.vocabulary import Vocabulary
from crasp.program import Program


def translate(program: Program, alphabet: object, max_length: object, keep: bool) -> Translation:
    if alphabet is not None or max_length is not None:
        raise CompileError(
            "--alphabet and --max-length (alphabet and max_length) are for RASP programs; a C-RASP "
            "program has its own alphabet line, and its model does not depend on the length"
        )
    if program.is_generator and ERROR in program.alphabet:
        raise CompileError(f"a generator cannot have the symbol {ERROR}, which marks a dead end")
    tested = len(program.machine.rows) - len(program.names)
    if tested * len(program.alphabet) > MAX_PARAMETERS:
        raise CompileError(
            f"the model is too large: testing {tested:,} of {len(program.alphabet):,} symbols "
            f"takes a table of more than {MAX_PARAMETERS:,} entries, which is the limit"
        )
    vocabulary = Vocabulary(program.encoding, program.output)
    circuit, translator = build_circuit(program.machine, vocabulary, keep)
    return Translation(
        circuit,
        lambda network, x: Model(network, vocabulary, x.slots(), circuit.exact, program.source),
        lambda model, placement: CraspCheck(model, placement, translator).run(),
    )
