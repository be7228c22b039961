import json

import pytest

import crasp
from crasp.display.tables import format_trace

AWKWARD = crasp.parse('Y_1 := #"<b>" > #"a|b" - #"%_$\\\\"')
WORD = "<b> a|b %_$\\"


def test_a_trace_is_a_mapping_of_arrays():
    trace = crasp.load("dyck1").trace("( )")
    assert trace.symbols == ("(", ")")
    assert trace.accepted is True
    assert (trace["C_l"].dtype, trace["V"].dtype) == ("int64", "bool")
    assert "C_x" not in trace
    with pytest.raises(crasp.CraspError, match="did you mean C_l"):
        trace["c_l"]
    with pytest.raises(crasp.CraspError, match="not a format"):
        trace.format("html")


@pytest.mark.parametrize("style", ["table", "markdown", "latex", "json"])
def test_the_empty_word(style):
    trace = crasp.load("dyck1").trace("")
    assert trace.accepted
    assert "C_l" in trace.format(style).replace("{", "")


def test_json():
    assert json.loads(crasp.parse("C := #Q_a\nY := C > 1").trace("ab").format("json")) == {
        "symbols": ["a", "b"],
        "rows": {"Q_a": [True, False], "C": [1, 1], "Y": [False, False]},
        "accepted": False,
    }


def test_markdown_keeps_symbols_as_text():
    lines = AWKWARD.trace(WORD).format("markdown").splitlines()
    assert lines[0] == r"| input | &lt;b&gt; | a\|b | %\_\$\\ |"
    assert lines[-1] == "| Y_1 | T | F | T |"


def test_latex_keeps_symbols_as_text():
    head = AWKWARD.trace(WORD).format("latex").splitlines()[1]
    assert r"$\texttt{{\char37}{\char95}{\char36}{\char92}}$" in head
    assert "%" not in AWKWARD.to_latex()
    line = crasp.parse("C_ℓ := #[j < i] Q_a\nBA := C_ℓ >= 1 and not Q_b").to_latex().splitlines()[2]
    assert line == r"  \mathit{BA}(i) &:= C_{\ell}(i) \geq 1 \land \neg Q_{b}(i)"


def test_a_table_lines_up_and_escapes_control_characters():
    assert crasp.parse("Y := Q_a").trace("語\x1ba").format().splitlines() == [
        r"input  語  \x1b  a",
        "------------------",
        "Q_a     F     F  T",
        "Y       F     F  T",
    ]


def test_a_long_table_continues_below():
    lines = format_trace(crasp.load("dyck1").trace("()" * 30), "table", columns=40).splitlines()
    assert max(map(len, lines)) <= 40
    assert [cell for line in lines if line.startswith("D") for cell in line.split()[1:]] == [
        "F",
        "T",
    ] * 30
