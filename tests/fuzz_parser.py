"""Coverage-guided fuzzing: only CraspError may escape, and what parses must print and run.

    pip install atheris
    python tests/fuzz_parser.py CORPUS_FOLDER -max_total_time=300

Seed the folder with the bundled programs.
"""

import sys

import atheris

with atheris.instrument_imports(include=["crasp"]):
    import crasp
    import crasp.compiler


def one_input(data):
    try:
        program = crasp.parse(data.decode("utf-8", "surrogateescape"))
    except crasp.CraspError as error:
        str(error).encode()
        return
    assert crasp.parse(str(program)) == program
    program.to_latex().encode()
    word = list(program.alphabet[:3]) * 2
    trace = program.trace(word)
    trace.format().encode()
    try:
        model = crasp.compile(program, keep=len(data) % 2 == 0, check=False)
    except crasp.CompileError:
        return
    assert model.trace(word) == trace


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
