"""Sequences in order of size, of which one is kept for each behaviour on a batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, count, product
from typing import Literal, NamedTuple

import numpy as np

from crasp.base.arrays import Array, Flags
from crasp.base.deadline import check_time
from crasp.rasp.learning.code import Code, listed, literal
from crasp.rasp.learning.examples import NONE, Batch, whole

Kind = Literal["token", "number", "flag"]
_NAMED = 8  # tokens, up to which sets of them are tried


class Row(NamedTuple):
    values: Array
    kind: Kind
    cost: int
    code: Code


class Selector(NamedTuple):
    """It is `single` if it never selects two positions."""

    chosen: Flags
    code: Code
    single: bool = False

    def __and__(self, other: Selector) -> Selector:
        code = Code("{0!s} and {1!s}", (self.code, other.code))
        return Selector(self.chosen & other.chosen, code)


class Growth:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.vocabulary = batch, batch.vocabulary
        vocabulary = batch.vocabulary
        self.token_code = Code("tokens" if vocabulary.is_text else "tokens_asis")
        self.tokens = Row(batch.tokens, "token", 1, self.token_code)
        indices, length = Code("indices"), Code("length")
        self._inside = None
        if vocabulary.markers:
            is_marker = Code("{0} in {1}", (self.token_code, listed(vocabulary.markers)))
            self._inside = Code("select({0!s}, False, ==)", (is_marker,), "inside")
            indices = Code("indices - 1", name="position") if vocabulary.start else indices
            length = Code(f"length - {len(vocabulary.markers)}", name="size")
        self.indices = Row(batch.indices, "number", 1, indices)
        self._length = Row(batch.length, "number", 1, length)
        self.before, self.so_far, self._after = (
            Selector(
                batch.valid & relation(batch.key_indices, batch.indices),
                Code(f"select(indices, indices, {sign})", name=name),
            )
            for name, sign, relation in (
                ("before", "<", np.less),
                ("so_far", "<=", np.less_equal),
                ("after", ">", np.greater),
            )
        )
        self._all = Selector(batch.valid, Code("full_s"))
        self._rows: dict[int, list[Row]] = defaultdict(list)

    def rows(self) -> Iterator[Row]:
        seen = set()
        for cost in count(1):
            for values, kind, code in self._of_cost(cost):
                values = values.astype(np.int32)
                if (key := hash((values.tobytes(), kind))) not in seen:
                    seen.add(key)
                    if values.min() < values.max() or cost == 1:
                        self._rows[cost].append(row := Row(values, kind, cost, code))
                        yield row
            if cost > 3 and not self._rows[cost] and not self._rows[cost - 1]:
                return

    def attention(self, function: str, selector: Code, *others: Code, name: str) -> Code:
        if self._inside:
            selector = Code("{0} and {1}", (selector, self._inside))
        places = ", ".join(f"{{{k}!s}}" for k in range(1 + len(others)))
        return Code(f"{function}({places})", (selector, *others), name)

    def select(self, key: Row, query: Row, sign: str) -> Selector:
        relation = {"==": np.equal, "!=": np.not_equal, "<": np.less, ">": np.greater}[sign]
        chosen = self.batch.valid & relation(key.values[self.batch.keys], query.values)
        return Selector(chosen, Code(f"select({{0!s}}, {{1!s}}, {sign})", (key.code, query.code)))

    def where(self, flag: Row) -> Selector:
        chosen = self.batch.valid & (flag.values[self.batch.keys] != 0)
        return Selector(chosen, Code("select({0!s}, True, ==)", (flag.code,)))

    def _of_cost(self, cost: int) -> Iterator[tuple[Array, Kind, Code]]:
        yield from self._leaves(cost)
        for row in self._rows[cost - 1]:
            if row.kind != "flag":  # An induction head: what followed this value the last time?
                selector = self.select(self._previous(row), row, "==") & self.so_far
                yield from self._found(selector, [self.tokens], ["aggregate_last"])
        for own in range(cost - 1, 0, -1):
            for selector in self._selectors(own):
                check_time()
                yield from self._attended(selector, cost - own)
        for row in self._rows[cost - 1]:
            yield from self._unary(row)
            yield from self._over_ranges(row)
        for own in range(1, cost // 2 + 1):  # The plainest rows are free here.
            for first, second in product(self._rows[own], self._rows[cost - own - (own > 1)]):
                check_time()
                yield from self._binary(first, second)

    def _leaves(self, cost: int) -> Iterator[tuple[Array, Kind, Code]]:
        batch, vocabulary, tokens = self.batch, self.vocabulary, self.token_code
        if cost == 1:
            yield from (
                (x.values, x.kind, x.code) for x in (self.tokens, self.indices, self._length)
            )
            numbers = [whole(x) for x in (*vocabulary.tokens, *vocabulary.markers)]
            if None not in numbers:
                code = Code("tokens_int") if vocabulary.is_text else tokens
                yield np.array([whole(x) for x in batch.inputs]), "number", code
        if cost == 2:
            code = Code("{0} - {1} - 1", (self._length.code, self.indices.code), "opposite")
            yield batch.length - batch.indices - 1, "number", code
        if len(vocabulary.tokens) > _NAMED:
            return
        for size in (
            range(2, len(vocabulary.tokens) - 1) if cost == 2 + (len(vocabulary.tokens) > 4) else ()
        ):
            for some in combinations(vocabulary.tokens, size) if size < 4 else ():
                values, code = self._among(some)
                yield values, "flag", code
        for size in {3: (1, 2), 4: (2,), 5: (3,)}.get(cost, ()):  # Some count up, and others down.
            if (cost == 3) != (size == 1 or len(vocabulary.tokens) == 4):
                continue
            for up, down in combinations(combinations(vocabulary.tokens, size), 2):
                if not set(up) & set(down):
                    (a, first), (b, second) = self._among(up), self._among(down)
                    step = Code("indicator({0!s}) - indicator({1!s})", (first, second), "step")
                    for selector in (self.so_far, self._all):
                        yield self._sum(selector, Row(1 * a - b, "number", 0, step), "balance")

    def _among(self, some: tuple[object, ...]) -> tuple[Flags, Code]:
        values = np.isin(self.batch.tokens, [self.vocabulary.codes[x] for x in some])
        if len(some) == 1:
            return values, Code("{0} == {1}", (self.token_code, literal(some[0])))
        return values, Code("{0} in {1}", (self.token_code, listed(some)))

    def _unary(self, row: Row) -> Iterator[tuple[Array, Kind, Code]]:
        x, operands = row.values, (row.code,)
        if row.kind == "flag":
            yield x == 0, "flag", Code("not {0}", operands)
        elif row.kind == "token":
            for token in self.vocabulary.tokens[: _NAMED * (4 if row.cost == 1 else 1)]:
                code = Code("{0} == {1}", (row.code, literal(token)))
                yield x == self.vocabulary.codes[token], "flag", code
        else:
            yield x == 0, "flag", Code("{0} == 0", operands)
            yield x > 0, "flag", Code("{0} > 0", operands)
            yield x < 0, "flag", Code("{0} < 0", operands)
            yield x % 2 == 0, "flag", Code("{0} % 2 == 0", operands)
            for step in (1, 2, 3) if row.code is self.indices.code else (1,):
                yield x - step, "number", Code(f"{{0}} - {step}", operands)
                yield x + step, "number", Code(f"{{0}} + {step}", operands)

    def _binary(self, first: Row, second: Row) -> Iterator[tuple[Array, Kind, Code]]:
        x, y, operands = first.values, second.values, (first.code, second.code)
        if first.kind != second.kind or first is second:
            return
        if first.kind == "flag":
            yield x & y, "flag", Code("{0} and {1}", operands)
            yield x | y, "flag", Code("{0} or {1}", operands)
            return
        yield x == y, "flag", Code("{0} == {1}", operands)
        yield x < y, "flag", Code("{0} < {1}", operands)
        yield x > y, "flag", Code("{0} > {1}", operands)
        if first.kind == "number":
            yield x + y, "number", Code("{0} + {1}", operands)
            yield x - y, "number", Code("{0} - {1}", operands)
            yield y - x, "number", Code("{1} - {0}", operands)

    def _over_ranges(self, row: Row) -> Iterator[tuple[Array, Kind, Code]]:
        check_time()
        for selector in (self.so_far, self._all):
            if row.kind != "token":
                yield self._sum(selector, row, "count" if row.kind == "flag" else "total")
            for function in ("max", "min"):
                found = self._extreme(row, function, selector)
                yield found.values, found.kind, found.code

    def _extreme(self, row: Row, function: str, selector: Selector | None = None) -> Row:
        chosen, code, _ = selector or self._all
        sign, default = 1 if function == "max" else -1, self._blank(row)[1]
        values = sign * np.where(chosen, sign * row.values[self.batch.keys], NONE).max(axis=0)
        names = {"max": "some", "min": "every"} if row.kind == "flag" else {}
        name = names.get(function, f"{function}imum")
        code = self.attention(f"aggregate_{function}", code, row.code, default, name=name)
        return Row(values, row.kind, row.cost + 1, code)

    def _sum(self, selector: Selector, row: Row, name: str) -> tuple[Array, Kind, Code]:
        values = (selector.chosen * row.values[self.batch.keys]).sum(axis=0)
        summed = Code("indicator({0!s})", (row.code,)) if row.kind == "flag" else row.code
        return values, "number", self.attention("aggregate_sum", selector.code, summed, name=name)

    def _selectors(self, cost: int) -> Iterator[Selector]:
        ranges = self.before, self.so_far, self._after
        if cost == 1:
            yield from (self._all, self.before)
        for row in self._rows[cost]:
            if row.kind == "number":
                yield self.select(self.indices, row, "==")._replace(single=True)
                yield self.select(row, self.indices, "==")
            if row.kind == "flag":
                yield from (self.where(row), *(self.where(row) & x for x in ranges))
            else:
                yield from (self.select(row, row, sign) for sign in ("==", "<", ">"))
        for row in self._rows[cost - 1]:
            if row.kind != "flag":
                yield from (self.select(row, row, "==") & x for x in (self.before, self._after))
                yield from (self.select(row, row, x) & self.before for x in ("!=", "<", ">"))
            if row.kind == "number":
                yield from (self.select(row, self._extreme(row, x), "==") for x in ("max", "min"))
        for own in range(1, cost - 1):
            flags = [x for x in self._rows[cost - 1 - own] if x.kind == "flag"]
            for row, flag in product(self._rows[own], flags):
                if row.kind != "flag":
                    yield self.select(row, row, "==") & self.where(flag)

    def _previous(self, row: Row) -> Row:
        blank, default = self._blank(row)
        values = np.where(self.batch.indices > 0, np.roll(row.values, 1), blank)
        selector = Code("select(indices, indices - 1, ==)")
        code = self.attention("aggregate", selector, row.code, default, name="previous")
        return Row(values, row.kind, row.cost, code)

    def _attended(self, selector: Selector, cost: int) -> Iterator[tuple[Array, Kind, Code]]:
        if cost == 1 and not selector.single:
            code = self.attention("selector_width", selector.code, name="count")
            yield selector.chosen.sum(axis=0), "number", code
        functions = ["aggregate"] if selector.single else ["aggregate_last", "aggregate_first"]
        rows = [self.tokens, self.indices] if cost == 1 else self._rows[cost - 1]
        yield from self._found(selector, rows, functions)

    def _found(
        self, selector: Selector, rows: list[Row], functions: list[str]
    ) -> Iterator[tuple[Array, Kind, Code]]:
        """The rows' values at the last position that it selects, or the first."""
        for function in functions:
            if function == "aggregate_first":
                places = np.where(selector.chosen, self.batch.keys, self.batch.size).min(axis=0)
            else:
                places = np.where(selector.chosen, self.batch.keys, -1).max(axis=0)
            for row in rows:
                blank, default = self._blank(row)
                name = "found" if row.code is not self.indices.code else "place"
                code = self.attention(function, selector.code, row.code, default, name=name)
                yield np.append(row.values, blank)[places], row.kind, code

    def _blank(self, row: Row) -> tuple[int, Code]:
        if row.kind == "token":
            return self.vocabulary.codes[self.vocabulary.blank], literal(self.vocabulary.blank)
        if row.code is self.indices.code:
            return -1, Code("-1")
        return 0, Code("False" if row.kind == "flag" else "0")
