"""Time each feature at a usual size and at ten times that, in Python and through the command.

    python benchmarks/scaling.py [--only TEXT]

A feature whose time grows by much more than 10 grows faster than its input. Setting up is not
timed. A Python time is the better of two calls, and a command's is that of the whole process.
"""

import argparse
import contextlib
import pickle
import random
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

from timing import CRASP, best, row, shown, table
from workloads import deep, large_generator

import crasp
from crasp import rasp

LLAMA = {"target": "llama", "max_length": 64}
MATCHING = "Y := #[j < i, c_j = c_i] true > #[j < i, c_{j-1} = c_i] true"
FEATURES = {}


def feature(name, size):
    """The function takes a size, and gives the work in Python and a command's arguments."""
    return lambda function: FEATURES.setdefault(name, (size, function))


def file(text, suffix=".crasp"):
    path = Path(f"{abs(hash(text))}{suffix}")
    path.write_text(text, encoding="utf-8")
    return str(path)


def word(size, symbols="()", gap="", seed=0):
    return gap.join(random.Random(seed).choices(symbols, k=size))


def words(count, symbols="()", gap=""):
    return [word(20, symbols, gap, seed) for seed in range(1000)] * (count // 1000)


def lines(texts):
    return ["--words", file("".join(f"{text}\n" for text in texts), ".txt")]


def flags(options):
    return [x for key, value in options.items() for x in (f"--{key}".replace("_", "-"), str(value))]


@cache
def model(name, **options):
    made = crasp.compile(crasp.load_any(name), **options)
    made.save(folder := tempfile.mkdtemp(dir="."))
    return made, folder


def rasp_chain(size):
    steps = (f"x{k + 1} = (x{k} + selector_width(select(x{k}, x{k}, <))) % 5;" for k in range(size))
    return "\n".join(["x0 = indices % 5;", *steps])


@feature("parse and `show`, lines", 500)
def _(size):
    return lambda: str(crasp.parse(deep(size))), ["show", file(deep(size))]


@feature("LaTeX in and out, lines", 200)
def _(size):
    text = crasp.parse(deep(size)).to_latex()
    return lambda: crasp.parse(text).to_latex(), ["show", file(text, ".tex"), "--format", "latex"]


@feature("a family, symbols", 300)
def _(size):
    text = f"alphabet 1 ... {size}\nC_σ := #Q_σ for σ in Σ\nY := all(C_σ <= C_1 for σ in Σ)"
    return lambda: crasp.parse(text).accepts("1 2"), ["run", file(text), "1 2"]


@feature("`Builder` and a pickle, definitions", 500)
def _(size):
    return lambda: pickle.dumps(crasp.library.alternating_blocks(size)), None


@feature("a stream, calls", 20_000)
def _(size):
    stream, text = crasp.load("dyck1").stream(), word(size)
    return lambda: [stream.feed(symbol).accepted for symbol in text], None


for style in ("table", "latex", "json"):

    @feature(f"`trace` as {style}, tokens", 10_000)
    def _(size, style=style):
        program, text = crasp.load("dyck1"), word(size)
        return lambda: program.trace(text).format(style), [
            "trace",
            "dyck1",
            text,
            "--format",
            style,
        ]


@feature("a patched trace, tokens", 5000)
def _(size):
    program, text, values = crasp.load("dyck1"), word(size), [1] * size
    patch = f"C_l={','.join(map(str, values))}"
    return partial(program.trace, text, {"C_l": values}), ["trace", "dyck1", text, "--patch", patch]


@feature("`run` with labels, words", 10_000)
def _(size):
    program = crasp.load("parity_cot")
    given = words(size, program.alphabet, " ")
    return partial(program.answers, given), ["run", "parity_cot", *lines(given)]


@feature("`run` with matches, words", 10_000)
def _(size):
    program, given = crasp.parse(MATCHING), words(size, "abcdefgh", " ")
    return partial(program.accepts_all, given), ["run", file(MATCHING), *lines(given)]


@feature("`run` with matches, tokens", 100_000)
def _(size):
    program, text = crasp.parse(MATCHING), word(size, list(map(str, range(size))), " ")
    return partial(program.accepts, text), ["run", file(MATCHING), *lines([text])]


@feature("`run_all` in C-RASP, words", 10_000)
def _(size):
    return partial(crasp.load("dyck1").run_all, words(size)), None


@feature("`generate`, words", 1000)
def _(size):
    program = crasp.load("anbncn_generator")
    return partial(program.generate, size, seed=0), ["generate", "anbncn_generator", "-n", size]


@feature("`generate`, symbols of the generator", 5000)
def _(size):
    text = large_generator(size)
    return lambda: crasp.parse(text).generate(100), ["generate", file(text), "-n", 100]


for name, target in (
    ("the program", None),
    ("OLMo 2", {}),
    ("Llama", LLAMA | {"max_length": 2100}),
):

    @feature(f"`complete` by {name}, tokens", 100)
    def _(size, target=target):
        made = model("parity_cot", **target) if target is not None else None
        subject, source = made or (crasp.load("parity_cot"), "parity_cot")
        prompt = word(size, "1", " ")
        command = ["generate", source, "--prompt", prompt, "--max-length", size + 9]
        return partial(subject.complete, prompt, size + 9), command


for name, target in (("OLMo 2", {}), ("Llama", LLAMA)):
    bounds = {**target, "alphabet": "abcde", "max_length": 32}

    @feature(f"`compile` to {name}, definitions", 30)
    def _(size, target=target):
        work = partial(crasp.compile, crasp.parse(deep(size)), **target)
        return work, ["compile", file(deep(size)), "-o", "model", *flags(target)]

    @feature(f"`compile` a generator to {name}, symbols", 2000)
    def _(size, target=target):
        work = partial(crasp.compile, crasp.parse(text := large_generator(size)), **target)
        return work, ["compile", file(text), "-o", "model", *flags(target)]

    @feature(f"`compile` RASP to {name}, statements", 3)
    def _(size, bounds=bounds):
        bounds = bounds | {"max_length": 8}
        work = partial(crasp.compile, rasp.parse(text := rasp_chain(size)).output(), **bounds)
        return work, ["compile", file(text, ".rasp"), "-o", "model", *flags(bounds)]

    @feature(f"open and `info` of {name}, definitions", 30)
    def _(size, target=target):
        folder = model(file(deep(size)), **target)[1]
        return lambda: crasp.load_model(folder).network_facts(), ["info", folder]

    @feature(f"ONNX of {name}, definitions", 30)
    def _(size, target=target):
        return model(file(deep(size)), **target)[0].to_onnx, None

    @feature(f"`run` {name}, words", 10_000)
    def _(size, target=target):
        made, folder = model("dyck1", **target)
        return partial(made.accepts_all, words(size)), ["run", folder, *lines(words(size))]

    @feature(f"`run` {name} of RASP, words", 2000)
    def _(size, bounds=bounds):
        (made, folder), given = model("sort", **bounds), words(size, "abcde")
        return partial(made.run_all, given), ["run", folder, *lines(given)]

    @feature(f"`generate` by {name}, words", 100)
    def _(size, target=target):
        made, folder = model("anbncn_generator", **target)
        return partial(made.generate, size, seed=0), ["generate", folder, "-n", size]

    @feature(f"`trace` of {name}, tokens", 400)
    def _(size, target=target):
        made, folder = model("dyck1", **(target and target | {"max_length": 4000}))
        return partial(made.trace, word(size)), ["trace", folder, word(size)]


@feature("`compile` to Llama, `max_length`", 400)
def _(size):
    options = LLAMA | {"max_length": size}
    work = partial(crasp.compile, crasp.load("anbncn"), **options)
    return work, ["compile", "anbncn", "-o", "model", *flags(options)]


@feature("`compile` to a dense Llama, definitions", 10)
def _(size):
    program = crasp.parse(deep(size))
    command = ["compile", file(deep(size)), "-o", "model", *flags(LLAMA), "--dense"]
    return partial(crasp.compile, program, dense=True, **LLAMA), command


@feature("`compile` to GGUF, definitions", 10)
def _(size):
    program, options = crasp.parse(deep(size)), LLAMA | {"max_length": 8}
    command = ["compile", file(deep(size)), "-o", "model", *flags(options), "--gguf"]
    return lambda: crasp.compile(program, **options).to_gguf(), command


@feature("`compile` RASP to OLMo 2, `max_length`", 200)
def _(size):
    options = {"alphabet": "abcde", "max_length": size}
    work = partial(crasp.compile, rasp.library.sort(), **options)
    return work, ["compile", "sort", "-o", "model", *flags(options)]


@feature("`compile` matches to OLMo 2, symbols", 15)
def _(size):
    text = f"alphabet 1 ... {size}\n{MATCHING}"
    return partial(crasp.compile, crasp.parse(text)), ["compile", file(text), "-o", "model"]


@feature("read and run a `.rasp` file, statements", 300)
def _(size):
    text = rasp_chain(size)
    return lambda: rasp.parse(text).output()("hello"), ["run", file(text, ".rasp"), "hello"]


@feature("RASP's `trace`, tokens", 10_000)
def _(size):
    text = word(size, "abcde")
    return lambda: str(rasp.library.sort().trace(text)), ["trace", "sort", text]


@feature("RASP's `run_all` on 1,000 words, tokens of each", 100)
def _(size):
    given = [word(size, "abcde", seed=seed) for seed in range(1000)]
    return partial(rasp.library.sort().run_all, given), ["run", "sort", *lines(given)]


@feature("`from_crasp` and its run, definitions", 300)
def _(size):
    program = crasp.parse(deep(size))
    return lambda: rasp.from_crasp(program)("abba"), None


@feature("`prove`, depth of a bounded Dyck", 100)
def _(size):
    first, second = crasp.library.bounded_dyck(size), crasp.load("dyck1")
    return partial(crasp.included, first, second), ["prove", file(str(first)), "dyck1", "--subset"]


@feature("`regex`, states", 100)
def _(size):
    pattern = "(a" * size + "b)*" * size
    return partial(crasp.from_regex, pattern), ["regex", pattern]


@feature("`regex`, loops in a chain", 20)
def _(size):
    pattern = f"(a+b+){{{size // 2}}}"
    work = partial(crasp.from_regex, pattern, syntax="python")
    return work, ["regex", pattern, "--syntax", "python"]


@feature("`regex --patterns`, patterns", 200)
def _(size):
    path = file("".join(f"({word(6, 'ab', seed=k)}|b)*a\n" for k in range(size)), ".txt")
    return partial(crasp.definable_all, path), ["regex", "--patterns", path]


for name in ("dyck1", "parity_cot"):

    @feature(f"`sample {name}`, words", 10_000)
    def _(size, name=name):
        return partial(crasp.sample, crasp.load(name), size), ["sample", name, "-n", size]

    @feature(f"`sample {name}`, length", 400)
    def _(size, name=name):
        work = partial(crasp.sample, crasp.load(name), 1000, (0, size))
        return work, ["sample", name, "--length", f"0-{size}"]


def explored(source, text):
    work = partial(crasp.explore, crasp.load_any(source), [text])
    return work, ["explore", source, text, "-o", "page.html", "--force"]


feature("`explore`, tokens", 2000)(lambda size: explored("dyck1", word(size)))
feature("`explore`, definitions", 30)(lambda size: explored(file(deep(size)), "abba"))
feature("`explore` RASP, tokens", 200)(lambda size: explored("sort", word(size, "abcde")))
feature("`explore` matches, tokens", 200)(
    lambda size: explored(file(f"alphabet a b c\n{MATCHING}"), word(size, "abc", " "))
)


def timed(make, size):
    work, arguments = make(size)
    command = [CRASP, *map(str, arguments or ())]
    run = partial(subprocess.run, command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    seconds, done = best(run, 1) if arguments else (None, None)
    assert done is None or done.returncode == 0, done.stderr
    return best(work, 2)[0], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="Time only what has this in its name.")
    only = parser.parse_args().only
    table("feature, and what grows", "size", "Python", "at 10×", "growth", "command", "at 10×")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, (size, make) in FEATURES.items():
            if only in name:
                (small, large), commands = zip(
                    timed(make, size), timed(make, 10 * size), strict=True
                )
                whole = (shown(seconds) if seconds else "" for seconds in commands)
                row(name, f"{size:,}", shown(small), shown(large), f"{large / small:.0f}×", *whole)


if __name__ == "__main__":
    main()
