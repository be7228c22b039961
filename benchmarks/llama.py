"""Put the Llama target through the experiments that it is for.

    python benchmarks/llama.py [--part NAME] [--cases FILE.py]

FILE.py has a function `cases`, which yields further RASP programs as tuples of a name, a sequence,
an alphabet, a maximum length, and the layers of a peer's model or None.
"""

import argparse
import runpy
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import transformers
from timing import best, row, shown, table

import crasp
from crasp.library.families import alternating_blocks
from crasp.rasp import library

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import llamas
from support.llamas import Lab, some_words

ALPHABETS = {"addition": "0123456789+", "dyck2": "()[]", "flip_flop": "01x"}


def bundled(length=16):
    for name in crasp.library.names():
        if not (program := crasp.load(name)).output.labels:  # benchmarks/tasks.py has those.
            yield name, program, None, length, None
    for name, make in library.PROGRAMS.items():
        yield name, make(), ALPHABETS.get(name, "abcde"), length, None


def llama(program, alphabet, length, **options):
    return crasp.compile(program, target="llama", alphabet=alphabet, max_length=length, **options)


def largest(model):
    return max(float(abs(weight).max()) for weight in model.weights.values())


def sizes(cases):
    table(
        "program",
        "length",
        "compile and check",
        "layers",
        "parameters",
        "largest weight",
        "right in",
    )
    programs = [(x, crasp.load(x), None, n) for x in ("dyck1", "anbncn") for n in (64, 512, 4096)]
    programs += [(f"{k} alternating blocks", alternating_blocks(k), None, 512) for k in (3, 20)]
    programs += [
        (x, library.PROGRAMS[x](), "abcde", n) for x in ("reverse", "sort") for n in (16, 64)
    ]
    for name, *options in programs:
        seconds, model = best(lambda given=options: llama(*given), 2)
        assert llamas.first_fault(options[0], model, count=4) is None
        types = ", ".join(x for x in llamas.TYPES if getattr(model.exact_lengths, x))
        figures = model.num_layers, model.num_parameters, round(largest(model))
        row(name, f"{options[-1]:,}", shown(seconds), *(f"{x:,}" for x in figures), types)


def speed(cases):
    table("work", "transformers", "crasp's runtime", "ratio")
    dyck, sort = llama(crasp.load("dyck1"), None, 4096), llama(library.sort(), "abcde", 32)
    for name, model, count, length in (
        ("Dyck-1, one word of 4,096", dyck, 1, 4096),
        ("Dyck-1, 10,000 words of 20", dyck, 10_000, 20),
        ("sort, one word of 32", sort, 1, 32),
    ):
        words, lab = some_words(model, count, length), Lab(model)
        theirs, _ = best(lambda lab=lab, words=words: lab.logits(words), 3)
        ours, _ = best(lambda model=model, words=words: model.answers(words), 3)
        row(name, shown(theirs), shown(ours), f"{theirs / ours:.1f}×")


def generated(cases, count=300):
    table("language", "programs", "refused", "also in bfloat16", "also in float16", "wrong")
    for language in llamas.LENGTHS:
        found = Counter()
        for seed in range(1000, 1000 + count):
            program, options = llamas.generated(language, seed)
            if not (model := llamas.compiled_unless_refused(program, **options, check=False)):
                found["refused"] += 1
                continue
            found.update(x for x in llamas.TYPES if getattr(model.exact_lengths, x))
            found["wrong"] += llamas.first_fault(program, model) is not None
        row(
            language,
            str(count),
            *(str(found[x]) for x in ("refused", "bfloat16", "float16", "wrong")),
        )


def further(cases):
    table("programs", "right", "median time", "longest", "layers beyond the peer's: programs")
    times, beyond, right = [], Counter(), 0
    for _, program, alphabet, length, theirs in cases:
        start = time.perf_counter()
        model = llama(program, alphabet, length)
        times.append(time.perf_counter() - start)
        right += llamas.first_fault(program, model, count=12) is None
        beyond.update([model.num_layers - theirs] if theirs else [])
    spread = ", ".join(f"{k:+}: {beyond[k]}" for k in sorted(beyond))
    row(str(len(cases)), str(right), shown(statistics.median(times)), shown(max(times)), spread)


def ground_truth(cases):
    table(
        "programs",
        "model",
        "swaps",
        "unfaithful",
        "parts inside",
        "idle",
        "outside parts that matter",
    )
    for group, members in (("bundled", list(bundled(10))), ("further", cases)):
        for dense in (False, True) if members else ():
            found = Counter()
            for name, program, alphabet, length, _ in members:
                model = llama(program, alphabet, length, keep=True, dense=dense)
                words, sources = (llamas.telling_words(program, model, length, x) for x in (0, 1))
                faults, swaps = llamas.unfaithful_swaps(program, model, words[:8], sources[:8])
                lengths = range(length, 0, -max(length // 10, 1))
                leaking, idle = llamas.circuit_faults(program, model, lengths)
                if faults or leaking or idle:
                    print(f"{name}: {faults=}, {leaking=}, {idle=}", file=sys.stderr)
                found.update(swaps=swaps, faults=len(faults), idle=len(idle), leaking=len(leaking))
                found["inside"] += len(model.circuit.nodes) - 2
            figures = (f"{found[x]:,}" for x in ("swaps", "faults", "inside", "idle", "leaking"))
            row(f"{len(members)} {group}", "dense" if dense else "plain", *figures)


def noise(cases):
    table("programs", "noise", "99% right", "median", "worst")
    for group, members in (("bundled", list(bundled())), ("further", cases)):
        models = [(x[0], x[1], llama(x[1], x[2], 16)) for x in members]
        for size in (1e-5, 1e-4, 1e-3) if members else ():
            shares = {}
            for name, program, model in models:
                lab = Lab(model)
                lab.add_noise(size)
                shares[name] = lab.share_right(program, llamas.telling_words(program, model, 16))
            worst = min(shares, key=shares.get)
            good, median = (
                sum(x >= 0.99 for x in shares.values()),
                statistics.median(shares.values()),
            )
            row(
                f"{len(members)} {group}",
                f"{size:.0e}",
                str(good),
                f"{median:.1%}",
                f"{shares[worst]:.1%} ({worst})",
            )


def training(cases):
    table("model", "trained on", "steps", "rate", "right before", "after")
    own = {}
    for name, program, alphabet, *_ in bundled():
        model = llama(program, alphabet, 16)
        if getattr(model, "outputs", True):
            own[name] = llamas.trained(model, program, 200, 1e-4)[1]
    worst = min(own, key=own.get)
    good = sum(x >= 0.99 for x in own.values())
    row(
        f"{len(own)} bundled",
        "their own tasks",
        "200",
        "1e-4",
        "100%",
        f"{good} at 99% or more; {worst} {own[worst]:.1%}",
    )
    for name, other in NEIGHBOURS:
        model = llama(crasp.load(name), None, 16)
        shares = llamas.trained(model, crasp.parse(other), 500, 1e-3)
        row(name, f"`{other.splitlines()[-1]}`", "500", "1e-3", *(f"{x:.1%}" for x in shares))


NEIGHBOURS = [
    ("majority", 'alphabet "a" "b"\nY := #Q_a >= #Q_b'),
    ("majority", 'alphabet "a" "b"\nY := #Q_a > 2 * #Q_b'),
    ("dyck1", 'alphabet "(" ")"\nY := #Q_"(" = #Q_")"'),
    ("dyck1", 'alphabet "(" ")"\nY := #(#Q_"(" < #Q_")") = 0'),
    ("astar_bstar", 'alphabet "a" "b"\nY := #(Q_b and #Q_a > 0) = 0'),
    ("anbn", 'alphabet "a" "b"\nY := #(Q_a and #Q_b > 0) = 0 and #Q_a >= #Q_b'),
]
PARTS = {
    part.__name__: part
    for part in (sizes, speed, generated, further, ground_truth, noise, training)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS)
    parser.add_argument("--cases")
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    given = list(runpy.run_path(arguments.cases)["cases"]()) if arguments.cases else []
    for name, part in PARTS.items():
        if arguments.part in (None, name) and (given or part is not further):
            part(given)
