"""Reading a Llama's RASP values from its residual stream, in a form that can be saved."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from crasp.base.alphabet import Codes
from crasp.base.arrays import Flags, Integers, Matrix, Reals
from crasp.base.outputs import Value
from crasp.models.decoding import Decoding, loaded, saved_all
from crasp.network.runtime import Observer
from crasp.network.slots import Slot

Terms = tuple[tuple[int, float], ...]  # dimensions, each with a coefficient


def _read(terms: Terms, stream: Matrix) -> Reals:
    values: Reals = np.array([k for _, k in terms]) @ stream[[dimension for dimension, _ in terms]]
    return values


def _nearest(levels: Sequence[float], numbers: Reals) -> Integers:
    return np.searchsorted((np.array(levels[1:]) + levels[:-1]) / 2, numbers)


class Gauge(NamedTuple):
    """One of several states: the token if there are no `forms`, or else the form that is on.

    With `levels`, it is the level that is nearest to the first form over the second.
    """

    forms: tuple[Terms, ...] = ()
    levels: tuple[float, ...] | None = None

    def states(self, stream: Matrix, codes: Integers) -> Integers:
        rows = [_read(terms, stream) for terms in self.forms]
        if self.levels is not None:
            return _nearest(self.levels, rows[0] / rows[1])
        return np.argmax(rows, axis=0) if rows else codes


class Scale(NamedTuple):
    """What a ratio stands for: itself or, if there are `levels`, the value of the nearest.

    If there is a `default`, it is the value where the bottom is 0 and not 1.
    """

    levels: tuple[float, ...] | None = None
    values: tuple[Value, ...] = ()
    default: tuple[Value, ...] = ()

    def read(self, top: Reals, bottom: Reals) -> list[Value]:
        missing = (bottom < 0.5) & bool(self.default)
        ratios = top / np.where(missing, 1, bottom)
        found = ratios.tolist()
        if self.levels is not None:
            found = [self.values[k] for k in _nearest(self.levels, ratios).tolist()]
        return [self.default[0] if gone else x for gone, x in zip(missing, found, strict=True)]


class Lookup(NamedTuple):
    """`values[codes[state, state, …]]`, for the state of each gauge."""

    gauges: tuple[Gauge, ...]
    codes: Integers
    values: tuple[Value, ...]

    def read(self, stream: Matrix, tokens: Integers) -> list[Value]:
        found = self.codes[tuple(gauge.states(stream, tokens) for gauge in self.gauges)]
        return [self.values[k] for k in np.broadcast_to(found, len(tokens)).tolist()]


class Quotient(NamedTuple):
    top: Terms
    bottom: Terms
    scale: Scale

    def read(self, stream: Matrix, tokens: Integers) -> list[Value]:
        return self.scale.read(_read(self.top, stream), _read(self.bottom, stream))


class FeatureDecoding(Decoding):
    """A fault is a flag and the expression it is for. `output` is for an output that is a ratio."""

    rows: dict[str, Lookup | Quotient]
    faults: tuple[tuple[Terms, str], ...]
    output = Scale()

    def fits(self, slots: Sequence[Mapping[str, Any]]) -> bool:
        forms = [terms for terms, _ in self.faults]
        for row in self.rows.values():
            forms += (
                row[:2] if isinstance(row, Quotient) else (x for g in row.gauges for x in g.forms)
            )
        width = max((slot["dimension"] + 1 for slot in slots), default=0)
        return all(0 <= dimension < width for terms in forms for dimension, _ in terms)

    def numbers(self, logits: Reals) -> list[Value]:
        top, bottom = (logits[:, :2] / logits[:, 2:]).T
        return self.output.read(top, bottom)

    def faulty(self, stream: Matrix, slots: Sequence[Slot]) -> Iterator[tuple[Flags, str]]:
        return ((_read(terms, stream) > 0.5, place) for terms, place in self.faults)

    def traced(
        self, run: Callable[[Observer | None], Matrix], codes: Codes, slots: Sequence[Slot]
    ) -> dict[str, list[Value]]:
        stream, tokens = run(None)[:, 1:-1], np.array(list(codes), np.int64)
        return {name: row.read(stream, tokens) for name, row in self.rows.items()}

    def to_dict(self) -> dict[str, Any]:
        def scale(x: Scale) -> dict[str, Any]:
            return {
                "levels": x.levels,
                "values": saved_all(x.values),
                "default": saved_all(x.default),
            }

        rows = {
            name: {"top": row.top, "bottom": row.bottom, **scale(row.scale)}
            if isinstance(row, Quotient)
            else {
                "gauges": [gauge._asdict() for gauge in row.gauges],
                "codes": row.codes.tolist(),
                "values": saved_all(row.values),
            }
            for name, row in self.rows.items()
        }
        parts = {"rows": rows, "faults": self.faults, "output": scale(self.output)}
        return {**super().to_dict(), **parts}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        def terms(listed: Any) -> Terms:
            return tuple((int(dimension), float(k)) for dimension, k in listed)

        def levels(part: Any) -> tuple[float, ...] | None:
            return None if part["levels"] is None else tuple(map(float, part["levels"]))

        def scale(part: Any) -> Scale:
            return Scale(
                levels(part), tuple(loaded(part["values"])), tuple(loaded(part["default"]))
            )

        def row(part: Any) -> Lookup | Quotient:
            if "top" in part:
                return Quotient(terms(part["top"]), terms(part["bottom"]), scale(part))
            gauges = tuple(Gauge(tuple(map(terms, x["forms"])), levels(x)) for x in part["gauges"])
            return Lookup(gauges, np.array(part["codes"], np.int64), tuple(loaded(part["values"])))

        decoding = super().from_dict(saved)
        decoding.rows = {name: row(part) for name, part in saved["rows"].items()}
        decoding.faults = tuple((terms(flag), str(place)) for flag, place in saved["faults"])
        decoding.output = scale(saved["output"])
        return decoding
