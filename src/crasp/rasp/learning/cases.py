"""The output as a short list of cases, each a constant or a sequence."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from crasp.base.arrays import Array, Flags, hashed
from crasp.base.deadline import check_time
from crasp.rasp.learning.code import Code, literal
from crasp.rasp.learning.examples import Vocabulary
from crasp.rasp.learning.goals import Ending, Goal, Stock

MAX_CASES = 4
_ROWS, _VALUES = 12_000, 8  # that are tested, and that a case may give
_NEGATIONS = {"==": "!=", "<": ">="}


def _bits(flags: Flags) -> Array:
    padded = np.pad(flags, [(0, 0), (0, -flags.shape[1] % 64)])
    return np.packbits(np.ascontiguousarray(padded), axis=1).view(np.uint64)


def _ones(bits: Array) -> Array:
    return np.bitwise_count(bits).sum(axis=-1, dtype=int)  # type: ignore[no-any-return]


class Conditions:
    """Flags, and comparisons of other rows with constants. Each odd one negates the one before."""

    def __init__(self, stock: Stock, goal: Goal, vocabulary: Vocabulary) -> None:
        self._stock, parts = stock, []
        self._made: list[tuple[int, str, object]] = []
        named = list(vocabulary.codes.items())[:32]
        for kind, tests in (
            ("flag", [("", None, 1, 0.0)]),
            ("token", [("==", token, code, 1.0) for token, code in named]),
            ("number", [(x, k, k, 1 + abs(k) / 2) for k in range(-1, 6) for x in _NEGATIONS]),
        ):
            chosen = stock.of_kind(kind)[:_ROWS]  # type: ignore[arg-type]
            values = stock.at(chosen, goal)
            for sign, shown, constant, cost in tests:
                check_time()
                flags = values < constant if sign == "<" else values == constant
                parts.append((_bits(flags), stock.costs[chosen] + cost))
                self._made += [(k, sign, shown) for k in chosen.tolist()]
        bits, costs = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(costs, kind="stable")
        order = order[np.sort(np.unique(hashed(bits)[order], return_index=True)[1])]
        bits, costs, self._made = bits[order], costs[order], [self._made[k] for k in order.tolist()]
        self.bits = np.stack([bits, ~bits], axis=1).reshape(2 * len(bits), -1)
        self._columns = np.ascontiguousarray(self.bits.T)
        self.costs = np.stack([costs, costs + 0.1], axis=1).ravel()

    def avoiding(self, places: Array) -> Array:
        """The numbers of those that hold at none of the places."""
        limbs = np.argsort(-np.bitwise_count(places).astype(int), kind="stable")
        found = np.flatnonzero(self._columns[limbs[0]] & places[limbs[0]] == 0)
        for limb in limbs[1:]:
            found = found[self._columns[limb][found] & places[limb] == 0]
        return found

    def code(self, number: int) -> Code:
        row, sign, constant = self._made[number // 2]
        code = self._stock.rows[row].code
        if not sign:
            return Code("not {0}", (code,)) if number % 2 else code
        sign = _NEGATIONS[sign] if number % 2 else sign
        return Code(f"{{0}} {sign} {{1}}", (code, literal(constant)))


def cases(stock: Stock, goal: Goal, vocabulary: Vocabulary, matches: Flags) -> Iterator[Ending]:
    """Each case is the one that is right in the most places, of those that are never wrong."""
    commonest = np.argsort(-np.bincount(goal.labels), kind="stable")[:_VALUES]
    best = np.argsort(stock.costs - matches.sum(axis=1), kind="stable")[:_VALUES]
    rows = [stock.rows[k] for k in (*range(min(3, len(stock.rows))), *best)] * (not goal.is_boolean)
    values = [Ending(0.5, literal(goal.classes[k])) for k in commonest]
    values += [Ending(row.cost, goal.output(row.code, row.kind)) for row in rows]
    own = matches[[*range(min(3, len(stock.rows))), *best]][: len(rows)]
    right = _bits(np.concatenate([goal.labels == commonest[:, None], own]))
    conditions = Conditions(stock, goal, vocabulary)
    everywhere = _bits(np.ones((1, len(goal.places)), bool))[0]

    def best_case(left: Array, value: int) -> tuple[float, int, int]:
        check_time()
        pure = conditions.avoiding(left & ~right[value])
        gains = _ones(conditions.bits[pure] & left) - 2 * conditions.costs[pure]
        if not pure.size:
            return -np.inf, value, 0
        return gains.max() - 2 * values[value].cost, value, pure[gains.argmax()]

    firsts = sorted((best_case(everywhere, k) for k in range(len(values))), reverse=True)
    for gain, value, condition in firsts[:3]:
        left, taken = everywhere, list[tuple[int, Ending]]()
        while gain > -np.inf and len(taken) < MAX_CASES:
            taken.append((condition, values[value]))
            left = left & ~conditions.bits[condition]
            if rest := [x for k, x in enumerate(values) if not (left & ~right[k]).any()]:
                yield _joined(conditions, taken, min(rest, key=lambda x: x.cost))
                break
            gain, value, condition = max(best_case(left, k) for k in range(len(values)))


def _joined(conditions: Conditions, taken: list[tuple[int, Ending]], last: Ending) -> Ending:
    cost, code = last
    for condition, value in reversed(taken):
        cost += conditions.costs[condition] + value.cost
        test = conditions.code(condition ^ (value.code == literal(False)))
        if value.code not in (literal(True), literal(False)):
            code = Code("{0} if {1!s} else {2}", (value.code, test, code))
        elif code == literal(value.code == literal(False)):
            code = test
        else:
            code = Code(
                "{0} or {1}" if value.code == literal(True) else "{0} and {1}", (test, code)
            )
    return Ending(cost, code)
