"""Well-known RASP programs. Each is a function that gives a sequence, of the tokens by default."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from crasp.base.errors import RaspError
from crasp.base.outputs import Value
from crasp.rasp.expressions import (
    Operand,
    SOp,
    applied,
    indices,
    key,
    length,
    query,
    selector_width,
    sequence,
    tokens,
    where,
)

before = key(indices) < query(indices)
so_far = key(indices) <= query(indices)
after = key(indices) > query(indices)
everywhere = key(0) == query(0)


def shift(by: Operand = 1, default: Value = "_", values: Operand = tokens) -> SOp:
    """The tokens moved one place to the right."""
    return (key(indices) == query(indices - by)).value(values, default).name("shift")


def reverse(values: Operand = tokens) -> SOp:
    """The tokens backwards."""
    opposite = (length - indices - 1).name("opposite")
    return (key(indices) == query(opposite)).value(values).name("reverse")


def histogram(values: Operand = tokens) -> SOp:
    """How often each position's token occurs."""
    return selector_width(key(values) == query(values)).name("histogram")


def _is_first(values: Operand) -> SOp:
    return (selector_width((key(values) == query(values)) & before) == 0).name("is_first")


def double_histogram(values: Operand = tokens) -> SOp:
    """How many different tokens occur as often as each position's token."""
    counts = histogram(values)
    as_often = (key(counts) == query(counts)) & (key(_is_first(values)) == query(True))
    return selector_width(as_often).name("double_histogram")


def sort(values: Operand = tokens, keys: Operand = None) -> SOp:
    """The tokens in rising order. Equal keys keep their order."""
    keys = values if keys is None else keys
    smaller = (key(keys) < query(keys)) | ((key(keys) == query(keys)) & before)
    place = selector_width(smaller).name("place")
    return (key(place) == query(indices)).value(values).name("sort")


def most_frequent(values: Operand = tokens, filler: Value = "_") -> SOp:
    """Each different token once, the most frequent first, and then _."""
    first = _is_first(values)
    rarity = where(first, -histogram(values), 0).name("rarity")
    return sort(where(first, values, filler), rarity).name("most_frequent")


def dyck(pairs: Iterable[str] = ("()", "[]")) -> SOp:
    """Whether each prefix is well nested in ( ) and [ ]."""
    listed = [tuple(pair) for pair in pairs]
    brackets = [bracket for pair in listed for bracket in pair]
    if not listed or any(len(pair) != 2 for pair in listed) or len(set(brackets)) < len(brackets):
        raise RaspError('dyck takes pairs of different brackets, such as ["()", "[]"]')
    opens, closes = tokens.has(brackets[::2]), tokens.has(brackets[1::2])
    depth = so_far.value(opens - closes).name("depth")
    level = (depth + closes).name("level")
    # The bracket that a closing one closes is the last earlier one of its level.
    partner = ((key(level) == query(level)) & before).last(tokens, "").name("partner")
    fits = opens
    for opening, closing in listed:
        fits = fits | ((tokens == closing) & (partner == opening))
    broken = so_far.max(~fits.name("fits"), False).name("broken")
    return (~broken & (depth == 0)).name("dyck")


def addition(plus: Value = "+") -> SOp:
    """The digits of a sum such as 683+345, flush right, with zeros in front."""
    digits = {**{str(k): k for k in range(10)}, **{k: k for k in range(10)}, plus: 0}
    digit = applied("lookup", sequence(digits), tokens).name("digit")
    sign = (key(tokens) == query(plus)).first(indices, -1).name("sign")
    # The first number ends before the sign, and is moved to end where the second does.
    first = (key(indices) == query(indices - length + sign)).value(digit).name("first")
    column = (first + where(indices > sign, digit, 0)).name("column")
    carry = (after & (key(column) != query(9))).first(column > 9, False).name("carry")
    return ((column + carry) % 10).name("addition")


def ac_star_a() -> SOp:
    """B-RASP, not C-RASP: whether each prefix is in Σ*ac*aΣ*."""
    last = (before & (key(tokens) != query("c"))).last(tokens == "a", False).name("after_ac_star")
    found = ((tokens == "a") & last).name("found")
    return (so_far & (key(found) == query(True))).first(True, False).name("ac_star_a")


def flip_flop() -> SOp:
    """B-RASP, not C-RASP: whether the latest 0 or 1 so far is a 1."""
    writes = tokens.has("01").name("writes")
    return (so_far & (key(writes) == query(True))).last(tokens == "1", False).name("flip_flop")


PROGRAMS: dict[str, Callable[[], SOp]] = {
    "ac_star_a": ac_star_a,
    "addition": addition,
    "double_histogram": double_histogram,
    "dyck2": dyck,
    "flip_flop": flip_flop,
    "histogram": histogram,
    "most_frequent": most_frequent,
    "reverse": reverse,
    "shift": shift,
    "sort": sort,
}
"""The names that the commands take in place of a file."""
