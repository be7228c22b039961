"""Compile RASP beside Tracr, and alone at length 1,024.

    python benchmarks/rasp_compiler.py PATH_TO_A_CHECKOUT_OF_TRACR

Tracr needs its own requirements installed. Both compilers get Tracr's own programs, and crasp's
time includes converting them and its check. Tracr runs at mlp_exactness=1e6, where it is mostly
right. Its time is that of a second compilation, so that JAX's start is left out.
"""

import argparse
import random
import sys
from pathlib import Path

from timing import best, row, shown, table

import crasp
from crasp.rasp import from_tracr, library

ALPHABET = [1, 2, 3, 4, 5]


def beside(peer):
    sys.path.insert(0, str(peer))
    from tracr.compiler import compiling, lib
    from tracr.rasp import rasp

    programs = {
        "reverse": lib.make_reverse(rasp.tokens),
        "histogram": lib.make_hist(),
        "sort": lib.make_sort(rasp.tokens, rasp.tokens, max_seq_len=64, min_key=1),
    }
    table(
        "5 symbols, length 64",
        "Tracr's parameters",
        "crasp's",
        "ratio",
        "Tracr's time",
        "crasp's",
        "ratio",
    )
    for name, program in programs.items():
        slow, theirs = best(
            lambda p=program: compiling.compile_rasp_to_model(
                p, set(ALPHABET), 64, mlp_exactness=1e6
            ),
            2,
        )
        size = sum(weight.size for layer in theirs.params.values() for weight in layer.values())
        for target in ("olmo2", "llama"):
            options = {"target": target, "alphabet": ALPHABET, "max_length": 64}
            fast, ours = best(lambda p=program, o=options: crasp.compile(from_tracr(p), **o), 3)
            word = random.Random(0).choices(ALPHABET, k=64)
            assert ours.run(word) == program(word)
            ratio = size / ours.num_parameters
            sizes = f"{size:,}", f"{ours.num_parameters:,}", f"{ratio:,.{2 * (ratio < 3)}f}×"
            row(f"{name}, {target}", *sizes, shown(slow), shown(fast), f"{slow / fast:,.1f}×")


def alone():
    table("library, length 1,024", "compile and check", "layers", "parameters", "one word of 1,024")
    for name in ("reverse", "histogram", "sort", "most_frequent", "dyck2"):
        sequence, alphabet = library.PROGRAMS[name](), "()[]" if name == "dyck2" else "abcde"
        seconds, model = best(
            lambda s=sequence, a=alphabet: crasp.compile(s, alphabet=a, max_length=1024), 3
        )
        word = random.Random(0).choices(alphabet, k=1024)
        running, values = best(lambda m=model, w=word: m.run(w), 3)
        assert values == sequence(word)
        row(
            name, shown(seconds), str(model.num_layers), f"{model.num_parameters:,}", shown(running)
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", type=Path, help="a checkout of google-deepmind/tracr")
    beside(parser.parse_args().peer)
    alone()


if __name__ == "__main__":
    main()
