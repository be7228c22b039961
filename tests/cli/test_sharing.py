"""The commands share their flags, their messages and their exit statuses."""

import os
import re
import shlex
import sys
from collections import defaultdict
from pathlib import Path

import click
import pytest

import crasp
from crasp.cli.group import JOBS, Status, app, summary

from support import DATA
from support.command import outputs

SAVED, HOST = (shlex.quote(str(DATA / name)) for name in ("format-4-recogniser", "host"))
WITH_A_PROGRAM = [
    "run {} a", "trace {} a", "generate {}", "explore {} -o x", "repl {}", "show {}", "info {}",
    "prove {} dyck1", "prove dyck1 {}", "minimize {}", "compile {} -o x", "sample {}",
    "train {} -o x", "sweep {} -o x", f"evaluate {SAVED} {{}}",
    f"learn --model {SAVED} --against {{}}", f"graft {{}} --host {HOST} -o x --max-length 4",
]  # fmt: skip
WITH_A_FILE = [
    "sample majority -o {}",
    f"learn {shlex.quote(str(DATA / 'examples.csv'))} -o {{}}",
    "minimize majority -o {}",
    f"evaluate {SAVED} --plot {{}}",
]
WITH_A_FOLDER = [
    "compile dyck1 -o {}",
    "train majority -o {}",
    f"graft ten_lines --host {HOST} --max-length 4 -o {{}}",
]


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    """The message, once it is seen that nothing else was printed or written."""
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("mine/notes.png").write_text("mine")

    def refusal(line):
        status, printed, errors = outputs(*shlex.split(line))
        assert (status, printed, errors[:7]) == (Status.ERROR, "", "error: "), errors
        assert (os.listdir(), os.listdir("mine")) == (["mine"], ["notes.png"])
        return errors[7:]

    return refusal


def test_the_help_has_each_command_under_one_job_and_on_one_line(cli):
    assert sorted(name for names in JOBS.values() for name in names) == sorted(app.commands)
    shown = cli("--help")
    for job, names in JOBS.items():
        summaries = {name: summary(app.commands[name]) for name in names}
        assert all(text.endswith(".") for text in summaries.values())
        rows = "".join(rf"  {name} +{re.escape(text)}\n" for name, text in summaries.items())
        assert re.search(f"\n{job}:\n{rows}", shown)


def test_a_flag_is_the_same_in_every_command():
    """Only its default may differ, and which formats there are."""
    forms = defaultdict(lambda: defaultdict(list))
    for name, command in app.commands.items():
        for option in command.params:
            if isinstance(option, click.Option) and not option.hidden:
                assert option.help, (name, option.opts)
                kind = option.type.to_info_dict() if option.opts != ["--format"] else None
                text = option.help.partition("  [default: ")[0]
                form = repr([option.opts, option.secondary_opts, option.metavar, kind, text])
                for spelling in option.opts:
                    forms[spelling][form].append(name)
    assert {flag: dict(found) for flag, found in forms.items() if len(found) > 1} == {}


def test_only_the_commands_that_write_nothing_take_output_for_a_name():
    hidden = {
        (name, *option.opts)
        for name, command in app.commands.items()
        for option in command.params
        if getattr(option, "hidden", False)
    }
    assert hidden == {(name, "--output") for name in ("run", "trace", "info")}


def test_the_manual_has_each_command_and_each_status():
    page = (DATA.parents[1] / "docs/reference/commands.md").read_text(encoding="utf-8")
    assert set(re.findall(r"(?m)^\| `crasp (\w+)", page)) == set(app.commands)
    assert list(map(int, re.findall(r"(?m)^\| (\d+) \|", page))) == list(Status)


@pytest.mark.parametrize("line", WITH_A_PROGRAM)
def test_a_missing_program(refusal, line):
    for name, guess in ("dyk1", "dyck1"), ("histogran", "histogram"):
        message = f"there is no file or bundled program called {name}; did you mean {guess}?\n"
        assert refusal(line.format(name)) == message


@pytest.mark.parametrize(
    "line", ["run dyck1 --words", "regex --patterns", "learn", "sample dyck1 --exclude"]
)
def test_a_missing_file(refusal, line):
    assert refusal(f"{line} x") == "cannot read x: No such file or directory\n"


@pytest.mark.parametrize("name", ["generate", "show", "prove dyck1", "minimize"])
def test_the_wrong_language(refusal, name):
    assert "and C-RASP is needed here" in refusal(f"{name} sort")


@pytest.mark.parametrize("line", WITH_A_FILE + WITH_A_FOLDER)
def test_an_output_is_refused_before_the_work(refusal, monkeypatch, line):
    for work in "Sampler", "learn_from_file", "minimize", "evaluate", "compile":
        monkeypatch.setattr(crasp, work, None)
    message = refusal(line.format("mine/notes.png" if line in WITH_A_FILE else "mine"))
    assert re.fullmatch(r"mine.*; choose another .* it with --force \(in Python, .*\)\n", message)
    message = "cannot write mine/notes.png/x.png: Not a directory\n"
    assert refusal(line.format("mine/notes.png/x.png")) == message


@pytest.mark.parametrize("line", WITH_A_FILE[:3] + WITH_A_FOLDER[:1])
def test_an_outputs_folder_is_made(cli, line):
    cli(*shlex.split(line.format("a/b/c")))
    assert os.listdir("a/b") == ["c"]


@pytest.mark.parametrize(
    ("line", "module", "extra"),
    [
        ("compile dyck1 -o x --onnx", "onnx", "onnx"),
        ("compile dyck1 -o x --gguf --target llama --max-length 4", "gguf", "gguf"),
        (f"evaluate {SAVED} --plot x.png", "matplotlib", "train"),
        ("train majority -o x", "torch", "train"),
        ("train majority -o x", "matplotlib", "train"),
        ("sweep majority -o x", "joblib", "train"),
        (f"graft ten_lines --host {HOST} --max-length 4 -o x", "transformers", "transformers"),
        (f"learn --model {HOST}", "torch", "transformers"),
    ],
)
def test_a_missing_extra_is_named_before_the_work(refusal, monkeypatch, line, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    for work in "evaluate", "compile":
        monkeypatch.setattr(crasp, work, None)
    assert f"needs the {extra} extra" in refusal(line)


@pytest.mark.parametrize(
    "line",
    [
        "generate dyck1_generator",
        "compile dyck1 -o x --target llama --max-length 4 --dense",
        "sample dyck1",
        "train dyck1 -o x",
        "minimize dyck1",
    ],
)
def test_a_bad_seed(refusal, line):
    assert refusal(f"{line} --seed -1") == "seed must be an integer, at least 0, not -1\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "there is no command trian; did you mean train?"),
        ("minimise", "there is no command minimise; did you mean minimize?"),
        ("xyzzy", "there is no command xyzzy; `crasp --help` lists them"),
        ("compile dyck1", "`crasp compile --help` gives the usage."),
        ("run dyck1 --wrds x", "--words"),
        ("trace dyck1 () --json --format latex", "are two formats"),
        ("sample dyck1 --json --format flare -o x", "are two formats"),
        ("generate dyck1_generator --max-length -1", "max_length must be"),
        ("generate dyck1_generator -n -1", "count must be"),
    ],
)
def test_bad_usage(refusal, line, message):
    assert message in refusal(line)
