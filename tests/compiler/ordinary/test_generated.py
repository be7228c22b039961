"""Generated programs mean the same in the interpreter and in their Llamas."""

import pytest

from support import llamas
from support.effort import EXAMPLES

SEEDS = range(EXAMPLES // 4)


@pytest.mark.parametrize("language", ["C-RASP", "RASP"])
def test_right_in_each_type_and_attention_and_under_swaps(language):
    models = swaps = 0
    for seed in SEEDS:
        program, options = llamas.generated(language, seed)
        if not (model := llamas.compiled_unless_refused(program, **options, check=False)):
            continue
        models += 1
        assert llamas.first_fault(program, model, count=3) is None, seed
        if options["keep"]:
            words, sources = (llamas.some_words(model, 2, options["max_length"], k) for k in (0, 1))
            faults, tried = llamas.unfaithful_swaps(program, model, words, sources)
            assert not faults, seed
            swaps += tried
    assert models >= 0.85 * len(SEEDS)
    assert swaps >= len(SEEDS) // 3


@pytest.mark.parametrize("language", ["C-RASP", "RASP"])
def test_each_step_passes_the_check_and_is_traced(language):
    models = 0
    for seed in range(1000, 1000 + EXAMPLES // 2):
        program, options = llamas.generated(language, seed)
        if not (model := llamas.compiled_unless_refused(program, **options)):
            continue
        models += 1
        for word in llamas.some_words(model, 2, options["max_length"]):
            if llamas.expected(program, word) == llamas.NO_VALUE:
                continue
            found, wanted = model.trace(word), program.trace(word)
            assert set(found) == set(wanted) or not options["keep"], seed
            for name, row in found.items():
                rough = any(type(x) is float for x in row)
                tolerance = rough and 0.02 * max(abs(x) for x in (1, *row) if type(x) is float)
                assert llamas.agree(list(row), list(wanted[name]), tolerance), (seed, name)
    assert models >= 0.85 * (EXAMPLES // 2)
