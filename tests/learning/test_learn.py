"""Learning C-RASP from labelled words."""

import pickle
from itertools import product
from random import Random

import numpy as np
import pytest

import crasp
from crasp.learning.minimizing.size import is_plain
from crasp.library import bounded_dyck, piecewise_testable

PAIRS = "alphabet a b c; P := #[j = i - 1] Q_a > 0; "


def examples(program, count=500, lengths=(0, 40), field="label", **options):
    records = crasp.sample(program, count, lengths, **options)
    return [x["word"] for x in records], [x[field] for x in records]


def all_words(symbols, longest):
    return ["".join(x) for size in range(longest + 1) for x in product(symbols, repeat=size)]


@pytest.mark.parametrize(
    "target",
    [
        crasp.load("dyck1"),
        crasp.load("anbn"),
        crasp.load("aa_star"),
        crasp.load("tomita4"),
        crasp.load("tomita7"),
        bounded_dyck(3),
        piecewise_testable("abbca", "abc"),
        crasp.parse(PAIRS + "Y := #(P and Q_b) > #(P and Q_c)"),
        crasp.parse("alphabet a b; Y := 3 * #Q_a > 5 * #Q_b + 2"),
        crasp.parse("alphabet a b; Y := #(#[i - 4 <= j <= i] Q_a >= 4) = 0"),
        crasp.parse("alphabet the cat; Y := max(#Q_the, 3) < #(#Q_cat > #Q_the)"),
    ],
    ids=lambda program: program.description or program.names[-1],
)
def test_a_language_is_learned_and_proved(target):
    learned = crasp.learn(*examples(target))
    assert crasp.equivalent(learned, target)
    assert is_plain(learned.listing) == is_plain(target.listing)
    assert len(learned.names) <= 7
    assert crasp.parse(str(learned)) == learned == pickle.loads(pickle.dumps(learned))


def test_a_window_is_used_only_where_the_language_needs_one():
    for symbols, needs_window in (("ab", False), ("abc", True)):
        words, labels = examples(f"[{symbols}]*ab[{symbols}]*", lengths=(0, 12))
        assert is_plain(crasp.learn(words, labels).listing) != needs_window
    with pytest.raises(crasp.NotLearned) as raised:
        crasp.learn(words, labels, 0.3, extensions=False)
    assert is_plain(raised.value.best.listing)


def test_a_language_with_one_word_of_each_length_is_not_taken_for_a_larger_one():
    target = crasp.from_regex("(abab)*", extensions=True)
    pairs = [
        x for x in zip(*examples(target), strict=True) if x[0] != "ab" * (len(x[0]) // 2) or x[1]
    ]
    assert crasp.equivalent(crasp.learn(*zip(*pairs, strict=True)), target)


@pytest.mark.parametrize("pattern", ["(ca)*(cb)*", "acabcc+", "hello"])
def test_a_narrow_language_is_not_taken_for_a_larger_one(pattern):
    target = crasp.from_regex(pattern, syntax="python")
    assert crasp.equivalent(crasp.learn(*examples(target, 600, (0, 20))), target)


def test_parity_is_refused_with_the_reason_and_not_memorised():
    words, labels = examples("0*(10*10*)*", 200, (0, 12))
    with pytest.raises(crasp.NotLearned, match="an automaton of 2 states, whose language plain"):
        crasp.learn(words, labels, extensions=False)


def test_labels_at_each_position_of_more_words_than_the_search_sees():
    target = crasp.parse("""alphabet a b
        OUTPUT(far) := #Q_a > #Q_b + 13; OUTPUT(up) := #Q_a > #Q_b; OUTPUT(7) := #Q_a < #Q_b""")
    words, labels = examples(target, 300, (1, 70), "prefix_labels", prefixes=True)
    learned = crasp.learn(words, [[7 if x == "7" else x for x in row] for row in labels])
    assert learned.labels_all(words) == labels
    assert crasp.equivalent(learned, target)


def test_the_forms_of_words_and_labels():
    words = all_words("ab", 5)
    labels = [word.count("a") > word.count("b") for word in words]
    first = crasp.learn(words, labels)
    assert crasp.equivalent(first, crasp.load("majority"))
    assert crasp.learn(np.array(words), np.array(labels, float)) == first
    assert crasp.learn(map(tuple, words), map(int, labels)) == first
    assert crasp.learn(map(" ".join, words), labels) == first
    mixed = [first.run(word) if len(word) == 3 else first.accepts(word) for word in words]
    assert crasp.learn(words, mixed) == first
    named = crasp.learn(words, ["x" if label else "y" for label in labels], alphabet="abc")
    assert (named.alphabet, named.labels("abb")) == (("a", "b", "c"), ["x", "y", "y"])


def test_symbols_stay_text():
    symbols = ['"', "}", "\\", "//", "EOS", "é"]
    words = [list(x) for x in product(symbols, repeat=2)]
    labels = ['"' if word[0] == word[1] == "}" else "/*" if '"' in word else "i" for word in words]
    assert crasp.parse(str(crasp.learn(words, labels))).answers(words) == labels


@pytest.mark.parametrize(
    "labels", [[True] * 3, [False] * 3, ["x"] * 3, [True, False, True], [1, 2, None]]
)
def test_very_few_examples_are_fitted(labels):
    wanted = [x if x in (None, "x") or isinstance(x, bool) else str(x) for x in labels]
    assert crasp.learn(["", "ab", "ba"], labels).answers(["", "ab", "ba"]) == wanted


@pytest.mark.parametrize("name", ["dyck1", "majority"])
def test_wrong_labels_are_listed(name):
    words, labels = examples(name, 400)
    flipped = sorted(Random(0).sample(range(400), 8))
    labels = [label != (k in flipped) for k, label in enumerate(labels)]
    learned = crasp.learn(words, labels, noise=0.02)
    assert crasp.equivalent(learned, crasp.load(name))
    assert [x.example for x in learned.suspects] == flipped
    assert all(x.word == words[x.example] and x.label != x.answer for x in learned.suspects)


def test_a_test_that_serves_one_example_is_pointed_out():
    words = all_words("ab", 6)
    labels = [word.count("a") > word.count("b") or word == "bbbbbb" for word in words]
    learned = crasp.learn(words, labels)
    assert learned.answers(words) == labels
    assert "for the sake of just 1 example." in str(learned)


def test_random_labels_are_not_learned():
    words = [f"{k:b}" for k in range(500)]
    labels = Random(0).choices([0, 1], k=500)
    with pytest.raises(crasp.NotLearned, match=r"wrong on \d+ of 500 labels") as raised:
        crasp.learn(words, labels, 0.5)
    best = pickle.loads(pickle.dumps(raised.value)).best
    assert (best.accepts_all(words) != labels).sum() == len(raised.value.best.suspects) > 100


def test_a_seed_gives_one_program():
    words, labels = examples("dyck1", 3000, (0, 12))
    assert str(crasp.learn(words, labels, seed=3)) == str(crasp.learn(words, labels, seed=3))


@pytest.mark.parametrize(
    ("words", "labels", "options", "message"),
    [
        (["ab", "b", "ab"], [1, 0, 0], {}, r'"ab" has accept at words.0. and reject at words.2'),
        (["ab", "a"], [["x", "y"], "y"], {}, r'"x" at words.0. .position 1. and "y" at words.1'),
        (["a", "a", "b"], [1, 0, 0], {"noise": 0.2}, "at least 1 of 3 labels must be wrong"),
        (["a", "ab"], [1, [1]], {}, r"words\[1\]: the word has 2 symbols and 1 label"),
        (["a"], [1, 0], {}, "1 word and 2 labels"),
        ("ab", [1, 0], {}, "words must be a list"),
        ([], [], {}, "there are no examples"),
        ([""], [1], {}, "no word has a symbol"),
        (["a", 3], [1, 0], {}, r"words\[1\]: a word is a string or a list"),
        (["a", ["b c"]], [1, 0], {}, r"words\[1\]: .*white space"),
        (["a", "b\x1b"], [1, 0], {}, r"words\[1\]: .*control"),
        (["a", "b"], [1, 0], {"alphabet": "a"}, r'words\[1\]: symbol "b"'),
        (["a", "b"], [0.5, 1], {}, r"words\[0\]: a label is"),
        (["a", "b"], ["x", True], {}, r"words\[1\]: True is a verdict"),
        (["a", "b"], ["x", "y z"], {}, r"words\[1\]: .*white space"),
        (["a", "b"], ["x", {}], {}, r"words\[1\]: \{\} is not a label"),
        (["a"], [None], {}, "every label is None"),
        (["a" * 100_001], [1], {}, "may have 100,000 symbols"),
        ([[str(k)] for k in range(1001)], [1] * 1001, {}, "the limit is 1,000"),
        (["a" * k for k in range(257)], range(257), {}, "the limit is 256"),
        (["a"], [1], {"noise": 0.5}, "noise is a share"),
        (["a"], [1], {"timeout": 0}, "the timeout must be above 0"),
        (["a"], [1], {"seed": -1}, "seed must be"),
    ],
    ids=lambda x: x[:30] if isinstance(x, str) else "",
)  # fmt: skip
def test_bad_input(words, labels, options, message):
    with pytest.raises(crasp.CraspError, match=message):
        crasp.learn(words, labels, **options)
