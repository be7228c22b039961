"""The search's arrays, against the interpreter's run of the terms that they stand for."""

from random import Random

import numpy as np
import pytest

from crasp.learning.search import terms as t
from crasp.learning.search.holes import holes
from crasp.learning.search.neighbours import Neighbours
from crasp.learning.search.stock import Effort, Language, Stock
from crasp.learning.search.words import Ends
from crasp.learning.writing import recognizer

from support.effort import EXAMPLES

SYMBOLS = "abc"


def random_formula(random, depth):
    kind = random.choice(["test", "phase", "join", "compare", "compare"][: 5 if depth else 2])
    if kind == "join":
        found = t.join(random.random() < 0.5, [random_formula(random, depth - 1) for _ in "xy"])
    elif kind == "compare":
        ranges = [(0, None), (0, None), (1, None), (1, 1), (2, 70)]
        form = [
            (t.Count(random_formula(random, depth - 1), *random.choice(ranges)), k)
            for k in random.choices([-2, -1, 1, 1, 3], k=random.randint(1, 2))
        ]
        found = t.compare(form, random.randint(-2, 3), random.random() < 0.3)
    else:
        found = t.Test(random.randrange(3)) if kind == "test" else t.Phase(3, random.randrange(3))
    return t.negated(found) if random.random() < 0.4 else found


def words_and_ends(random, lengths):
    words = ["".join(random.choices(SYMBOLS, k=size)) for size in lengths]
    codes = [np.array([SYMBOLS.index(x) for x in word], int) for word in words]
    return words, Ends(codes[:5], codes[5:])


def flags(bits, words):
    return np.unpackbits(bits.view(np.uint8), bitorder="little")[: len(words)].tolist()


def verdicts(formula, words):
    return recognizer(formula, SYMBOLS).accepts_all(words).tolist()


@pytest.mark.parametrize("longest", [63, 64, 1000, 33_000])
def test_a_formula_has_the_interpreters_verdicts(longest):
    for seed in range(EXAMPLES // 2):
        random = Random(seed)
        words, ends = words_and_ends(random, [0, 1, 2, longest, *random.choices(range(60), k=70)])
        formula = random_formula(random, 3)
        assert flags(ends.truth(formula), words) == verdicts(formula, words), seed
        test = random_formula(random, 1)
        for hole in holes(ends, formula):
            filled = hole.low | hole.high & ends.truth(test)
            assert (filled == ends.truth(hole.filled(test))).all(), seed


def test_a_comparison_in_its_canonical_form_means_the_same():
    random = Random(0)
    words, ends = words_and_ends(random, random.choices(range(7), k=200))
    counts = t.Count(t.Test(0)), t.Count(t.Test(1))
    for _ in range(10 * EXAMPLES):
        (a, b, bound), is_equal = random.choices(range(-4, 5), k=3), random.random() < 0.5
        sums = [a * word.count("a") + b * word.count("b") for word in words]
        formula = t.compare(zip(counts, (a, b), strict=True), bound, is_equal)
        wanted = [x == bound if is_equal else x >= bound for x in sums]
        assert flags(ends.truth(formula), words) == wanted, (a, b, bound, is_equal)


@pytest.mark.parametrize("extensions", [False, True])
def test_each_row_of_a_table_is_its_terms(extensions):
    random = Random(1)
    words, ends = words_and_ends(random, random.choices(range(90), k=150))
    stock = Stock(ends, Language(3, extensions, 5), Effort(20_000, 60, 600, 30, 6, 1, 4, 2))
    neighbours = Neighbours(stock)
    deep = t.Count(t.join(True, [t.Test(0), t.exists(t.Count(t.Test(1)), 3)]))
    test = t.compare([(deep, 2), (t.Count(t.Test(2)), -1)], 3)
    for table in (stock.tests, neighbours.of_test(test), neighbours.of_counts((test,))):
        assert len(table) > 500
        for k in random.sample(range(len(table)), 200):
            assert (table.rows[k] == ends.truth(table.term(k))).all(), table.term(k)
    for formula in map(stock.tests.term, random.sample(range(len(stock.tests)), 20)):
        assert flags(ends.truth(formula), words) == verdicts(formula, words)
        assert extensions or t.is_plain(formula)
