"""Reading a program from a paper's LaTeX, by turning it into the plain text that the parser takes.

`macros` expands the paper's own macros, `translator` turns the rest into plain signs and names,
and `rows` sets the comments apart. Each piece keeps its place, so errors point into the paste.
"""

from itertools import accumulate

from crasp.language.diagnostics import Source, Span
from crasp.language.latex.macros import expanded
from crasp.language.latex.rows import lines
from crasp.language.latex.translator import translated


def plain_source(pasted: str, limit: int) -> Source:
    """A `Diagnostic` from here has offsets into the pasted text. `limit` is on LaTeX's tokens."""
    pieces = list(lines(translated(expanded(pasted, limit))))
    offsets = list(accumulate((len(piece.text) for piece in pieces[:-1]), initial=0))
    origins = [Span(piece.start, piece.end) for piece in pieces]
    return Source("".join(piece.text for piece in pieces), pasted, offsets, origins)
