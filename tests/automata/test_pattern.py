"""Regexes mean what they mean to Python's `re`, or are refused."""

import re
import warnings
from random import Random

import pytest
from automata.fa.dfa import DFA

import crasp
from crasp.automata.automaton import Automaton, explore
from crasp.automata.pattern import Pattern
from crasp.automata.subsets import determinize

from support.reference import all_words

SYMBOLS = tuple("ab1-]{")
PIECES = [
    *"aaabb1((()))||**+?.-]{},[",
    *[
        "{2}",
        "{0,2}",
        "{1,}",
        "{,1}",
        "{0}",
        "{,}",
        "(?:",
        "[ab]",
        "[^a]",
        "[a-b1]",
        "[]-]",
        "[^]]",
    ],
    *[r"\d", r"\W", r"[\w-]", r"[^\d]", r"\{", r"\]", "(a|b)", "(a*b?)", "()"],
]


def accepted(pattern, symbols, words):
    automaton = determinize(Pattern(pattern, symbols), symbols)
    return [w for w in words if automaton.accepting[automaton.after(map(symbols.index, w))]]


def test_random_patterns_agree_with_python():
    random, agreed = Random(0), 0
    words = [*all_words(SYMBOLS, 3), *all_words("ab", 6)]
    for _ in range(6000):
        pattern = "".join(random.choices(PIECES, k=random.randint(0, 7)))
        with warnings.catch_warnings(action="ignore"):
            try:
                python = re.compile(pattern)
            except re.error:
                python = None
        try:
            found = accepted(pattern, SYMBOLS, words)
        except crasp.RegexError:
            possessive = re.search(r"[*+?}]\+", pattern)
            assert python is None or possessive, pattern
            continue
        assert python is not None, pattern
        assert found == list(filter(python.fullmatch, words)), pattern
        agreed += 1
    assert agreed > 1500


def test_minimal_automata_have_as_many_states_as_automata_libs():
    random = Random(0)
    for _ in range(300):
        size = random.randint(1, 12)
        table = [random.choices(range(size), k=2) for _ in range(size)]
        states, moves = explore(0, table.__getitem__)
        accepting = [random.random() < 0.3 for _ in states]
        theirs = DFA(
            states=set(range(len(moves))),
            input_symbols={"a", "b"},
            transitions={q: dict(zip("ab", row, strict=True)) for q, row in enumerate(moves)},
            initial_state=0,
            final_states={q for q, final in enumerate(accepting) if final},
        )
        ours = Automaton(("a", "b"), moves, accepting).minimal()
        assert len(ours.moves) == len(theirs.minify().states)
        for word in all_words("ab", 5):
            assert ours.accepting[ours.after(map("ab".index, word))] == theirs.accepts_input(word)


def test_white_space_is_not_a_symbol():
    assert accepted(" (a b | b) *\r\n", ("a", "b"), all_words("ab", 2)) == ["", "b", "ab", "bb"]


def test_deep_nesting():
    assert accepted("(" * 50_000 + "a" + ")*" * 50_000, ("a",), ["", "aa"]) == ["", "aa"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("a(b", "character 2 of the pattern: this bracket is never closed"),
        ("ab)", "character 3 of the pattern: this bracket closes nothing"),
        ("*a", "nothing to repeat"),
        ("a*+", "a repeat cannot follow a repeat"),
        ("a{2,1}", "least number of repeats is above"),
        ("a{1, 2}", "with no spaces"),
        ("a{" + "9" * 5000 + "}", "too large"),
        ("^a", "anchors"),
        ("a$", "anchors"),
        (r"(a)\1", r"\\1 is not supported"),
        (r"a\b", r"\\b is not supported"),
        ("(?=a)", r"only \(\?:"),
        ("(?i)a", r"only \(\?:"),
        ("[a", "class is never closed"),
        ("[b-a]", "runs backwards"),
        ("a\\", "ends in a backslash"),
        (r"a\ ", "white space"),
        ("Σ*a", "write . for any symbol"),
        ("a|ε", r"write \(\) for the empty word"),
        ("a\x1b[0m", r"(?s)control characters.*a\\x1b"),
        ("(a|b)*a(a|b){30}", "limit of 100,000 states"),
        ("(a{1000}){1000}", "limit of 20,000 symbols"),
        ("a?" * 9000, "limit of 5,000,000 steps"),
        ("a" * 200_001, "limit of 200,000 characters"),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_refusals(pattern, message):
    with pytest.raises(crasp.RegexError, match=message):
        accepted(pattern, ("a", "b"), [])
