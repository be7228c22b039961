"""Time the prover on known claims, and count its answers on generated pairs of programs.

    python benchmarks/proving.py

The claims and the pairs are those of the tests. Each verdict on a pair is checked against every
word of up to 6 symbols, and each counterexample against the tests' own evaluator.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from spacer_alone import spacer_alone
from timing import CRASP, best, row, shown, table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.claims import PROVED, REFUTED
from support.pairs import judged

FLAGS = {"equivalent": [], "included": ["--subset"], "empty": ["--empty"]}


def command(function, sides, folder):
    arguments = [CRASP, "prove", *FLAGS[function.__name__]]
    for number, side in enumerate(sides):
        path = Path(folder, f"{number}.crasp")
        path.write_text(str(side), encoding="utf-8")
        arguments += ["--regex", side] if isinstance(side, str) else [path]
    return best(lambda: subprocess.run(arguments, capture_output=True).returncode, 3)


def known():
    table("claim", "answer", "engine", "in Python", "`crasp prove`", "Spacer alone", "ratio")
    claims = PROVED | {name: claim for name, (claim, _) in REFUTED.items()}
    for name, (function, *sides) in claims.items():
        seconds, verdict = best(lambda f=function, s=sides: f(*s), 3)
        with tempfile.TemporaryDirectory() as folder:
            whole, status = command(function, sides, folder)
        assert status == (name in REFUTED)
        baseline = ["unknown at 10 s", ""]
        if alone := spacer_alone(verdict.claim):
            assert alone[1] == verdict.status
            baseline = [shown(alone[0]), f"{alone[0] / seconds:,.2f}×"]
        row(name, verdict.status, verdict.engine, shown(seconds), shown(whole), *baseline)


def generated(seeds):
    times = defaultdict(list)
    for seed in seeds:
        verdict, seconds = judged(seed, timeout=10)
        times["mutant" if seed % 2 else "rewrite", verdict.status, verdict.engine or ""] += [
            seconds
        ]
        if verdict.status == "unknown":
            print(f"unknown: seed {seed}, checked to {verdict.checked_length}", file=sys.stderr)
    table("pair", "answer", "engine", "pairs", "median", "longest")
    for kind, found in sorted(times.items()):
        row(*kind, f"{len(found):,}", shown(statistics.median(found)), shown(max(found)))
    unknown = sum(len(found) for kind, found in times.items() if kind[1] == "unknown")
    print(f"\n{1 - unknown / len(seeds):.1%} of {len(seeds):,} pairs have a definite answer.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=100_000)
    arguments = parser.parse_args()
    known()
    generated(range(arguments.first_seed, arguments.first_seed + arguments.pairs))


if __name__ == "__main__":
    main()
