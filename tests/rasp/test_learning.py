"""Learning RASP from inputs and outputs."""

import pickle
from fractions import Fraction
from itertools import accumulate, islice
from random import Random

import pytest

import crasp
from crasp import rasp
from crasp.rasp import library
from crasp.rasp.learning.code import source
from crasp.rasp.learning.examples import Batch, Pair, Vocabulary
from crasp.rasp.learning.growth import Growth

from support.effort import EXAMPLES


def words(symbols, count, longest, seed=0):
    random = Random(seed)
    return [random.choices(symbols, k=random.randint(1, longest)) for _ in range(count)]


def nesting(word):
    heights = list(accumulate(1 if x == "(" else -1 for x in word))
    return [
        "F" if low < 0 else "TP"[x > 0]
        for x, low in zip(heights, accumulate(heights, min), strict=True)
    ]


TASKS = {
    "reverse": ("abc", library.reverse()),
    "sort": (range(-2, 9), sorted),
    "most frequent": ("abcd", library.most_frequent()),
    "double histogram": ("abcd", library.double_histogram()),
    "numerals": ("0123", lambda word: list(map(str, accumulate(map(int, word))))),
    "nesting": ("()", nesting),
    "table": (['"', "{", "'", "ab"], lambda word: [x * 2 if x != "ab" else -1.5 for x in word]),
    "share": ("ab", lambda x: [Fraction(x[: k + 1].count("a"), k + 1) for k in range(len(x))]),
    "parity": ("ab", lambda word: [n % 2 for n in accumulate(x == "a" for x in word)]),
    "first": ("abc", lambda word: [x not in word[:k] for k, x in enumerate(word)]),
    "constant": ("ab", lambda word: [0] * len(word)),
}


@pytest.mark.parametrize("name", TASKS)
def test_a_task_is_learned_for_longer_inputs(name):
    symbols, task = TASKS[name]
    short, long = words(symbols, 300, 7), words(symbols, 30, 70, 1)
    learned = rasp.learn(short, map(task, short))
    assert learned.run_all(long) == [list(task(word)) for word in long]
    assert rasp.parse(str(learned)).output()(long[0]) == learned(long[0])
    assert len(str(learned).splitlines()) <= 10
    model = crasp.compile(learned, alphabet=list(symbols), max_length=7)
    assert model.run_all(short[:20]) == learned.run_all(short[:20])


def test_markers_round_the_input_are_left_out():
    def framed(word):
        return ["<s>", *word, "</s>"], ["<pad>", *sorted(word), "<pad>"]

    learned = rasp.learn(*zip(*map(framed, [[], *words("0123", 100, 6)]), strict=True))
    given, wanted = framed("3120" * 9)
    assert learned(given) == pickle.loads(pickle.dumps(learned))(given) == wanted
    assert (learned.name("x") + "!")(given)[1] == "0!"


@pytest.mark.parametrize(("symbols", "frame"), [("abcd", ()), ((3, -1, 0), ()), ("012", ("^",))])
def test_each_enumerated_sequence_is_what_its_code_gives(symbols, frame):
    pairs = [Pair((*frame, *word), ("_",) * len((*frame, *word))) for word in words(symbols, 12, 6)]
    vocabulary = Vocabulary(pairs)
    rows = list(islice(Growth(Batch(pairs, vocabulary)).rows(), 12_000))
    for row in Random(0).sample(rows, EXAMPLES) + rows[:EXAMPLES]:
        text = source(row.code, "")
        found = rasp.parse(text).output().answers([pair.input for pair in pairs])
        values = [x for own in found for x in own[len(frame) :]]
        coded = [vocabulary.codes[x] for x in values] if row.kind == "token" else values
        assert coded == row.values.tolist(), text


def test_a_failure_has_the_best_attempt():
    inputs, random = words("ab", 200, 9), Random(0)
    known = {tuple(word): [x if random.random() < 0.9 else "?" for x in word] for word in inputs}
    with pytest.raises(crasp.NotLearned, match="no program was found") as raised:
        rasp.learn(list(known), known.values(), 0.3)
    assert raised.value.best("abba") == list("abba")


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        (["ab", "b", "ab"], ["ab", "b", "ba"], r"at inputs\[0\] and \['b', 'a'\] at inputs\[2\]"),
        (["ab"], ["a"], r"inputs\[0\]: there are 2 tokens and 1 output"),
        (["a", "b"], ["a", 1], r"inputs\[1\]: expected two strings or lists"),
        (["a"], [[None]], r"inputs\[0\]: RASP's text cannot hold None"),
        (["a\n"], ["aa"], r"cannot hold '\\n'"),
        ([["a", 1]], ["aa"], "all strings or all numbers"),
        (["a" * 501], ["a" * 501], "at most 500 tokens"),
        ([""], [""], "there are no examples"),
        (["a"], [], "1 input and 0 outputs"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_bad_input(inputs, outputs, message):
    with pytest.raises(crasp.CraspError, match=message):
        rasp.learn(inputs, outputs)
