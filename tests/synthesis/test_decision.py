"""Which regular languages are definable, and the programs that come out."""

import pickle
import re
from itertools import permutations
from random import Random

import pytest
from automata.fa.dfa import DFA

import crasp
from crasp import definable, from_regex

from support.effort import EXAMPLES
from support.reference import all_words
from support.stock import Stock


def dfa(table, accepting, symbols="abc"):
    symbols = symbols[: len(table[0])]
    return DFA(
        states=set(range(len(table))),
        input_symbols=set(symbols),
        transitions={q: dict(zip(symbols, row, strict=True)) for q, row in enumerate(table)},
        initial_state=0,
        final_states=set(accepting),
    )


def random_dfa(seed):
    """Uniform moves nearly always make one tangled loop, so most lead onward or to a sink."""
    random = Random(seed)
    size, letters = random.randint(2, 8), random.randint(2, 3)

    def target(q):
        near = random.randint(max(q - 2, 0), min(q + 2, size - 1))
        return random.choice([size - 1, random.randint(q, size - 1), near, near])

    table = [[target(q) for _ in range(letters)] for q in range(size)]
    if seed % 5:
        table[-1] = [size - 1] * letters
    return dfa(table, [q for q in range(size) if random.random() < 0.4])


def is_aperiodic(automaton):
    minimal = automaton.minify()
    states = sorted(minimal.states)
    letters = [
        tuple(states.index(minimal.transitions[q][symbol]) for q in states)
        for symbol in minimal.input_symbols
    ]
    monoid = list(letters)
    for element in monoid:
        monoid += {tuple(letter[q] for q in element) for letter in letters} - set(monoid)
        power = element
        for _ in states:
            power = tuple(element[q] for q in power)
        if power != tuple(element[q] for q in power):
            return False
    return True


@pytest.mark.parametrize(
    ("pattern", "plain", "with_end_marker"),
    [
        ("(ab|ba)*", True, True),
        ("(ab|bbaa)*", True, True),
        ("(a(a(ab)*b)*b)*", True, True),
        ("(ca*ba)*", True, True),
        ("(c(ab)*c)*", False, False),
        ("(cab|c)*", False, False),
        ("(a|b|c)*ac*a(a|b|c)*", False, False),
        ("(aa)*", False, False),
        ("0*(10*10*)*", False, False),
        ("(a|b)*b", True, False),
        ("(a|b)*ab", False, False),
    ],
)
def test_known_languages(pattern, plain, with_end_marker):
    assert bool(definable(pattern)) == plain
    assert bool(definable(pattern, end_marker=True)) == with_end_marker
    if plain:
        program = from_regex(pattern)
        words = list(all_words(program.alphabet, 8))
        assert program.accepts_all(words).tolist() == [
            bool(re.fullmatch(pattern, w)) for w in words
        ]
    else:
        with pytest.raises(crasp.NotDefinable, match="no counter can tell apart") as caught:
            from_regex(pattern)
        assert pickle.loads(pickle.dumps(caught.value)).answer == definable(pattern)


@pytest.mark.parametrize(
    ("pattern", "depth"),
    [("a*b*", 2), ("(ab)*", 2), ("(a|b)*b", 0), ("a{1000}", 1), ("(a" * 50 + "b)*" * 50, 2)],
    ids=lambda value: str(value)[:10],
)
def test_simple_languages_get_simple_programs(pattern, depth):
    program = from_regex(pattern)
    assert program.depth == depth
    assert len(program.names) <= 4
    assert crasp.parse(str(program)) == program


def test_the_talks_program_comes_back():
    assert from_regex("a*b*") == crasp.load("astar_bstar")


@pytest.mark.parametrize(
    ("pattern", "period", "window"),
    [
        ("(aa)*", 2, 0),
        ("(abab)*", 4, 0),
        ("(ab|aabb)*", 1, 1),
        ("(ab|bba)*", 1, 2),
        ("(1|01|001)*0{0,2}", 1, 2),
        ("(ab)*", 1, 0),
    ],
)
def test_extensions(pattern, period, window):
    answer = definable(pattern, extensions=True)
    assert (answer.definable, answer.period, answer.window) == (True, period, window)
    model = crasp.compile(from_regex(pattern, extensions=True))
    words = list(all_words(model.alphabet, 9))
    assert model.accepts_all(words).tolist() == [bool(re.fullmatch(pattern, w)) for w in words]


def test_a_failure_with_extensions_gives_the_bounds_that_were_tried():
    answer = definable("(a{13})*b*", extensions=True)
    assert "none up to these bounds: period 12 and window 3" in answer.reason
    assert definable("(a{13})*b*", extensions=True, max_period=13).period == 13
    assert definable("(a{13})*b*", extensions=True, max_period=1, max_window=30).bounds == (1, 11)


def test_random_automata():
    yes = no = periodic = 0
    for seed in range(20 * EXAMPLES):
        automaton = random_dfa(seed)
        answer, aperiodic = definable(automaton), is_aperiodic(automaton)
        assert aperiodic or not answer, seed
        assert answer or not definable(automaton, end_marker=True), seed
        yes, no, periodic = yes + bool(answer), no + (not answer), periodic + (not aperiodic)
        if answer:
            program = from_regex(automaton)
            words = list(all_words(program.alphabet, 4))
            assert program.accepts_all(words).tolist() == list(map(automaton.accepts_input, words))
            code = re.sub(r"//.*", "", str(program))
            assert all(code.count(name + "(") > 1 for name in program.names[:-1]), seed
        else:
            first, second = ("".join(prefix + answer.suffix) for prefix in answer.prefixes)
            assert answer.suffix, seed
            assert automaton.accepts_input(first), seed
            assert not automaton.accepts_input(second), seed
    assert min(yes, no, periodic) > 2 * EXAMPLES


def test_generators_allow_exactly_what_can_be_finished():
    for seed in range(3 * EXAMPLES):
        automaton = random_dfa(seed)
        if not definable(automaton, extensions=True, max_period=2, max_window=1):
            continue
        generator = from_regex(
            automaton, extensions=True, max_period=2, max_window=1, generator=True
        )
        alive, moves = set(automaton.final_states), automaton.transitions
        for _ in moves:
            alive |= {q for q in moves if alive & set(moves[q].values())}
        pending = [(generator.stream(), 0, 0)]
        for stream, state, length in pending:
            following = [s for s in generator.alphabet if moves[state][s] in alive]
            assert list(stream.allowed) == following + [None] * (state in automaton.final_states)
            for symbol in following if length < 4 else ():
                pending.append((stream.copy(), moves[state][symbol], length + 1))
                pending[-1][0].feed(symbol)


def test_programs_are_right_through_transformers():
    automata = (
        a for a in map(random_dfa, range(1000)) if definable(a) and len(a.minify().states) > 4
    )
    for _, automaton in zip(range(8), automata, strict=False):
        words = list(all_words(sorted(automaton.input_symbols), 5))
        verdicts = Stock(crasp.compile(from_regex(automaton))).verdicts(words)
        assert [row[-1] for row in verdicts] == list(map(automaton.accepts_input, words))


def test_many_branches():
    random = Random(0)
    listed = {"".join(random.choices("abcd", k=random.randint(2, 6))) for _ in range(25)}
    words = list(all_words("abcd", 7))
    program = from_regex("|".join(sorted(listed)))
    assert program.accepts_all(words).tolist() == [word in listed for word in words]


def test_counters_that_run_away_in_a_later_stage_do_not_stop_the_proof():
    program = from_regex("(ab)+b(ab)+")
    assert crasp.equivalent(program, "(ab)+b(ab)+").status == "proved"
    engines = set()
    for pattern in ["(ab)+a+b+a+", "(ba)*b*bc", "(ca)*a*bb", "(ac)*bab*"]:
        program = from_regex(pattern)
        engines.add(crasp.equivalent(program, pattern).engine)
        assert crasp.equivalent(program, f"{pattern}|a{{300}}b{{7}}c?").status == "refuted"
    assert "intervals" in engines


def test_large_automata():
    random = Random(0)
    table = [random.choices(range(1000), k=3) for _ in range(1000)]
    assert not definable(dfa(table, random.sample(range(1000), 500)))
    assert from_regex("(a{150}b{150})*").depth == 3
    orders = list(permutations(range(5)))
    table = [[orders.index((p[1], p[0], *p[2:])), orders.index((*p[1:], p[0]))] for p in orders]
    assert not definable(dfa(table, [0]))


def test_alphabets():
    assert definable(".*ab.*", alphabet="ab")
    assert not definable(".*ab.*", alphabet="abc")
    assert from_regex("[a-c]x").alphabet == ("a", "b", "c", "x")
    assert from_regex(r"\d+", alphabet="01x").accepts_all(["01", "0x"]).tolist() == [True, False]
    assert from_regex("(the big* cat)+", alphabet=["the", "big", "cat"]).accepts("the big cat")
    assert crasp.empty(from_regex("[^ab]", alphabet="ab"))


def test_symbols_stay_text():
    program = from_regex('(/\\\\)*"/é\n')
    assert crasp.parse(str(program)).accepts('/\\"/é')


@pytest.mark.parametrize(
    ("pattern", "options", "message"),
    [
        (".*a", {}, "give an alphabet"),
        (r"\w", {}, "give an alphabet"),
        ("()", {}, "names no symbol"),
        ("abx", {"alphabet": "ab"}, 'character 3 of the pattern: "x" is not in the alphabet'),
        (None, {}, "expected a regex"),
        ("a", {"max_period": 0}, "at least 1"),
        ("a", {"max_window": -1}, "at least 0"),
        ("(a|b)*a(a|b){40}", {}, "limit of 100,000 states"),
    ],
)
def test_refusals(pattern, options, message):
    with pytest.raises(crasp.CraspError, match=message):
        from_regex(pattern, **options)


def test_the_limit_on_steps_names_the_loop(monkeypatch):
    monkeypatch.setattr("crasp.synthesis.refinement.MAX_WORK", 20_000)
    assert crasp.definable("(a{200}b{200})*")
    with pytest.raises(crasp.CraspError, match=r"400 states of a loop .* 20,000 steps"):
        from_regex("(a{200}b{200})*")


@pytest.mark.parametrize("generator", [False, True])
@pytest.mark.parametrize("pattern", ["(ab|ba)*", "(aa)*b"])
def test_an_answer_gives_its_program(pattern, generator):
    program, words = definable(pattern, extensions=True).program(generator), [*all_words("ab", 7)]
    assert program.is_generator == generator
    assert pattern in program.description
    assert program.answers(words) == [bool(re.fullmatch(pattern, word)) for word in words]


def test_an_answer_of_no_has_no_program():
    answer = definable("(aa)*")
    with pytest.raises(crasp.NotDefinable) as caught:
        answer.program()
    assert caught.value.answer is answer


def test_a_file_of_patterns(tmp_path):
    file = tmp_path / "patterns"
    file.write_text("(ab)*\n// even\n(aa)*\n")
    assert [(place, text, bool(answer)) for place, text, answer in crasp.definable_all(file)] == [
        (f"{file}:1", "(ab)*", True),
        (f"{file}:3", "(aa)*", False),
    ]
    assert [answer.period for *_, answer in crasp.definable_all(file, extensions=True)] == [1, 2]
    file.write_text("(ab+ba)*\n{a,b}*\n")
    assert [answer.syntax for *_, answer in crasp.definable_all(file)] == ["textbook"] * 2
    file.write_text("a\n(\n")
    with pytest.raises(crasp.RegexError, match="patterns:2: character 1"):
        crasp.definable_all(file)
