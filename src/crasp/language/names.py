"""The spelling of names, and of the names that stand for symbols."""

from __future__ import annotations

import re
from collections.abc import Container

from crasp.base.alphabet import quote, unquote

NEXT_EOS = "Next_EOS"
_NEXT = "Next_"


def subscript(name: str) -> str:
    """The symbol in a name such as `Q_a`, `Q_{(}` or `Next_"("`."""
    rest = name.partition("_")[2]
    if rest.startswith('"'):
        return unquote(rest)
    return rest[1:-1] if rest.startswith("{") and rest.endswith("}") else rest


def markup_in(written: str) -> str | None:
    """What looks like LaTeX, an escape or a list in a symbol such as `Q_{\\ell}` or `"\\n"`."""
    if '"' in written:
        return "the backslash" if "\\" in re.sub(r'\\["\\]', "", written) else None
    inner = subscript(written)
    if re.search(r"\\.|\$.+\$", inner):
        return "the LaTeX"
    if re.search(r".,.", inner):
        return "the comma"
    return "the quotation marks" if re.fullmatch(r"['`‘“].+['`’”]", inner) else None


def plain_name(name: str) -> str:
    """One spelling for each name: `C_{bab}` is `C_bab`, and `Next_{(}` is `Next_"("`."""
    name = re.sub(r"(?<=_)\{(\w+)\}(?=['′]*$)", r"\1", name) if "{" in name else name
    return next_name(subscript(name)) if name.startswith(('Next_"', "Next_{")) else name


def symbol_test(symbol: str, defined: Container[str] = ()) -> str:
    return _subscripted("Q_", symbol, defined)


def next_name(symbol: str) -> str:
    """The definition that says when a generator may produce this symbol."""
    return _subscripted(_NEXT, symbol, [NEXT_EOS])


def next_symbol(name: str) -> str | None:
    """The inverse of `next_name`."""
    symbol = subscript(name) if name.startswith(_NEXT) else ""
    return symbol if symbol and next_name(symbol) == name else None


def fresh(name: str, taken: Container[str]) -> str:
    """The name, with as many primes as it takes to be new."""
    while name in taken:
        name += "'"
    return name


def _subscripted(stem: str, symbol: str, taken: Container[str]) -> str:
    bare = re.fullmatch(r"\w+", symbol) and stem + symbol not in taken
    return stem + (symbol if bare else quote(symbol))
