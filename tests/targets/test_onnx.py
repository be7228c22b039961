"""The ONNX graphs of C-RASP models, in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

import crasp

from support.effort import sized
from support.generated import programs, words
from support.models import POSITIONAL, compiled
from support.stock import accepted, prefix_verdicts


def session(model, folder):
    model.save(folder, onnx=True)
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return onnxruntime.InferenceSession(folder / "model.onnx")


@settings(max_examples=settings().max_examples // 2)
@given(generated=programs(), data=st.data())
def test_onnx_agrees_on_generated_programs(tmp_path_factory, generated, data):
    model = crasp.compile(crasp.parse(generated.text))
    folder, sample = tmp_path_factory.mktemp("m"), ["", *data.draw(words(generated))]
    runner, tokenizer = session(model, folder), AutoTokenizer.from_pretrained(folder)
    for side in ("left", "right"):
        batch = tokenizer(sample, return_tensors="np", padding=True, padding_side=side)
        (logits,) = runner.run(None, dict(batch))
        for word, row, mask in zip(sample, logits, batch["attention_mask"], strict=True):
            assert accepted(row[mask == 1], model) == prefix_verdicts(model.program, word)


def test_onnx_is_linear_and_needs_no_mask(tmp_path):
    model, word = compiled(POSITIONAL), "aaab" * 2 + "aabbbbbb" * 3 + "bab" * sized(30_000, 100_000)
    ids = [model.vocabulary.bos, *model.encoding.encode(word)]
    (logits,) = session(model, tmp_path).run(["logits"], {"input_ids": np.array([ids])})
    assert accepted(logits[0], model) == prefix_verdicts(model.program, word)


def test_onnx_gives_a_generators_logits_and_follows_the_mask(tmp_path):
    model = compiled("dyck1_generator")
    network, tokenizer = model.to_transformers()
    ids = tokenizer("(())", return_tensors="pt")["input_ids"]
    feed = {
        "input_ids": np.pad(ids, [(0, 0), (2, 0)]),
        "attention_mask": np.array([[0, 0, 1, 1, 1, 1, 1]]),
    }
    (logits,) = session(model, tmp_path).run(None, feed)
    np.testing.assert_array_equal(logits[:, 2:], network(ids).logits.detach())


def test_onnx_with_counts_computed_as_numbers(tmp_path):
    total = " + ".join(f"(#Q_a > {k} ? #(#1 > {k}) : 0)" for k in range(12))
    model, word = compiled(f"Y := {total} = 12 * #1 - 66"), "ab" * sized(35_000, 100_000)
    assert model.exact_lengths.bfloat16 is None
    ids = np.array([[model.vocabulary.bos, *model.encoding.encode(word)]])
    (logits,) = session(model, tmp_path).run(None, {"input_ids": ids})
    assert accepted(logits[0], model) == prefix_verdicts(model.program, word)


def test_onnx_refuses_input_past_the_bound(tmp_path):
    model = compiled("Y := 60000 * #Q_a > #Q_b")
    runner, limit = session(model, tmp_path), model.exact_lengths.runtime
    ids = np.array([[model.vocabulary.bos] + [0] * (limit + 1)])
    assert accepted(runner.run(None, {"input_ids": ids[:, :-1]})[0][0, -1], model)
    with pytest.raises(
        onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument, match="exact to"
    ):
        runner.run(None, {"input_ids": ids})
