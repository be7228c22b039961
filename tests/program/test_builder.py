import numpy as np
import pytest

import crasp
from crasp import Builder, all_of, any_of, count, maximum, minimum, periodic, symbol, where


def built(expression):
    builder = Builder()
    builder.define("Y", expression)
    return builder.build()


def test_the_builder_gives_the_parsers_program():
    builder = Builder("()", comment="Balanced brackets.")
    left = builder.define("C_l", count("("), "opening brackets so far")
    right = builder.define("C_r", count(symbol(")")))
    violations = builder.define("C_V", count(builder.define("V", left < right)))
    builder.define("D", builder.define("M", violations == 0) & builder.define("B", left == right))
    program = builder.build()
    assert program == crasp.load("dyck1")
    assert program.machine == crasp.load("dyck1").machine
    assert program.description == "Balanced brackets."


a, b = count("a"), count("b")


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (10 - a + 2 * b * -3 != -a, "10 - #Q_a + 2 * #Q_b * -3 != -#Q_a"),
        (a - (b - 1) >= np.int64(2) * a, "#Q_a - (#Q_b - 1) >= 2 * #Q_a"),
        (~symbol("a") | "b" & (a <= 1), "not Q_a or Q_b and #Q_a <= 1"),
        (False | (True & symbol("a")), "false or true and Q_a"),
        (where("a", a, 1) > minimum(a, b, 2), "(Q_a ? #Q_a : 1) > min(#Q_a, #Q_b, 2)"),
        (maximum(count(1), count("a", strict=True)) < 2, "max(#1, #[j < i] Q_a) < 2"),
        (
            (count(periodic(3, 1), back=2) < count("a", back=(1, 5))) & periodic(2),
            "#[j = i - 2] j % 3 = 1 < #[i - 5 <= j < i] Q_a and i % 2 = 0",
        ),
        (sum([a, b, a]) > 0, "#Q_a + #Q_b + #Q_a > 0"),
        (all_of("abc") | any_of([]) | all_of([]), "Q_a and Q_b and Q_c or false or true"),
    ],
)
def test_each_operator(expression, text):
    assert built(expression) == crasp.parse(f"Y := {text}")


def test_a_shared_object_is_not_written_out_exponentially():
    parity = symbol("b")
    for k in range(200):
        parity = (parity & (a <= k)) | (~parity & (a > k))
    program = built(parity)
    assert len(str(program)) < 100_000
    assert crasp.parse(str(program)) == program
    assert program.run("aaaaab").tolist() == [True, False, True, False, True, False]


def test_comments_cannot_become_code():
    builder = Builder(comment="one\nZ := false")
    builder.define("Y", True, "two\u2028Z := false")
    assert crasp.parse(str(builder.build())).names == ("Y",)


def twice():
    builder = Builder()
    builder.define("A", True)
    builder.define("A", False)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: (a > 0) and (b > 0), "use &"),
        (lambda: 0 < a < 2, "chained"),
        (lambda: min(a, b), "crasp.minimum"),
        (lambda: a > 0 & b, "brackets around comparisons"),
        (lambda: a * b, "two counts"),
        (lambda: a + symbol("a"), "operand 2 of \\+: expected a count"),
        (lambda: count(a), "expected a Boolean"),
        (lambda: a > 0.5, "0.5"),
        (lambda: symbol("a b"), "white space"),
        (lambda: built(a), "must be a Boolean"),
        (lambda: Builder().build(), "no definitions"),
        (lambda: Builder("aa"), "only once"),
        (lambda: Builder("a").define("Y", "b"), "not in the alphabet"),
        (lambda: Builder().define("not", True), "not a name"),
        (lambda: Builder().define("A := true\nB", True), "not a name"),
        (lambda: built(Builder().define("A", True)), "another builder"),
        (lambda: periodic(0), "between 1 and"),
        (lambda: periodic(2.0), "expected an integer"),
        (lambda: count("a", back=(5, 1)), "no positions"),
        (lambda: count("a", back=-1), "past the current position"),
        (twice, "already defined"),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(crasp.ProgramError, match=words):
        mistake()
