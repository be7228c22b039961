"""Saving and loading a model as a Hugging Face checkpoint."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from crasp.base.errors import ModelError
from crasp.base.files import PathLike, path_text
from crasp.base.text import shortened, visible
from crasp.models.base import BaseModel
from crasp.models.card import model_card
from crasp.models.checksums import FIELD, checksum, of_document
from crasp.models.folder import (
    CARD,
    CONFIG,
    FILES,
    FORMAT,
    GENERATION,
    METADATA,
    ONNX,
    TOKENIZER,
    TOKENIZER_CONFIG,
    WEIGHTS,
    replacing,
    typed,
)
from crasp.models.model import Model
from crasp.models.rasp_model import RaspModel
from crasp.network.limits import ExactLengths
from crasp.network.slots import Slot
from crasp.targets import TARGETS

FORMAT_VERSION = 3  # 2 added RASP's models, and 3 the checksums and the guard
_DAMAGE = (
    OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError,
    SafetensorError,
)  # fmt: skip


def save_model(model: BaseModel, folder: PathLike, onnx: bool, force: bool) -> None:
    vocabulary, generates = model.vocabulary, model.output.generates
    max_tokens = model.exact_lengths.float32 + 1 + vocabulary.closing
    documents = {
        CONFIG: {**model.network.config(max_tokens), **vocabulary.token_ids()},
        TOKENIZER: vocabulary.tokenizer(),
        TOKENIZER_CONFIG: vocabulary.tokenizer_config(max_tokens),
        **({GENERATION: vocabulary.generation_config()} if generates else {}),
    }
    metadata = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "alphabet": vocabulary.alphabet.symbols,
        "alphabet_declared": vocabulary.alphabet.declared,
        "generator": generates,
        "exact_lengths": asdict(model.exact_lengths),
        "dimensions": model.dimensions,
        "slots": [{k: v for k, v in vars(x).items() if k != "axes"} for x in model.slots],
        **model.metadata(),
    }
    graph = model.to_onnx() if onnx else None
    with replacing(folder, force) as staged:
        for name, document in documents.items():
            _write_json(staged / name, document)
        (staged / model.source_file).write_bytes(model.source.encode())
        (staged / CARD).write_bytes(model_card(model).encode())
        if graph is not None:
            (staged / ONNX).write_bytes(graph)
        try:
            save_file(model.weights, staged / WEIGHTS, metadata={"format": "pt"})
        except SafetensorError as error:
            raise OSError(str(error)) from None
        shutil.copymode(staged / CONFIG, staged / WEIGHTS)  # safetensors ignores the umask
        sums = {file.name: checksum(file) for file in sorted(staged.iterdir())}
        sums[METADATA] = of_document(metadata)
        _write_json(staged / METADATA, {**metadata, FIELD: sums})


def _write_json(path: Path, document: object) -> None:
    path.write_bytes((json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode())


def load_model(folder: PathLike) -> Model | RaspModel:
    """Open a folder written by `Model.save` or `crasp compile`."""
    label = path_text(folder)
    if not os.path.isdir(label):
        raise ModelError(f"there is no folder {visible(label)}")
    if not os.path.exists(Path(label, METADATA)):
        raise ModelError(f"{visible(label)} is not a crasp model: it has no {METADATA}")

    with _reading(label, METADATA) as path:
        metadata = json.loads(path.read_bytes())
        if metadata["format"] != FORMAT:
            raise ModelError(f"{visible(label)} is not a crasp model")
        if (version := metadata["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise ModelError(
                f"{visible(label)} has format version {shortened(repr(version))}, and this crasp "
                f"reads up to version {FORMAT_VERSION}; upgrade crasp"
            )
        kind = RaspModel if "rasp" in metadata else Model
        vocabulary = kind.restore_vocabulary(metadata)
        lengths = ExactLengths(**metadata["exact_lengths"])
        for setting, length in metadata["exact_lengths"].items():
            typed(length, int | None if setting.endswith("float16") else int)
        slots = tuple(
            Slot(
                typed(slot["name"], str),
                typed(slot["dimension"], int),
                typed(slot["written"], int),
                typed(slot["erased"], int | None),
                tuple(typed(row, str) for row in slot["rows"]),
                version >= 3 and typed(slot["guard"], bool),
            )
            for slot in metadata["slots"]
        )
        recorded = typed(metadata[FIELD], dict) if version >= 3 else metadata.get(FIELD)
    with _reading(label, kind.source_file) as path:
        source = path.read_text(encoding="utf-8-sig")
    with _reading(label, WEIGHTS) as path:
        tensors = load_file(path)
    with _reading(label, CONFIG, f"{CONFIG} does not describe {WEIGHTS}") as path:
        config = json.loads(path.read_bytes())
        if (target := TARGETS.get(config["model_type"])) is None:
            raise ValueError(f"model_type is {config['model_type']!r}, not {' or '.join(TARGETS)}")
        network = target.restore(config, tensors)
    fits = all(0 <= slot.dimension < network.shape.width for slot in slots)
    fits &= network.causal == vocabulary.output.causal
    if not fits or network.shape.vocabulary != len(vocabulary.tokens):
        raise ModelError(f"{visible(label)} is damaged: {METADATA} does not describe {WEIGHTS}")
    if recorded is not None:
        _verify(label, recorded)
    return kind(network, vocabulary, slots, lengths, source)


def _verify(folder: str, recorded: dict[str, str]) -> None:
    """The card is the user's to edit, and the files that crasp does not read may be left out.

    This comes after the reading, so a save that got in between is noticed too.
    """
    for name in FILES:
        path = Path(folder, name)
        if name in recorded and name != CARD and path.exists() and checksum(path) != recorded[name]:
            raise ModelError(
                f"{visible(folder)} is damaged: {name} does not have the checksum in {METADATA}, "
                "so it was changed, or is another model's; compile the program again"
            )


@contextmanager
def _reading(folder: str, name: str, fault: str = "") -> Iterator[Path]:
    """Turn whatever a damaged file causes into an error that names it."""
    try:
        yield Path(folder, name)
    except _DAMAGE as error:
        if isinstance(error, OSError | json.JSONDecodeError | UnicodeDecodeError) or not fault:
            fault = f"cannot read {name}"
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        if isinstance(error, OSError):
            cause = error.strerror or cause
        raise ModelError(
            f"{visible(folder)} is damaged: {fault} ({shortened(cause, 200)})"
        ) from None
