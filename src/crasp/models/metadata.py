"""What a folder says about its model, in crasp.json and in the "crasp" entry of config.json.

A reader here raises ValueError, KeyError or the like if what it is given is damaged.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from crasp.base.errors import ModelError
from crasp.base.text import shortened, visible
from crasp.models.base import BaseModel
from crasp.models.folder import FORMAT, typed
from crasp.models.model import Model
from crasp.models.rasp_model import RaspModel
from crasp.network.limits import ExactLengths
from crasp.network.slots import Slot

# 2 added RASP's models, 3 the checksums and the guard, 4 Llama, 5 labels, families and matches,
# and 6 trained models.
FORMAT_VERSION = 6


def described(model: BaseModel) -> dict[str, Any]:
    """The contents of crasp.json, but for the checksums."""
    return {
        **_tokens(model),
        "target": model.target,
        "dense": model.axes is not None,
        "exact_lengths": asdict(model.exact_lengths),
        "dimensions": model.dimensions,
        "slots": [{k: v for k, v in vars(slot).items() if k != "axes"} for slot in model.slots],
        **model.metadata(),
    }


def inherited(model: BaseModel) -> dict[str, Any]:
    """What stays true after training. transformers copies it with the rest of config.json."""
    entry = {**_tokens(model), "max_length": model.limits.runtime, "source": model.source}
    entry |= model.metadata() | ({"trained": model.origin._asdict()} if model.origin else {})
    if "rasp" in entry:
        entry["rasp"] = {**entry["rasp"], "rows": {}, "faults": []}
    return entry


def _tokens(model: BaseModel) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "alphabet": model.encoding.symbols,
        "alphabet_declared": model.encoding.declared,
        "generator": model.output.generates,
        **({"labels": model.output.labels} if model.output.labels else {}),
    }


def kind_of(saved: Mapping[str, Any], folder: str) -> type[Model | RaspModel]:
    """The class of the model that either of the above describes, if this crasp can read it."""
    if saved["format"] != FORMAT:
        raise ModelError(f"{visible(folder)} is not a crasp model")
    if (version := saved["format_version"]) not in range(1, FORMAT_VERSION + 1):
        raise ModelError(
            f"{visible(folder)} has format version {shortened(repr(version))}, and this crasp "
            f"reads up to version {FORMAT_VERSION}; upgrade crasp"
        )
    return RaspModel if "rasp" in saved else Model


def lengths_of(metadata: Mapping[str, Any]) -> ExactLengths:
    for setting, length in metadata["exact_lengths"].items():
        typed(length, int | None if setting in ("bfloat16", "float16", "llama_cpp") else int)
    return ExactLengths(**metadata["exact_lengths"])


def slots_of(metadata: Mapping[str, Any]) -> tuple[Slot, ...]:
    version = metadata["format_version"]
    return tuple(
        Slot(
            typed(slot["name"], str),
            typed(slot["dimension"], int),
            typed(slot["written"], int),
            typed(slot["erased"], int | None),
            tuple(typed(row, str) for row in slot["rows"]),
            version >= 3 and typed(slot["guard"], bool),
            version < 4 or typed(slot["causal"], bool),
            tuple(typed(label, str) for label in slot["labels"]) if version >= 4 else (),
            version >= 4 and typed(slot["mean"], bool),
            typed(slot["unit"], int | float) if version >= 4 else 1,
        )
        for slot in metadata["slots"]
    )
