"""What could be misread as examples is refused, and state merging keeps to its bound."""

from itertools import product
from random import Random
from unittest import mock

import pytest

import crasp
from crasp.learning import merging, regular
from crasp.learning.examples import Examples, rows_of
from crasp.learning.tables import read_table

WORDS = ["".join(x) for size in (1, 2, 3) for x in product("ab", repeat=size)]
VERDICTS = [f"{x},{int(x.count('a') > x.count('b'))}" for x in WORDS]
COUNTS = [f"{x},{x.count('a')}" for x in WORDS]
LETTERS = [f"{x},{x[-1].upper()}" for x in WORDS]


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ([*VERDICTS, "Total,6"], 15),
        ([*VERDICTS, "Total,1"], 15),
        ([*VERDICTS, "Summe,2"], 15),
        ([*VERDICTS, ",6"], 15),
        ([*VERDICTS, "Σ,6"], 15),
        ([*VERDICTS, "aaaa,l"], 15),
        ([*VERDICTS, "aaaa,?", "aaab,NA", "aaba,NA"], 15),
        ([*VERDICTS[:7], "Subtotal,1", *VERDICTS[7:]], 8),
        ([*VERDICTS, *VERDICTS, "aaaa,2"], 29),
        ([*COUNTS, ",17"], 15),
        ([*COUNTS, "Gesamt,17"], 15),
        ([*LETTERS, "count,14"], 15),
        (["w,l", *VERDICTS], 1),
        (["w,l", *LETTERS], 1),
    ],
)
def test_a_row_that_is_no_example_is_refused(rows, line):
    with pytest.raises(crasp.CraspError, match=f"^table:{line}: "):
        read_table(rows, "table", rasp=False)


@pytest.mark.parametrize(
    "rows",
    [
        VERDICTS,
        [*VERDICTS, "c,0"],
        [*VERDICTS, "aaaa,<none>"],
        [*COUNTS, ",0"],
        [*LETTERS, ",none"],
        COUNTS[:6],
        ["sum,1", "must,0", "mum,1", "us,0", "tut,0", "smut,1"],
    ],
)
def test_an_unusual_example_is_kept(rows):
    assert len(read_table(rows, "table", rasp=False).items) == len(rows)


@pytest.mark.parametrize(
    ("words", "alphabet"),
    [
        (["cat", "dog", "cow", "hen", "pig", "cat dog"], "cat dog cow hen pig"),
        (["a b", "b a", "aab", "b b a"], "a b"),
        (["1 2", "10", "2 1 1"], "1 2 10"),
    ],
)
def test_words_with_and_without_spaces_need_an_alphabet(words, alphabet):
    labels = [True] + [False] * (len(words) - 1)
    with pytest.raises(crasp.CraspError, match="may be one symbol or several"):
        crasp.learn(words, labels)
    assert Examples.of(rows_of(words, labels), alphabet).alphabet.symbols == (*alphabet.split(),)


def test_states_are_merged_on_a_bounded_number_of_prefixes():
    random = Random(0)
    words = ["".join(random.choices("ab", k=random.randint(20, 90))) for _ in range(300)]
    examples = Examples.of(rows_of(words, [x.count("a") % 2 for x in words]))
    with mock.patch.object(merging, "likeliest", return_value=None) as likeliest:
        assert regular.SecondOpinion(examples, examples.majority(), 0).automaton is None
    _, merged, _ = likeliest.call_args.args
    prefixes = {word[: k + 1] for word in merged for k in range(len(word))}
    assert regular._PREFIXES < len(prefixes) <= regular._PREFIXES + 90 <= 2500
    lengths = sorted(len(x) for x in words if x.count("a") % 2)
    assert sorted(map(len, merged)) == lengths[: len(merged)] != lengths
