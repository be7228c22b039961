"""What subscripts and superscripts mean: part of a name, a count's range, or a variable's set."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crasp.base.alphabet import quote
from crasp.language.latex.macros import Bit
from crasp.language.latex.pieces import BLANK, Piece, spanning, tight, unknown
from crasp.language.names import markup_in, subscripted


def arrow(above: Sequence[Piece], place: Bit | Piece) -> list[Piece]:
    """The direction of a count, from what is drawn over its sign."""
    text = tight(above)
    sign = "◁" if set(text) & set("←↼◁") else "▷" if set(text) & set("→⇀▷") else "^"
    return [spanning(f" {sign}", place, place)]


def with_scripts(
    base: Piece, below: list[Piece], above: list[Piece], primes: str, mark: Bit
) -> list[Piece]:
    """`mark` is the first of the signs that follow the base."""
    stem, lower, upper = base.text.strip(), tight(below), tight(above)
    last = max([base, *below, *above], key=lambda piece: piece.end)
    if stem in ("#", "∃", "∀"):
        brackets = [spanning("[", mark, mark), *map(_in_line, below), spanning("]", last, last)]
        return [
            *arrow(above, base) * bool(above),
            base._replace(text=stem),
            *brackets * bool(below),
        ]
    if not above and (stem in ("⋀", "⋁", "∑") or (stem in ("min", "max", "Σ") and "∈" in lower)):
        end = spanning(" ∈ Σ" * ("∈" not in lower) + " } ", last, last)
        return [base._replace(text=f" {stem}_{{ "), *map(_in_line, below), end]
    if macro := unknown([base, *below, *above]):
        return macro
    if stem.upper() == "MOD" and lower.isdigit() and upper.isdigit():
        return [spanning(f"MOD_{lower}^{upper}", base, last)]
    if not re.search(r"[^\W\d]\w*$", stem) or not re.fullmatch(r"\w*", upper):
        # This is no name, as in 2^k. The parser will object, unless it is in a comment.
        return [base, spanning(f"^{upper}{lower}{primes}", mark, last)]
    name = _lowered(stem + upper, below) if lower else stem + upper
    return [spanning(" " * base.text.startswith(" ") + name + primes + " ", base, last)]


def _in_line(piece: Piece) -> Piece:
    """The rows of a \\substack become a list."""
    if piece.kind == "row":
        return piece._replace(text=", ", kind="math")
    return piece._replace(kind="space") if piece.kind in BLANK else piece


def _lowered(stem: str, below: list[Piece]) -> str:
    text, is_typed = tight(below), any(piece.kind == "literal" for piece in below)
    if re.fullmatch('".+"', text) and not is_typed:
        return f"{stem}_{text}"
    name = subscripted(stem, text)
    return f"{stem}_{quote(text)}" if is_typed and markup_in(name) else name
