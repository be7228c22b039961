"""The papers' spellings in plain text, families over the alphabet, and the names left free."""

import string
from itertools import cycle

import pytest
from hypothesis import given, settings

import crasp

from support.generated import piece_lists

START = "alphabet a b c\nB := Q_c\nC_σ := #Q_σ for σ in Σ\n"


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("∃[j ≤ i] Q_a", "#Q_a >= 1"),
        ("forall[j < i] Q_a(j) or B(j) and B(i)", "#[j < i] (not (Q_a or B)) = 0 and B"),
        ("exists Q_a and ∀[j ≤ i] ¬Q_b", "#Q_a >= 1 and #(not not Q_b) = 0"),
        ("∀[j ≤ i] Q_a(j) → C_b(j) > 0", "#(not (Q_a -> C_b > 0)) = 0"),
        ("Q_a → Q_b → B ↔ B ∨ Q_a", "(Q_a -> (Q_b -> B)) <-> (B or Q_a)"),
        ("#[j ≤ i, j = i - 1] Q_a = #[j ≤ i, ⊤] Q_b", "#[j = i - 1] Q_a = #Q_b"),
        ("#[Q_a] = ◁#[Q_b] ∧ B", "(#Q_a = #Q_b) and B"),
        ("#[#[a] < #[b]] = 0", "#(#Q_a < #Q_b) = 0"),
        ("#[B] - #[i mod 2 = 0] > 0", "#B - #(i % 2 = 0) > 0"),
        ("i ≡ 1 (mod 3) or MOD_4^2 or MOD^5_0", "i % 3 = 1 or i % 4 = 2 or i % 5 = 0"),
        ("2#Q_a + 3C_b - 4(C_a - 1) > 0", "2 * #Q_a + 3 * C_b - 4 * (C_a - 1) > 0"),
        ("Q_a(i - 2) and #B(j-1) > 0", "#[j = i-2] Q_a >= 1 and #(#[j = i-1] B >= 1) > 0"),
        ("⋀_{σ ∈ Σ} C_σ > 0 → B", "all(C_σ > 0 for σ in Σ) -> B"),
        ("B ∧ ⋁_{σ∈Σ} Q_σ ∨ C_σ = 1 ∧ B", "B and any(Q_σ or C_σ = 1 and B for σ in Σ)"),
        ("⋁_{σ ∈ Σ} Q_σ ∧ ⋀_{σ ∈ {a}} Q_σ", "any(Q_σ for σ in Σ) and all(Q_σ for σ in {a})"),
        ("⋁_{σ ∈ Σ} ⋀_{τ ∈ Σ, τ ≠ σ} C_σ > C_τ", "any(all(C_σ > C_τ for τ in Σ - {σ}) for σ in Σ)"),
        (
            "∑_{σ ∈ Σ} 2 * C_σ + 1 > max_{σ ∈ Σ} C_σ",
            "sum(2C_σ for σ in Σ) + 1 > max(C_σ for σ in Σ)",
        ),
        ("any(Q_σ for σ in Σ \\ {a})", "any(Q_σ for σ in Σ if σ != a)"),
        ("#[j < i, c_i + 1 = c_{j - 2}] > 0", "#[j < i, match([(2, 0, 1)])] true > 0"),
        ("match([(0, 1, -1),\n (1, 0, 0)]) > 0", "#[c_j = c_{i-1} - 1 ∧ c_{j-1} = c_i + 0] 1 > 0"),
        ("#[arity2] Q_a = #[match([])] B", "#[j = i - 2] Q_a = #B"),
    ],
)
def test_a_spelling(written, plain):
    assert crasp.parse(f"{START}Y := {written}") == crasp.parse(f"{START}Y := {plain}")


def test_line_numbers_full_stops_and_lone_formulas():
    plain = crasp.parse("C := #Q_a\nD := 2\nY := C = D")
    assert crasp.parse("1. C := #Q_a,\n(2) D = 2 (2)\n3: Y := C = D.  (3)") == plain
    assert crasp.parse("C := #Q_a, D := 2, Y := C = D") == plain
    assert crasp.parse("C := Q_a ?\n1 :\n2\nY := C = 1").accepts("a")
    dyck = crasp.parse("◁#[Q_(] = ◁#[Q_)] ∧ ◁#[◁#[Q_(] < ◁#[Q_)]] = 0")
    assert crasp.equivalent(dyck, crasp.load("dyck1"), alphabet="()")


NEW_WORDS = "exists forall all any sum for in mod match OUTPUT MOD Σ c_j cstar arity1 with"


@pytest.mark.parametrize("name", NEW_WORDS.split())
def test_no_name_is_taken_away(name):
    text = "alphabet for x in N_\nN(i) := Q_x\nY := #N(j) > 0 and N and\nN(i)"
    program = crasp.parse(text.replace("N", name))
    assert program.names == (name, "Y")
    assert program.accepts(["x"])
    assert crasp.parse(program.to_latex()) == program


def test_majority_over_26_symbols_is_three_lines_and_stays_so():
    program = crasp.parse(
        "alphabet a ... z\nC_σ := #Q_σ for σ in Σ\n"
        "OUTPUT(σ) := all(C_σ > C_τ for τ in Σ if τ != σ) for σ in Σ"
    )
    assert program.alphabet == tuple(string.ascii_lowercase)
    assert program.labels("abba") == ["a", None, "b", None]
    assert str(program).splitlines() == [
        'alphabet "a" ... "z"',
        "C_σ(i)    := #[j <= i] Q_σ(j) for σ in Σ",
        "OUTPUT(σ) := all(C_σ(i) > C_τ(i) for τ in Σ if τ != σ) for σ in Σ",
    ]
    trace = program.trace("abb")
    assert [" ".join(line.split()) for line in trace.format().splitlines()[2:]] == [
        "Q_a T F F",
        "Q_b F T T",
        "Q_σ (the other 24) F F F",
        "C_a 1 1 1",
        "C_b 0 1 2",
        "C_σ (the other 24) 0 0 0",
        "OUTPUT(a) T F F",
        "OUTPUT(b) F F T",
        "OUTPUT(σ) (the other 24) F F F",
        "OUTPUT a - b",
    ]
    assert len(trace.to_dict()["rows"]) == 3 * 26 + 1


def test_members_are_named_after_their_symbols():
    program = crasp.parse("""
        alphabet a "(" "}"
        P_{σ,τ} := Q_σ(i - 1) and Q_τ for σ, τ in Σ if σ < τ
        N_στ := #P_{σ,τ} for σ in {a} for τ in {"("}
        Next_σ := N_{a(} = 0 and not P_"a,}" for σ in alphabet
        Next_EOS := true""")
    assert program.names[:5] == ("P_{a,(}", 'P_"a,}"', 'P_"(,}"', "N_{a(}", "Next_a")
    assert program.stream().feed("a(").allowed == (None,)


def test_a_family_over_an_earlier_assignment_keeps_its_meaning_when_printed():
    program = crasp.parse("C_a = #Q_a\nD = any(C_σ > 0 for σ in {a})\nC_a = 0\nY = D")
    assert crasp.parse(str(program)).accepts("a")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Y := ∃[j ≤ i] Q_a and B", "∃[j ≤ i] (Q_a and B)"),
        ("Y := ▷#[Q_a] > 0", "RASP has"),
        ("Y := #[j <= i, c_{j+1} = c_i] Q_a > 0", "RASP has"),
        ("Y := #[j <= i, c_j != c_i] Q_a > 0", "matches look like"),
        ("Y := C_a(i - 1) > 0", "only a Boolean"),
        ("Y := C_a > 0 # B", "start comments with //"),
        ("Y := all(B, B)", "run over symbols"),
        ("Y := sum(Q_σ for σ in Σ) > 0", "expected a count"),
        ("Y := min(C_σ for σ in {a} if σ != a) > 0", "over no symbols"),
        ("Y := all(Q_σ for σ in {a, d})", '"d" is not in the alphabet'),
        ("Y := all(D_σ for σ in Σ)", "unknown name D_a"),
        ("Y := all(Q_σ for σ in Σ if σ != τ)", "neither a variable nor a symbol"),
        ("Y := all(any(Q_σ for σ in Σ) for σ in Σ)", "already has a meaning"),
        ("Y := all(Q_σ for σ in Γ)", "Σ or a set in braces"),
        ("Y := all(Q_σ for σ in {c, ..., a})", "dots"),
        ("Y := all(true for σ in {0, 2, ..., 8})", "could skip"),
        ("Y := all(true for σ in {0, ..., 999999999})", "the limit"),
        ("Y := all(true for σ, τ in {0, ..., 9999})", "which is the limit"),
        ("Y := " + " ∧ ".join(["⋁_{σ ∈ Σ} Q_σ"] * 201), "over 200 big operators"),
        ("Y := Q_σ for σ in Σ", "lacks its σ"),
        ("C_a := 1", "already defined on line 3"),
        ("C_τ := 1 for τ in {b}", "already defined on line 3"),
        ("D_σ := D_σ for σ in Σ", "unknown name D_a"),
        ("D_a := 1; D_b := true; Y := all(D_σ > 0 for σ in {a, b})", "expected a count"),
        ("OUTPUT(a) := C_a", "must be a Boolean"),
        ("OUTPUT(a) := B; Next_EOS := B", "cannot also define"),
    ],
)
def test_a_fault(text, words):
    with pytest.raises(crasp.ProgramError, match=r"^<string>:4:") as caught:
        crasp.parse(START + text)
    assert words in str(caught.value)


def test_sigma_needs_an_alphabet_and_a_broken_family_is_reported_once():
    with pytest.raises(crasp.ProgramError, match="Σ needs an alphabet") as caught:
        crasp.parse("C_σ := #Q_σ for σ in Σ\nY := C_a > 0")
    assert str(caught.value).count("<string>") == 1


PIECES = """
    # [ ] ( ) { } j i <= = c_j c_{i-1} match , Q_σ C_σ B σ in Σ for if all sum min ⋀_ ∑_ ∈ ∃
    exists -> 2 mod ≡ MOD_2^0 (i-1) (j) ... . - OUTPUT(σ) := a ; ◁# ⊤ and Q_ #cstar
"""


@settings(max_examples=17)
@given(piece_lists([*PIECES.split(), "\n"], 9))
def test_any_text_is_a_program_or_a_crasp_error(lists):
    for pieces, start in zip(lists, cycle(["Y := ", "D_σ := B for ", ""])):
        assert_a_program_or_a_crasp_error(pieces, start)


def assert_a_program_or_a_crasp_error(pieces, start):
    try:
        program = crasp.parse(START + start + " ".join(pieces) + "\nZ := B")
    except crasp.ProgramError:
        return
    assert crasp.parse(str(program)) == program
