"""Time matching and LaTeX, size the models of the bundled tasks, and search for wrong ones.

    python benchmarks/tasks.py matching [PATH_TO_A_CHECKOUT]
    python benchmarks/tasks.py tasks
    python benchmarks/tasks.py search --count 1000

The checkout is of the branch c-star-rasp of coli-saar/c-rasp, with its requirements installed.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from timing import CRASP, best, row, shown, table

import crasp

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

REPEATS = "#cstar\nSeen = # [j < i, match([(0, 0, 0)])] true > 0\nFresh = (# Seen) == 0\n"
RUNS = """#cstar
Again = (# [j < i, match([(1, 1, 0), (0, 0, 0)])] true) > 0
Next = (# [j < i, match([(0, 0, -1)])] true) > 0
Ok = (# Again) < (# Next)
"""
PEER_LENGTH, LONG = 1000, 1_000_000


def numbers(length, different):
    return list(map(str, random.Random(0).choices(range(different), k=length)))


def plan(length):
    """Blocks that are each picked up and put down again."""
    blocks = range(length // 8)
    start = [x for k in blocks for x in ("clear", str(k), "on-table", str(k))]
    moves = [x for k in blocks for x in ("pickup", str(k), "putdown", str(k))]
    return [*start, "handempty", "@", *moves, "@", "clear", "0", "@"]


def matching(checkout):
    work = {
        "one match": (REPEATS, lambda n: list(map(str, range(n)))),
        "three matches": (RUNS, lambda n: numbers(n, n // 100)),
    }
    if checkout:
        sys.path.insert(0, checkout)
        work["blocksworld.cr"] = Path(checkout, "examples", "blocksworld.cr").read_text(), plan
    short = f"{PEER_LENGTH:,} tokens"
    table("program", f"peer, {short}", "crasp", "ratio", f"{LONG:,} tokens", "by the command")
    for name, (text, make) in work.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "p.cr").write_text(text)
            path, word, long = str(Path(folder, "p.cr")), make(PEER_LENGTH), " ".join(make(LONG))
            program, cells = crasp.load(path), ["", "", ""]
            if checkout:
                from parser import parse_file

                theirs, expected = best(partial(parse_file(path).execute, word, c_star=True), 1)
                ours, verdict = best(partial(program.accepts, word))
                assert verdict == expected
                cells = [shown(theirs), shown(ours), f"{theirs / ours:,.0f}×"]
            command = partial(subprocess.check_output, [CRASP, "run", path], input=long.encode())
            times = best(partial(program.accepts, long), 3)[0], best(command, 3)[0]
            row(name, *cells, *map(shown, times))


def tasks():
    source = random.Random(0)
    prompts = {
        "majority_letter": [*source.choices("abcdefghij", k=150), "SEP"],
        "interleaved_majority": [*source.choices("01", k=150), "SEP"],
        "sort_numbers": [*map(str, source.sample(range(150), 150)), "SEP"],
        "unique_copy": [*map(str, source.sample(range(150), 150)), "SEP"],
        "parity_cot": source.choices("01", k=150),
        "multiplication_cot": list("a" * 11 + "b" * 11),
    }
    table("task", "`complete`", "target", "layers", "parameters", "compile and check", "`complete`")
    for name, prompt in prompts.items():
        program = crasp.load(name)
        seconds, answer = best(partial(program.complete, prompt))
        cells = [name, shown(seconds)]
        for options in ({}, {"target": "llama", "max_length": 302}):
            compiling, model = best(partial(crasp.compile, program, **options), 2)
            running, found = best(partial(model.complete, prompt), 2)
            assert found == answer
            sizes = str(model.num_layers), f"{model.num_parameters:,}"
            row(*cells, model.target, *sizes, shown(compiling), shown(running))
            cells = ["", ""]
    table("program", "as text", "as LaTeX")
    rows = "\n".join(f"C_{k} := #[j < i] (Q_a or Q_b) > {k}" for k in range(1000))
    for name, program in (("anbncn", crasp.load("anbncn")), ("1,000 lines", crasp.parse(rows))):
        forms = str(program), program.to_latex()
        row(name, *(shown(best(partial(crasp.parse, text))[0]) for text in forms))


def search(count):
    import transformers

    from support.extended_models import first_fault

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    table("target", "programs", "refused", "wrong")
    with ProcessPoolExecutor() as pool:
        for target in ("olmo2", "llama"):
            found = Counter(
                pool.map(partial(first_fault, target=target), range(count), chunksize=10)
            )
            wrong = count - found[None] - found[False]
            row(target, f"{count:,}", str(found[False]), str(wrong))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["matching", "tasks", "search"])
    parser.add_argument("checkout", nargs="?")
    parser.add_argument("--count", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.part == "matching":
        matching(arguments.checkout)
    elif arguments.part == "tasks":
        tasks()
    else:
        search(arguments.count)


if __name__ == "__main__":
    main()
