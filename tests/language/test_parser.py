"""What program text means."""

import pickle

import pytest

import crasp

from support.effort import sized
from support.reference import all_words

CONTEXT = "P := Q_p\nB := Q_b\nC := #Q_c\n"


def value(expression, word="x"):
    return crasp.parse(f"X := {expression}\nY := true").trace(word)["X"].tolist()[-1]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("10 - 3 + 2", 9),
        ("2 * 3 + 1", 7),
        ("!false && false", False),
        ("1 + 2 * 3", 7),
        ("10 - 3 - 2", 5),
        ("10 − 2 · 3", 4),
        ("-2 * -3 - -1", 7),
        ("true or true and false", True),
        ("true | true & false", True),
        ("¬ 1 = 2", True),
        ("! 1 == 2 || false", True),
        ("1 < 2 & 2 < 3", True),
        ("1 < 2 < 2", False),
        ("1 ≠ 2 ≠ 1", True),
        ("3 > 2 ≥ 2 = 2", True),
        ("true ? 1 : 2 + 10", 1),
        ("false ? 1 : true ? 2 : 3", 2),
        ("true ? false ? 1 : 2 : 3", 2),
        ("10 + 1 if false else 2 if false or true else 3", 2),
        ("min(3, 1, 2) + max(-1, -5)", 0),
        ("min(2, 3) * #1", 2),
        ("#1 + #(1) + #[j < i] 1 + #[i >= j] true", 3),
        ("007", 7),
        (f"{2**70} * #1", 2**70),
    ],
)
def test_precedence_is_pythons(expression, expected):
    assert value(expression) == expected


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("#[j <= i] Q_a(j) ∧ P(j)", "#(Q_a and P)"),
        ("#P = 0 and B", "((#P) = 0) and B"),
        ("#P or B and not P", "#(P or (B and not P))"),
        ("#not P and B", "#((not P) and B)"),
        ("#P and (C > 0) > 1", "(#(P and C > 0)) > 1"),
        ("#P + #B and P", "(#P) + (#(B and P))"),
        ("#P = #B and C > 0", "((#P) = (#B)) and C > 0"),
        ("#P = #B and not C > 0", "((#P) = (#B)) and not C > 0"),
        ("#P = #B and #P > 0", "((#P) = (#B)) and (#P) > 0"),
        ("#P = #B and P > 0", "(#P) = (#(B and P)) > 0"),
        ("0 < #P and B + 1", "0 < (#(P and B)) + 1"),
        ("0 < #P(j) and B(i)", "(0 < #P) and B"),
        ("0 < #P and B(j)", "0 < #(P and B)"),
        ("0 < #P and B(j) or P(i)", "(0 < #(P and B)) or P"),
        ("B and #P or B > 1", "B and (#(P or B)) > 1"),
        ("#P and B if B else #B", "B ? (#(P and B)) : (#B)"),
        ("#P and i % 2 = 0", "#(P and j % 2 = 0)"),
        ("#P = #B and i % 2 = 0", "(#P = #B) and i % 2 = 0"),
        ("#P = #B and j % 2 != 0", "#P = #(B and not i % 2 = 0)"),
        ("#[j <= i] (#[j < i] P(j) < C(j))", "#((#[j < i] P) < C)"),
    ],
)
def test_the_reach_of_a_count(written, meant):
    first, second = (crasp.parse(f"{CONTEXT}X := {text}\nY := true") for text in (written, meant))
    assert first == second


def test_the_one_line_dyck_program():
    short = crasp.parse('D := #(#"(" < #")") = 0 and #"(" = #")"')
    words = list(all_words("()", 10))
    assert (short.accepts_all(words) == crasp.load("dyck1").accepts_all(words)).all()
    assert short.depth == 2


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  \n\n\t "),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace(":=", "=").rstrip(),
        lambda text: text.replace(" and ", "\n  and "),
        lambda text: text.replace(" and ", " and // both\n"),
        lambda text: text.replace(":= ", ":=\n"),
        lambda text: text.replace('"(" ")"', '"(", ")"'),
    ],
)
def test_a_file_as_people_save_it(saved, tmp_path):
    clean = crasp.load("dyck1")
    (tmp_path / "p.crasp").write_bytes(saved(str(clean)).encode())
    assert crasp.load(tmp_path / "p.crasp") == clean
    assert crasp.parse(saved(str(clean))) == clean


def test_statements_on_one_line_and_over_several():
    expected = crasp.parse("C := #Q_a\nY := C > 0 or C = 0")
    assert crasp.parse("C = #Q_a; Y = C > 0 or C = 0;") == expected
    assert crasp.parse("C = #Q_a\nY = (\nC > 0 or\nC = 0\n)") == expected


def test_names():
    program = crasp.parse(
        "C_{bab} := #Q_a\nC_{(} := C_bab\nC₁' := C_{(}\nnotable := C₁' > 1\n"
        "important := notable\nminimum := #important\norder := minimum = 1"
    )
    assert program.names[:3] == ("C_bab", "C_{(}", "C₁'")
    assert program.run("aaa").tolist() == [False, True, False]
    assert program.trace("aa")["C_{bab}"].tolist() == [1, 2]
    assert crasp.parse(str(program)) == program


def test_a_definition_may_be_named_like_a_symbol_test():
    program = crasp.parse('Q_l := "("\nY := Q_l or "l"')
    assert program.alphabet == ("(", "l")
    assert list(program.trace("(l")) == ['Q_"("', 'Q_"l"', "Q_l", "Y"]
    assert crasp.parse(str(program)) == program


def test_awkward_symbols_survive_printing():
    program = crasp.parse(r'alphabet "\"" "\\" "//" "é" x 0' + '\nY := #"\\"" > #Q_"//" + #"\\\\"')
    assert program.alphabet == ('"', "\\", "//", "é", "x", "0")
    assert program.run('" // " " \\').tolist() == [True, False, True, True, True]
    assert crasp.parse(str(program)) == program


def test_a_named_constant_can_multiply():
    assert crasp.parse("K := 1 + 2\nY := K * #Q_a = #Q_b * 6").accepts("aab")


def test_comments_are_kept_but_do_not_affect_equality():
    program = crasp.parse("// Title\n\n// above\nY = Q_a // beside\n// below")
    assert str(program) == "// Title\n\n// above\nY(i) := Q_a(i)  // beside\n// below\n"
    assert program.description == "Title"
    assert program == crasp.parse("Y := Q_a") != crasp.parse("Y := Q_b")
    assert len({program, crasp.parse("Y := Q_a")}) == 1


DEEP = sized(1100, 3000)  # Python's limit on recursion is 1,000.


@pytest.mark.parametrize(
    "text",
    [
        "Y := " + "(" * 3000 + "Q_a" + ")" * 3000,
        "Y := " + "not " * 3000 + "Q_a",
        "Y := " + "#(" * 1500 + "Q_a" + ") > 0" * 1500,
        "Y := " + " + ".join(f"#(#Q_a > {k})" for k in range(DEEP)) + " > 0",
        "Y := (" + "".join(f"#Q_a = {k} ? {k} : " for k in range(1500)) + "0) > 0",
        "P0 := Q_a\n" + "".join(f"P{k + 1} := P{k} and #Q_b <= {k}\n" for k in range(DEEP)),
    ],
    ids=["brackets", "negations", "counts", "sum", "conditionals", "definitions"],
)
def test_nothing_recurses(text):
    program = pickle.loads(pickle.dumps(crasp.parse(text)))
    assert program.accepts_all(["a", "b"]).tolist() == [True, False]
    assert program.trace("a").accepted
