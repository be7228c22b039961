"""Saving and loading a model as a Hugging Face checkpoint."""

from __future__ import annotations

import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from crasp.base.errors import ModelError
from crasp.base.files import PathLike, path_text
from crasp.base.progress import Task
from crasp.base.text import shortened, visible
from crasp.models.arrays import read_axes, read_trained_weights, weights_checksum, write_weights
from crasp.models.base import BaseModel
from crasp.models.card import model_card
from crasp.models.checksums import FIELD, checksum, of_document
from crasp.models.folder import (
    AXES,
    CARD,
    CIRCUIT,
    CONFIG,
    ENTRY,
    FILES,
    GENERATION,
    GGUF,
    LOCATIONS,
    METADATA,
    ONNX,
    TOKENIZER,
    TOKENIZER_CONFIG,
    WEIGHTS,
    config_entry,
    replacing,
    typed,
)
from crasp.models.metadata import described, inherited, kind_of, lengths_of, slots_of
from crasp.models.model import Model
from crasp.models.origin import LearnedSlot, Origin
from crasp.models.rasp_model import RaspModel
from crasp.network.graph import CircuitGraph
from crasp.network.limits import ExactLengths
from crasp.network.vocabulary import Vocabulary
from crasp.targets import ARCHITECTURES, TARGETS
from crasp.targets.interface import Network

_FUNCTION = "network_checksum"  # in crasp.json
_RESAVED = (CONFIG, WEIGHTS, TOKENIZER, TOKENIZER_CONFIG, GENERATION)  # by save_pretrained
_DAMAGE = (
    OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError,
    SafetensorError,
)  # fmt: skip


def save_model(
    model: BaseModel,
    folder: PathLike,
    onnx: bool,
    gguf: bool,
    force: bool,
    others: Mapping[str, bytes] | None = None,
) -> None:
    """Only a compiled model gets a crasp.json. Without one, nothing replaces it but by force."""
    vocabulary, max_tokens = model.vocabulary, model.max_tokens
    config = {**model.network.config(max_tokens), **vocabulary.token_ids()}
    documents = {
        CONFIG: config,
        TOKENIZER: vocabulary.tokenizer(),
        TOKENIZER_CONFIG: vocabulary.tokenizer_config(max_tokens),
        **({GENERATION: vocabulary.generation_config()} if model.output.continues else {}),
    }
    metadata = described(model) if model.is_compiled else None
    if model.network.is_ordinary:
        config[ENTRY] = inherited(model)
        if metadata is not None:
            documents[CIRCUIT] = model.circuit.to_dict()
            metadata[_FUNCTION] = network_checksum(model.network)
    if model.is_guided:
        slots = [slot.to_dict() for slot in model.slots if isinstance(slot, LearnedSlot)]
        documents[CIRCUIT] = model.circuit.to_dict()
        documents[LOCATIONS] = {_FUNCTION: network_checksum(model.network), "slots": slots}
    files = {
        **(others or {}),
        **({GGUF: model.to_gguf()} if gguf else {}),
        **({ONNX: model.to_onnx()} if onnx else {}),
        **({model.source_file: model.source.encode()} if model.source else {}),
        CARD: model_card(model).encode(),
        **{name: _json(document) for name, document in documents.items()},
    }
    with replacing(folder, force) as staged:
        for name, content in files.items():
            (staged / name).write_bytes(content)
        if model.axes is not None:
            np.save(staged / AXES, np.ascontiguousarray(model.axes))
        write_weights(staged / WEIGHTS, model.weights)
        shutil.copymode(staged / CONFIG, staged / WEIGHTS)  # safetensors ignores the umask
        if metadata is not None:
            sums = {file.name: checksum(file) for file in sorted(staged.iterdir())}
            sums[METADATA] = of_document(metadata)
            (staged / METADATA).write_bytes(_json({**metadata, FIELD: sums}))


def _json(document: object) -> bytes:
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


def network_checksum(network: Network) -> str:
    """It outlasts `save_pretrained`, unless that is given a network that computes otherwise."""
    return of_document([network.config(1), weights_checksum(network.tensors())])


def load_model(folder: PathLike) -> Model | RaspModel:
    """Open a folder that crasp compiled or trained, or a fine-tuned copy of one.

    If it may not compute its program, a warning to the `crasp` logger says so.
    """
    model = open_model(folder)
    if not model.is_compiled:
        changed = "is no longer the compiled model: it was changed, as after fine-tuning"
        logging.getLogger("crasp").warning(
            "%s %s. Its weights may not compute its program.",
            visible(path_text(folder)),
            "is a trained model" if model.origin else changed,
        )
    elif model.language == "RASP" and not model.is_guarded:
        logging.getLogger("crasp").warning(
            "%s is from a RASP compiler with known faults, and may be wrong. Compile it again.",
            visible(path_text(folder)),
        )
    return model


def open_model(folder: PathLike) -> Model | RaspModel:
    with Task("opening the model"):
        return _opened(path_text(folder))


def _opened(label: str) -> Model | RaspModel:
    if not os.path.isdir(label):
        raise ModelError(f"there is no folder {visible(label)}")
    if not os.path.exists(Path(label, METADATA)):
        if (entry := config_entry(label)) is None:
            raise ModelError(f"{visible(label)} is not a crasp model: it has no {METADATA}")
        return _changed(label, entry, _read_network(label, True))

    with _reading(label, METADATA) as path:
        metadata = json.loads(path.read_bytes())
        kind, version = kind_of(metadata, label), metadata["format_version"]
        vocabulary = kind.restore_vocabulary(metadata)
        lengths, slots = lengths_of(metadata), slots_of(metadata)
        recorded = typed(metadata[FIELD], dict) if version >= 3 else metadata.get(FIELD)
        is_llama = version >= 4 and TARGETS[metadata["target"]].is_ordinary
        function = typed(metadata[_FUNCTION], str) if is_llama else None
    with _reading(label, kind.source_file) as path:
        source = path.read_text(encoding="utf-8-sig")
    network, circuit = _read_network(label, is_llama), None
    if is_llama:
        if network_checksum(network) != function and _altered(label, recorded, (CONFIG, WEIGHTS)):
            _verify(label, recorded, (METADATA, kind.source_file))
            return _changed(label, config_entry(label), network)
        circuit = _read_circuit(label)
        network = _with_axes(label, network) if metadata.get("dense") else network
    fits = all(0 <= x.dimension <= x.dimensions[-1] < network.shape.width for x in slots)
    if not fits or not _reads(network, vocabulary):
        raise ModelError(f"{visible(label)} is damaged: {METADATA} does not describe {WEIGHTS}")
    if recorded is not None:
        excused = (CARD, *_RESAVED * is_llama)  # The card is the user's to edit.
        _verify(label, recorded, tuple(name for name in FILES if name not in excused))
    if is_llama:
        _check_tokenizer(label, vocabulary)
    return kind(network, vocabulary, slots, lengths, source, circuit)


def _changed(folder: str, entry: Any, network: Network) -> Model | RaspModel:
    """The model of a network that crasp did not compile, from the `entry` of its config."""
    with _reading(folder, CONFIG, f'the "{ENTRY}" entry of {CONFIG} is not as crasp wrote it'):
        if entry is None or not network.is_ordinary:
            raise ValueError("a changed network has to be a Llama, and to keep that entry")
        kind = kind_of(entry, folder)
        vocabulary, source = kind.restore_vocabulary(entry), typed(entry["source"], str)
        if (length := typed(entry["max_length"], int)) < 0:
            raise ValueError(f"unexpected value {length}")
        origin = Origin.from_dict(entry["trained"]) if "trained" in entry else None
        if network.config(0).get("n_positions", length + 2) <= length + vocabulary.closing:
            raise ValueError(f"it has no positions for {length} symbols")
    if not _reads(network, vocabulary):
        raise ModelError(
            f'{visible(folder)} is damaged: the "{ENTRY}" entry of {CONFIG} does not describe '
            f"{WEIGHTS}"
        )
    _check_tokenizer(folder, vocabulary)
    network, slots, circuit = _guidance(folder, network) if origin else (network, (), None)
    lengths = ExactLengths(*[length] * 5)
    return kind(network, vocabulary, slots, lengths, source, circuit, False, origin)


def _guidance(
    folder: str, network: Network
) -> tuple[Network, tuple[LearnedSlot, ...], CircuitGraph | None]:
    """What was measured of a guided model holds only for the weights that it had then."""
    with _reading(folder, LOCATIONS) as path:
        saved = json.loads(path.read_bytes()) if path.exists() else None
        if saved is None or saved[_FUNCTION] != network_checksum(network):
            return network, (), None
        slots = tuple(map(LearnedSlot.from_dict, saved["slots"]))
        if not all(0 <= x.dimension <= network.shape.width - x.size for x in slots):
            raise ValueError("a slot is outside the stream")
    return _with_axes(folder, network), slots, _read_circuit(folder)


def _with_axes(folder: str, network: Network) -> Network:
    with _reading(folder, AXES) as path:
        return replace(network, axes=read_axes(path, network.shape.width))  # type: ignore[type-var]


def _read_circuit(folder: str) -> CircuitGraph:
    with _reading(folder, CIRCUIT) as path:
        return CircuitGraph.from_dict(json.loads(path.read_bytes()))


def _read_network(folder: str, may_be_trained: bool) -> Network:
    with _reading(folder, WEIGHTS) as path:
        tensors = read_trained_weights(path) if may_be_trained else load_file(path)
    with _reading(folder, CONFIG, f"{CONFIG} does not describe {WEIGHTS}") as path:
        config = json.loads(path.read_bytes())
        if (target := ARCHITECTURES.get(config["model_type"])) is None:
            raise ValueError(
                f"model_type is {config['model_type']!r}, not {' or '.join(ARCHITECTURES)}"
            )
        return target.restore(config, tensors)


def _reads(network: Network, vocabulary: Vocabulary) -> bool:
    same_size = network.shape.vocabulary == len(vocabulary.tokens)
    return same_size and network.causal == vocabulary.output.causal


def _check_tokenizer(folder: str, vocabulary: Vocabulary) -> None:
    """transformers may have written it again, in its own way, or left it out."""
    with _reading(folder, TOKENIZER) as path:
        if path.exists() and json.loads(path.read_bytes())["model"]["vocab"] != vocabulary.ids:
            raise ModelError(f"{visible(folder)} is damaged: {TOKENIZER} is another model's")


def _altered(folder: str, recorded: Mapping[str, str], names: tuple[str, ...]) -> list[str]:
    """The files that crasp does not read may be left out."""
    paths = (Path(folder, name) for name in names if name in recorded)
    return [path.name for path in paths if path.exists() and checksum(path) != recorded[path.name]]


def _verify(folder: str, recorded: Mapping[str, str], names: tuple[str, ...]) -> None:
    """This comes after the reading, so a save that got in between is noticed too."""
    if altered := _altered(folder, recorded, names):
        raise ModelError(
            f"{visible(folder)} is damaged: {altered[0]} does not have the checksum in {METADATA}, "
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
