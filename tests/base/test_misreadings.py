"""Text is read as it was meant or is refused, and what crasp prints reads back."""

import json
import unicodedata

import pytest

import crasp
from crasp.base.alphabet import Alphabet
from crasp.machine import interpreter

from support.command import command, outputs


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="p.crasp"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return saved


@pytest.fixture
def numba(monkeypatch):
    monkeypatch.setattr(interpreter, "SMALL", -1)
    monkeypatch.setattr(interpreter, "_WORTH_COMPILING", -(10**12))


ACCENTED = [
    ('Y := #Q_"é" = 2 and #1 = 3', "éxé"),
    ("Y := #Q_e = 1 and #1 = 3", "éeệ"),
    ("alphabet ệ e 한\nY := #Q_ệ = 1 and #Q_e = 1 and Q_한", "ệe한"),
    ("Y := #Q_café = 2 and #1 = 3", "café x café"),
]


@pytest.mark.parametrize(("source", "word"), ACCENTED)
def test_accents_may_be_composed_or_not(source, word):
    program = crasp.parse(source)
    assert crasp.parse(decomposed(source)) == program
    text, symbols = decomposed(word), list(program.encoding.split(word))
    for judge in (program, crasp.compile(program)):
        assert judge.accepts_all([word, text, list(map(decomposed, symbols))]).all()
        assert judge.trace(text).symbols == tuple(symbols)
        for cut in range(len(text) + 1):
            stream = judge.stream().feed(text[:cut]).feed(text[cut:])
            assert (stream.accepted, stream.length) == (True, 3)


def test_a_stream_may_be_asked_between_a_letter_and_its_accent():
    program, text = crasp.parse("Y := #Q_e > #Q_é"), decomposed("eé eeééé")
    stream = program.stream()
    for end, character in enumerate(text, start=1):
        assert stream.feed(character).accepted == program.accepts(text[:end])
        assert stream.length == len(program.run(text[:end]))
    assert program.stream().feed("e").feed(["e", "é"]).length == 3
    with pytest.raises(crasp.WordError, match='"x"'):
        crasp.parse("alphabet é\nY := Q_é").stream().feed("éx")


def test_numba_reads_accents_and_missing_spaces_as_python_does(numba):
    letters, words = crasp.parse(ACCENTED[0][0]), crasp.parse(ACCENTED[3][0])
    found = letters.accepts_all([decomposed("éxé"), "éée", "\u0301éé", "éx"])
    assert found.tolist() == [True, True, True, False]
    found = words.accepts_all(["", decomposed("café x café"), "x", "x, café café"])
    assert found.tolist() == [False, True, False, True]
    for word in ("café,café", "cafécafé", "x [café,", "x \x1b[1mcafé"):
        with pytest.raises(crasp.WordError, match=r"words\[1\].*white space"):
            words.accepts_all(["café", word])
    assert letters._verdict._native
    assert words._verdict._native


def test_an_accent_that_is_a_symbol_stays_apart():
    program = crasp.parse('alphabet "e" "\u0301"\nY := #1 = 2')
    assert (program.encoding.normal_form, program.accepts("e\u0301")) == (None, True)
    assert Alphabet(("e\u0301",), declared=True).normal_form is None
    assert crasp.load("dyck1").encoding.normal_form == "NFC"


def test_the_builder_composes_symbols():
    builder = crasp.Builder(decomposed("éa"))
    builder.define("Y", decomposed("é"))
    assert builder.build().accepts("aé")


@pytest.mark.parametrize(
    "word",
    [
        "cat,cat,dog",
        "cat, cat, dog",
        "cat;cat",
        "cat|dog",
        "['cat', 'dog']",
        '"cat"',
        "catcatdog",
        "cat\0",
        "\x1b[1;31mcat\x1b[0m",
    ],
)
def test_known_symbols_do_not_hide_in_an_unknown_one(word):
    program = crasp.parse("Y := #Q_cat > #Q_dog")
    for judge in (program, crasp.compile(program)):
        with pytest.raises(crasp.WordError, match=r'position 1 .* no "cat" in it; put white space'):
            judge.accepts(word)
        with pytest.raises(crasp.WordError, match="put white space"):
            assert judge.stream().feed(word[:2]).feed(word[2:]).accepted


def test_other_unknown_symbols_satisfy_no_test():
    program = crasp.parse("Y := #Q_cat = 0 and #Q_dog = 0")
    assert program.accepts_all(["cats", "well, cat's", "a catdog", ["cat,dog"]]).all()
    assert program.stream().feed("catdog ").feed("catdog").accepted


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (r"Y := #Q_{\ell} > 0", r"1:7: the LaTeX would be part of the symbol \\ell"),
        (r"Y := Q_{\$}", "LaTeX"),
        (r'Y := Q_"\n"', "the backslash"),
        ("Y := Q_{a,b}", "the comma"),
        ("Y := Q_{'a'}", "the quotation marks"),
        ("Next_{\\ell} := true\nNext_EOS := true", "LaTeX"),
        ("NEXT_a := true\nNEXT_EOS := #Q_a > 1", "(?s)1:1: NEXT_a has no effect.*spells it Next_a"),
        ("alphabet a b\nnext_a := true\nnext_b := Q_a", "spells it Next_a"),
        ("Next_a := true\nNext_eos := true", "add Next_EOS"),
        ("Next_a := true\nNEXT_b := true\nNext_EOS := true", "spells it Next_b"),
        ("alphabet a\nNext_a := true\nNext_b := true\nNext_EOS := true", "to the alphabet"),
    ],
)
def test_near_misses_in_a_program_are_refused(source, message):
    with pytest.raises(crasp.ProgramError, match=message):
        crasp.parse(source)


def test_what_only_resembles_them():
    assert crasp.parse(r'Y := Q_"\\ell" or Q_{\} or Q_{,} or Q_{->}').accepts(r"\ell")
    assert crasp.parse('alphabet "\\\\ell"\nY := Q_{\\ell}').accepts(r"\ell")
    assert crasp.parse("next_a := Q_a\nnext_is_late := next_a and #1 > 1").accepts("aa")


@pytest.mark.parametrize(
    ("source", "alphabet"),
    [
        ("Y := #Q_a > #Q_b", "a b the cat"),
        ("Y := #Q_a > 1 and #1 < 5", "a/"),
        ("Y := #Q_e > 1", '"e" "\u0301"'),
        ('Y := #"/" > #Q_a', "a/x"),
        ("Y := #Q_cat > #Q_dog", '"cat" "dog" "cat," "//" "catdog"'),
        ('Y := #"//" > #Q_a', "// a other"),
    ],
)
def test_sampled_words_read_back(saved, source, alphabet):
    file, program = saved(source), crasp.parse(source)
    options = ["--alphabet", alphabet, "-n", 200, "--length", "1-6", "--json"]
    records = json.loads(command("sample", file, *options))
    lines = "".join(record["word"] + "\n" for record in records)
    answers = json.loads(command("run", file, "--json", stdin=lines))
    assert [answer["accepted"] for answer in answers] == [record["label"] for record in records]
    assert all(len(program.run(record["word"])) == record["length"] for record in records)


def test_a_data_set_says_what_its_letters_stand_for():
    dataset = crasp.sample(crasp.parse("Y := #Q_a > #Q_b"), 1, 9, alphabet="a b the cat")
    assert dataset.notes[0].startswith('"x" stands for "the", "y" stands for "cat"')


def test_counterexamples_read_back():
    program = crasp.parse("Y := #Q_a = 0 and #1 = 1")
    verdict = crasp.empty(program, alphabet="a cat")
    assert (verdict.counterexample, verdict.word) == (("cat",), "x")
    assert '"x" stands for "cat"' in repr(verdict)
    verdict = crasp.included(program, crasp.parse("Y := not Q_cat"))
    assert verdict.word == "cat"
    assert "the first program splits text in another way; for it, write y" in repr(verdict)


@pytest.mark.parametrize("slash", ["/", "//"])
def test_generated_words_that_start_with_slashes_are_answered(saved, slash):
    file = saved(f'Next_a := true\nNext_"{slash}" := true\nNext_EOS := true')
    words = command("generate", file, "-n", 60, "--seed", 0)
    assert "\n//" in words
    assert command("run", file, stdin=words) == "".join(
        f"accept\t{w}\n" for w in words.splitlines()
    )


def test_comments_are_still_skipped_where_a_slash_is_a_symbol(saved):
    file = saved('alphabet "a" "/"\nY := Q_a')
    assert command("run", file, stdin="// my words\n//a\n") == "accept\t//a\n"
    assert 'input:1: symbol "x"' in command("run", file, stdin="//ax\n", status=2)
    assert command("run", "reverse", stdin="// my words\n//a\n") == "a / /\t//a\n"


def test_spaces_that_are_rasp_tokens_are_not_lost(saved):
    def values(*arguments, stdin=""):
        return [x["output"] for x in json.loads(command("run", *arguments, "--json", stdin=stdin))]

    assert values("reverse", " a b") == [["b", " ", "a", " "]]
    assert values("reverse", stdin="a b\r\n") == [["b", " ", "a"]]
    status, output, errors = outputs("run", "reverse", stdin="ab\nab \n")
    assert (status, output) == (2, "b a\tab\n")
    assert "input:2: this line starts or ends with white space" in errors
    assert values("reverse", "--spaces", "keep", stdin="a \n") == [[" ", "a"]]
    assert values("reverse", "--spaces", "strip", stdin="a \n") == [["a"]]
    assert values("reverse", "--split", stdin=" a b \n") == [["b", "a"]]
    assert values(saved('x = tokens == " ";', "p.rasp"), stdin=" a\n") == [[True, False]]
    assert command("run", "reverse", "a\tb") == 'b "\\t" a\ta\\tb\n'
    assert "is for RASP" in command("run", "dyck1", "--spaces", "keep", status=2)


def test_the_command_composes_accents_in_rasp(saved):
    file = saved(decomposed('x = indicator(tokens == "é");'), "p.rasp")
    found = command("run", file, "éa", decomposed("éa"))
    assert [line.split("\t")[0] for line in found.splitlines()] == ["1 0", "1 0"]


def test_arguments_are_utf8_whatever_the_locale(saved):
    undecoded = "é".encode().decode("ascii", "surrogateescape")
    file = saved("Y := Q_é")
    assert command("run", file, undecoded) == "accept\té\n"
    assert 'alphabet "é" "b"' in command("regex", undecoded, "--alphabet", undecoded + "b")
    assert "is not UTF-8 text" in command("run", file, "\udce9", status=2)


def test_a_blank_last_line_is_pointed_out():
    _, output, errors = outputs("run", "dyck1", stdin="(\n \n")
    assert output == "reject\t(\naccept\t\n"
    assert errors.startswith("note: standard input:2: this last line is blank")
    assert not outputs("run", "dyck1", stdin="\n(\n")[2]
