"""Generated programs mean what the reference evaluator says, as parsed and as printed."""

from hypothesis import given
from hypothesis import strategies as st

import crasp

from support.generated import expected_verdicts, programs, words
from support.reference import evaluate
from support.stock import prefix_verdicts


@given(programs(), st.data())
def test_the_interpreter_gives_every_definition_its_meaning(generated, data):
    program = crasp.parse(generated.text)
    sample = ["", *data.draw(words(generated))]
    for word in sample:
        trace = program.trace(word)
        for name, values in evaluate(generated.definitions, word).items():
            assert trace[name].tolist() == values[1:]
        assert prefix_verdicts(program, word) == expected_verdicts(generated, word)
    assert program.accepts_all(sample).tolist() == [
        expected_verdicts(generated, word)[-1] for word in sample
    ]


@given(programs(), st.data())
def test_the_canonical_form_parses_back(generated, data):
    program = crasp.parse(generated.text)
    again = crasp.parse(str(program))
    assert again == program
    assert str(again) == str(program)
    assert again.machine == program.machine
    for word in data.draw(words(generated)):
        assert prefix_verdicts(again, word) == expected_verdicts(generated, word)
