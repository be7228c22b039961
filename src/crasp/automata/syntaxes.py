"""Which syntax a pattern is in, when nobody says. `(ab+ba)*` is a pattern in both."""

from __future__ import annotations

from collections.abc import Sequence

from crasp.automata.notation import SYNTAXES, Syntax
from crasp.automata.pattern import Pattern, PatternError
from crasp.base.errors import RegexError
from crasp.base.text import shortened

_CHOOSE = "say which you mean with --syntax python or --syntax textbook, or syntax= in Python"


def readings(text: str, alphabet: tuple[str, ...], syntax: Syntax | None) -> list[Pattern]:
    """The pattern in each syntax that it may be in, Python's first."""
    if syntax is not None:
        return [Pattern(text, alphabet, syntax)]
    found, faults = [], []
    for candidate in SYNTAXES:
        try:
            found.append(Pattern(text, alphabet, candidate, guessed=True))
        except PatternError as fault:
            faults.append(fault)
    if not found:  # The syntax that got further is the one that was meant.
        raise RegexError(str(max(faults, key=lambda fault: fault.offset)))
    if found[-1].syntax == "python":  # Its repeats cannot be sets, and need no remark.
        found[0].signs.pop("{x,y}", None)
    # Whoever writes ⁺ for one or more does not also write + for it.
    return found[-1:] if "⁺" in found[0].signs else found


def describe(pattern: object) -> str | None:
    """How a pattern's signs that have two meanings were read, if the user did not say."""
    if not (isinstance(pattern, Pattern) and pattern.guessed and (meanings := _meanings(pattern))):
        return None
    return f"{meanings}, as in {'Python' if pattern.syntax == 'python' else 'textbooks'}"


def check_agreement(sources: Sequence[object], verdicts: Sequence[str]) -> None:
    """A pattern's two readings must have one verdict."""
    if len(set(verdicts)) == 1:
        return
    found = [source for source in sources if isinstance(source, Pattern)]
    lines = [f"{shortened(found[0].text)} can be read in two ways, and the verdicts differ:"]
    lines += (
        f"  {pattern.syntax + ':':9} {verdict}, if {_meanings(pattern)}"
        for pattern, verdict in zip(found, verdicts, strict=True)
    )
    raise RegexError("\n".join([*lines, _CHOOSE]))


def _meanings(pattern: Pattern) -> str:
    plus, braces = ("one or more", "a repeat") if pattern.syntax == "python" else ("union", "a set")
    parts = [f"+ is read as {plus}"] * ("x+y" in pattern.signs)
    parts += [f"{{…}} is read as {braces}"] * ("{x,y}" in pattern.signs)
    return " and ".join(parts)
