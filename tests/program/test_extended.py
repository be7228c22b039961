"""Families, labels and matches mean what the reference says, in every part of crasp."""

import pickle
from itertools import product

import pytest

import crasp
from crasp.rasp import from_crasp

from support.effort import EXAMPLES
from support.extended import SYMBOLS, extended, some_words
from support.reference import evaluate


def answers(judge, word):
    each = judge.labels(word) if judge.output.labels else judge.run(word).tolist()
    return [judge.answer(""), *each]


@pytest.mark.parametrize("part", range(4))
def test_traces_streams_batches_and_rasp(part):
    for seed in range(part, 2 * EXAMPLES, 4):
        made = extended(seed)
        program, words = crasp.parse(made.text), some_words(seed, 14)
        expected = list(map(made.answers, words))
        assert [answers(program, word) for word in words] == expected, seed
        assert program.answers(["", *map("".join, words)]) == [
            expected[0][0],
            *(x[-1] for x in expected),
        ]
        trace = program.trace(words[0])
        for name, values in evaluate(made.definitions, words[0]).items():
            assert trace[name].tolist() == values[1:], (seed, name)
        stream = program.stream()
        for end in range(2, len(words[0]) + 1, 2):
            stream.copy().feed("aa")
            stream.feed(words[0][end - 2 : end])
            assert (stream.label if made.lines else stream.accepted) == expected[0][end], seed
        assert from_crasp(program)(words[0]) == expected[0][1:], seed


@pytest.mark.parametrize("part", range(2))
def test_the_canonical_form_and_the_latex_read_back(part):
    for seed in range(part, 2 * EXAMPLES, 2):
        program = crasp.parse(extended(seed).text)
        for again in (crasp.parse(str(program)), crasp.parse(program.to_latex())):
            assert str(again) == str(program), seed
            assert again.machine == program.machine, seed
        assert pickle.loads(pickle.dumps(program)) == program


def test_the_prover_finds_where_two_programs_first_differ():
    words = [word for length in range(4) for word in product(SYMBOLS, repeat=length)]
    compared = 0
    for seed in range(EXAMPLES // 4):
        pair = extended(seed), extended(seed + 4)
        differing = (x for x in words if pair[0].answers(x)[-1] != pair[1].answers(x)[-1])
        if (shortest := next(differing, None)) is not None:
            verdict = crasp.equivalent(*(crasp.parse(x.text) for x in pair), engine="search")
            assert len(verdict.counterexample) == len(shortest), seed
            assert verdict.answers == tuple(x.answers(verdict.counterexample)[-1] for x in pair)
            compared += len(shortest) > 0
    assert compared >= EXAMPLES // 25
