"""Time batches, decoding, the prompt, sampling and proofs beside another checkout of crasp.

    python benchmarks/speedups.py PATH_TO_A_CHECKOUT [--only TEXT]

Each job has a new process for each checkout, and takes the best of up to three runs. A command's
time is that of the whole process. Where the checkout has no `run_all`, it is called for each word.
"""

import argparse
import contextlib
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from timing import best, row, shown, table
from workloads import PROGRAMS, deep, large_generator

HERE = Path(__file__).resolve().parent.parent
PATIENCE = 60  # seconds for a command
ALPHABETS = {"sort": "abcde", "histogram": "abcde", "dyck2": "()[]", "addition": "0123456789+"}
DYCK = 'Early := ")" and (#[j < i] "(") <= (#[j < i] ")")\nY := #Early = 0 and 2 * #"(" = #true'
CLAIMS = {
    "by arithmetic": ["empty", "Y := #Q_a = 2 * #Q_b and #Q_a = 2 * #Q_c + 1"],
    "with a long counterexample": ["empty", "Y := #Q_a = 100000"],
    "by induction": ["included", "anbn", "Y := #Q_a = #Q_b"],
    "by Spacer": ["equivalent", "dyck1", f'alphabet "(" ")"\n{DYCK}'],
}


def words(count, symbols, lengths=(10,), gap=""):
    generator = random.Random(0)
    return [gap.join(generator.choices(symbols, k=generator.choice(lengths))) for _ in range(count)]


def least(work):
    seconds = best(work, 1)[0]
    return seconds if seconds > 3 else min(seconds, best(work, 2)[0])


def batch(name, count, lengths, compiled):
    import crasp

    subject = crasp.rasp.library.PROGRAMS[name]()
    if compiled:
        subject = crasp.compile(subject, alphabet=ALPHABETS[name], max_length=max(lengths))
    each = partial(map, subject.run if compiled else subject)
    run, given = getattr(subject, "run_all", each), words(count, ALPHABETS[name], lengths)
    return least(lambda: list(run(given)))


def decode(name, count):
    from crasp.rasp import aggregate, indices, key, library, query, selector_width, tokens

    so_far, same = library.so_far, key(library.shift(1, -1)) == query(tokens)
    sequence = {
        "a running sum": so_far.value(tokens) * 7,
        "an induction head": (same & so_far).last(tokens),
        "a rank": selector_width(so_far & (key(tokens) < query(tokens))) * 31,
        "a mean of the other tokens": round(
            aggregate(so_far & (key(tokens) != query(tokens)), tokens) * 1000
        ),
    }[name]
    return least(partial(((sequence + indices * 3) % 101).decode, [5], count))


def proof(name):
    import crasp

    function, *sides = CLAIMS[name]
    sides = [crasp.parse(side) if ":=" in side else crasp.load(side) for side in sides]
    crasp.empty(crasp.parse("Y := #Q_a = 30000"))
    return best(partial(getattr(crasp, function), *sides))[0]


def generated_proofs():
    """The median of those that take Z3."""
    import crasp

    sys.path.append(str(HERE / "tests"))
    from support.pairs import pair

    crasp.empty(crasp.parse("Y := #Q_a = 30000"))
    times = []
    for case in map(pair, range(100_000, 100_200)):
        sides = crasp.parse(case.first.text), crasp.parse(case.second.text)
        seconds, verdict = best(partial(crasp.equivalent, *sides, timeout=3), 1)
        times += [seconds] * (verdict.engine in ("arithmetic", "induction", "spacer"))
    return statistics.median(times)


def command(*arguments, stdin="", files=None):
    """None if it takes too long. An error counts as the answer, and is shown."""
    for name, make in {"input": lambda: stdin, **(files or {})}.items():
        Path(name).write_text(make(), encoding="utf-8")
    times = []
    while len(times) < 3 and min(times, default=0) < 3:
        with open("input") as source, open("output", "w") as output:
            start = time.perf_counter()
            try:
                done = subprocess.run(
                    [sys.executable, "-m", "crasp", *map(str, arguments)],
                    stdin=source,
                    stdout=output,
                    stderr=subprocess.DEVNULL,
                    timeout=PATIENCE,
                )
            except subprocess.TimeoutExpired:
                return f"over {PATIENCE} s"
        times.append(time.perf_counter() - start)
    return f"refused in {shown(min(times))}" if done.returncode == 2 else min(times)


def lines(count, *arguments):
    return "".join(f"{word}\n" for word in words(20_000, *arguments)) * (count // 20_000)


def on_words(program, count, *arguments, text=None):
    files = {"words": partial(lines, count, *arguments), "program.cr": partial(str, text)}
    return partial(command, "run", program, "--words", "words", files=files)


def on_program(make, *arguments):
    return partial(command, arguments[0], "p.crasp", *arguments[1:], files={"p.crasp": make})


def majority(size):
    """A generator: any symbols, a separator, and then one of the most frequent."""
    symbols = [f"s{k}" for k in range(size)]
    text = [f"alphabet {' '.join(symbols)} sep", "Before := #Q_sep = 0"]
    for symbol in symbols:
        most = " and ".join(f"#Q_{symbol} >= #Q_{x}" for x in symbols if x != symbol)
        text.append(f"Next_{symbol} := Before or Q_sep and {most}")
    return "\n".join([*text, "Next_sep := Before", "Next_EOS := not Before and not Q_sep"])


def jobs():
    for name, symbols in ALPHABETS.items():
        yield f"`{name}`, 100,000 words of 10", partial(batch, name, 100_000, [10], False)
        yield "the same by the command", on_words(name, 100_000, symbols)
        yield "its model, 10,000 words", partial(batch, name, 10_000, [10], True)
    yield "`sort`, 100,000 words of 1 to 20", partial(batch, "sort", 100_000, range(1, 21), False)
    for name in ("a running sum", "an induction head", "a rank", "a mean of the other tokens"):
        yield f"`decode` {name}, 3,000 tokens", partial(decode, name, 3000)
        yield "the same, 100,000 tokens (alone)", partial(decode, name, 100_000)
    yield "`repl`, 200 lines of C-RASP", partial(command, "repl", stdin=deep(200))
    chain = "".join(f"x{k + 1} = aggregate(select(x{k}, x{k}, <), x{k}) + 1;\n" for k in range(199))
    yield "`repl`, 200 lines of RASP", partial(command, "repl", stdin=f"x0 = indices;\n{chain}")
    options = "-n", 2, "--length", "40-50", "--positive", 1
    yield "`sample` a majority of 10", on_program(partial(majority, 10), "sample", *options)
    window = partial(str, "alphabet a b\nY := #[i - 24 <= j <= i] Q_a > 3")
    yield "`sample` a window of 25", on_program(window, "sample", "-n", 100)
    options = "-n", 10_000, "--length", "0-500"
    yield (
        "`sample shuffle_dyck`, 10,000 to 500",
        partial(command, "sample", "shuffle_dyck", *options),
    )
    for span in ("0-5000", "900"):
        options = "--positive", 1, "--length", span
        yield f"`sample anbncn`, accepted at {span}", partial(command, "sample", "anbncn", *options)
    large = partial(large_generator, 50_000)
    yield "`compile` a generator of 50,000 symbols", on_program(large, "compile", "-o", "model")
    yield "`generate` 100 words from it", on_program(large, "generate", "-n", 100)
    yield "`run dyck1`, 1,000,000 words of 50", on_words("dyck1", 10**6, "()", [50])
    yield "the same with spaces", on_words("dyck1", 10**6, "()", [50], " ")
    yield "`run anbncn`, 1,000,000 of 1 to 30", on_words("anbncn", 10**6, "abc", range(1, 31))
    for size in (10, 50):
        given, text = (["open", "close"], [size], " "), PROGRAMS["whole words"].text
        name = f"`run` with whole words, 1,000,000 of {size}"
        yield name, on_words("program.cr", 10**6, *given, text=text)
    for name in CLAIMS:
        yield f"a later proof {name}", partial(proof, name)
    yield "generated proofs that take Z3, the median", generated_proofs
    options = "--always", "P10999", "--timeout", 1
    yield "`prove --timeout 1`, 11,000 lines", on_program(partial(deep, 11_000), "prove", *options)
    yield '`regex "(a{5000}b{5000})*"`', partial(command, "regex", "(a{5000}b{5000})*")
    yield "`regex`, a chain of 1,200 loops", partial(command, "regex", "(aa*bb*){600}")
    loops = {"p.rasp": partial(str, "r = range(100000); for a in r { for b in r { x = a; } }")}
    yield "a `.rasp` file with endless loops", partial(command, "run", "p.rasp", "a", files=loops)
    yield '`run dyck1 "()"`', partial(command, "run", "dyck1", "()")
    yield "`run sort hello`", partial(command, "run", "sort", "hello")


def enter(checkout):
    sys.path.insert(0, source := str(checkout / "src"))
    os.environ["PYTHONPATH"] = source
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def measured(checkout, job):
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        ProcessPoolExecutor(1, spawn, enter, [checkout]) as pool,
    ):
        return pool.submit(job).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", default="", help="Time only the work that has this in its name.")
    arguments = parser.parse_args()
    table("work", "the other checkout", "this one", "ratio")
    for name, job in jobs():
        if arguments.only in name:
            old = "" if name.endswith("(alone)") else measured(arguments.checkout, job)
            times = old, measured(HERE, job)
            ratio = "" if str in map(type, times) else f"{times[0] / times[1]:.1f}×"
            cells = (x if isinstance(x, str) else shown(x) for x in times)
            row(name.removesuffix(" (alone)"), *cells, ratio)


if __name__ == "__main__":
    main()
