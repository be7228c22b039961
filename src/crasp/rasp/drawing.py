"""`draw`, which gives a picture as a value, as in RASPy."""

from __future__ import annotations

from dataclasses import dataclass

from crasp.base.errors import RaspError
from crasp.rasp.expressions import EXAMPLE, Input, Key, Query, Selector, SOp, raw
from crasp.rasp.results import RaspTrace, Sel, Seq


@dataclass(frozen=True, repr=False)
class Picture:
    """It draws itself in a notebook, and prints as a table elsewhere."""

    html: str
    text: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text


def draw(
    subject: SOp | Selector | Key | Query | Seq | RaspTrace, tokens: Input | None = None
) -> Picture:
    """A picture of an expression on these tokens, or on "hello", or of a result."""
    if isinstance(subject, Key | Query):
        subject = subject.sop.name(type(subject).__name__.lower())
    if isinstance(subject, SOp | Selector):
        subject = subject(EXAMPLE if tokens is None else tokens)
    elif not isinstance(subject, Seq | RaspTrace):
        raise RaspError(
            f"draw takes a sequence, a selector or a result of one, not {type(subject).__name__}"
        )
    elif tokens is not None:
        raise RaspError("a result is drawn on the tokens that it came from; give no others")
    if isinstance(subject, Sel | RaspTrace):
        return Picture(subject._repr_html_(), repr(subject))
    if (trace := subject.trace()) is None:
        return draw(raw(subject), range(len(subject)))
    return Picture(subject._repr_html_() or "", repr(trace))
