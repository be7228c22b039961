"""Train guided models, and print how faithful each is to its program on unseen words.

    python benchmarks/guided.py --cases FILE.py [--count 20] [--seed 0]

It takes Dyck-1, and so many of the cases that use attention, chosen by the seed. FILE.py is as for
benchmarks/llama.py. Every option of `train` has its default, but for each case's own length.
"""

import argparse
import random
import runpy
import statistics
import time

from timing import row, table

import crasp
from crasp.training.reports import percent


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases")
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", help="Train just this one of those chosen.")
    arguments = parser.parse_args()
    jobs = [("dyck1", crasp.load("dyck1"), {})]
    if arguments.cases:
        cases = [x for x in runpy.run_path(arguments.cases)["cases"]() if x[1].num_layers]
        chosen = random.Random(arguments.seed).sample(cases, arguments.count)
        jobs += [(name, sop, {"alphabet": x, "length": (1, n)}) for name, sop, x, n, _ in chosen]
    jobs = [job for job in jobs if job[0] in (arguments.only or job[:1])]
    table("program", "layers", "width", "variables", "steps", "time", "worst interchange",
          "by position", "worst resampling")  # fmt: skip
    times, passed = [], 0
    for name, program, options in jobs:
        start = time.perf_counter()
        figures = crasp.train(program, guide=True, **options).to_dict()
        times.append(time.perf_counter() - start)
        variables, outside = figures["guide"]["variables"], figures["guide"]["outside"]
        worst = [
            min(x["interchange_accuracy"] for x in variables),
            min(x["interchange_position_accuracy"] for x in variables),
            min(x["accuracy"] for x in outside),
        ]
        passed += min(worst) >= 0.99
        sizes = *(figures["model"][x] for x in ("layers", "width")), len(variables)
        steps = f"{figures['training']['steps']:,}"
        row(name, *map(str, sizes), steps, f"{times[-1]:.0f} s", *map(percent, worst))
    print(f"\n{passed} of {len(jobs)} reach 99%. The median is {statistics.median(times):.0f} s.")


if __name__ == "__main__":
    main()
