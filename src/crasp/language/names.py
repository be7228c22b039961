"""The spelling of names, and of the names that stand for symbols."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping

from crasp.base.alphabet import quote, unquote
from crasp.base.outputs import EOS

NEXT_EOS = "Next_EOS"
OUTPUT = "OUTPUT"
_NEXT = "Next_"
_ENDS = ("<EOS>", "<eos>", "⟨EOS⟩")  # other spellings of that label
_BARE = re.compile(r"\w+")
_PART = re.compile(r"[^\W_]+")  # of a subscript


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
    if name.startswith(('Next_"', "Next_{")):
        return next_name(subscript(name))
    if '_"' not in name or name.startswith(("Q_", f"{OUTPUT}(")):
        return name
    stem, text, primes = split_name(name)
    return subscripted(stem, text) + primes


def split_name(name: str) -> tuple[str, str, str]:
    """What stands before the first underscore, the subscript after it, and the primes."""
    bare = name.rstrip("'′")
    return bare.partition("_")[0], subscript(bare), name[len(bare) :]


def subscripted(stem: str, text: str) -> str:
    """Such as `C_a`, `C_{(}` or `C_"{"`."""
    if re.fullmatch(r"\w+", text):
        return f"{stem}_{text}"
    return f"{stem}_{quote(text)}" if re.search(r'[{}"]', text) else f"{stem}_{{{text}}}"


def _variables(part: str, known: Container[str]) -> list[str]:
    """A part of a subscript is one variable, or several of one letter, or plain text."""
    return [part] if part in known else list(part) if all(x in known for x in part) else []


def variables_in(name: str, known: Container[str]) -> list[str]:
    """Those in the subscript of a name."""
    return [x for part in _PART.findall(split_name(name)[1]) for x in _variables(part, known)]


def filled(text: str, values: Mapping[str, str]) -> str:
    """A subscript with symbols in place of its variables."""
    if text in values:
        return values[text]
    return _PART.sub(lambda x: "".join(values[v] for v in _variables(x[0], values)) or x[0], text)


def member_name(name: str, values: Mapping[str, str]) -> str:
    """`C_a`, given `C_σ` and the symbol that σ stands for."""
    stem, text, primes = split_name(name)
    if f"{stem}_" == _NEXT and not primes and name != NEXT_EOS:
        return next_name(filled(text, values))
    return subscripted(stem, filled(text, values)) + primes if text else name


def label_row(label: str, number: int) -> str:
    """The name of the first line that gives this label, of the second, and so on."""
    return label_name(label) + f"_{number}" * (number > 1)


def plain_label(label: str) -> str:
    return EOS if label in _ENDS else label


def label_name(label: str, variables: Container[str] = ()) -> str:
    """The head of a line that gives this label."""
    bare = re.fullmatch(r"\w+", label) and label not in ("i", "j") and label not in variables
    return f"{OUTPUT}({label if bare else quote(label)})"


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
    bare = _BARE.fullmatch(symbol) and stem + symbol not in taken
    return stem + (symbol if bare else quote(symbol))
