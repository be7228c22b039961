"""Collecting signals into a circuit. Each language's builder adds its own arithmetic to this."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from crasp.base.errors import CompileError
from crasp.base.graphs import reachable
from crasp.base.linear import LinearForm
from crasp.base.text import shortened
from crasp.circuit.forms import ONE
from crasp.circuit.signals import Signal, Source
from crasp.network.limits import ExactLengths
from crasp.network.vocabulary import Vocabulary

MAX_SIGNALS = 200_000
B = TypeVar("B")


@dataclass(frozen=True)
class Circuit:
    """The signals that a model needs, each after its inputs, and each token's logit.

    `rows` gives the rows of the trace that a signal holds. `kept` signals are never erased, and
    `pinned` ones are computed as early as possible. `loud` ones are always erased, as the final
    norm would shrink the logits by them. The `guard` only decides whether to answer `<error>`.
    """

    vocabulary: Vocabulary
    signals: dict[int, Signal]
    logits: dict[int, LinearForm]
    rows: dict[int, list[str]]
    exact: ExactLengths
    kept: set[int]
    pinned: set[int]
    guard: set[int]
    loud: Collection[int] = ()

    @cached_property
    def inputs(self) -> dict[int, set[int]]:
        return {index: signal.inputs for index, signal in self.signals.items()}


class CircuitBuilder(Generic[B]):
    """Hash-conses signals: asking twice for one source gives one signal.

    `bounds` has what the language knows of each signal's values. A signal with no name of its own
    is named after `origin`, the definition that is being compiled.
    """

    def __init__(self) -> None:
        self.signals: list[Signal] = []
        self.bounds: list[B] = []
        self.indices: dict[Source, int] = {}
        self.origin = ""
        self._anonymous = Counter[str]()

    def add(self, source: Source, name: str, bounds: B, shared: bool = True) -> int:
        new = len(self.signals)
        if shared and (index := self.indices.setdefault(source, new)) < new:
            return index
        if new == MAX_SIGNALS:
            raise CompileError(
                f"the model is too large: by {shortened(self.origin)} it needs more than "
                f"{MAX_SIGNALS:,} intermediate values, which is the limit"
            )
        if not name:
            self._anonymous[self.origin] += 1
            name = f"{self.origin}.{self._anonymous[self.origin]}"
        self.signals.append(Signal(source, name, self.origin))
        self.bounds.append(bounds)
        return new

    def live(self, roots: Iterable[int]) -> dict[int, Signal]:
        """The constant, the roots and all that they read, in order."""
        needed = reachable([ONE, *roots], lambda index: self.signals[index].inputs)
        return {index: self.signals[index] for index in sorted(needed)}
