"""The facts of a program and its model, as the commands print them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from crasp.base.alphabet import quote
from crasp.base.text import counted, padded, shortened, visible, width
from crasp.network.limits import SETTINGS, extent
from crasp.program.trace import BaseTrace

Facts = Mapping[str, Any]

TARGET_ADVICE = (
    "olmo2 is exact at great lengths; llama is for probing, patching, training and llama.cpp"
)


def exact_types(lengths: Facts) -> str:
    """The float types in which a model is right, as a phrase."""
    *first, last = (x for x in ("float32", "float16", "bfloat16") if lengths[x] is not None)
    return f"{', '.join(first)} and {last}" if first else f"{last} only"


def model_size(facts: Facts) -> str:
    layers = counted(facts["num_layers"], "layer")
    return f"{layers}, width {len(facts['dimensions']):,}, {facts['num_parameters']:,} parameters"


def describe(kind: str, facts: Facts, dimensions: bool) -> str:
    """A line for each of the facts that there are."""
    rows = [("kind", kind)]
    for key, value in facts.items():
        match key:
            case "alphabet":
                symbols = shortened(" ".join(map(quote, value)), 2000)
                if not facts["alphabet_declared"]:
                    symbols = f"{symbols} and any other symbol" if symbols else "any symbol"
                rows.append((key, symbols))
            case "labels":
                rows.append((key, shortened(" ".join(map(quote, value)), 2000)))
            case "definitions" | "depth" | "output" | "layers":
                rows.append((key, visible(str(value))))
            case "tolerance":
                rows.append((key, f"{value:.1g}"))
            case "heads":
                each = f" ({', '.join(map(str, value))})" * (len(value) > 1)
                rows.append((key, f"{sum(value)}{each}"))
            case "looks_ahead":
                rows.append(("causal", "yes" if value is None else f"no: {value} may look ahead"))
            case "refused":
                rows.append(("model", f"none: {value}"))
            case "target":
                rows.append(("model", model_size(facts)))
                rows.append((key, value + ", dense" * (facts["dense"] and facts["is_compiled"])))
                rows += [("", TARGET_ADVICE)] * ("trained" not in facts)
            case "trained":
                rows.append((key, f"on {visible(value)}; it may be wrong"))
            case "is_compiled" if not value and "trained" not in facts:
                rows.append(("compiled", "no: it is no longer the compiled one, and may be wrong"))
            case "exact_lengths" if value:
                rows.append(("types", exact_types(value)))
                for k, (setting, length) in enumerate(value.items()):
                    rows.append(
                        ("" if k else "exact to", f"{extent(length)} in {SETTINGS[setting]}")
                    )
    if dimensions:
        rows += [(f"dimension {k}", visible(x)) for k, x in enumerate(facts.get("dimensions", ()))]
    return aligned(rows)


def aligned(rows: list[tuple[str, str]]) -> str:
    margin = max(width(label) for label, _ in rows)
    return "\n".join(f"{padded(label, margin)}  {value}" for label, value in rows)


def format_locations(trace: BaseTrace[Any]) -> str:
    """Where each row of a model's trace came from."""
    places = {name: slot.place for name, slot in trace.locations.items()}
    return aligned([(visible(name), places.get(name, "worked out")) for name in trace])
