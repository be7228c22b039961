"""Examples in files, and `crasp learn`."""

import json
from itertools import product
from random import Random

import pytest

import crasp

from support.command import command, outputs

WORDS = ["".join(x) for size in range(6) for x in product("ab", repeat=size)]
MAJORITY = crasp.load("majority")


def table(row, header="", yes="1", no="0", end="\n"):
    rows = (row.format(word=x, label=yes if MAJORITY.accepts(x) else no) for x in WORDS)
    return "".join(line + end for line in [*header.splitlines(), *rows])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learned(text, **options):
    with open("data.csv", "w", encoding="utf-8", newline="") as file:
        file.write(text)
    return crasp.learn_from_file("data.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        table("{word},{label}"),
        table("{word};{label}", "\ufeffWord;Label", "TRUE", "FALSE", "\r\n"),
        table("{label}\t{word}", "", "accept", "reject"),
        table("{label},{word}", "", "+", "-"),
        table("{word},{label}", "", "1E+00", "0").replace("aabab,", "aa bab,"),
        table(' "{word}", {label} ', "input, output", "Yes", "no", "\n\n"),
        table("7,{label},x;y,{word},,", "Experiment 3,,,,,\n,,,,,\n,labels,note,words,,"),
        table("{word}|{label}", "sep=|", "1.0", "0.0", "\r"),
        table("{word} {label}", "word label").replace("\n 0", "\nε 0"),
        table('{{"text": "{word}", "output": {label}}}', "", "true", "false"),
        "[" + table('{{"word": "{word}", "label": {label}}}', end=",\n")[:-2] + "]",
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_files_as_people_save_them(text):
    program = learned(text)
    assert str(program).startswith("// Learned from 63 words.")
    assert program == crasp.learn(WORDS, MAJORITY.answers(WORDS))


def test_a_table_with_a_label_for_each_position():
    for between in ("", " "):
        rows = (f"{x},{between.join(str(int(y)) for y in MAJORITY.run(x))}\n" for x in WORDS[1:])
        assert crasp.equivalent(learned("".join(rows)), MAJORITY)
    rows = (f"{x},{x[-1].upper() if x[:1] == 'a' else '<none>'}\n" for x in WORDS[1:])
    assert learned("".join(rows)).answers(["ab", "aba", "ba"]) == ["B", "A", None]


def test_tables_of_sequences():
    rows = "".join(f"{x},{x[::-1]}\n" for x in WORDS[1:])
    assert (
        learned("input,output\n" + rows)("aabab") == learned(rows, rasp=True)("aabab") == [*"babaa"]
    )
    rows = (f"{x}\t{' '.join(str(x.count(y)) for y in x)}\n" for x in WORDS[1:])
    assert learned("word\toutput\n" + "".join(rows))("a" * 12) == [12] * 12


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("dyck1 --prefixes", ""),
        ("dyck1 --next-symbols --json", ""),
        ("dyck1 --next-symbols", "--generator"),
        ("dyck1 --format flare", ""),
        ("dyck1 --format flare", "--generator"),
    ],
)
def test_what_sample_writes(source, flags):
    command("sample", *source.split(), "-n", 200, "--length", "0-16", "-o", "data")
    program = crasp.parse(command("learn", "data", *flags.split()))
    assert program.is_generator == bool(flags)
    assert crasp.equivalent(program, crasp.load("dyck1"))


def test_rasp_and_prompts_from_sample():
    data = command("sample", "reverse", "--alphabet", "the cat sat", "-n", 60, "--length", "0-8")
    command("learn", "-", "-o", "p.rasp", stdin=data)
    assert command("run", "p.rasp", "--split", "the the cat") == "cat the the\tthe the cat\n"
    with open("p.crasp", "w") as file:
        file.write("alphabet a b SEP; OUTPUT(b) := #Q_b < #Q_a; OUTPUT(EOS) := true")
    data = command("sample", "p.crasp", "--answers", "--length", "0-9", "-n", 50)
    assert crasp.parse(command("learn", "-", stdin=data)).complete(["a"] * 30) == ["b"] * 30


def test_suspects_are_named_by_their_lines():
    text = table("{word},{label}", "word,label") + "aaaaa,0\n"
    printed = command("learn", "-", "--noise", 0.02, stdin=text)
    assert printed.endswith('//   standard input:65: "aaaaa" has reject, not accept\n')
    assert crasp.equivalent(crasp.parse(printed), MAJORITY)
    (suspect,) = json.loads(command("learn", "-", "--noise", 0.02, "--json", stdin=text))[
        "suspects"
    ]
    assert (suspect["example"], suspect["label"], suspect["position"]) == (63, False, 5)


def test_a_failure_writes_no_program(tmp_path):
    text = "".join(f"{k:b},{Random(k).getrandbits(1)}\n" for k in range(2, 600))
    status, printed, errors = outputs("learn", "-", "--timeout", 0.2, "-o", "p.crasp", stdin=text)
    assert (status, printed, list(tmp_path.iterdir())) == (1, "", [])
    assert errors.startswith("// A failed attempt")
    facts = json.loads(command("learn", "-", "--timeout", 0.2, "--json", stdin=text, status=1))
    assert (facts["learned"], facts["program"]) == (False, None)
    assert crasp.parse(facts["best"]).alphabet == ("0", "1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "data.csv has no examples"),
        ("word,label\n", "data.csv has no examples"),
        ("[]", "data.csv has no examples"),
        ("ab\nba\n", "data.csv:1: this row has 1 cell; a table has"),
        ("ab,1\nb,a,0\n", "data.csv:2: this row has 3 cells"),
        ("word,label\nab,1\nba,\n", "data.csv:3: this row has no label"),
        ("ab,1\nba,0\n\nab,0\n", "accept at data.csv:1 and reject at data.csv:4"),
        ("ab,1\nba,0\nb,ture\na,1\naa,0\n", 'data.csv:3: "ture" is not 1 or 0'),
        (table("{word},{label}") + "Total,26", 'data.csv:64: "26" is not 0 or 1'),
        ('// mine\n{"word": "a", "label": 1}', "data.csv:1: this is not JSON"),
        (table("{word},{label}", "Wort,Wert"), "data.csv:1: if Wort, Wert is a header"),
        ('ab,1\n"ba,0\n', "data.csv:3: this is not a table"),
        ("a\0b\0,\x001\0", "not UTF-8"),
        ('{"word": "a", "label": 1}\n{"word": "b"}', "data.csv:2: this record has no label"),
        ('{"word": "a", "label": 1}\n{"word": ', "data.csv:2: this is not JSON"),
        ('{"word": "a", "label": 1}\n3', "data.csv:2: this is not a record"),
        ('{"word": "ab", "label": 1, "prefix_labels": [1, 0]}', "not that of its last prefix"),
        ('{"word": "ab", "output": [1]}', "data.csv:1: there are 2 tokens and 1 output"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(crasp.CraspError, match=message):
        learned(text)


def test_bad_folders(tmp_path):
    assert "has no main.tok" in command("learn", ".", status=2)
    (tmp_path / "main.tok").write_text("a\n\nb\n")
    (tmp_path / "labels.txt").write_text("1\n0\n")
    assert "has 3 words and 2 labels" in command("learn", ".", status=2)
    assert "give either a FILE" in command("learn", status=2)
