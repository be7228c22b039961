"""Functions of RASP sequences, and the neurons that put a table into the stream as a category.

Every flag is 0 at BOS, EOS and padding, so that attention can use those positions as it likes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from crasp.base.arrays import Integers
from crasp.base.outputs import Value
from crasp.compiler.ordinary.values import (
    Binary,
    Category,
    Number,
    Root,
    Scalar,
    Table,
    joint_size,
    label,
    roots_of,
    together,
)
from crasp.compiler.rasp.builder import Refusal
from crasp.compiler.rasp.functions import BoolOrIntProbe, CallLog, NoValue, outcome
from crasp.compiler.rasp.values import MAX_TABLE
from crasp.features.builder import FeatureBuilder
from crasp.features.forms import Form, total
from crasp.features.parts import Computed, Embedded, Step, Unit, Variable

MAX_VALUES = 4096  # of one category
_FEW_STATES = 512  # that one MLP tells apart, however many roots they come from
_MOST_STEPS = 40_000  # for one table


class Joint(NamedTuple):
    """A table in an MLP. With one flag of each axis on, `codes` says which of `flags` should be."""

    axes: list[list[Form]]
    codes: Integers
    flags: list[Form]


class Tables:
    """With a `care` of 0, one MLP tells a number's levels apart, by differences of large values.

    With 1, two MLPs do it without those, and with 2, a third cleans the flags.
    """

    def __init__(self, builder: FeatureBuilder, alphabet: Sequence[Value], care: int) -> None:
        self.builder, self.care, vocabulary = builder, care, builder.vocabulary
        symbols = range(vocabulary.first, vocabulary.unknown)
        self.symbol = builder.tokens(symbols, "a symbol")
        self.special = builder.all_but(symbols, "not a symbol")
        self.token = Root("tokens", alphabet)
        self.meaning = ""  # of the step that is being compiled
        self.faults: list[Form] = []
        self.joints: list[Joint] = []
        self.calls: list[CallLog] = []
        self.meanings: dict[Table, str] = {}
        self.made: dict[tuple[tuple[Root, ...], bytes], list[Form]] = {}

    def apply(self, function: Callable[..., Value], operands: Sequence[Table]) -> Table:
        """The function is called once for each combination of values that the roots allow."""
        roots, where, cases = together(operands := self.narrowed(operands))
        listed = (
            [x.values[k] for k in codes]
            for x, codes in zip(operands, cases.T.tolist(), strict=True)
        )
        arguments = list(zip(*listed, strict=True))
        results, mixed = self.outcomes(function, arguments, operands)
        missing = [isinstance(result, NoValue) for result in results]
        if all(missing):
            raise Refusal(f"it gives {results[0].cause} on every input")
        if any(missing):
            self.fault(Table.of(roots, where, missing))
            some = results[missing.index(False)]
            results = [some if gone else x for gone, x in zip(missing, results, strict=True)]
        return Table.of(roots, where, results, mixed)

    def outcomes(
        self,
        function: Callable[..., Value],
        arguments: Sequence[tuple[Value, ...]],
        operands: Sequence[Table],
    ) -> tuple[list[Value], bool]:
        """The results, and whether they are mixed because an operand is."""
        probe = BoolOrIntProbe(function, [k for k, x in enumerate(operands) if x.mixed])
        results = [outcome(probe if probe.mixed else function, case) for case in arguments]
        self.calls.append(CallLog(function, lambda: zip(arguments, results, strict=True)))
        if probe.difference:
            raise Refusal(probe.refusal)
        return results, probe.passes_on

    def narrowed(self, tables: Sequence[Table]) -> Sequence[Table]:
        """The same tables, with roots of their own if those they have make too many states."""
        roots = roots_of(tables)
        if joint_size(roots) > (_FEW_STATES if len(roots) > 2 else MAX_TABLE):
            tables = [self.rooted(x) if len(x.values) < x.codes.size else x for x in tables]
            if joint_size(roots := roots_of(tables)) > _FEW_STATES and len(roots) > len(tables):
                tables = list(map(self.rooted, tables))
        if (size := joint_size(roots_of(tables))) > MAX_TABLE:
            raise Refusal(
                f"it has to be tabulated for {size:,} cases, and the limit is {MAX_TABLE:,}; use a "
                'smaller max_length, or target="olmo2"'
            )
        return tables

    def fault(self, lacking: Table) -> None:
        """The step has no value where this is true."""
        if True in lacking.values:
            self.meanings[lacking] = f"whether {self.meaning} has no value"
            self.faults.append(self.flags(lacking)[lacking.values.index(True)])

    def rooted(self, table: Table, flags: list[Form] | None = None, name: str = "") -> Table:
        """The table as a category of its own."""
        if not (table.roots or flags):
            return table
        known = {"distinct": table.distinct, "uniform": table.uniform}
        root = Category(
            name or self._meaning(table), table.values, flags or self.flags(table), **known
        )
        return Table((root,), np.arange(root.size), table.values, table.mixed)

    def _meaning(self, table: Table) -> str:
        return self.meanings.get(table) or " with ".join(root.name for root in table.roots)

    def flags(self, table: Table) -> list[Form]:
        """For each value, a form that is 1 where the table has it."""
        meaning = self._meaning(table)
        return self.partition(table.roots, table.codes, [label([x]) for x in table.values], meaning)

    def classes(self, table: Table, classes: Integers) -> list[Form]:
        """The same for classes of its values, which are numbered from 0."""
        if (count := int(classes.max()) + 1) == len(classes):
            flags = self.flags(table)
            return [flags[k] for k in np.argsort(classes)]
        members = [np.flatnonzero(classes == k)[:4] for k in range(count)]
        labels = [label([table.values[k] for k in some]) for some in members]
        meaning = self._meaning(table)
        coarse = Table.of(table.roots, table.codes, classes.tolist())
        return self.partition(coarse.roots, coarse.codes, labels, f"the kind of {meaning}")

    def existing(self, table: Table) -> list[Form] | None:
        """Its flags, if they cost nothing more."""
        if len(table.roots) == 1 and isinstance(table.roots[0], Category):
            return self.flags(table)
        return self.made.get((table.roots, table.codes.tobytes()))

    def partition(
        self, roots: tuple[Root, ...], codes: Integers, labels: Sequence[str], meaning: str
    ) -> list[Form]:
        if len(labels) == 1:
            return [self.symbol]
        if len(labels) > MAX_VALUES:
            raise Refusal(
                f"it needs a dimension for each of {len(labels):,} values, and the limit is "
                f'{MAX_VALUES:,}; use a smaller max_length, or target="olmo2"'
            )
        if (key := (roots, codes.tobytes())) not in self.made:
            self.made[key] = self._partition(roots, codes, labels, meaning)
        return self.made[key]

    def _partition(
        self, roots: tuple[Root, ...], codes: Integers, labels: Sequence[str], meaning: str
    ) -> list[Form]:
        root, builder = roots[0], self.builder
        if len(roots) > 1:
            return self._joint(roots, codes, labels, meaning)
        if isinstance(root, Scalar):
            flags = self._computed(self._intervals(root, codes, len(labels)), labels, meaning)
            if self.care > 1:
                flags = self._computed([[(Step(x - 0.5), 1)] for x in flags], labels, meaning)
            return flags
        if isinstance(root, Binary):
            return self._computed(self._patterns(root, codes, len(labels)), labels, meaning)
        members = _members(codes, len(labels))
        if isinstance(root, Category):
            return [total(root.flags[k] for k in states) for states in members]
        variable, first = self._variable(meaning), builder.vocabulary.first
        sources = (Embedded(frozenset(k + first for k in states)) for states in members)
        return [builder.add(x, variable, text) for x, text in zip(sources, labels, strict=True)]

    def _variable(self, meaning: str) -> Variable:
        if meaning in ("tokens", "indices", "length"):
            return Variable(meaning, "one-hot")
        return self.builder.variable(meaning)

    def _computed(
        self, units: Sequence[Sequence[tuple[Unit, float]]], labels: Sequence[str], meaning: str
    ) -> list[Form]:
        variable = self._variable(meaning)
        pairs = zip(units, labels, strict=True)
        return [self.builder.add(Computed(tuple(x)), variable, text) for x, text in pairs]

    def _patterns(
        self, root: Binary, codes: Integers, count: int
    ) -> list[list[tuple[Unit, float]]]:
        """A step for each pattern of the bits that make a difference."""
        states, mask = np.arange(root.size), 2 ** len(root.bits) - 1
        for bit in reversed(range(len(root.bits))):
            fewer = states & mask & ~(1 << bit)
            if len(np.unique(fewer * count + codes)) == len(np.unique(fewer)):
                mask &= ~(1 << bit)
        units: list[list[tuple[Unit, float]]] = [[] for _ in range(count)]
        for state, code in dict(zip((states & mask).tolist(), codes.tolist(), strict=True)).items():
            wrong = (x[1 - (state >> k & 1)] for k, x in enumerate(root.bits) if mask >> k & 1)
            units[code].append((Step(0.5 - total([self.special, *wrong])), 1))
        return units

    def _intervals(
        self, root: Scalar, codes: Integers, count: int
    ) -> list[list[tuple[Unit, float]]]:
        """A step lies halfway between two levels wherever the code changes."""
        changes, meaning = (
            np.flatnonzero(np.diff(codes)),
            f"positive if {root.name} is past a bound",
        )
        runs, steps = codes[np.append(changes, -1)].tolist(), [Step(self.symbol - 0.5)]
        for below, above in zip(root.levels[changes], root.levels[changes + 1], strict=True):
            margin = float(above - below) / 2
            gate = root.form - root.unit * float(below + margin) - self.special * margin
            if self.care:
                witness = self.builder.witness([gate], meaning, (margin, margin))
                steps.append(Step(0.5 - self.special - witness))
            else:
                steps.append(Step(gate, margin))
        if self.care:  # These steps are on below their bounds, and so count from the top.
            runs, steps = runs[::-1], [steps[0], *steps[:0:-1]]
        units: list[list[tuple[Unit, float]]] = [[] for _ in range(count)]
        for code, (step, following) in zip(runs, pairwise([*steps, None]), strict=True):
            units[code] += [(x, sign) for x, sign in ((step, 1), (following, -1)) if x]
        return units

    def _joint(
        self, roots: tuple[Root, ...], codes: Integers, labels: Sequence[str], meaning: str
    ) -> list[Form]:
        """A step for each result and each state of all roots but one, whose states it sums."""
        if codes.size > _FEW_STATES and codes.ndim == 2:
            for sign in (1, -1):
                if diagonals := self._diagonals(roots, codes, sign):
                    return self.partition(*diagonals, labels, meaning)
        axes = []
        for axis, root in enumerate(roots):
            _, first, classes = np.unique(codes, return_index=True, return_inverse=True, axis=axis)
            order = np.argsort(first)
            codes = codes.take(first[order], axis)
            states = Table((root,), np.arange(root.size), root.values)
            axes.append(self.classes(states, np.argsort(order)[classes.ravel()]))
        widest = int(np.argmax(codes.shape))
        codes, summed = np.moveaxis(codes, widest, -1), axes.pop(widest)
        if (needed := (np.diff(np.sort(codes), prepend=-1) > 0).sum()) > _MOST_STEPS:
            raise Refusal(
                f"its table takes {2 * needed:,} neurons, and the limit is {2 * _MOST_STEPS:,}; "
                'use a smaller max_length, or target="olmo2"'
            )
        units: list[list[tuple[Unit, float]]] = [[] for _ in labels]
        for state in np.ndindex(codes.shape[:-1]):
            others = total(axis[k] for axis, k in zip(axes, state, strict=True))
            others -= len(roots) - 0.5
            for code, members in enumerate(_members(codes[state], len(labels))):
                if members:
                    units[code].append((Step(total([others, *(summed[k] for k in members)])), 1))
        flags = self._computed(units, labels, meaning)
        self.joints.append(Joint([*axes, summed], codes, flags))
        return flags

    def _diagonals(
        self, roots: tuple[Root, ...], codes: Integers, sign: int
    ) -> tuple[tuple[Root], Integers] | None:
        """A table of the sum or the difference of two states is one of a single number."""
        sums = np.add.outer(np.arange(roots[0].size), np.arange(roots[1].size)[::sign])
        along = np.zeros(sums.max() + 1, np.int64)
        along[sums] = codes
        if (along[sums] != codes).any():
            return None
        first, second = (self.flags(Table((x,), np.arange(x.size), x.values)) for x in roots)
        form = total(flag * k for flags in (first, second[::sign]) for k, flag in enumerate(flags))
        name, levels = f"{roots[0].name} {'+-'[sign < 0]} {roots[1].name}", np.arange(len(along))
        return (Scalar(name, levels.tolist(), form, self.symbol, levels.astype(float)),), along

    def number(self, table: Table) -> Number:
        """A table of numbers as one form."""
        try:
            numbers = np.array(list(map(float, table.values)))
        except OverflowError:
            raise Refusal("its numbers are too large for float32") from None
        form = self.line(table) or total(
            x * k for x, k in zip(self.flags(table), numbers.tolist(), strict=True)
        )
        return Number(form, self.symbol, numbers.min(), numbers.max())

    def line(self, table: Table) -> Form | None:
        """The table's form, if it is a linear function of means."""
        means = [x for x in table.roots if isinstance(x, Scalar) and x.unit == self.symbol]
        if not (means and len(means) == len(table.roots) and table.is_numeric):
            return None
        numbers = np.array([float(min(max(x, -1e30), 1e30)) for x in table.values])[table.codes]
        fitted = offset = float(numbers.flat[0])
        form = Form()
        for axis, (mean, levels) in enumerate(
            zip(means, np.ix_(*(x.levels for x in means)), strict=True)
        ):
            edge = np.moveaxis(numbers, axis, 0).reshape(mean.size, -1)[:, 0]
            slope = float((edge[-1] - edge[0]) / np.ptp(levels))
            fitted = fitted + slope * (levels - mean.levels[0])
            form, offset = form + mean.form * slope, offset - slope * float(mean.levels[0])
        fits = np.abs(fitted - numbers).max() < 1e-9 * np.ptp(numbers)
        return form + self.symbol * offset if fits else None

    def kept(self, table: Table, name: str) -> Table:
        """The same in dimensions of its own, through which all its users see it."""
        variable = Variable(name, self.meanings.get(table, self.meaning), rows=[name])
        labels = [label([value]) for value in table.values]
        return self.rooted(table, self.builder.keep(self.flags(table), variable, labels), name)


def _members(codes: Integers, count: int) -> list[list[int]]:
    members: list[list[int]] = [[] for _ in range(count)]
    for state, code in enumerate(codes.tolist()):
        members[code].append(state)
    return members
