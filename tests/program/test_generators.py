"""Programs that say which token may come next."""

import collections

import pytest
import torch

import crasp

from support.effort import sized
from support.languages import balanced, equal_blocks
from support.reference import all_words
from support.stock import DTYPES, Stock, widened

STUCK = 'alphabet "a" "b"\nNext_a := #1 < 2\nNext_b := false\nNext_EOS := false'
POSITIONAL = """
Next_a := i % 3 != 2 and #[i - 1 <= j <= i] Q_a < 2
Next_b := #[j = i - 2] Q_a = 0 or not Next_a
Next_EOS := i % 7 = 6
"""


def completes(symbols):
    """Whether a word can still become a word of the language."""
    return {
        "()": lambda word: balanced(word + ")" * (word.count("(") - word.count(")"))),
        "abc": lambda word: "".join(c * word.count("a") for c in "abc").startswith(word),
    }[symbols]


LANGUAGES = {"dyck1_generator": ("()", balanced), "anbncn_generator": ("abc", equal_blocks("abc"))}


@pytest.fixture(params=["program", "model"])
def make(request):
    return lambda program: program if request.param == "program" else crasp.compile(program)


@widened()
def sample(stock, count, length, **options):
    torch.manual_seed(0)
    prompt = stock.tokenizer([""] * count, return_tensors="pt")
    rows = stock.network.generate(**prompt, max_new_tokens=length, **options)
    return [stock.tokenizer.convert_ids_to_tokens(row[1:]) for row in rows.tolist()]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", LANGUAGES)
def test_transformers_generates_only_the_language(name, dtype):
    symbols, belongs = LANGUAGES[name]
    stock = Stock(crasp.compile(crasp.load(name)), dtype)
    count = sized(400, 1000)
    rows = sample(stock, count, 20)
    finished = ["".join(row[: row.index("<eos>")]) for row in rows if "<eos>" in row]
    cut = ["".join(row) for row in rows if "<eos>" not in row]
    assert len(set(finished)) > 5
    assert cut
    assert all(map(belongs, finished))
    assert all(map(completes(symbols), cut))
    assert sample(stock, count, 20, use_cache=False) == rows


@pytest.mark.parametrize("dtype", DTYPES)
def test_cached_decoding_with_periods_and_windows(dtype):
    program = crasp.parse(POSITIONAL)
    stock = Stock(crasp.compile(program), dtype)
    count = sized(30, 100)
    rows = sample(stock, count, 60)
    assert sample(stock, count, 60, use_cache=False) == rows
    words = ["".join(row[: row.index("<eos>")]) for row in rows if "<eos>" in row]
    assert len(set(words)) > 10
    assert program.accepts_all(words).all()


@pytest.mark.parametrize("name", LANGUAGES)
def test_the_distribution_is_exactly_uniform_over_the_allowed_tokens(name):
    symbols, belongs = LANGUAGES[name]
    prefixes = list(filter(completes(symbols), all_words(symbols, 7)))
    prefixes.append(symbols[0] * 3000)
    stock = Stock(crasp.compile(crasp.load(name)))
    for prefix in prefixes:
        allowed = [symbol for symbol in symbols if completes(symbols)(prefix + symbol)]
        allowed += ["<eos>"] * belongs(prefix)
        with torch.no_grad():
            logits = stock.network(**stock.tokenizer(prefix, return_tensors="pt")).logits
        expected = torch.zeros(logits.shape[-1])
        expected[stock.tokenizer.convert_tokens_to_ids(allowed)] = 1 / len(allowed)
        assert torch.equal(logits[0, -1].softmax(-1), expected)


@pytest.mark.parametrize("name", LANGUAGES)
def test_generate(make, name):
    symbols, belongs = LANGUAGES[name]
    judge = make(crasp.load(name))
    words = judge.generate(400, seed=1, max_length=12)
    assert words == crasp.load(name).generate(400, seed=1, max_length=12)
    assert words != judge.generate(400, seed=2, max_length=12)
    assert all(belongs(word) and len(word) <= 12 for word in words)
    assert 0.45 < collections.Counter(words)[""] / 400 < 0.65
    assert all(
        w.startswith(symbols[0] * 3) for w in judge.generate(5, seed=0, prefix=symbols[0] * 3)
    )


def test_a_prefix_that_allows_nothing_is_reported(make):
    with pytest.raises(crasp.GenerationError, match="allows nothing after the prefix 'aa'"):
        make(crasp.parse(STUCK)).generate()


def test_transformers_stops_with_an_error_token_at_a_dead_end():
    stock = Stock(crasp.compile(crasp.parse(STUCK)))
    assert sample(stock, 1, 9) == [["a", "a", "<error>"]]
    assert stock.tokens(["x"]) == [["a", "<error>"]]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("Y := Q_a", {}, "not a generator"),
        ("Next_a := true\nNext_EOS := false", {"max_length": 5}, "ended within 5 symbols"),
        (STUCK, {"prefix": "ab"}, "does not allow 'b' at position 2"),
        (STUCK, {"prefix": "x"}, "not in the alphabet"),
        (STUCK, {"count": -1}, "count must be"),
        (STUCK, {"max_length": 1.5}, "max_length must be"),
    ],
)
def test_what_cannot_be_generated(make, text, options, words):
    with pytest.raises(crasp.CraspError, match=words):
        make(crasp.parse(text)).generate(**options)


def test_a_generator_accepts_what_it_can_produce(make):
    judge = make(crasp.parse("Next_EOS := true\nNext_go := not Q_go\nNext_stop := Q_go\nN := #1"))
    assert judge.alphabet == ("go", "stop")
    words = ["", "go stop go", "stop", "go go stop", "go other"]
    assert judge.accepts_all(words).tolist() == [True, True, False, False, False]
    assert judge.stream().feed("go").allowed == ("stop", None)
    assert judge.generate(1, seed=0, prefix="go stop")[0].startswith("go stop")


def test_names_for_any_symbol():
    builder = crasp.Builder(["(", "EOS", "a"])
    for token in ["(", "EOS", "a", None]:
        builder.allow(token, True)
    program = builder.build()
    assert program.names == ('Next_"("', 'Next_"EOS"', "Next_a", "Next_EOS")
    spelled = 'Next_{(} := true\nNext_"EOS" := true\nNext_"a" := true\nNext_{EOS} := true'
    assert crasp.parse(f'alphabet "(" EOS a\n{spelled}') == program == crasp.parse(str(program))
