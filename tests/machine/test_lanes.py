"""A batch in NumPy's lanes means what the reference says, and needs no Numba."""

import subprocess
import sys
from random import Random

import pytest

import crasp
from crasp.base.alphabet import SPACES, Alphabet
from crasp.machine import interpreter, lanes, native

from support.effort import EXAMPLES
from support.extended import extended, some_words
from support.generated import expected_verdicts, random_definitions, written


@pytest.fixture(autouse=True)
def always_lanes(monkeypatch):
    settings = {"SMALL": 0, "_FEWEST_LANES": 2, "_WORTH_COMPILING": 10**15, "_LANE_CODES": 1}
    for name, value in settings.items():
        monkeypatch.setattr(interpreter, name, value)
    monkeypatch.setattr(lanes, "_STEPS", 5)
    monkeypatch.setattr(native, "_PIECE", 16 * 40)


def test_generated_programs():
    for seed in range(EXAMPLES):
        random = Random(seed)
        definitions = random_definitions(
            random, random.randint(0, 3), scale=random.choice([1, 1, 40, 10**4, 10**9, 10**18])
        )
        made = written(definitions, seed % 2 == 0, random)
        program, symbols = crasp.parse(made.text), "abc" if made.declared else "abcx"
        lengths = [0, 0, 1, 1, 2, 3, 7, 7, 12, 12, 12, 20]
        words = ["".join(random.choices(symbols, k=k)) for k in random.sample(lengths, 12)]
        expected = [expected_verdicts(made, word) for word in words]
        for form in (words, list(map(list, words)), list(map(" ".join, words))):
            assert program.answers(form * 6) == [x[-1] for x in expected] * 6, seed
            assert [x.tolist() for x in program.run_all(form)] == [x[1:] for x in expected], seed


@pytest.mark.parametrize("target", [None, "olmo2"])
def test_labels_families_and_matches(target):
    for seed in range(EXAMPLES // 8 if target else EXAMPLES):
        made = extended(seed)
        judge, words = crasp.parse(made.text), [*some_words(seed, 9, 8), ""]
        judge = crasp.compile(judge, check=False) if target else judge
        expected = list(map(made.answers, words))
        each = judge.labels_all(words) if made.lines else judge.run_all(words)
        assert list(map(list, each)) == [x[1:] for x in expected], seed
        assert judge.answers(words) == [x[-1] for x in expected], seed


@pytest.mark.parametrize("length", [63, 64, 127, 128, 16_383, 16_384, 32_768])
def test_lengths_at_which_the_counters_widen(length, monkeypatch):
    monkeypatch.setattr(lanes, "_STEPS", 64)
    words = ["a" * length, "b" * length] * 2
    for text in ("Y := #Q_a > 0", "Y := #Q_a > #Q_b"):
        assert crasp.parse(text).answers(words) == [True, False] * 2


@pytest.mark.parametrize(
    "symbols",
    [
        "abÿ",
        "⟨語😀",
        [chr(0x4E00 + k) for k in range(300)],
        ["a", "ab", "語る", "8letters"],
        ["a", "9_letters"],
        [f"w{k}" for k in range(3000)],
    ],
    ids=lambda symbols: symbols[-1],
)
def test_words_are_read_as_in_python(symbols):
    random, alphabet = Random(0), Alphabet(tuple(symbols), declared=False)
    encoder, gaps = native.WordEncoder(alphabet), [" "] * 40 + [*SPACES, "  "]
    for strangers in ([], ["x", "8lettersx", "z\x01z", "\ud800"], ["z\0"]):
        pieces = [*symbols, *strangers * len(symbols)]
        words = [
            "".join(x + random.choice(gaps) for x in random.choices(pieces, k=k))
            for k in [0, 2, 0, 3, *range(2, 60)]
        ]
        codes, starts, ends = encoder.codes(words)
        found = [codes[start:end].tolist() for start, end in zip(starts, ends, strict=True)]
        assert found == [list(alphabet.encode(word)) for word in words]


@pytest.mark.parametrize("symbols", ["a b", "α β", "the cat"])
def test_errors_name_the_word(symbols):
    program = crasp.parse(f"alphabet {symbols}\nY := #true > 1")
    for run in (program.answers, program.run_all):
        with pytest.raises(crasp.WordError, match=r'words\[50\]: symbol "x" at position 3'):
            run([symbols] * 50 + [f"{symbols} x"])
        with pytest.raises(crasp.WordError, match=r"words\[9\]: a word is a string"):
            run([symbols] * 9 + [3])


@pytest.mark.parametrize("reach", [interpreter._LANE_REACH - 1, interpreter._LANE_REACH])
def test_a_window_that_is_longer_than_some_words(reach):
    program = crasp.parse(f"Y := #[i - {reach} <= j <= i] Q_a = 1")
    words = ["a" + "b" * length for length in (0, reach - 1, reach, reach + 1, 3 * reach)] * 3
    assert program.answers(words) == [True, True, True, False, False] * 3
    assert [row.sum() for row in program.run_all(words)] == [1, reach, *[reach + 1] * 3] * 3


def test_no_words_and_empty_words():
    for judge in (program := crasp.load("dyck1"), crasp.compile(program)):
        assert judge.answers([]) == judge.run_all([]) == []
        assert judge.answers([""] * 9) == [True] * 9
        assert list(map(len, judge.run_all([""] * 9))) == [0] * 9
    assert crasp.load("parity_cot").labels_all([]) == []


def test_symbols_that_are_run_together_are_still_noticed():
    program = crasp.parse("Y := #Q_cat > #Q_dog")
    for word in ("catdog", "cat,dog cat"):
        with pytest.raises(crasp.WordError, match=r"words\[20\]: .* one unknown symbol"):
            program.answers(["cat bird"] * 20 + [word])


def test_a_large_file_of_words_loads_no_numba(tmp_path):
    (tmp_path / "words").write_text("(()())()()\n" * 1_000_000)
    code = "import sys, crasp.cli; crasp.cli._status(); print('numba' in sys.modules)"
    command = [sys.executable, "-c", code, "run", "dyck1", "--words", tmp_path / "words"]
    assert subprocess.check_output(command) == b"accept\t(()())()()\n" * 1_000_000 + b"False\n"
