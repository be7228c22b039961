"""The program's own interchanges: its run on one word, with one value taken from another word."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from crasp.base.arrays import Array, Integers
from crasp.base.errors import CraspError
from crasp.base.outputs import Value
from crasp.base.progress import Task
from crasp.rasp import forms as f
from crasp.rasp.evaluation.short import compute
from crasp.rasp.plan import Fault
from crasp.training.examples import PAD
from crasp.training.guide.alignment import Alignment
from crasp.training.seen import Seen

MAX_LENGTH = 64  # as a selector's row is a bit mask
NONE = -1  # swapped
_MANY_WORDS = 100  # of a length, from which some of them are held out


class Pairs(NamedTuple):
    """Along the second axis, 0 is a source and 1 a word of the same size that takes from it.

    `swapped` is the variable that it takes. `codes` number each variable's values, before any swap
    of that variable. Bit j of a target says whether a head should attend to symbol j. Words and
    codes are padded with `PAD`.
    """

    sizes: Integers  # (pairs,)
    swapped: Integers  # (pairs,)
    words: Integers  # (pairs, 2, length)
    codes: Integers  # (pairs, 2, variables, length)
    outputs: Integers  # (pairs, 2, length): the codes of the output, after the swap
    targets: Array  # (pairs, 2, heads, length)

    def take(self, chosen: Any) -> Pairs:
        sizes, swapped, *rest = (part[chosen] for part in self)
        return Pairs(sizes, swapped, *(part[..., : sizes.max()] for part in rest))

    def unswapped(self) -> Pairs:
        """Each source is paired with the next of its size, and takes nothing."""
        others = np.arange(len(self.sizes))
        for size in np.unique(self.sizes):
            others[self.sizes == size] = np.roll(others[self.sizes == size], 1)
        rest = (np.stack([part[:, 0], part[others, 0]], axis=1) for part in self[2:])
        return Pairs(self.sizes, np.full_like(self.swapped, NONE), *rest)


def split(words: Iterable[Integers], symbols: int, causal: bool) -> list[list[Integers]]:
    """Into those for training, validation and testing, by a hash, so that none is in two.

    For a causal model, a prefix of a training word is left out of the others.
    """
    parts: list[list[Integers]] = [[], [], []]
    for word in words:
        share = zlib.crc32(word.astype("<i4").tobytes()) * 2654435761 % 2**32 * 10 >> 32
        parts[max(share - 7, 0) * (symbols ** len(word) >= _MANY_WORDS)].append(word)
    seen = Seen(parts[0], causal)
    parts[1:] = ([word for word in part if word not in seen] for part in parts[1:])
    if not all(parts):
        raise CraspError("there are too few different words to hold some out; choose longer ones")
    return parts


class Interchanges:
    """`values` has each variable's values that have been met, with their codes."""

    def __init__(self, alignment: Alignment, tokens: Sequence[Value]) -> None:
        self._alignment, self._tokens = alignment, tokens
        self.values: list[dict[Value, int]] = [{} for _ in alignment.variables]
        steps = alignment.plan.steps
        attending = (x.step for x in alignment.gathered)
        self._heads = [
            steps[k].operands[0] if isinstance(steps[k].node, f.Named) else k for k in attending
        ]

    def pairs(
        self, words: Sequence[Integers], swaps: Sequence[int], generator: np.random.Generator
    ) -> Pairs:
        """A pair for each of the swaps, but for those after which the program has no value."""
        alike, longest, count = defaultdict(list), max(map(len, words)), len(swaps)
        for word in words:
            alike[len(word)].append(word)
        found = Pairs(
            np.zeros(count, np.int64),
            np.array(swaps),
            np.full((count, 2, longest), PAD),
            np.full((count, 2, len(self.values), longest), PAD, np.int32),
            np.full((count, 2, longest), PAD),
            np.zeros((count, 2, len(self._heads), longest), np.uint64),
        )
        bases, chances = generator.permutation(len(words)).tolist(), generator.random(count)
        with Task("running the program", count) as task:
            for number, swapped in task.counting(enumerate(swaps)):
                size = len(base := words[bases[number % len(words)]])
                source = alike[size][int(chances[number] * len(alike[size]))]
                with suppress(Fault):
                    for part, rows in zip(
                        found[2:], self._pair(source, base, swapped), strict=True
                    ):
                        if part.size:
                            part[number, ..., :size] = rows
                    found.sizes[number] = size
        if not found.sizes.any():
            name = self._alignment.variables[swaps[0]].name
            raise CraspError(f"the program has no value once {name} is taken from another word")
        return found.take(
            np.flatnonzero(found.sizes)[np.argsort(found.sizes[found.sizes > 0], kind="stable")]
        )

    def _pair(self, source: Integers, base: Integers, swapped: int) -> tuple[Any, ...]:
        variables, step = self._alignment.variables, self._alignment.variables[swapped].step
        given = self._run(source, NONE, [])[0]
        taken, own = self._run(base, step, given[step])
        runs = given, [*taken[:step], own, *taken[step + 1 :]]
        codes = [[self._coded(k, run[x.step]) for k, x in enumerate(variables)] for run in runs]
        outputs = codes[0][-1], codes[swapped != len(variables) - 1][-1]
        targets = [[self._target(head, run) for head in self._heads] for run in runs]
        return (source, base), codes, outputs, targets

    def _run(self, word: Integers, patched: int, row: list[Value]) -> tuple[list[Any], Any]:
        """Each step's values, and those that the patched one would have had."""
        tokens, values, own = [self._tokens[code] for code in word.tolist()], list[Any](), None
        for step, (node, operands) in enumerate(self._alignment.plan.steps):
            values.append(compute(tokens, node, [values[x] for x in operands]))
            if step == patched:
                own, values[step] = values[step], row
        return values, own

    def _coded(self, variable: int, row: list[Value]) -> list[int]:
        known = self.values[variable]
        try:
            return [known.setdefault(value, len(known)) for value in row]
        except TypeError:
            name = self._alignment.variables[variable].name
            raise CraspError(f"{name} has values that are not numbers, strings or tuples") from None

    def _target(self, step: int, run: list[Any]) -> list[int]:
        """The selected positions that the result depends on."""
        node, operands = self._alignment.plan.steps[step]
        if isinstance(node, f.Length):
            return [(1 << len(run[step])) - 1] * len(run[step])
        rows: list[int] = run[operands[0]]
        if not isinstance(node, f.Attend) or node.reduction == "mean":
            return rows
        values = run[operands[1]]
        if node.reduction == "sum":
            adding = _mask(value != 0 for value in values)
            return [row & adding for row in rows]
        if node.reduction in ("first", "last"):
            is_first = node.reduction == "first"
            return [x & -x if is_first else 1 << x.bit_length() >> 1 for x in rows]
        winners = zip(rows, run[step], strict=True)
        return [row & _mask(value == best for value in values) for row, best in winners]

    @property
    def counting(self) -> list[bool]:
        """Whether each head has to know how many positions it attends to."""
        nodes = (self._alignment.plan.steps[step].node for step in self._heads)
        return [not isinstance(x, f.Attend) or x.reduction == "sum" for x in nodes]


def _mask(flags: Iterable[object]) -> int:
    return sum(1 << place for place, flag in enumerate(flags) if flag)
