"""What `crasp info` and `crasp compile` say of a program and its model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from crasp.base.alphabet import quote
from crasp.base.text import counted, shortened, visible
from crasp.network.limits import SETTINGS, extent
from crasp.program.program import Program

if TYPE_CHECKING:
    from crasp.models.base import BaseModel
    from crasp.models.rasp_model import RaspModel
    from crasp.rasp import SOp


def program_facts(program: Program) -> dict[str, Any]:
    return {
        "alphabet": list(program.alphabet),
        "alphabet_declared": program.encoding.declared,
        "generator": program.is_generator,
        "definitions": len(program.names),
        "depth": program.depth,
    }


def model_facts(model: BaseModel) -> dict[str, Any]:
    return {
        "num_layers": model.num_layers,
        "num_parameters": model.num_parameters,
        "dimensions": list(model.dimensions),
        "exact_lengths": model.exact_lengths.to_dict(),
    }


def rasp_model_facts(model: RaspModel) -> dict[str, Any]:
    facts = {
        "language": "RASP",
        "alphabet": list(model.encoding.symbols),
        "alphabet_declared": True,
    }
    return {**facts, "tolerance": model.tolerance, **model_facts(model)}


def model_size(facts: dict[str, Any]) -> str:
    layers = counted(facts["num_layers"], "layer")
    return f"{layers}, width {len(facts['dimensions']):,}, {facts['num_parameters']:,} parameters"


def describe(facts: dict[str, Any], dimensions: bool) -> str:
    symbols = shortened(" ".join(map(quote, facts["alphabet"])), 2000)
    if not facts["alphabet_declared"]:
        symbols = f"{symbols} and any other symbol" if symbols else "any symbol"
    if "tolerance" in facts:
        rows = [
            ("kind", "RASP model"),
            ("alphabet", symbols),
            ("tolerance", f"{facts['tolerance']:.1g}"),
        ]
    else:
        rows = [
            ("kind", "generator" if facts["generator"] else "recogniser"),
            ("alphabet", symbols),
        ]
        rows += [(name, facts[name]) for name in ("definitions", "depth")]
    if "refused" in facts:
        rows.append(("model", f"none: {facts['refused']}"))
    else:
        rows.append(("model", model_size(facts)))
        for number, (setting, length) in enumerate(facts["exact_lengths"].items()):
            rows.append(("" if number else "exact to", f"{extent(length)} in {SETTINGS[setting]}"))
        if dimensions:
            rows += [
                (f"dimension {k}", visible(name)) for k, name in enumerate(facts["dimensions"])
            ]
    return aligned(rows)


def rasp_facts(sequence: SOp) -> dict[str, Any]:
    from crasp.rasp.structure import looking_ahead

    plan = sequence.plan
    ahead = looking_ahead(plan)
    return {
        "language": "RASP",
        "output": plan.labels.get(len(plan.steps) - 1),
        "layers": sequence.num_layers,
        "heads": list(sequence.heads),
        "causal": ahead is None,
        "looks_ahead": None if ahead is None else plan.place(ahead),
    }


def describe_rasp(facts: dict[str, Any]) -> str:
    heads = ", ".join(map(str, facts["heads"]))
    return aligned(
        [
            ("kind", "RASP program"),
            ("output", visible(str(facts["output"]))),
            ("layers", facts["layers"]),
            ("heads", f"{sum(facts['heads'])}" + f" ({heads})" * (facts["layers"] > 1)),
            ("causal", "yes" if facts["causal"] else f"no: {facts['looks_ahead']} may look ahead"),
        ]
    )


def aligned(rows: list[tuple[Any, Any]]) -> str:
    margin = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:{margin}}  {value}" for label, value in rows)
