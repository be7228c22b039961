"""What LaTeX's own macros and environments mean in a program."""

import unicodedata


def _named(pairs: dict[str, str]) -> dict[str, str]:
    return {f"\\{name}": text for text, names in pairs.items() for name in names.split()}


def _macros(names: str) -> set[str]:
    return set(_named({"": names}))


_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
LETTERS = _named({"ℓ": "ell", "ϕ": "varphi", "ϵ": "varepsilon", "ϑ": "vartheta", "ϱ": "varrho"}) | {
    f"\\{name}": unicodedata.lookup(
        f"GREEK {'CAPITAL' if name.istitle() else 'SMALL'} LETTER "
        + name.upper().replace("LAMBDA", "LAMDA")
    )
    for name in _GREEK.split()
}
# These can be part of a name or a symbol.
CHARACTERS = LETTERS | {f"\\{sign}": sign for sign in "#$%&_"} | _named({
    "⟨": "langle", "⟩": "rangle", "'": "prime", "\\": "backslash textbackslash", "<": "textless",
    ">": "textgreater", "“": "textquotedblleft", "”": "textquotedblright", "[": "lbrack",
    "]": "rbrack", "(": "lparen", ")": "rparen", "_": "textunderscore", "⊢": "vdash", "⊣": "dashv",
    "□": "square Box", "⊔": "sqcup", "⋉": "ltimes", "⋊": "rtimes", "⋆": "star", "†": "dagger",
})  # fmt: skip
OPERATORS = _named({
    "≤": "le leq leqslant", "≥": "ge geq geqslant", "≠": "ne neq", "<": "lt", ">": "gt",
    "∧": "land wedge", "∨": "lor vee", "¬": "neg lnot", "⊤": "top", "⊥": "bot",
    "→": "to rightarrow longrightarrow Rightarrow Longrightarrow implies",
    "↔": "leftrightarrow longleftrightarrow Leftrightarrow Longleftrightarrow iff",
    ":=": "coloneqq coloneq Coloneqq defeq eqdef triangleq", "←": "gets leftarrow", "≡": "equiv",
    "*": "cdot times ast", "mod": "bmod mod", "∃": "exists", "∀": "forall", "∈": "in",
    "∖": "setminus smallsetminus", "⋀": "bigwedge", "⋁": "bigvee", "∑": "sum", "min": "min",
    "max": "max", "…": "dots ldots cdots dotsc", ":": "colon", "◁": "triangleleft lhd",
    "▷": "triangleright rhd", "↼": "leftharpoonup", "⇀": "rightharpoonup",
})  # fmt: skip
ARROWS = _named({"◁": "overleftarrow overleftharpoon", "▷": "overrightarrow overrightharpoon vec"})

SPACES = {"~", "\\ ", "\\\n", *_macros(", : ; ! > / thinspace medspace thickspace enspace space")}
GAPS = _macros("quad qquad hfill hskip")  # which may come before a comment
ROWS = _macros("\\ cr newline tabularnewline par item State STATE Statex")
SILENT = _macros(
    "left right middle big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr Biggl Biggr limits "
    "nolimits displaystyle textstyle scriptstyle nonumber notag hline toprule midrule bottomrule "
    "centering noindent allowdisplaybreaks tiny scriptsize footnotesize small normalsize large rm "
    "bf it sf tt sc cal em sffamily ttfamily rmfamily bfseries itshape scshape xspace relax "
    "smallskip medskip bigskip qedhere maketitle allowbreak strut protect"
)
# So many arguments are dropped, with any in square brackets.
DROPPING = dict.fromkeys(_macros(
    "label tag color vspace hspace phantom hphantom vphantom cline cmidrule usepackage "
    "documentclass textcolor colorbox pagestyle"
), 1) | dict.fromkeys(_macros("setlength multicolumn multirow"), 2)  # fmt: skip
FONTS = _macros(
    "mathit mathrm mathsf mathbf mathcal mathbb mathscr mathfrak mathnormal boldsymbol bm "
    "operatorname ensuremath mathop mathrel mathbin mathord boxed smash substack"
)
TEXT = _macros("text textrm textsf textit textbf textsc textnormal textup emph mbox hbox")
TYPEWRITER = _macros("texttt mathtt")
REMARKS = _macros(
    "intertext shortintertext Comment COMMENT caption footnote section subsection subsubsection "
    "paragraph title author date"
)

DELIMITERS = {"$": "$", "$$": "$$", "\\(": "\\)", "\\[": "\\]"}
MATH = {
    "align", "aligned", "alignat", "alignedat", "array", "cases", "displaymath", "eqnarray",
    "equation", "flalign", "gather", "gathered", "math", "multline", "split",
}  # fmt: skip
TABLES = {"tabular", "tabularx", "longtable"}
ARGUMENTS = dict.fromkeys(["alignat", "alignedat", "array", "minipage", *TABLES], 1)
ARGUMENTS["tabularx"] = 2

KEYWORDS = {
    "and", "or", "not", "if", "else", "for", "all", "each", "every", "in", "with", "where", "mod",
    "true", "false",
}  # fmt: skip
