"""Compare this checkout with another checkout of crasp: the same weights, and how fast.

    python benchmarks/against.py PATH_TO_A_CHECKOUT

Each checkout has a process of its own, and the two take turns on one core. The ratio is the median
over those turns, and is below 1 if this checkout is faster.
"""

import argparse
import hashlib
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from timing import row, shown, table
from workloads import LARGE_PROGRAMS, PROGRAMS

ALPHABETS = {"addition": "0123456789+", "dyck2": "()[]", "flip_flop": "01x"}
COMMANDS = [
    "run dyck1 ()",
    "run sort hello",
    "run dyck1 --words words.txt",
    "prove astar_bstar --regex a*b*",
    "regex (ab)*",
    "sample dyck1",
    "compile dyck1 -o model",
    "run model ()",
    "explore dyck1 (()) -o page.html --force",
    "explore sort hello -o page.html --force",
]


def weights():
    import crasp

    def digest(program, **options):
        with tempfile.TemporaryDirectory() as folder:
            crasp.compile(program, **options).save(folder)
            return hashlib.sha256(Path(folder, "model.safetensors").read_bytes()).hexdigest()

    found = {}
    for keep in (False, True):
        for name in crasp.library.names():
            found[name, keep] = digest(crasp.load(name), keep=keep)
        for name, make in crasp.rasp.library.PROGRAMS.items():
            for length in (8, 64, 1024):
                options = {"alphabet": ALPHABETS.get(name, "abcde"), "max_length": length}
                found[name, keep, length] = digest(make(), keep=keep, **options)
    return found


@cache
def work():
    """The kinds of work that the other benchmarks time, some at a smaller size."""
    import crasp
    from crasp.rasp import library

    generator, jobs = random.Random(0), {}
    for name, (text, make, _) in PROGRAMS.items():
        program, gap = crasp.parse(text), " " * (name == "whole words")
        word = gap.join(make(generator, 2_000_000))
        words = [gap.join(make(generator, 50)) for _ in range(1000)] * 100
        jobs[f"{name}: one word of 2,000,000"] = partial(program.accepts, word)
        jobs[f"{name}: its trace"] = partial(program.trace, word)
        jobs[f"{name}: 100,000 words of 50"] = partial(program.accepts_all, words)
        jobs[f"{name}: 1,000 calls"] = lambda p=program, w=words: list(map(p.accepts, w[:1000]))
    for name in ("dyck1", "anbncn", "contains_ab", "aa_star", "dyck1_generator"):
        model = crasp.compile(program := crasp.load(name))
        word = "".join(generator.choices(model.alphabet, k=32_767))
        jobs[f"{name}: compile"] = partial(crasp.compile, program)
        jobs[f"{name}: its model on 32,768 tokens"] = partial(model.run, word)
    for name, text in LARGE_PROGRAMS.items():
        if not name.startswith("10,000"):
            jobs[f"{name}: compile"] = lambda text=text: crasp.compile(crasp.parse(text))
    for name in ("reverse", "histogram", "sort", "most_frequent"):
        sequence, word = library.PROGRAMS[name](), "".join(generator.choices("abcde", k=200_000))
        for size, calls in ((10, 1000), (100, 100), (200_000, 1)):
            words = [word[:size]] * calls
            jobs[f"{name}: {calls:,} × {size:,} tokens"] = lambda s=sequence, w=words: [*map(s, w)]
        build = partial(crasp.compile, sequence, alphabet="abcde", max_length=1024)
        jobs[f"{name}: compile for 1,024"] = build
        jobs[f"{name}: its model on 1,024"] = partial(build().run, word[:1024])
    dyck, nested = crasp.load("dyck1"), "(a" * 50 + "b)*" * 50
    return jobs | {
        "prove by search": partial(crasp.equivalent, crasp.library.bounded_dyck(50), dyck),
        "prove `hello`": partial(crasp.equivalent, crasp.load("hello"), "hello"),
        "prove with Z3": partial(crasp.empty, crasp.parse("Y := #Q_a = 1000000")),
        "decide Dyck to depth 50": partial(crasp.definable, nested),
        "write its program": partial(crasp.from_regex, nested),
        "write 40 alternating blocks": partial(crasp.from_regex, "a+b+" * 20, syntax="python"),
        "sample aⁿbⁿcⁿ": partial(crasp.sample, crasp.load("anbncn"), 1000, (0, 100)),
        "explore 400 tokens": partial(crasp.explore, dyck, ["()" * 200]),
        "explore `sort`": partial(crasp.explore, library.sort(), ["hello" * 20]),
    }


def names():
    return list(work())


def seconds(name):
    job = work().get(name) or partial(
        subprocess.run,
        [sys.executable, "-m", "crasp", *name.split()],
        capture_output=True,
        check=True,
    )
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def enter(checkout, folder):
    sys.path.insert(0, source := str(checkout / "src"))
    os.environ["PYTHONPATH"] = source
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if hasattr(os, "sched_setaffinity"):  # Two cores of a shared machine can differ twofold.
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    os.chdir(tempfile.mkdtemp(dir=folder))
    Path("words.txt").write_text(("(()" * 16 + "))\n") * 1_000_000)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=lambda path: Path(path).resolve())
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--only", default="", help="Time only the work that has this in its name.")
    arguments = parser.parse_args()
    pool = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"), enter)
    with (
        tempfile.TemporaryDirectory() as folder,
        pool((arguments.checkout, folder)) as theirs,
        pool((Path(__file__).resolve().parent.parent, folder)) as ours,
    ):
        old, new = (side.submit(weights).result() for side in (theirs, ours))
        print(f"{sum(old[key] == new.get(key) for key in old)} of {len(old)} models are the same.")
        table("work", "the other checkout", "this one", "ratio")
        for name in [*ours.submit(names).result(), *COMMANDS]:
            if arguments.only in name:
                times = [
                    [side.submit(seconds, name).result() for side in (theirs, ours)]
                    for _ in range(arguments.repeats)
                ]
                ratio = statistics.median(after / before for before, after in times)
                row(name, *map(shown, map(min, zip(*times, strict=True))), f"{ratio:.2f}")


if __name__ == "__main__":
    main()
