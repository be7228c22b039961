"""How far a model can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

from crasp.base.errors import CompileError

MAX_PARAMETERS = 500_000_000
ROUNDABLE = 2**18  # float32 has a prefix sum up to this size to within 3/8
TOO_LONG = "symbols past the exact length"  # the slot that enforces `ExactLengths.float32`


@dataclass(frozen=True)
class ExactLengths:
    """The longest word, in symbols, on which a model is guaranteed to be right.

    `runtime` is crasp's own, and the ONNX file's. The others are stock transformers, with its
    default fused attention or with eager attention. None means that the type does not work.
    """

    runtime: int
    float32: int
    bfloat16: int | None
    float32_eager: int
    float16: int | None = None  # with either kind of attention
    llama_cpp: int | None = None

    @property
    def bfloat16_eager(self) -> int | None:
        return None if self.bfloat16 is None else min(self.bfloat16, self.float32_eager)

    def __and__(self, other: ExactLengths) -> ExactLengths:
        """The lengths that both guarantee."""

        def both(ours: int | None, theirs: int | None) -> int | None:
            return None if ours is None or theirs is None else min(ours, theirs)

        return ExactLengths(
            min(self.runtime, other.runtime),
            min(self.float32, other.float32),
            both(self.bfloat16, other.bfloat16),
            min(self.float32_eager, other.float32_eager),
            both(self.float16, other.float16),
            both(self.llama_cpp, other.llama_cpp),
        )

    def to_dict(self) -> dict[str, int | None]:
        return {setting: getattr(self, setting) for setting in SETTINGS}


SETTINGS = {
    "runtime": "crasp's runtime and ONNX",
    "float32": "transformers, float32",
    "bfloat16": "transformers, bfloat16",
    "float16": "transformers, float16",
    "float32_eager": "transformers, float32 with eager attention",
    "bfloat16_eager": "transformers, bfloat16 with eager attention",
    "llama_cpp": "llama.cpp",
}


def check_size(layers: int, width: int, parameters: int) -> None:
    if parameters > MAX_PARAMETERS:
        raise CompileError(
            f"the model is too large: {layers:,} layers of width {width:,} make "
            f"{parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}"
        )


def extent(length: int | None) -> str:
    return "not exact" if length is None else f"{length:,} symbols"
