"""`run_all` gives what the plain evaluator does, and the very values of a call for each word."""

from fractions import Fraction
from random import Random

import numpy as np
import pytest

import crasp
from crasp import rasp
from crasp.models import rasp_model
from crasp.rasp import evaluation, indices, key, library, query, tokens, where
from crasp.rasp.evaluation import batches
from crasp.rasp.evaluation.long import Columns

from support.effort import EXAMPLES
from support.rasp_reference import built, evaluate, random_program


def typed(rows):
    return [[(type(value), value) for value in row] for row in rows]


def some_words(random, count, lengths, symbols="abc"):
    return ["".join(random.choices(symbols, k=random.choice(lengths))) for _ in range(count)]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(evaluation, "FEW", 0)
    for name, value in {"FEWEST": 0.01, "TOKENS": 24, "LONGEST": 9}.items():
        monkeypatch.setattr(batches, name, value)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("part", range(2))
def test_generated_programs(part):
    together = errors = 0
    for seed in range(part, 6 * EXAMPLES, 2):
        random = Random(seed)
        program = random_program(random, random.randint(1, 4))
        sequence, expected = built(program, named=True), {}
        words = some_words(random, 14, [0, 1, 2, 2, 5, 5, 5, 10], random.choice(["ab", "abc"]))
        for word in words:
            try:
                expected[word] = evaluate(program, word)
            except (TypeError, ArithmeticError):
                continue
        good = [word for word in words if word in expected]
        assert sequence.run_all(good) == [expected[word] for word in good], seed
        assert typed(sequence.run_all(good)) == typed(map(sequence, good)), seed
        together += sum(len(found) for found, _ in batches.together(sequence.plan, good))
        if good != words:
            errors, first = errors + 1, [word in expected for word in words].index(False)
            with pytest.raises(crasp.RaspError, match=rf"^words\[{first}\]: .* has no value"):
                sequence.run_all(words)
    assert together > 20 * EXAMPLES
    assert errors > EXAMPLES / 20


def test_each_step_of_a_batch_is_that_of_its_word():
    for seed in range(2 * EXAMPLES):
        random = Random(seed)
        plan = built(random_program(random, random.randint(2, 4), wild=False)).plan
        words, columns = some_words(random, 5, [random.choice([1, 2, 3, 8])]), []
        alone = [evaluation.evaluated_steps(plan, word) for word in words]
        if all(whole for _, whole in alone):
            Columns("".join(words), 5).fill(columns, plan, range(len(plan.steps)))
            for step, column in enumerate(columns):
                expected = [rows[step] for rows, _ in alone]
                if plan.is_selector(step):
                    masks = np.einsum("kqw,k->wq", column, 1 << np.arange(len(column)))
                    assert masks.tolist() == expected, (seed, step)
                else:
                    found = column.array().reshape(-1, 5).T.tolist()
                    assert typed(found) == typed(expected), (seed, step)


def test_a_boolean_becomes_a_number_only_in_the_words_that_have_numbers():
    mixed = where(tokens == "a", indices > 0, where(tokens == "b", 7, None))
    sequences = [mixed, mixed.map(repr), where(tokens == "a", True, 2) & (indices > 0)]
    sequences += [library.so_far.value(tokens == "a"), library.before.value(tokens == "a", None)]
    for sequence in sequences:
        words = some_words(Random(0), 900, [1, 2, 3])
        assert typed(sequence.run_all(words)) == typed(map(sequence, words))
    assert typed(mixed.run_all(["aa", "ab", "ac"] * 40)[:3]) == typed(
        [[False, True], [0, 7], [False, None]]
    )


@pytest.mark.parametrize("length", [127, 128, 255, 256, batches.LONGEST, batches.LONGEST + 1])
def test_lengths_at_which_the_arrays_widen(length):
    words = [*some_words(Random(0), 9, [length]), "a" * length]
    mean = rasp.aggregate(library.everywhere, indices * 2**55)
    for sequence in (library.histogram(), library.most_frequent(), library.reverse(), mean):
        assert sequence.run_all(words) == list(map(sequence, words))


def test_words_of_any_kind():
    rows = np.random.default_rng(0).integers(50, size=(300, 6))
    assert library.sort().run_all(rows) == np.sort(rows).tolist()
    words = [(Fraction(1, 2), 0), "ba", ["the", "cat"], [(2,), (1,)], iter([2.5, 1])]
    found = library.sort().run_all(words[:4] * 40 + words[4:])
    assert found[:4] == [[0, Fraction(1, 2)], ["a", "b"], ["cat", "the"], [(1,), (2,)]]
    assert found[-1].toseq() == [1, 2.5]
    assert found[1].trace()["place"] == [1, 0]
    assert (tokens + rasp.raw([1, 2])).run_all([[5, 5]] * 200)[0] == [6, 7]
    assert tokens.run_all([]) == []
    with pytest.raises(crasp.CraspError, match="expected a list of words"):
        tokens.run_all("hello")
    with pytest.raises(crasp.RaspError, match=r"words\[1\]: an input is a string"):
        tokens.run_all(["a", 3])


@pytest.mark.parametrize("target", ["olmo2", "llama"])
def test_models(target, monkeypatch):
    monkeypatch.setattr(rasp_model, "_BATCH_VALUES", 0)
    monkeypatch.setattr(rasp_model, "_MIN_BATCH", 50)
    share = rasp.aggregate(library.so_far, tokens == "a")
    previous = ((key(tokens) == query(tokens)) & library.before).last(indices, -1)
    words = some_words(Random(0), 60, range(10))
    for sequence in (library.sort(), library.reverse(), share, previous):
        model = crasp.compile(sequence, target=target, alphabet="abc", max_length=9)
        assert model.run_all(words) == sequence.run_all(words) == list(map(model.run, words))
    assert model.run_all([]) == []
    with pytest.raises(crasp.WordError, match=r'words\[1\]: symbol "x"'):
        model.run_all(["a", "ax"])
    with pytest.raises(crasp.WordError, match=r"words\[2\]: the word has 10 symbols"):
        model.run_all(["a", "", "a" * 10])
    partial = 6 // rasp.selector_width(key(tokens) == query("a"))
    model = crasp.compile(partial, target=target, alphabet="ab", max_length=6)
    with pytest.raises(crasp.RaspError, match=r"words\[40\]: .* division"):
        model.run_all(["aab"] * 40 + ["bbbb", "b"])


def test_the_command_prints_a_batch_as_it_prints_each_word(cli, tmp_path):
    (tmp_path / "p.rasp").write_text('x = (indices > 0) if tokens == "a" else indices / 2;')
    words = some_words(Random(0), 400, [1, 2, 3], "ab")
    for program in ("p.rasp", "dyck2", "histogram", "shift"):
        for flags in ([], ["--json"]):
            alone = [cli("run", program, word, *flags).strip("[]\n") for word in words[:12]]
            printed = cli("run", program, *flags, stdin="\n".join(words)).strip("[]\n")
            assert [line.removesuffix(",") for line in printed.splitlines()[:12]] == alone
