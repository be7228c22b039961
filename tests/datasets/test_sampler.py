"""Labelled words: right, balanced, varied, and distributed as the manual says."""

import json
from collections import Counter
from itertools import compress
from random import Random

import numpy as np
import pytest

import crasp
from crasp.datasets import graph, paths
from crasp.states.claims import Claim
from crasp.states.product import Product

from support.generated import random_definitions, written
from support.reference import all_words


@pytest.mark.parametrize(("name", "different"), [("anbncn", 160), ("dyck1", 900), ("hello", 1)])
def test_rare_positives_are_found_up_to_length_500(name, different):
    program = crasp.load(name)
    records = crasp.sample(program, 2000, (0, 500))
    assert program.accepts_all([x["word"] for x in records]).tolist() == [
        x["label"] for x in records
    ]
    assert Counter(x["kind"] for x in records) == {
        "positive": 1000,
        "near_miss": 500,
        "random": 500,
    }
    assert len({x["word"] for x in records if x["label"]}) >= different
    assert all(x["length"] == len(x["word"]) <= 500 for x in records)
    assert not any("may be some" in note for note in records.notes)


@pytest.mark.parametrize(("name", "positive"), [("dyck1", 1), ("majority", 1), ("contains_ab", 0)])
def test_words_of_one_length_are_uniform(name, positive):
    program, length = crasp.load(name), 8 if name == "dyck1" else 4
    words = [w for w in all_words(program.alphabet, length) if len(w) == length]
    words = [w for w in words if program.accepts(w) == positive]
    records = crasp.sample(program, 300 * len(words), length, positive=positive, near_miss=0)
    counts = Counter(x["word"] for x in records)
    assert set(counts) == set(words)
    assert 230 < min(counts.values()) <= max(counts.values()) < 370


def test_symbols_that_the_program_treats_alike_are_all_used():
    program = crasp.parse('alphabet "a" "b" "c" "d"\nY := #Q_a = 19')
    words = Counter(x["word"].replace("a", "") for x in crasp.sample(program, 900, 20, positive=1))
    assert sorted(words) == ["b", "c", "d"]
    assert min(words.values()) > 250


def test_near_misses_are_one_edit_from_a_positive():
    for record in crasp.sample(crasp.load("anbncn"), 200, 30, positive=0, near_miss=1):
        changes = sum(
            x != y for x, y in zip(record["word"], "a" * 10 + "b" * 10 + "c" * 10, strict=True)
        )
        assert (record["kind"], record["label"]) == ("near_miss", False)
        assert changes in (1, 2)


def test_a_length_is_called_empty_only_if_it_is():
    for seed in range(60):
        random = Random(seed)
        program = crasp.parse(
            written(random_definitions(random, random.randint(1, 3)), True, random).text
        )
        words = list(all_words("abc", 6))
        present = {len(w) for w, x in zip(words, program.accepts_all(words), strict=True) if x}
        if present:
            assert {x["length"] for x in crasp.sample(program, 150, (0, 6), positive=1)} == present
        else:
            with pytest.raises(
                crasp.GenerationError, match="no word is accepted at 7 lengths: 0-6"
            ):
                crasp.sample(program, 1, (0, 6))


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(graph, "MAX_WORK", 20_000)
    records = crasp.sample(crasp.load("shuffle_dyck"), 100, (80, 81), positive=1)
    assert {x["length"] for x in records} == {80}
    assert "though there may be some, at length 81" in records.notes[0]
    assert "not uniform" in records.notes[1]


def test_states_are_left_out_only_if_no_word_goes_through_them():
    """A conjunction of comparisons is what tells the search that a state is too far off."""
    words = list(all_words("abc", 7))
    for seed in range(60):
        random = Random(seed)
        counts = ["#Q_a", "#Q_b", "#Q_c", "#(#Q_a > #Q_b)", "(#[j < i] Q_a)", "(#[j <= i - 2] Q_b)"]
        parts = [
            f"{random.choice([1, 2, -3])} * {random.choice(counts)} {relation} "
            f"{random.choice(counts)} + {random.randint(-4, 4)}"
            for relation in random.choices(["=", "=", "<", "<=", ">", ">=", "!="], k=1 + seed % 3)
        ]
        program = crasp.parse(f"alphabet a b c\nY := {' and '.join(parts)}")
        system = Product(Claim("empty", (program,), program.alphabet)).system
        counted = paths.PathCounts(graph.Explorer(system, 7).graph(1), system.groups, 7, 1)
        found = [np.exp(row.take(counted._start, mode="clip")) for row in counted._counts[1:]]
        accepted = Counter(len(x) for x in compress(words, program.accepts_all(words)))
        assert found == pytest.approx([accepted[length] for length in range(1, 8)], 1e-4), seed


BLOCKS = "V := Q_a and #Q_b + #Q_c + #Q_d > 0 or Q_b and #Q_c + #Q_d > 0 or Q_c and #Q_d > 0"
OUT_OF_REACH = {  # the program, and whether a length has a word
    "a b": ("Y := #[i - 24 <= j <= i] Q_a <= 3", lambda n: True),
    "a b c": ("Y := #Q_a = 60 and #Q_b = 71", lambda n: n >= 131),
    "b a": ("Y := #[i - 40 <= j <= i] Q_a = 38 and i % 7 = 3 and #Q_b > 9", lambda n: n % 7 == 3),
    "a b c d": (f"{BLOCKS}\nY := #V = 0 and #Q_a = #Q_c and #Q_b = #Q_d", lambda n: n % 2 == 0),
    "a b c d e": ("Y := #Q_a = #Q_b = #Q_c = #Q_d = #Q_e", lambda n: n % 5 == 0),
    "a b c sep": (
        "C_σ := #Q_σ for σ in {a, b, c}\nY := #Q_sep = 1 and Q_sep and C_a > C_b > C_c",
        lambda n: True,
    ),
}


@pytest.mark.parametrize("alphabet", OUT_OF_REACH)
def test_varied_words_at_every_length_where_paths_cannot_be_counted(alphabet, monkeypatch):
    monkeypatch.setattr(graph, "MAX_WORK", 200_000)
    text, has_words = OUT_OF_REACH[alphabet]
    program = crasp.parse(f"alphabet {alphabet}\n{text}")
    records = crasp.sample(program, 400, (120, 150), positive=1, near_miss=0)
    assert {x["length"] for x in records} == set(filter(has_words, range(120, 151)))
    assert all(program.accepts(x["word"]) for x in records)
    assert len({x["word"] for x in records}) > 250
    assert "not uniform" in records.notes[-1]


def test_a_wider_range_has_all_the_lengths_of_a_narrow_one():
    program = crasp.load("anbncn")
    for longest in (300, 5000):
        (accepted,) = crasp.Sampler(program, 1, (0, longest), positive=1)._source._classes.values()
        assert accepted.among(range(longest + 1)) == list(range(0, longest + 1, 3))
    assert crasp.sample(program, 1, 900, positive=1)[0]["word"] == "a" * 300 + "b" * 300 + "c" * 300


def test_a_table_that_is_cut_short_keeps_to_the_nearest_states(monkeypatch):
    monkeypatch.setattr(paths, "MAX_CELLS", 4000)
    records = crasp.sample(crasp.load("dyck1"), 300, (0, 100), positive=1)
    assert max(x["length"] for x in records) > 90
    assert "not uniform" in records.notes[-1]


def test_seeds_ranges_prefixes_and_whole_words():
    program = crasp.parse('alphabet "the" "cat"\nY := #"the" = #"cat"')
    records = crasp.sample(program, 10, [(2, 4), range(100, 102)], seed=3, prefixes=True)
    assert records == crasp.sample(program, 10, [(2, 4), (100, 101)], seed=3, prefixes=True)
    assert records != crasp.sample(program, 10, [(2, 4), (100, 101)], seed=4, prefixes=True)
    assert [x["length"] > 4 for x in records] == [False] * 10 + [True] * 10
    assert all(x["prefix_labels"] == program.run(x["word"]).tolist() for x in records)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": (6, 9)}, "no word is accepted at 4 lengths: 6-9; choose other lengths"),
        ({"lengths": (9, 6)}, "from a least to a greatest"),
        ({"lengths": 10**9}, "within 0 to 5,000"),
        ({"lengths": []}, "at least one range"),
        ({"positive": 2}, "a share from 0 to 1"),
        ({"count": -1}, "at least 0"),
        ({"count": 10**12}, "too many words"),
        ({"alphabet": "hex"}, '"x"'),
    ],
)
def test_refusals(options, message):
    with pytest.raises(crasp.CraspError, match=message):
        crasp.sample(crasp.load("hello"), **options)


def test_the_command(cli):
    lines = cli("sample", "dyck1", "-n", "4", "--length", "2-6", "--length", "40").splitlines()
    records = list(map(json.loads, lines))
    assert records == crasp.sample(crasp.load("dyck1"), 4, [(2, 6), 40])
    assert (
        json.loads(cli("sample", "dyck1", "-n", "4", "--length", "2-6", "--length", "40", "--json"))
        == records
    )
    assert "no word is accepted at length 7" in cli("sample", "dyck1", "--length", "7", status=2)
    assert "a range such as" in cli("sample", "dyck1", "--length", "long", status=2)


def test_a_sampler_yields_the_records_of_sample():
    arguments = crasp.load("dyck1"), 20, [(3, 6), 40]
    sampler, records = crasp.Sampler(*arguments, seed=5), crasp.sample(*arguments, seed=5)
    assert list(sampler) == records
    assert tuple(sampler.notes) == records.notes
    assert "no word is accepted at 2 lengths" in sampler.notes[0]


def test_a_sampler_yields_more_words_than_could_be_held():
    program = crasp.load("majority")
    first = next(iter(crasp.Sampler(program, 10**12, 300, near_miss=0)))
    assert (first["length"], first["label"]) == (300, program.accepts(first["word"]))


def test_a_sampler_refuses_before_its_first_record():
    with pytest.raises(crasp.GenerationError, match="no word is accepted at length 7"):
        crasp.Sampler(crasp.load("dyck1"), 5, [4, 7])
    with pytest.raises(crasp.CraspError, match="there is no file or bundled program called dyck"):
        crasp.Sampler("dyck")
