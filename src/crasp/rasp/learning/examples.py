"""Inputs and outputs, checked, and a few of them as arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from crasp.base.errors import CraspError, RaspError
from crasp.base.outputs import Value
from crasp.base.text import counted, shortened
from crasp.rasp.expressions import as_tokens
from crasp.rasp.learning.code import Code, can_write, literal
from crasp.rasp.scalars import plain

MAX_LENGTH, MAX_TOTAL, MAX_VALUES = 500, 20_000_000, 100_000
NONE = -(2**30)  # in an array, for an output that is no value of that kind
_LARGEST = 2**20  # of the numbers that are calculated with
_MARKED = 10  # examples that have to start or end alike


class Pair(NamedTuple):
    input: tuple[Value, ...]
    output: tuple[Value, ...]


def checked_pairs(given: Iterable[tuple[Any, Any]], place: Callable[[int], str]) -> list[Pair]:
    """The different ones that are not empty."""
    firsts: dict[tuple[Value, ...], tuple[int, tuple[Value, ...]]] = {}
    known: set[Value] = set()
    total = 0
    for k, two in enumerate(given):
        try:
            tokens, values = (tuple(as_tokens(x)) for x in two)
            fresh = {*tokens, *values} - known
        except (RaspError, TypeError):
            raise CraspError(f"{place(k)}: expected two strings or lists of values") from None
        for value in (x for x in fresh if not can_write(plain(x))):
            raise CraspError(f"{place(k)}: RASP's text cannot hold {shortened(repr(value))}")
        known |= fresh
        if len(tokens) != len(values):
            found = f"{counted(len(tokens), 'token')} and {counted(len(values), 'output')}"
            raise CraspError(f"{place(k)}: there are {found}; RASP gives one for each token")
        if (total := total + len(tokens)) > MAX_TOTAL or len(known) > MAX_VALUES:
            raise CraspError(f"the limits are {MAX_TOTAL:,} tokens and {MAX_VALUES:,} values")
        first, earlier = firsts.setdefault(tokens, (k, values))
        if earlier != values:
            raise CraspError(
                f"the examples contradict each other: {shortened(repr(list(tokens)))} has "
                f"{shortened(repr(list(earlier)))} at {place(first)} and "
                f"{shortened(repr(list(values)))} at {place(k)}"
            )
    if not (pairs := [Pair(tokens, values) for tokens, (_, values) in firsts.items() if tokens]):
        raise CraspError("there are no examples")
    if min(len(pair.input) for pair in pairs) > MAX_LENGTH:
        raise CraspError(f"some inputs must have at most {MAX_LENGTH} tokens")
    if len({isinstance(x, str) for pair in pairs for x in pair.input}) > 1:
        raise CraspError("the tokens must be all strings or all numbers")
    return pairs


class Vocabulary:
    """The tokens in order, with a `blank` for where nothing is selected.

    A token that only ever starts every input, or ends it, and has a fixed output, is a marker. The
    search does not see it, and the program's selectors leave it out.
    """

    def __init__(self, pairs: Sequence[Pair]) -> None:
        counts = Counter(chain.from_iterable(pair.input for pair in pairs))
        self.markers: dict[Value, Value] = {}
        framed = []
        for end in (0, -1):
            (token, value), *others = {(x.input[end], x.output[end]) for x in pairs}
            framed.append(not others and counts[token] == len(pairs) >= _MARKED)
            self.markers |= {plain(token): plain(value)} if framed[-1] else {}
        self.start, self.end = map(int, framed)
        self.tokens = sorted(plain(x) for x in counts if x not in self.markers)
        outputs = {x for pair in pairs for x in self.body(pair).output}
        self.is_text = isinstance(self.tokens[0], str)
        self.is_whole = all(type(x) is int and abs(x) < _LARGEST for x in self.tokens)
        others = [x for x in outputs if x not in counts or x in self.markers]
        self.blank: Value = "" if self.is_text else min(self.tokens[0], 0) - 1
        if self.is_text and len(others) == 1 and isinstance(others[0], str):
            self.blank = others[0]
        values = sorted({*self.tokens, self.blank})
        self.codes: dict[Value, Value] = {
            x: x if self.is_whole else k for k, x in enumerate(values)
        }
        self.numerals = any(isinstance(x, str) and whole(x) is not None for x in outputs)

    def body(self, pair: Pair) -> Pair:
        inside = slice(self.start, len(pair.input) - self.end)
        return Pair(pair.input[inside], pair.output[inside])

    def framed(self, code: Code, tokens: Code) -> Code:
        code = code._replace(name=code.name or "body") if self.markers else code
        for token, value in self.markers.items():
            code = Code(
                "{0} if {1} == {2} else {3}", (literal(value), tokens, literal(token), code)
            )
        return code


def whole(value: Value) -> int | None:
    """The small integer that a number equals, or that a string is the usual spelling of."""
    with suppress(ValueError):
        number = int(value)
        if (str(number) if isinstance(value, str) else number) == value and abs(number) < _LARGEST:
            return number
    return None


class Batch:
    """A few examples end to end. `keys[k, p]` is the k-th position of the input that has p."""

    def __init__(self, pairs: Sequence[Pair], vocabulary: Vocabulary) -> None:
        self.vocabulary, bodies = vocabulary, [vocabulary.body(pair) for pair in pairs]
        sizes = np.array([len(body.input) for body in bodies])
        self.owners = np.arange(len(bodies)).repeat(sizes)
        self.starts, self.length = (sizes.cumsum() - sizes)[self.owners], sizes[self.owners]
        self.size = len(self.owners)
        self.indices = np.arange(self.size) - self.starts
        self.key_indices = np.arange(sizes.max())[:, None]
        self.valid = self.key_indices < self.length
        self.keys = ((self.starts + self.key_indices) * self.valid).astype(np.int32)
        self.inputs = [plain(x) for body in bodies for x in body.input]
        self.tokens = np.array([vocabulary.codes[x] for x in self.inputs])
        self.outputs = [plain(x) for body in bodies for x in body.output]
