"""Reading an alphabet as people type it: `ab`, `the cat`, `a, b`, `{a,b}` or `"a" ","`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NoReturn

from crasp.base.alphabet import checked_symbol, quote, unquote
from crasp.base.errors import ProgramError
from crasp.base.text import composed, shortened

_SEPARATORS = {",", ";"}
_QUOTED = r"""(?:"(?:[^"\\]|\\.)+"|'[^']+'|“[^”]+”|‘[^’]+’)(?![^\s,;])"""
_ITEM = re.compile(rf"(?:({_QUOTED})|([^\s,;]+))\s*([,;]?)\s*")
_BRACKETED = re.compile(r"(?:\w+\s*=\s*)?(\{[^{}]+\}|\[[^][]+\]|\([^()]+\))")
_RANGES = "|".join(f"(?<![{x}])[{x}][-–][{x}](?![{x}])" for x in ("a-z", "A-Z", "0-9"))
_SHORTHAND = re.compile(rf"{_RANGES}|\w(\.\.+|…)\w|\w[\s,]+(\.\.+|…)[\s,]+\w|^\w+(\|\w+)+$")


def symbols_of(symbols: Iterable[str]) -> tuple[str, ...]:
    """A string's characters, or the items of a list, checked as symbols."""
    if not isinstance(symbols, Iterable):
        raise ProgramError(
            f"expected a string or a list of symbols, not {shortened(repr(symbols))}"
        )
    listed = tuple(map(checked_symbol, composed(symbols) if isinstance(symbols, str) else symbols))
    return tuple(sorted(listed)) if isinstance(symbols, set | frozenset) else listed


def read_alphabet(alphabet: Iterable[str], named: Collection[str] = ()) -> tuple[str, ...]:
    """The distinct symbols of a list or a text. `named` are those of the programs at hand."""
    listed = split_alphabet(alphabet, named) if isinstance(alphabet, str) else alphabet
    symbols = tuple(dict.fromkeys(symbols_of(listed)))
    if not symbols:
        raise ProgramError("an alphabet needs at least one symbol")
    return symbols


def split_alphabet(text: str, named: Collection[str] = (), spaces: bool = False) -> list[str]:
    """Punctuation that is `named` is a symbol, and other punctuation may belong to the notation.

    With `spaces`, a space before or after a run of characters is one of them.
    """
    text = composed(text)
    body = text.strip()
    chunks = body.split()
    if len(chunks) == 1 and all(character in named for character in body):
        return list(body)
    if chunks and all(chunk in named for chunk in chunks):
        return chunks
    short = _SHORTHAND.search(re.sub(_QUOTED, "", body))
    if short and not any(sign in named for sign in re.findall(r"[^\w\s,]+", short[0])):
        _refuse(text, f"write out the symbols that {shortened(short[0])} stands for")
    if bracketed := _BRACKETED.fullmatch(body):
        opening, inner = bracketed[1][0], bracketed[1][1:-1]
        glued = " " in inner and inner == inner.strip()
        if opening not in named and (glued or _is_list(inner.strip(), named)):
            body = inner.strip()
    if _is_list(body, named) or (len(chunks) > 1 and not _lone_separators(body)):
        return _items(text, body, named)
    return body.split() if len(chunks) > 1 else list(text if spaces else body)


def _lone_separators(body: str) -> bool:
    """Whether a comma or a semicolon stands by itself as a symbol, as in `a b ,`."""
    return not _SEPARATORS.isdisjoint(body.split())


def _is_list(body: str, named: Collection[str]) -> bool:
    """Whether it has quoted symbols, or separators that cannot well be symbols."""
    if re.search(rf"(?<![^\s,;]){_QUOTED}", body):
        return True
    separators = [character for character in body if character in _SEPARATORS]
    if not separators or body[0] in _SEPARATORS:
        return False
    if len(separators) > len(set(separators)):
        return True
    if len(chunks := body.split()) > 1:
        return any(len(x) > 1 and x not in named and _SEPARATORS & set(x) for x in chunks)
    return separators[0] not in named and bool(re.fullmatch(r".[,;].|\w+[,;]\w+", body))


def _items(text: str, body: str, named: Collection[str]) -> list[str]:
    items = list(_ITEM.finditer(body))
    if sum(len(item[0]) for item in items) < len(body) or len({x[3] for x in items[:-1]}) > 1:
        _refuse(text, "it is not clear which commas or semicolons are symbols")
    symbols = []
    for quoted, bare, _ in map(re.Match.groups, items):
        if bare and len(bare) > 1 and bare not in named:
            own = {character for character in bare if character in named}
            if own and not any(c.isalnum() for c in set(bare) - own):
                _refuse(text, f"{shortened(quote(bare))} would be one symbol")
        symbols.append(bare or (unquote(quoted) if quoted[0] == '"' else quoted[1:-1]))
    return symbols


def _refuse(text: str, cause: str) -> NoReturn:
    raise ProgramError(
        f"cannot read the alphabet {shortened(repr(text))}: {cause}; "
        'to be exact, quote each symbol, as in "a" "b" ","'
    )
