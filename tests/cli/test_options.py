"""Every option of every command has its effect."""

import re
import shlex
from collections.abc import Callable
from contextlib import chdir, nullcontext
from typing import NamedTuple
from unittest import mock

import click
import pytest

import crasp
from crasp.cli.group import app
from crasp.targets.olmo2.layout import Layout

from support import DATA
from support.command import screen
from support.models import compiled

FILES = {
    "p.rasp": "first = indices + 10;\nsecond = indices + 20;\n",
    "words.txt": "(())\n",
    "spaced.txt": "ab \n",
    "patterns.txt": "(aa)*\n",
    "seen.txt": "aab\naba\nbaa\n",
    "pairs.csv": "ab,ab\nb,b\n",
    "noisy.csv": "a,1\na,1\na,0\nb,0\n",
    "even.csv": "".join(f"{'a' * k},{1 - k % 2}\n" for k in range(8)),
    "mine.png": "mine",
    "swept/sweep.json": "mine",
    "mine/notes.txt": "mine",
    "mine.html": "<p>mine</p>",
}


class Case(NamedTuple):
    """`effect` is a regex that is found in what happens with `option`, and not without it.

    What happens is the exit status, what is printed, what the command `then` prints, the names of
    the files, and the text of the pages and of a run's figures.
    """

    line: str
    option: str
    effect: str
    then: str = ""
    setting: Callable = nullcontext


def no_server():
    """The real one goes on until Ctrl-C, and is tested in tests/live."""
    return mock.patch("crasp.live.server.explore_live", lambda x, **y: print("serving", x, y))


def a_faulty_compiler():
    write = Layout.write

    def damaged(layout, network):
        write(layout, network)
        network.layers[2].value[1:].fill(0)

    return mock.patch.object(Layout, "write", damaged)


def each(spellings, line, value, *expected):
    return [Case(line, f"{spelling} {value}", *expected) for spelling in spellings.split()]


def json_lines(words):
    return "".join(rf'\{{"word": "{re.escape(word)}".*\n' for word in words)


QUICK = "--steps 0 --count 1 --test-count 5 --length 1-2"


def cases_of_testing(line):
    """Most are seen in a refusal, which is much quicker than a run."""
    return [
        Case(line, "--length 9-3", r"not \(9, 3\)"),
        Case(line, "--test-length 7-3", r"not \(7, 3\)"),
        Case(line, "--test-count 0", "test_count is from 1"),
        Case(line, "--device nothing", "cannot use the device 'nothing'|device is for"),
        Case(line, "--syntax python", "is for a regex"),
        Case(line, "--alphabet xyz", '"x" at position 1 is not in the alphabet'),
        Case(line, "--name first", "are for RASP programs"),
        *(Case(line, x, "answers") for x in ("--prompts a", "--distinct", "--no-distinct")),
        Case(line, "--json", r'"by_length": \[\{'),
    ]


def training_cases(name):
    """A run's settings are in its folder, which is part of what happens."""
    line = f"{name} majority -o m {QUICK}" + " -j 1" * (name == "sweep")
    settings = {
        "layers": 3, "width": 8, "heads": 1, "seed": 7, "batch": 5, "learning-rate": 0.5,
        "weight-decay": 0.5, "accuracy": 0.5,
    }  # fmt: skip
    return [
        *cases_of_testing(line),
        *(Case(line, f"--{x} {k}", f'"{x.replace("-", "_")}": {k}') for x, k in settings.items()),
        Case(line, "--positions rotary", '"positions": "rotary"'),
        Case(
            line.replace("majority", "tomita2"),
            "--objective next-symbols",
            '"objective": "next-symbols"',
        ),
        Case(line.replace("--steps 0", "--accuracy 1e-9"), "--steps 2", '"steps": 2,'),
        *each("-n --count", line, "77", '"count": 77'),
        *each("-o --output", line, "other", "Wrote other"),
        Case(line.replace("majority", ""), "--regex a*", r'"subject": "a\*"'),
        Case(line, "--init nowhere", "there is no folder nowhere"),
        Case(line, "--guide", "too few different words"),
        Case(
            line.replace("-o m", "-o mine" if name == "train" else "-o swept"), "--force", "Wrote"
        ),
    ]


SEEDED_WORDS = "\n".join(crasp.load("dyck1_generator").generate(20, seed=3, max_length=40))
SEEDED_RECORDS = [record["word"] for record in crasp.sample(crasp.load("majority"), 4, 9, seed=3)]
SEEDED_MODEL = compiled("dyck1", target="llama", max_length=4, dense=True, seed=3)
SEEDED_HEADS = re.escape(SEEDED_MODEL.circuit.format())
LEARN = f"learn {DATA / 'examples.csv'}"
SAMPLE = "sample majority -n 4 --length 9"
BOUNDS = "--alphabet ab --max-length 3"
LLAMA = "compile dyck1 -o m --target llama"
SAVED = shlex.quote(str(DATA / "format-4-recogniser"))
FROM_MODEL = f"learn --model {SAVED} --length 1-3 --test-length 4-4"
GRAFT = f"graft ten_lines --host {shlex.quote(str(DATA / 'host'))}"
CASES = [
    Case("", "--version", rf"^status 0\ncrasp {re.escape(crasp.__version__)}\n"),
    *each("-h --help", "", "", r"^status 0\nUsage: crasp \[OPTIONS\] COMMAND"),
    *(
        case
        for name in app.commands
        for case in each("-h --help", name, "", rf"^status 0\nUsage: crasp {name} ")
    ),
    Case("run dyck1", "--words words.txt", r"accept\t\(\(\)\)\n"),
    *each("--name --output", "run p.rasp ab", "first", r"10 11\tab\n"),
    Case("run reverse 'the cat'", "--split", r"\ncat the\tthe cat\n"),
    Case("run reverse --words spaced.txt", "--spaces strip", r"\nb a\tab\n"),
    Case("run reverse --words spaced.txt", "--spaces keep", r'\n" " b a\tab \n'),
    Case("run dyck1 ()", "--json", r'\[\n\{"word": "\(\)", "accepted": true\}\n\]'),
    Case("trace dyck1 ()", "--format markdown", r"\| C_l \| 1 \| 1 \|"),
    Case("trace dyck1 ()", "--format latex", r"\$C_\{l\}\$ & \$1\$ & \$1\$"),
    Case("trace dyck1 ()", "--format json", r'"C_l": \[1, 1\]'),
    Case("trace dyck1 ()", "--where", r"C_V +dimension \d+, from layer 2 attention"),
    Case("trace dyck1 ()", "--patch C_l=0,0", r"(?s)C_l +0 +0\n.*\nreject\n"),
    *each("--name --output", "trace p.rasp ab", "first", r"first +10 +11\nfiles"),
    Case("trace reverse 'the cat'", "--split", r"reverse +cat +the\n"),
    Case("trace dyck1 ()", "--json", r'"C_l": \[1, 1\]'),
    *each("-o --output", "compile dyck1", "m", r"accept\t\(\)", "run m ()"),
    Case("compile dyck1 -o mine", "--force", r"(?s)accept\t.*mine/notes\.txt", "run mine ()"),
    Case("compile dyck1 -o m", "--onnx", r"m/model\.onnx"),
    Case("compile dyck1 -o m", "--keep", r"\nM +dimension", "trace m () --where"),
    Case("compile dyck1 -o m", "--no-check", r"m/model\.safetensors", setting=a_faulty_compiler),
    Case("compile reverse -o m --max-length 3", "--alphabet xy", r"y x\txy", "run m xy"),
    Case("compile reverse -o m --alphabet ab", "--max-length 3", "at most 3", "run m abab"),
    Case(f"compile p.rasp -o m {BOUNDS}", "--name first", r"10 11\tab\n", "run m ab"),
    Case("compile dyck1 -o m", "--json", r'\{"folder": "m", "num_layers": 4,'),
    Case("compile dyck1 -o m --max-length 4", "--target llama", r"\ntarget +llama\n", "info m"),
    Case(LLAMA, "--max-length 4", "exact to 4 symbols in float32, float16 and bfloat16"),
    Case(f"{LLAMA} --max-length 4", "--dense", r"(?s)target +llama, dense\n.*axes\.npy", "info m"),
    Case(f"{LLAMA} --max-length 4 --dense", "--seed 3", SEEDED_HEADS, "info m --circuit"),
    Case(f"{LLAMA} --max-length 4", "--gguf", r"m/model\.gguf"),
    Case(f"info {SAVED}", "--circuit", r"\nlogits +from m\d"),
    Case(f"info {SAVED} --circuit", "--json", r'0\n\{"nodes": \[\{"name": "input"'),
    Case(f"info {SAVED}", "--dot", r'(?s)0\ndigraph circuit.*"m\d" -> "logits"'),
    Case("info dyck1", "--dimensions", r"dimension \d+ +C_l - C_r\n"),
    *each("--name --output", "info p.rasp", "first", r"output +first\n"),
    Case("info dyck1", "--split", r"^status 2\n.*--split are for RASP programs"),
    Case("info dyck1", "--json", r'"definitions": 7, "depth": 2'),
    *each("-n --count", "generate anbncn_generator --prefix ab", "3", r"0\n(abc\n){3}files"),
    Case("generate dyck1_generator -n 20 --max-length 40", "--seed 3", re.escape(SEEDED_WORDS)),
    Case("generate dyck1_generator --seed 0", "--max-length 2", r"0\n((\(\))?\n){10}files"),
    Case("generate anbncn_generator --seed 0", "--prefix aab", r"0\n(aabbcc\n){10}files"),
    Case("generate anbncn_generator --seed 0", "--prompt aab", r"0\nbcc\nfiles"),
    Case("generate anbncn_generator --prefix ab -n 2", "--json", r'\["abc", "abc"\]'),
    *each("-o --output", "explore dyck1 ()", "page.html", r"(?s)page\.html.*<title>dyck1"),
    Case("explore p.rasp ab -o page.html", "--name first", r"(?s)^(?!.*\b21\b)status 0.*first"),
    Case("explore reverse 'the cat' -o page.html", "--split", r'\["cat","the"\]'),
    Case("explore dyck1 () -o page.html", "--target llama", "Llama with"),
    Case("explore reverse ab -o page.html", "--max-length 7", "exact to 7 symbols"),
    Case("explore reverse ab -o page.html", "--alphabet abz", "2 is z"),
    Case("explore", "--live", "serving dyck1", setting=no_server),
    Case("explore --live", "--port 1234", "'port': 1234", setting=no_server),
    Case("explore --live", "--no-browser", "'browser': False", setting=no_server),
    Case("explore dyck1 () -o mine.html", "--force", "<title>dyck1"),
    Case("list", "--rasp", r"\nreverse +The tokens backwards\.\n"),
    Case("list", "--json", r'\{"name": "majority", "description": "More a than b\."'),
    Case("show majority", "--format latex", r"^status 0\n\\begin\{align\*\}"),
    Case("show majority", "--json", r'\{"source": "// More a than b\.\\n.*"depth": 1\}'),
    Case("prove astar_bstar", "--regex a*b*", r"^status 0\nproved"),
    Case("prove astar_bstar --superset --regex b+a", "--syntax textbook", r"^status 0\nproved"),
    Case("prove astar_bstar --superset --regex b+a", "--syntax python", r"^status 1\nrefuted"),
    Case("prove astar_bstar astar_bstar_astar", "--subset", r"^status 0\nproved"),
    Case("prove astar_bstar_astar astar_bstar", "--superset", r"^status 0\nproved"),
    Case("prove hello", "--empty", r"(?s)^status 1\nrefuted.*word +hello\n"),
    Case("prove dyck1", "--universal", r"(?s)^status 1\nrefuted.*word +\(\n"),
    Case("prove dyck1", "--always M", r"(?s)^status 1\nrefuted.*word +\)\n"),
    Case("prove majority --empty", "--alphabet b", r'(?s)^status 0\nproved.*over +"b"\n'),
    Case("prove hello --empty", "--timeout 1e-9", r"(?s)^status 3\nunknown.*the time ran out"),
    Case("prove hello --empty", "--memory 199", "the memory cap must be at least 200 MB, not 199"),
    Case("prove majority --empty", "--engine arithmetic", r"engine +arithmetic"),
    Case("prove majority --empty", "--engine spacer", r"engine +spacer"),
    Case("prove astar_bstar --regex a*b*", "--invariant", r"After every word:\n.*C_[bV]\(i\)"),
    Case("prove majority --empty", "--json", r'"status": "refuted".*"counterexample": \["a"\]'),
    Case("regex", "--patterns patterns.txt", r"^status 0\nnot definable\t\(aa\)\*\n"),
    Case("regex (ab+ba)* --no-minimize", "--syntax textbook", r"(?s)^status 0\n.*Y\(i\)"),
    Case("regex (ab+ba)* --no-minimize", "--syntax python", r"^status 1\nnot definable"),
    Case("regex a* --no-minimize", "--alphabet ab", 'alphabet "a" "b"\n'),
    Case(
        "regex (a|b)*b --no-minimize",
        "--end-marker",
        r"(?s)^status 1\nnot definable.*at the end marker",
    ),
    Case("regex (aa)*", "--extensions", r"Y\(i\) := i % 2 = 0"),
    Case("regex (aa)* --extensions", "--no-extensions", r"^status 1\nnot definable"),
    Case("regex (a{13})*b* --extensions --no-minimize", "--max-period 13", "i % 13 = 0"),
    Case(
        "regex (ab|bba)* --extensions --no-minimize",
        "--max-window 1",
        "bounds: period 12 and window 1",
    ),
    Case("regex ab --no-minimize", "--generator", r"Next_EOS\(i\) := "),
    Case("regex (aa)*", "--json", r'\{"pattern": "\(aa\)\*", "definable": false'),
    *each("-n --count", "sample majority --length 9", "3", r"0\n(\{.*\n){3}files"),
    Case("sample majority -n 4", "--length 77", r'(.*"length": 77,.*\n){4}'),
    Case(SAMPLE, "--seed 3", json_lines(SEEDED_RECORDS)),
    Case(SAMPLE, "--positive 1", r'(.*"label": true.*\n){4}'),
    Case(f"{SAMPLE} --positive 0", "--near-miss 1", r'(.*"near_miss"\}\n){4}'),
    Case(SAMPLE, "--prefixes", r'(.*"prefix_labels": \[(\w+, ){8}\w+\]\}\n){4}'),
    Case(f"{SAMPLE} --positive 1", "--alphabet a", json_lines(["a" * 9] * 4)),
    Case(SAMPLE, "--json", r"0\n\[\n(\{.*\},\n){3}\{.*\}\n\]\n"),
    Case(SAMPLE, "--format json", r"0\n\[\n(\{.*\},\n){3}\{.*\}\n\]\n"),
    Case(SAMPLE, "--next-symbols", r'"next_symbols": \[\["a", "b"\]'),
    Case("sample tomita2 -n 1", "--states", r'"states": \[0'),
    Case("sample parity_cot -n 1 --length 0", "--answers", '"prompt": "", "answer": "E SEP E"'),
    Case(
        "sample majority -n 9 --length 3 --positive 1",
        "--exclude seen.txt",
        json_lines(["aaa"] * 9),
    ),
    *each("-o --output", SAMPLE, "new.jsonl", "Wrote new.jsonl: 4 words"),
    Case(f"{SAMPLE} -o words.txt", "--force", "Wrote words.txt"),
    Case("sample -n 1 --length 2 --positive 1", "--regex ab", json_lines(["ab"])),
    Case("sample -n 1 --regex a+b --length 1", "--syntax textbook --positive 1", '"label": true'),
    Case("sample p.rasp -n 1 --length 1 --alphabet a", "--name first", r'"output": \[10\]'),
    Case("sample multiplication_cot -n 1 --length 2", "--prompts ab", '"prompt": "ab"'),
    Case("sample parity_cot --answers --length 3", "--distinct", "cannot have them all different"),
    Case("sample unique_copy --answers -n 0 --length 2", "--no-distinct", "…, and then SEP"),
    *(case for name in ("train", "sweep") for case in training_cases(name)),
    *cases_of_testing(f"evaluate {SAVED}"),
    Case(f"evaluate {SAVED} --json", "--regex a*", r'"subject": "a\*"'),
    Case(f"evaluate {SAVED}", "--objective states", "automaton|cannot give the states"),
    Case(f"evaluate {SAVED} --json", "--seed -1", "seed must be"),
    Case(f"evaluate {SAVED}", "--plot new.png", "files .*new.png"),
    Case(f"evaluate {SAVED} --plot mine.png", "--force", "^status 0"),
    Case(f"sweep -o m {QUICK}", "--suite huang --heads 5", "tomita-1: with 5 heads"),
    *each("-o --output", LEARN, "p.crasp", "Wrote p.crasp"),
    Case(f"{LEARN} -o words.txt", "--force", "Wrote words.txt"),
    Case(LEARN, "--json", r'\{"learned": true, "language": "C-RASP"'),
    Case(LEARN, "--alphabet abc", 'alphabet "a" "b" "c"'),
    Case(LEARN, "--timeout 1e-9", "^status 1"),
    Case(LEARN, "--seed -1", "seed must be"),
    Case(LEARN, "--generator", "is learned from next symbols"),
    Case("learn pairs.csv", "--rasp", r"output = tokens;"),
    Case("learn noisy.csv", "--noise 0.3", "1 label may be wrong"),
    Case("learn even.csv", "--no-extensions", r"(?s)^(?!.*i % 2)"),
    Case("learn even.csv --no-extensions", "--extensions", "i % 2"),
    Case("learn --length 1-3", f"--model {SAVED}", r"1-3 \(learned\)"),
    Case(FROM_MODEL, "--length 1-2", r"1-2 \(learned\)"),
    Case(FROM_MODEL, "--test-length 2-2", r"\n// 2-2 +500"),
    Case(FROM_MODEL, "--against hello", "is not hello"),
    Case(FROM_MODEL, "--regex ∅", "is not ∅"),
    Case(f"{FROM_MODEL} --regex (a+b)", "--syntax textbook", "^status 1"),
    Case("minimize astar_bstar", "--by depth", "no plain C-RASP program is shallower"),
    Case("minimize astar_bstar", "--timeout 1e-9", "Size 11 and depth 2"),
    Case("minimize astar_bstar", "--seed -1", "seed must be"),
    Case("minimize astar_bstar", "--json", '"size": 9, "original_size": 11'),
    Case("minimize anbn", "--quick", r"(?s)^(?!.*Size 15)"),
    *each("-o --output", "minimize majority", "p.crasp", "Wrote p.crasp"),
    Case("minimize majority -o words.txt", "--force", "Wrote words.txt"),
    *each("-o --output", f"{GRAFT} --max-length 4", "m", r"m/graft\.json"),
    Case(f"{GRAFT} -o m", "--max-length 4", "exact to 4 tokens"),
    Case(f"{GRAFT} -o m --max-length 4", "--host mine", "cannot read the host mine"),
    Case(f"{GRAFT} -o mine --max-length 4", "--force", r"mine/graft\.json.*mine/notes\.txt"),
    Case(f"{GRAFT} -o m --max-length 4", "--json", r'\{"folder": "m", "host": "host"'),
    Case("regex a*b*", "--no-minimize", "a violation"),
    *each("-j --jobs", f"sweep majority -o m {QUICK} -j 1", "0", "jobs must be at least 1"),
]


OMITTED = {}  # what happens without the option, which many cases share


@pytest.fixture(autouse=True)
def no_plots_of_runs(monkeypatch):
    """Drawing them would take most of each run's time, and no case looks at one."""
    for kind in crasp.Training, crasp.Sweep:
        monkeypatch.setattr(kind, "plot", lambda _: mock.Mock())


def what_happens(line, then, folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    with chdir(folder):
        status, printed = screen(*shlex.split(line))
        printed += screen(*shlex.split(then))[1] if then else ""
    names = " ".join(path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")))
    pages = "".join(page.read_text(encoding="utf-8") for page in folder.glob("*.html"))
    pages += "".join(file.read_text(encoding="utf-8") for file in folder.rglob("training.json"))
    return f"status {status}\n{printed}files {names}\n{pages}"


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.line} {case.option}".strip())
def test_an_option_has_its_effect(case, tmp_path):
    with case.setting():
        given = what_happens(f"{case.line} {case.option}", case.then, tmp_path / "given")
        if (key := (case.line, case.then, case.setting)) not in OMITTED:
            OMITTED[key] = what_happens(case.line, case.then, tmp_path / "omitted")
        omitted = OMITTED[key]
    assert re.search(case.effect, given), given[:2000]
    assert not re.search(case.effect, omitted), omitted[:2000]


def test_every_option_has_a_case():
    root = click.Context(app, **app.context_settings)
    known = {
        (name, spelling)
        for name, command in {"": app, **app.commands}.items()
        for option in command.get_params(click.Context(command, root))
        if isinstance(option, click.Option)
        for spelling in option.opts + option.secondary_opts
    }
    assert {(case.line.partition(" ")[0], case.option.split()[0]) for case in CASES} == known
