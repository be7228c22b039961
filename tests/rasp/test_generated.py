"""Both RASP evaluators against the plain one, and translated C-RASP against its source."""

from random import Random

import pytest

import crasp
from crasp.rasp import cases, evaluation, from_crasp
from crasp.rasp.evaluation import slices

from support.effort import EXAMPLES, sized
from support.generated import random_definitions, written
from support.rasp_reference import built, evaluate, random_program
from support.reference import all_words


@pytest.fixture(scope="module")
def evaluated():
    """Programs, each with words and their values by the plain evaluator, or None for no value."""
    found = []
    for seed in range(12 * EXAMPLES):
        random = Random(seed)
        program, results = random_program(random, random.randint(1, 5)), []
        for length in (1, random.randint(2, 8), random.randint(9, 24)):
            word = "".join(random.choices("abc", k=length))
            try:
                results.append((word, evaluate(program, word)))
            except (TypeError, ArithmeticError):
                results.append((word, None))
        found.append((program, results))
    return found


@pytest.mark.parametrize("mode", ["lists", "slices", "chunks"])
def test_generated_programs(mode, evaluated, monkeypatch):
    if mode != "lists":
        monkeypatch.setattr(evaluation, "SHORT", 0)
    if mode == "chunks":
        monkeypatch.setattr(cases, "MAX_WORK", 0)
        monkeypatch.setattr(slices, "CHUNK", 64)
    errors = 0
    for seed, (program, results) in enumerate(evaluated):
        sequence = built(program)
        for word, expected in results:
            if expected is None:
                errors += 1
                with pytest.raises(crasp.RaspError, match="has no value at index"):
                    sequence(word)
            else:
                assert sequence(word) == expected, (seed, word)
    assert EXAMPLES / 2 < errors < 12 * EXAMPLES


def test_a_causal_program_ignores_what_follows():
    causal = 0
    for seed in range(30 * EXAMPLES):
        random = Random(seed)
        sequence = built(random_program(random, 2, wild=False))
        if sequence.is_causal and sequence.num_layers:
            causal += 1
            word = "".join(random.choices("abc", k=12))
            assert all(sequence(word[:k]) == sequence(word)[:k] for k in range(12)), seed
    assert causal > EXAMPLES / 10


def test_translated_programs_agree_with_their_source():
    for seed in range(EXAMPLES):
        random = Random(seed)
        definitions = random_definitions(
            random, random.randint(0, 4), scale=random.choice([1, 10**18])
        )
        program = crasp.parse(written(definitions, False, random).text)
        assert from_crasp(program).is_causal
        for length in (5, 60):
            word = "".join(random.choices("abcx", k=length))
            assert from_crasp(program)(word) == program.run(word).tolist(), seed
            name = random.choice(program.names)
            assert from_crasp(program, name)(word) == program.trace(word)[name].tolist(), seed


@pytest.mark.parametrize("name", crasp.library.names())
def test_translated_bundled_programs(name):
    program = crasp.load(name)
    sequence = from_crasp(program)
    if program.output.labels:
        word = [*program.alphabet[:3], program.alphabet[-1]]
        word += program.complete(word)
        assert sequence([*word, "?"]) == [*program.labels(word), None]
        return
    spelled = dict(zip("abcdefgh", program.alphabet, strict=False))  # A symbol may be a whole word.
    assert len(spelled) == len(program.alphabet)
    for letters in all_words(spelled, 4 if len(spelled) <= 4 else sized(3, 4)):
        word = [spelled[letter] for letter in letters]
        assert sequence(word) == program.run(word).tolist()
        assert sequence([*word, "?", *word])[len(word) :] == [False] * (len(word) + 1)
