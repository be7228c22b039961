"""Exports to transformers and TransformerLens, and reading the model."""

import pickle
import re
import sys

import numpy as np
import pytest
import torch

import crasp

from support.models import POSITIONAL, compiled
from support.stock import DTYPES, accepted, prefix_verdicts


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_to_transformers(dtype, attention):
    model = compiled(POSITIONAL)
    network, tokenizer = model.to_transformers(getattr(torch, dtype), attention)
    assert network.dtype == getattr(torch, dtype)
    word = "aabaaabbbbbaaaa"
    logits = network(**tokenizer(word, return_tensors="pt")).logits
    assert accepted(logits[0], model) == prefix_verdicts(model.program, word)


def test_our_loaders_refuse_input_past_the_bound():
    model = compiled("Next_a := true\nNext_b := 100 * #Q_a > #Q_b\nNext_EOS := false")
    limit = model.exact_lengths.float32_eager
    network, tokenizer = model.to_transformers(attention="eager")
    bridge = model.to_transformer_lens()
    prompt = tokenizer("a" * limit, return_tensors="pt")
    assert network(**prompt).logits.shape == bridge("a" * limit).shape
    for call in (
        lambda: network(**tokenizer("a" * (limit + 1), return_tensors="pt")),
        lambda: network.generate(**prompt, max_new_tokens=2),
        lambda: bridge("a" * (limit + 1)),
    ):
        with pytest.raises(crasp.WordError, match=f"exact to {limit}"):
            call()
    with pytest.raises(crasp.ModelError, match="not exact in float16"):
        network.half()(**prompt)


def test_our_loaders_refuse_a_type_that_is_not_exact():
    model = compiled("Y := 1000 * #Q_a > 999 * #Q_b")
    for load in (model.to_transformers, model.to_transformer_lens):
        with pytest.raises(crasp.ModelError, match="not exact in bfloat16; use float32"):
            load("bfloat16")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("text", "word"), [("dyck1", "(()))(()"), (POSITIONAL, "aabaaabbbbbaaaa" * 4)]
)
def test_to_transformer_lens(text, word, dtype):
    model = compiled(text)
    bridge = model.to_transformer_lens(dtype)
    assert bridge.cfg.dtype == getattr(torch, dtype)
    assert len(bridge.residual_labels) == bridge.cfg.d_model
    assert bridge.to_str_tokens(word) == ["<bos>", *word]
    assert accepted(bridge(word)[0], model) == prefix_verdicts(model.program, word)


def test_ablating_a_named_dimension_has_the_predicted_effect():
    """With no violations seen, Dyck-1 becomes "as many ( as )"."""
    model = compiled("dyck1")
    bridge, slot = model.to_transformer_lens(), model.locations["V"]
    assert "V" in bridge.residual_labels[slot.dimension].split(" / ")

    def ablate(stream, hook):
        stream[..., slot.dimension] = 0
        return stream

    word, hooks = "())(()", [(f"blocks.{slot.written // 2 - 1}.hook_out", ablate)]
    assert accepted(bridge(word)[0], model) == [True, False, True, False, False, False, False]
    ablated = bridge.run_with_hooks(word, fwd_hooks=hooks)
    assert accepted(ablated[0], model) == [True, False, True, False, True, False, True]


def test_kept_definitions_are_in_the_last_residual_stream():
    text = "C := #Q_a\nDead := max(C, 2) - 3 * #[j < i] Q_b + 1001\nP := C > 1\nY := #P = 2"
    model, word = compiled(text, keep=True), "ababba"
    _, cache = model.to_transformer_lens().run_with_cache(word)
    stream = cache[f"blocks.{model.num_layers - 1}.hook_out"][0, 1:]
    for name, row in model.program.trace(word).items():
        assert model.dimensions[model.locations[name].dimension].split(" / ")[-1] == name
        np.testing.assert_allclose(stream[:, model.locations[name].dimension], row, rtol=1e-6)
    assert model.exact_lengths.bfloat16 is not None


def test_a_models_trace_comes_from_its_activations():
    model = compiled("dyck1", keep=True)
    model.network.embedding[[0, 1]] = model.network.embedding[[1, 0]]
    trace = pickle.loads(pickle.dumps(model)).trace("()")
    assert trace.symbols == ("(", ")")
    assert trace.to_dict()["rows"] == model.program.trace(")(").to_dict()["rows"]


def test_a_trace_is_exact_where_counts_are_only_rounded_in_the_stream():
    model, word = compiled("C := 999 * #Q_a\nY := C > #Q_b", keep=True), "a" * 20_001
    trace = model.trace(word)
    assert trace == model.program.trace(word)
    assert list(trace.locations) == ["Q_a", "Q_b", "Y"]


def test_saving_again_removes_files_of_the_earlier_model(tmp_path):
    compiled("dyck1_generator").save(tmp_path, onnx=True)
    compiled("majority").save(tmp_path)
    assert not {"model.onnx", "generation_config.json"} & {file.name for file in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("text", "printed"),
    [('Y := #"`" > #"\'" // ```\n', "<reject> <accept> <reject>"), ("anbncn_generator", "<bos>")],
)
def test_the_model_card(text, printed, tmp_path, monkeypatch, capsys):
    model = compiled(text)
    model.save(tmp_path)
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert re.search(r"^(`+)text\n(.*?)^\1$", card, re.DOTALL | re.MULTILINE)[2] == model.source
    assert f"{model.exact_lengths.float32_eager:,} symbols" in card
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], {})
    assert re.match(printed, capsys.readouterr().out)


@pytest.mark.parametrize(
    ("module", "use", "command"),
    [
        ("transformers", lambda model, _: model.to_transformers(), "torch transformers"),
        (
            "transformer_lens.model_bridge",
            lambda model, _: model.to_transformer_lens(),
            "transformer-lens",
        ),
        ("onnx", lambda model, folder: model.save(folder / "m", onnx=True), "onnx"),
    ],
)
def test_a_missing_extra_gives_the_install_command(module, use, command, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(crasp.CraspError, match=f"pip install {command}"):
        use(compiled("dyck1"), tmp_path)
    assert not list(tmp_path.iterdir())
