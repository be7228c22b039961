"""Periodic and local predicates at large periods, windows and lengths."""

import random

import numpy as np
import pytest
import torch

import crasp

from support.effort import sized
from support.stock import DTYPES, Stock, assert_exact, prefix_verdicts


def noise(length, symbols="ab"):
    return "".join(random.Random(length).choices(symbols, k=length))


@pytest.mark.parametrize("dtype", DTYPES)
def test_periods_and_windows_together_at_8192_symbols(dtype):
    program = crasp.parse(
        "A := Q_a and i % 3 = 1 or #[j = i - 2] Q_b = 1 and i % 5 = 0\n"
        "B := #[i - 7 <= j <= i - 1] A > #[j = i - 100] (i % 2 = 0) + 1\n"
        "Y := B and not i % 7 = 3 or #[j = i - 1] B = 0 and 4 * #A > #1"
    )
    word = noise(8192)
    expected = prefix_verdicts(program, word)
    assert 0.2 < np.mean(expected[-500:]) < 0.8
    model = crasp.compile(program)
    assert prefix_verdicts(model, word) == expected
    length = sized(1500, 8192)
    assert Stock(model, dtype).verdicts([word[:length]]) == [expected[: length + 1]]


def test_a_short_period_keeps_its_phase_for_8192_symbols():
    assert_exact("Y := i % 3 = 1", ["a" * 8192])


@pytest.mark.parametrize(
    ("period", "dtypes"),
    [(31, DTYPES), (59, DTYPES), (64, DTYPES), (1000, DTYPES), (2310, DTYPES), (1009, ["float32"])],
)
def test_large_periods(period, dtypes):
    text = f"Y := i % {period} = 0 or i % {period} = {period - 2}"
    model = assert_exact(text, ["a" * 2500], dtypes)
    found = np.flatnonzero(model.run("a" * 100_000)) + 1
    assert found.tolist() == [i for i in range(1, 100_001) if i % period in (0, period - 2)]


def test_the_largest_period_and_window():
    word = noise(2_100_000)
    symbols = np.frombuffer(word.encode(), np.uint8) == ord("a")
    program = crasp.parse("Y := #[j = i - 1000000] Q_a = 1 or i % 999983 = 7")
    expected = np.concatenate([np.zeros(1_000_000, bool), symbols[:-1_000_000]])
    expected[6::999983] = True
    assert (program.run(word) == expected).all()
    assert (crasp.compile(program).run(word) == expected).all()


def test_wide_windows():
    assert_exact("Y := #[i - 1500 <= j <= i - 300] Q_a > 600", [noise(3000)])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_long_left_padding(dtype, attention):
    program = crasp.parse("Y := i % 59 = 3 or #[j = i - 9] Q_a = 1 and i % 2 = 0")
    words = [noise(sized(700, 1400)), noise(130), ""]
    stock = Stock(crasp.compile(program), dtype, attn_implementation=attention)
    assert stock.verdicts(words, "left") == [prefix_verdicts(program, word) for word in words]


@pytest.mark.parametrize("period", [2, 3, 7, 31, 59])
def test_casting_after_loading_gives_errors_and_never_wrong_verdicts(period):
    """`to` rounds the rotary frequencies, which `from_pretrained` does not."""
    stock = Stock(crasp.compile(crasp.parse(f"Y := i % {period} = 1")))
    stock.network.to(torch.bfloat16)
    (tokens,) = stock.tokens(["a" * 3000])
    first = tokens.index("<error>")
    assert 16 <= first <= 32
    assert tokens[:first] == ["<accept>" if i % period == 1 else "<reject>" for i in range(first)]
    assert set(tokens[first:]) == {"<error>"}
