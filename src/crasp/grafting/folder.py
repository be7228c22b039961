"""A grafted model's folder: what it says of itself, and what may be replaced in it. No torch."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import filter as matching
from pathlib import Path
from typing import Any

from crasp.base.errors import ModelError
from crasp.base.extras import require
from crasp.base.files import FORCE, PathLike, path_text
from crasp.base.text import counted, shortened, visible
from crasp.models.checksums import FIELD, checksum
from crasp.models.folder import CIRCUIT, FILES, GRAFT, SOURCE, typed
from crasp.models.metadata import slots_of
from crasp.network.graph import CircuitGraph
from crasp.network.slots import Slot
from crasp.program import Program, reparse

FORMAT, VERSION = "crasp-graft", 1
_DAMAGE = OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError


class Graft:
    """A host with a generator in its weights. Get one from `graft` or `load_graft`.

    The rule holds for `max_length` tokens, in the float `types`. `locations` says where each of the
    graft's values is, and `circuit` which heads and MLPs compute the bans.
    """

    folder: str | None = None

    def __init__(
        self,
        program: Program,
        facts: Mapping[str, Any],
        slots: Sequence[Slot],
        circuit: CircuitGraph,
    ) -> None:
        self.program, self.slots, self.circuit = program, tuple(slots), circuit
        self._facts = dict(facts)
        self.host, self.max_length = typed(facts["host"], str), typed(facts["max_length"], int)
        self.types = tuple(typed(facts["types"], list))
        self.locations = {slot.name: slot for slot in slots}

    def facts(self) -> dict[str, Any]:
        """Ready for JSON."""
        return dict(self._facts)

    def to_transformers(self, dtype: Any = "float32", attention: str = "sdpa") -> tuple[Any, Any]:
        """The saved model and its tokenizer. A type in which the rule does not hold is refused."""
        if self.folder is None:
            raise ModelError("save the graft first, or give graft an output folder")
        if (name := str(dtype).removeprefix("torch.")) not in self.types:
            raise ModelError(f"the rule holds in {' and '.join(self.types)}, not {shortened(name)}")
        library = require("transformers", "transformers")
        options = {"dtype": name, "attn_implementation": attention}
        model = library.AutoModelForCausalLM.from_pretrained(self.folder, **options)
        return model, library.AutoTokenizer.from_pretrained(self.folder)

    def __str__(self) -> str:
        layers, width = self._facts["added_layers"], self._facts["added_width"]
        types = " and ".join(self.types)
        return (
            f"{visible(self.host)} with {counted(layers, 'more layer')} and {width:,} more "
            f"dimensions, exact to {counted(self.max_length, 'token')} in {types}"
        )

    def __repr__(self) -> str:
        return f"<crasp.Graft: {self}>"


def load_graft(folder: PathLike) -> Graft:
    """What a folder that `graft` wrote says of itself. transformers loads the model."""
    label = path_text(folder)
    if not Path(label, GRAFT).exists():
        raise ModelError(f"{visible(label)} is not a grafted model: it has no {GRAFT}")
    try:
        saved = json.loads(Path(label, GRAFT).read_bytes())
        if saved["format"] != FORMAT or saved["version"] > VERSION:
            raise ModelError(f"{visible(label)} was saved by a later crasp; upgrade to read it")
        if changed := _changed(Path(label), saved[FIELD], list(saved[FIELD]), _MATTERS):
            raise ModelError(
                f"{visible(os.path.join(label, changed[0]))} is not as crasp wrote it, so the rule "
                "may not hold; graft the program again"
            )
        slots = [
            replace(x, axes=saved["facts"]["width"])
            for x in slots_of(saved | {"format_version": 4})
        ]
        circuit = CircuitGraph.from_dict(json.loads(Path(label, CIRCUIT).read_bytes()))
        source = Path(label, SOURCE).read_text(encoding="utf-8-sig")
        found = Graft(reparse(source), saved["facts"], slots, circuit)
    except _DAMAGE as error:
        raise ModelError(f"{visible(label)} is damaged: {shortened(str(error), 200)}") from None
    found.folder = label
    return found


_MATTERS = "model*", "config.json", "tokenizer.*", SOURCE, CIRCUIT, GRAFT


def _changed(folder: Path, recorded: Any, names: list[str], patterns: Sequence[str]) -> list[str]:
    tested = sorted({x for pattern in patterns for x in matching(names, pattern)})
    return [name for name in tested if checksum(folder / Path(name).name) != recorded.get(name)]


def replaceable(carried: Sequence[str], target: Path, label: str, force: bool) -> list[str]:
    """The files of the model that is there. Without `force`, it has to be an untouched graft."""
    if not target.is_dir():
        raise ModelError(f"{visible(label)} is a file, and a model is saved as a folder")
    names = [name for name in os.listdir(target) if not name.startswith(".crasp-")]
    try:
        recorded = dict(json.loads((target / GRAFT).read_bytes())[FIELD])
    except _DAMAGE:
        recorded = {}
    patterns = [*FILES, GRAFT, "HOST_README.md", "model*.safetensors*", *carried]
    present = sorted(
        {x for y in patterns for x in matching(names, y)} | (set(names) & set(recorded))
    )
    if names and not force:
        if not recorded:
            cause = f"{visible(label)} is not empty and is not a graft"
            raise ModelError(f"{cause}; choose another folder, or save into it {FORCE}")
        files = [name for name in present if not (target / name).is_dir()]
        if changed := _changed(target, recorded, files, ["*"]):
            cause = f"{visible(os.path.join(label, changed[0]))} is not as crasp wrote it"
            raise ModelError(f"{cause}; choose another folder, or replace it {FORCE}")
    return present
