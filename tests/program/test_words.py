"""Programs and models read words alike."""

import numpy as np
import pytest

import crasp


@pytest.fixture(params=["program", "model"])
def make(request):
    def make(text):
        program = crasp.parse(text) if ":=" in text else crasp.load(text)
        return program if request.param == "program" else crasp.compile(program)

    return make


def test_characters_need_no_spaces(make):
    dyck = make("dyck1")
    assert dyck.accepts("())") is False
    for word in ["(())", "( ( ) )", " (\t(\xa0))\n", list("(())"), tuple("(())")]:
        assert dyck.accepts(word) is True
        assert dyck.run(word).tolist() == [False, False, False, True]


def test_whole_word_symbols_are_split_on_white_space(make):
    judge = make("alphabet open close x\nY := #Q_open > #Q_close")
    assert judge.run("open  close\topen").tolist() == [True, False, True]
    with pytest.raises(crasp.WordError, match=r'"openclose" at position 2 .*white space'):
        judge.accepts("x openclose")


def test_a_list_is_taken_as_it_is(make):
    assert make("Y := #Q_a = 0 and #1 = 2").accepts(["aa", " "])


def test_a_symbol_outside_a_declared_alphabet_is_an_error(make):
    dyck = make("dyck1")
    for call in (dyck.accepts, dyck.run):
        with pytest.raises(crasp.WordError, match='"x" at position 3 is not in the alphabet'):
            call("( (x)")
    with pytest.raises(crasp.WordError, match=r'words\[1\]: symbol "語" at position 1'):
        dyck.accepts_all(["()", "語"])


def test_without_an_alphabet_other_symbols_satisfy_no_test(make):
    assert make("Y := #(not Q_a) = 2").run("x\x00a語").tolist() == [False, True, True, False]


@pytest.mark.parametrize("size", [250, 254, 255, 256, 300])
def test_large_alphabets(make, size):
    symbols = [chr(0x4E00 + k) for k in range(size)]
    judge = make(f"alphabet {' '.join(symbols)}\nY := #Q_{symbols[-1]} > #Q_{symbols[0]}")
    assert judge.run(symbols[-1] + symbols[1] + symbols[0]).tolist() == [True, True, False]
    with pytest.raises(crasp.WordError):
        judge.accepts("x")


def test_the_empty_word_is_judged_at_position_zero(make):
    assert make("Y := #1 = 0 and #[j < i] 1 = 0 and not Q_a").accepts("")
    assert make("Y := #(not Q_a) > 0 or Q_a").accepts([]) is False


def test_results_are_boolean_arrays(make):
    dyck = make("dyck1")
    for result, expected in [
        (dyck.run(""), []),
        (dyck.accepts_all([]), []),
        (dyck.accepts_all(iter(["", "(", ["(", ")"]])), [True, False, True]),
        (dyck.accepts_all(np.array(["()", ")("])), [True, False]),
    ]:
        assert result.dtype == bool
        assert result.tolist() == expected


@pytest.mark.parametrize("word", [None, 3, b"()", b"", [0, 1], [["("]], {"(", ")"}, iter("()")])
def test_what_is_not_a_word(make, word):
    with pytest.raises(crasp.WordError, match="a word is a string or a list of strings"):
        make("Y := Q_a").accepts(word)


def test_one_string_is_not_a_batch(make):
    with pytest.raises(crasp.WordError, match="list of words"):
        make("dyck1").accepts_all("()")
