"""What only a real process shows: pipes, signals, terminals, the environment and imports."""

import contextlib
import os
import re
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import crasp

from support.command import COMMAND
from support.starts import STARTS, WITH_TORCH


@pytest.fixture
def started(tmp_path):
    def started(*arguments, stdin=b"", **environment):
        command, environment = [*COMMAND, *arguments], os.environ | environment
        return subprocess.run(
            command, input=stdin, capture_output=True, cwd=tmp_path, env=environment
        )

    return started


def test_the_commands_that_need_torch_work_with_nothing_of_crasp_imported(tmp_path):
    """Each starts in a fork of one process, which has the slow libraries and nothing of crasp."""
    script = """
import gc, os, runpy, sys
gc.disable()
import matplotlib.figure, torch._dynamo
for line in sys.argv[1:]:
    if not (child := os.fork()):
        os.mkdir(name := line.split()[0])
        os.chdir(name)
        for stream in (1, 2):
            os.dup2(os.open("printed", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
        sys.argv[1:] = line.split()
        runpy.run_module("crasp", run_name="__main__")
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
os._exit(0)
"""
    lines = [f"{name} {STARTS[name][0]}" for name in WITH_TORCH]
    statuses = subprocess.check_output([sys.executable, "-c", script, *lines], cwd=tmp_path)
    for name, status in zip(WITH_TORCH, statuses.split(), strict=True):
        printed = (tmp_path / name / "printed").read_text(encoding="utf-8")
        assert status == b"0", printed
        assert STARTS[name][1] in printed


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("regex (aa)*", 1), ("run dyck ()", 2), ("prove dyck1 dyck1_generator --timeout 1e-9", 3)],
)
def test_the_status_reaches_the_shell(started, arguments, status):
    done = started(*arguments.split())
    assert done.returncode == status
    assert b"Traceback" not in done.stderr


def test_a_bug_has_a_status_that_is_no_answer():
    script = "import crasp.cli; crasp.empty = None; crasp.cli.main()"
    arguments = [sys.executable, "-c", script, "prove", "dyck1", "--empty"]
    done = subprocess.run(arguments, capture_output=True)
    assert done.returncode == 70
    assert re.search(b"(?s)Traceback.*this is a bug in crasp", done.stderr)


def test_output_is_utf8_whatever_the_environment_says(started):
    done = started("show", "hello", PYTHONIOENCODING="ascii")
    assert not done.stdout.isascii()
    assert (done.returncode, done.stdout.decode()) == (0, str(crasp.load("hello")))


def test_compiling_twice_gives_the_same_bytes(started, tmp_path):
    (tmp_path / "p").write_text("Y := max(#Q_x, #[j < i] Q_y) > 2 or Q_z and #(#Q_x = 1) != 3")
    for seed in "12":
        started("compile", "p", "-o", seed, PYTHONHASHSEED=seed).check_returncode()
    for file in (tmp_path / "1").iterdir():
        assert file.read_bytes() == (tmp_path / "2" / file.name).read_bytes()


def test_a_closed_pipe_ends_quietly(tmp_path):
    (tmp_path / "words").write_text("(())(())\n" * 200_000)
    arguments = [*COMMAND, "run", "dyck1", "--words", tmp_path / "words"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"accept\t(())(())\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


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


def test_compiling_and_running_need_no_torch(tmp_path):
    script = (
        "import sys, crasp; crasp.compile(crasp.load('dyck1')).save('m');"
        "print(crasp.load_model('m').accepts('()'), {'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"True set()\n"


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
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.fixture
def many_words(tmp_path):
    (tmp_path / "words").write_text("(())\n" * 500_000)
    return tmp_path / "words"


def on_a_terminal(*arguments, stdin=b"", size=(24, 80), status=0):
    """Standard output, and all that standard error wrote to a terminal."""
    screen, terminal = pytest.importorskip("pty").openpty()
    pytest.importorskip("termios").tcsetwinsize(terminal, size)

    def watch():
        shown = b""
        with contextlib.suppress(OSError):  # Linux ends a closed terminal with an error.
            while piece := os.read(screen, 4096):
                shown += piece
        os.close(screen)
        return shown.decode()

    with ThreadPoolExecutor(1) as pool, open(terminal, "wb") as errors:
        shown = pool.submit(watch)
        done = subprocess.run(
            [*COMMAND, *arguments], input=stdin, stdout=subprocess.PIPE, stderr=errors
        )
    assert done.returncode == status
    return done.stdout, shown.result()


def assert_cleared(shown):
    line = ""
    for piece in shown.split("\r"):
        line = piece + line[len(piece) :]
    assert not line.strip(" ")
    assert shown.endswith("\r")


@pytest.mark.parametrize("size", [(24, 80), (0, 0)])
def test_a_terminal_gets_a_progress_bar(many_words, size):
    output, shown = on_a_terminal("run", "dyck1", "--words", many_words, size=size)
    assert re.search(r"\r\[#+-+\] +\d+%  [\d,]+ lines", shown)
    assert_cleared(shown)
    assert output == b"accept\t(())\n" * 500_000


def test_a_pipe_gets_no_progress_bar(started, many_words):
    piped = started("run", "dyck1", "--words", many_words)
    assert (piped.returncode, piped.stdout, piped.stderr) == (0, b"accept\t(())\n" * 500_000, b"")


def test_a_log_gets_none_of_the_hubs_progress_bars():
    script = """
import crasp.cli
@crasp.cli.app.command()
def download():
    from huggingface_hub.utils import tqdm
    list(tqdm(range(3), disable=False))
crasp.cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script, "download"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_words_from_a_pipe_are_counted_on_a_terminal(many_words):
    output, shown = on_a_terminal("run", "dyck1", stdin=many_words.read_bytes())
    assert output == b"accept\t(())\n" * 500_000
    assert re.search(r"\r[\d,]+ lines", shown)
    assert "%" not in shown
    assert_cleared(shown)


def test_long_work_shows_what_it_is_doing_and_then_clears_the_line(tmp_path):
    (tmp_path / "far.crasp").write_text(f"Y := #(#Q_a > #Q_b) > {10**30}")
    arguments = "prove", tmp_path / "far.crasp", "--empty", "--timeout", "2.5"
    output, shown = on_a_terminal(*arguments, status=3)
    assert output.startswith(b"unknown")
    assert re.search(r"\rproving  \d+ s", shown)
    assert_cleared(shown)


def test_a_few_words_get_no_progress_bar():
    assert on_a_terminal("run", "dyck1", stdin=b"()\n") == (b"accept\t()\n", "")
