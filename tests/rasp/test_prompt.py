"""A line at the prompt costs only what is new, and means what it would in the whole text."""

from random import Random

import pytest

import crasp
from crasp.language import parser
from crasp.rasp.evaluation import short
from crasp.rasp.source.workspace import Workspace

from support.effort import EXAMPLES
from support.extended import extended, some_words
from support.reference import evaluate


def test_generated_programs_a_line_at_a_time():
    for seed in range(EXAMPLES):
        made, workspace, random = extended(seed), Workspace(), Random(seed)
        word = some_words(seed, 9)[0] * random.choice([1, 1, 9])
        workspace.session.example = list(word)
        program = crasp.parse(made.text)
        for line in filter(None, str(program).splitlines()):
            if random.random() < 0.2:
                with pytest.raises(crasp.ProgramError, match="unknown name nothing"):
                    workspace.enter("Spoiled := true; Worse := nothing")
            for sequence in workspace.enter(line).values():
                assert workspace.value(sequence) == sequence(workspace.session.example), seed
        assert crasp.parse(workspace.source) == program, seed
        assert "Spoiled" not in workspace.variables
        for name, values in evaluate(made.definitions, word[:9]).items():
            assert workspace.value(workspace.variables[name])[:9] == values[1:], (seed, name)


def test_earlier_lines_are_not_read_or_run_again(cli, monkeypatch):
    work = []
    for owner, name in ((parser._Reader, "_read"), (short, "compute")):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *x, f=original: work.append(1) or f(*x))
    lines = ["P0 := Q_l", "x0 = indices"]
    for k in range(1, 200):
        lines += [f"P{k} := #P{k - 1} > #Q_e", f"x{k} = x{k - 1} + P{k}"]
    assert cli("repl", stdin="\n".join(lines)).count("\n") >= 2 * len(lines)
    assert len(lines) < len(work) < 10 * len(lines)


def test_a_line_that_changes_earlier_ones(cli):
    lines = [
        "A := Q_l",
        "B := #A",
        "A := Q_h",
        "C := B + 1",
        "Q_h := true",
        ":example hh",
        ":trace",
    ]
    rows = [line.split() for line in cli("repl", stdin="\n".join(lines)).splitlines()]
    assert ["C", "2", "2", "2", "2", "2"] in rows
    assert ["C", "2", "3"] in rows
