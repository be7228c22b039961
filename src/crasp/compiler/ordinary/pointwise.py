"""The operations of a counter machine that read nothing but their operands, as features."""

from __future__ import annotations

from collections.abc import Sequence

from crasp.base.errors import CompileError
from crasp.compiler.ordinary.counts import Count, Counts
from crasp.compiler.ordinary.logic import Truth
from crasp.machine import operations as m

LARGEST = 2**24  # of a constant or a coefficient


def pointwise(
    counts: Counts, operation: m.Operation, operands: Sequence[Truth | Count]
) -> Truth | Count:
    match operation, operands:
        case m.Negation(), [Truth() as truth]:
            return truth.opposite
        case m.All(), parts:
            return counts.logic.all(x for x in parts if isinstance(x, Truth))
        case m.Positive(), [Count() as count]:
            return counts.positive(count)
        case m.Zero(), [Count() as count]:
            return counts.zero(count)
        case m.Linear(terms, constant), parts:
            pairs = zip(parts, terms, strict=True)
            count = Count.sum(((x, k) for x, (_, k) in pairs if isinstance(x, Count)), constant)
            if any(abs(k) > LARGEST for _, k in count.terms) or abs(count.constant) > LARGEST**4:
                raise CompileError(
                    f"{counts.builder.origin} cannot be compiled for Llama: its numbers are too "
                    "large for float32"
                )
            return count
        case m.Choice(), [Truth() as condition, Count() as then, Count() as otherwise]:
            return counts.choice(condition, then, otherwise)
    raise AssertionError("the machine is well typed, and has no given rows")
