"""Generated programs with families, labels and matches, through real transformers."""

import pytest

import crasp

from support.effort import EXAMPLES
from support.extended import extended, some_words
from support.stock import Stock

TOKENS = {True: "<accept>", False: "<reject>", None: "<none>", "EOS": "<eos>"}


def first_fault(seed, target):
    """False if the program is refused, and None if its model is right."""
    made, length = extended(seed), [5, 12, 20, 40][seed // 4 % 4]
    program, options = crasp.parse(made.text), {"target": target, "keep": seed % 3 == 0}
    if target == "llama" or program.listing.matches:
        options["max_length"] = length
    try:
        model = crasp.compile(program, **options)
    except crasp.CompileError as error:
        if "bug in crasp" in str(error):
            raise
        return False
    words = some_words(seed, length)
    expected = list(map(made.answers, words))
    if model.answers(words) != [row[-1] for row in expected]:
        return "the runtime"
    if model.trace(words[0]) != program.trace(words[0]):
        return "the trace"
    tokens = [[TOKENS.get(x, x) for x in row] for row in expected]
    stock = Stock(model, attn_implementation=["sdpa", "eager"][seed % 5 < 2])
    if stock.tokens(list(map("".join, words)), side=["left", "right"][seed % 7 % 2]) != tokens:
        return "transformers"
    if "max_length" in options and stock.tokens(["a" * (length + 1)])[0][-1] != "<error>":
        return "the guard"
    return None


@pytest.mark.parametrize("part", range(2))
@pytest.mark.parametrize("target", ["olmo2", "llama"])
def test_models_agree_with_the_reference(target, part):
    seeds = range(part, EXAMPLES // 3, 2)
    faults = {seed: first_fault(seed, target) for seed in seeds}
    assert not any(faults.values()), faults
    assert list(faults.values()).count(None) >= 0.85 * len(seeds)
