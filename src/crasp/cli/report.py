"""What `crasp info` and `crasp compile` say of a program and its model."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from crasp.alphabet import quote
from crasp.program import Program
from crasp.text import shortened, visible

if TYPE_CHECKING:
    from crasp.transformer.model import Model

_SETTINGS = {
    "runtime": "crasp's runtime",
    "float32": "transformers, float32",
    "bfloat16": "transformers, bfloat16",
    "float32_eager": "transformers, float32 with eager attention",
}


def program_facts(program: Program) -> dict[str, Any]:
    return {
        "alphabet": list(program.alphabet),
        "alphabet_declared": program.encoding.declared,
        "definitions": len(program.names),
        "depth": program.depth,
    }


def model_facts(model: Model) -> dict[str, Any]:
    return {
        "num_layers": model.num_layers,
        "num_parameters": model.num_parameters,
        "dimensions": list(model.dimensions),
        "exact_lengths": asdict(model.exact_lengths),
    }


def model_size(facts: dict[str, Any]) -> str:
    layers = f"{facts['num_layers']:,} layer{'s' if facts['num_layers'] > 1 else ''}"
    return f"{layers}, width {len(facts['dimensions']):,}, {facts['num_parameters']:,} parameters"


def describe(facts: dict[str, Any], dimensions: bool) -> str:
    symbols = shortened(" ".join(map(quote, facts["alphabet"])), 2000)
    if not facts["alphabet_declared"]:
        symbols = f"{symbols} and any other symbol" if symbols else "any symbol"
    rows = [("alphabet", symbols), ("definitions", facts["definitions"]), ("depth", facts["depth"])]
    if "refused" in facts:
        rows.append(("model", f"none: {facts['refused']}"))
    else:
        rows.append(("model", model_size(facts)))
        for number, (setting, length) in enumerate(facts["exact_lengths"].items()):
            extent = "not exact" if length is None else f"{length:,} symbols"
            rows.append(("" if number else "exact to", f"{extent} in {_SETTINGS[setting]}"))
        if dimensions:
            rows += [
                (f"dimension {k}", visible(name)) for k, name in enumerate(facts["dimensions"])
            ]
    margin = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:{margin}}  {value}" for label, value in rows)
