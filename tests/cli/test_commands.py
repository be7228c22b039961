"""The command, run as a user runs it."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import time

import psutil
import pytest

import crasp

COMMAND = [sys.executable, "-m", "crasp"]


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


def test_compiling_twice_gives_the_same_bytes(cli, tmp_path):
    (tmp_path / "p").write_text("Y := max(#Q_x, #[j < i] Q_y) > 2 or Q_z and #(#Q_x = 1) != 3")
    for seed in "12":
        cli("compile", "p", "-o", seed, PYTHONHASHSEED=seed)
    for file in (tmp_path / "1").iterdir():
        assert file.read_bytes() == (tmp_path / "2" / file.name).read_bytes()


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
    assert cli("show", "hello", PYTHONIOENCODING="ascii") == str(crasp.load("hello"))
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


def test_a_closed_pipe_ends_quietly(tmp_path):
    (tmp_path / "words").write_text("()\n" * 300_000)
    arguments = [*COMMAND, "run", "dyck1", "--words", tmp_path / "words"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"accept\t()\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_pipe_is_answered_line_by_line():
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "run", "dyck1"], bufsize=0, **pipes) as process:
        for sent, answer in [(b"()\n(\xc2", b"accept\t()\n"), (b"\xa0(\r\n", b"reject\t( (\n")]:
            process.stdin.write(sent)
            assert select.select([process.stdout], [], [], 60)[0]
            assert process.stdout.readline() == answer
        assert process.communicate(b"\r")[0] == b"accept\t\n"


def test_ctrl_c_ends_quietly():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, "generate", "dyck1_generator", "-n", "99999999"], **pipes
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert (process.returncode, errors.strip()) == (130, b"")


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(tmp_path):
    (tmp_path / "words").write_text("(())\n" * 500_000)
    arguments = [*COMMAND, "run", "dyck1", "--words", tmp_path / "words"]
    screen, terminal = pytest.importorskip("pty").openpty()
    shown = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=terminal, check=True)
    assert re.search(rb"\[#+-+\] +\d+%  [\d,]+ lines", os.read(screen, 4096))
    os.close(screen)
    os.close(terminal)
    piped = subprocess.run(arguments, capture_output=True, check=True)
    assert shown.stdout == piped.stdout == b"accept\t(())\n" * 500_000
    assert piped.stderr == b""


def test_compiling_and_running_need_no_torch(tmp_path):
    script = (
        "import sys, crasp; crasp.compile(crasp.load('dyck1')).save('m');"
        "print(crasp.load_model('m').accepts('()'), {'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"True set()\n"


def test_prove_has_a_status_for_each_answer(tmp_path):
    def prove(*arguments):
        done = subprocess.run([*COMMAND, "prove", *arguments], capture_output=True, cwd=tmp_path)
        return done.returncode, done.stdout.decode()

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


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_proof_takes_its_solver_with_it(tmp_path, number, status):
    (tmp_path / "far.crasp").write_text(f"Y := #(#Q_a > #Q_b) > {10**30}")
    command = [*COMMAND, "prove", tmp_path / "far.crasp", "--empty", "--timeout", "600"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not (children := process.children()) or children[0].num_threads() < 2:
            assert process.poll() is None
        process.send_signal(number)
        output, errors = process.communicate(timeout=30)
    assert (process.returncode, output, errors.strip()) == (status, b"", b"")
    with contextlib.suppress(psutil.NoSuchProcess):
        for _ in range(3000):
            if children[0].status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.01)
        pytest.fail("the solver is still running")


def test_regex_prints_a_program_that_runs(cli, tmp_path):
    (tmp_path / "p.crasp").write_text(cli("regex", "(ab|ba)*"))
    assert cli("run", "p.crasp", "abba", "aabb") == "accept\tabba\nreject\taabb\n"
    assert cli("prove", "p.crasp", "--regex", "(ab|ba)*").startswith("proved")
    (tmp_path / "g.crasp").write_text(cli("regex", "ab{2}", "--generator"))
    assert cli("generate", "g.crasp", "-n", "1") == "abb\n"
    done = subprocess.run([*COMMAND, "regex", "(aa)*", "--json"], capture_output=True)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["suffix"], answer["with_extensions"]["period"]) == (1, ["a"], 2)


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


def test_a_pipe_that_windows_closes_ends_quietly():
    script = """
import errno, io, os, stat, sys
from crasp.cli import main
class Closed(io.FileIO):
    def write(self, data):
        if stat.S_ISFIFO(os.fstat(1).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")
        return len(data)
sys.stdout = io.TextIOWrapper(io.BufferedWriter(Closed(1, "w", closefd=False)))
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "run", "dyck1", "()"], capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")
