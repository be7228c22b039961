"""How far a model can be trusted."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ExactLengths:
    """The longest word, in symbols, on which a model is guaranteed to be right.

    `runtime` is crasp's own. `float32` and `bfloat16` are stock transformers with its default,
    fused attention; `bfloat16` is None if the model does not work in that type.
    """

    runtime: int
    float32: int
    bfloat16: int | None
    float32_eager: int

    def __and__(self, other: ExactLengths) -> ExactLengths:
        """The lengths that both guarantee."""
        ours, theirs = self.bfloat16, other.bfloat16
        return ExactLengths(
            min(self.runtime, other.runtime),
            min(self.float32, other.float32),
            None if ours is None or theirs is None else min(ours, theirs),
            min(self.float32_eager, other.float32_eager),
        )
