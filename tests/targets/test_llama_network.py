"""The Llama network on random weights, against stock transformers."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from crasp.network.runtime import Memory
from crasp.network.slots import Slot
from crasp.targets import TARGETS
from crasp.targets.interface import Shape
from crasp.targets.llama import Llama
from crasp.targets.llama.weights import parameters

from support.random_llama import (
    CAUSAL,
    FREQUENCIES,
    either,
    logits,
    random_llama,
    stock,
    stock_logits,
    words,
)


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-4)


@either
@pytest.mark.parametrize("frequencies", [FREQUENCIES, ()])
def test_words_end_to_end(vocabulary, frequencies):
    network = random_llama(vocabulary, frequencies)
    batch, model = words(vocabulary, [3, 0, 1, 20, 21, 300, 3, 280, 22, 0]), stock(network)
    expected = np.hstack([stock_logits(model, ids) for ids in batch])
    close(logits(network, vocabulary, np.concatenate(batch)), expected)
    close(logits(network, vocabulary, batch[3][1:]), stock_logits(model, batch[3][1:]))
    assert not list(network.runtime(vocabulary).streams(batch[0][:0]))


def test_memory_continues_a_word_wherever_it_is_cut():
    network = random_llama(CAUSAL)
    ids, memory = np.concatenate(words(CAUSAL, [5, 200, 0, 9])), Memory()
    pieces = []
    for part in np.split(ids, [1, 2, 6, 9, 10, 150, 211]):
        logits(network, CAUSAL, ids[1:4], memory.copy())
        pieces.append(logits(network, CAUSAL, part, memory))
    close(np.hstack(pieces), logits(network, CAUSAL, ids))
    assert (memory.read, memory.continued) == (len(ids), 10)


@either
def test_only_causal_models_work_in_pieces(vocabulary):
    network, batch = random_llama(vocabulary), words(vocabulary, [6, 7])
    ids = np.concatenate(batch * 3000)
    assert (len(list(network.runtime(vocabulary).streams(ids))) > 1) == network.causal
    once = logits(network, vocabulary, np.concatenate(batch))
    close(logits(network, vocabulary, ids), np.tile(once, 3000))


@either
def test_streams_and_attention_patterns(vocabulary):
    network, (ids,), streams = random_llama(vocabulary), words(vocabulary, [9]), {}
    list(network.runtime(vocabulary).streams(ids, lambda k, x: streams.update({k: x.copy()})))
    expected = stock(network)(
        torch.tensor(ids.astype(int))[None], output_hidden_states=True, output_attentions=True
    )
    assert list(streams) == [0, 1, 2, 3, 4]
    for layer, heads in enumerate([[0, 2, 3], [0, 1, 2, 3]]):
        close(streams[2 * layer].T, expected.hidden_states[layer][0])
        patterns = dict(network.attention_patterns(layer, streams[2 * layer]))
        assert list(patterns) == heads
        close(list(patterns.values()), expected.attentions[layer][0, heads])


@either
def test_huge_scores_and_gates_neither_overflow_nor_underflow(vocabulary):
    network, (ids,) = random_llama(vocabulary, (0.0,) * 4), words(vocabulary, [30])
    first = network.layers[0]
    first.query[:] *= 2**20
    first.gate[:] *= 2**20
    first.down[:] /= 2**20
    with np.errstate(all="raise"):
        found = logits(network, vocabulary, ids)
    close(found, stock_logits(stock(network), ids))


def test_still_pairs_do_not_turn_in_transformers():
    network = random_llama(CAUSAL)
    assert network.frequencies == pytest.approx(FREQUENCIES, rel=1e-15, abs=0)
    cos, sin = stock(network).model.rotary_emb(torch.zeros(1), torch.tensor([[1, 10**6]]))
    close(sin[0, 0], np.sin(FREQUENCIES * 2))
    assert (cos[0, 1, 1::2] == 1).all()
    assert sin[0, 1, 1::2].abs().max() < 1e-11


@either
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_what_transformers_saves_is_restored(vocabulary, dtype, tmp_path):
    network, (ids,) = random_llama(vocabulary), words(vocabulary, [9])
    model = stock(network).to(dtype)
    model.save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    restored = TARGETS[config["model_type"]].restore(
        config, load_file(tmp_path / "model.safetensors")
    )
    assert restored.config(64) == network.config(64)
    assert restored.parameters == parameters(network.shape) == model.num_parameters()
    reloaded = type(model).from_pretrained(tmp_path, dtype=torch.float32).requires_grad_(False)
    close(logits(restored, vocabulary, ids), stock_logits(reloaded, ids))


def test_the_usual_rope_may_have_any_base():
    network = random_llama(CAUSAL, ())
    config = {**network.config(64), "rope_parameters": {"rope_type": "default", "rope_theta": 16}}
    assert Llama.restore(config, network.tensors()).frequencies == (1, 1 / 2, 1 / 4, 1 / 8)
    config |= {"rope_parameters": None, "rope_theta": 256}
    assert Llama.restore(config, network.tensors()).frequencies == (1, 1 / 4, 1 / 16, 1 / 64)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("hidden_act", "gelu"),
        ("attention_bias", True),
        ("mlp_bias", True),
        ("num_key_value_heads", 2),
        ("tie_word_embeddings", True),
        ("rope_type", "yarn"),
        ("attention_factor", 1.2),
        ("long_factor", [1.0] * 4),
        ("partial_rotary_factor", 0.5),
        ("rope_theta", 0),
    ],
)
def test_other_architectures_are_refused(setting, value):
    network = random_llama(CAUSAL)
    config = network.config(64)
    (config if setting in config else config["rope_scaling"])[setting] = value
    with pytest.raises(ValueError, match=setting):
        Llama.restore(config, network.tensors())


@pytest.mark.parametrize("hidden", [False, True])
def test_sources_and_without_speak_of_the_programs_dimensions(hidden):
    network = Llama.zeros(Shape(len(CAUSAL.tokens), 8, 1, 2, 2, 2), 1e-5, (0.0,), True)
    (layer,), axes = network.layers, np.eye(8, dtype=np.float32)
    if hidden:
        axes[:] = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 8)))[0]
        network = replace(network, axes=axes)
    network.embedding[:] = axes[:, :3].sum(axis=1)
    layer.attention_norm[:] = layer.mlp_norm[:] = 1
    layer.query[0], layer.key[0], layer.value[0], layer.output[:, 0] = axes.T[[0, 1, 2, 3]]
    layer.value[2], layer.output[:, 2] = axes.T[[1, 4]]
    layer.gate[0], layer.up[0], layer.down[:, 0] = 1000 * axes[:, 3], axes[:, 0], axes[:, 5] / 1000
    for step, written, read in [(1, 3, [0, 1, 2]), (1, 4, [1]), (2, 5, [0, 3]), (2, 6, [])]:
        assert np.flatnonzero(network.sources(step, [written])).tolist() == read

    def held(*slots):
        (stream,) = network.without(slots).runtime(CAUSAL).streams(np.array([CAUSAL.bos]))
        return np.flatnonzero(abs(axes.T @ stream) > 1e-3).tolist()

    assert held(Slot("category", 3, 1, None, labels=("x", "y"))) == [0, 1, 2]
    assert held(Slot("number", 5, 2, None), Slot("symbol", 1, 0, None)) == [0, 2, 3]
    assert held() == [0, 1, 2, 3, 4, 5]
