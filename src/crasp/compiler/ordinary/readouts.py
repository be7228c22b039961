"""Where a RASP sequence can be read in a finished Llama, for its traces and for the check."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crasp.base.arrays import Integers
from crasp.compiler.ordinary.tables import Tables
from crasp.compiler.ordinary.values import (
    Binary,
    Category,
    Number,
    Root,
    Scalar,
    Sequential,
    Table,
    label,
)
from crasp.features.forms import Form, total
from crasp.features.parts import Reading
from crasp.models.lookups import Gauge, Lookup, Quotient, Scale, Terms
from crasp.targets import Built


def readable(root: Scalar) -> list[Reading]:
    """What it takes to tell each of its levels from the next."""
    size, gap = float(abs(root.levels).max()), float(np.diff(root.levels).min())
    return [Reading(form, size, gap / 4) for form in (root.form, root.unit * size)]


class Readouts:
    def __init__(self, tables: Tables, scalars: Sequence[Scalar]) -> None:
        self.tables, self.scalars = tables, [root for root in scalars if root.size > 1]
        self.wishes = [wish for root in self.scalars for wish in readable(root)]
        self.dimensions: dict[int, int] = {}
        self.unit = 1.0
        self.blurred: set[Root] = set()

    def locate(self, name: str, value: Sequential) -> None:
        """Give the row's name to the category that happens to be it, if there is one."""
        features = self.tables.builder.features
        if (
            isinstance(value, Number)
            or not value.roots
            or not (flags := self.tables.existing(value))
        ):
            return
        members = [flag.single or 0 for flag in flags]
        variable = features[members[0]].variable
        if sorted(members) != variable.features or variable.kept:
            return
        labels = {k: label([x]) for k, x in zip(members, value.values, strict=True)}
        if not variable.rows or all(features[k].label == text for k, text in labels.items()):
            variable.rows.append(name)
            for index, text in labels.items():
                features[index] = features[index]._replace(label=text)

    def place(self, built: Built) -> None:
        self.dimensions, self.unit = built.layout.dimensions, built.unit
        granted = map(min, built.gains.wishes[::2], built.gains.wishes[1::2])
        self.blurred = {
            root for root, sharp in zip(self.scalars, granted, strict=True) if not sharp
        }

    def terms(self, form: Form) -> Terms:
        return tuple(
            (self.dimensions[feature], factor / self.unit) for feature, factor in form.terms
        )

    def _there(self, forms: Sequence[Form]) -> bool:
        return all(feature in self.dimensions for form in forms for feature in form.features)

    def _gauge(self, root: Root) -> Gauge | None:
        if isinstance(root, Scalar):
            if root in self.blurred or not self._there(forms := [root.form, root.unit]):
                return None
            return Gauge(tuple(map(self.terms, forms)), tuple(root.levels.tolist()))
        if isinstance(root, Category):
            present = [flag for flag in root.flags if self._there([flag])]
            rest = self.tables.symbol - total(present)  # which can stand in for one flag
            if len(present) < root.size - 1 or not self._there([rest]):
                return None
            return Gauge(tuple(self.terms(x if self._there([x]) else rest) for x in root.flags))
        return Gauge()

    def all_of(self, value: Sequential) -> list[Lookup | Quotient]:
        """From its own flags, and from its roots, as far as the model has them."""
        if isinstance(value, Number):
            if not self._there(forms := [value.top, value.bottom]):
                return []
            top, bottom = map(self.terms, forms)
            return [Quotient(top, bottom, Scale(default=value.default))]
        found: list[Lookup | Quotient] = []
        values = tuple(value.values)
        if (flags := self.tables.existing(value)) and self._there(flags):
            found.append(
                Lookup((Gauge(tuple(map(self.terms, flags))),), np.arange(len(flags)), values)
            )
        roots, codes = _by_bits(value)
        gauges = tuple(gauge for root in roots if (gauge := self._gauge(root)) is not None)
        if len(gauges) == len(roots):
            found.append(Lookup(gauges, codes, values))
        return found

    def of(self, value: Sequential) -> Lookup | Quotient | None:
        """A mean whose levels cannot all be told apart is given as a float."""
        found = self.all_of(value)
        if not found and isinstance(value, Table) and (form := self.tables.line(value)):
            found = self.all_of(Number(form, self.tables.symbol, 0, 0))
        return found[0] if found else None


def _by_bits(table: Table) -> tuple[list[Root], Integers]:
    """Its roots and codes, with a category for each bit of the index."""
    roots, codes = list[Root](), table.codes
    for root in table.roots:
        parts = [root]
        if isinstance(root, Binary):
            parts = [Category(root.name, (0, 1), list(flags)) for flags in reversed(root.bits)]
            states = np.arange(2 ** len(parts)).reshape([2] * len(parts))
            codes = codes.take(states, len(roots), mode="clip")
        roots += parts
    return roots, codes
