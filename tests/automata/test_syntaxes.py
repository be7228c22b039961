"""Patterns as textbooks write them, the choice of a syntax, and files of patterns."""

import json
import pickle
import re
from random import Random

import pytest

import crasp
from crasp import definable, from_regex

from support.command import command, outputs
from support.reference import all_words


def language(pattern, **options):
    return definable(pattern, **options).language


@pytest.mark.parametrize(
    ("textbook", "python"),
    [
        ("(ab ∪ ba)*", "(ab|ba)*"),
        ("{a,b}*d{b,c}*", "[ab]*d[bc]*"),
        ("{ab, ba, ε}c", "(ab|ba|)c"),
        ("{a}*{b}*", "a*b*"),
        ("{0,1}*1{0,1}", "[01]*1[01]"),
        ("1{0,1}*", "1[01]*"),
        ("a*+b*", "a*|b*"),
        ("(ab+ba)⁺", "(ab|ba)+"),
        ("(a+b)^+c^*", "(a|b)+c*"),
        ("a^{+}b^{*}c^2d^{10}e³", "a+b*ccd{10}eee"),
        ("(a+ε)(b+λ)(c+ϵ)", "a?b?c?"),
        ("a+b∅", "a|b[^\\w\\W]"),
        ("a∅*", "a"),
        ("Σ*aΣ", ".*a."),
        ("(aa)∗", "(aa)*"),
        ("(a·a)⋆", "(aa)*"),
        ("a⁺⋅(b∣c)", "a+(b|c)"),
        (".*a⁺", ".*a+"),
    ],
)
def test_a_pattern_with_one_reading_gets_it(textbook, python):
    alphabet = {"alphabet": "abc"} if "." in python or "[^" in python else {}
    assert language(textbook, **alphabet) == language(python, syntax="python", **alphabet)


def test_random_textbook_patterns_agree_with_python():
    random, words = Random(0), list(all_words("ab", 5))

    def pair(depth):
        if not depth:
            return random.choice([("a", "a"), ("b", "b"), ("Σ", "."), ("ε", ""), ("∅", "(?!)")])
        (x, p), (y, q) = pair(depth - 1), pair(random.randrange(depth))
        return random.choice(
            [
                (f"({x}+{y})", f"({p}|{q})"),
                (f"({x}∪{y}{x})", f"({p}|{q}{p})"),
                (f"{{{x},{y}}}", f"({p}|{q})"),
                (f"{x}·{y}", p + q),
                (f"({x})*{y}", f"({p})*{q}"),
                (f"{y}({x})⁺", f"{q}({p})+"),
                (f"({x})^2", f"({p}){{2}}"),
            ]
        )

    for _ in range(200):
        textbook, python = pair(3)
        found = language(textbook, syntax="textbook", alphabet="ab")
        verdicts = [found.accepting[found.after(map("ab".index, word))] for word in words]
        assert verdicts == [bool(re.fullmatch(python, word)) for word in words], textbook


@pytest.mark.parametrize("pattern", ["(ab)+", "(a+b+)+", "(a|b)+c", "a+b?", "(a{2})*", "a+b{1,2}"])
def test_pythons_own_notation_settles_it(pattern):
    assert language(pattern) == language(re.compile(pattern))


def test_whole_words():
    alphabet = ["the", "big", "cat", "a·b"]
    found = language("the·big∗ {cat,a·b}⁺ + ε", alphabet=alphabet)
    assert found == language("(the big* (cat | a·b)+)?", alphabet=alphabet)


def test_a_sign_in_the_alphabet_or_after_a_backslash_is_a_symbol():
    assert from_regex("λ∗", alphabet="λ∗").accepts_all(["λ∗", "λ"]).tolist() == [True, False]
    assert from_regex("{a}", alphabet=list("{a}")).accepts("{a}")
    assert from_regex(r"\λ\+\{", syntax="textbook").accepts("λ+{")
    assert from_regex("({})*").accepts("{}{}")
    assert from_regex("{a,b}", syntax="python").accepts("{a,b}")
    assert from_regex("e\u0301*").alphabet == ("é",)


def test_readings_with_different_verdicts_are_an_error_that_shows_both():
    both = r"(?s)python: +not definable, if \+ .* one or more.*textbook: definable, if \+ .* union"
    for decide in (definable, from_regex):
        with pytest.raises(crasp.RegexError, match=both):
            decide("(ab+ba)*")
    assert re.search(both, command("regex", "(ab+ba)*", status=2))
    assert "Y(i)" in command("regex", "(ab+ba)*", "--syntax", "textbook")
    assert command("regex", "(ab+ba)*", "--syntax=python", status=1).startswith("not definable")
    assert from_regex("(ab+ba)*", syntax="textbook") == from_regex("(ab|ba)*")
    with pytest.raises(crasp.RegexError, match=r"(?s)as a repeat.*as a set"):
        definable("(1{0,1})*")


def test_claims_about_both_readings():
    program = crasp.load("astar_bstar")
    with pytest.raises(crasp.RegexError, match=r"(?s)python: +refuted.*textbook: proved"):
        crasp.included("b+a", program)
    assert crasp.included("b+a", program, syntax="textbook")
    assert crasp.included("b+a", program, syntax="python").word == "ba"
    assert crasp.equivalent(program, "a*+a*b⁺")
    assert pickle.loads(pickle.dumps(crasp.included(crasp.load("tomita2"), "1{0,1}*+ε")))
    assert "one or more" in repr(crasp.included("a+b", program))
    arguments = ["prove", "astar_bstar", "--superset", "--regex", "b+a"]
    assert "two ways" in command(*arguments, status=2)
    assert command(*arguments, "--syntax", "textbook").startswith("proved")


def test_the_output_says_how_plus_was_read():
    said = "+ is read as one or more"
    assert from_regex("a+b").accepts("aab")
    assert said in command("regex", "a+b")
    assert said in json.loads(command("regex", "a+b", "--json"))["reading"]
    assert command("regex", "(aa)*b+c", status=1).count(said) == 1
    assert from_regex("1{0,1}", alphabet="1").accepts("")
    assert "+ is read as union" in command("regex", "(aa)*+b", status=1)
    assert "is read" not in command("regex", "a+b", "--syntax", "python")
    assert "is read" not in command("regex", "a{0,1}(ab)+")


@pytest.mark.parametrize(
    ("pattern", "syntax", "message"),
    [
        ("a+", "textbook", r"character 2 .* \+ needs a pattern on each side"),
        ("(+a)", "textbook", "on each side"),
        ("a·", None, "on each side"),
        ("{a,}", "textbook", "followed by no word"),
        ("{a,b*", None, "never closed"),
        ("{a,b)", "textbook", "closes nothing"),
        ("a.b", "textbook", "write Σ for any symbol"),
        ("a^n", None, r"character 2 "),
        ("a^12", "textbook", "one digit"),
        ("aⁿbⁿ", None, "ⁿ is not supported"),
        ("a* ∩ b*", None, "∩ is not supported"),
        ("（ab）*", None, "not supported"),
        ("a\u200b*", None, r"\\u200b is not supported"),
        ("(bb\u0304)*", None, "accent is not part of its letter"),
        (r"\Sigma*", None, "not supported"),
        ("a*{2}", None, "repeat"),
        ("(a+b+|λ)", None, "empty word"),
        ("{a,b}c+", None, r"\+ needs a pattern"),
        ("a∪b", "python", "or use the textbook syntax"),
        ("a", "perl", "not a syntax"),
        (re.compile("a"), "textbook", "compiled pattern"),
    ],
)
def test_refusals(pattern, syntax, message):
    with pytest.raises(crasp.RegexError, match=message):
        definable(pattern, syntax=syntax)


def decided(text, *options, status=0):
    return command("regex", "--patterns", "-", *options, stdin=text, status=status)


def test_a_file_with_one_reading_gets_it():
    assert decided("(ab+ba)*\n{a,b}*\n").startswith("definable")
    assert decided("(ab+ba)*\n(ab)+\n").startswith("not definable")
    assert decided("(ab+ba)*\n", "--syntax", "textbook").startswith("definable")
    assert "input:2: (ab+ba)* can be read in two ways" in decided("a*\n(ab+ba)*\n", status=2)
    assert decided("(ab)+\n{a,b}*\n") == "definable\t(ab)+\ndefinable\t{a,b}*\n"
    notes = outputs("regex", "--patterns", "-", stdin="(ab)+\na+b\nb+a\n")[2]
    assert notes == "note: standard input:2 and 1 more: + is read as one or more, as in Python\n"


@pytest.mark.parametrize(
    "text",
    [
        'regex,label\n"a{1,2}",True\n(aa)*,False\n',
        "\ufefflabel;Pattern\r\nTrue;a{1,2}\r\n;\r\nFalse;(aa)*\r\n",
        "name\tregex\none\ta{1,2}\n\ntwo\t(aa)*",
        'My languages\n\n"id","regex" \n1, "a{1,2}" \n// even\n2, (aa)*\n',
        "sep=;\nregex;n\na{1,2};1\nregex;n\n(aa)*;2\n",
        'regex\n"a{1,2}"\n(aa)*\n',
    ],
)
@pytest.mark.parametrize("name", ["-", "p.csv", "p.tsv", "p.txt"])
def test_a_table_is_known_by_its_header(text, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(text.encode())
    found = command("regex", "--patterns", name, stdin=text)
    assert found == "definable\ta{1,2}\nnot definable\t(aa)*\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(ab)*,True\n(aa)*,False\n", "input:1: every line has a comma"),
        ("name;expression\none;(ab)*\n", "a semicolon"),
        ("(01)*\t1\n", "a tab"),
        ('"(ab)*"\n', "a quotation mark"),
        ("regex;label\n(ab)*\n", "input:2: this row needs a pattern and 2 cells"),
        ("a*\n# even lengths\n(aa)*\n", "input:2: comments start with //"),
    ],
)
def test_what_is_not_a_list_of_patterns_is_refused(text, message):
    assert message in decided(text, status=2)


def test_commas_and_comments_among_patterns():
    assert decided("a{1,2}  // short\n(a,)*\n") == "definable\ta{1,2}\ndefinable\t(a,)*\n"
    assert decided("a,b\n", "--alphabet", "ab,") == "definable\ta,b\n"
