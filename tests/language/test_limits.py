"""The limits on a program's text and nesting."""

import pickle

import pytest

import crasp
from crasp.base import files


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Y := " + "(" * 1_000_000 + "Q_a" + ")" * 1_000_000, "nested more than 10,000 deep"),
        ("Y := " + "!" * 10_001 + "Q_a", "nested more than 10,000 deep"),
        ("Y := " + "1+" * 2_000_000 + "1 > 0", "over 500,000 tokens"),
        ("Y := " + '"\\' * 200_000, "never closed"),
    ],
    ids=["brackets", "negations", "tokens", "quotes"],
)
def test_a_program_past_a_limit(text, words):
    with pytest.raises(crasp.ProgramError, match=words):
        crasp.parse(text)


def test_a_long_run_of_one_operator_is_not_nesting():
    assert crasp.parse("Y := " + "1 + 2 - " * 6000 + "0 = 6002").accepts("")


def test_the_builder_has_the_same_limit_on_nesting():
    formula = crasp.symbol("a")
    for _ in range(10_000):
        formula = ~formula
    with pytest.raises(crasp.ProgramError, match="nested more than"):
        crasp.count(formula)


def test_a_built_program_is_not_held_to_the_limit_on_text(monkeypatch):
    program = crasp.library.alternating_blocks(7)
    monkeypatch.setattr(files, "MAX_SOURCE", 10)
    assert pickle.loads(pickle.dumps(program)) == program == crasp.compile(program).program
