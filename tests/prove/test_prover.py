"""Proofs and refutations of claims whose truth is known."""

import re
import subprocess
import sys
import time
from operator import call

import psutil
import pytest
from automata.fa.dfa import DFA

import crasp
from crasp import always, empty, equivalent, included, load, parse, universal
from crasp.library import alternating_blocks, bounded_dyck, piecewise_testable

from support.claims import PROVED, REFUTED, nested
from support.effort import sized
from support.reference import all_words

# Four free heights, and a last comparison that holds only after about 10^24 symbols.
HARD = """
alphabet "a" "b" "c" "d" "e"
V := #Q_a > #Q_b or #Q_c > #Q_d or #Q_e = #Q_a
Y := #V > 1000000000000000000000000
"""


@pytest.mark.parametrize("name", PROVED)
def test_true_claims_are_proved(name):
    verdict = call(*PROVED[name])
    assert (verdict.status, verdict.counterexample, bool(verdict)) == ("proved", None, True)


@pytest.mark.parametrize("name", REFUTED)
def test_false_claims_get_a_shortest_word(name):
    claim, word = REFUTED[name]
    verdict = call(*claim)
    assert (verdict.status, verdict.counterexample) == ("refuted", tuple(word))
    assert verdict.shortest
    assert not verdict


@pytest.mark.parametrize(
    ("program", "pattern"),
    [
        (load("aa_star"), "(aa)*"),
        (load("contains_ab"), ".*ab.*"),
        (load("tomita1"), "1*"),
        (load("tomita2"), "(10)*"),
        (load("tomita4"), "(1|01|001)*0{0,2}"),
        (load("tomita7"), "0*1*0*1*"),
        (piecewise_testable("abba"), ".*a.*b.*b.*a.*"),
        (alternating_blocks(41), "(a+b+){20}a+"),
        (bounded_dyck(300), nested(300)),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bundled_regular_programs_are_their_regexes(program, pattern):
    assert equivalent(program, pattern).engine == "search"
    assert equivalent(program, pattern).status == "proved"
    assert equivalent(program, f"({pattern}).").status == "refuted"


@pytest.mark.parametrize(("name", "engine"), [("dyck1", None), ("anbncn", sized("spacer", None))])
def test_bundled_generators_give_their_languages(name, engine):
    """With no engine named, the search keeps a second core busy for as long as the solver takes."""
    verdict = equivalent(load(name), load(f"{name}_generator"), timeout=60, engine=engine)
    assert verdict.status == "proved"


def test_regexes_and_unbounded_counters():
    assert included(load("anbn"), "a*b*").engine == "intervals"
    assert included(load("anbn"), "a*b*", engine="spacer").status == "proved"
    assert included(load("majority"), ".*a.*", engine="arithmetic").status == "proved"
    assert included("(aab|ba)*a", load("majority")).status == "proved"
    assert included("(aab|ba)*", load("majority")).counterexample == ()
    assert included("a{9}(abb)*", load("majority")).word == "a" * 9 + "abb" * 9


def test_a_dfa_or_a_compiled_pattern_stands_for_a_regex():
    transitions = {"p": {"a": "p", "b": "q"}, "q": {"b": "q"}}
    dfa = DFA(
        states={"p", "q"},
        input_symbols={"a", "b"},
        transitions=transitions,
        initial_state="p",
        final_states={"p", "q"},
        allow_partial=True,
    )
    assert equivalent(load("astar_bstar"), dfa).status == "proved"
    assert equivalent(dfa, load("astar_bstar_astar")).word == "ba"
    assert equivalent(load("astar_bstar"), re.compile("a*b*")).status == "proved"


def test_depth_1_gives_a_witness_of_a_million_symbols():
    verdict = empty(parse("Y := #Q_a = 1000000 and #Q_b = 2 * #Q_c + 7 and Q_c"))
    assert (verdict.engine, verdict.shortest) == ("arithmetic", True)
    assert sorted(verdict.counterexample) == ["a"] * 10**6 + ["b"] * 9 + ["c"]
    assert verdict.counterexample[-1] == "c"


def test_depth_1_with_periods_and_windows():
    program = parse(
        """
        alphabet "a" "b"
        Y := #(Q_a and i % 2 = 0) = 30000 and #Q_b = 20000 and (#[j = i - 1] Q_b) = 1
        """
    )
    verdict = empty(program)
    assert (verdict.engine, len(verdict.counterexample)) == ("arithmetic", 60000)
    assert empty(parse("Y := #(Q_a and i % 2 = 0) > #(i % 2 = 1)")).engine == "arithmetic"


def test_periods_with_a_common_divisor_and_wide_windows():
    first = parse("Y := #(#(i % 12 = 2) > #Q_a) > #Q_b")
    second = parse("Y := #(#(i % 24 = 2 or i % 24 = 14) > #Q_a) > #Q_b")
    assert equivalent(first, second).status == "proved"
    window = "(#[i - 40 <= j <= i] {})".format
    first = parse(f"Y := {window('Q_a')} > 20")
    second = parse(f"Y := {window('true')} > 20 + {window('not Q_a')}")
    assert equivalent(first, second, timeout=60).status == "proved"


def test_a_flow_that_is_not_a_path_is_no_counterexample():
    """Only the branch that starts with c can repeat b, and the program forbids c."""
    program = parse('alphabet "a" "b" "c"\nY := #Q_c > 0 or #Q_b = 0')
    assert included("a*|c(ba)*", program, engine="arithmetic").status == "proved"


def test_a_witness_too_long_to_replay_is_not_reported_as_one():
    verdict = empty(parse(f"Y := #Q_a = {10**30}"))
    assert (verdict.status, verdict.checked_length) == ("unknown", 10**30 - 1)


def test_spacer_refutes_too():
    verdict = equivalent(bounded_dyck(3), load("dyck1"), engine="spacer")
    assert (verdict.engine, verdict.answers) == ("spacer", (False, True))
    assert [trace.accepted for trace in verdict.traces] == [False, True]


def test_a_counterexample_beyond_the_search():
    program = parse(HARD.replace(str(10**24), "300"))
    verdict = empty(program, timeout=60)
    assert (verdict.status, verdict.shortest) == ("refuted", False)
    assert program.accepts(verdict.counterexample)


def test_emptiness_and_universality():
    assert empty(parse("Y := #Q_a > #true")).status == "proved"
    assert empty(load("hello")).word == "hello"
    assert universal(parse('alphabet "a" "b"\nY := #Q_a + #Q_b = #true')).status == "proved"
    assert universal(parse("Y := #Q_a + #Q_b = #true")).word == "x"


def test_the_empty_word_counts_but_has_no_positions():
    program = parse('alphabet "a" "b"\nP := Q_a or Q_b\nY := P')
    assert universal(program).counterexample == ()
    assert always(program, "P").status == "proved"
    assert always(load("dyck1"), "M").word == ")"


def test_an_invariant_is_written_in_the_programs_names_and_is_true():
    source = str(load("dyck1")) + "K := not M or C_l >= C_r\nL := (#[j = i - 2] V) = 0 or not M\n"
    source += "Y := K and L\n"
    verdict = always(parse(source), "Y", engine="spacer")
    assert "C_V(i)" in " ".join(verdict.invariant)
    for line in verdict.invariant:
        assert parse(f"{source}I(i) := {line}").accepts_all(all_words("()", 8)).all()


@pytest.mark.parametrize(
    ("claim", "rest"),
    [(equivalent, ["a*b*"]), (included, ["a*b*"]), (always, ["P"]), (universal, []), (empty, [])],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_an_invariant_is_found_on_request(claim, rest):
    last = {universal: "Z := P", empty: "Z := not P"}.get(claim, "Z := Y")
    program = parse(f"{load('astar_bstar')}P := C_V = 0 or C_b > 0\n{last}")
    plain, asked = claim(program, *rest), claim(program, *rest, invariant=True)
    assert (plain.status, plain.engine, plain.invariant) == ("proved", "search", None)
    assert (asked.status, asked.engine) == ("proved", "spacer")
    assert "C_b(i)" in " ".join(asked.invariant)


def test_asking_for_an_invariant_changes_no_refutation_and_no_choice_of_engine():
    program = load("astar_bstar")
    assert equivalent(program, "a*", invariant=True) == equivalent(program, "a*")
    verdict = equivalent(program, "a*b*", invariant=True, engine="search")
    assert (verdict.status, verdict.engine, verdict.invariant) == ("proved", "search", None)


def test_a_name_with_two_meanings_is_primed():
    verdict = call(*PROVED["aⁿbⁿ ⊆ Dyck-1"])
    assert {"C_V(i)", "C_V'(i)"} <= set(re.findall(r"\S+", " ".join(verdict.invariant)))


def test_a_wrong_invariant_fails_its_check():
    from crasp.prove import invariants
    from crasp.prove.encoding import Encoding
    from crasp.prove.finding import Undecided
    from crasp.states.claims import Claim
    from crasp.states.product import Product

    encoding = Encoding(Product(Claim.readings("empty", [parse("Y := #Q_a < 0")])[0]).system)
    (count,) = encoding.state
    invariants.check(encoding, [count >= 0])
    for not_at_the_start_or_not_kept_or_not_enough in (count >= 1, count == 0, count >= -5):
        with pytest.raises(Undecided):
            invariants.check(encoding, [not_at_the_start_or_not_kept_or_not_enough])


def test_alphabets():
    open_majority = parse("Y := #Q_a > #Q_b")
    assert included(load("majority"), open_majority).status == "proved"
    assert equivalent(load("majority"), open_majority).word == "ax"
    assert equivalent(load("majority"), open_majority, alphabet="ab").status == "proved"
    wider = parse('alphabet "c" "b" "a"\nY := #Q_a > #Q_b and #Q_c = 0')
    assert equivalent(load("majority"), wider).status == "proved"
    assert equivalent(load("astar_bstar"), "a*b*|c").word == "c"
    assert equivalent(parse("Y := Q_x"), ".*x").status == "proved"
    assert equivalent(parse("Y := Q_x"), "[a-x]*x").word == "yx"
    assert equivalent(parse("Y := true"), parse("Y := #Q_a = #true")).word == "x"


def test_whole_words():
    program = parse('alphabet "the" "cat"\nY := #"the" = 1 and "cat"')
    assert equivalent(program, "cat* the cat+").status == "proved"
    assert equivalent(program, "the cat+").word == "cat the cat"


def test_unknown_says_how_far_it_looked_and_leaves_no_process():
    start = time.monotonic()
    verdict = empty(parse(HARD), timeout=1)
    assert time.monotonic() - start < 10
    assert (verdict.status, verdict.reason, bool(verdict)) == ("unknown", "the time ran out", False)
    assert verdict.checked_length >= 3
    assert not any("solver" in " ".join(c.cmdline()) for c in psutil.Process().children())


# With windows nearly every step finds a new state, so the memory fills in a quarter of the time.
WINDOWS = HARD.replace("V := ", "V := " + "".join(f"#[j = i - 20] Q_{x} = 1 or " for x in "abcd"))


@pytest.mark.parametrize(
    "text", sized([WINDOWS], [WINDOWS, HARD]), ids=lambda x: "windows" if x == WINDOWS else "counts"
)
def test_the_memory_cap_holds(text):
    code = (
        "import crasp, resource, sys\n"
        "print(crasp.empty(crasp.parse(sys.argv[1]), 600, memory=200, engine='search').reason)\n"
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    # A shell stands between, as a forked child's peak starts from its parent's.
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", code, text]
    reason, peak = subprocess.check_output(command, text=True).splitlines()
    assert reason == "the search reached the memory cap"
    assert int(peak) * (1 if sys.platform == "darwin" else 1024) < 200_000_000


def test_z3_stays_out_of_the_callers_process():
    code = "import crasp, sys; assert crasp.included(crasp.load('anbn'), 'a*b*')\n"
    code += "print('z3' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda p: equivalent("dyck1", "anbn"), "expected a Program, not str and str"),
        (lambda p: equivalent(p, "anbn"), "looks like a program"),
        (lambda p: equivalent(p, 3), "expected a regex or an automata-lib DFA, not int"),
        (lambda p: equivalent(p, re.compile("a", re.IGNORECASE)), "flags"),
        (lambda p: empty(p, timeout=0), "timeout must be above 0"),
        (lambda p: empty(p, timeout=float("nan")), "timeout must be above 0"),
        (lambda p: empty(p, memory=1), "at least 200 MB"),
        (lambda p: empty(p, engine="z3"), "not an engine"),
        (lambda p: empty(p, alphabet=[]), "at least one symbol"),
        (
            lambda p: included(p, parse("".join(f"D_{k} := true\n" for k in range(25_000)))),
            "at most 25,000 definitions",
        ),
        (lambda p: always(p, "C_v"), "did you mean C_V"),
        (lambda p: always(p, "C_V"), "is a count"),
    ],
)
def test_bad_arguments(attempt, message):
    with pytest.raises(crasp.CraspError, match=message):
        attempt(load("dyck1"))
