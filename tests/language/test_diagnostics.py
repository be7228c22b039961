"""A faulty program gets its place, its cause and a suggestion."""

import pytest
from hypothesis import given, settings

import crasp

from support.generated import piece_lists


def error(text):
    with pytest.raises(crasp.ProgramError) as caught:
        crasp.parse(text, "p.crasp")
    return str(caught.value)


def test_the_whole_message():
    assert error('C_left := #"("\nY := C_lfet > 0') == (
        "p.crasp:2:6: unknown name C_lfet\n"
        "  2 | Y := C_lfet > 0\n"
        "    |      ^^^^^^\n"
        "  did you mean C_left?"
    )


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("Y := Q_a @", "1:10", "unexpected character @"),
        ("Y := Q_a @ Q_b", "1:10", "unexpected character @"),
        ("A := (Q_a and Q_b\nY := A", "1:6", "never closed"),
        ("A = (Q_a and Q_b\nY = A", "1:5", "never closed"),
        ("Y := min(1, (2) > 0", "1:9", "add the matching )"),
        ("Y := #[j <= i Q_a > 0", "1:15", "[j <= i]"),
        ("Y := Q_a)", "1:9", "closes nothing"),
        ("C := #Q_a\nY := C and Q_a", "2:6", "expected a Boolean, but this is a count"),
        ("C := #Q_a\nY := not C", "2:10", "C > 0"),
        ("C := #Q_a\nY := #C > 0", "2:7", "expected a Boolean"),
        ("C := #Q_a\nY := (C ? 1 : 0) > 0", "2:7", "expected a Boolean"),
        ("C := #Q_a\nY := #Q_a and C > 0", "2:6", "#(P and C > 0)"),
        ("Y := Q_a + 1 > 0", "1:6", "expected a count, but this is a Boolean"),
        ("Y := Q_a = Q_b", "1:6", "expected a count"),
        ("Y := 1 and true", "1:6", "expected a Boolean"),
        ("Y := #2 > 0", "1:7", "expected a Boolean"),
        ("Y := ##Q_a > 0", "1:7", "#(#P > 0)"),
        ("Y := #Q_a * #Q_b > 0", "1:6", "cannot multiply two counts"),
        ("Y := #Q_a", "1:1", "the verdict and must be a Boolean"),
        ("Y := #[j <= i] Q_a(i) > 0", "1:19", "write (j)"),
        ("C := #Q_a\nY := #(C(i) > 0) > 0", "2:9", "write (j)"),
        ("C := #Q_a(j) and Q_b(i)\nY := C > 0", "1:21", "write (j)"),
        ("Y := Q_a(j)", "1:9", "write (i)"),
        ("Y(j) := Q_a", "1:2", "write (i)"),
        ("Y := Q_a(k)", "1:9", "position marks"),
        ("Y := #[j > i] Q_a > 0", "1:6", "[j < i]"),
        ("Y := #[i - 2 <= j] Q_a > 0", "1:6", "bound j from above"),
        ("Y := #[i - 1 <= j <= i - 2] Q_a > 0", "1:6", "no positions"),
        ("Y := #[j = i - 1000001] Q_a > 0", "1:6", "at most 1,000,000"),
        ("Y := #[k <= i] Q_a > 0", "1:6", "[j = i - 2]"),
        ("Y := #[succ] Q_a > 0", "1:8", "unknown range succ"),
        ("Y := i % 0 = 0", "1:6", "between 1 and 1,000,000"),
        ("Y := i % 3 = 3", "1:6", "0 to 2"),
        ("Y := i % 3 < 2", "1:12", "= or !="),
        ("Y := j % 3 = 1", "1:6", "write i"),
        ("Y := % 3 = 1", "1:6", "positions start at 1"),
        ("C := #Q_a\nY := C % 2 = 0", "2:6", "only the position"),
        ("Y := i > 3", "1:6", "#1"),
        ("Y := pos_even", "1:6", "#import pos_even"),
        ("#import is_prime\nY := true", "1:9", "cannot import is_prime"),
        ("/* open\nY := true", "1:1", "never closed"),
        ("ALPHABET: a\nA = 0 < #B\nB = A & a\nOut = B", "3:5", "A depends on itself"),
        ("ALPHABET: a\nOut = a\nOut = !a", "3:1", "already defined"),
        ('alphabet "a" "("\nNext_a := true\nNext_EOS := true', "3:1", 'no Next_"("'),
        ("Next_a := Q_a", "1:1", "no Next_EOS"),
        ("Next_a := 1\nNext_EOS := true", "1:1", "Next_a must be a Boolean"),
        ("Y := Z\nZ := true", "1:6", "before its definition on line 2"),
        ("Y := #Y > 0", "1:7", "before its definition"),
        ("Y := true\nY := false", "2:1", "already defined on line 1"),
        ('alphabet "a"\nY := Q_b', "2:6", '"b" is not in the alphabet'),
        ('Y := Q_opne\nalphabet "open"', "1:6", "did you mean Q_open?"),
        ('alphabet "a"\nY := #a > 0', "2:7", "write Q_a"),
        ("Y := True", "1:6", "did you mean true?"),
        ('alphabet "a" "a"\nY := true', "1:14", "already in the alphabet"),
        ('alphabet "a"\nalphabet "b"\nY := true', "2:1", "declared twice"),
        ("alphabet ( )\nY := true", "1:10", "double quotes"),
        ("Y := Q_( ", "1:8", 'write Q_"("'),
        ('Y := "a', "1:6", "never closed"),
        ("Y := “a”", "1:6", "straight double quotes"),
        ('Y := ""', "1:6", "cannot be empty"),
        ('Y := "a b"', "1:6", "white space"),
        ("Y := #Q_a \\lesq 1", "1:11", "unknown LaTeX macro \\lesq"),
        ("Y := #Q_a > 1.5", "1:14", "integers"),
        ("# a comment\nY := true", "1:1", "comments start with //"),
        ("Y := Q_a Q_b", "1:10", "expected an operator"),
        ("Y := Q_a and\nZ := Y", "1:13", "expected an expression after and"),
        ("Y := min(1) > 0", "1:11", "two or more"),
        ("Y := (Q_a ? 1) > 0", "1:14", "the : of the conditional"),
        ("max := 1", "1:1", "keyword"),
        ("i := true", "1:1", "position"),
        ("Y true", "1:3", "expected :="),
        ("Y := " + "9" * 5000 + " > 0", "1:6", "1,000 digits"),
        ("K := " + "9" * 600 + "\nY := K * K > 0", "2:6", "1,000 digits"),
    ],
)
def test_one_fault(text, place, words):
    message = error(text)
    assert message.startswith(f"p.crasp:{place}: ")
    assert words in message
    assert message.count("p.crasp:") == 1


@pytest.mark.parametrize(
    ("expression", "readings"),
    [
        ("#Q_a = #Q_b and B", ["(#Q_a = #Q_b) and B", "#Q_a = #(Q_b and B)"]),
        ("B or 0 < #Q_a(j) or not B", ["(0 < #Q_a(j)) or not B", "0 < #(Q_a(j) or not B)"]),
        ("0 < #Q_a and B(j) and B", ["(0 < #(Q_a and B(j))) and B", "0 < #(Q_a and B(j) and B)"]),
        ("#(0 < #Q_a(j) and B(j)) > 0", ["(0 < #Q_a(j)) and B(j)", "0 < #(Q_a(j) and B(j))"]),
    ],
)
def test_an_ambiguous_count_shows_both_readings(expression, readings):
    lines = error(f"B := Q_c\nY := {expression}").splitlines()
    assert "two ways" in lines[0]
    assert [line.strip() for line in lines[-2:]] == readings


def test_several_faults_are_reported_once_each():
    message = error("A := (Q_a\nB := A and Q_b\nC := #Q_a + Q_b\nY := nope")
    places = [line.split(": ")[0] for line in message.splitlines() if line.startswith("p.")]
    assert places == ["p.crasp:1:6", "p.crasp:3:13", "p.crasp:4:6"]


def test_the_caret_lines_up_under_wide_characters_and_tabs():
    _, code, caret = error('Y :=\t"語" @').splitlines()
    assert caret.index("^") == code.index("@") + 1


def test_a_message_is_short_and_has_no_control_characters():
    message = error("Y := " + "Q_a and " * 500 + "\x1b[31m" + " and Q_a" * 500)
    assert len(message) < 400
    assert "\\x1b" in message
    assert "\x1b" not in message


@pytest.mark.parametrize("text", ["", "// nothing\n", 'alphabet "a"'])
def test_a_program_needs_a_definition(text):
    assert "no definitions" in error(text)


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "utf16").write_text("Y := true", encoding="utf-16")
    (tmp_path / "huge").write_text("\n" * 5_000_001)
    (tmp_path / "bad").write_text("\nY := nope")
    for name, words in [
        (tmp_path / "utf16", "not UTF-8"),
        (tmp_path / "huge", "limit of 5,000,000"),
        (tmp_path / "bad", "bad:2:6"),
        (tmp_path / "missing", "no file or bundled program"),
        (tmp_path, "not a crasp model"),
        ("dyck", "did you mean dyck1"),
        ("Y := true", "crasp.parse"),
        (None, "expected a path"),
        ("a\0b", "expected a path"),
    ]:
        with pytest.raises(crasp.CraspError, match=words):
            crasp.load(name)
    with pytest.raises(crasp.CraspError, match=r"crasp\.load"):
        crasp.parse(tmp_path)


PIECES = """
    #[j<i] # ( ) [ ] (i) (j) i j Q_a "b" " P C Y 1 0 - + * < = := , ? : if else min not and or
    % #<( /* */ #import ALPHABET: pred Next_a Next_EOS true alphabet // ; \\ @ { } '
"""


@settings(max_examples=17)
@given(piece_lists([*PIECES.split(), "\n"], 9))
def test_any_text_is_a_program_or_a_crasp_error(lists):
    for pieces in lists:
        assert_a_program_or_a_crasp_error(pieces)


def assert_a_program_or_a_crasp_error(pieces):
    try:
        program = crasp.parse("P := Q_a\nC := #P\nY := " + " ".join(pieces))
    except crasp.ProgramError as caught:
        message = str(caught)
    else:
        assert crasp.parse(str(program)) == program
        return
    assert message.startswith("<string>:")
