"""The compiler's stated limits, and the stated guarantee."""

import pytest

import crasp

from support.effort import sized
from support.stock import DTYPES, Stock, prefix_verdicts


def test_a_circuit_past_the_limit(monkeypatch):
    monkeypatch.setattr("crasp.circuit.builder.MAX_SIGNALS", 8)
    with pytest.raises(crasp.CompileError, match="more than 8 intermediate values"):
        crasp.compile(crasp.load("anbncn"))


def test_long_programs_stay_small():
    chain = "".join(f"S{k + 1} := max(S{k}, #Q_a - {k}) + #Q_b\n" for k in range(300))
    assert crasp.compile(crasp.parse(f"S0 := 0\n{chain}Y := S300 > #Q_a")).num_parameters < 1e6
    size = sized(1200, 2000)
    wide = crasp.parse("Y := " + " and ".join(f"#Q_a != {2 * k}" for k in range(size)))
    model = crasp.compile(wide)
    assert model.num_parameters < 10_000 * size  # All the margins in one layer: 25 * size².
    word = "a" * (2 * size + 100)
    assert prefix_verdicts(model, word) == prefix_verdicts(wide, word)


@pytest.mark.parametrize("setting", ["float32", "bfloat16", "float32_eager", "bfloat16_eager"])
def test_right_on_words_of_exactly_the_guaranteed_length(setting):
    """The sum climbs as far as it can and comes back to within 1 of the threshold."""
    factor = 1 if "eager" in setting else 2048
    program = crasp.parse(f"Y := {factor} * (#Q_a - #Q_b) + #Q_c = 2")
    model = crasp.compile(program)
    length = getattr(model.exact_lengths, setting)
    half = (length - 3) // 2
    words = [("a" * half + "c" + "b" * half).ljust(length, "c"), ("ab" * half).ljust(length, "c")]
    dtype, _, attention = setting.partition("_")
    stock = Stock(model, dtype, attn_implementation=attention or "sdpa")
    for word in words:
        expected = prefix_verdicts(program, word)
        assert set(expected[-4:]) == {False, True}
        assert stock.verdicts([word]) == [expected]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_checkpoint_states_its_maximum_length(dtype):
    model = crasp.compile(crasp.parse("Y := 2048 * #Q_a > #Q_b"))
    stock = Stock(model, dtype)
    assert getattr(model.exact_lengths, dtype) == 2**24 // 2048
    assert stock.network.config.max_position_embeddings == 8193 == stock.tokenizer.model_max_length


@pytest.mark.parametrize("constant", [32, -32, 96])
def test_bfloat16_at_the_edge_of_a_window(constant):
    """The sum is at its largest for a close comparison, under every rounding of 1/(i + 1)."""
    program = crasp.parse(f"Y := #Q_a - #[j < i] Q_b = {constant}")
    word = "ab"[constant < 0] * abs(constant) + "aabbbbaa" * 1000
    expected = prefix_verdicts(program, word)
    assert sum(expected) >= 1000
    assert Stock(crasp.compile(program), "bfloat16").verdicts([word]) == [expected]
