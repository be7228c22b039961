"""Generated programs with families, labels and matches, through real transformers."""

import pytest

from support.effort import EXAMPLES
from support.extended_models import first_fault


@pytest.mark.parametrize("part", range(2))
@pytest.mark.parametrize("target", ["olmo2", "llama"])
def test_models_agree_with_the_reference(target, part):
    seeds = range(part, EXAMPLES // 3, 2)
    faults = {seed: first_fault(seed, target) for seed in seeds}
    assert not any(faults.values()), faults
    assert list(faults.values()).count(None) >= 0.85 * len(seeds)
