"""Counts of matching tokens, over any number of different ones."""

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crasp

from support.effort import sized
from support.models import compiled
from support.stock import Stock

DISTINCT = "Y := #(#[j < i, c_j = c_i] true > 0) = 0"
# Each object that is taken was put there more often than it has been taken.
STORE = """#cstar
#import arity1
Put = (# [arity1] "put") > 0
Take = (# [arity1] "take") > 0
Stock = # [match([(0, 0, 0)])] Put - # [j <= i, match([(0, 0, 0)])] Take
Ok = # (Stock < 0) == 0"""
TARGETS = [{}, {"target": "llama"}]


def test_words_are_split_on_spaces_and_else_into_characters():
    program = crasp.parse(DISTINCT)
    words = ["abc", "aba", "the cat sat", "the cat the", "12 21", ["ab", "ba"], "all "]
    verdicts = [True, False, True, False, True, True, True]
    assert list(map(program.accepts, words)) == verdicts
    assert [*program.accepts_all(words[:2]), *program.accepts_all(words[2:])] == verdicts
    assert program.trace("aba").symbols == ("a", "b", "a")


@given(st.lists(st.text("ab \n", max_size=4), max_size=6), st.sampled_from([DISTINCT, STORE]))
def test_a_stream_reads_pieces_as_it_would_their_concatenation(pieces, text):
    program = crasp.parse(text)
    stream = program.stream()
    for end, piece in enumerate(pieces, start=1):
        word = "".join(pieces[:end])
        assert stream.feed(piece).accepted == program.accepts(word)
        assert stream.length == len(program.trace(word).symbols)


def test_a_long_token_is_held_whole_across_pieces():
    long, stream = "x" * 500, crasp.parse(DISTINCT).stream()
    assert stream.feed(f"{long}1 {long}").feed("2").accepted
    assert not stream.feed(f" {long}").feed("1").accepted


def test_in_a_cr_file_only_numbers_match():
    program = crasp.parse(STORE)
    assert program.trace("put 7 put x take 007 take x")["Stock"].tolist() == [
        0,
        1,
        0,
        0,
        0,
        0,
        0,
        0,
    ]
    assert program.answers(["put 12 take 12", "put 12 take 21"]) == [True, False]
    assert crasp.parse(str(program)) == crasp.parse(program.to_latex()) == program
    assert crasp.parse(f"#cstar\n{DISTINCT}").accepts("x x 1 2")
    for word, words in (("put 1,2", "put white space"), ("put " + "9" * 1001, "1,000 digits")):
        with pytest.raises(crasp.WordError, match=words):
            program.accepts(word)


def test_many_different_tokens():
    tokens, program = list(map(str, range(200_000))), crasp.parse(DISTINCT)
    assert program.accepts(tokens)
    assert program.run([*tokens, "5"])[-2:].tolist() == [True, False]


def test_the_builder_makes_matches():
    builder = crasp.Builder()
    builder.define("Y", crasp.count("a", strict=True, match=[(1, 0), (0, 2, -1)]) > 0)
    assert builder.build() == crasp.parse("#[j < i, c_{j-1} = c_i, c_j = c_{i-2} - 1] Q_a > 0")
    with pytest.raises(crasp.ProgramError, match="pairs or triples"):
        crasp.count("a", match=(1, 0))


def test_proofs_and_samples_are_for_an_alphabet():
    program = crasp.parse(DISTINCT)
    assert crasp.equivalent(program, crasp.parse("#Q_a < 2 and #Q_b < 2"), alphabet="ab")
    verdict = crasp.universal(program, alphabet=["the", "cat"])
    assert (verdict.word, program.accepts(verdict.word)) == ("the the", False)
    records = crasp.sample(program, 40, (1, 5), alphabet=["the", "cat", "x1", "7", "sat"])
    assert all(x["label"] == program.accepts(x["word"]) for x in records)
    assert max(x["length"] for x in records if x["label"]) == 5
    for ask in (crasp.universal, crasp.sample, crasp.compile):
        with pytest.raises(crasp.CraspError, match="alphabet"):
            ask(program)
    with pytest.raises(crasp.CraspError, match="smaller alphabet"):
        crasp.universal(program, alphabet=list(map(str, range(5001))))


@pytest.mark.parametrize("options", TARGETS)
def test_a_model_for_an_alphabet_and_a_length(options, tmp_path):
    program = crasp.parse(STORE)
    crasp.compile(program, alphabet="1 2 02", max_length=12, **options).save(tmp_path, onnx=True)
    model = crasp.load_model(tmp_path)
    assert model.alphabet == ("1", "2", "02", "put", "take")
    words = ["put 2 put 1 take 02 take 1 put 1 take 2", "put 1", "take 1"]
    expected = [[True, *program.run(word).tolist()] for word in words]
    stock = Stock(model)
    assert stock.verdicts(words, "left") == expected
    batch = stock.tokenizer(words, return_tensors="np", padding=True, padding_side="left")
    (logits,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, dict(batch))
    accepted = logits.argmax(-1) == model.vocabulary.ids["<accept>"]
    assert [
        x[mask == 1].tolist() for x, mask in zip(accepted, batch.attention_mask, strict=True)
    ] == expected
    with pytest.raises(crasp.WordError, match="exact to 12"):
        model.accepts("1 " * 13)


def test_a_long_word_goes_through_the_runtime_in_pieces():
    text = "alphabet a ... h\nY := #[j < i, c_{j-1} = c_i] Q_a > #[c_j = c_{i-1}] Q_b + #Q_c - #Q_d"
    word = np.random.default_rng(0).choice(list("abcdefgh"), 9000).tolist()
    model, expected = compiled(text), crasp.parse(text).run(word)
    assert 100 < expected.sum() < 8900
    assert (model.run(word) == expected).all()
    length = sized(3000, 9000)
    assert Stock(model).verdicts(["".join(word[:length])])[0][1:] == expected[:length].tolist()


def test_an_alphabet_has_to_be_the_declared_one():
    program = crasp.parse(f"alphabet a b\n{DISTINCT}")
    assert crasp.compile(program, alphabet="ba").accepts("ab")
    with pytest.raises(crasp.CraspError, match="another alphabet"):
        crasp.compile(program, alphabet="abc")


def test_a_large_alphabet_can_be_narrowed_for_a_proof():
    copy, sort = crasp.load("unique_copy"), crasp.load("sort_numbers")
    verdict = crasp.equivalent(copy, sort, alphabet=["1", "2", "SEP"])
    assert verdict.answers == (copy.answer(verdict.word), sort.answer(verdict.word))
    assert verdict.status == "refuted"
