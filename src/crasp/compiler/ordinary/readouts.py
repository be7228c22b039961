"""Where a RASP sequence can be read in a finished Llama, for its traces and for the check."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crasp.compiler.ordinary.tables import Tables
from crasp.compiler.ordinary.values import Category, Number, Root, Scalar, Sequential, label
from crasp.features.forms import Form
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
        self.dimensions = built.layout.dimensions
        granted = np.reshape(built.gains.wishes, (-1, 2)).all(axis=1)
        self.blurred = {
            root for root, sharp in zip(self.scalars, granted, strict=True) if not sharp
        }

    def terms(self, form: Form) -> Terms:
        return tuple((self.dimensions[feature], factor) for feature, factor in form.terms)

    def _there(self, forms: Sequence[Form]) -> bool:
        return all(feature in self.dimensions for form in forms for feature in form.features)

    def _gauge(self, root: Root) -> Gauge | None:
        if isinstance(root, Scalar):
            if root in self.blurred or not self._there(forms := [root.form, root.unit]):
                return None
            return Gauge(tuple(map(self.terms, forms)), tuple(root.levels.tolist()))
        if isinstance(root, Category):
            return Gauge(tuple(map(self.terms, root.flags))) if self._there(root.flags) else None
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
        gauges = tuple(gauge for root in value.roots if (gauge := self._gauge(root)) is not None)
        if len(gauges) == len(value.roots):
            found.append(Lookup(gauges, value.codes, values))
        return found

    def of(self, value: Sequential) -> Lookup | Quotient | None:
        return next(iter(self.all_of(value)), None)
