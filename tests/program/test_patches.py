"""A patched trace is the run in which those rows have the given values."""

from random import Random

import numpy as np
import pytest

import crasp
from crasp.machine import operations as m
from crasp.machine.lowering import lower_apart

from support.command import command
from support.effort import EXAMPLES
from support.generated import random_definitions, written
from support.reference import evaluate

DYCK = crasp.load("dyck1")
T, F = True, False


def rows(text, word, **patch):
    return crasp.parse(text).trace(word, patch=patch).to_dict()["rows"]


def test_generated_programs():
    changed = 0
    for seed in range(2 * EXAMPLES):
        random = Random(seed)
        definitions = random_definitions(random, random.randint(0, 4))
        program = crasp.parse(written(definitions, seed % 2, random).text)
        word = "".join(random.choices("abc", k=random.randint(1, 12)))
        own, largest = program.trace(word), random.choice([3, 3, 2**62, 10**30])
        patch = {
            name: [
                random.random() < 0.5 if own[name].dtype == bool else random.randint(-3, largest)
                for _ in word
            ]
            for name in random.sample(list(own), random.randint(1, 3))
        }
        trace, expected = program.trace(word, patch=patch), evaluate(definitions, word, patch)
        assert trace.to_dict()["rows"] == (
            own.to_dict()["rows"] | patch | {name: row[1:] for name, row in expected.items()}
        ), seed
        assert [(x, trace[x].dtype == bool) for x in trace] == [
            (x, own[x].dtype == bool) for x in own
        ]
        assert trace.accepted == expected[program.names[-1]][-1], seed
        changed += trace.accepted != own.accepted
    assert changed > EXAMPLES / 10


@pytest.mark.parametrize("name", ["dyck1", "dyck1_generator", "anbncn_generator"])
def test_a_row_patched_with_its_own_values_changes_nothing(name):
    program = crasp.load(name)
    for word in ["", *(["abc", "aabbcc", "abcc"] if "a" in program.alphabet else ["(())", ")("])]:
        own = program.trace(word)
        for patch in [{}, own, *({name: row} for name, row in own.items())]:
            assert program.trace(word, patch=patch) == own


def test_only_a_mention_of_the_name_sees_the_patch():
    text = "A := #Q_a\nAlias := A\nEqual := #Q_a\nY := Alias > Equal"
    found = rows(text, "aa", A=[5, 0])
    assert (found["Alias"], found["Equal"], found["Y"]) == ([5, 0], [1, 2], [T, F])
    found = rows(text, "aa", Alias=[5, 0])
    assert (found["A"], found["Equal"], found["Y"]) == ([1, 2], [1, 2], [T, F])


def test_a_sum_that_would_be_inlined():
    text = "H := #Q_a - #Q_b\nG := H + #Q_b\nSame := #Q_a - #Q_b > 0\nY := H > 0"
    found = rows(text, "ab", H=[-4, 7])
    assert (found["G"], found["Same"], found["Y"]) == ([-4, 8], [T, F], [F, T])


def test_windows_and_symbol_tests():
    text = "P := Q_a\nW := #[i - 2 <= j <= i - 1] P\nC := #[j < i] Q_a\nY := W = C"
    found = rows(text, "aaaa", P=[1, 0, 0, 1])
    assert (found["Q_a"], found["W"], found["C"]) == ([T] * 4, [0, 1, 1, 0], [0, 1, 2, 3])
    found = rows(text, "aaaa", Q_a=[F, T, T, F])
    assert (found["P"], found["W"], found["C"]) == ([F, T, T, F], [0, 0, 1, 2], [0, 0, 1, 2])


def test_a_constant_that_multiplies():
    text = "K := 2\nC := K * #Q_a\nD := (C + 1) * (K * K)\nY := D > 0"
    found = rows(text, "aaa", K=[3, -1, 2**40])
    assert (found["C"], found["D"]) == ([3, -2, 3 * 2**40], [36, -1, (3 * 2**40 + 1) * 2**80])
    program = crasp.parse(text)
    with pytest.raises(crasp.CraspError, match="C multiplies by a named constant"):
        lower_apart(program.listing, program.encoding, ["K"])


def test_a_generator_keeps_its_own_start():
    program = crasp.load("dyck1_generator")
    assert program.trace("(()", patch={"H": [1, 2, 0]}).accepted
    assert not program.trace("()", patch={"H": [0, 0]}).accepted
    assert program.trace("()", patch={'Next_"("': [F, F]}).accepted
    assert not program.trace("()()", patch={"Next_{(}": [T, F, T, T]}).accepted
    assert not program.trace(")", patch={'Next_")"': [T], "H": [0]}).accepted


def test_the_forms_of_a_row_and_of_a_word():
    expected = DYCK.trace("()", patch={"C_l": [0, 1], "M": [T, T]})
    assert (expected.accepted, expected["V"].tolist()) == (T, [F, F])
    for counts, flags in [
        (np.array([0, 1], np.uint8), np.array([T, T])),
        (range(2), (1, 1)),
        (list(np.arange(2)), [np.True_, np.int32(1)]),
        (DYCK.trace(")(")["C_l"], DYCK.trace("()")["M"]),
    ]:
        for word in ["( )", ["(", ")"]]:
            assert DYCK.trace(word, patch={"C_{l}": counts, "M": flags}) == expected


def test_a_long_word():
    trace = DYCK.trace("()" * 1000, patch={"C_r": np.zeros(2000, int)})
    assert (trace.accepted, trace["M"].all(), trace["C_l"][-1]) == (False, True, 1000)


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"C_L": [1, 1]}, "the trace has no row C_L; did you mean"),
        ({"C_l": [1]}, "C_l needs a value for each position: 2, not 1"),
        ({"C_l": 1}, "needs a list with a value for each position, not int"),
        ({"C_l": {1, 2}}, "not set"),
        ({"C_l": np.ones((2, 1), int)}, "one dimension, not 2"),
        ({"C_l": [1, 1.5]}, "C_l is a count, and needs integers, but .* 1.5 at position 2"),
        ({"C_l": [T, F]}, "needs integers, but its patch has True"),
        ({"V": [0, 2]}, "V is a Boolean, and needs bools or 0 and 1, but its patch has 2"),
        ({"V": "TF"}, "its patch has 'T'"),
        ({"C_l": [1, 1], "C_{l}": [1, 1]}, "C_l is given twice"),
        ([1, 1], "a patch maps names to their values"),
    ],
)
def test_bad_patches(patch, message):
    with pytest.raises(crasp.CraspError, match=message):
        DYCK.trace("()", patch=patch)


@pytest.mark.parametrize("name", ["dyck1", "anbncn_generator"])
def test_rows_kept_apart_in_the_machine(name):
    program = crasp.load(name)
    names = list(program.machine.rows)[::-1]
    machine, bodies = lower_apart(program.listing, program.encoding, names)
    assert list(machine.rows) == list(program.machine.rows)
    assert len(machine.outputs) == len(program.machine.outputs)
    for row, name in enumerate(names):
        assert machine.operations[machine.rows[name]] == m.Given(row)
        assert bodies[name] < machine.rows[name]


def test_the_command(tmp_path):
    options = ["--patch", "C_l=1, -1", "--patch", "M=F,1", "--patch", 'Q_")"=T,T', "--json"]
    patch = {"C_l": [1, -1], "M": [F, T], 'Q_")"': [T, T]}
    expected = DYCK.trace("()", patch=patch).format("json")
    assert command("trace", "dyck1", "()", *options) == expected + "\n"
    assert command("trace", "dyck1", "", "--patch", "V=").endswith("accept\n")
    (path := tmp_path / "equals.crasp").write_text('Y := Q_"="')
    assert command("trace", path, "=", "--patch", 'Q_"="=F').endswith("reject\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--patch C_l", "--patch takes NAME=VALUES"),
        ("--patch =1,1", "--patch takes NAME=VALUES"),
        ("--patch C_l=1,", "an empty value"),
        ("--patch C_l=1,x", "needs integers, but its patch has 'x'"),
        ("--patch V=T,T --patch V=F,F", "V is given twice"),
        ("--patch V=T,T --where", "--where shows a model"),
    ],
)
def test_bad_options(options, message):
    assert message in command("trace", "dyck1", "()", *options.split(), status=2)


def test_a_model_points_to_its_program(tmp_path):
    crasp.compile(DYCK).save(folder := tmp_path / "model")
    assert "program.crasp" in command("trace", folder, "()", "--patch", "V=T,T", status=2)
    assert "reject" in command("trace", folder / "program.crasp", "()", "--patch", "V=T,T")
