"""The original RASP language, in files, on the command line and at the prompt."""

import json
from fractions import Fraction

import pytest

import crasp
from crasp import rasp

SOURCE = """
# Running totals of the digits.
set example "123"
full seq display on
digits = {"0": 0, "1": 1, "2": 2, "3": 3};
def running(values) {  # in a function
    return round(aggregate(select(indices, indices, <=), values) * (indices + 1));
}
total = running(digits[tokens]);
big = "many" if total > 3 else "few";
"""


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("10 - 3 + 2", 9),
        ("-2 ^ 2", 4),
        ("2 ^ 3 ^ 2", 64),
        ("7 % 2 * 2", 3),
        ("True or False and False", False),
        ("not 1 == 2", False),
        ("1 + 1 in [2]", True),
        ("1 if True else 2 if False else 3", 3),
        ("1 / 3 + 0.1", Fraction(13, 30)),
        ('[a + b for a, b in zip(["x", "y"], ["#", ";"])]', ["x#", "y;"]),
        ("{k: k * k for k in range(1, 3)}", {1: 1, 2: 4}),
        ("len([1, 2] + []) + len({}) + max(1, 2) + [5, 6][-1]", 10),
    ],
)
def test_constants_follow_the_originals_precedence(expression, value):
    assert rasp.parse(f"x = {expression};")["x"] == value


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("tokens[0] + tokens[-1]", ["ac"] * 4),
        ('"abcd"[indices]', "abcd"),
        ('tokens in ["b", "c"]', [0, 1, 0, 1]),
        ('("c" in tokens) and not ("d" in tokens)', [1] * 4),
        ("indicator(tokens != tokens[0]) * length", [0, 4, 0, 4]),
        ("selector_width(not select(tokens, tokens, ==) and full_s)", [2, 3, 2, 3]),
        ("has_focus(select(indices, indices, >))", [1, 1, 1, 0]),
        ('count(tokens, "a") + indicator(contains(tokens, "b"))', [3] * 4),
        ("min(max(indices, 1), 2)", [1, 1, 2, 2]),
        ("average(indices)", [Fraction(3, 2)] * 4),
        ("load_from_location(tokens, 3 - indices)", "caba"),
        ('shift(tokens, 1, "_")', "_aba"),
        ('mark_first_instance(tokens, "a")', [1, 0, 0, 0]),
        ('mark_last_instance(tokens, "a")', [0, 0, 1, 0]),
        ('aggregate(select_from_last(tokens, "a"), indices)', [2] * 4),
        ('aggregate(select_from_first(tokens, "b"), indices)', [1] * 4),
        ("sort(tokens, -indices)", "caba"),
        ("aggregate(select_next_identical(tokens), indices, -1)", [2, -1, -1, -1]),
        ('aggregate_last(select(indices, indices, <), tokens, "^")', "^aba"),
    ],
)
def test_the_standard_names(expression, values):
    assert rasp.parse(f"x = {expression};")["x"]("abac") == list(values)


def test_functions_loops_and_several_values():
    definitions = rasp.parse(
        """
        def fib(n) { return n if n < 2 else fib(n - 1) + fib(n - 2); }
        def swapped(a, b) { inner = a; return b, inner; }
        a, b = swapped(fib(10), indices);
        for k, v in [[1, 2], [3, 4]] { a = a + k * v; }
        tokens = tokens_int;
        result = (tokens + 1)("12");
        """
    )
    assert (definitions["a"]("xy"), definitions["b"]) == ([14, 15], 55)
    assert definitions["result"] == [2, 3]
    assert "inner" not in definitions
    with pytest.raises(crasp.CraspError, match="did you mean result"):
        definitions["reslt"]


def test_load(tmp_path):
    (tmp_path / "part.rasp").write_text("_hidden = 2; def twice(x) { return _hidden * x; }")
    (tmp_path / "main.rasp").write_text('load "part"; y = twice(indices);')
    definitions = rasp.load(tmp_path / "main.rasp")
    assert (list(definitions), definitions["y"]("ab")) == (["twice", "y"], [0, 2])
    (tmp_path / "part.rasp").write_text('\nload "main";')
    with pytest.raises(crasp.ProgramError, match=r"part.rasp:2:1: .*main.rasp loads itself"):
        rasp.load(tmp_path / "main.rasp")


def test_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "p.rasp").write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", " \r\n").encode())
    assert rasp.load(tmp_path / "p.rasp").output()("132") == ["few", "many", "many"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ny = 2;", r"(?s):2:1: y is not expected.*ends with ;"),
        ("x = (1;", ":1:7: ; is not expected"),
        ('x = "a;', ":1:5: a string is never closed"),
        ("x = 1 @ 2;", ":1:7: @ is not RASP"),
        ("def f() { x = 1; }", "ends with a return"),
        ("x = lenght;", "did you mean length"),
        ("indices = 1;", "indices cannot be set"),
        ("a, b = 1, 2, 3;", "2 names cannot be given 3 values"),
        ("def f(a) { return a; } f(1, 2);", "f takes 1 argument, not 2"),
        ("x = count(tokens);", "takes these arguments: values, value"),
        ("x = 1 / 0;", ":1:7: division by zero"),
        ("x = [1][2];", "no entry 2"),
        ("x = full_s + 1;", r"\+ cannot take a selector and a number"),
        ("x = tokens + [1];", "not a list"),
        ("x = select(tokens, tokens, 1);", "is a comparison"),
        ("x = 3(1);", "a number cannot be called"),
        ("for k in tokens { }", "not a sequence"),
        ('load "nowhere";', "cannot read nowhere.rasp"),
        ("def f(x) { return f(x); } f(1);", "recurses too deeply"),
        ("x = " + "-" * 100_000 + "1;", "nested or recurses too deeply"),
        ("x = 9 ^ 999999999;", "limit of 10,000 bits"),
        ('x = "a"; for k in range(99) { x = x + x; }', "limit of 10,000,000 items"),
        ("for a in range(9999) { x = [b for b in range(999)]; }", ":1:10: this loop would pass"),
        ("x = range(10 ^ 30);", "at most 1,000,000"),
        ("r = range(100000); for a in r { for b in r { } }", "limit of 3,000,000 steps"),
    ],
    ids=lambda text: text[:16],
)
def test_errors_name_the_place_and_the_cause(source, message):
    with pytest.raises(crasp.ProgramError, match=message):
        rasp.parse(source)


def test_commands(cli, tmp_path):
    (tmp_path / "p.rasp").write_text(SOURCE)
    assert cli("run", "p.rasp", "13", "") == "few many\t13\n\t\n"
    assert cli("run", "p.rasp", "--output", "total", stdin=b"12\r\n3\n") == "1 3\t12\n3\t3\n"
    assert json.loads(cli("run", "sort", "--split", "the a", "--json"))[0]["output"] == ["a", "the"]
    assert "total    1     4" in cli("trace", "p.rasp", "13")
    assert json.loads(cli("trace", "p.rasp", "1", "--json"))["rows"] == {
        "total": [1],
        "big": ["few"],
    }
    facts = json.loads(cli("info", "p.rasp", "--json"))
    assert (facts["layers"], facts["heads"], facts["causal"]) == (1, [1], True)
    assert "no: length" in cli("info", "reverse")
    assert "input:2: lookup" in cli("run", "p.rasp", stdin=b"1\n1x\n", status=2)
    assert "these are: total, big" in cli("run", "p.rasp", "1", "--output", "digits", status=2)
    assert "for RASP programs" in cli("run", "dyck1", "()", "--split", status=2)
    assert "is a RASP program" in cli("prove", "p.rasp", "--empty", status=2)


def test_the_prompt_takes_both_languages(cli):
    typed = [
        ":example abb",
        "C := #Q_a",
        "Y := C > 1",
        "nonsense + 1",
        "C := #Q_b",
        "def f(x) {",
        "  return x * 10;",
        "}",
        "z = f(C) + indices",
        ":trace",
        "exit",
        "never = indices",
    ]
    rows = [line.split() for line in cli("repl", stdin="\n".join(typed).encode()).splitlines()]
    assert ["z", "0", "11", "22"] in rows
    assert rows[-2:] == [["C", "0", "1", "2"], ["Y", "F", "F", "T"]]
