"""Compiled RASP against the interpreter, in crasp's runtime and in the libraries that load it."""

import itertools
import json
import math
import operator
import pickle
from contextlib import nullcontext
from fractions import Fraction
from random import Random
from string import ascii_lowercase

import numpy as np
import onnxruntime
import pytest
import torch

import crasp
from crasp.rasp import (
    SOp,
    aggregate,
    from_crasp,
    indices,
    key,
    length,
    library,
    query,
    select,
    selector_width,
    tokens,
    toseq,
    where,
)
from crasp.rasp.library import before, everywhere, so_far
from crasp.rasp.scalars import PassingNone

from support import DATA
from support.effort import EXAMPLES
from support.rasp_models import agree, generated, mismatch, outcome, some_words
from support.reference import all_words
from support.stock import Stock, math_attention, prescaled_queries

ALPHABETS = {"addition": "0123456789+", "dyck2": "()[]", "flip_flop": "01x"}
COUNTER = itertools.count()


@torch.no_grad()
def through_transformers(model, words, side="right", stock=None, **options):
    stock = stock or Stock(model, **options)
    texts = [" ".join(map(str, word)) for word in words]
    batch = stock.tokenizer(texts, return_tensors="pt", padding=True, padding_side=side)
    return [outcome(model.decode, logits) for logits in stock.network(**batch).logits]


def everywhere_is(sequence, alphabet, max_length, word, expected):
    model = crasp.compile(sequence, alphabet=alphabet, max_length=max_length)
    assert model.run(word) == expected
    assert through_transformers(model, [word]) == [expected]


def test_dyck_at_exactly_the_maximum_length():
    model = crasp.compile(from_crasp(crasp.load("dyck1")), alphabet="()", max_length=10)
    words = [word for word in all_words("()", 10) if len(word) == 10]
    verdicts = [values[-1] for values in through_transformers(model, words)]
    assert verdicts == crasp.load("dyck1").accepts_all(words).tolist()
    assert sum(verdicts) == 42


same = key(tokens) == query(tokens)


@pytest.mark.parametrize(
    ("sequence", "word", "expected"),
    [
        (length, [1] * 11, [11] * 11),
        (aggregate(so_far, tokens == 1) > 0.5, [1, 1, 2], [True] * 3),
        (aggregate(so_far, tokens) * (indices + 1), [3, 2, 1, 1], [3, 5, 6, 7]),
        (aggregate(key(indices) == query(indices - 1), tokens, "none"), [2, 3], ["none", 2]),
        (selector_width(same & before), [1, 2, 1, 1], [0, 0, 1, 2]),
        (selector_width(same | before), [1, 2, 1, 3], [2, 2, 3, 4]),
        (selector_width(~same), [1, 1, 2], [1, 1, 2]),
        (tokens, [3, 1], [3, 1]),
        (toseq(7), [1, 2], [7, 7]),
        (indices * indices, [1, 1, 1], [0, 1, 4]),
        (tokens.map(lambda x: -x), [1, 3], [-1, -3]),
        (aggregate(so_far, tokens - 2), [1, 3, 1], [-1, 0, Fraction(-1, 3)]),
        (
            aggregate(so_far, tokens) > aggregate(everywhere, tokens),
            [3, 1, 2],
            [True, False, False],
        ),
        (round(aggregate(before, tokens, Fraction(1, 2))), [1, 2, 3, 3], [0, 1, 2, 2]),
        (before.max(tokens, -1) * before.last(indices), [1, 3, 2], [0, 0, 3]),
        (
            selector_width(select(tokens, indices, lambda k, q: (k * q) % 3 == 1)),
            [1, 2, 2],
            [0, 1, 2],
        ),
        (tokens + [10, 20], [1, 2], [11, 22]),  # noqa: RUF005
    ],
    ids=lambda value: (
        value.plan.describe(len(value.plan.steps) - 1)[:40] if isinstance(value, SOp) else ""
    ),
)
def test_what_tracr_gets_wrong_or_refuses(sequence, word, expected):
    everywhere_is(sequence, [1, 2, 3], 11, word, expected)


@pytest.mark.parametrize("name", library.PROGRAMS)
def test_the_library(name):
    sequence, alphabet = library.PROGRAMS[name](), ALPHABETS.get(name, "abcde")
    model = crasp.compile(sequence, alphabet=alphabet, max_length=70)
    words = some_words(Random(0), alphabet, 70)
    words += {
        "addition": ["999+1", "9" * 40 + "+" + "9" * 29],
        "dyck2": ["([" * 17 + "])" * 17],
    }.get(name, [])
    expected = [sequence(word) for word in words]
    stock = Stock(model)
    assert through_transformers(model, words, stock=stock) == expected
    assert through_transformers(model, words, "left", attn_implementation="eager") == expected
    for kernel in (math_attention, prescaled_queries):
        with kernel():
            assert through_transformers(model, words, stock=stock) == expected
    assert all(model.trace(word) == sequence.trace(word) for word in words)


@pytest.mark.parametrize(
    ("name", "longest"), [("reverse", 2048), ("histogram", 1024), ("sort", 1024)]
)
def test_long_models(name, longest):
    sequence = library.PROGRAMS[name]()
    model = crasp.compile(sequence, alphabet="abcde", max_length=longest)
    words = some_words(Random(1), "abcde", longest)[::2]
    expected = [sequence(word) for word in words]
    assert [model.run(word) for word in words] == expected
    assert through_transformers(model, words, "left") == expected
    assert through_transformers(model, words, attn_implementation="eager") == expected


@pytest.mark.parametrize("check", [False, True])
def test_generated_programs(check):
    """With the check off it cannot hide a wrong model, and with it on it refuses no right one."""
    lengths = []
    for seed in range(check * 10**6, check * 10**6 + 9 * EXAMPLES // 2):
        sequence, model, words = generated(seed, check)
        if model is None:
            continue
        lengths.append(model.max_length)
        assert mismatch(sequence, model, words) is None, seed
        if seed % 7 == 0:
            with (math_attention if seed % 2 else nullcontext)():
                run = through_transformers(model, words)
            for word, found in zip(words, run, strict=True):
                assert agree(found, outcome(sequence, word), model.tolerance), (seed, word)
    assert len(lengths) > 4.125 * EXAMPLES
    assert all(sum(length > edge for length in lengths) > 5 for edge in (8, 64, 512))


@pytest.mark.parametrize("longest", [9, 11, 16, 81, 650])
def test_a_lookup_joined_with_a_mask(longest):
    """The mask takes several heads once an index has two digits."""
    (*_, found) = crasp.rasp.parse("""
        before = aggregate(
            select(indices, indices - 1, ==) and select(indices, indices, <=), tokens, "_");
        qu = before == "q" and tokens == "u";
    """).values()
    model = crasp.compile(found, alphabet=ascii_lowercase, max_length=longest, check=False)
    for place in {7, 8, 9, 63, 64, 511, 512, longest - 2} & set(range(longest - 1)):
        assert model.run("a" * place + "qu") == [False] * (place + 1) + [True]


def test_sorting_under_the_math_back_end():
    model = crasp.compile(library.sort(), alphabet="abcde", max_length=64)
    with math_attention():
        assert through_transformers(model, ["e" * 58]) == [["e"] * 58]


def test_a_mean_keeps_its_range_at_eos():
    """Masks rely on ranges, so a value out of range there would draw attention to EOS."""
    shortfall = (100 - aggregate(so_far, tokens)) * (indices + 1)
    sequence = everywhere.max(shortfall)
    model = crasp.compile(sequence, alphabet=[99, 100], max_length=9, check=False)
    for word in ([99], [100, 99], [99, 99, 100]):
        assert model.run(word) == sequence(word)


def test_large_values_are_copied_exactly():
    sequence = library.reverse(tokens * 1_000_003 + indices) % 1000
    everywhere_is(sequence, [1, 2, 3], 11, [3, 1, 2], [8, 4, 9])


def mean_of_two(total):
    first, second = (aggregate(key(indices) == query(k), tokens, None) for k in (0, 1))
    return SOp.zip(PassingNone(total), first, second)


@pytest.mark.parametrize(
    ("sequence", "alphabet", "longest"),
    [
        (where(indices == 0, "x", aggregate(key(tokens) == query("a"), indices)), "ab", 24),
        (aggregate(same, aggregate(same, tokens, None), None), [0, 1], 5),
        (mean_of_two(lambda x, y: (x + y) / 2), range(11), 9),
        (aggregate(select(indices, indices, lambda k, q: k < 2), tokens, None), range(11), 9),
        (library.dyck(), "()[]", 2048),
    ],
    ids=["text or position", "nested means", "mean of two", "two by a predicate", "dyck2"],
)
def test_programs_with_few_values_compile(sequence, alphabet, longest):
    model = crasp.compile(sequence, alphabet=alphabet, max_length=longest)
    words = some_words(Random(0), list(alphabet), min(longest, 30))
    assert model.tolerance == 0
    assert model.num_parameters < 5_000_000
    assert through_transformers(model, words) == [sequence(word) for word in words]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x - y,
        operator.sub,
        lambda x, y: abs(2 * x - 1) > y,
        lambda x, y: x - y >= 0.1,
        lambda x, y: (y >= 0.1) - x,
        PassingNone(lambda x, y: (y >= 0.1) - x),
    ],
)
def test_a_function_too_large_for_a_table_compiles_as_its_arithmetic(function):
    means = (aggregate(so_far, tokens == symbol) for symbol in "ab")
    sequence, word = SOp.zip(function, *means), "abaccccccc" + "abcaacbb" * 6
    everywhere_is(sequence, "abc", 64, word, sequence(word))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x - y if x > y else y,
        lambda x, y: x * isinstance(y, int),
        lambda x, y: x.denominator + y,
        lambda x, y: x * (y is True),
        lambda x, y: x**2 + y,
    ],
)
def test_a_function_that_is_more_than_arithmetic_is_not_taken_for_it(function):
    sequence = SOp.zip(function, *(aggregate(so_far, tokens == symbol) for symbol in "ab"))
    with pytest.raises(crasp.CompileError, match="has to be tabulated"):
        crasp.compile(sequence, alphabet="abc", max_length=64, check=False)


def test_a_function_that_tells_true_from_1_is_refused_where_it_could_get_either():
    count = so_far.value(tokens == "a")
    assert (count.map(str)("a"), count.map(str)("ab")) == (["True"], ["1", "1"])
    for sequence in (count.map(str), count.map(lambda x: x).map(repr)):
        with pytest.raises(crasp.CompileError, match=r"'True' for True, but '1' for 1.*put \+"):
            crasp.compile(sequence, alphabet="ab", max_length=5, check=False)
    everywhere_is((+count).map(str), "ab", 5, "a", ["1"])
    everywhere_is(count.map(lambda n: "#" * n), "ab", 5, "aba", ["#", "#", "##"])


def test_a_space_can_be_a_symbol(tmp_path):
    crasp.compile(library.reverse(), alphabet="ab \n", max_length=6).save(tmp_path)
    model = crasp.load_model(tmp_path)
    assert model.run(" a b\n") == list("\nb a ")
    stock = Stock(model)
    top = stock.network(**stock.tokenizer("ab  a", return_tensors="pt")).logits[0].argmax(-1)
    assert stock.tokenizer.decode(top, skip_special_tokens=True) == "a  ba"
    assert set(stock.tokens(["a\tb"])[0]) == {"<error>"}


@pytest.mark.parametrize("name", ["histogram", "sort"])
def test_an_alphabet_of_3000_tokens(name):
    sequence, alphabet = library.PROGRAMS[name](), [f"w{k}" for k in range(3000)]
    word = ["w2999", "w7", "w1500", "w7", "w0", "w2999", "w7"]
    everywhere_is(sequence, alphabet, 8, word, sequence(word))


def test_sizes():
    def size(sequence):
        return crasp.compile(sequence, alphabet="abcde", max_length=64).num_parameters

    assert size(library.reverse()) < 20_000
    opposite = SOp.zip(lambda n, i: n - i, length, indices).map(lambda x: x - 1)
    assert size((key(indices) == query(opposite)).value(tokens)) < 20_000
    assert size(library.sort()) < 500_000


def test_floats_are_within_the_stated_tolerance():
    sequence = aggregate(so_far, tokens.map(math.sin)) * 2 - 0.25
    model = crasp.compile(sequence, alphabet=[1, 2, 3], max_length=100)
    assert 0 < model.tolerance < 1e-3
    words = some_words(Random(0), [1, 2, 3], 100)
    for word, found in zip(words, through_transformers(model, words), strict=True):
        assert agree(found, sequence(word).toseq(), model.tolerance)


def test_a_mean_with_a_default_that_is_no_number(tmp_path):
    sequence = aggregate(before, tokens, None).name("mean")
    crasp.compile(sequence, alphabet=[1, 2], max_length=1000).save(tmp_path)
    model, expected = crasp.load_model(tmp_path), [None, 1, Fraction(3, 2)]
    assert model.run([1, 2, 2]) == model.trace([1, 2, 2])["mean"] == expected
    assert through_transformers(model, [[1, 2, 2]]) == [expected]
    assert model.outputs is None


def test_no_value_is_an_error_everywhere(tmp_path):
    sequence = aggregate(same, tokens).name("echo")
    model = crasp.compile(sequence, alphabet="ab", max_length=4)
    assert model.run("ab") == ["a", "b"]
    with pytest.raises(crasp.RaspError) as interpreted:
        sequence("abb")
    with pytest.raises(crasp.RaspError) as compiled:
        model.run("abb")
    assert str(compiled.value) == str(interpreted.value)
    model.save(tmp_path)
    with pytest.raises(crasp.RaspError, match="in echo, has no value at index 1"):
        crasp.load_model(tmp_path).run("abb")
    assert Stock(model).tokens(["abb"])[0][1:-1] == ["<error>"] * 3


@pytest.mark.parametrize("name", ["reverse", "sort"])
def test_bad_inputs_and_settings_give_error(name):
    model = crasp.compile(library.PROGRAMS[name](), alphabet="ab", max_length=4)
    for word, message in (("ababa", "at most 4"), ("ax", "not in"), ("a b", "not in")):
        with pytest.raises(crasp.WordError, match=message):
            model.run(word)
    for row in Stock(model).tokens(["ababa", "ab" * 300, "ax"]):
        assert set(row[1:-1]) == {"<error>"}
    for stock in (Stock(model, "bfloat16"), Stock(model, is_causal=True)):
        batch = stock.tokenizer("abb", return_tensors="pt")
        assert stock.network(**batch).logits[0, 1:-1].argmax(-1).tolist() == [0] * 3
    network, tokenizer = model.to_transformers()
    ids = tokenizer("abb", return_tensors="pt")["input_ids"]
    assert model.decode(network(ids).logits[0]) == model.run("abb")
    for cut in (ids[:, 1:], ids[:, :-1], ids[:, 1:-1]):
        assert network(cut).logits[0, 1].argmax() == model.vocabulary.ids["<error>"]
    with pytest.raises(crasp.WordError, match="exact to 4"):
        network(**tokenizer("ababa", return_tensors="pt"))
    with pytest.raises(crasp.ModelError, match="use float32"):
        model.to_transformers("bfloat16")


def test_transformer_lens():
    model = crasp.compile(library.sort(), alphabet="abc", max_length=12, keep=True)
    bridge = model.to_transformer_lens()
    logits, cache = bridge.run_with_cache("cabbacabcabc")
    assert model.decode(logits[0]) == sorted("cabbacabcabc")
    final = cache[f"blocks.{model.num_layers - 1}.hook_resid_post"][0, 1:-1]
    dimension = model.locations["place"].dimension
    assert bridge.residual_labels[dimension].endswith("place")
    assert final[:, dimension].tolist() == model.trace("cabbacabcabc")["place"]


@pytest.mark.parametrize(
    "sequence", [library.sort(), aggregate(so_far, tokens == "a")], ids=["sort", "mean"]
)
def test_onnx(sequence, tmp_path):
    model = crasp.compile(sequence, alphabet="abc", max_length=300)
    model.save(tmp_path, onnx=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    tokenizer, words = Stock(model).tokenizer, some_words(Random(0), "abc", 300)
    batch = tokenizer(
        list(map("".join, words)), return_tensors="np", padding=True, padding_side="left"
    )
    rows = zip(session.run(None, dict(batch))[0], batch["attention_mask"], strict=True)
    assert [model.decode(x[mask == 1]) for x, mask in rows] == list(map(sequence, words))
    with pytest.raises(Exception, match="exact to 300 symbols"):
        session.run(None, {"input_ids": np.array(tokenizer(["a" * 301])["input_ids"])})


def test_values_of_every_kind_are_saved(tmp_path):
    values = {
        "a": None,
        "b": (1, "x"),
        "c": "<error>",
        "d": "1",
        "e": 1,
        "f": 0.5,
        "g": " ",
        "h": "",
    }
    model = crasp.compile(library.reverse(tokens.map(values.get)), alphabet=values, max_length=8)
    model.save(tmp_path)
    expected = [*values.values()][::-1]
    assert crasp.load_model(tmp_path).run("abcdefgh") == expected
    assert pickle.loads(pickle.dumps(model)).run("abcdefgh") == expected
    assert through_transformers(model, ["abcdefgh"]) == [expected]


def test_the_same_program_gives_the_same_bytes(tmp_path):
    for name in "ab":
        crasp.compile(library.sort(), alphabet=set("cab"), max_length=9).save(tmp_path / name)
    for file in (tmp_path / "a").iterdir():
        assert file.read_bytes() == (tmp_path / "b" / file.name).read_bytes()


@pytest.mark.parametrize("version", [2, 3])
def test_released_folders_still_open(version):
    model = crasp.load_model(DATA / f"format-{version}-rasp")
    assert through_transformers(model, ["abc"]) == [["c", "b", "a"]]
    assert model.run("abc") == ["c", "b", "a"]
    assert model.trace("abc")["opposite"] == [2, 1, 0]


@pytest.mark.parametrize(
    ("sequence", "options", "message"),
    [
        (tokens, {"alphabet": None}, "give both"),
        (tokens, {"max_length": 2049}, "from 1 to 2,048"),
        (tokens, {"alphabet": ["a b"]}, "white space"),
        (tokens, {"alphabet": ["the", " "]}, "white space"),
        (tokens, {"alphabet": [1, "1"]}, "print alike"),
        (before, {}, "not Selector"),
        (tokens + 1, {}, r"tokens \+ 1 cannot be compiled: it has no value on any input"),
        (
            SOp.zip(max, indices, length).name("m"),
            {},
            "in m, cannot .* tabulated .* smaller max_length",
        ),
        (so_far.value(indices * 10**6), {}, "too large for float32"),
        (so_far.value(indices.map(math.sin)) > 0, {}, "only to rounding.*use ints and Fractions"),
        (tokens.map(lambda x: [x]), {}, "outputs are numbers, strings"),
        (
            where(tokens == "a", 1, 2).map(lambda x: next(COUNTER)),
            {},
            "equal results",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals_name_the_expression_and_the_remedy(sequence, options, message):
    with pytest.raises(crasp.CompileError, match=message):
        crasp.compile(sequence, **{"alphabet": "ab", "max_length": 1000, **options})


def test_commands(cli, tmp_path):
    (tmp_path / "p.rasp").write_text("total = aggregate_sum(full_s, tokens_int);\nodd = total % 2;")
    cli("compile", "p.rasp", "-o", "m", "--alphabet", "0123", "--max-length", "9", "--onnx")
    assert cli("run", "m", "12", "22") == "1 1\t12\n0 0\t22\n"
    assert "total  dimension" in cli("trace", "m", "12", "--where")
    assert json.loads(cli("info", "m", "--json"))["exact_lengths"]["float32"] == 9
    assert "at most 9" in cli("run", "m", "1" * 10, status=2)
    assert "needs --alphabet" in cli("compile", "p.rasp", "-o", "m", status=2)
    assert "is a RASP model" in cli("show", "m", status=2)
    cli("compile", "dyck1", "-o", "m")
    assert not (tmp_path / "m" / "program.txt").exists()
