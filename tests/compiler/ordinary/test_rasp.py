"""RASP programs as Llamas."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import crasp
from crasp.rasp import (
    SOp,
    aggregate,
    indices,
    key,
    length,
    library,
    query,
    raw,
    select,
    selector_width,
    tokens,
    where,
)

from support.llamas import NO_VALUE, Lab, agree, expected, first_fault, some_words
from support.rasp_models import outcome

IS_A, SO_FAR = tokens == "a", library.so_far
CODE = tokens.map(ord).name("code")
SAME = key(tokens) == query(tokens)
ALPHABETS = {"addition": "019+", "dyck2": "()[]", "flip_flop": "01x"}


def llama(sequence, longest, alphabet="abc", **options):
    return crasp.compile(sequence, target="llama", alphabet=alphabet, max_length=longest, **options)


def priced(*prices):
    return tokens.map(dict(zip("abc", prices, strict=True)).get)


@pytest.mark.parametrize("name", library.PROGRAMS)
def test_the_library(name):
    sequence = library.PROGRAMS[name]()
    model = llama(sequence, 13, ALPHABETS.get(name, "abc"))
    for word in [*some_words(model, 3, 13), *some_words(model, 3, 4), []]:
        assert outcome(model.run, word) == outcome(sequence, word)


@pytest.mark.parametrize("options", [{}, {"keep": True, "dense": True}])
@pytest.mark.parametrize(
    "sequence",
    [
        (aggregate(SO_FAR, IS_A).name("a") - aggregate(SO_FAR, tokens == "b").name("b")) < 0,
        aggregate(library.before & SAME, indices, None).name("mean"),
        library.before.value(priced(0.5, 1.5, -2.0), 7).name("sum"),
        SAME.value(tokens),
        aggregate(select(CODE, CODE, "==") & SO_FAR, CODE),
        aggregate(library.after & SAME, priced(1, None, 4), "none"),
        selector_width(key(priced(1, "b", 2)) < query(2)),
        selector_width(SAME ^ library.before),
        (SAME | library.after).first(indices),
        (~SAME).max(indices.name("place"), None),
        (length // (length - 2)).name("quotient"),
        tokens + raw(["x", "y", "z"]),
        SOp.zip(lambda *values: "-".join(map(str, values)), tokens, indices % 2, length),
        where(IS_A, True, indices).name("mixed") & True,
        aggregate(select(tokens, tokens, lambda k, q: False), tokens, "_"),
    ],
    ids=lambda sequence: sequence.source.splitlines()[-1][:40],
)
def test_every_short_word(sequence, options):
    model = llama(sequence, 4, check=False, **options)
    model.program = None  # so that its errors come from the weights
    for size in range(1, 5):
        for word in itertools.product("abc", repeat=size):
            assert outcome(model.run, word) == outcome(sequence, word)


def test_categories_are_one_hot_and_logits_moderate():
    model = llama(library.reverse(), 8, keep=True, dense=True)
    place, streams = model.locations["opposite"], []
    model.observe("abca", lambda step, stream: streams.append(stream.copy()))
    flags = place.basis.T @ streams[place.written][:, 1:-1] / place.unit
    wanted = np.array(place.labels)[:, None] == np.array(["3", "2", "1", "0"])
    assert flags == pytest.approx(wanted * 1.0, abs=0.02)
    assert abs(place.basis.T @ streams[place.written - 1]).max() < 1e-3
    assert Lab(model).logits(["abca"]).abs().max() < 33


@pytest.mark.parametrize(
    ("sequence", "layers"),
    [(tokens.map(str.upper), 1), (library.histogram(), 1), (aggregate(SO_FAR, IS_A), 2)],
)
def test_layers(sequence, layers):
    assert llama(sequence, 6).num_layers == layers


@pytest.mark.parametrize("longest", [40, 300])
def test_long_words(longest):
    sequence = library.reverse() if longest < 100 else library.shift(7)
    model = llama(sequence, longest, dense=True, check=False)
    assert first_fault(sequence, model, count=1) is None


def test_a_mean_with_many_values_is_a_ratio_and_still_exact(tmp_path):
    sequence = aggregate(library.before, IS_A, None).name("share")
    llama(sequence, 32).save(tmp_path / "m")
    model, word = crasp.load_model(tmp_path / "m"), "b" + "aab" * 10 + "a"
    assert (model.outputs, model.tolerance) == (None, 0)
    assert model.run(word) == model.trace(word)["share"] == sequence(word)
    assert model.run(word)[:2] + model.run(word)[-1:] == [None, 0, Fraction(20, 31)]


@pytest.mark.parametrize("keep", [False, True])
def test_a_mean_of_floats_has_a_tolerance(keep):
    mean = aggregate(SO_FAR, priced(0.1, 0.2, 3**0.5)).name("mean")
    sequence = aggregate(library.everywhere, 2 * mean - 1 / 3)
    model = llama(sequence, 12, keep=keep)
    assert 0 < model.tolerance < 0.004
    for word in some_words(model, 6, 12):
        assert agree(model.run(word), expected(sequence, word), model.tolerance)


def test_a_missing_value_is_an_error_at_every_position():
    model = llama(1 // (indices - 2), 6)
    assert Lab(model).answers(["abca"]) == [NO_VALUE]
    assert Lab(model).logits(["abca"]).argmax(-1).unique().tolist() == [0]
    assert model.run("ab") == [-1, -1]


@pytest.mark.parametrize(
    ("sequence", "longest", "cause"),
    [
        (aggregate(SO_FAR, priced(0.1, 0.2, 0.3)) > 0.2, 12, "too close together"),
        (SO_FAR.value(priced(1, 1000, 10**6)), 200, "too many"),
        (SO_FAR.min(priced(1, "b", None)), 5, "no strict order"),
        (SO_FAR.value(priced(1.0, float("inf"), 0.0)), 5, "not finite"),
        (tokens - 1, 5, "no value .TypeError. on every input"),
        (where(IS_A, True, 2).map(str), 5, "depends on the rest of the word"),
        (tokens.map(lambda x: {x}), 5, "outputs are numbers"),
        (raw([1, 2, 3]), 2, "inputs of 3 tokens"),
        (indices * length, 600, "tabulated for 360,000 cases"),
        (tokens, 3000, "from 1 to 2,048"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_refusals(sequence, longest, cause):
    with pytest.raises(crasp.CompileError, match=cause):
        llama(sequence, longest)


def test_a_function_that_changes_its_mind_is_refused():
    counter = itertools.count()
    with pytest.raises(crasp.CompileError, match="equal results for equal arguments"):
        llama(tokens.map(lambda _: next(counter)), 4)
