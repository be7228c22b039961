"""`decode` gives what running the program on each longer word does, without doing that."""

from fractions import Fraction
from random import Random

import pytest

import crasp
from crasp import rasp
from crasp.rasp import evaluation, indices, key, length, library, query, tokens, where
from crasp.rasp.evaluation import growing

from support.effort import EXAMPLES
from support.rasp_reference import built, evaluate, random_program

INDICES = ("indices",)


def causal(program, random):
    """The program with no `length`, and with a mask on each attention."""
    if not isinstance(program, tuple):
        return program
    kind, *parts = (causal(part, random) for part in program)
    if kind in ("attend", "width"):
        mask, place = (
            ("select", random.choice(["<", "<=", "<="]), INDICES, INDICES),
            kind == "attend",
        )
        if random.random() < 0.3:
            start = ("-", INDICES, ("constant", random.choice([1, 4, 11])))
            mask = ("combine", "&", mask, ("select", ">=", INDICES, start))
        parts[place] = ("combine", "&", parts[place], mask)
    return INDICES if kind == "length" else (kind, *parts)


def by_definition(sequence, prompt, count, stop=None):
    word = list(prompt)
    while len(word) < len(prompt) + count and (token := sequence(word)[-1]) != stop:
        word.append(token)
    return word[len(prompt) :]


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except crasp.RaspError as error:
        return str(error)


@pytest.fixture
def runs(monkeypatch):
    """The length of each word on which `decode` runs the whole program."""
    lengths = []

    def output(plan, word):
        lengths.append(len(word))
        return evaluation.output(plan, word)

    monkeypatch.setattr(growing, "output", output)
    return lengths


@pytest.mark.parametrize("part", range(2))
def test_every_row_after_every_token(part):
    """`decode` would hide a wrong guess, by running the whole program in its place."""
    compared = 0
    for seed in range(part, 4 * EXAMPLES, 2):
        random = Random(seed)
        program = causal(random_program(random, random.randint(2, 4), wild=False), random)
        plan, word = built(program).plan, random.choices("abc", k=random.choice([5, 12, 35]))
        if not evaluation.evaluated_steps(plan, word)[1]:
            continue
        compared, rows = compared + 1, growing._Rows(plan, word[: (start := random.randint(1, 3))])
        for end in range(start + 1, len(word) + 1):
            rows.append(word[end - 1])
            if end < 6 or end == len(word):
                for step, row in enumerate(evaluation.evaluated_steps(plan, word[:end])[0]):
                    if not plan.is_selector(step):
                        assert repr(rows.values[step]) == repr(row), (seed, end, step)
        if len(word) < 20:
            assert rows.values[-1] == evaluate(program, word), seed
    assert compared > 1.5 * EXAMPLES


def test_generated_programs_that_feed_on_their_output(monkeypatch):
    monkeypatch.setattr(growing, "STAGE", 2)
    errors = 0
    for seed in range(2 * EXAMPLES):
        random = Random(seed)
        inner = built(causal(random_program(random, random.randint(1, 3)), random))
        sequence = rasp.SOp.zip(
            lambda x, i: "abc"[(sum(map(ord, repr(x))) + i) % 3], inner, indices
        )
        prompt = random.choices("abc", k=random.choice([1, 3, 33]))
        assert sequence.is_causal
        expected = outcome(by_definition, sequence, prompt, 14)
        assert outcome(sequence.decode, prompt, 14) == expected, seed
        errors += isinstance(expected, str)
    assert errors > EXAMPLES / 50


SO_FAR, BEFORE = library.so_far, library.before
LINEAR = {
    "a sum": SO_FAR.value(tokens) * 7,
    "an induction head": ((key(library.shift(1, -1)) == query(tokens)) & SO_FAR).last(tokens),
    "a rank": rasp.selector_width(SO_FAR & (key(tokens) < query(tokens))) * 31,
    "a window": (SO_FAR & (key(indices) > query(indices - 50))).max(tokens) * indices,
    "a successor": (BEFORE & (key(tokens) > query(tokens))).min(tokens) * 13,
    "floats": round(rasp.aggregate(SO_FAR, tokens * 0.1) * 1000),
    "unlike kinds": (SO_FAR & (key(library.shift(2, None)) != query(tokens))).value(tokens),
    "a function": (SO_FAR & rasp.select(tokens % 5, tokens % 3, lambda k, q: k > q)).value(tokens),
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_causal_program_is_run_whole_only_a_few_times(name, runs):
    sequence = (LINEAR[name] + indices * 3) % 101
    found = sequence.decode([5], 1500)
    assert found[:60] == by_definition(sequence, [5], 60)
    assert found == sequence([5, *found])[:-1]
    assert len(runs) == 2


def test_a_few_tokens_after_a_long_prompt_need_no_pass_in_python(runs):
    assert (tokens + 1).decode([0] * 5000, 3) == [1, 2, 3]
    assert runs == [5000, 5001, 5002]


def test_what_cannot_be_guessed_is_run_whole():
    tenth = rasp.selector_width(
        SO_FAR & (key(tokens * 0 + 0.1) == query(indices * 0 + Fraction(1, 10)))
    )
    assert tenth.decode([1], 4) == [1, 2, 3, 4]
    assert (length * 2).decode([0], 3) == [2, 4, 6]
    # The causal mask hides this pair from a query, but RASP still compares it.
    hidden = rasp.select(indices, indices, lambda k, q: 1 / (k - q - 5))
    with pytest.raises(crasp.RaspError, match="division by zero"):
        rasp.selector_width(SO_FAR & hidden).decode([1], 20)


def test_earlier_booleans_become_numbers():
    first = SO_FAR.first(where(indices < 3, True, 5))
    assert repr(first.decode([0], 5)) == "[True, True, True, 1, 1]"
    assert first.map(str).decode("a", 5) == ["True", "True", "True", "1", "1"]


def test_stopping(runs):
    assert (tokens + 1).decode([0], 10**12, stop=2500) == list(range(1, 2500))
    assert (tokens + 1).decode([0], 5, stop=1) == (tokens + 1).decode([0], 0) == []
    assert max(runs) == 2500
