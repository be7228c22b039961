"""Generated programs mean the same in the reference evaluator and in their models."""

from unittest import mock

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

import crasp
from crasp.compiler.c_rasp import translation

from support.generated import expected_verdicts, programs, words
from support.stock import Stock, math_attention, prefix_verdicts


@pytest.mark.parametrize("depths", [(0, 3), (4, 5)])
@pytest.mark.parametrize("positions", [False, True])
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_the_model_agrees_at_every_position(depths, positions, data):
    generated = data.draw(programs(depths, positions))
    assert crasp.parse(generated.text).depth >= depths[0]
    assert_the_model_agrees(generated, data)


@settings(max_examples=settings().max_examples // 2)
@given(st.sampled_from([33, 97, 1001, 20_001]), st.data())
def test_large_constants(scale, data):
    assert_the_model_agrees(data.draw(programs((1, 2), scale=scale)), data)


@settings(max_examples=settings().max_examples // 2)
@given(programs((1, 3)), st.data())
def test_counts_computed_as_numbers(generated, data):
    with mock.patch.multiple(translation, _CASES=0, _CASES_EACH=0):
        assert_the_model_agrees(generated, data)


@settings(max_examples=settings().max_examples // 4)
@given(programs((1, 3)), st.data())
def test_generators(generated, data):
    last = list(generated.definitions)[-1]
    rules = f"Next_a := {last}; Next_b := D_0 or not {last}; Next_c := true; Next_EOS := not D_0"
    program = crasp.parse(f"{generated.text}\n{rules}")
    model = crasp.compile(program)
    for word in data.draw(words(generated)):
        word = word.replace("x", "c")
        assert model.stream().feed(word).allowed == program.stream().feed(word).allowed
        assert prefix_verdicts(model, word) == prefix_verdicts(program, word)


def assert_the_model_agrees(generated, data):
    program = crasp.parse(generated.text)
    model = crasp.compile(program)
    sample = ["", *data.draw(words(generated))]
    expected = [expected_verdicts(generated, word) for word in sample]
    event(f"verdict varies: {len({v for row in expected for v in row}) > 1}")
    event(f"exact in bfloat16: {model.exact_lengths.bfloat16 is not None}")

    assert [prefix_verdicts(model, word) for word in sample] == expected
    assert model.accepts_all(sample).tolist() == [row[-1] for row in expected]
    for dtype, stock in Stock.in_each_dtype(model).items():
        if getattr(model.exact_lengths, dtype) is None:
            assert {token for row in stock.tokens(sample) for token in row} == {"<error>"}
            continue
        assert stock.verdicts(sample, "left") == expected
        assert stock.verdicts(sample, "right") == expected
        assert stock.verdicts(sample[-1:]) == expected[-1:]
        with math_attention():
            rows = stock.tokens(sample, "left")
        for row, verdicts in zip(rows, expected, strict=True):
            for position, (token, verdict) in enumerate(zip(row, verdicts, strict=True)):
                may_refuse = position > model.exact_lengths.float32_eager
                assert token in [("<reject>", "<accept>")[verdict], *["<error>"] * may_refuse]


@given(programs(), st.booleans(), st.data())
def test_the_trace_is_rebuilt_from_the_activations(generated, keep, data):
    program = crasp.parse(generated.text)
    model = crasp.compile(program, keep=keep)
    for word in data.draw(words(generated))[:2]:
        trace = model.trace(word)
        assert trace == program.trace(word)
        assert not keep or list(trace.locations) == list(trace)


@given(programs(), st.data())
def test_streams_agree_however_the_word_is_cut(generated, data):
    program = crasp.parse(generated.text)
    pieces = ["", *data.draw(words(generated)), "a", "", "b"]
    expected = expected_verdicts(generated, "".join(pieces))
    for judge in (program, crasp.compile(program, check=False)):
        stream = judge.stream()
        for piece in pieces:
            stream.copy().feed("cab")
            assert stream.feed(piece).accepted == expected[stream.length]
        assert stream.length == len(expected) - 1
