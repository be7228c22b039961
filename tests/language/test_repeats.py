"""A large generator's repeated lines are read quickly, with the result of reading each one."""

from random import Random

import pytest

import crasp
from crasp.language import parser, repeats

from support.effort import EXAMPLES

BODIES = ["true", "Short", "#true < 8", "not Short", "Next_a", 'Q_"b" or Short']
ODD = [
    "Short // why", "Short; Short = false", "all(Short for σ in Σ)", "⋀_{σ ∈ Σ} Short", "Next_g",
    "Short\nor true", "Short or\nfalse", "Short\n", "Short\n// why", "3", "(Short", "Short (1)",
    "Short\nShort = true", "Short\nNext_c = false", "Short Z := true", "Short\nNext_d := Short",
]  # fmt: skip


def outcome(text):
    try:
        program = crasp.parse(text)
    except crasp.ProgramError as error:
        return str(error)
    return str(program), program.machine


def test_generated_generators(monkeypatch):
    shortened = 0
    for seed in range(4 * EXAMPLES):
        random, symbols = Random(seed), [*"abcdefghkl", '"("', '"+"']
        lines = [f"alphabet {' '.join(symbols)}"] * (seed % 3 > 0) + ["Short := #true < 5"]
        bodies = random.sample(BODIES, 2) * 4 + [random.choice(ODD)] * random.choice([0, 1, 8])
        for symbol in [*symbols, "EOS"]:
            body = "true" if symbol == "a" else random.choice(bodies)
            lines.append(f"Next_{symbol}{random.choice(['', '(i)'])} := {body}")
        text = "\n".join(lines)
        monkeypatch.setattr(repeats, "FEWEST", 10**6)
        expected = outcome(text)
        monkeypatch.setattr(repeats, "FEWEST", 1)
        assert outcome(text) == expected, seed
        shortened += isinstance(expected, tuple) and bool(repeats.without_repeats(text)[1])
    assert shortened > EXAMPLES


@pytest.mark.parametrize("target", [None, "olmo2", "llama"])
def test_a_generator_of_many_symbols(target, monkeypatch):
    symbols, read = [f"w{k}" for k in range(2000)], []
    lines = [f"alphabet {' '.join(symbols)}", "Even := i % 2 = 0"]
    lines += (f"Next_{x} := {'not ' * (k % 2)}Even and #true < 4" for k, x in enumerate(symbols))
    original = parser._Reader._read
    monkeypatch.setattr(parser._Reader, "_read", lambda *x: read.append(1) or original(*x))
    program = judge = crasp.parse("\n".join([*lines, "Next_EOS := #true = 4"]))
    assert len(read) < 10
    if target:
        judge = crasp.compile(program, target=target, max_length=8 if target == "llama" else None)
    # Each token is one uniform choice among those that a stream allows.
    random, stream, expected = Random(3), program.stream(), []
    while (symbol := random.choice(stream.allowed)) is not None:
        expected.append(symbol)
        stream.feed([symbol])
    assert [int(symbol[1:]) % 2 for symbol in expected] == [0, 1, 0, 1]
    assert judge.generate(seed=3) == [" ".join(expected)]
    assert judge.accepts_all([expected, expected[::-1]]).tolist() == [True, False]


def test_a_model_draws_as_its_program_does_where_most_draws_are_too_long():
    program = crasp.load("dyck1_generator")
    expected = program.generate(30, seed=1, max_length=4, prefix="((")
    assert crasp.compile(program).generate(30, seed=1, max_length=4, prefix="((") == expected
