"""What each command prints, and what it refuses."""

import json
import os
import re

import pytest

import crasp

from support.command import outputs


def test_run(cli):
    output = cli("run", "dyck1", "(())", "())", "", "(\n)")
    assert output == "accept\t(())\nreject\t())\naccept\t\naccept\t( )\n"


def test_run_reads_a_word_a_line(cli, tmp_path):
    lines = b"\xef\xbb\xbf()\r\n// a comment\r\n\r\n  ( ) ) \r\n()"
    (tmp_path / "words").write_bytes(lines)
    expected = "accept\t()\naccept\t\nreject\t( ) )\naccept\t()\n"
    assert cli("run", "dyck1", stdin=lines) == expected
    assert cli("run", "dyck1", "--words", "words") == expected
    assert json.loads(cli("run", "dyck1", "--json", stdin=lines))[1:3] == [
        {"word": "", "accepted": True},
        {"word": "( ) )", "accepted": False},
    ]
    assert json.loads(cli("run", "dyck1", "--json")) == []


def test_a_bad_line_far_into_a_file_is_named(cli):
    message = cli("run", "dyck1", stdin=b"//\n" + b"()\n" * 400_000 + b"(x\n", status=2)
    assert 'standard input:400002: symbol "x" at position 2' in message


def test_compile_then_use_the_folder(cli):
    assert cli("compile", "dyck1", "-o", "m") == ""
    assert cli("run", "m", "(())") == "accept\t(())\n"
    assert cli("run", "m", stdin=b"()\n)\n") == "accept\t()\nreject\t)\n"
    for command in (["trace", "()"], ["info"], ["show"]):
        assert cli(command[0], "m", *command[1:]) == cli(command[0], "dyck1", *command[1:])


def test_trace(cli):
    trace = crasp.load("dyck1").trace("(()")
    assert cli("trace", "dyck1", "(()") == trace.format() + "\n\nreject\n"
    assert cli("trace", "dyck1", "(()", "--format", "markdown") == trace.format("markdown") + "\n"
    assert json.loads(cli("trace", "dyck1", "(()", "--json"))["rows"]["C_l"] == [1, 2, 2]


def test_trace_says_where_each_row_lives(cli):
    cli("compile", "dyck1", "-o", "m", "--keep", "--onnx")
    assert "worked out" not in cli("trace", "m", "()", "--where")
    lines = cli("trace", "dyck1", "()", "--where").splitlines()
    assert "C_V    dimension 9, from layer 2 attention" in lines
    assert "M      worked out" in lines


def test_generate(cli):
    expected = crasp.load("anbncn_generator").generate(20, seed=3)
    cli("compile", "anbncn_generator", "-o", "m")
    assert cli("generate", "m", "-n", "20", "--seed", "3").split("\n")[:-1] == expected
    assert json.loads(cli("generate", "anbncn_generator", "--seed", "3", "--json")) == expected[:10]
    assert "not a generator" in cli("generate", "dyck1", status=2)


def test_info(cli, tmp_path):
    facts = json.loads(cli("info", "dyck1", "--json"))
    assert (facts["alphabet"], facts["depth"], facts["num_layers"]) == (["(", ")"], 2, 4)
    assert f"{facts['exact_lengths']['bfloat16']:,} symbols" in cli("info", "dyck1")
    (tmp_path / "p").write_text("Y := 1000 * #Q_a > 999 * #Q_b")
    assert "not exact in transformers, bfloat16" in cli("info", "p")
    (tmp_path / "p").write_text("Y := #Q_a > 1000000000")
    assert "cannot be compiled exactly" in cli("info", "p")


def test_list_and_show(cli):
    assert [line.split()[0] for line in cli("list").splitlines()] == crasp.library.names()
    assert [entry["name"] for entry in json.loads(cli("list", "--json"))] == crasp.library.names()
    assert cli("show", "hello") == str(crasp.load("hello"))
    assert cli("show", "hello", "--format", "latex").startswith(r"\begin{align*}")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "dyck", "()"], "did you mean dyck1"),
        (["run", "bad", "a"], "bad:1:6: this bracket is never closed"),
        (["run", "dyck1", "()", "(a"], 'word 2: symbol "a" at position 2'),
        (["run", "dyck1", "--words", "missing"], "cannot read missing"),
        (["run", "dyck1", "--words", "binary"], "binary is not UTF-8"),
        (["run", "dyck1", "()", "--words", "bad"], "not both"),
        (["run", ".", "()"], "not a crasp model"),
        (["trace", "dyck1", "x"], "not in the alphabet"),
        (["trace", "dyck1", "()", "--format", "html"], "markdown"),
        (["compile", "dyck1"], "--output"),
        (["compile", "dyck1", "-o", "."], "not a crasp model"),
        (["compile", "dyck1", "-o", ""], "expected a path"),
        (["compile", "bad", "-o", "m"], "never closed"),
    ],
)
def test_bad_input(cli, tmp_path, arguments, words):
    (tmp_path / "bad").write_text("Y := (Q_a")
    (tmp_path / "binary").write_bytes(b"\xff\xfe(\x00")
    assert words in cli(*arguments, status=2)
    assert sorted(os.listdir(tmp_path)) == ["bad", "binary"]


def test_prove_has_a_status_for_each_answer(tmp_path, monkeypatch):
    def prove(*arguments):
        return outputs("prove", *arguments)[:2]

    monkeypatch.chdir(tmp_path)
    (tmp_path / "far.crasp").write_text(f"Y := #(#Q_a > #Q_b) > {10**30}")
    status, output = prove("anbn", "--regex", "a*b*", "--subset", "--invariant")
    assert (status, output.split()[0]) == (0, "proved")
    assert "C_V(i)" in output
    assert "1 after b" in output
    status, output = prove("anbn", "--regex", "a*b*", "--superset", "--json")
    assert (status, json.loads(output)["counterexample"]) == (1, ["a"])
    status, output = prove("astar_bstar", "astar_bstar_astar")
    assert (status, output.count("input  b  a")) == (1, 2)
    status, output = prove("far.crasp", "--empty", "--timeout", "0.5")
    assert status == 3
    assert re.search(r"no counterexample of up to [1-9]", output)
    assert prove("dyck1", "--always", "M")[0] == prove("dyck1", "--universal")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dyck1", "either a second program or --regex"),
        ("dyck1 anbn --regex a", "either a second program or --regex"),
        ("dyck1 anbn --empty", "--empty is a claim about one program"),
        ("dyck1 anbn --subset --superset", "two claims"),
        ("dyck1 --regex (", "never closed"),
        ("dyck1 anbn --timeout -1", "above 0 seconds"),
    ],
)
def test_prove_refuses(cli, arguments, message):
    assert message in cli("prove", *arguments.split(), status=2)


def test_regex_prints_a_program_that_runs(cli, tmp_path):
    (tmp_path / "p.crasp").write_text(cli("regex", "(ab|ba)*"))
    assert cli("run", "p.crasp", "abba", "aabb") == "accept\tabba\nreject\taabb\n"
    assert cli("prove", "p.crasp", "--regex", "(ab|ba)*").startswith("proved")
    (tmp_path / "g.crasp").write_text(cli("regex", "ab{2}", "--generator"))
    assert cli("generate", "g.crasp", "-n", "1") == "abb\n"
    answer = json.loads(cli("regex", "(aa)*", "--json", status=1))
    assert (answer["suffix"], answer["with_extensions"]["period"]) == (["a"], 2)


def test_regex_decides_a_file(cli, tmp_path):
    lines = b"\xef\xbb\xbf(ab)*\r\n\r\n// even\r\n (aa)* \r\n"
    expected = "definable\t(ab)*\nnot definable\t(aa)*\n"
    assert cli("regex", "--patterns", "-", stdin=lines) == expected
    assert cli("regex", "--patterns", "-", "--extensions", stdin=lines).endswith("\tperiod 2\n")
    (tmp_path / "p.csv").write_text('name, Regex\none,(ab)*\n\ntwo,"(aa)*"\n')
    assert cli("regex", "--patterns", "p.csv") == expected
    (tmp_path / "p.csv").write_text("regex\na{1,2}\n")
    assert "p.csv:2: this row" in cli("regex", "--patterns", "p.csv", status=2)
    assert "input:3: character 1" in cli("regex", "--patterns", "-", stdin=b"a\n\n(\n", status=2)
    assert "limit" in cli("regex", "--patterns", "-", stdin=b"a " * 200_000, status=2)
    assert "either a PATTERN" in cli("regex", status=2)
