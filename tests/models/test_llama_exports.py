"""Compiled Llama models in transformers, TransformerLens and ONNX Runtime."""

import copy
import re
import runpy
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch

import crasp
from crasp import rasp

from support import llama_cpp
from support.models import POSITIONAL, compiled
from support.stock import accepted, prefix_verdicts

TYPES = ["float32", "bfloat16", "float16"]
WORD = "(())()))(("


@cache
def llama(text="dyck1", max_length=16, **options):
    return compiled(text, target="llama", max_length=max_length, **options)


@cache
def reverser():
    return crasp.compile(rasp.library.reverse(), target="llama", alphabet="abc", max_length=5)


def averager():
    """It has too many values for a token each, and so gives the ratio of two logits."""
    prices = rasp.where(rasp.tokens == "a", 100, rasp.where(rasp.tokens == "b", 7, 0))
    mean = rasp.aggregate(rasp.library.so_far, prices)
    model = crasp.compile(mean, target="llama", alphabet="abc", max_length=16)
    assert model.outputs is None
    return model


def limited(model, **lengths):
    model = copy.copy(model)
    model.limits = replace(model.limits, **lengths)
    return model


@pytest.mark.parametrize("dtype", TYPES)
def test_each_type_in_which_it_is_right_loads(dtype):
    model = llama()
    expected = prefix_verdicts(model.program, WORD)
    for attention in ("sdpa", "eager"):
        network, tokenizer = model.to_transformers(dtype, attention)
        assert network.dtype == getattr(torch, dtype)
        logits = network(**tokenizer(WORD, return_tensors="pt")).logits
        assert accepted(logits[0], model) == expected
        with pytest.raises(crasp.WordError, match=f"exact to 16 in transformers, {dtype}"):
            network(**tokenizer("(" * 17, return_tensors="pt"))
    bridge = model.to_transformer_lens(dtype)
    assert accepted(bridge(WORD)[0], model) == expected
    bridge.enable_compatibility_mode(disable_warnings=True)
    assert accepted(bridge(WORD)[0], model) == expected


@pytest.mark.parametrize(("wrong", "right"), [TYPES[1:], TYPES[:0:-1]])
def test_another_type_is_refused(wrong, right):
    model, reason = limited(llama(), **{wrong: None}), f"in {wrong}; use float32 or {right}$"
    for load in (model.to_transformers, model.to_transformer_lens):
        with pytest.raises(crasp.ModelError, match=reason):
            load(wrong)
    network, tokenizer = model.to_transformers()
    prompt = tokenizer(WORD, return_tensors="pt")
    with (
        torch.autocast("cpu", getattr(torch, wrong)),
        pytest.raises(crasp.ModelError, match=reason),
    ):
        network(**prompt)
    with pytest.raises(crasp.ModelError, match=reason):
        network.to(getattr(torch, wrong))(**prompt)


def test_casting_a_loaded_model_keeps_its_rotations():
    model = limited(llama(POSITIONAL), bfloat16=16)
    loaded, tokenizer = model.to_transformers("bfloat16")
    cast = model.to_transformers()[0].bfloat16()
    prompt = tokenizer("aabaaabbbbbaaaab", return_tensors="pt")
    assert torch.equal(cast(**prompt).logits, loaded(**prompt).logits)


def test_a_fine_tuned_model_takes_any_type(tmp_path):
    network, tokenizer = limited(llama(), float16=None, bfloat16=None).to_transformers()
    network.lm_head.weight.data *= 1.5
    network.save_pretrained(tmp_path)
    model = crasp.load_model(tmp_path)
    assert not model.is_compiled
    for dtype in [*TYPES[1:], "float64"]:
        network, tokenizer = model.to_transformers(dtype)
        logits = network(**tokenizer(WORD, return_tensors="pt")).logits
        assert logits.dtype == getattr(torch, dtype)
    with pytest.raises(crasp.WordError, match="takes at most 16"):
        model.to_transformer_lens("bfloat16")("(" * 17)
    with pytest.raises(crasp.ModelError, match="not int8"):
        model.to_transformers("int8")


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (llama, WORD),
        (lambda: llama(dense=True, keep=True), WORD),
        (reverser, "abcc"),
        (averager, "abca"),
    ],
    ids=["plain", "dense", "both ways", "numbers"],
)
def test_transformer_lens_keeps_the_logits_and_attributes_them(make, word):
    model = make()
    (stream,) = model.runtime.streams(model.token_ids(word))
    expected, bridge = model.runtime.logits(stream).T, model.to_transformer_lens()
    first, second = model.vocabulary.answers[:2]
    for folded in (False, True):
        if folded:
            bridge.enable_compatibility_mode(disable_warnings=True)
            assert all((block.ln2.weight == 1).all() for block in bridge.blocks)
        logits, cache = bridge.run_with_cache(word)
        np.testing.assert_allclose(logits[0].detach(), expected, atol=0.02)
        parts = cache.logit_attrs(cache.decompose_resid(), first, second).detach()
        difference = (logits[..., first] - logits[..., second]).detach()
        np.testing.assert_allclose(parts.sum(0), difference, atol=1e-3)


@pytest.mark.parametrize("folded", [False, True])
def test_patching_heads_and_the_stream_of_a_rasp_model(folded):
    model = reverser()
    bridge = model.to_transformer_lens()
    if folded:
        bridge.enable_compatibility_mode(disable_warnings=True)
    _, cache = bridge.run_with_cache("cbba")

    def answer(name, place=slice(None)):
        def patch(values, hook):
            values[:, :, place] = cache[name][:, :, place]
            return values

        logits = bridge.run_with_hooks("aabc", fwd_hooks=[(name, patch)])
        return "".join(bridge.to_str_tokens(logits[0, 1:-1].argmax(-1)))

    *_, last = (node for node in model.circuit.nodes if node.startswith("a"))
    layer, head = map(int, last[1:].split(".h"))
    assert answer(f"blocks.{layer}.hook_resid_pre") == "abbc"
    for number in range(bridge.cfg.n_heads):
        expected = "abbc" if number == head else "cbaa"
        assert answer(f"blocks.{layer}.attn.hook_z", number) == expected


@pytest.mark.parametrize("dense", [False, True])
def test_onnx_gives_the_verdicts(dense):
    model, word = llama(POSITIONAL, dense=dense), "aabaaabbbbbaaaab"
    ids = np.pad(np.int64([model.token_ids(word)]), [(0, 0), (3, 0)], constant_values=-1)
    feed = {"input_ids": ids.clip(0), "attention_mask": np.int64(ids >= 0)}
    (logits,) = onnxruntime.InferenceSession(model.to_onnx()).run(None, feed)
    assert accepted(logits[0, 3:], model) == prefix_verdicts(model.program, word)


def gguf_file(model, folder):
    model.save(folder, gguf=True)
    return folder / "model.gguf"


@pytest.mark.parametrize(
    ("text", "length", "words"),
    [
        ("dyck1", 512, ["", "( )", "())(", "(" * 256 + ")" * 256, "(" * 255 + ")" * 257]),
        ("Y := 3 * #Q_a = 5 * #Q_b", 400, ["a" * 250 + "b" * 150, "a" * 251 + "b" * 149]),
        ("aa_star", 64, ["a" * 63, "a" * 64]),
        ("Y := #[i - 2 <= j <= i] Q_a > 1", 64, ["b" * 61 + "aba", "a" * 61 + "abb"]),
    ],
    ids=["Dyck-1", "weighted", "periodic", "window"],
)
def test_llama_cpp_gives_the_verdict_and_stops(text, length, words, tmp_path):
    model = llama(text, length)
    file = gguf_file(model, tmp_path)
    expected = ["<accept>" if model.program.accepts(word) else "<reject>" for word in words]
    assert len(set(expected)) == 2
    for word, answer in zip([*words, words[-1] + "a"], [*expected, "<error>"], strict=True):
        assert llama_cpp.complete(file, word) == f"{answer} [end of text]"


def test_llama_cpp_rejects_a_foreign_symbol(tmp_path):
    assert llama_cpp.complete(gguf_file(llama(), tmp_path), "(é)") == "<reject> [end of text]"


def test_llama_cpp_generates_words(tmp_path):
    model = llama("anbncn_generator", 64)
    file = gguf_file(model, tmp_path)
    drawn = {llama_cpp.complete(file, "a", "--seed", seed) for seed in range(6)}
    assert len(drawn) > 1
    for text in drawn:
        assert model.program.accepts("a" + text.removesuffix(" [end of text]"))
    assert llama_cpp.complete(file, "a" * 20 + "b") == "b" * 19 + "c" * 20 + " [end of text]"
    assert llama_cpp.complete(file, "a" * 63 + "b") == "b <error> [end of text]"


def test_gguf_needs_sums_that_float16_can_hold():
    assert llama(dense=True, keep=True).to_gguf().startswith(b"GGUF")
    model = llama("Y := 15 * #Q_a = 17 * #Q_b", 512)  # Its running sum can pass 2,048.
    assert model.exact_lengths.float32 == 512
    with pytest.raises(crasp.ModelError, match="adds up attention in float16"):
        model.to_gguf()


@pytest.mark.parametrize("dense", [False, True])
def test_tf32_is_refused_unless_float16_would_do(dense):
    model = llama(dense=dense)
    assert (model.exact_lengths.float16 is None) == dense
    (check, _) = model.to_transformers()[0].model.rotary_emb._forward_pre_hooks.values()
    on_a_gpu = SimpleNamespace(device=torch.device("cuda"), dtype=torch.float32)
    check(None, (on_a_gpu, torch.arange(3)), {})
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        with pytest.raises(crasp.ModelError, match="with TF32") if dense else nullcontext():
            check(None, (on_a_gpu, torch.arange(3)), {})
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("library", ["nnsight", "pyvene"])
def test_the_manuals_patch_of_a_subspace(library, tmp_path):
    """The manual's other examples run in test_docs.py. These need more than the test extra."""
    pytest.importorskip(library)
    page = (Path(__file__).parents[2] / "docs/guides/ecosystem.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```py(?:thon)?\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    (script := tmp_path / "patch.py").write_text(  # nnsight reads the source of what it runs.
        "import crasp\n" + "".join(x for x in blocks if "def swap" in x or f"import {library}" in x)
    )
    assert "patched" in runpy.run_path(str(script))
