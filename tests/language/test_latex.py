"""Programs pasted from LaTeX mean what their plain forms do, and errors point into the paste."""

from itertools import cycle

import pytest
from hypothesis import given, settings

import crasp

from support.generated import piece_lists, programs

MORE = "C_a := #Q_a\nC_b := #Q_b\nY := C_a > C_b"
ROWS = [
    r"C_{a}(i) &:= \# [j \leq i] \ Q_{a}(j)",
    r"C_b(i) &:= \#[j\le i]\;Q_b(j)",
    "Y(i) &:= C_a(i) > C_b",
]
CELLS = ["$" + row.replace("&:=", "$ & $:=$ & $") + "$" for row in ROWS]
INLINE = [row.replace("&", "") for row in ROWS]


def within(environment, rows, between=" \\\\\n", arguments=""):
    return f"\\begin{{{environment}}}{arguments}\n{between.join(rows)}\n\\end{{{environment}}}"


def error(text):
    with pytest.raises(crasp.ProgramError) as caught:
        crasp.parse(text, "p.tex")
    return str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        within("align*", ROWS),
        within("align", [row + r" \label{eq:x} \nonumber" for row in ROWS], r", \\[2pt] ") + ".",
        within("align", [row + r" && \text{how many $a$'s, or } b\text{'s}" for row in ROWS]),
        within("align", [row + r" \quad (\text{a count}) \tag{3}" for row in ROWS]),
        within("align", [row + r" \text{ the count so far}" for row in ROWS]),
        within("align", ROWS, " \\\\ % C_b := 0\n\\intertext{and so, with $x := y$,}\n"),
        within("align", ROWS, " & "),
        within("align", ROWS, "\n"),
        within("align", [row + r" && \text{a comment}" for row in ROWS], "\n"),
        within("alignat*", [row.replace("&:=", "&\n:=\n") for row in ROWS], arguments="{2}"),
        within("array", [f"({k}) & {row}" for k, row in enumerate(INLINE)], arguments="{rl}"),
        within("tabular", [row + " & the a's so far" for row in CELLS], arguments="{lcl}"),
        within(
            "algorithmic", [rf"\State ${row}$ \Comment{{it counts}}" for row in INLINE], "\n", "[1]"
        ),
        "$$" + within("split", ["& " + row for row in INLINE], r" \\ ").replace("\n", " ") + "$$",
        "\n".join(f"$${row} .$$" for row in INLINE),
        "\nand\n".join(f"\\[ {row} \\]" for row in INLINE),
        "$Q_a$\t\nQb\n" + "\n".join(row.replace(" & ", "\t") for row in CELLS) + "\n\n# the a's\n",
        "\n".join(f"{k}: {row}" for k, row in enumerate(INLINE)),
        " \\\\\n".join(ROWS),
        "\n".join(ROWS),
        "\\documentclass[a4paper]{article}\n\\usepackage{amsmath}\n"
        + within(
            "document",
            ["\\section{More}\nWe count both, in $O(n)$ steps:\n" + within("align", ROWS)],
        ),
        "\ufeff" + within("align*", ROWS).replace("\n", " \r\n\r\n"),
    ],
)
def test_layouts(text):
    assert crasp.parse(text) == crasp.parse(MORE)


@pytest.mark.parametrize(
    ("latex", "plain"),
    [
        (r"\neg Q_a \wedge (Q_b \vee \top) \lor \bot", "not Q_a and (Q_b or true) or false"),
        (r"Q_a \text{ and not } Q_b \textbf{ or } \mathrm{true}", "Q_a and not Q_b or true"),
        (r"\left(Q_\ell \implies Q_{\$}\right) \iff Q_\texttt{\#}", '(Q_ℓ -> "$") <-> "#"'),
        (r"\mathcal{Q}_{\langle \text{SEP}\rangle}(i) \land Q_{(}", '"⟨SEP⟩" and "("'),
        (r"2\,\#Q_a \cdot 3 \geqslant \min\bigl(1, \#1\bigr)", "2 * #Q_a * 3 >= min(1, #1)"),
        (r"\#Q_a \ne 1 \land \#Q_a \not= 2", "#Q_a != 1 and #Q_a != 2"),
        (
            r"\#_{j < i}\, Q_a(j) \lt \#\left[j \le i; i = j + 2\right] Q_b",
            "#[j<i] Q_a < #[j=i-2] Q_b",
        ),
        (r"\overleftarrow{\#}[Q_a \land \overleftarrow{\#}[b] = 0] > 1", "#(Q_a and #Q_b = 0) > 1"),
        (r"\overset{\leftharpoonup}{\#}[Q_a] > \mathop{\#}\limits^{\leftarrow} b", "#Q_a > #Q_b"),
        (r"\exists [j < i] \quad \mathrm{Q}_a(j)", "#[j < i] Q_a >= 1"),
        (r"i \bmod 2 = 0 \land i \equiv 1 \pmod{3}", "i % 2 = 0 and i % 3 = 1"),
        (r"\mathsf{MOD}_{4}^{3}(i) \lor i \not\equiv 0 \mod 5", "i % 4 = 3 or i % 5 != 0"),
        (r"i % 2 = 0 \land i \% 3 = 0 % a comment", "i % 2 = 0 and i % 3 = 0"),
        (r"Q_a && \neg Q_b", "Q_a and not Q_b"),
        (r"\#[j < i, c_{j - 1} = c_i + 1]\, Q_a > 0", "#[j < i, match([(1, 0, 1)])] Q_a > 0"),
        (r"(Q_a \mathrel{?} 1 : 2) > \#Q_b", "(Q_a ? 1 : 2) > #Q_b"),
        (
            r"\begin{cases} 1, & \text{if } Q_a \\ 2 & \text{otherwise.} \end{cases} > \#Q_b",
            "(Q_a ? 1 : 2) > #Q_b",
        ),
    ],
)
def test_spellings(latex, plain):
    assert crasp.parse(rf"Y \coloneqq {latex}") == crasp.parse(f"Y := {plain}")
    assert crasp.parse(latex) == crasp.parse(f"Y := {plain}")


def test_names():
    text = r"""\begin{gather}
        \phi_\text{low} \triangleq Q_a \\ \text{IS-LOW}'(i) \equiv \phi_{\mathrm{low}} \\
        C^{1}_{\Sigma} \gets \#1 \\
        \text{Bad}(i) \stackrel{\text{def}}{=} C_\Sigma^1 = 2\,\text{C}^1_\Sigma
    \end{gather}"""
    assert crasp.parse(text).names == ("φ_low", "IS_LOW'", "C1_Σ", "Bad")


def test_a_papers_own_macros():
    text = r"""
        \newcommand{\cnt}[2][j \le i]{\ensuremath{\textsc{\#}\left[#1\right]\; #2}}
        \newcommand*\is[1]{Q_{#1}(j)} \def\both#1#2{#1 \land #2}
        \DeclareMathOperator{\few}{Few}
        \[ \few := \both{\cnt{\is a} < 2}{\cnt[j < i]{\is{b}} = 0} \]"""
    assert crasp.parse(text) == crasp.parse("Few := #Q_a < 2 and #[j < i] Q_b = 0")


@pytest.mark.parametrize(
    "family",
    [
        r"C_\sigma(i) &:= \#Q_\sigma \quad \text{for all } \sigma \in \Sigma",
        r"C_\sigma(i) &:= \#Q_\sigma, && \forall \sigma \in \Sigma",
        r"C_\sigma(i) &:= \#Q_\sigma && \text{(one for each $\sigma \in \Sigma$)}",
        r"\text{The count of each }\sigma \in \Sigma\text{ so far} \\ C_\sigma(i) &:= \#Q_\sigma",
    ],
)
def test_families_and_labels(family):
    label = (
        r"\operatorname{OUTPUT}(\sigma) &:= \bigwedge_{\tau \in \Sigma \setminus \{\sigma\}} "
        r"C_\sigma > C_\tau \land \sum_\tau C_\tau > 1 \quad (\forall \sigma \in \Sigma)"
    )
    end = r"\text{OUTPUT}(\langle EOS \rangle) &:= \top"
    program = crasp.parse(
        r"$x^n$ over $\Sigma = \{a, \dots, c, \$\}$:" + "\n" + within("align", [family, label, end])
    )
    assert program == crasp.parse("""
        alphabet a b c "$"
        C_σ := #Q_σ for σ in Σ
        OUTPUT(σ) := all(C_σ > C_τ for τ in Σ if τ != σ) and sum(C_τ for τ in Σ) > 1 for σ in Σ
        OUTPUT(EOS) := true""")


@pytest.mark.parametrize(
    ("text", "culprit", "words"),
    [
        (r"Y &:= \#Q_a \preceq 1", r"\preceq", r"unknown LaTeX macro \preceq"),
        (r"Y &:= Q_{\mysep}", r"\mysep", r"unknown LaTeX macro \mysep"),
        (r"Y &:= \#[j \leq i] \quad Q_{\ell}(i) > 0", "(i)", "write (j)"),
        (r"A &:= Q_a \\ Y &:= \mathrm{Bb}_{x} \land A", r"Bb}_{x", "unknown name Bb_x"),
        (r"G_{ab} &:= \#Q_a = 1 \\ G_{a b} &:= \#Q_a < 2", "G_{a b", "C_a = C_b = C_c"),
        (r"Y &:= \overrightarrow{\#}[Q_a] > 0", r"\overrightarrow{\#", "RASP has"),
        (r"Y &:= \#[j \geq i] Q_a > 0", r"\#[j \geq i] Q_a", "RASP has"),
        (r"Y &:= Q_a & Q_b", "Q_b", "expected an operator"),
        (r"Y &:= Q_a \text{ unless } Q_b", " unless ", "expected an operator"),
        (r"Y &:= Q_a \quad \text{xor} \quad Q_b", "xor", "expected an operator"),
        (r"Y &:= Q_a \\ \text{Now let } Z(i) = Q_b", "Now let ", "expected :="),
        ("C &:= \\#Q_a \\\\ Y &:= 0 = C % 2", None, "expected = after 2"),
        (r"Y &:= \#Q_a < 10^3", "^3", "no powers"),
        (r"Y &:= Q_a \\ \text{Now let } Z = \#Q_b > 0", "Now let ", "expected :="),
        (
            r"Y_q &:= Q_q && \text{(one for each $q \in \Gamma$)}",
            "Y_q",
            "Σ or a set in braces, not Γ",
        ),
        (r"Y &:= \mathrm{Q_a \land Q_b", "{", "never closed"),
        (r"\newcommand{\x}{\x} Y &:= \x", r"\x", "using itself"),
        (r"\newcommand{\x}[1]{#1#1\x{#1#1}} Y &:= \x{b}", None, "using itself"),
        (r"\newcommand{\x}{#[j<i]} Y &:= \x Q_a", "#", "no such parameter"),
        (r"\def\x#1.{#1} Y &:= Q_a", r"\def", "only simple macros"),
        (r"Y &:= Q" + "_{a" * 60 + "}" * 60, "_", "nested over 50"),
    ],
)
def test_a_fault_is_shown_in_the_paste(text, culprit, words):
    message = error("\\begin{align}\n" + text + "\n\\end{align}")
    assert message.startswith("p.tex:2:")
    assert words in message
    _, line, carets, *_ = message.splitlines()
    marked = "".join(x for x, caret in zip(line, carets, strict=False) if caret == "^")
    assert culprit in (marked, None)


def test_plain_programs_are_not_taken_for_latex():
    program = crasp.parse('Y := "\\\\" & "$" & i % 2 = 0  // costs $5, or \\euro 4')
    assert program.alphabet == ("\\", "$")


@given(programs())
def test_generated_programs_read_back(generated):
    program = crasp.parse(generated.text)
    assert crasp.parse(program.to_latex()) == program


AWKWARD = r'a i EOS <b> % \x $_^&#~ { } é Σ 語 -- , " // … [U+0041] and σ ( ) 0 x,y'
NAMES = """Q_a _x y_ a_b_c for all Σ A′ B'' C_{(} C_"{" 語 MOD OUTPUT min_x a_b_{(}"""


def test_awkward_names_and_symbols_read_back():
    symbols = AWKWARD.split()
    builder = crasp.Builder(symbols)
    names = NAMES.split()
    defined = [builder.define(name, symbol) for name, symbol in zip(names, symbols, strict=False)]
    for symbol, formula in zip(symbols, defined + symbols[len(names) :], strict=True):
        builder.allow(symbol, formula)
    builder.allow(None, crasp.symbol("a"))
    program = builder.build()
    labelled = crasp.parse(
        str(program).split("\n")[0] + '\nC_σ := Q_σ and "σ" for σ in Σ if σ != "σ"\n'
        'OUTPUT(σ) := C_σ for σ in {"i", ","}\n'
        'OUTPUT("σ") := Q_σ for σ in {"}"}\nOUTPUT(")") := true'
    )
    for each in (program, labelled):
        assert crasp.parse(each.to_latex()) == crasp.parse(str(each)) == each


PIECES = r"""
    \# [ ] j i \le Q _ ^ { } \{ \} a \sigma \in \Sigma \text \texttt \mathrm $ $$ & \\ := = ( ) , 1
    ' \quad \sum \bigwedge \exists \forall \begin{cases} \end{cases} \begin{align} \newcommand \def
    \x \left . OUTPUT \dots for \pmod \equiv \overleftarrow \overset % \not c_j \setminus \char "
"""


@settings(max_examples=17)
@given(piece_lists([*PIECES.split(), "\n", " "], 10))
def test_any_latex_is_a_program_or_a_crasp_error(lists):
    for pieces, defines in zip(lists, cycle([True, False])):
        assert_a_program_or_a_crasp_error(pieces, defines)


def assert_a_program_or_a_crasp_error(pieces, defines):
    try:
        program = crasp.parse(r"\Sigma = \{a, b\} \\ " + "Y := " * defines + "".join(pieces))
    except crasp.ProgramError:
        return
    assert crasp.parse(program.to_latex()) == program
