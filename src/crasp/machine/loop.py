"""Generating one fused loop from the counter machine, as source for Python, NumPy or Numba.

The source holds only operation indices and integers, never a user's names or symbols. It defines

    scan(text, ends, table, state, ring, flags, numbers)

which reads the words `text[:ends[0]]`, `text[ends[0]:ends[1]]`, …, each starting from `state`,
and leaves the state after the last one. `state` is the position, the current symbol's code, and
the counters. `ring` holds the histories, interleaved, for a power of two of positions.

A loop that counts matches is only for Python, and takes a further argument. For each word it gives
a dict for each such count, and the keys that the positions offer and ask for (see `matching.py`).

For Numba, `text` has characters, `table` gives their codes, and the code has no branches where it
can do without. It returns the index of a word with a foreign symbol, or -1. With `lanes`, the code
is as free of branches, and each value in it may be an array with an entry for each of many words.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, MutableSequence, Sequence
from functools import cached_property
from typing import Any, assert_never

from crasp.base.deadline import check_time
from crasp.base.linear import signed_terms
from crasp.machine import operations as m
from crasp.machine.matching import Matcher

SPACE, FOREIGN = -1, -2  # in a table, in place of a code

_INLINE_LENGTH = 120  # keeps the nesting of inlined expressions within what Python parses
_CHAIN_LENGTH = 50  # Python's compiler recurses over a chain of operators
_COMPILING = 2  # times as long as writing the source, about
_INT64 = 2**63 - 1

Scan = Callable[..., int]


class Loop:
    """A loop that gives the values of `roots`: after each word, or `every_position` of one word.

    After word w, Boolean k goes to `flags[w·roots + k]`, and only what is counted is evaluated
    inside the loop. At every position, Booleans fill rows of `flags` and counts rows of `numbers`,
    each row as long as `text`. The rows of `Given` operations follow those in `numbers`.
    """

    def __init__(self, machine: m.Machine, roots: Sequence[int], every_position: bool) -> None:
        self.machine, self.roots, self.every_position = machine, roots, every_position
        self.needed = machine.needed(roots)
        operations = {index: machine.operations[index] for index in self.needed}
        self.stateful = [k for k, op in operations.items() if isinstance(op, m.Stateful)]
        histories = [k for k in self.stateful if isinstance(operations[k], m.History)]
        self.histories = {index: lane for lane, index in enumerate(histories)}
        self.variables = ["i", "s", *(f"v{k}" for k in self.stateful if k not in self.histories)]
        self.start = [0, -1] + [0] * (len(self.variables) - 2)  # position 0 has no symbol
        delays = [op.distance for op in operations.values() if isinstance(op, m.Delay)]
        self.matched = {k: op for k, op in operations.items() if isinstance(op, m.Matched)}
        self.patterns = list(dict.fromkeys(op.matches for op in self.matched.values()))
        self.reach = max(delays, default=0)
        counts = m.Counter | m.Before | m.Matched | m.Linear | m.Choice | m.Given
        self.numeric = [isinstance(operations[root], counts) for root in roots]

    def ring_size(self, position: int) -> int:
        """The bytes of ring that are needed to get to this position."""
        return len(self.histories) << min(position, self.reach).bit_length()

    @cached_property
    def longest_in_int64(self) -> int:
        """The last position at which no value or partial sum can overflow 64 bits."""
        return _INT64 // self.slope

    @cached_property
    def slope(self) -> int:
        """No value or partial sum is larger than this times the position."""
        slopes: dict[int, int] = {}
        for index in self.needed:
            match self.machine.operations[index]:
                case m.Linear(terms, constant):
                    slopes[index] = abs(constant) + sum(abs(k) * slopes[x] for x, k in terms)
                case m.Choice(_, then, otherwise):
                    slopes[index] = slopes[then] + slopes[otherwise]
                case _:
                    slopes[index] = 1
        return max(1, *slopes.values())

    @cached_property
    def python(self) -> Scan:
        return self.function(native=False)

    @cached_property
    def lanes(self) -> Scan:
        return self.function(native=True, lanes=True)

    def matcher(self) -> Matcher | None:
        """What the counts of matches know at the start of a word, if there are any."""
        return Matcher(self.patterns, [{} for _ in self.matched]) if self.matched else None

    def run(
        self,
        codes: Sequence[int],
        state: list[int],
        ring: bytearray,
        flags: MutableSequence[int],
        matcher: Matcher | None = None,
        symbols: Sequence[str] = (),
    ) -> None:
        """Move past one word in Python. A matcher needs the `symbols` that the codes stand for."""
        further = [iter([matcher.feed(symbols)])] if matcher else []
        self.python(codes, (len(codes),), None, state, ring, flags, None, *further)

    def function(self, native: bool, lanes: bool = False) -> Scan:
        namespace: dict[str, Any] = {}
        started, source = time.monotonic(), self.source(native, lanes)
        check_time(_COMPILING * (time.monotonic() - started))
        exec(source, namespace)
        scan: Scan = namespace["scan"]
        return scan

    def source(self, native: bool, lanes: bool = False) -> str:
        if self.every_position:
            step, values = self._statements(self.roots, native, advance=True)
            used = {False: 0, True: 0}
            for value, numeric in zip(values, self.numeric, strict=True):
                step.append(
                    f"{'numbers' if numeric else 'flags'}[{used[numeric]} * n + t] = {value}"
                )
                used[numeric] += 1
            step.append("t += 1")
            end: list[str] = []
        else:
            step, _ = self._statements(self.stateful, native, advance=True)
            end, values = self._statements(self.roots, native, advance=False)
            end += [f"flags[w * {len(values)} + {k}] = {value}" for k, value in enumerate(values)]

        read = ["for s in text[start:end]:"]
        if self.matched:
            tables = "".join(f"seen{index}, " for index in self.matched)
            keys = "".join(f", key{k}, query{k}" for k in range(len(self.patterns)))
            read = [
                f"({tables}), keys = next(matches)",
                f"for s{keys} in zip(text[start:end], *keys):",
            ]
        if native and not lanes:
            read = [
                "for character in text[start:end]:",
                "    code = table[character]",
                "    if code < 0:",
                f"        if code == {SPACE}: continue",
                "        return w",
                "    s = code",
            ]
        word = [
            *(f"{name} = state[{k}]" for k, name in enumerate(self.variables)),
            *read,
            *_indented(["i += 1", *step]),
            *end,
            "start = end",
            "w += 1",
            "if w == len(ends):",
            *(f"    state[{k}] = {name}" for k, name in enumerate(self.variables)),
        ]
        body = [
            *([f"mask = len(ring) // {len(self.histories)} - 1"] if self.histories else []),
            *(["n = len(text)", "t = 0"] if self.every_position else []),
            "start = w = 0",
            "for end in ends:",
            *_indented(word),
            "return -1",
        ]
        further = ", matches" * bool(self.matched)
        header = f"def scan(text, ends, table, state, ring, flags, numbers{further}):"
        return "\n".join([header, *_indented(body)])

    def _statements(
        self, roots: Sequence[int], native: bool, advance: bool
    ) -> tuple[list[str], list[str]]:
        """Statements, and an expression for each root. The state moves only if `advance` is set."""
        operations = self.machine.operations
        needed = self.machine.needed(roots, through_state=advance)
        uses = Counter([*roots, *(x for index in needed for x in m.operands(operations[index]))])
        code: dict[int, str] = {}
        saves: list[str] = []
        lines: list[str] = []
        for index in needed:
            check_time()
            operation = operations[index]
            name = code[index] = f"v{index}"
            if not isinstance(operation, m.Stateful):
                *setup, expression = self._expression(name, operation, code, native)
                lines += setup
                once = uses[index] == 1 or isinstance(operation, m.Test)
                if once and len(expression) < _INLINE_LENGTH:
                    code[index] = f"({expression})"
                else:
                    lines.append(f"{name} = {expression}")
            elif advance and isinstance(operation, m.Before):
                saves.append(f"{name} = v{operation.counter}")
            elif advance and isinstance(operation, m.Counter):
                holds = code[operation.formula]
                lines.append(f"{name} = {name} + {holds}" if native else f"if {holds}: {name} += 1")
            elif advance and isinstance(operation, m.Matched):
                seen, k = f"seen{index}", self.patterns.index(operation.matches)
                lines.append(
                    f"if {code[operation.formula]}: {seen}[key{k}] = {seen}.get(key{k}, 0) + 1"
                )
                lines.append(f"{name} = {seen}.get(query{k}, 0)")
            elif advance and isinstance(operation, m.History):
                lines.append(f"{self._ring(index, 'i')} = {code[operation.formula]}")
            elif advance and isinstance(operation, m.Given):
                lines.append(f"{name} = numbers[{sum(self.numeric) + operation.row} * n + t]")
        return saves + lines, [code[root] for root in roots]

    def _ring(self, history: int, position: str) -> str:
        lanes = len(self.histories)
        slot = f"{position} & mask"
        return (
            f"ring[({slot}) * {lanes} + {self.histories[history]}]"
            if lanes > 1
            else f"ring[{slot}]"
        )

    def _expression(
        self, name: str, operation: m.Pure, code: dict[int, str], native: bool
    ) -> list[str]:
        """Any statements that must come first, and then the expression."""
        both = " & " if native else " and "
        match operation:
            case m.Test(symbol):
                return [f"s == {symbol:d}"]
            case m.Phase(period, residue):
                return [f"i % {period:d} == {residue:d}"]
            case m.Negation(operand):
                return [f"{code[operand]} ^ True" if native else f"not {code[operand]}"]
            case m.All(operands):
                return _chain(name, [both + code[x] for x in operands] or ["True"], both)
            case m.Positive(operand):
                return [f"{code[operand]} > 0"]
            case m.Zero(operand):
                return [f"{code[operand]} == 0"]
            case m.Delay(history, distance):
                past = self._ring(history, f"i - {distance:d}")
                return [f"(i > {distance:d}){both}({past} != 0)"]
            case m.Choice(condition, then, otherwise):
                holds, first, second = code[condition], code[then], code[otherwise]
                if native:
                    return [f"{holds} * {first} + ({holds} ^ True) * {second}"]
                return [f"{first} if {holds} else {second}"]
            case m.Linear(terms, constant):
                return _chain(name, signed_terms(((code[x], k) for x, k in terms), constant), " + ")
            case _:
                assert_never(operation)


def initial_values(machine: m.Machine, roots: Sequence[int]) -> list[int]:
    """The values of Booleans or counts on the empty word."""
    if not roots:
        return []
    loop = Loop(machine, list(dict.fromkeys(roots)), every_position=False)
    flags = [0] * len(loop.roots)
    loop.run(b"", loop.start[:], bytearray(loop.ring_size(0)), flags, loop.matcher())
    return list(map(dict(zip(loop.roots, flags, strict=True)).__getitem__, roots))


def _chain(name: str, parts: list[str], neutral: str) -> list[str]:
    """Join operands, each led by its operator, a bounded number at a time."""
    first, *rest = (
        "".join(parts[k : k + _CHAIN_LENGTH]) for k in range(0, len(parts), _CHAIN_LENGTH)
    )
    expressions = [first.removeprefix(neutral).strip(), *(name + group for group in rest)]
    return [*(f"{name} = {expression}" for expression in expressions[:-1]), expressions[-1]]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
