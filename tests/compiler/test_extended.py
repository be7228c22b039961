"""Generated programs with families, labels and matches, through real transformers."""

import pytest

import crasp

from support.effort import EXAMPLES
from support.extended import extended, some_words
from support.extended_models import TOKENS, first_fault
from support.stock import Stock, inexact_norms, math_attention, prescaled_queries, tf32


@pytest.mark.parametrize("part", range(2))
@pytest.mark.parametrize("target", ["olmo2", "llama"])
def test_models_agree_with_the_reference(target, part):
    seeds = range(part, EXAMPLES // 3, 2)
    faults = {seed: first_fault(seed, target) for seed in seeds}
    assert not any(faults.values()), faults
    assert list(faults.values()).count(None) >= 0.85 * len(seeds)


SETTINGS = {
    "TF32": tf32,
    "math attention": math_attention,
    "prescaled queries": prescaled_queries,
    "inexact norms": lambda: inexact_norms(1),
}


@pytest.mark.parametrize("seed", range(1, EXAMPLES // 12, 2))
def test_an_olmo_that_matches_is_right_or_says_so(seed):
    made = extended(seed)
    model, (word, *_) = crasp.compile(crasp.parse(made.text)), some_words(seed, 60)
    expected = [TOKENS.get(x, x) for x in made.answers(word)]
    stocks = Stock.in_each_dtype(model)

    def is_safe(found):
        return all(x in (right, "<error>") for x, right in zip(found, expected, strict=True))

    assert is_safe(stocks["bfloat16"].top(["<bos>", *word]))
    for name, setting in SETTINGS.items():
        with setting():
            assert is_safe(stocks["float32"].top(["<bos>", *word])), name
    for start in ([], ["<bos>", "<bos>"], ["<bos>", "a", "<bos>"], ["<bos>", "<pad>"]):
        found = stocks["float32"].top([*start, *word])[len(start) :]
        assert set(found) == {"<error>"} or not model.program.listing.matches, start
