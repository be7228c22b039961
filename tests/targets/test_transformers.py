"""Saved folders in unmodified transformers, and long words."""

import sys
import tracemalloc

import numpy as np
import pytest
import torch

import crasp

from support.effort import sized
from support.languages import balanced
from support.reference import all_words
from support.stock import DTYPES, Stock, prefix_verdicts

LONG = sized(8192, 32768)
HALF, THIRD = (LONG - 2) // 2, (LONG - 2) // 3
IN_ORDER = "a" * THIRD + "b" * THIRD + "c" * (THIRD + 2)
BLOCK = sized(333_333, 3_333_333)


@pytest.fixture(scope="module")
def dyck():
    return crasp.compile(crasp.load("dyck1"))


@pytest.mark.parametrize(
    ("name", "word", "accepted_at", "dtype"),
    [
        # Each word passes through acceptance, with a miss by one on either side.
        ("dyck1", "(" * 16382 + ")" * 16382 + "())(", [0, 32764, 32766], "bfloat16"),
        ("dyck1", "(" + "()" * (HALF - 1) + "))(", [0, 2 * HALF], "float32"),
        ("anbncn", IN_ORDER, [0, 3 * THIRD], "bfloat16"),
        ("anbncn", IN_ORDER.replace("ab", "ba"), [0], "float32"),
    ],
    ids=["nested", "flat", "in order", "one swap"],
)
def test_up_to_32768_symbols(name, word, accepted_at, dtype):
    """Each program runs in both types and, in a longer search, so does each word."""
    assert len(word) in (LONG, 32768)
    for each in sized([dtype], DTYPES):
        (verdicts,) = Stock(crasp.compile(crasp.load(name)), each).verdicts([word])
        assert np.flatnonzero(verdicts).tolist() == accepted_at


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_derived_count_against_a_symbol_count(dtype):
    program = crasp.parse("Y := 3 * #(#Q_a > #Q_b) = #Q_a + #Q_b + #Q_c")
    word = "abc" * 4000
    (verdicts,) = Stock(crasp.compile(program), dtype).verdicts([word])
    assert verdicts == [position % 3 == 0 for position in range(len(word) + 1)]


@pytest.mark.parametrize(
    ("name", "blocks"),
    [
        ("dyck1", {"(": 4_999_999, ")": 5_000_001}),
        ("anbncn", {"a": BLOCK, "b": BLOCK, "c": BLOCK + 1}),
    ],
)
def test_the_runtime_at_up_to_ten_million_symbols(name, blocks):
    model = crasp.compile(crasp.load(name))
    word = "".join(symbol * size for symbol, size in blocks.items())
    tracemalloc.start()
    verdicts = model.run(word)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(verdicts) == len(word)
    assert np.flatnonzero(verdicts).tolist() == [len(blocks) * min(blocks.values()) - 1]
    assert peak < 100_000_000


def test_words_of_a_batch_that_straddle_the_runtimes_chunks(dyck):
    words = ["(" * n + ")" * (n - n % 2) for n in [*range(200), 20_000, 0, 0, 7001, 2]]
    assert dyck.accepts_all(words).tolist() == list(map(balanced, words))


def test_every_balanced_word_of_the_longest_length_in_a_batch(dyck):
    words = list(all_words("()", 10))
    verdicts = [row[-1] for row in Stock(dyck).verdicts(words, "left")]
    assert verdicts == list(map(balanced, words))
    assert sum(verdicts[-1024:]) == 42


@pytest.mark.parametrize("side", ["left", "right"])
def test_eager_attention_up_to_its_bound(dyck, side):
    half = dyck.exact_lengths.float32_eager // 2
    words = ["(" * half + ")" * (half + 1), "()" * half, ""]
    stock = Stock(dyck, attn_implementation="eager")
    assert stock.verdicts(words, side) == [prefix_verdicts(dyck, word) for word in words]


def test_past_a_symbol_outside_the_alphabet_it_rejects(dyck):
    assert Stock(dyck).verdicts(["()x()"]) == [[True, False, True, False, False, False]]


@pytest.mark.parametrize("name", crasp.library.names())
def test_without_bos_the_model_gives_no_verdict(name):
    model = crasp.compile(crasp.load(name))
    stock = Stock(model)
    batch = stock.tokenizer(
        " ".join(model.alphabet * 9), add_special_tokens=False, return_tensors="pt"
    )
    top = stock.network(**batch).logits.argmax(-1)
    assert set(stock.tokenizer.convert_ids_to_tokens(top[0].tolist())) == {"<error>"}


def test_named_dimensions_hold_what_they_say(dyck):
    word = "(()))(()"
    stock, trace = Stock(dyck), dyck.program.trace(word)
    streams = []
    for layer in stock.network.model.layers:
        layer.register_forward_hook(lambda _, __, output: streams.append(output[0, 1:]))
    with torch.no_grad():
        stock.network(**stock.tokenizer(word, return_tensors="pt"))
    expected = {**trace, "C_l - C_r": trace["C_l"] - trace["C_r"]}
    slots = [slot for slot in dyck.slots if slot.name in expected and slot.written]
    assert {slot.name for slot in slots} == {"C_l - C_r", "V", "C_V", "D"}
    for slot in slots:
        step = slot.written + slot.written % 2
        if slot.holds_after(step):
            found = streams[step // 2 - 1][:, slot.dimension].numpy()
            np.testing.assert_allclose(found, expected[slot.name], rtol=1e-6)
    assert len(set(dyck.dimensions)) == stock.network.config.hidden_size


@pytest.mark.parametrize(
    "symbols",
    [
        ["(", "é", "語", "😀", "<", "\\", '"', "\u0301"],
        ["open", "((", "<bos>", "x<pad>", "<<pad>>", "<unk>", "<accept>", "a.b", "É"],
    ],
)
def test_the_tokenizer_reads_a_word_as_crasp_does(symbols):
    builder = crasp.Builder(symbols)
    builder.define("Y", crasp.count(symbols[2]) > crasp.count(symbols[6]))
    model = crasp.compile(builder.build())
    stock = Stock(model)
    spaces = [chr(c) for c in range(sys.maxunicode + 1) if chr(c).isspace()]
    word = "".join(symbols[k % len(symbols)] + space for k, space in enumerate(spaces))
    assert stock.tokenizer.tokenize(word) == word.split()
    assert stock.verdicts([word]) == [prefix_verdicts(model.program, word)]


@pytest.mark.parametrize("alphabet", ['alphabet "<" ">" a b d o p s\n', ""])
def test_letters_that_spell_a_special_token_stay_letters(alphabet):
    program, word = crasp.parse(f"{alphabet}Y := #Q_o = #Q_a"), "<bos><pad>o"
    assert Stock(crasp.compile(program)).verdicts([word]) == [prefix_verdicts(program, word)]


@pytest.mark.parametrize("name", ["dyck1", "contains_ab", "dyck1_generator"])
def test_float16_gives_no_answer_at_all(name):
    stock = Stock(crasp.compile(crasp.load(name)), "float16")
    assert stock.network(**stock.tokenizer("(a)", return_tensors="pt")).logits.isnan().all()
