"""Minimizing, and the measure of size."""

from itertools import product
from random import Random

import pytest

import crasp
from crasp.learning.minimizing.enumeration import Enumeration
from crasp.learning.minimizing.size import size

from support.effort import EXAMPLES
from support.generated import random_definitions, written
from support.reference import evaluate

WORDS = [x for length in range(5) for x in product("ab", repeat=length)]


@pytest.mark.parametrize(
    ("text", "in_core"),
    [
        ("Y := #Q_a > 0", "Y := 1 <= #Q_a"),
        ("C := #Q_a; Y := 0 = C", "Y := not 1 <= #Q_a"),
        ("Y := #Q_a < 3", "Y := not 1 + 1 + 1 <= #Q_a"),
        ("Y := #Q_a != #Q_b", "Y := not (#Q_a <= #Q_b and (#Q_b) <= #Q_a)"),
        ("K := 1 + 1; Y := (#Q_a) * K >= -1", "Y := 1 - 1 - 1 <= #Q_a + #Q_a"),
        ("Y := Q_a or false", "Y := not (not Q_a and not not true)"),
        ("Y := Q_a -> Q_b", "Y := not (Q_a and not Q_b)"),
        ("Y := Q_a <-> Q_b", "Y := not (Q_a and not Q_b) and not (Q_b and not Q_a)"),
        (
            "Y := 1 <= max(1, #Q_a, 1) <= #Q_b",
            "M := max(1, max(#Q_a, 1)); Y := 1 <= M and M <= #Q_b",
        ),
    ],
)
def test_an_operator_counts_as_what_it_abbreviates(text, in_core):
    short, long = (crasp.parse(f"alphabet a b; {x}") for x in (text, in_core))
    assert short.answers(WORDS) == long.answers(WORDS)
    assert size(short.listing) == size(long.listing)


def core_formulas(largest):
    """Each formula of each size as text, with no two merged."""
    truths, numbers = {1: ["Q_a", "Q_b", "true"]}, {1: ["1"]}
    for total in range(2, largest + 1):

        def of(*tables, total=total):
            for sizes in product(range(1, total), repeat=len(tables)):
                if sum(sizes) == total - 1:
                    yield from product(*map(dict.get, tables, sizes))

        signs = "({} + {})", "({} - {})", "min({}, {})", "max({}, {})"
        new = [f"(#{x})" for (x,) in of(truths)]
        new += [sign.format(*x) for x in of(numbers, numbers) for sign in signs]
        new += ["({} ? {} : {})".format(*x) for x in of(truths, numbers, numbers)]
        truths[total] = [f"(not {x})" for (x,) in of(truths)]
        truths[total] += ["({} and {})".format(*x) for x in of(truths, truths)]
        truths[total] += ["({} <= {})".format(*x) for x in of(numbers, numbers)]
        numbers[total] = new
    return truths


def test_the_enumeration_misses_no_formula():
    random = Random(0)
    for total, texts in core_formulas(8).items():
        for text in random.choices(texts, k=EXAMPLES // 10):
            program = crasp.parse(f"alphabet a b; Y := {text}")
            assert size(program.listing) == total + 1
            enumeration = Enumeration(program, WORDS, 10**8)
            found = next(filter(None, map(enumeration.matches, range(1, total + 1))))
            assert all(x.answers(WORDS) == program.answers(WORDS) for x in found), text


@pytest.mark.parametrize(
    ("name", "least"), [("astar_bstar", 9), ("astar_bstar_astar", 15), ("anbn", 15), ("dyck1", 15)]
)
def test_the_known_minima(name, least):
    found = crasp.minimize(crasp.load(name))
    assert (found.size, found.least_size, found.is_minimal) == (least, least, True)
    assert crasp.equivalent(crasp.parse(str(found)), crasp.load(name))
    assert "Proved minimal" in str(found)


def test_minimal_is_said_only_where_it_is_proved():
    rare = crasp.parse("alphabet a b; Y := #Q_a > 0 and #Q_b != 700")
    for program, options in ((rare, {"quick": True}), (crasp.load("dyck1"), {"timeout": 1e-6})):
        found = crasp.minimize(program, **options)
        assert crasp.equivalent(found, program)
        assert not found.is_minimal
        assert "minimal" not in str(found)


def test_a_shallower_program():
    deep = crasp.parse("alphabet a b; Y := #(#(#Q_a > 0) > 0) > 0 and #(Q_b or #Q_a < 0) > #Q_a")
    found = crasp.minimize(deep, by="depth")
    assert (found.depth, found.is_minimal) == (1, True)
    assert crasp.equivalent(found, deep)
    assert crasp.minimize(crasp.load("astar_bstar"), by="depth").is_minimal


def test_symbols_outside_an_open_alphabet_count():
    found = crasp.minimize(
        crasp.parse("Y := #Q_a + #Q_b = #true and #Q_b = #true - #Q_a"), quick=True
    )
    assert found.size < found.original_size
    assert [found.accepts(x) for x in ("ab", "axb")] == [True, False]


def test_generators_labels_and_matches():
    generator = crasp.minimize(crasp.load("dyck1_generator"))
    assert generator.size < generator.original_size
    words = ["))(()", "(()))"]
    assert str(generator.allowed_all(words)) == str(generator.original.allowed_all(words))
    labelled = crasp.parse("alphabet a b; OUTPUT(x) := Q_a and #Q_a > 0; OUTPUT(y) := #Q_a < #Q_b")
    found = crasp.minimize(labelled)
    assert found.size < found.original_size
    assert found.labels_all(WORDS) == labelled.labels_all(WORDS)
    text = "Y := #[j < i, c_j = c_i] true > 0 and #true > 0"
    found = crasp.minimize(matching := crasp.parse(f"alphabet a b; {text}"), 2)
    assert found.size < found.original_size
    assert found.answers(WORDS) == matching.answers(WORDS)
    with pytest.raises(crasp.CraspError, match="needs an alphabet line"):
        crasp.minimize(crasp.parse(text))


def test_generated_programs_keep_their_meaning():
    smaller = 0
    for seed in range(EXAMPLES // 6):
        random = Random(seed)
        given = written(random_definitions(random, seed % 3), seed % 2, random)
        found = crasp.minimize(program := crasp.parse(given.text), 0.5)
        assert found.size <= found.original_size
        assert found.depth <= program.depth
        smaller += found.size < found.original_size
        for length in (0, 1, 3, 8, 30):
            word = random.choices("abc" if given.declared else "abcx", k=length)
            wanted = evaluate(given.definitions, word)[program.names[-1]][-1]
            assert crasp.parse(str(found)).accepts(word) == wanted, seed
    assert smaller > EXAMPLES // 24
