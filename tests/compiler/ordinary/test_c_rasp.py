"""C-RASP programs as Llamas: their sizes, their float types and what is refused."""

import itertools

import numpy as np
import pytest

import crasp
from crasp.library.families import alternating_blocks, piecewise_testable

from support.effort import sized
from support.llamas import TYPES, Lab, expected, first_fault
from support.models import compiled
from support.reference import all_words
from support.stock import Stock, prefix_verdicts


def llama(text, length, **options):
    return compiled(text, target="llama", max_length=length, **options)


def close_calls(name, length):
    """Words that are in the language only at their end, or that just miss it."""
    half, third = length // 2, length // 3
    if name == "dyck1":
        return ["(" * half + ")" * half, "(" * (half - 1) + ")" * half + "(", "()" * half]
    return [("a" * third + "b" * (third - k) + "c" * length)[:length] for k in (0, 1)]


@pytest.mark.parametrize("name", ["dyck1", "anbncn"])
def test_right_to_512_in_every_type_with_small_weights(name):
    model, words = llama(name, 512), close_calls(name, 512)
    assert max(abs(weight).max() for weight in model.weights.values()) <= 1000
    wanted = [expected(model.program, word) for word in words]
    assert any(row[-1] or row[-3] for row in wanted)
    vocabulary = model.vocabulary
    for dtype in TYPES:
        assert getattr(model.exact_lengths, dtype) == 512
        lab = Lab(model, dtype)
        for attention in lab.each_attention():
            too_many = (513, 1500 if attention == "sdpa" else sized(700, 1500))
            assert lab.answers(words) == wanted
            assert all(lab.refuses([vocabulary.bos, *[0] * count]) for count in too_many)


@pytest.mark.parametrize("name", ["dyck1", "anbncn"])
def test_right_to_4096_at_the_same_size(name):
    models = [llama(name, length, check=False) for length in (4096, 512, 64, 8)]
    assert len({model.network.shape for model in models}) == 1
    lab, word = Lab(models[0]), close_calls(name, 4096)[0]
    assert lab.answers([word]) == [expected(models[0].program, word)]
    assert lab.refuses([models[0].vocabulary.bos, *[0] * 4097])


def test_the_config_is_a_usual_one():
    config = llama("dyck1", 16).network.config(17)
    assert (config["architectures"], config["hidden_act"]) == (["LlamaForCausalLM"], "silu")
    assert config["rms_norm_eps"] == 1e-6
    assert config["num_attention_heads"] > 1


@pytest.mark.parametrize("blocks", [1, 2, 3, 6, 12])
def test_alternating_blocks_take_a_layer_each(blocks):
    program = alternating_blocks(blocks)
    model = crasp.compile(program, target="llama", max_length=64)
    assert model.num_layers <= blocks + 1
    words = [("aabbb" * k)[: 5 * k - cut] for k in range(1, 8) for cut in (0, 3)]
    assert model.accepts_all(words).tolist() == program.accepts_all(words).tolist()
    assert model.accepts_all(words).any()


@pytest.mark.parametrize("options", [{}, {"keep": True, "dense": True}])
@pytest.mark.parametrize(
    "text",
    [
        "Y := 3 - 2 * #Q_a > 0",
        "Y := 2 - 2 * #Q_a - 3 * #Q_b > 0",
        "Y := 2 * #Q_a + 3 * #(Q_b and #Q_a > 0) > 1",
        "Y := (#Q_a if Q_b else 2 * #Q_b + 1) > 2",
        "Y := max(#Q_a, #Q_b) - min(#Q_a, 2) = 1",
        "Y := #(#Q_a >= #Q_b) > #(i % 3 = 0)",
        "Y := i % 9 = 4 or i % 9 = 0 or #[j = i - 6] Q_a = 1",
        "Y := #[i - 3 <= j < i] (not Q_a) = 2",
        "Y := #[j <= i - 2] (#Q_a = #Q_b) > #[j < i] Q_b",
        "K := 2; H := K * #Q_a - #Q_b; Y := H = K",
        "Y := true",
    ],
)
def test_every_short_word(text, options):
    model = llama(text, 6, check=False, **options)
    words = list(all_words("ab", 6))
    assert model.accepts_all(words).tolist() == model.program.accepts_all(words).tolist()


def test_a_window_that_is_too_wide_for_flags():
    model = llama("Y := #[i - 12 <= j <= i] Q_a = 6", 40)
    assert first_fault(model.program, model) is None


def test_repeated_symbols_in_a_subsequence():
    program = piecewise_testable("aab", "ab")
    model = crasp.compile(program, target="llama", max_length=8)
    for word in map("".join, itertools.product("ab", repeat=5)):
        assert prefix_verdicts(model, word) == prefix_verdicts(program, word)


@pytest.mark.parametrize("keep", [False, True])
def test_a_generator_is_uniform_with_moderate_logits(keep):
    model = llama("anbncn_generator", 12, keep=keep)
    logits = Lab(model).logits(["aabbcc", "abbbbb"]).numpy()
    chances = np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)
    a, b, c, end = model.vocabulary.answers
    assert chances[0, 2, [a, b]] == pytest.approx([0.5, 0.5], abs=1e-3)
    assert chances[0, 2, [c, end]].max() < 1e-15
    assert logits[1, 3].argmax() == model.vocabulary.ids["<error>"]  # a dead end
    assert abs(logits).max() < 50
    assert all(map(model.program.accepts, model.generate(5, seed=0)))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("dyck1", {}, "needs --max-length"),
        ("dyck1", {"max_length": 0}, "from 1 to 16,384"),
        ("dyck1", {"max_length": 8, "alphabet": "()"}, "its own alphabet line"),
        ("dyck1", {"max_length": 8, "dense": True, "seed": -1}, "seed"),
        ("dyck1", {"max_length": 16_000}, "rounding in float32 could outgrow its margin"),
        ("Y := 100000 * #Q_a = 99999 * #Q_b", {"max_length": 100}, "could outgrow"),
        (f"Y := {10**400} * #Q_a > 3 * #Q_b", {"max_length": 9}, "too large for float32"),
        ("dyck1", {"target": "gpt2"}, "target is olmo2 or llama, not 'gpt2'"),
        ("dyck1", {"target": "olmo2", "dense": True}, "needs --target llama"),
    ],
)
def test_refusals(text, options, cause):
    with pytest.raises(crasp.CraspError, match=cause):
        compiled(text, **{"target": "llama", **options})


def test_a_very_deep_program_is_refused_for_its_size():
    with pytest.raises(crasp.CompileError, match="too large"):
        crasp.compile(alternating_blocks(2000), target="llama", max_length=4000)


def test_padding_on_the_left_does_not_overflow_float16():
    model = crasp.compile(crasp.load("anbncn"), target="llama", max_length=64)
    stock = Stock(model, "float16", attn_implementation="eager")
    assert [row[-1] for row in stock.verdicts(["abc", "aabbc", "aabbcc"], "left")] == [
        True,
        False,
        True,
    ]
