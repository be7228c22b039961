"""The output as some of the tokens, in a stable order by some key, and then a filler."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from crasp.base.deadline import check_time
from crasp.base.outputs import Value
from crasp.rasp.learning.code import Code, literal
from crasp.rasp.learning.goals import Ending, Goal, Stock
from crasp.rasp.learning.growth import Growth, Row

_KEYS, _MASKS = 2000, 3


def sortings(growth: Growth, stock: Stock, goal: Goal) -> Iterator[Ending]:
    batch, tokens = growth.batch, set(growth.vocabulary.tokens)
    fillers = [x for x in goal.classes if x not in tokens]
    is_token = np.array([x in tokens for x in goal.values])
    if len(fillers) > 1 or (is_token & ~np.roll(is_token, 1) & (batch.indices > 0)).any():
        return
    # Which tokens are kept is tested first, by a hash of each example's that ignores their order.
    marks = np.random.default_rng(0).integers(1, 2**20, batch.size)[batch.owners]
    given, wanted = (marks * (x % 1009 + 7) ** 2 for x in (batch.tokens, goal.tokens))
    masks: Sequence[Row | None] = [None] * int(given.sum() == wanted.sum())
    if fillers:
        flags = stock.of_kind("flag")
        fitting = flags[stock.values[flags] @ given == wanted @ is_token]
        masks = [stock.rows[k] for k in fitting[:_MASKS]]
    keys = stock.of_kind("token", "number")[:_KEYS]
    for mask, (sign, factor) in product(masks, [("<", 1), (">", -1)]):
        check_time()
        kept = np.flatnonzero(mask.values) if mask else np.arange(batch.size)
        ranks = factor * stock.values[keys][:, kept] + (batch.owners[kept] << 32)
        ordered = batch.tokens[kept][np.argsort(ranks, axis=1, kind="stable")]
        if len(kept) == is_token.sum():
            for k in np.flatnonzero((ordered == goal.tokens[is_token]).all(axis=1))[:1]:
                filler = [*fillers, growth.vocabulary.blank][0]
                yield _sorting(growth, stock.rows[keys[k]], sign, mask, filler)


def _sorting(growth: Growth, key: Row, sign: str, mask: Row | None, filler: Value) -> Ending:
    ahead = growth.select(key, key, sign).code
    if key.code is not growth.indices.code:
        tied = growth.select(key, key, "==") & growth.before
        ahead = Code("{0} or {1}", (ahead, tied.code), "ahead")

    def among_kept(selector: Code) -> Code:
        kept = mask and growth.where(mask).code._replace(name="kept")
        return Code("{0} and {1}", (selector, kept)) if kept else selector

    place = growth.attention("selector_width", among_kept(ahead), name="place")
    moves = among_kept(Code("select({0!s}, {1!s}, ==)", (place, growth.indices.code)))
    values = growth.token_code, literal(filler)
    code = growth.attention("aggregate_first", moves, *values, name="moved")
    return Ending(key.cost + (mask.cost if mask else 0) + 2.5, code)
