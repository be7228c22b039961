"""Measure why crasp has two of some things, by doing without one of them.

python benchmarks/kept_pairs.py
"""

import re
import sys
from pathlib import Path
from unittest import mock

from automata.fa.dfa import DFA
from automata.fa.nfa import NFA
from spacer_alone import spacer_alone
from timing import best, row, shown, table

import crasp
from crasp.automata.pattern import Pattern
from crasp.automata.subsets import determinize
from crasp.prove import intervals
from crasp.prove.finding import Undecided
from crasp.rasp import evaluation, from_crasp, library

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.pairs import judged


def compilers():
    table("program", "parameters", "through RASP, to length 2,048", "ratio")
    for name in ("dyck1", "anbncn", "tomita4"):
        program = crasp.load(name)
        own = crasp.compile(program).num_parameters
        model = crasp.compile(from_crasp(program), alphabet=program.alphabet, max_length=2048)
        row(name, f"{own:,}", f"{model.num_parameters:,}", f"{model.num_parameters / own:.0f}×")


def evaluators():
    table("program", "10 tokens: lists", "columns", "ratio")
    for name in ("reverse", "histogram", "sort"):
        sequence = library.PROGRAMS[name]()
        lists, expected = best(lambda s=sequence: s("helloworld").toseq(), 200)
        with mock.patch.object(evaluation, "SHORT", 0):
            columns, found = best(lambda s=sequence: s("helloworld").toseq(), 200)
        assert found == expected
        row(name, shown(lists), shown(columns), f"{columns / lists:.0f}×")


def engines():
    table("engine", "its proofs", "without it", "time out at 10 s")
    verdicts = (judged(seed, timeout=10)[0] for seed in range(100_000, 100_100))
    claims = [verdict.claim for verdict in verdicts if verdict.engine == "induction"]
    lost = sum(not spacer_alone(claim) for claim in claims)
    row("induction", str(len(claims)), "Spacer alone", str(lost))
    pairs = [(crasp.from_regex(pattern), pattern) for pattern in map(re.compile, LOOPS)]
    pairs = [pair for pair in pairs if crasp.equivalent(*pair).engine == "intervals"]
    with mock.patch.object(intervals, "prove", side_effect=Undecided):
        lost = sum(not crasp.equivalent(*pair) for pair in pairs)
    row("intervals", str(len(pairs)), "all the other engines", str(lost))


def automata():
    table("pattern", "states", "crasp", "automata-lib", "ratio")
    for name, pattern in PATTERNS.items():
        ours, own = best(lambda p=pattern: determinize(Pattern(p), ("a", "b")))
        theirs, other = best(lambda p=pattern: DFA.from_nfa(NFA.from_regex(p)).to_complete())
        assert len(own.moves) == len(other.states)
        row(name, f"{len(own.moves):,}", shown(ours), shown(theirs), f"{theirs / ours:.1f}×")


LOOPS = [loop * times + "a*b*" for loop in ("(ab)*c(ba)*d", "a+b+c") for times in (2, 4, 8, 16, 32)]
PATTERNS = {
    "`(ab)*`": "(ab)*",
    "Dyck to depth 50": "(a" * 50 + "b)*" * 50,
    "an a, 10 from the end": "(a|b)*a" + "(a|b)" * 9,
}

if __name__ == "__main__":
    for part in (compilers, evaluators, engines, automata):
        part()
