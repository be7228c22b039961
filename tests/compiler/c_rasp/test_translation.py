"""The size of compiled models, and the cases that need more than one prefix sum."""

import random

import numpy as np
import pytest

import crasp
from crasp.targets.olmo2.layout import Layout

from support.reference import all_words
from support.stock import DTYPES, Stock, assert_exact, prefix_verdicts


def compiled(text):
    return crasp.compile(crasp.parse(text))


def random_words(symbols, length, number=6):
    generator = random.Random(length)
    return [
        " ".join(generator.choices(symbols, [generator.random() for _ in symbols], k=length))
        for _ in range(number)
    ]


def test_dyck_is_small():
    model = crasp.compile(crasp.load("dyck1"))
    assert model.num_layers == 4
    assert model.num_parameters == Stock(model).network.num_parameters() <= 5000


def test_dead_code_and_repeats_cost_nothing():
    plain = compiled("Y := #(#Q_a > #Q_b) > 0")
    padded = compiled(
        "Dead := #(#(#Q_b > 3) > 1)\nP := 2 * #Q_b < #Q_a + #Q_a\n"
        "Y := #P > 0 and #(#Q_a > #Q_b) > 0"
    )
    assert padded.num_parameters == plain.num_parameters


def test_dimensions_are_reused():
    shallow, deep = (crasp.compile(crasp.library.piecewise_testable("ab" * k)) for k in (2, 20))
    assert len(deep.dimensions) == len(shallow.dimensions)
    assert deep.accepts_all(["ab" * 20, "ab" * 19 + "ba"]).tolist() == [True, False]


def test_a_wide_xor():
    lines = [
        f"P{k} := #Q_a > #Q_b + {k}\nX{k + 1} := X{k} and not P{k} or not X{k} and P{k}"
        for k in range(40)
    ]
    model = assert_exact("\n".join(["X0 := false", *lines]), ["a" * 50 + "b" * 60])
    assert model.num_parameters < 100_000


@pytest.mark.parametrize(
    ("term", "dtypes"),
    [
        ("(#Q_a > {k} ? 1 : 0)", DTYPES),
        ("(#Q_a > {k} ? {k} : -3)", DTYPES),
        ("(#Q_a > {k} ? #Q_b : #Q_c)", DTYPES),
        ("(#Q_a > {k} ? {k} * #Q_b : #Q_c)", ["float32"]),
        ("max(#Q_a - {k}, #[j < i] Q_b)", ["float32"]),
        ("(Q_b ? min(#(#Q_a > {k}), #Q_b) : {k})", ["float32"]),
    ],
)
def test_a_sum_of_forty_conditionals(term, dtypes):
    total = " + ".join(term.format(k=k) for k in range(40))
    text = f"S := {total}\nY := S > 20 * #Q_c or S = #Q_b"
    model = assert_exact(text, random_words("abc", 400), dtypes)
    assert model.num_parameters < 5_000_000


def test_a_count_computed_as_a_number_is_exact_up_to_its_limit_and_refused_past_it():
    total = " + ".join(f"(#Q_a > {k} ? #(#1 > {k}) : 0)" for k in range(12))
    program = crasp.parse(f"Y := {total} = 12 * #1 - 66")
    model = crasp.compile(program)
    word = "a" * model.exact_lengths.runtime
    assert model.run(word)[12:].all()
    assert Stock(model).verdicts([word[:6000]]) == [prefix_verdicts(program, word[:6000])]
    with pytest.raises(crasp.WordError, match=f"exact to {len(word):,}"):
        model.accepts(word + "a")


@pytest.mark.parametrize("constant", [31, 32, 33, 96, 97, 257, 1001])
def test_constants_that_bfloat16_cannot_hold(constant):
    word = "a" * (constant + 40) + "b" * 80
    assert_exact(f"Y := #Q_a - #Q_b = {constant} or #[j < i] Q_a + {constant} < 3 * #Q_b", [word])


def test_a_constant_that_the_first_positions_help_to_supply():
    assert_exact("Y := 50 * #Q_a + #Q_b = 100001", ["a" * 1999 + "b" * 60, "b" + "a" * 2001])
    assert_exact("Y := 100001 - 50 * #Q_a - #Q_b < 1", ["a" * 1999 + "b" * 60])


def test_offsets_far_from_zero():
    assert_exact("Y := min(#Q_a, 1001) = #Q_b", ["a" * 1100 + "b" * 1100, "ab" * 20])
    assert_exact(
        "Y := 100 * #[j < i] Q_a = 99 * #[j < i] Q_b", ["ab" * 99 + "bab", "b" + "ab" * 101]
    )
    assert_exact("Y := (Q_a ? 1001 : 0) + (#Q_b > 1 ? 777 : 1) = 1778", ["ababab"])


def test_a_conjunction_with_more_operands_than_bfloat16_can_count():
    conditions = " and ".join(f"(#Q_a != {k} or Q_b)" for k in range(2, 700, 2))
    assert_exact(f"Y := {conditions}", ["a" * 9 + "b" + "a" * 700])


def test_large_coefficients():
    words = ["ab" * 1000 + "bb", "b" * 1000 + "a" * 1001]
    assert_exact("Y := 1000 * #Q_a >= 1 * #Q_b", words)
    assert_exact("Y := 1000 * #Q_a >= 999 * #Q_b", words, ["float32"])
    assert_exact("Y := 257 * #Q_a >= #(#Q_b > 1)", words, ["float32"])
    assert_exact("Y := 1001001001 * #Q_a >= 1001001001 * #Q_b", words)


@pytest.mark.parametrize(
    "count",
    ["1000000 * #Q_a", f"#Q_a + {2**24}", f"{10**400} * #Q_a", f"(Q_a ? {10**30} : 1)"],
)
def test_numbers_too_large_for_float32_are_refused(count):
    program = crasp.parse(f"Big := {count} > #Q_b\nY := #Big > 0")
    assert program.accepts("ab")
    with pytest.raises(crasp.CompileError, match=r"(Big|Y) cannot be compiled exactly"):
        crasp.compile(program)


def test_a_model_over_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr("crasp.network.limits.MAX_PARAMETERS", 2000)
    with pytest.raises(crasp.CompileError, match="the limit is 2,000"):
        crasp.compile(crasp.load("dyck1"))


@pytest.mark.parametrize("text", ["true", "false", "Q_a", "not Q_a", "#1 = 0", "#false < 1"])
def test_trivial_programs(text):
    program = crasp.parse(f"Y := {text}")
    words = list(all_words("ab", 3))
    expected = [prefix_verdicts(program, word) for word in words]
    assert Stock(crasp.compile(program)).verdicts(words, "left") == expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda network: network.layers[2].value[1:].fill(0),
        lambda network: network.unembedding.fill(np.nan),
    ],
)
def test_compile_refuses_weights_that_disagree(monkeypatch, damage):
    write = Layout.write

    def damaged(layout, network):
        write(layout, network)
        damage(network)

    monkeypatch.setattr(Layout, "write", damaged)
    with pytest.raises(crasp.CompileError, match="no model was made"):
        crasp.compile(crasp.load("dyck1"))
    assert crasp.compile(crasp.load("dyck1"), check=False).num_layers == 4


def test_compile_takes_only_a_program():
    with pytest.raises(crasp.CompileError, match=r"crasp\.load"):
        crasp.compile("dyck1")
