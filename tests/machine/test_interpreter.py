"""The Numba form of the loop means what the Python form does, and is chosen at the right times."""

import multiprocessing
import pickle
import random
import subprocess
import sys
import tracemalloc
from typing import get_args

import numpy as np
import pytest

import crasp
from crasp.base import arrays
from crasp.base.alphabet import SPACES, Alphabet
from crasp.machine import interpreter, native
from crasp.machine import operations as m

from support.effort import sized
from support.generated import random_definitions, written
from support.reference import evaluate


@pytest.fixture(scope="class")
def always_numba():
    """Loops with equal code are compiled once."""
    jit, compiled = arrays.jit, {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "jit", lambda x: compiled.setdefault(x.__code__, jit(x)))
        for name in ("SMALL", "_WORTH_COMPILING", "_WORTH_PER_OPERATION"):
            patch.setattr(interpreter, name, 0)
        patch.setattr(interpreter, "_SLICE", 3)
        yield


def counting(symbols, declared):
    """A program whose trace tells the symbols apart."""
    builder = crasp.Builder(symbols if declared else None)
    total = builder.define("C", sum((k + 1) * crasp.count(s) for k, s in enumerate(symbols[-9:])))
    builder.define("Y", 4 * total > len(symbols[-9:]) * crasp.count(True) + 8)
    return builder.build()


ALPHABETS = {
    "ascii": list("abc"),
    "latin-1": list("é×ÿ"),
    "astral": list("⟨語😀"),
    "words": ["a", "ab", "abc", "b", "語る"],
    "many words": [f"w{k}" for k in range(300)],
    "many characters": [chr(0x4E00 + k) for k in range(300)],
}


SEEDS = sized([1, 3, 7, 10], range(24))


def seeded(seed):
    generator = random.Random(seed)
    return written(random_definitions(generator, 1 + seed % 3), seed % 2, generator)


def test_the_generated_programs_have_each_operation_that_numba_is_given():
    loops = [crasp.parse(seeded(seed).text)._verdict.loop for seed in SEEDS]
    kinds = {type(loop.machine.operations[k]) for loop in loops for k in loop.needed}
    assert kinds == set(get_args(m.Operation)) - {m.Matched, m.Given}


@pytest.mark.usefixtures("always_numba")
class TestThroughNumba:
    @pytest.mark.parametrize("seed", SEEDS)
    def test_generated_programs(self, seed):
        generated, generator = seeded(seed), random.Random(seed)
        program, symbols = crasp.parse(generated.text), "abc" if generated.declared else "abcx"
        sample = ["".join(generator.choices(symbols, k=k)) for k in (0, 3, 5, 9, 17, 30, 30, 80)]
        expected = [evaluate(generated.definitions, word) for word in sample]
        verdicts = [list(values.values())[-1][-1] for values in expected]
        assert program.accepts_all(sample).tolist() == verdicts
        assert list(map(program.accepts, sample)) == verdicts
        for word, values in zip(sample, expected, strict=True):
            trace, stream = program.trace(word), program.stream()
            assert {name: trace[name].tolist() for name in values} == {
                name: row[1:] for name, row in values.items()
            }
            assert stream.feed(word[:2]).feed(word[2:]).accepted == trace.accepted

    @pytest.mark.parametrize("name", ALPHABETS)
    def test_words_are_read_as_in_python(self, name):
        symbols, generator = ALPHABETS[name], random.Random(0)
        program = counting(symbols, declared=name.startswith("many"))
        strangers = [] if program.encoding.declared else ["x", "abx", "語", "\0", "\ud800", "aba"]
        pieces = [*symbols[-9:], *strangers] * 4
        gaps = [" ", *SPACES, *[""] * 30 * program.encoding.by_character]
        sample = [
            "".join(generator.choice(gaps) + generator.choice(pieces) for _ in range(size))
            + generator.choice(["", " "])
            for size in [0, 1, 0, 2, 3, 0, *range(40)]
        ]
        sample.append(program.encoding.join(symbols[-1:] * 5))
        weights = {symbol: k + 1 for k, symbol in enumerate(symbols[-9:])}
        split = [list(program.encoding.split(word)) for word in sample]
        totals = [np.cumsum([weights.get(s, 0) for s in word]).tolist() for word in split]
        verdicts = [bool(row) and 4 * row[-1] > len(weights) * len(row) + 8 for row in totals]
        assert len(set(verdicts)) == 2
        for form in (sample, split):
            assert [program.trace(word)["C"].tolist() for word in form] == totals
            assert program.accepts_all(form).tolist() == verdicts

    @pytest.mark.parametrize("size", [3, 3000])
    def test_symbols_of_every_length_and_words_in_pieces(self, size, monkeypatch):
        monkeypatch.setattr(native, "_PIECE", 50)
        generator = random.Random(size)
        lengths = [1, 2, 6, 7, 8, 9, 15, 16, 17, 70]
        texts = {
            "".join(generator.choices("aaab語", k=generator.choice(lengths)))
            for _ in range(2 * size)
        }
        known = ["a" * 8, "a" * 16, *sorted(texts - {"a" * 8, "a" * 16})[::2]]
        encoder = native.WordEncoder(Alphabet(tuple(known), declared=False))
        pieces = [*known, *sorted(texts), "a" * 7, "a" * 9, "a" * 24, "a\x01", "\x01" + known[-1]]
        words = [
            "".join(x + generator.choice([" "] * 20 + [*SPACES, "  "]) for x in chosen)
            for chosen in (generator.choices(pieces, k=k) for k in (0, 2, 5, 4000))
        ]
        expected = [list(encoder.alphabet.encode(word)) for word in words]
        parts = (np.concatenate([x.text for x in encoder.pieces(word)]) for word in words)
        assert [codes.tolist() for codes in parts] == expected
        codes, ends, _ = encoder.read(words)
        assert [part.tolist() for part in np.split(codes, ends[:-1])] == expected

    def test_a_word_in_pieces_has_its_verdict_and_its_errors(self, monkeypatch):
        monkeypatch.setattr(native, "_PIECE", 9)
        program = crasp.parse("Y := #Q_cat = 40 and #[j = i - 5] Q_dog = 1")
        assert program.accepts("cat " * 35 + "dog cat cat cat cat cat ")
        assert not program.accepts("cat " * 36 + "dog cat cat cat cat")
        assert program.accepts("x\0x " + "cat " * 40 + "dog x x x x catdog")
        with pytest.raises(crasp.WordError, match="'cat,dog' at position 31"):
            program.accepts("cat " * 30 + "cat,dog dog")

    @pytest.mark.parametrize("name", ["ascii", "words"])
    def test_errors_name_the_word_and_the_position(self, name):
        program = counting(ALPHABETS[name], declared=True)
        stream = program.stream().feed("b ")
        for call in (program.accepts, program.trace, stream.feed):
            with pytest.raises(crasp.WordError, match='"x" at position 3'):
                call("a a x a")
        assert stream.length == 1
        with pytest.raises(crasp.WordError, match=r'words\[7\]: symbol "x" at position 2'):
            program.accepts_all(["a"] * 7 + ["a x", "x"])
        with pytest.raises(crasp.WordError, match=r"words\[1\]: a word is a string"):
            program.accepts_all(["a", 3])

    @pytest.mark.parametrize("factor", [2**55, 2**62, 2**63, 2**64, 10**40])
    def test_nothing_overflows(self, factor):
        program = crasp.parse(f"C := {factor} * #Q_a - #Q_b\nY := max(C, 1) > #Q_b + {factor}")
        for size in (1, 2, 100, 600):
            word = "b" + "a" * size
            assert program.trace(word)["C"][-1] == factor * size - 1
            assert program.accepts(word) is (size > 1)
            assert program.accepts_all(["a", word]).tolist() == [False, size > 1]
        stream = program.stream().feed("a")
        assert all(stream.feed("a" * 50).accepted for _ in range(20))


def test_the_list_of_spaces_is_pythons():
    assert "".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1)))) == SPACES


def test_only_large_work_loads_numba():
    script = """if True:
        import sys, crasp
        program = crasp.load("dyck1")
        assert all(program.accepts("()" * 10) for _ in range(300_000))
        print("numba" in sys.modules, "numpy" in sys.modules)
        assert program.accepts("(" * 5_000_000 + ")" * 5_000_000)
        print("numba" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False False\nTrue\n"


def test_users_text_never_reaches_generated_code():
    program = crasp.parse('import_os := #"exit()" + #[j = i - 1] "\\"x"\nY := import_os > 0')
    for loop in (program._verdict.loop, program._all_rows.loop):
        for source in (loop.source(native=False), loop.source(native=True)):
            assert not any(part in source for part in ("import", "exit", '"'))


def test_a_stream_takes_pieces_that_end_inside_a_symbol():
    program = crasp.parse("alphabet open close\nY := #Q_open = #Q_close")
    for judge in (program, crasp.compile(program)):
        stream = judge.stream().feed("op").feed("en clo").feed("se")
        assert (stream.length, stream.accepted) == (2, True)
        twin = pickle.loads(pickle.dumps(stream.copy()))
        assert not stream.feed(["open"]).accepted
        assert twin.feed(" open close ").accepted
        with pytest.raises(crasp.WordError, match='after 4 symbols: symbol "x" at position 2'):
            twin.feed("open x ")
        assert twin.length == 4


def test_a_stream_has_flat_memory():
    stream = crasp.parse("Y := #[i - 900 <= j <= i] Q_a = 451 and i % 2 = 1").stream()
    stream.feed("ab" * 5_000_000)
    tracemalloc.start()
    for _ in range(1000):
        stream.feed("ab" * 10_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (stream.length, stream.accepted, stream.feed("a").accepted) == (30_000_000, False, True)
    assert peak < 1_000_000


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_programs_and_models_work_in_other_processes(method):
    program = crasp.load("contains_ab")
    batch = ["ab" * 30, "ba" + "c" * 58] * 50_000
    expected = program.accepts_all(batch).tolist()
    assert expected[:2] == [True, False]
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(program.accepts_all, [batch]).tolist() == expected
        assert pool.map(crasp.compile(program).accepts, batch[:4]) == expected[:4]
        with pytest.raises(crasp.WordError, match="not in the alphabet"):
            pool.apply(program.accepts, ["x"])


def test_use_does_not_change_a_pickle():
    """`datasets.map` keys its cache on it."""
    program = crasp.load("dyck1")
    for judge in (program, crasp.compile(program, check=False)):
        before = pickle.dumps(judge)
        judge.trace("()")
        assert pickle.dumps(judge) == before
