"""LaTeX for names, symbols and programs. It needs amsmath, and treats users' text as text."""

from __future__ import annotations

import re
import unicodedata

from crasp.language.listing import Listing
from crasp.language.names import subscript
from crasp.language.printer import Notation, format_expression

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_LETTERS = {"ℓ": r"\ell"} | {
    unicodedata.lookup(
        f"GREEK {'CAPITAL' if name.istitle() else 'SMALL'} LETTER "
        + name.upper().replace("LAMBDA", "LAMDA")
    ): "\\" + name
    for name in _GREEK.split()
}
_SPELLINGS = {
    "not": r"\neg",
    "and": r"\land",
    "or": r"\lor",
    "<=": r"\leq",
    ">=": r"\geq",
    "!=": r"\neq",
    "*": r"\cdot",
    "%": r"\bmod",
    "?": r"\mathrel{?}",
    "true": r"\top",
    "false": r"\bot",
    "min": r"\min",
    "max": r"\max",
    "#": r"\#",
    "]": r"]\;",
}
_SPELLED = re.compile("|".join(map(re.escape, _SPELLINGS)))


def _character(character: str) -> str:
    """One character for the typewriter font, which has all of ASCII in place."""
    if character in _LETTERS:
        return rf"\ensuremath{{{_LETTERS[character]}}}"
    if character in '\\{}$&#^_%~"`-<>,':  # special, or apt to form a ligature
        return rf"{{\char{ord(character)}}}"
    # pdfLaTeX stops at a character that its fonts lack, so only Western letters go in as they are.
    if character.isprintable() and (character.isascii() or character in "àáâäçèéêëìíîïñòóôöùúûü"):
        return character
    return f"[U+{ord(character):04X}]"


def symbol(text: str) -> str:
    """A symbol, for math mode."""
    return _LETTERS.get(text) or rf"\texttt{{{''.join(map(_character, text))}}}"


def _word(text: str) -> str:
    if re.fullmatch(r"[A-Za-z]|[0-9]+", text):
        return text
    return rf"\mathit{{{text}}}" if re.fullmatch(r"[A-Za-z0-9]+", text) else symbol(text)


def name(text: str) -> str:
    """A definition's name or a symbol test, for math mode, with its subscript lowered."""
    bare = text.rstrip("'′")
    primes = "'" * (len(text) - len(bare))
    stem, _, rest = bare.partition("_")
    if not (stem and rest):
        return _word(bare) + primes
    return f"{_word(stem)}{primes}_{{{_word(subscript(bare))}}}"


def format_program(listing: Listing) -> str:
    notation = Notation(
        name,
        symbol=lambda text: f"Q_{{{_word(text)}}}",
        fixed=lambda text: _SPELLED.sub(lambda match: _SPELLINGS[match[0]], text),
    )
    lines = [
        f"  {name(definition.name)}(i) &:= {format_expression(definition.value, notation)}"
        for definition in listing.definitions
    ]
    return "\\begin{align*}\n" + " \\\\\n".join(lines) + "\n\\end{align*}"
