"""Search for wrong RASP models, and measure the compilers' check: what it finds, and its cost.

    python benchmarks/trust.py search --count 20000
    python benchmarks/trust.py faults --count 1000
    python benchmarks/trust.py cost

The programs and the faults are those of the tests, which try a few of each.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

from timing import best, row, shown, table
from workloads import LARGE_PROGRAMS

import crasp
from crasp.rasp import SOp, indices, length, library

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.planted import KINDS, trial
from support.rasp_models import generated, mismatch

BANDS = [8, 64, 512, 2048]


def searched(check, seed):
    sequence, model, words = generated(seed, check)
    if model is None:
        return None
    if (word := mismatch(sequence, model, words)) is not None:
        print(f"seed {seed} is wrong on {''.join(word)}", file=sys.stderr)
    return next(band for band in BANDS if model.max_length <= band), word is not None


def search(pool, seeds, check):
    results = Counter(pool.map(partial(searched, check), seeds, chunksize=20))
    table("maximum length", "models", "mismatches")
    for least, most in zip([0, *BANDS], BANDS, strict=False):
        wrong = results[most, True]
        row(f"{least + 1:,} to {most:,}", f"{results[most, False] + wrong:,}", str(wrong))
    print(f"\n{results[None]:,} of the {len(seeds):,} programs were refused.")


def faults(pool, seeds):
    table("language", "fault in the", "planted", "changed an answer", "caught")
    for language, where in KINDS:
        caught = list(pool.map(partial(trial, language, where), seeds, chunksize=10))
        counts = len(seeds), len(seeds) - caught.count(None), caught.count(True)
        row(language, where, *(f"{count:,}" for count in counts))
        if missed := [seed for seed, found in zip(seeds, caught, strict=True) if found is False]:
            print(f"missed: seeds {missed}", file=sys.stderr)


def cost():
    work = {name: (lambda n=name: crasp.load(n), {}) for name in ("dyck1", "anbncn", "hello")}
    for name in ("a 40-way XOR of comparisons", "1,000 definitions, deep"):
        work[name] = lambda n=name: crasp.parse(LARGE_PROGRAMS[n]), {}
    for name, longest in product(("reverse", "sort", "most_frequent"), (64, 1024)):
        options = {"alphabet": "abcde", "max_length": longest}
        work[f"{name}, length {longest:,}"] = library.PROGRAMS[name], options
    work["a table of 262,144 entries"] = (
        lambda: SOp.zip(lambda i, n: (i * i + 7 * n) % 101, indices, length),
        {"alphabet": "ab", "max_length": 512},
    )
    table("program", "without the check", "with it")
    for name, (make, options) in work.items():
        times = (
            best(lambda m=make, o=options, c=check: crasp.compile(m(), check=c, **o), 3)[0]
            for check in (False, True)
        )
        row(name, *map(shown, times))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["search", "faults", "cost"])
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--check", action="store_true", help="search with the check on")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    with ProcessPoolExecutor() as pool:
        if arguments.part == "search":
            search(pool, seeds, arguments.check)
        elif arguments.part == "faults":
            faults(pool, seeds)
        else:
            cost()


if __name__ == "__main__":
    main()
