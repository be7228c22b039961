"""Data for regexes, DFAs, RASP and prompts; next symbols and states; splits; and the files."""

import json
import re
from itertools import product
from random import Random

import pytest
from automata.fa.dfa import DFA

import crasp
from crasp.datasets import futures
from crasp.library.suites import huang
from crasp.rasp import indices, library, tokens

from support.effort import sized
from support.generated import random_definitions, written
from support.languages import balanced

PARITY = {
    "transitions": {"even": {"0": "even", "1": "odd"}, "odd": {"0": "odd", "1": "even"}},
    "initial_state": "even",
    "final_states": ["odd"],
}


def words_over(symbols, longest):
    return ["".join(x) for size in range(longest + 1) for x in product(symbols, repeat=size)]


def check_next_symbols(records, symbols, accepts, longest):
    """The accepted words up to `longest` are taken to show every way of going on."""
    accepted = list(filter(accepts, words_over(symbols, longest)))
    viable = {word[:end] for word in accepted for end in range(len(word) + 1)}
    for record in records:
        prefixes = [record["word"][:end] for end in range(record["length"] + 1)]
        assert record["may_end"] == [bool(accepts(x)) for x in prefixes]
        assert record["next_symbols"] == [[s for s in symbols if x + s in viable] for x in prefixes]


@pytest.mark.parametrize("pattern", ["(ab)*", "a*b*a*", "(a|b)*abb", "(aab|b)*a?", "ab(a|b)"])
def test_a_regex_gives_labels_next_symbols_and_states(pattern):
    records = crasp.sample(pattern, 200, (0, 6), next_symbols=True, states=True, prefixes=True)
    assert sum(x["label"] for x in records) == 100
    assert all(x["label"] == bool(re.fullmatch(pattern, x["word"])) for x in records)
    assert all(x["prefix_labels"] == x["may_end"][1:] for x in records)
    check_next_symbols(records, "ab", re.compile(pattern).fullmatch, 11)
    # Prefixes share a state just if they have the same endings.
    endings, pairs = words_over("ab", 4), set()
    for x in records:
        for end, state in enumerate(x["states"]):
            pairs.add(
                (state, tuple(bool(re.fullmatch(pattern, x["word"][:end] + y)) for y in endings))
            )
    assert len(pairs) == len(dict(pairs)) == len({future for _, future in pairs})


def test_rare_words_of_a_regex_are_found_at_great_lengths():
    records = crasp.sample("(ab|ba)*", 50, (900, 1000))
    assert len({x["word"] for x in records if x["label"]}) == 25
    assert all(x["label"] == bool(re.fullmatch("(ab|ba)*", x["word"])) for x in records)


def test_a_dfa_may_be_an_object_a_dict_or_a_file(tmp_path):
    file = tmp_path / "parity.json"
    file.write_bytes(b"\xef\xbb\xbf" + json.dumps(PARITY, indent=1).replace("\n", "\r\n").encode())
    fields = {**PARITY, "final_states": {"odd"}, "states": {"even", "odd"}}
    given = [PARITY, file, str(file), DFA(**fields, input_symbols={"0", "1"})]
    first, *others = (crasp.sample(x, 60, (0, 9)) for x in given)
    assert all(x["label"] == x["word"].count("1") % 2 for x in first)
    assert others == [first] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "d.json:1: this is not JSON"),
        ("[]", "a DFA is an object with the fields"),
        (
            json.dumps({**PARITY, "final_states": ["od"]}),
            "the state 'od' is used, but never listed",
        ),
        (json.dumps({**PARITY, "final_states": "odd"}), "final_states is a list"),
        (json.dumps({**PARITY, "input_symbols": [0]}), "the symbol '1' is not in input_symbols"),
        (json.dumps(PARITY).replace('"1": "odd"', '"1": ["odd"]'), "is a string or an integer"),
        (json.dumps(PARITY).replace('"1": "odd"', '"0": "odd"'), "'0' is given twice"),
    ],
)
def test_a_bad_dfa_is_refused(cli, tmp_path, text, message):
    (tmp_path / "d.json").write_text(text)
    assert message in cli("sample", "d.json", status=2)


def test_a_pattern_with_two_meanings_is_refused():
    with pytest.raises(crasp.RegexError, match='python:   "a" is rejected'):
        crasp.sample("a+b")
    assert {x["word"] for x in crasp.sample("a+b", 20, 1, syntax="textbook", positive=1)} == {
        "a",
        "b",
    }


@pytest.mark.parametrize(
    ("name", "longest"),
    [("dyck1", 11), ("dyck1_generator", 11), ("anbn", 11), ("majority", 12), ("tomita4", 7)],
)
def test_next_symbols_of_bundled_programs(name, longest):
    program = crasp.load(name)
    records = crasp.sample(program, 100, (0, 4), next_symbols=True)
    check_next_symbols(records, program.alphabet, program.accepts, longest)


def test_next_symbols_far_from_the_start():
    for record in crasp.sample("anbncn", sized(3, 10), (200, 300), positive=1, next_symbols=True):
        n = record["length"] // 3
        expected = [["a"], *[["a", "b"]] * n, *[["b"]] * (n - 1), *[["c"]] * n, []]
        assert record["next_symbols"] == expected


def test_next_symbols_and_automata_of_generated_programs(monkeypatch):
    """Whatever a short word shows to be possible is allowed, and an automaton settles the rest."""
    monkeypatch.setattr(futures, "_MOVES", 2000)
    monkeypatch.setattr(futures, "_EFFORT", 0.01)
    words, compared = words_over("abc", 5), 0
    for seed in range(60):
        random = Random(seed)
        program = crasp.parse(written(random_definitions(random, 2), True, random).text)
        options = {"alphabet": "abc", "positive": 1, "next_symbols": True}
        try:
            records = crasp.sample(program, 20, (0, 3), **options)
        except crasp.CraspError as error:
            assert re.search("could not be decided|no word is accepted", str(error))  # noqa: PT017
            continue
        verdicts = dict(zip(words, program.answers(words), strict=True))
        viable = {x[:end] for x in words if verdicts[x] for end in range(len(x) + 1)}
        automaton = futures.automaton_of(crasp.Sampler(program, 0, (0, 3), **options)._words)
        for x in records:
            assert {s for s in "abc" if x["word"] + s in viable} <= set(x["next_symbols"][-1])
            if automaton:
                row = futures.next_table(automaton)[automaton.after(map("abc".index, x["word"]))]
                assert [s in x["next_symbols"][-1] for s in "abc"] == row[:3].tolist()
        if automaton:
            compared += 1
            assert all(
                automaton.accepting[automaton.after(map("abc".index, x))] == verdicts[x]
                for x in words
            )
    assert compared >= 10


def test_what_cannot_be_decided_is_refused(monkeypatch):
    monkeypatch.setattr(futures, "_MOVES", 2000)
    never = crasp.parse(
        "alphabet a b c; Y := #Q_c = 0 or #Q_a = #Q_b and #Q_a + #Q_b = 2 * #Q_c + 1"
    )
    with pytest.raises(crasp.CraspError, match="could not be decided which symbols may follow ''"):
        crasp.sample(never, 5, 3, next_symbols=True)
    with pytest.raises(crasp.CraspError, match="no finite automaton"):
        crasp.sample("dyck1", states=True)


def test_rasp_words_have_their_values():
    records = crasp.sample(library.sort(), 50, (1, 8), alphabet=[3, 20, 100])
    assert all(x["output"] == sorted(map(int, x["word"].split())) for x in records)
    partial = crasp.sample(1 // (tokens - indices), 50, (1, 3), alphabet=[1, 2, 5])
    assert len(partial) == 50
    assert all(x["word"][1:2] != "1" and x["word"][2:] != "2" for x in partial)
    assert "no value are left out" in partial.notes[0]


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("unique_copy", lambda x: x[:-1]),
        ("sort_numbers", lambda x: sorted(x[:-1], key=int)),
        ("majority_letter", lambda x: [max(sorted(x[:-1]), key=x.count)]),
    ],
)
def test_prompts_have_the_answers_of_their_tasks(name, answer):
    for record in crasp.sample(name, 20, (1, 40), answers=True):
        prompt = record["prompt"].split()
        assert prompt.index("SEP") == record["length"] == len(prompt) - 1
        assert record["answer"].split() == answer(prompt)


def test_prompts_may_be_those_of_a_language():
    for record in crasp.sample("multiplication_cot", 20, (2, 9), prompts="a+b+"):
        a, b = re.fullmatch("(a+)(b+)", record["prompt"]).groups()
        assert record["answer"].endswith("=" + "1" * len(a) * len(b))
    for record in crasp.sample("dyck1_generator", 20, (1, 5), prompts=r"\(*"):
        assert balanced(record["prompt"] + record["answer"])


@pytest.mark.parametrize(
    ("program", "options"),
    [
        ("dyck1", {}),
        ("(ab|b)*", {}),
        ("sort", {"alphabet": "ab"}),
        ("parity_cot", {"answers": True}),
        (crasp.parse("alphabet a b; OUTPUT(x) := #Q_a > #Q_b; OUTPUT(y) := Q_a"), {}),
    ],
)
def test_splits_are_disjoint(program, options):
    def words(records):
        return {x.get("word", x.get("prompt")) for x in records}

    train = crasp.sample(program, 60, (0, 10), **options)
    assert words(train) & words(crasp.sample(program, 300, (0, 10), seed=1, **options))
    test = crasp.sample(program, 300, (0, 10), seed=1, exclude=train, **options)
    assert len(test) == 300
    assert len(words(test)) > 20
    assert not words(train) & words(test)


@pytest.mark.parametrize(
    ("name", "layout"), [("t.jsonl", "jsonl"), ("t.json", "json"), ("t", "flare")]
)
def test_every_file_that_is_written_can_be_excluded(cli, tmp_path, name, layout):
    sample = "sample", "--regex", "(aa)*", "--next-symbols"
    cli(*sample, "--length", "0-9", "-o", name, "--format", layout)
    file = tmp_path / name / "main.tok" if layout == "flare" else tmp_path / name
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b" \r\n"))
    lines = cli(*sample, "--length", "0-12", "--exclude", name).splitlines()
    assert {json.loads(line)["length"] for line in lines} == {10, 11, 12}
    assert "that is not excluded" in cli(*sample, "--length", "0-10", "--exclude", name, status=2)
    assert "exists" in cli(*sample, "-o", name, "--format", layout, status=2)


def test_a_file_that_holds_no_words_is_not_taken_to_exclude_nothing(cli, tmp_path):
    (tmp_path / "t.csv").write_text("word,label\nab,1\n")
    (tmp_path / "t.jsonl").write_text('{"word": "ab"}\n\n{"text": "ab"}\n')
    (tmp_path / "empty.jsonl").write_text("\n")
    assert "has no words to exclude" in cli("sample", "anbn", "--exclude", "empty.jsonl", status=2)
    assert "t.csv:1: symbol" in cli("sample", "anbn", "--exclude", "t.csv", status=2)
    assert "t.jsonl:3: expected a record" in cli("sample", "anbn", "--exclude", "t.jsonl", status=2)


def test_flare_has_next_symbols_for_the_accepted_words(cli, tmp_path):
    cli("sample", "dyck1", "-n", 30, "--length", "0-8", "--format", "flare", "-o", "a/b")
    words, labels, nexts = (
        (tmp_path / "a/b" / name).read_text().splitlines()
        for name in ("main.tok", "labels.txt", "next-symbols.jsonl")
    )
    assert labels == [str(int(balanced(word.split()))) for word in words]
    accepted = [word.split() for word in words if balanced(word.split())]
    for word, line in zip(accepted, nexts, strict=True):
        closed = [balanced(word[:end]) for end in range(len(word) + 1)]
        assert json.loads(line) == [{"s": "(" if x else "( )", "e": x} for x in closed]


def test_a_failure_leaves_nothing_half_written(cli, tmp_path):
    assert "for languages" in cli("sample", "parity_cot", "--format", "flare", "-o", "f", status=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize(
    "arguments",
    [
        "tomita2 --next-symbols --states --prefixes",
        "histogram --alphabet ab",
        "parity_cot --answers",
    ],
)
def test_datasets_loads_the_lines(cli, tmp_path, arguments):
    import datasets

    cli("sample", *arguments.split(), "-n", 20, "--length", "0-6", "-o", "d.jsonl")
    loaded = datasets.Dataset.from_json("d.jsonl", cache_dir=str(tmp_path / "cache"))
    assert list(loaded) == list(map(json.loads, (tmp_path / "d.jsonl").read_text().splitlines()))


def test_the_suite_has_the_languages_of_its_paper():
    checks = {
        "tomita-1": lambda x: "0" not in x,
        "tomita-4": lambda x: "000" not in x,
        "tomita-5": lambda x: x.count("0") % 2 == x.count("1") % 2 == 0,
        "tomita-6": lambda x: (x.count("0") - x.count("1")) % 3 == 0,
        **{f"dyck-{k}": lambda x, k=k: balanced(x, "ab", k) for k in (2, 3, 4, 12)},
        "tomita-3": lambda x: not re.search("(?<!1)1(11)*0(00)*(?!0)", x),
    }
    assert len(huang()) == 17
    for name, accepts in checks.items():
        assert all(
            x["label"] == accepts(x["word"]) for x in crasp.sample(huang()[name], 400, (0, 30))
        )
