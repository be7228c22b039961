"""Reading a large generator quickly. Its lines are many, and most say what an earlier one does.

In a run of plain `Next_` lines, those that repeat a right-hand side are taken out of the text, and
put back as definitions once the rest has been parsed.
"""

from __future__ import annotations

import re
from dataclasses import replace

from crasp.language.listing import BadOutput, Listing
from crasp.language.names import plain_name
from crasp.language.nodes import Definition

FEWEST = 50  # repeats that are worth taking out

# A right-hand side here has no comment, no further statement and no variable.
_LINE = re.compile(r'\s*(Next_(?:\w+|"[^"\\\s]+"))(?:\(i\))? *:= *([^;/≔≡←≜∀∈]+)')
_NOT_PLAIN = ("\\", "$", "/*", "ALPHABET")

Repeats = dict[str, list[tuple[str, str]]]
"""After each name that stays: the names that were taken out, each with that of its original."""


def without_repeats(text: str) -> tuple[str, Repeats]:
    if text.count("Next_") < FEWEST or any(sign in text for sign in _NOT_PLAIN):
        return text, {}
    lines, kept = text.split("\n"), []
    found = list(map(_LINE.fullmatch, lines))
    repeats: Repeats = {}
    originals: dict[str, str] = {}
    latest = ""
    # Only the line that follows shows that a statement has ended.
    for line, match, following in zip(lines, found, [*found[1:], None], strict=True):
        if not (match and following) or ":=" in match[2] or "for" in match[2]:
            originals = {}
        elif match[2] in originals:
            repeats.setdefault(latest, []).append((plain_name(match[1]), originals[match[2]]))
            continue
        else:
            originals[match[2]] = latest = plain_name(match[1])
        kept.append(line)
    return ("\n".join(kept), repeats) if sum(map(len, repeats.values())) >= FEWEST else (text, {})


def with_repeats(listing: Listing, repeats: Repeats) -> Listing | None:
    """None if anything is amiss, in which case the whole text has to be parsed."""
    named = {definition.name: definition for definition in listing.definitions}
    definitions = []
    for definition in listing.definitions:
        definitions.append(definition)
        for name, original in repeats.get(definition.name, ()):
            if original not in named or named[original].line:
                return None
            definitions.append(Definition(name, named[original].value, named[original].boolean))
    whole = replace(listing, definitions=tuple(definitions))
    if len(whole.types) < len(named) + sum(map(len, repeats.values())):
        return None
    try:
        whole.check_outputs()
    except BadOutput:
        return None
    return whole
