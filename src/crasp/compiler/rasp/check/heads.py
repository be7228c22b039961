"""Checking that a selector's heads attend to the pairs of key and query that it holds for.

A score depends on just one key and one query, so they need not come from the same word. The keys
and the queries each run through the values of their operands, indices included, and every pair
should be selected by one head if the interpreter's selector holds, and otherwise by none.

Where the pairs are too many, all the keys meet some of the queries, and every query meets the keys
at the two ends of each run that it selects.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from crasp.base.arrays import Integers, Matrix
from crasp.base.graphs import postorder
from crasp.base.outputs import Value
from crasp.circuit.signals import Aggregate, SelectorHead
from crasp.compiler.rasp.builder import Int
from crasp.compiler.rasp.check.samples import ChosenSamples, Domain, Samples, roots_of
from crasp.compiler.rasp.functions import shown
from crasp.compiler.rasp.translation import RaspTranslator
from crasp.compiler.rasp.values import Ratio
from crasp.rasp import forms as f
from crasp.rasp.evaluation.columns import from_values
from crasp.rasp.evaluation.runs import matrix
from crasp.rasp.evaluation.slices import Selection, Slice, slices
from crasp.rasp.plan import Fault
from crasp.targets.interface import Mismatch

_SAMPLES = 1024  # of keys or of queries, unless an operand alone has more values
_MOST_SAMPLES = 4096
_PAIRS = 2**20  # for all the heads of a selector
_FEWEST_QUERIES = 32


def check_heads(
    translator: RaspTranslator, index: int, words: Samples, generator: np.random.Generator
) -> None:
    groups = {
        tuple(_head_of(result, words) for result in group)
        for group in translator.records[index].gathered
        if group and all(result.size > 1 and result.form[0][0] in words.stored for result in group)
    }
    if not groups:
        return
    pairs = _Pairs(translator, index, words, generator)
    try:
        runs = pairs.selected_runs()
    except Fault:  # Where a predicate has no value, any heads will do.
        return
    keys, queries = len(pairs.keys), len(pairs.queries)
    rows = min(max(_PAIRS // sum(map(len, groups)) // max(keys, 1), _FEWEST_QUERIES), queries)
    expected = matrix(runs, max(keys, queries), rows)[:, :keys]
    query, key = _ends(runs, queries, keys, rows)
    for heads in groups if expected.size else ():
        selected, at_ends = np.zeros(expected.shape, np.uint8), np.zeros(len(query), np.uint8)
        for head in heads:
            left, right = pairs.vectors(head)
            selected += _selects(head, left[:rows] @ right.T)
            at_ends += _selects(head, np.einsum("nd,nd->n", left[query], right[key]))
        if (selected != expected).any():
            raise pairs.difference(*np.argwhere(selected != expected)[0])
        if (wrong := at_ends != 1).any():
            raise pairs.difference(query[wrong][0], key[wrong][0])


def _head_of(result: Int, words: Samples) -> SelectorHead:
    """The head whose output was rounded to make this result."""
    signals = words.builder.signals
    rounded = signals[result.form[0][0]]
    if not isinstance(read := signals[max(rounded.inputs)].source, Aggregate):
        raise Mismatch(f"{rounded.name} does not read attention")
    return read.head


def _selects(head: SelectorHead, lead: Matrix) -> Any:
    """A key that leads BOS spoils a sum, and so counts as selected twice."""
    if not head.sums:
        return lead > 0
    return (lead >= 0) * (1 + (lead > 0).view(np.uint8)) if lead.max(initial=0) > 0 else lead == 0


def _ends(runs: list[Slice], queries: int, keys: int, first: int) -> tuple[Integers, Integers]:
    """For each query from `first` on, the keys at the ends of its runs."""
    found = [np.zeros((2, 0), np.int64)]
    for order, members, starts, ends in runs:
        listed = np.arange(max(queries, keys))[members]
        wanted = (first <= listed) & (listed < queries) & (starts < ends)
        # The shorter side was repeated to match the longer.
        found += [np.stack([listed[wanted], order[x[wanted]] % keys]) for x in (starts, ends - 1)]
    query, key = np.hstack(found)
    return query, key


class _Pairs:
    def __init__(
        self, translator: RaspTranslator, index: int, words: Samples, generator: np.random.Generator
    ) -> None:
        self.plan, self.index, self.sequences = translator.plan, index, translator.sequences
        steps, records = self.plan.steps, translator.records
        selector, *values = steps[index].operands
        self.parts = list(
            postorder(selector, lambda x: steps[x].operands * (x not in self.sequences))
        )
        self.tests = [x for x in self.parts if isinstance(steps[x].node, f.Select)]
        made_of = records[index].signals.union(*(records[x].signals for x in self.tests))
        # A key's priority comes from its index or its value, which have to be in range too.
        priorities = [
            Ratio.whole(translator.positions.index),
            *(self.sequences[x] for x in values),
        ]
        sides = []
        for side in (0, 1):
            operands = [self.sequences[steps[x].operands[side]] for x in self.tests]
            domain = Domain(words, (x for y in operands for x in roots_of(y)), made_of)
            limit = min(max(_SAMPLES, *domain.sizes), _MOST_SAMPLES)
            (samples,) = domain.samples(limit, generator, limit)
            samples.keep(np.all(list(map(samples.in_range, [*operands, *priorities])), axis=0))
            sides.append(samples)
        self.keys, self.queries = sides
        self.bos = ChosenSamples(words, np.zeros(1, np.int64), made_of)

    def _operands(self, test: int) -> list[list[Value]]:
        operands = zip((self.keys, self.queries), self.plan.steps[test].operands, strict=True)
        return [samples.values(self.sequences[operand]) for samples, operand in operands]

    def selected_runs(self) -> list[Slice]:
        """What the interpreter selects."""
        if not len(self.keys) or not len(self.queries):
            return []
        size, selections = max(len(self.keys), len(self.queries)), dict[int, Any]()
        for part in self.parts:
            node, operands = self.plan.steps[part]
            if isinstance(node, f.Select):
                rows = ((row * -(-size // len(row)))[:size] for row in self._operands(part))
                selections[part] = Selection(node, columns=tuple(map(from_values, rows)))
            elif isinstance(node, f.Combine):
                parts = tuple(selections[x] for x in operands)
                selections[part] = Selection(node, (), parts, node.operator)
        return list(slices(selections[self.parts[-1]], size))

    def vectors(self, head: SelectorHead) -> tuple[Matrix, Matrix]:
        """A row for each query and for each key, whose product is the key's lead over BOS."""
        queries = [self.queries.form(query) for query, _ in head.scores]
        keys = [self.keys.form(key) - self.bos.form(key) for _, key in head.scores]
        return np.stack(queries, axis=1), np.stack(keys, axis=1)

    def difference(self, query: int, key: int) -> Mismatch:
        keys, queries = zip(*map(self._operands, self.tests), strict=True)
        return Mismatch(
            f"in the model, {self.plan.place(self.index)} has heads that are wrong for the key "
            f"{shown(x[key] for x in keys)} and the query {shown(x[query] for x in queries)}"
        )
