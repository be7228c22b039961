"""RASP in Python: the notation, the library, and the faults that other interpreters have."""

import gc
import math
import pickle
import re
import tracemalloc
from collections import Counter
from fractions import Fraction
from random import Random

import numpy as np
import pytest

import crasp
from crasp.rasp import (
    SOp,
    aggregate,
    evaluation,
    indices,
    key,
    length,
    library,
    query,
    select,
    selector_width,
    tokens,
    where,
)
from crasp.rasp.library import before, everywhere, so_far

from support.effort import sized
from support.reference import all_words


@pytest.fixture(params=["lists", "arrays"])
def both(request, monkeypatch):
    if request.param == "arrays":
        monkeypatch.setattr(evaluation, "SHORT", 0)


def test_the_talks_shift(both):
    def shift(i=1, default="_", seq=tokens):
        return (key(indices) == query(indices - i)).value(seq, default).name("shift")

    assert list(shift(2)("hello")) == ["_", "_", "h", "e", "l"]
    assert shift(2).input("hello").toseq() == ["_", "_", "h", "e", "l"]
    assert repr(shift(2)) == "['_', '_', 'h', 'e', 'l']"
    assert shift()("") == []


def test_means_are_exact(both):
    word = [1] * 15 + [0] * 7
    assert (aggregate(everywhere, tokens) * 22 == 15)(word) == [True] * 22
    assert aggregate(so_far, tokens)([1, 0, 0]) == [1, Fraction(1, 2), Fraction(1, 3)]
    assert (aggregate(everywhere, indices == 0) >= 0.1)("0123456789")[0] is True
    assert everywhere.value(tokens)([1e16, 1.0, -1e16]) == [1.0] * 3


def test_a_string_is_one_constant(both):
    assert (tokens == "ab")(["ab", "b", "c"]) == [True, False, False]
    assert (tokens == ["a", "c"])("ab") == [True, False]


def test_negation_is_logical(both):
    assert selector_width(~(key(tokens) == query(tokens)))([1, 1, 2]) == [1, 1, 2]
    assert repr((~(tokens == 1))([1, 2])) == "[False, True]"


@pytest.mark.parametrize(
    "function",
    [
        *(lambda x: 1 - x, lambda x: -x, lambda x: x // 2, lambda x: 7 // x, lambda x: 7 % x),
        *(lambda x: 2**x, lambda x: x**2, lambda x: 1 << x, lambda x: 9 >> x, lambda x: x >> 1),
        *(lambda x: 6 & x, lambda x: 4 | x, lambda x: 5 ^ x, lambda x: abs(2 - x), lambda x: +x),
        *(lambda x: 3 < x, lambda x: 1 / x * 4, lambda x: round(x / 8), lambda x: math.ceil(x / 3)),  # noqa: SIM300
        *(lambda x: divmod(9, x)[1], lambda x: np.int64(2) * x, lambda x: x * 10**30 + x),
        *(lambda x: "ab" * x, lambda x: math.trunc(-x / 3), lambda x: round(x * 0.123, 1)),
    ],
)
def test_operators_on_both_sides(both, function):
    assert function(tokens)([1, 2, 4]) == list(map(function, [1, 2, 4]))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: (tokens == "a") and (indices == 0), "use &"),
        (lambda: 0 < indices < 3, "chained comparisons"),
        (lambda: key(tokens) == query(tokens) & before, "brackets around each comparison"),
        (lambda: key(indices) == query(indices) - 1, "do arithmetic inside"),
        (lambda: key(tokens) == tokens, "with a query"),
        (lambda: tokens == query(tokens), "with a query"),
        (lambda: before & (tokens == "a"), "takes a selector"),
        (lambda: tokens + before, "not a sequence"),
        (lambda: aggregate(tokens, tokens), "takes a selector"),
        (lambda: select(tokens, tokens, "="), "select takes one of"),
        (lambda: tokens.map(3), "expected a function"),
        (lambda: list(tokens), "only on an input"),
        (lambda: tokens(5), "a string or a list"),
        (lambda: tokens.name(""), "a name"),
        (lambda: (tokens + [1, 2])([1]), "2 items for 1 tokens"),  # noqa: RUF005
        (lambda: aggregate(so_far, tokens).name("m")("ab"), "in m, has no value at index 1: 2 pos"),
        (lambda: (1 / (indices - 2))("abc"), "at index 2, given 1 and 0: division by zero"),
        (lambda: tokens.map(int)("12x"), r"int\(tokens\) has no value at index 2, given 'x'"),
        (lambda: selector_width(key(tokens) < query(indices))("ab"), "not supported between"),
        (lambda: (10**tokens)([10**9]), "limit of 10,000 bits"),
        (lambda: before("a" * 5001), "at most 5,000"),
        (lambda: library.reverse().decode("", 1), "at least one token"),
    ],
)
def test_misuse(both, attempt, message):
    with pytest.raises(crasp.RaspError, match=message):
        attempt()


def test_hard_attention(both):
    word = [3, 1, 4, 1]
    assert before.first(tokens, -1)(word) == [-1, 3, 3, 3]
    assert before.last(tokens)(word) == [0, 3, 1, 4]
    assert before.min(tokens)(word) == [0, 3, 1, 1]
    assert before.max(tokens, tokens * 10)(word) == [30, 3, 3, 4]


def test_selectors(both):
    assert select(indices, indices, "<")("ab") == [[False, False], [True, False]]
    assert (query(indices) > key(indices))("ab") == before("ab")
    assert "■" in repr(before)


def test_any_python_value_can_be_carried(both):
    pairs = SOp.zip(lambda t, i: [t, i], tokens, indices)
    assert library.reverse(pairs)("ab") == [["b", 1], ["a", 0]]
    assert library.histogram()([None, (1,), None, math.nan, 1, 1.0]) == [2, 1, 2, 0, 2, 2]
    assert tokens(np.array([1, 2])) == [1, 2]


def test_decoding():
    induction = (before & (key(library.shift()) == query(tokens))).last(tokens, "$")
    assert "".join(induction.decode("abca", 5)) == "bcabc"
    assert where(indices < 4, tokens + 1, -1).decode([7], 100, stop=-1) == [8, 9, 10, 11]


def test_a_program_that_looks_both_ways_decodes_from_the_tokens_so_far():
    assert library.reverse().decode("abc", 2) == ["a", "a"]
    assert length.decode([0], 4) == [1, 2, 3, 4]
    assert everywhere.value(tokens).decode([1, 2], 9, stop=24) == [3, 6, 12]


def test_draw():
    from crasp.rasp import draw, draw_all, draw_sel

    sort = library.sort()
    assert draw(sort)._repr_html_() == sort._repr_html_()
    assert draw(sort, "cab") == draw(sort.input("cab")) == draw_all(sort("cab"))
    assert repr(draw(sort, "cab")) == sort.trace("cab").format() == repr(draw(sort.trace("cab")))
    assert draw_sel(before("ab")) == draw(before, "ab")
    assert repr(draw(before, "ab")).splitlines()[-1].split() == ["b", "■", "·"]
    assert repr(draw(key(indices), "ab")).splitlines()[-1].split() == ["key", "0", "1"]
    assert repr(draw(sort.trace("cab")["place"])).split()[-3:] == ["2", "0", "1"]
    assert "<b>" not in draw(tokens, ["<b>"])._repr_html_()
    for arguments, message in [(["ab"], "not str"), ([sort("a"), "b"], "give no others")]:
        with pytest.raises(crasp.RaspError, match=message):
            draw(*arguments)


def test_layers_heads_and_causality():
    assert (tokens.heads, library.sort().heads, library.reverse().heads) == ((), (1, 1), (1, 1))
    assert (so_far.value(1) + (key(indices) <= query(indices)).value(indices)).heads == (1,)
    causal = [so_far, ~library.after, before | (key(indices) == query(0)), before & ~so_far]
    assert all(selector_width(selector).is_causal for selector in causal)
    ahead = [everywhere, key(indices) <= query(indices + 1), key(indices) == query(1), ~before]
    assert not any(selector_width(selector).is_causal for selector in ahead)
    assert not length.is_causal


def test_traces_treat_values_as_text():
    trace = library.shift(default="<b>%").trace(["|", "a"])
    assert trace["shift"] == ["<b>%", "|"]
    assert r"| shift | &lt;b&gt;% | \| |" in trace.format("markdown")
    assert r"{\char37}" in trace.format("latex")
    assert "\x1b" not in tokens.trace("\x1b").format()


def test_deep_programs_run_and_pickle():
    deep = sum((indices for _ in range(20_000)), indices).name("deep")
    assert pickle.loads(pickle.dumps(deep)).trace("ab")["deep"] == [0, 20_001]


def nested(word):
    while (shorter := word.replace("()", "").replace("[]", "")) != word:
        word = shorter
    return not word


def test_the_library(both):
    random = Random(0)
    for _ in range(30):
        word = "".join(random.choices("abc01", k=random.randint(1, 12)))
        counts, prefixes = Counter(word), [word[: k + 1] for k in range(len(word))]
        assert library.reverse()(word) == list(word[::-1])
        assert library.sort()(word) == sorted(word)
        assert library.histogram()(word) == [counts[t] for t in word]
        assert library.double_histogram()(word) == [
            [*counts.values()].count(counts[t]) for t in word
        ]
        ranked = [token for token, _ in counts.most_common()]
        assert "".join(library.most_frequent()(word)) == "".join(ranked).ljust(len(word), "_")
        assert library.ac_star_a()(word) == [bool(re.search("ac*a", p)) for p in prefixes]
        assert library.flip_flop()(word) == [bool(re.search("1[^0]*$", p)) for p in prefixes]
        a, b = (
            random.choice([random.randrange(10**k), 10**k - 1])
            for k in random.sample(range(1, 9), 2)
        )
        assert int("".join(map(str, library.addition()(f"{a}+{b}")))) == a + b
    dyck = library.dyck()
    assert all(dyck(word)[-1] == nested(word) for word in all_words("()[]", sized(4, 5)) if word)
    assert dyck("([()])[]x")[-2:] == [True, False]


def test_long_inputs_take_little_memory():
    """One n×n matrix of bits would take 1.25 GB."""
    values = Random(0).choices(range(1000), k=100_000)
    inversions = selector_width(before & (key(tokens) > query(tokens)))
    near = selector_width(select(tokens, tokens, lambda k, q: abs(k - q) < 2))
    tracemalloc.start()
    assert library.sort()(values) == sorted(values)
    assert inversions(values)[-1] == sum(value > values[-1] for value in values)
    assert near(values)[0] == sum(abs(value - values[0]) < 2 for value in values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150_000_000


def test_repeated_calls_keep_nothing():
    sort, random = library.sort(), Random(0)
    sort("a" * 100)
    tracemalloc.start()
    for size in [10, 2000] * 50:
        sort(random.choices(range(100), k=size))
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 100_000
