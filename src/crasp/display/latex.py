"""LaTeX for names, symbols and programs. It needs amsmath, and treats users' text as text."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from crasp.base.alphabet import unquote
from crasp.base.outputs import EOS
from crasp.language import nodes as n
from crasp.language.latex.signs import LETTERS
from crasp.language.listing import Listing
from crasp.language.names import OUTPUT, next_name, split_name
from crasp.language.printer import LOOSEST, Notation, format_line

_LETTERS = {letter: macro for macro, letter in LETTERS.items()}
_SPELLINGS = {
    "not": r"\neg",
    " and ": r" \land ",
    " or ": r" \lor ",
    " for ": r" \quad\text{for } ",
    " if ": r" \text{ if } ",
    " in ": r" \in ",
    "<->": r"\leftrightarrow",
    "->": r"\to",
    "<=": r"\leq",
    ">=": r"\geq",
    "!=": r"\neq",
    "*": r"\cdot",
    "%": r"\bmod",
    "?": r"\mathrel{?}",
    "...": r"\dots",
    "true": r"\top",
    "false": r"\bot",
    "min": r"\min",
    "max": r"\max",
    "#": r"\#",
    "]": r"]\;",
}
_SPELLED = re.compile("|".join(map(re.escape, _SPELLINGS)))
_BIG = {"all": "bigwedge", "any": "bigvee", "sum": "sum", "min": "min", "max": "max"}


def _character(character: str) -> str:
    """One character for the typewriter font, which has all of ASCII in place."""
    if character in _LETTERS:
        return rf"\ensuremath{{{_LETTERS[character]}}}"
    if (
        character in '\\{}$&#^_%~"`-<>,[/'
    ):  # special here or when read back, or apt to form a ligature
        return rf"{{\char{ord(character)}}}"
    # pdfLaTeX stops at a character that its fonts lack, so only Western letters go in as they are.
    if character.isprintable() and (character.isascii() or character in "àáâäçèéêëìíîïñòóôöùúûü"):
        return character
    return f"[U+{ord(character):04X}]"


def _typed(text: str) -> str:
    return rf"\texttt{{{''.join(map(_character, text))}}}"


def symbol(text: str) -> str:
    """A symbol, for math mode."""
    return _LETTERS.get(text) or _typed(text)


def _word(text: str) -> str:
    if re.fullmatch(r"[A-Za-z]|[0-9]+", text):
        return text
    return rf"\mathit{{{text}}}" if re.fullmatch(r"[A-Za-z0-9]+", text) else symbol(text)


def name(text: str) -> str:
    """A definition's name or a symbol test, for math mode, with its subscript lowered."""
    stem, lower, primes = split_name(text)
    if not (stem and lower) or "′" in primes or re.search(r'_[^{"].*_[{"]|^OUTPUT\(', text):
        return _word(text.rstrip("'")) + "'" * (len(text) - len(text.rstrip("'")))
    lower = _quoted(lower) if text == next_name(EOS) else _word(lower)
    return f"{_word(stem)}{primes}_{{{lower}}}"


def _quoted(text: str) -> str:
    """A symbol that would otherwise be read as part of a name, or as a variable."""
    return rf"\text{{\textquotedblleft}}{_typed(text)}\text{{\textquotedblright}}"


class _Latex(Notation):
    def name(self, text: str) -> str:
        return name(text)

    def symbol(self, text: str) -> str:
        return _typed(text)

    def quoted(self, symbol: str) -> str:
        return _quoted(symbol)

    def fixed(self, text: str) -> str:
        return _SPELLED.sub(lambda match: _SPELLINGS[match[0]], text)

    def test(self, symbol: str, variables: Collection[str]) -> str:
        is_clear = f"Q_{symbol}" not in self.defined and not self.has_variable(symbol, variables)
        return f"Q_{{{_word(symbol) if is_clear else _quoted(symbol)}}}"

    def label(self, head: str, variables: Collection[str]) -> str:
        inside = name(head) if head in variables else self.symbol(unquote(head))
        return rf"\mathrm{{{OUTPUT}}}({inside})"

    def over(self, node: n.Over) -> tuple[int, str, str]:
        ranges, conditions = self.clauses(node.binders)
        return LOOSEST, rf"\{_BIG[node.function]}_{{{', '.join(ranges + conditions)}}} (", ")"

    def set(self, symbols: Sequence[str] | None) -> str:
        return r"\Sigma" if symbols is None else rf"\{{{', '.join(self.items(symbols))}\}}"


def format_program(listing: Listing) -> str:
    """It reads back as the same program."""
    notation = _Latex(listing.types)
    lines = [r"& \#\mathit{cstar}"] * listing.objects
    lines += [rf"\Sigma &= {notation.set(listing.declared)}"] * bool(listing.declared)
    lines += [" &:= ".join(format_line(line[0], notation)) for line in listing.lines]
    return "\\begin{align*}\n  " + " \\\\\n  ".join(lines) + "\n\\end{align*}"
