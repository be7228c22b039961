"""Merging states of generated programs loses nothing."""

from random import Random

import crasp
from crasp.states.abstraction import StateAbstraction
from crasp.states.claims import Claim
from crasp.states.product import Product

from support.effort import EXAMPLES
from support.generated import SYMBOLS, random_definitions, written


def test_states_with_one_key_have_one_future():
    """This is what makes a search that runs out of states a proof."""
    merged = 0
    for seed in range(2 * EXAMPLES):
        random = Random(seed)
        definitions = random_definitions(random, random.randint(1, 4), seed % 2)
        program = crasp.parse(written(definitions, True, random).text)
        system = Product(Claim.readings("empty", [program])[0]).system
        futures, seen = StateAbstraction(system), {}
        suffixes = [s * 12 + t * 12 for s in SYMBOLS for t in SYMBOLS]
        suffixes += ["".join(random.choices(SYMBOLS, k=20)) for _ in range(4)]
        seen[None] = [False] * len("".join(suffixes))
        for _ in range(30):
            word = "".join(random.choice(SYMBOLS) * random.randint(0, 5) for _ in range(3))
            state = system.start
            for symbol in word:
                state = system.step(state, SYMBOLS.index(symbol))
            future = [v for suffix in suffixes for v in program.run(word + suffix)[len(word) :]]
            merged += futures.key(state) in seen
            assert seen.setdefault(futures.key(state), future) == future, seed
    assert merged > 10 * EXAMPLES
