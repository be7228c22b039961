"""The programs of Andy Yang's talk "The ABC's of RASP", as typed from it and as bundled."""

import re
from random import Random

import pytest

import crasp
from crasp import library

from support.languages import balanced, equal_blocks
from support.reference import all_words
from support.stock import Stock

DYCK = """
C_ℓ(i) := #[j ≤ i] Q_ℓ(j)
C_r(i) := #[j ≤ i] Q_r(j)
V(i) := C_ℓ(i) < C_r(i)
C_V(i) := #[j ≤ i] V(j)
M(i) := C_V(i) = 0
B(i) := C_ℓ(i) = C_r
D(i) := M(i) ∧ B(i)
"""
ASTAR_BSTAR = """
C_a(i) := # [j ≤ i] Q_a(j)
C_b(i) := # [j ≤ i] Q_b(j)
V(i) := Q_a(i) ∧ C_b(i) ≥ 1
C_V(i) := # [j ≤ i] V(j)
Y(i) := C_V(i) = 0
"""
ASTAR_BSTAR_ASTAR = """
C_{a}(i) := #[j ≤ i] Q_{a}(j)
C_{b}(i) := #[j ≤ i] Q_{b}(j)
BA(i) := Q_{a}(i) ∧ C_{b}(i) ≥ 1
C_{ba}(i) := #[j ≤ i] BA(j)
BAB(i) := Q_{b}(i) ∧ C_{ba} ≥ 1
C_{bab}(i) := #[j ≤ i] BAB(j)
Y(i) := C_{bab}(i) = 0
"""
ANBNCN = """
C_a(i) := #[j ≤ i] Q_a(j)
C_b(i) := #[j ≤ i] Q_b(j)
C_c(i) := #[j ≤ i] Q_c(j)
A(i) := C_b(i) + C_c(i) = 0
B(i) := C_c(i) = 0
C_A(i) := #[j ≤ i] Q_a(j) ∧ A(j)
C_B(i) := #[j ≤ i] Q_b(j) ∧ B(j)
G_a(i) := C_A(i) = C_a(i)
G_b(i) := C_B(i) = C_b(i)
G_{abc}(i) := C_a(i) = C_b(i) = C_c(i)
Y(i) := G_a(i) ∧ G_b(i) ∧ G_{abc}(i)
"""
HELLO = """
C_e(i) := #[j ≤ i] Q_e(j)
C_h(i) := #[j ≤ i] Q_h(j)
C_l(i) := #[j ≤ i] Q_l(j)
C_o(i) := #[j ≤ i] Q_o(j)
C_Σ(i) := #[j ≤ i] 1
HE(i) := Q_e(i) ∧ C_h(i) = 1
C_{he}(i) := #[j ≤ i] HE(j)
HEL(i) := Q_l(i) ∧ C_{he}(i) = 1
C_{hel}(i) := #[j ≤ i] HEL(j)
HELLO(i) := Q_o(i) ∧ C_{hel}(i) = 2
Y(i) := HELLO(i) ∧ C_Σ(i) = 5
"""


def shuffled(word):
    return all(balanced([c for c in word if c in pair], pair) for pair in ("()", "[]"))


def matches(pattern):
    return lambda word: re.fullmatch(pattern, word) is not None


BUNDLED = {
    "dyck1": ("()", 12, balanced),
    "majority": ("ab", 10, lambda word: word.count("a") > word.count("b")),
    "anbn": ("ab", 10, equal_blocks("ab")),
    "anbncn": ("abc", 9, equal_blocks("abc")),
    "astar_bstar": ("ab", 10, matches("a*b*")),
    "astar_bstar_astar": ("ab", 10, matches("a*b*a*")),
    "hello": ("ehlo", 7, matches("hello")),
    "aa_star": ("a", 50, matches("(aa)*")),
    "contains_ab": ("abc", 7, matches(".*ab.*")),
    "shuffle_dyck": ("()[]", 8, shuffled),
    "tomita1": ("01", 10, matches("1*")),
    "tomita2": ("01", 10, matches("(10)*")),
    "tomita4": ("01", 10, lambda word: "000" not in word),
    "tomita7": ("01", 10, matches("0*1*0*1*")),
    "dyck1_generator": ("()", 12, balanced),
    "anbncn_generator": ("abc", 9, equal_blocks("abc")),
}


def distinct(random, size):
    return [*map(str, random.sample(range(150), size)), "SEP"]


def commonest(symbols):
    return max(sorted(symbols), key=symbols.count)


def parity(word):
    states = ["EO"[k % 2] for k in range(word.count("1") + 1)]
    return [*states, "SEP", states[-1]]


def product_in_rows(word):
    a, b = word.count("a"), word.count("b")
    return list("".join("xy"[k % 2] * b + "/|"[k % 2] for k in range(a)) + "=" + "1" * (a * b))


TASKS = {
    "majority_letter": (
        lambda r, n: [*r.choices("abxyz", k=n), "SEP"],
        lambda x: [commonest(x[:-1])],
    ),
    "interleaved_majority": (
        lambda r, n: [*r.choices("01", k=3 * n), "SEP"],
        lambda x: [commonest(x[k:-1:3]) for k in range(3)],
    ),
    "sort_numbers": (
        lambda r, n: [*r.choices(["0", "9", "10", "77", "149"], k=n), "SEP"],
        lambda x: sorted(x[:-1], key=int),
    ),
    "unique_copy": (distinct, lambda x: x[:-1]),
    "parity_cot": (lambda r, n: r.choices("01", k=n), parity),
    "multiplication_cot": (lambda r, n: sorted(r.choices("ab", k=n)), product_in_rows),
}
RULES = {  # For each, some words that it writes, and then some that it does not.
    "closed_brackets": (["", "([{}])", "([)]", '("")', '"' * 8], [")(", "[", "{]", '"', '"' * 10]),
    "ten_lines": ([[], ["NEWLINE"] * 9], [["NEWLINE"] * 10]),
}
TYPED = {
    "dyck": (DYCK, "ℓr", 12, lambda word: balanced(word, "ℓr")),
    "anbncn": (ANBNCN, *BUNDLED["anbncn"]),
    "astar_bstar": (ASTAR_BSTAR, *BUNDLED["astar_bstar"]),
    "astar_bstar_astar": (ASTAR_BSTAR_ASTAR, *BUNDLED["astar_bstar_astar"]),
    "hello": (HELLO, *BUNDLED["hello"]),
}


def assert_recognises(program, symbols, longest, predicate):
    words = list(all_words(symbols, longest))
    expected = [predicate(word) for word in words]
    model = crasp.compile(program)
    assert program.accepts_all(words).tolist() == expected
    assert model.accepts_all(words).tolist() == expected
    if "%" not in str(program) and "i - " not in str(program):
        assert model.num_layers <= max(2 * program.depth, 1)


@pytest.mark.parametrize("name", TYPED)
def test_a_program_typed_from_the_talk(name):
    text, *language = TYPED[name]
    assert_recognises(crasp.parse(text), *language)


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_program(name):
    program = crasp.load(name)
    assert program.alphabet == tuple(BUNDLED[name][0])
    assert program.description
    assert str(program) == library.files()[name].read_text(encoding="utf-8")
    assert_recognises(program, *BUNDLED[name])


def test_every_bundled_program_is_tested():
    assert library.names() == sorted(BUNDLED | TASKS | RULES)


@pytest.mark.parametrize("name", RULES)
def test_a_bundled_rule(name):
    program, (good, bad) = crasp.load(name), RULES[name]
    assert str(program) == library.files()[name].read_text(encoding="utf-8")
    assert program.accepts_all(good).all()
    assert not program.accepts_all(bad).any()


@pytest.mark.parametrize("name", TASKS)
def test_a_bundled_task(name):
    program, draw, solution = crasp.load(name), *TASKS[name]
    assert str(program) == library.files()[name].read_text(encoding="utf-8")
    random, model = Random(0), crasp.compile(program)
    for size in [*range(1, 12), 40]:
        prompt = draw(random, size)
        assert program.complete(prompt, 5000) == solution(prompt)
        if size in (5, 10):
            assert model.complete(prompt) == solution(prompt)


def test_unique_copy_is_small_and_copies_in_transformers():
    model, prompt = crasp.compile(crasp.load("unique_copy")), distinct(Random(1), 150)
    assert model.num_parameters < 10_000_000
    stock = Stock(model)
    batch = stock.tokenizer(" ".join(prompt), return_tensors="pt")
    ids = stock.network.generate(**batch, max_new_tokens=200)[0, len(prompt) + 1 :]
    assert stock.tokenizer.decode(ids).split() == [*prompt[:-1], "<eos>"]


def test_the_dyck_trace_is_the_table_in_the_talk():
    table = """
        input  (  (  )  (  )  )
        -----------------------
        Q_"("  T  T  F  T  F  F
        Q_")"  F  F  T  F  T  T
        C_l    1  2  2  3  3  3
        C_r    0  0  1  1  2  3
        V      F  F  F  F  F  F
        C_V    0  0  0  0  0  0
        M      T  T  T  T  T  T
        B      F  F  F  F  F  T
        D      F  F  F  F  F  T
    """
    expected = [line.strip() for line in table.strip().splitlines()]
    assert crasp.load("dyck1").trace("(()())").format().splitlines() == expected


def test_depths():
    depths = {name: crasp.parse(text).depth for name, (text, *_) in TYPED.items()}
    assert depths == {"dyck": 2, "anbncn": 2, "astar_bstar": 2, "astar_bstar_astar": 3, "hello": 3}


@pytest.mark.parametrize("pattern", ["", "a", "ab", "aa", "abba", "aaab", "cab"])
def test_piecewise_testable(pattern):
    program = library.piecewise_testable(pattern)
    assert program.depth == len(pattern)
    assert_recognises(program, "abc", 7, matches(".*".join(["", *pattern, ""])))


@pytest.mark.parametrize("depth", [0, 1, 2, 4])
def test_bounded_dyck(depth):
    assert_recognises(library.bounded_dyck(depth), "()", 12, lambda w: balanced(w, depth=depth))


@pytest.mark.parametrize("k", [1, 2, 3, 6])
def test_alternating_blocks(k):
    pattern = "".join("ab"[n % 2] + "+" for n in range(k))
    assert_recognises(library.alternating_blocks(k), "ab", 9, matches(pattern))


@pytest.mark.parametrize(
    "make",
    [
        lambda: library.bounded_dyck(-1),
        lambda: library.bounded_dyck(2, "("),
        lambda: library.alternating_blocks(0),
        lambda: library.alternating_blocks(1.5),
        lambda: library.alternating_blocks(10**9),
        lambda: library.piecewise_testable("ab", alphabet="a"),
        lambda: library.piecewise_testable(3),
    ],
)
def test_a_family_refuses_bad_parameters(make):
    with pytest.raises(crasp.ProgramError):
        make()
