"""An alphabet means the same however it is typed, or is refused."""

import json

import pytest

import crasp
from crasp.base.alphabet_text import read_alphabet, split_alphabet

from support.command import command

SPELLINGS = [
    *["ab", " ab ", "a b", "a, b", "a,b", "a ,b", "a; b", "a;b", "a, b,", "a,\tb", "a\nb"],
    *["{a,b}", "{a, b}", "{ a, b }", "{a b}", "Σ = {a, b}", "[a, b]", "(a, b)"],
    *['"a" "b"', '"a","b"', "['a', 'b']", "“a”, “b”"],
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_every_reader_of_an_alphabet(text):
    majority = crasp.load("majority")
    assert crasp.empty(majority, alphabet=text).word == "a"
    assert crasp.definable(".*", alphabet=text).language.symbols == ("a", "b")
    assert set(crasp.sample(majority, 1, 30, alphabet=text)[0]["word"]) == {"a", "b"}
    builder = crasp.Builder(text)
    builder.define("Y", "a")
    assert builder.build().alphabet == ("a", "b")


def test_the_commands(tmp_path):
    given = ["--alphabet", "a, b"]
    assert command("prove", "majority", "--empty", *given, status=1).startswith("refuted")
    assert 'alphabet "a" "b"\n' in command("regex", "a.*", *given)
    assert set(json.loads(command("sample", "majority", "-n1", "--length=30", *given))["word"]) == {
        *"ab"
    }
    command("compile", "reverse", "--max-length", 2, "-o", tmp_path, *given)
    assert crasp.load_model(tmp_path).alphabet == ("a", "b")


@pytest.mark.parametrize(
    ("text", "named", "symbols"),
    [
        ("the cat", "", ["the", "cat"]),
        ("the,cat", "", ["the", "cat"]),
        ("0,1,10", "", ["0", "1", "10"]),
        ("a , b , c", "", "abc"),
        ("(, )", "()", "()"),
        ("(,)", "()", "()"),
        ("{(, )}", "()", "()"),
        ("cat", ["cat", "dog"], ["cat"]),
        ("well-known e-mail", "", ["well-known", "e-mail"]),
        ("[CLS] a [SEP]", "", ["[CLS]", "a", "[SEP]"]),
        ("1,000 2,000", ["1,000", "2,000"], ["1,000", "2,000"]),
        ("e\u0301a", "", "éa"),
        # Punctuation as symbols
        ("ab,", "", "ab,"),
        ("abc,.;!", "", "abc,.;!"),
        ("a b ,", "", "ab,"),
        ("a , b", "", "a,b"),
        ("a,b", "a,", "a,b"),
        ("{}", "", "{}"),
        ("{()}", "", "{()}"),
        ("{ a }", "", "{a}"),
        ("()[]", "", "()[]"),
        ("0123456789+-*/", "", "0123456789+-*/"),
        ("a-c", "-", "a-c"),
        ("a\"'", "", "a\"'"),
        (r'"a-z" "," "\"" "{"', "", ["a-z", ",", '"', "{"]),
    ],
)
def test_symbols(text, named, symbols):
    assert read_alphabet(text, set(named)) == tuple(symbols)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a-z", "write out the symbols that a-z"),
        ("a-z0-9", "write out"),
        ("a, ..., z", "write out"),
        ("0..9", "write out"),
        ("a|b", "write out"),
        ("a, b c", "which commas"),
        ("a, b, ,", "which commas"),
        ("ab ba", '"ab" would be one symbol'),
        ("{a, b", '"{a" would be one symbol'),
        ("a, b.", '"b." would be one symbol'),
        ('"a" " "', "white space"),
        (" ", "at least one symbol"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(crasp.CraspError, match=message):
        crasp.empty(crasp.load("majority"), alphabet=text)


@pytest.mark.parametrize("text", ["ab ", 'a b " "', "a, b, ' '"])
def test_a_rasp_alphabet_can_name_a_space(text):
    assert split_alphabet(text, spaces=True) == ["a", "b", " "]
