"""C-RASP's front end: from the counter machine to a circuit.

docs/reference/compiler.md has the method.
"""

from crasp.base.errors import CompileError
from crasp.base.outputs import ERROR, NO_LABEL
from crasp.compiler.c_rasp.check.steps import CraspCheck
from crasp.compiler.c_rasp.matches import MAX_LENGTH
from crasp.compiler.c_rasp.translation import build_circuit
from crasp.compiler.interface import Translation, checked_length
from crasp.models.model import Model
from crasp.network.limits import MAX_PARAMETERS
from crasp.network.vocabulary import Vocabulary
from crasp.program import Program

_MOST_LABELS = 2000  # Each one's logit reads all those before it.


def vocabulary_of(program: Program, alphabet: object, most_tests: int) -> Vocabulary:
    if alphabet is not None:
        raise CompileError(
            "--alphabet (alphabet) is for RASP programs and for those that match tokens; this "
            "C-RASP program has its own alphabet line, or needs none"
        )
    labels = program.output.labels
    if taken := [x for x in (ERROR, NO_LABEL) if labels and x in (*labels, *program.alphabet)]:
        raise CompileError(f"a model with labels keeps the token {taken[0]} for itself; rename it")
    if len(labels) > _MOST_LABELS:
        raise CompileError(f"a model has at most {_MOST_LABELS:,} labels, not {len(labels):,}")
    if program.is_generator and ERROR in program.alphabet:
        raise CompileError(f"a generator cannot have the symbol {ERROR}, which marks a dead end")
    tested = len(program.output_machine.rows) - len(program.names)
    if tested * len(program.alphabet) > most_tests:
        raise CompileError(
            f"the model is too large: testing {tested:,} of {len(program.alphabet):,} symbols "
            f"takes a table of more than {most_tests:,} entries, which is the limit"
        )
    return Vocabulary(program.encoding, program.output)


def translate(program: Program, alphabet: object, max_length: object, keep: bool) -> Translation:
    vocabulary = vocabulary_of(program, alphabet, MAX_PARAMETERS)
    if max_length is not None and not program.listing.compares_tokens:
        raise CompileError(
            "--max-length (max_length) is for RASP programs, for matches and for the Llama target; "
            "this program's OLMo 2 model does not depend on the length"
        )
    limit = None if max_length is None else checked_length(max_length, MAX_LENGTH, None, False)
    circuit, translator = build_circuit(program.output_machine, vocabulary, keep, limit)
    return Translation(
        circuit,
        lambda network, x: Model(network, vocabulary, x.slots(), circuit.exact, program.source),
        lambda model, placement: CraspCheck(model, placement, translator).run(),
    )
