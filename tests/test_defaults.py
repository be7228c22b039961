"""Where a default could give a wrong result in silence, it gives the right one or refuses."""

import json
import shutil
from unittest import mock

import pytest

import crasp
from crasp.rasp import from_crasp, indices
from crasp.training.options import Options
from crasp.training.problems import Problem
from crasp.training.runs import Run

from support import DATA

NO_REPEAT = "Y := #(#[j < i, c_j = c_i] true > 0) = 0"


def test_a_changed_folder_does_not_stand_for_its_program(cli, tmp_path):
    cli("compile", "astar_bstar", "-o", "m")
    assert "the program of m and the regex" in cli("prove", "m", "--regex", "a*b*")
    for name, old, new in [("program.crasp", b"= 0", b"= 1"), ("config.json", b"relu", b"silu")]:
        file = shutil.copytree(tmp_path / "m", tmp_path / name.partition(".")[0]) / name
        file.write_bytes(file.read_bytes().replace(old, new))
        assert "is damaged" in cli("prove", file.parent, "--regex", "a*b*", status=2)
    with pytest.raises(crasp.ModelError, match="is a trained model, and a program is needed"):
        crasp.load(DATA / "format-6-trained")


@pytest.mark.parametrize("patch", [{"A": [9, 9]}, {"B": [0, 0]}, {"C": [9, 0]}, {"K": [0, 9]}])
def test_a_translated_program_is_patched_as_the_program_is(patch):
    program = crasp.parse("K := 2; A := #Q_a; B := K * A + 1; C := #Q_a; Y := B > 4 and C < 9")
    wanted, found = (x.trace("aa", patch=patch) for x in (program, from_crasp(program)))
    assert {x: found[x] for x in program.names} == {x: wanted[x].tolist() for x in program.names}


def test_a_lone_token_among_sentences_is_not_spelled_out(cli, tmp_path):
    program = crasp.parse(NO_REPEAT)
    assert program.accepts_all(["abc", "aba", "a b a"]).tolist() == [True, False, False]
    assert program.accepts_all([["the", "cat"], ["hello"]]).all()
    for run in program.accepts_all, program.run_all, program.answers:
        with pytest.raises(crasp.WordError, match="'11' would be read by character"):
            run(["11", "11 12"])
    (tmp_path / "p").write_text(NO_REPEAT)
    lines = "the cat\nhello\n"
    assert "give --split" in cli("run", "p", stdin=lines, status=2)
    assert "give --split" in cli("run", "p", "hello", "the cat", status=2)
    assert cli("run", "p", "--split", stdin=lines) == "accept\tthe cat\naccept\thello\n"
    assert json.loads(cli("trace", "p", "hello", "--split", "--json"))["symbols"] == ["hello"]


@pytest.mark.parametrize("words", ["or the word is empty", "and not b", "unless b came before"])
def test_words_that_go_on_with_a_formula_are_no_comment(words):
    with pytest.raises(crasp.ProgramError):
        crasp.parse(rf"Y(i) := Q_a(i) \quad \text{{{words}}}")
    assert crasp.parse(rf"Y(i) := Q_a(i) \quad \text{{a, {words}}}") == crasp.parse("Y := Q_a")


@pytest.mark.parametrize("path", ["programs/*", "copy(1)/dyck"])
def test_a_mistyped_path_is_not_a_regex(path):
    with pytest.raises(crasp.ProgramError, match="there is no file"):
        crasp.sample(path)


def test_a_run_is_another_if_a_function_differs_only_on_the_longer_words():
    options = Options.of({"alphabet": "a", "length": (1, 3), "test_count": 20})
    runs = [Run(indices.map(lambda i, k=k: i % k), None, options) for k in (4, 5)]
    assert runs[0].identity != runs[1].identity


def test_a_range_that_cannot_be_tested_is_not_left_out():
    draw = Problem.draw

    def failing(problem, span, *others):
        if span[0] > 1:
            raise crasp.CraspError("it could not be decided")
        return draw(problem, span, *others)

    with mock.patch.object(Problem, "draw", failing), pytest.raises(crasp.CraspError, match="deci"):
        crasp.evaluate(crasp.compile(crasp.load("majority")), length=(1, 2), test_count=5)
