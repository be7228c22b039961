"""The check that each compiler makes before it returns a model."""

import itertools
from unittest import mock

import pytest

import crasp
from crasp.base.alphabet import Alphabet
from crasp.circuit.forms import plus
from crasp.compiler.c_rasp.check.probes import probes
from crasp.compiler.c_rasp.counts import Counts
from crasp.compiler.c_rasp.logic import Logic
from crasp.compiler.rasp.selectors import Selectors
from crasp.compiler.rasp.values import Converter
from crasp.machine import operations as m
from crasp.rasp import SOp, indices, key, length, library, query, select, selector_width, tokens

from support.effort import EXAMPLES
from support.planted import KINDS, trial


@pytest.mark.parametrize(("language", "where"), KINDS)
def test_planted_faults_are_caught(language, where):
    caught = [trial(language, where, seed) for seed in range(EXAMPLES * 5 // 9)]
    assert False not in caught
    assert caught.count(True) > EXAMPLES / 30


def refusal(program, **options):
    assert crasp.compile(program, check=False, **options).num_layers
    with pytest.raises(crasp.CompileError) as raised:
        crasp.compile(program, **options)
    return str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "Y := #Q_a = 3000",
        "Y := 100 * #Q_a = 99 * #Q_b + 1234",
        "Y := #(#Q_a > 200) = 300 and #Q_b < 500",
        "Y := #[i - 400 <= j <= i] Q_b = 350",
        "Y := min(#Q_a, #Q_b) > 700",
    ],
)
def test_the_probes_take_each_comparison_through_its_threshold(text):
    machine = crasp.parse(text).machine
    tests = [x for x in machine.operations if isinstance(x, m.Positive | m.Zero)]
    roots = [k for k, x in enumerate(machine.operations) if not isinstance(x, m.History)]
    values = probes(machine, roots, Alphabet(tuple("abc"), True), 5000, 10**6).values
    assert all({0, 1} <= set(values[test.operand].tolist()) for test in tests)


def test_a_threshold_that_is_off_by_one_far_away():
    positive = Logic.positive
    with mock.patch.object(Logic, "positive", lambda self, form: positive(self, plus(form, 1))):
        message = refusal(crasp.parse("Far := #Q_a > 2000\nY := Far and #Q_b = 0 and false or Far"))
    assert "disagree about Far" in message
    assert "bug in crasp" in message


def test_a_wrong_count_whose_threshold_is_out_of_reach():
    prefix_sum = Counts._prefix_sum
    with mock.patch.object(
        Counts, "_prefix_sum", lambda self, form, start: prefix_sum(self, form, start + 64)
    ):
        assert "disagree about Y" in refusal(crasp.parse("Y := #Q_a = 4000000"))


@pytest.mark.parametrize("longest", [16, 1000])
def test_a_head_that_is_left_out_behind_a_rare_output(longest):
    shifted = ((key(indices) == query(indices - 1)) & library.so_far).value(tokens, "_")
    sequence = (shifted.name("before") == "q") & (tokens == "u")
    boxes = Selectors.boxes
    with mock.patch.object(Selectors, "boxes", lambda *arguments: boxes(*arguments)[:-1]):
        message = refusal(sequence, alphabet="abcdefghijklmnopqrstuvwxyz", max_length=longest)
    assert "in before" in message
    assert "bug in crasp" in message
    assert "function" not in message


@pytest.mark.parametrize(
    "sequence",
    [
        indices.map(lambda i: i * i % 97),
        SOp.zip(lambda i, n: (i * i + n) % 97, indices, length),
        indices.map(lambda i: min(i, 100)),
    ],
    ids=["folded", "square", "bends"],
)
def test_one_wrong_entry_of_a_table_that_only_long_words_reach(sequence):
    function = Converter._function

    def wrong(self, roots, entries):
        entries = entries.copy()
        entries.flat[entries.size * 5 // 6] ^= entries.size > 100
        return function(self, roots, entries)

    with mock.patch.object(Converter, "_function", wrong):
        message = refusal(sequence, alphabet="ab", max_length=300)
    assert "bug in crasp" in message


def varying(period):
    calls = itertools.count()
    return lambda *arguments: next(calls) % period == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: tokens.map(varying(2)),
        lambda: selector_width(select(tokens, indices, varying(7))) == 10,
    ],
    ids=["function", "predicate"],
)
def test_only_a_function_that_gave_two_results_is_blamed(make):
    message = refusal(make(), alphabet="abc", max_length=10)
    assert "and then" in message
    assert "equal results" in message
    assert "bug" not in message
