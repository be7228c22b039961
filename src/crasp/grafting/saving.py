"""Writing a grafted model's files, with at most one shard of the weights in memory."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from crasp.base.progress import Task
from crasp.grafting.card import HOST_CARD, card
from crasp.grafting.folder import FORMAT, VERSION, Graft
from crasp.grafting.host import INDEX, Host
from crasp.grafting.weights import Named, Weights
from crasp.models.checksums import FIELD, checksum, of_document
from crasp.models.folder import CARD, CIRCUIT, CONFIG, GRAFT, SOURCE, WEIGHTS

SHARD = 1 << 30  # bytes


def write(folder: Path, graft: Graft, host: Host, weights: Weights) -> None:
    with Task("writing the weights", graft.facts()["layers"] + 1) as task:
        _write_weights(folder, _counted(weights.tensors(), task))
    for file in host.carried():
        (shutil.copytree if file.is_dir() else shutil.copyfile)(file, folder / file.name)
    if (host.folder / CARD).exists():
        shutil.copyfile(host.folder / CARD, folder / HOST_CARD)
    _write_json(folder / CONFIG, weights.settings())
    _write_json(folder / CIRCUIT, graft.circuit.to_dict())
    source = graft.program.source
    for name, text in ((SOURCE, source), (CARD, card(host, graft.facts(), source))):
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
    slots = [{key: x for key, x in vars(slot).items() if key != "axes"} for slot in graft.slots]
    saved = {"format": FORMAT, "version": VERSION, "facts": graft.facts(), "slots": slots}
    sums = {file.name: checksum(file) for file in sorted(folder.iterdir()) if file.is_file()}
    _write_json(folder / GRAFT, saved | {FIELD: sums | {GRAFT: of_document(saved)}})


def _counted(tensors: Iterable[Named], task: Task) -> Iterator[Named]:
    for name, tensor in tensors:
        task.done += name.endswith("down_proj.weight")
        yield name, tensor


def _write_weights(folder: Path, tensors: Iterable[Named]) -> None:
    shards: list[list[str]] = []
    held: dict[str, Tensor] = {}
    total = size = 0

    def flush() -> None:
        try:
            save_file(held, folder / str(len(shards)), {"format": "pt"})
        except SafetensorError as error:
            raise OSError(str(error)) from None
        shards.append(list(held))
        held.clear()

    for name, tensor in tensors:
        if held and size + tensor.nbytes > SHARD:
            size = 0
            flush()
        held[name] = tensor
        size, total = size + tensor.nbytes, total + tensor.nbytes
    flush()
    files = [f"model-{k + 1:05}-of-{len(shards):05}.safetensors" for k in range(len(shards))]
    for number, file in enumerate(files if shards[1:] else [WEIGHTS]):
        os.rename(folder / str(number), folder / file)
        os.chmod(folder / file, folder.stat().st_mode & 0o666)  # safetensors makes it private.
    if shards[1:]:
        places = {name: file for file, names in zip(files, shards, strict=True) for name in names}
        _write_json(folder / INDEX, {"metadata": {"total_size": total}, "weight_map": places})


def _write_json(path: Path, document: Any) -> None:
    path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8", newline="\n")
