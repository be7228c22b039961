"""Learn programs from examples and from trained models, minimize others, and prove the results.

    python benchmarks/learning.py [PART...]
    python benchmarks/learning.py models --sweep FOLDER

The parts are targets, not_definable, generated, regular, noise, rasp, minimize and scaling.
FOLDER is what `crasp sweep --suite huang` wrote. The peers' figures are their published ones.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from learning_targets import FRIEDMAN, jiang, outside, random_program, random_regex
from timing import CRASP, row, shown, table

import crasp
from crasp.library.suites import huang

ULTK = {"astar_bstar": 9, "astar_bstar_astar": 15, "anbn": 15, "dyck1": 15}


def drawn(target, count, lengths, seed):
    records = crasp.sample(target, count, lengths, seed=seed)
    return [x["word"] for x in records], [x["label"] for x in records]


def timed(function, *arguments, **options):
    """The seconds, the result or the best attempt, and whether it was learned."""
    start = time.perf_counter()
    try:
        found, fits = function(*arguments, **options), True
    except crasp.NotLearned as failure:
        found, fits = failure.best, False
    return time.perf_counter() - start, found, fits


def targets(arguments):
    table("target", "median time", "worst time", "lines", "proved")
    times, proved = [], []
    for name, target in jiang().items():
        runs = [timed(crasp.learn, *drawn(target, 1000, (0, 100), x)) for x in arguments.seeds]
        own = [fits and bool(crasp.equivalent(found, target)) for _, found, fits in runs]
        seconds, lines = [x[0] for x in runs], max(len(x[1].names) for x in runs)
        figures = shown(statistics.median(seconds)), shown(max(seconds)), str(lines)
        row(name, *figures, f"{sum(own)} of {len(own)}")
        times, proved = times + seconds, proved + own
    middle, worst = shown(statistics.median(times)), shown(max(times))
    row("all", middle, worst, "", f"{sum(proved)} of {len(proved)}")


def not_definable(arguments):
    from automata.fa.dfa import DFA

    table("target", "time", "outcome")
    for name, moves in outside().items():
        seconds, found, fits = timed(crasp.learn, *drawn(moves, 1000, (0, 100), arguments.seeds[0]))
        states = set(moves["transitions"])
        fields = {**moves, "final_states": set(moves["final_states"])}
        verdict = crasp.equivalent(found, DFA(states=states, input_symbols={"0", "1"}, **fields))
        row(name, shown(seconds), f"fitted, and {verdict.status}" if fits else "`NotLearned`")


def generated(arguments):
    table("programs", "fitted in 10 s", "and right on the long words", "median time")
    for name, hard in (("any", False), ("hard", True)):
        runs = []
        for seed in range(arguments.count):
            target = random_program(seed, hard)
            seconds, found, fits = timed(crasp.learn, *drawn(target, 1000, (1, 50), 0), 10)
            words, labels = drawn(target, 1000, (201, 250), 1)
            runs.append((seconds, fits, fits and found.answers(words) == labels))
        seconds, *counts = zip(*runs, strict=True)
        shares = (f"{sum(x)} of {len(x)}" for x in counts)
        row(name, *shares, shown(statistics.median(seconds)))


def regular(arguments):
    table("regexes", "fitted in 10 s", "proved", "median time")
    runs = []
    for target in map(random_regex, range(arguments.count // 2)):
        seconds, found, fits = timed(crasp.learn, *drawn(target, 1000, (0, 50), 0), 10)
        runs.append((seconds, fits, fits and bool(crasp.equivalent(found, target))))
    seconds, *counts = zip(*runs, strict=True)
    row("random", *(f"{sum(x)} of {len(x)}" for x in counts), shown(statistics.median(seconds)))


def noise(arguments):
    table("target", "proved", "suspects are the flipped labels", "worst time")
    for name in ("dyck1", "majority"):
        runs = []
        for seed in range(10):
            words, labels = drawn(name, 1000, (0, 50), seed)
            flipped = sorted(random.Random(seed).sample(range(1000), 20))
            labels = [label != (k in flipped) for k, label in enumerate(labels)]
            seconds, found, fits = timed(crasp.learn, words, labels, noise=0.03)
            proved = fits and bool(crasp.equivalent(found, crasp.load(name)))
            runs.append((seconds, proved, [x.example for x in found.suspects] == flipped))
        seconds, *counts = zip(*runs, strict=True)
        row(name, *(f"{sum(x)} of {len(x)}" for x in counts), shown(max(seconds)))


def rasp(arguments):
    table("task", "their best", "test accuracy", "ten times as long", "lines", "time", "compiles")
    for name, (draw, task, longest, best) in FRIEDMAN.items():
        source = random.Random(arguments.seeds[0])
        words = list(dict.fromkeys(tuple(draw(source, longest)) for _ in range(20_000)))
        source.shuffle(words)
        test, train = words[: len(words) // 10], words[len(words) // 10 :]
        seconds, found, _ = timed(crasp.rasp.learn, train, map(task, train))
        shares = []
        for some in (test, [tuple(draw(source, 10 * longest)) for _ in range(2000)]):
            rows = zip(found.run_all(some), map(task, some), strict=True)
            right = [a == b for own, wanted in rows for a, b in zip(own, wanted, strict=True)]
            shares.append("100%" if all(right) else f"{statistics.mean(right):.4%}")
        model = crasp.compile(found, alphabet=sorted(set().union(*words)), max_length=longest)
        agrees = "yes" if model.run_all(test) == found.run_all(test) else "no"
        row(name, f"{best}%", *shares, str(str(found).count(";")), shown(seconds), agrees)


def minimize(arguments):
    table("program", "size", "minimized", "ULTK's", "proved minimal", "time")
    for name, theirs in ULTK.items():
        seconds, found, _ = timed(crasp.minimize, crasp.load(name))
        sizes = map(str, (found.original_size, found.size, theirs))
        row(name, *sizes, "yes" if found.is_minimal else "no", shown(seconds))


def scaling(arguments):
    table("examples", "in Python", "`crasp learn`")
    work = [("dyck1", x, (0, 50), {}) for x in (1000, 10_000, 100_000)]
    work += [("dyck1", 1000, (0, 1000), {})]
    work += [("dyck1", x, (0, 50), {"prefixes": True}) for x in (1000, 10_000)]
    work += [("sort", x, (1, 20), {"alphabet": "abcdef"}) for x in (1000, 100_000)]
    for name, count, lengths, options in work:
        with tempfile.TemporaryDirectory() as folder:
            crasp.Sampler(name, count, lengths, **options).save(file := Path(folder, "data.jsonl"))
            seconds, _, fits = timed(crasp.learn_from_file, file)
            whole, *_ = timed(
                subprocess.run, [CRASP, "learn", file], capture_output=True, check=fits
            )
        every = ", each prefix labelled" * ("prefixes" in options)
        row(f"{name}: {count:,} words of up to {lengths[1]:,}{every}", shown(seconds), shown(whole))


def models(arguments):
    table("language", "positions", "model", "time", "agreement by length", "the language")
    for file in sorted(Path(arguments.sweep).rglob("training.json")):
        figures = json.loads(file.read_text())
        if figures["outcome"] != "did not learn":
            target = huang().get(name := figures["subject"], name)
            seconds, found, _ = timed(crasp.learn_from_model, file.parent, target)
            shares = ", ".join(f"{100 * x:.3g}" for x in found.agreement.values())
            cells = figures["model"]["positions"], figures["outcome"], shown(seconds), shares
            row(f"`{name}`", *cells, found.verdict.status)


def main():
    parts = {
        x.__name__: x
        for x in (targets, not_definable, generated, regular, noise, rasp, minimize, scaling)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10, 15))
    parser.add_argument("--count", type=int, default=200, help="generated programs of each kind")
    parser.add_argument("--sweep", metavar="FOLDER")
    arguments = parser.parse_args()
    for name in arguments.parts:
        (parts | {"models": models})[name](arguments)


if __name__ == "__main__":
    main()
