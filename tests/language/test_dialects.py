"""Files in the spellings of coli-saar/c-rasp (.cr) and of Jiang et al. (ALPHABET:)."""

import pytest

import crasp


def assert_means(theirs, ours):
    program = crasp.parse(theirs)
    assert program == crasp.parse(ours)
    assert crasp.parse(str(program)) == program


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ('#import pos_even\nodd_a = "a" && pos_even', "odd_a := Q_a and i % 2 = 1"),
        ('#import pred // c\ny = #[pred] "a" == 1', "y := #[j = i - 1] Q_a = 1"),
        ('#import pred4\ny = (#[pred4] !"a") > 0', "y := #[j = i - 4] (not Q_a) > 0"),
        ('y = #[pred12] "a" != 0', "y := #[j = i - 12] Q_a != 0"),
        ('important = "a"\ny = #important > 1', "important := Q_a\ny := #(important) > 1"),
        (
            'important = "a"\nn =\n#important\ny = n > 1',
            "important := Q_a\nn := #(important)\ny := n > 1",
        ),
        ('x = #"a"\nx = x + 1\nx = x > 2', "x_1 := #Q_a\nx_2 := x_1 + 1\nx := x_2 > 2"),
        ('x = "a"\nx_1 = x\nx = !x_1', "x_1' := Q_a\nx_1 := x_1'\nx := not x_1"),
    ],
)
def test_cr(theirs, ours):
    assert_means(theirs, ours)


def test_a_variable_named_important_is_counted():
    program = crasp.parse('important = "a"\nn = #important\ny = n == 2')
    assert program.trace("a b a")["n"].tolist() == [1, 1, 2]


def test_pos_even_is_true_at_the_first_position():
    assert crasp.parse("#import pos_even\ny = pos_even").run("xxx").tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("Out = a & !b", "Out := Q_a and not Q_b"),
        ("Out = % 5 = 3 | %5=4 | %2=2", "Out := i % 5 = 4 or i % 5 = 0 or false"),
        ("Out = #<(2) a < #<(1,3)(b)", "Out := #[j = i - 2] Q_a < #[i - 3 <= j <= i - 1] Q_b"),
        ("Out = 0 < N\nN = #V\nV = a", "V := Q_a\nN := #V\nOut := 0 < N"),
        ("Out = a\nV = b\nN = #V", "V := Q_b\nN := #V\nOut := Q_a"),
        ("Out = a\nN = #Out", "Out := Q_a\nN := #Out\nOut' := Out"),
        ("V = a\nL = N = 1\nN = #V\nM = 2", "V := Q_a\nN := #V\nM := 2\nL := N = 1"),
        ("V = a\nOut = 1 = #(b) | V", "V := Q_a\nOut := (1 = #Q_b) or V"),
        ("N = #a & b\nOut = N = 1", "N := #(Q_a and Q_b)\nOut := N = 1"),
        ("Out = #i < #(j) & or", "Out := #Q_i < #Q_j(j) and Q_or(i)"),
        ("/** two\n * lines */ V = a /* c */\nOut = /* d */ V", "V := Q_a\nOut := V"),
    ],
)
def test_alphabet_files(theirs, ours):
    assert_means(f"ALPHABET: a b i j or\n\n{theirs}\n", f'alphabet a b i j "or"\n{ours}')


def test_their_positions_start_at_zero():
    assert crasp.parse("ALPHABET: a\nOut = %3=0").run("aaaa").tolist() == [True, False, False, True]


def test_show_rewrites_them_with_their_comments():
    text = "/* Title */\nALPHABET: a\n/**\n * above\n */\nOut = #<(1) a = 1 /* beside */"
    assert str(crasp.parse(text)) == (
        '// Title\nalphabet "a"\n// above\nOut(i) := (#[j = i - 1] Q_a(j)) = 1  // beside\n'
    )
