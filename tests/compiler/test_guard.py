"""A checkpoint in plain transformers is right or answers <error>, whatever it is run with."""

from contextlib import nullcontext
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import crasp
from crasp.rasp import aggregate, library, tokens

from support.reference import all_words
from support.stock import DTYPES, Stock, inexact_norms, math_attention, prefix_verdicts, tf32

WEIGHTED = "Y := 100 * #Q_a = 99 * #Q_b"
THREE_WORDS = """alphabet "the" "cat" "sat"
L := #true; Next_the := L = 0; Next_cat := L = 1; Next_sat := L = 2; Next_EOS := L = 3"""


@cache
def compiled(text):
    if text in library.PROGRAMS:
        return crasp.compile(library.PROGRAMS[text](), alphabet="abcde", max_length=20)
    return crasp.compile(crasp.parse(text) if ":=" in text else crasp.load(text))


def first_error(row, program, word):
    """Where the row of top tokens turns to <error>. It is right until then, and stays so after."""
    expected = [("<reject>", "<accept>")[verdict] for verdict in prefix_verdicts(program, word)]
    first = [*row, "<error>"].index("<error>")
    assert row == expected[:first] + ["<error>"] * (len(expected) - first)
    return first


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kernel", ["fused", "math", "eager"])
@pytest.mark.parametrize(
    ("text", "word"),
    [
        (WEIGHTED, "a" * 792 + "b" * 800),
        ("dyck1", "(" * 800 + ")" * 800),
        ("Y := 4096 * #Q_a > 4096 * #Q_b + #Q_c and i % 3 != 0", "abca" * 30),
    ],
    ids=["weighted", "dyck1", "steep"],
)
def test_only_unfused_attention_stops_at_the_eager_length(text, word, kernel, dtype):
    model = compiled(text)
    stock = Stock(model, dtype, attn_implementation="eager" if kernel == "eager" else "sdpa")
    with (math_attention if kernel == "math" else nullcontext)():
        rows = [stock.tokens([word])[0], stock.tokens([word, word + word[:9]], "left")[0]]
    limit = model.exact_lengths.float32_eager
    for row in rows:
        first = first_error(row, model.program, word)
        assert first > len(word) if kernel == "fused" else limit < first <= 1.04 * limit + 2


def test_the_clock_is_off_zero_in_every_order_of_addition():
    """BOS has the value -42 and six symbols have 7. A product may be fused into its addition."""
    share, single = np.float32(1) / np.float32(7), np.float32
    leaves = {(1, 0): 7, (0, 1): -42}
    sums = {leaf: {single(share * value)} for leaf, value in leaves.items()}
    for group in sorted(((k, bos) for k in range(7) for bos in (0, 1) if k + bos > 1), key=sum):
        rests = {part: (group[0] - part[0], group[1] - part[1]) for part in sums}
        sums[group] = {
            single(float(x) + float(y))
            for part, rest in rests.items()
            for x in [*sums[part], *([float(share) * leaves[part]] if part in leaves else [])]
            for y in sums.get(rest, ())
        }
    assert sums[6, 1]
    assert 0 not in sums[6, 1]
    model = compiled("dyck1")
    (slot,) = (slot for slot in model.slots if slot.name == "clock")
    seen = {}
    model.observe("((((((", lambda step, stream: seen.update({step: stream[slot.dimension].copy()}))
    assert seen[slot.written].round().tolist() == list(range(-42, 1, 7))


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("Y := 3072 * #Q_a > #Q_b", "float32"),
        ("Y := 3072 * #Q_a > #Q_b", "bfloat16"),
        ("Y := 3001 * #Q_a > 2 * #Q_b", "float32"),
    ],
)
def test_past_its_length_a_model_answers_error_and_the_runtime_goes_on(text, dtype):
    model = compiled(text)
    limit = getattr(model.exact_lengths, dtype)
    word = ("b" * 3100 + "ab" + "b" * 3100)[: limit + 100]
    first = first_error(Stock(model, dtype).tokens([word])[0], model.program, word)
    assert limit < first <= (limit + 1 if model.exact_lengths.bfloat16 is None else 1.01 * limit)
    assert model.run(word).tolist() == model.program.run(word).tolist()


def test_dyck_keeps_its_size_and_its_guarantee():
    model = compiled("dyck1")
    assert model.num_parameters <= 5000
    assert model.exact_lengths.float32 == model.exact_lengths.bfloat16 == 2**24 - 1


@pytest.mark.parametrize(
    "setting",
    [tf32, lambda: inexact_norms(1), lambda: inexact_norms(-1), lambda: torch.autocast("cpu")],
    ids=["tf32", "norms above", "norms below", "autocast"],
)
@pytest.mark.parametrize(
    "text", ["anbncn", "anbncn_generator", "Y := 257 * #Q_a > #Q_b", "sort", "reverse"]
)
def test_other_arithmetic_gives_errors_everywhere(text, setting):
    stock = Stock(compiled(text))
    with setting():
        (row,) = stock.tokens(["aaabbbccc" * 2])
    assert set(row[1:-1]) == {"<error>"}


@pytest.mark.parametrize("part", ["lm_head", "v_proj", "o_proj", "gate_proj", "down_proj"])
def test_a_rasp_model_notices_tf32_in_one_kind_of_product(part):
    stock = Stock(compiled("sort"))
    chosen = {id(weight) for name, weight in stock.network.named_parameters() if part in name}
    with tf32(lambda weight: id(weight) in chosen):
        assert stock.tokens(["cab"])[0][1:-1] == ["<error>"] * 3


@pytest.mark.parametrize("text", ["anbncn", "anbncn_generator", "sort", "reverse"])
def test_a_loader_that_assumes_silu_gets_errors(text):
    assert set(Stock(compiled(text), hidden_act="silu").tokens(["abc"])[0][1:-1]) == {"<error>"}


def test_our_loaders_keep_cudas_sums_in_float32_while_the_model_runs():
    model, settings, seen = compiled("dyck1"), torch.backends.cuda.matmul, []
    network, tokenizer = model.to_transformers("bfloat16")
    bridge = model.to_transformer_lens("bfloat16")
    for stock in (network, bridge.original_model):
        stock.model.norm.register_forward_hook(
            lambda *_: seen.append(settings.allow_bf16_reduced_precision_reduction)
        )
    network(**tokenizer("()", return_tensors="pt"))
    bridge("()")
    with pytest.raises(crasp.WordError):
        bridge("()" * 724)
    assert seen == [False, False]
    assert settings.allow_bf16_reduced_precision_reduction


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_second_bos(dtype):
    stock = Stock(compiled("dyck1"), dtype)
    again = stock.tokenizer.decode(stock.tokenizer("(").input_ids)
    assert stock.tokens([again]) == [["<accept>", "<accept>", "<error>"]]
    for count in (2, 3, 9):
        assert stock.top(["<bos>"] * count + list("()()"))[count:] == ["<error>"] * 4
    assert stock.top(["<bos>", *"()", "<bos>", *"()"])[2:] == ["<accept>"] + ["<error>"] * 3
    assert stock.top([*"()", "<bos>", *"()"]) == ["<error>"] * 5


@pytest.mark.parametrize(
    "text",
    [
        "<bos> <bos> c a b <eos> <eos>",
        "<bos> <bos> c <eos> <eos>",
        "<bos> <bos> c a b <eos>",
        "<bos> c a <eos> <bos> b <eos>",
        "<bos> c <eos> a b",
        "<bos> c <pad> a b <eos>",
        "c <bos> a b <eos>",
        "c a b",
    ],
)
@pytest.mark.parametrize("name", ["sort", "reverse"])
def test_rasp_with_special_tokens_out_of_place(name, text):
    tops = zip(text.split(), Stock(compiled(name)).top(text.split()), strict=True)
    assert {top for token, top in tops if len(token) == 1} == {"<error>"}


def test_rasp_on_text_that_has_its_own_bos_and_eos():
    assert set(Stock(compiled("sort")).tokens(["<bos>cab<eos>"])[0][2:-2]) == {"<error>"}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_pad_has_no_verdict(side, attention, dtype):
    stock = Stock(compiled("dyck1"), dtype, attn_implementation=attention)
    words = list(all_words("()", 5))
    batch = stock.tokenizer(words, return_tensors="pt", padding=True, padding_side=side)
    top = stock.network(**batch).logits.argmax(-1)
    error = stock.tokenizer.convert_tokens_to_ids("<error>")
    assert torch.equal(top == error, batch["attention_mask"] == 0)


def test_a_batch_of_prompts_gives_words_of_the_language():
    stock = Stock(compiled("anbncn_generator"))
    prompts = stock.tokenizer(["aab", "aaabb", "abc"], return_tensors="pt", padding=True)
    rows = stock.network.generate(**prompts, max_new_tokens=20)
    words = stock.tokenizer.batch_decode(rows, skip_special_tokens=True)
    assert [word.replace(" ", "") for word in words] == ["aabbcc", "aaabbbccc", "abc"]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("sequence", [library.sort(), aggregate(library.so_far, tokens == "a")])
def test_a_padded_rasp_row_has_no_value_at_a_pad(sequence, side):
    model, words = crasp.compile(sequence, alphabet="abc", max_length=6), ["cab", "", "abcabc"]
    stock = Stock(model)
    batch = stock.tokenizer(words, return_tensors="pt", padding=True, padding_side=side)
    logits = stock.network(**batch).logits
    assert [model.decode(row) for row in logits] == [sequence(word) for word in words]
    assert torch.equal(logits.argmax(-1) == model.vocabulary.pad, batch["attention_mask"] == 0)


@pytest.mark.parametrize("special", ["<bos>", "<eos>", "<pad>", "<unk>"])
def test_the_text_of_a_special_token_never_makes_a_word_accepted(special):
    model = compiled('Y := #"the" > #"cat"')
    inside, alone = Stock(model).tokens([f"x{special}the", f"the {special} cat"])
    assert inside == ["<reject>", "<reject>"]
    assert alone[-1] in ("<reject>", "<error>")
    rows = Stock(compiled("majority")).tokens([f"a{special}", f"a{special}a"])
    assert {row[-1] for row in rows} <= {"<reject>", "<error>"}


def test_the_tokenizer_composes_accents_as_crasp_does():
    model, word = compiled('Y := #Q_"é" > #Q_e'), "e\u0301"
    assert (
        Stock(model).verdicts([word]) == [prefix_verdicts(model.program, word)] == [[False, True]]
    )


def test_a_pipeline_keeps_whole_words_apart(tmp_path):
    from transformers import pipeline  # It is slow to import, and each worker collects this file.

    compiled(THREE_WORDS).save(tmp_path)
    generate = pipeline("text-generation", str(tmp_path))
    assert generate("the")[0]["generated_text"] == "the cat sat"
    assert generate.tokenizer.decode(generate.tokenizer("the cat").input_ids) == "<bos> the cat"


@pytest.mark.parametrize(("text", "word"), [("sort", "decab"), ("dyck1_generator", "(()")])
def test_compatibility_mode_leaves_the_logits_as_they_are(text, word):
    model = compiled(text)
    bridge = model.to_transformer_lens()
    before = bridge(word)
    bridge.enable_compatibility_mode()
    assert torch.equal(bridge(word), before)
    assert text != "sort" or model.decode(bridge(word)[0]) == list("abcde")


@pytest.mark.parametrize("text", ["dyck1", "contains_ab", "sort"])
def test_a_location_is_causal_exactly_if_overwriting_it_changes_the_logits(text):
    if text == "sort":
        model = crasp.compile(library.sort(), alphabet="abc", max_length=9, keep=True)
    else:
        model = crasp.compile(crasp.load(text), keep=True)
    stock, word = Stock(model), "(())" if text == "dyck1" else "bcab"
    batch = stock.tokenizer(word, return_tensors="pt")
    before = stock.network(**batch).logits.argmax(-1)
    causal = {}
    for name, slot in model.locations.items():
        layer = stock.network.model.layers[(slot.written - 1) // 2]
        writer = layer.post_feedforward_layernorm
        writer = layer.post_attention_layernorm if slot.written % 2 else writer
        writer = writer if slot.written else stock.network.model.embed_tokens

        def overwrite(module, arguments, output, dimension=slot.dimension):
            output[:, 1:, dimension] = 2 * (output[:, 1:, dimension] == 0)

        with torch.no_grad(), writer.register_forward_hook(overwrite):
            causal[name] = not torch.equal(stock.network(**batch).logits.argmax(-1), before)
        assert ("copy" in slot.place) != slot.causal
    assert causal == {name: slot.causal for name, slot in model.locations.items()}
    assert not causal.get("place") and not causal.get("C_l")  # noqa: PT018


@pytest.mark.parametrize("text", ["tomita4", "sort"])
def test_an_onnx_graph_has_no_32_bit_integers_and_no_float32_products(text, tmp_path, monkeypatch):
    """NumPy's default integer has 32 bits on Windows, and CUDA would round float32 to TF32."""
    model, array = compiled(text), np.array

    def narrow(values, *arguments, **options):
        made = array(values, *arguments, **options)
        default = made.dtype == np.int64 and not arguments and not options
        return made.astype(np.int32) if default else made

    with monkeypatch.context() as patch:
        patch.setattr(np, "array", narrow)
        model.save(tmp_path, onnx=True)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "model.onnx")).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    products = {
        types[node.output[0]] for node in graph.node if node.op_type in ("MatMul", "Einsum")
    }
    assert products == {onnx.TensorProto.DOUBLE}


def test_onnx_has_the_guard_but_its_own_length(tmp_path):
    model = compiled("Y := 3072 * #Q_a > #Q_b and #[j = i - 1] Q_a = 0")
    model.save(tmp_path, onnx=True)
    session, ids = onnxruntime.InferenceSession(tmp_path / "model.onnx"), model.vocabulary.ids

    def last(tokens):
        (logits,) = session.run(None, {"input_ids": np.array([[ids[x] for x in tokens]], np.int64)})
        return model.vocabulary.tokens[logits[0, -1].argmax()]

    assert last(["<bos>", *"ab" * model.exact_lengths.float32, "b"]) == "<accept>"
    assert last(["<pad>", "<bos>", "a"]) == "<accept>"
    malformed = ["a", "<bos> <bos> a", "<bos> a <pad>", "<bos> a <pad> b"]
    assert {last(text.split()) for text in malformed} == {"<error>"}
