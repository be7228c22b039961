"""The converter, on stand-ins that have only the class names and attributes that it reads."""

import enum
from fractions import Fraction

import pytest

import crasp
from crasp.rasp import from_tracr

RASPExpr = type("RASPExpr", (), {})
Selector = type("Selector", (RASPExpr,), {})
Comparison = enum.Enum("Comparison", {"EQ": "==", "LEQ": "<=", "LT": "<", "TRUE": "True"})


def node(kind, *children, name=None, **attributes):
    base = Selector if kind.startswith("Select") and kind != "SelectorWidth" else RASPExpr
    fields = {"children": children, "name": name or kind.lower().removesuffix("type"), **attributes}
    return type(
        kind, (base,), {key: staticmethod(v) if callable(v) else v for key, v in fields.items()}
    )()


TOKENS, INDICES = node("TokensType"), node("IndicesType")


def test_none_passes_through_functions():
    previous = node("Select", INDICES, INDICES, predicate=lambda k, q: q == k + 1)
    shifted = node("Aggregate", previous, TOKENS, default=None, name="shifted")
    sequence = from_tracr(node("SequenceMap", shifted, TOKENS, f=lambda x, y: x + y))
    assert sequence.trace("abc") == {"shifted": [None, "a", "b"], "output": [None, "ab", "bc"]}
    assert crasp.compile(sequence, alphabet="abc", max_length=5).run("abc") == [None, "ab", "bc"]


def test_selectors_and_causal_masks():
    same = node("Select", TOKENS, TOKENS, predicate=Comparison.EQ)
    anywhere = node("Select", TOKENS, TOKENS, predicate=Comparison.TRUE)
    others = node("SelectorWidth", node("SelectorAnd", anywhere, node("SelectorNot", same)))
    scaled = node("LinearSequenceMap", others, node("LengthType"), fst_fac=10, snd_fac=1)
    assert from_tracr(scaled)("aab") == [13, 13, 23]
    assert from_tracr(scaled, causal=True)("aab") == [1, 2, 23]


@pytest.mark.parametrize("relation", [Comparison.LEQ, Comparison.LT])
@pytest.mark.parametrize("default", [0, None])
def test_the_difference_of_two_running_means(relation, default):
    earlier = node("Select", INDICES, INDICES, predicate=relation)
    marks = (node("Map", TOKENS, f=lambda x, symbol=symbol: int(x == symbol)) for symbol in "()")
    means = [node("Aggregate", earlier, mark, default=default) for mark in marks]
    sequence = from_tracr(node("SequenceMap", *means, f=lambda x, y: x - y), causal=True)
    model, word = crasp.compile(sequence, alphabet="()x", max_length=64), "(()x)))(" * 8
    assert model.tolerance == 0
    assert model.run(word) == sequence(word)


@pytest.mark.parametrize("longest", [11, 16, 81])
def test_a_causal_shift(longest):
    previous = node("Select", INDICES, INDICES, predicate=lambda k, q: q == k + 1)
    sequence = from_tracr(node("Aggregate", previous, TOKENS, default=None), causal=True)
    word = ("abc" * 27)[:longest]
    model = crasp.compile(sequence, alphabet="abc", max_length=longest, check=False)
    assert model.run(word) == [None, *word[:-1]]


@pytest.mark.parametrize(
    ("ones", "function", "expected"),
    [
        (1, lambda x: x >= 0.1, True),
        (1, lambda x: x != 0.1, False),
        (3, lambda x: 0.3 < x, False),  # noqa: SIM300
        (3, lambda x: x, Fraction(3, 10)),
    ],
)
def test_a_mean_meets_a_float_as_it_does_in_tracr(ones, function, expected):
    everywhere = node("Select", TOKENS, TOKENS, predicate=Comparison.TRUE)
    mean = node("Aggregate", everywhere, TOKENS, default=0)
    sequence, word = from_tracr(node("Map", mean, f=function)), [1] * ones + [0] * (10 - ones)
    model = crasp.compile(sequence, alphabet=[0, 1], max_length=10)
    assert sequence(word) == model.run(word) == [expected] * 10
    assert type(sequence(word)[0]) is type(expected)


def test_other_objects_are_refused():
    with pytest.raises(crasp.RaspError, match="takes a Tracr expression"):
        from_tracr("tokens")
    with pytest.raises(crasp.RaspError, match="Custom has no counterpart"):
        from_tracr(node("Custom"))
