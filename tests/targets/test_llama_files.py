"""ONNX and GGUF files of Llama networks with random weights."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import crasp
from crasp.base.alphabet import SPACES, Alphabet
from crasp.base.outputs import VerdictOutput
from crasp.network.vocabulary import Vocabulary

from support import llama_cpp
from support.random_llama import BOTH_WAYS, CAUSAL, FREQUENCIES, either, logits, random_llama, words


def session(network, vocabulary, max_length):
    graph = network.to_onnx(vocabulary, max_length)
    onnx.checker.check_model(graph, full_check=True)
    return onnxruntime.InferenceSession(graph)


@either
def test_onnx_agrees_wherever_the_padding_is(vocabulary):
    network, batch = random_llama(vocabulary), words(vocabulary, [0, 7, 20, 4])
    runner, ids = session(network, vocabulary, 20), np.full((5, 30), vocabulary.pad, np.int64)
    for row, word, (start, step) in zip(ids, batch, [(0, 1), (9, 1), (8, 1), (2, 3)], strict=False):
        row[start::step][: len(word)] = word
    mask = ids != vocabulary.pad
    expected = logits(network, vocabulary, np.concatenate(batch)).T
    for feed in ({"input_ids": ids}, {"input_ids": ids * mask, "attention_mask": np.int64(mask)}):
        (found,) = runner.run(["logits"], feed)
        np.testing.assert_allclose(found[mask], expected, atol=2e-4)
        assert np.isfinite(found).all()


@either
def test_onnx_refuses_a_longer_word(vocabulary):
    runner = session(random_llama(vocabulary), vocabulary, 5)
    fits, longer = ({"input_ids": np.int64([ids])} for ids in words(vocabulary, [5, 6]))
    runner.run(None, fits)
    with pytest.raises(onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument, match="to 5"):
        runner.run(None, longer)


def test_onnx_with_huge_gates():
    network, (ids,) = random_llama(CAUSAL), words(CAUSAL, [9])
    network.layers[0].gate[3:5] *= 2**20
    network.layers[0].up[3:5] /= 2**20
    (found,) = session(network, CAUSAL, 9).run(None, {"input_ids": np.int64([ids])})
    np.testing.assert_allclose(found[0].T, logits(network, CAUSAL, ids), atol=2e-4)


def saved(network, vocabulary, folder):
    (folder / "model.gguf").write_bytes(network.to_gguf(vocabulary, 64))
    return folder / "model.gguf"


@pytest.mark.parametrize("frequencies", [FREQUENCIES, ()])
def test_llama_cpp_computes_the_same(frequencies, tmp_path):
    network, (ids,) = random_llama(CAUSAL, frequencies), words(CAUSAL, [40])
    word = "".join(CAUSAL.tokens[k] for k in ids[1:])
    found = llama_cpp.last_logits(saved(network, CAUSAL, tmp_path), word, *llama_cpp.FLOAT32)
    np.testing.assert_allclose(found, logits(network, CAUSAL, ids)[:, -1], atol=2e-4)


@pytest.mark.parametrize(
    ("symbols", "text"),
    [
        ("()", f"(( )xy){SPACES}é€😀▁(<bos><accept>"),
        ("<unk>bos", "<unk><bos>z"),
        ("eé→😀、", "ée\u0301e→←😀😁、\u3000。"),
        (
            ["if", "iff", "f", "né", "</s>"],
            f"iff if{SPACES}f iff\u2003ifff i ne\u0301 né、 x y </s>",
        ),
    ],
    ids=["foreign", "spelling specials", "Unicode", "words"],
)
def test_llama_cpp_gives_the_same_ids(symbols, text, tmp_path):
    vocabulary = Vocabulary(Alphabet(tuple(symbols), False), VerdictOutput())
    file = saved(random_llama(vocabulary), vocabulary, tmp_path)
    codes = [vocabulary.ids.get(x, vocabulary.unknown) for x in vocabulary.alphabet.split(text)]
    assert llama_cpp.tokenize(file, text) == [vocabulary.bos, *codes]


@pytest.mark.parametrize("symbol", ["▁", "a▁b", "<PRE>"])
def test_symbols_that_llama_cpp_would_misread_are_refused(symbol):
    vocabulary = Vocabulary(Alphabet(("a", symbol), True), VerdictOutput())
    with pytest.raises(crasp.ModelError, match=f'symbol "{symbol}"'):
        random_llama(vocabulary).to_gguf(vocabulary, 8)


def test_too_long_an_alphabet_is_refused(monkeypatch):
    monkeypatch.setattr("crasp.targets.llama.gguf_tokenizer._MAX_STATES", 100)
    vocabulary = Vocabulary(Alphabet(("a" * 100,), True), VerdictOutput())
    with pytest.raises(crasp.ModelError, match="too many or too long"):
        random_llama(vocabulary).to_gguf(vocabulary, 8)


def test_only_a_causal_llama_has_a_gguf_file():
    with pytest.raises(crasp.ModelError, match="both ways"):
        random_llama(BOTH_WAYS).to_gguf(BOTH_WAYS, 8)
    model = crasp.compile(crasp.load("majority"))
    with pytest.raises(crasp.ModelError, match="needs ReLU"):
        model.network.to_gguf(model.vocabulary, 8)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gguf", None)
    with pytest.raises(crasp.CraspError, match="pip install gguf"):
        random_llama(CAUSAL).to_gguf(CAUSAL, 8)
