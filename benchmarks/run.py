"""Time crasp beside coli-saar/c-rasp and stock transformers, and print Markdown tables.

    python benchmarks/run.py PATH_TO_A_CHECKOUT_OF_THE_PEER

The peer needs its own requirements installed. Both tools read the same program text, and their
verdicts are compared. A warm time is the best of several; a cold time is the first call in a new
process, with Numba's import and compilation.
"""

import argparse
import os
import pickle
import platform
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import CRASP, best, row, shown, table
from workloads import BOUNDARY_WORDS, LARGE_PROGRAMS, PROGRAMS

import crasp

# The peer's own command insists on writing a trace, so this is its loop without one.
PEER_COMMAND = """
import sys
from parser import parse_file
program = parse_file(sys.argv[1])
for line in sys.stdin:
    print(f"{line.strip()}: {program.execute(line.split())}")
"""
COLD = """
import pickle, sys, time
import crasp
program, method, data = crasp.load(sys.argv[1]), sys.argv[2], pickle.load(sys.stdin.buffer)
start = time.perf_counter()
getattr(program, method)(data)
print(time.perf_counter() - start)
"""


def cold(path, method, data):
    command = [sys.executable, "-c", COLD, path, method]
    return float(subprocess.check_output(command, input=pickle.dumps(data)))


def interpreter(parse_peer, folder, only):
    table("work", "program", "peer", "crasp", "ratio", "crasp, cold")
    for name, workload in PROGRAMS.items():
        if only and name not in only:
            continue
        path = folder / "program.cr"
        path.write_text(workload.text, encoding="utf-8")
        ours, theirs = crasp.load(path), parse_peer(path)
        split = list if ours.encoding.by_character else str.split
        generator = random.Random(0)

        def word(length, workload=workload, ours=ours, generator=generator):
            return ours.encoding.join(workload.word(generator, length))

        def peer(text, theirs=theirs, split=split):
            return bool(theirs.execute(split(text)))

        def compare(work, peer_work, method, data, verdicts, name=name, ours=ours, path=path):
            slow, expected = best(peer_work, 1)
            fast, found = best(lambda: getattr(ours, method)(data), 8)
            assert verdicts(found) == expected
            first = shown(cold(path, method, data))
            row(work, name, shown(slow), shown(fast), f"{slow / fast:,.0f}×", first)

        long = word(workload.longest)
        compare(f"one word of {workload.longest:,}", lambda w=long: peer(w), "accepts", long, bool)
        many = [word(50) for _ in range(100_000)]
        compare("100,000 words of 50", lambda m=many: list(map(peer, m)), "accepts_all", many, list)
        if workload.longest >= 1_000_000:
            one = word(1_000_000)
            compare("trace of 1,000,000", lambda w=one: peer(w), "trace", one, lambda t: t.accepted)

        short, fresh = [word(20) for _ in range(10_000)], crasp.load(path)
        slow, expected = best(lambda s=short: list(map(peer, s)), 3)
        fast, found = best(lambda s=short, p=fresh: list(map(p.accepts, s)), 3)
        assert found == expected
        times = shown(slow / len(short)), shown(fast / len(short))
        first = shown(cold(path, "accepts", short[0]))
        row("one word of 20", name, *times, f"{slow / fast:.1f}×", first)


def commands(peer, folder):
    def process(*command, stdin=os.devnull, repeats=3):
        def run():
            with open(stdin) as source, open(folder / "out", "w") as out:
                subprocess.run(command, stdin=source, stdout=out, check=True, cwd=peer)

        return best(run, repeats)[0]

    table("whole process", "baseline", "its time", "crasp", "ratio")
    for name in ("Dyck-1", "aⁿbⁿcⁿ"):
        workload, generator = PROGRAMS[name], random.Random(0)
        (folder / "program.cr").write_text(workload.text)
        lines = [" ".join(workload.word(generator, 50)) + "\n" for _ in range(10_000)]
        (folder / "words").write_text("".join(lines) * 100)
        arguments = folder / "program.cr"
        slow = process(
            sys.executable, "-c", PEER_COMMAND, arguments, stdin=folder / "words", repeats=1
        )
        fast = process(CRASP, "run", arguments, "--words", folder / "words")
        row(
            f"1,000,000 words of 50, {name}",
            "the peer",
            shown(slow),
            shown(fast),
            f"{slow / fast:.0f}× faster",
        )
    numpy = process(sys.executable, "-c", "import numpy", repeats=20)
    ours = process(CRASP, "run", "dyck1", "()", repeats=20)
    row(
        '`crasp run dyck1 "()"`',
        "`import numpy`",
        shown(numpy),
        shown(ours),
        f"{ours / numpy:.1f}× as long",
    )


def runtime():
    import torch

    table("model", "transformers, 32,768 tokens", "runtime", "ratio", "runtime, 10,000,000")
    for name in ("dyck1", "anbncn", "contains_ab", "aa_star"):
        model = crasp.compile(crasp.load(name))
        word = "".join(random.Random(0).choices(model.alphabet, k=32_767))
        network, tokenizer = model.to_transformers()
        with torch.no_grad():
            slow, logits = best(
                lambda n=network, t=tokenizer, w=word: n(**t(w, return_tensors="pt")).logits, 2
            )
        fast, verdicts = best(lambda m=model, w=word: m.run(w))
        assert (
            (logits[0, 1:].argmax(-1) == model.vocabulary.ids["<accept>"]).numpy() == verdicts
        ).all()
        long, _ = best(lambda m=model, w=(word * 306)[:10_000_000]: m.run(w), 1)
        row(name, shown(slow), shown(fast), f"{slow / fast:,.0f}×", shown(long))


def lengths():
    """Not a timing: how many positions stock transformers gets wrong, or answers with <error>."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    table("model", "attention", "tokens", "wrong in float32", "wrong in bfloat16")
    for name, make in BOUNDARY_WORDS.items():
        program = crasp.load(name)
        model = crasp.compile(program)
        for attention, length in (
            ("sdpa", 65_536),
            ("eager", model.exact_lengths.float32_eager + 1),
        ):
            word, wrong = make(length - 1), []
            with tempfile.TemporaryDirectory() as folder, torch.no_grad():
                model.save(folder)
                tokens = AutoTokenizer.from_pretrained(folder)(word, return_tensors="pt")
                for dtype in (torch.float32, torch.bfloat16):
                    network = AutoModelForCausalLM.from_pretrained(
                        folder, dtype=dtype, attn_implementation=attention
                    )
                    top = network(**tokens).logits[0, 1:].argmax(-1).numpy()
                    verdicts = [model.vocabulary.ids[t] for t in ("<reject>", "<accept>")]
                    wrong.append(f"{(top != np.take(verdicts, program.run(word))).sum():,}")
            row(name, attention, f"{length:,}", *wrong)


def compiler():
    table("program", "parse, compile and check", "layers", "parameters")
    for name, text in LARGE_PROGRAMS.items():
        seconds, model = best(lambda text=text: crasp.compile(crasp.parse(text)), 1)
        row(name, shown(seconds), f"{model.num_layers:,}", f"{model.num_parameters:,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", type=Path, help="a checkout of coli-saar/c-rasp")
    parser.add_argument(
        "--part", choices=["interpreter", "commands", "runtime", "compiler", "lengths"]
    )
    parser.add_argument("--program", action="append", choices=PROGRAMS)
    arguments = parser.parse_args()
    peer = arguments.peer.resolve()
    sys.path.insert(0, str(peer))
    from parser import parse_file

    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "interpreter": lambda: interpreter(parse_file, Path(folder), arguments.program),
            "commands": lambda: commands(peer, Path(folder)),
            "runtime": runtime,
            "compiler": compiler,
            "lengths": lengths,
        }
        for name, part in parts.items():
            if arguments.part in (None, name):
                part()


if __name__ == "__main__":
    main()
