"""Model folders: recognising one, and replacing its files all or not at all."""

from __future__ import annotations

import json
import os
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from crasp.base.errors import ModelError
from crasp.base.files import FORCE, PathLike, path_text, unwritable
from crasp.base.text import visible
from crasp.models.checksums import FIELD, checksum

METADATA, CONFIG, SOURCE = "crasp.json", "config.json", "program.crasp"
STEPS = "program.txt"  # in place of SOURCE: a RASP program, for reading only
WEIGHTS, ONNX, CARD = "model.safetensors", "model.onnx", "README.md"
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
GENERATION = "generation_config.json"
CIRCUIT, GGUF = "circuit.json", "model.gguf"
AXES = "axes.npy"  # not safetensors, as some loaders take every such file for weights
FIGURES, PLOT, LOCATIONS = "training.json", "accuracy.png", "locations.json"  # of a trained model
FILES = (
    CONFIG, METADATA, SOURCE, STEPS, WEIGHTS, ONNX, CARD, TOKENIZER, TOKENIZER_CONFIG, GENERATION,
    CIRCUIT, AXES, GGUF, FIGURES, PLOT, LOCATIONS,
)  # fmt: skip
FORMAT = "crasp-model"
ENTRY = "crasp"  # of a Llama's config

GRAFT = "graft.json"  # in place of METADATA, in a grafted model's folder

Check = Callable[[Path, str, bool], list[str]]
"""It raises unless a folder may be saved into, and gives the names of the files that are to go."""

_SCRATCH = ".crasp-"
RESUME = f"{_SCRATCH}resume.pt"  # of a training run that was interrupted
_PATIENCE = 60  # seconds to wait for another save, which holds the lock only to move its files
_CARD_END = "the top logit is `<error>`.\n"  # in versions 1 and 2


def is_model_folder(folder: PathLike) -> bool:
    return (_metadata(folder) or config_entry(folder)) is not None


def config_entry(folder: PathLike) -> dict[str, Any] | None:
    """What a Llama's config says of its program, which a fine-tuned copy's says too."""
    return _ours(Path(folder, CONFIG), ENTRY)


def may_be_changed(folder: PathLike) -> bool:
    """Whether a model's program or network is not, byte for byte, what the compiler wrote."""
    names = [name for name in (SOURCE, CONFIG, WEIGHTS) if os.path.isfile(Path(folder, name))]
    metadata = _metadata(folder)
    with suppress(OSError):
        return metadata is None or bool(_not_ours(Path(folder), metadata, names))
    return True


def _metadata(folder: PathLike) -> dict[str, Any] | None:
    return _ours(Path(folder, METADATA))


def _ours(path: Path, key: str | None = None) -> dict[str, Any] | None:
    try:
        document = json.loads(path.read_bytes())
        found: dict[str, Any] = document if key is None else document[key]
        return found if found["format"] == FORMAT else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def check_destination(folder: PathLike, force: bool = False, check: Check | None = None) -> None:
    """Raise unless a model can be saved here and, without `force`, nothing would be lost."""
    target = Path(os.path.realpath(label := path_text(folder)))
    if not target.is_file() and (cause := unwritable(str(target))):
        raise ModelError(f"cannot write {visible(label)}: {cause}")
    with _reported(label):
        if target.exists():
            with _locked(target, label):
                (check or _check)(target, label, force)


def _check(target: Path, label: str, force: bool) -> list[str]:
    if not target.is_dir():
        raise ModelError(f"{visible(label)} is a file, and a model is saved as a folder")
    names = [name for name in os.listdir(target) if not name.startswith(_SCRATCH)]
    present = [name for name in FILES if name in names]
    for name in present:
        if (target / name).is_dir():
            raise ModelError(
                f"{visible(os.path.join(label, name))} is a folder, where the model has a file"
            )
    if force or not names:
        return present
    if (metadata := _metadata(target)) is None:
        if (entry := config_entry(target)) is not None:
            state = "was trained" if "trained" in entry else "is no longer the compiled one"
            raise ModelError(
                f"{visible(label)} holds a model that {state}, and would be "
                f"lost; choose another folder, or replace it {FORCE}"
            )
        raise ModelError(
            f"{visible(label)} is not empty and is not a crasp model; choose another folder, "
            f"or save into it {FORCE}"
        )
    if foreign := _not_ours(target, metadata, present):
        raise ModelError(
            f"{visible(os.path.join(label, foreign[0]))} is not as crasp wrote it, and would be "
            f"lost; choose another folder, or replace it {FORCE}"
        )
    return present


def _not_ours(target: Path, metadata: dict[str, Any], names: list[str]) -> list[str]:
    if isinstance(recorded := metadata.get(FIELD), dict):
        return [name for name in names if checksum(target / name) != recorded.get(name)]
    # Versions 1 and 2 have no checksums, but their card quotes the program.
    texts = {
        name: (target / name).read_text(encoding="utf-8-sig", errors="replace")
        for name in (SOURCE, STEPS, CARD)
        if name in names
    }
    card = texts.get(CARD, "")
    return [
        name
        for name, text in texts.items()
        if not (card.endswith(_CARD_END) if name == CARD else f"```text\n{text}```" in card)
    ]


@contextmanager
def replacing(folder: PathLike, force: bool, check: Check | None = None) -> Iterator[Path]:
    """Yield an empty folder whose files then take the place of the model in `folder`.

    Files that are not a model's are left alone. Saves to one folder take turns.
    """
    target = Path(os.path.realpath(label := path_text(folder)))
    with _reported(label):
        scratch = _workplace(target) / f"{_SCRATCH}{uuid.uuid4().hex}"
        new, old = scratch / "new", scratch / "old"
        try:
            new.mkdir(parents=True)
            yield new
            target.parent.mkdir(parents=True, exist_ok=True)
            with _locked(target, label):
                if target.exists():
                    _exchange(new, target, old, (check or _check)(target, label, force))
                else:
                    os.rename(new, target)
        finally:
            # If even undoing failed, the scratch folder has the only copy of the old files.
            shutil.rmtree(new, ignore_errors=True)
            for empty in (old, scratch):
                with suppress(OSError):
                    empty.rmdir()


def _workplace(target: Path) -> Path:
    """Renaming needs one file system. Staying outside the target keeps it clean after a kill."""
    beside = next(parent for parent in (*target.parents, target) if os.path.lexists(parent))
    inside = target.is_dir() and (os.path.ismount(target) or not os.access(beside, os.W_OK))
    return target if inside else beside


@contextmanager
def _locked(target: Path, label: str) -> Iterator[None]:
    """A lock that is a file of its own leaves nothing behind, and holds between machines too."""
    from filelock import SoftFileLock, Timeout

    lock = _workplace(target) / f"{_SCRATCH}{zlib.crc32(os.fsencode(target.name)):x}.lock"
    try:
        with SoftFileLock(lock, timeout=_PATIENCE):
            yield
    except Timeout:
        raise ModelError(
            f"another process is saving {visible(label)}; if none is, delete {visible(str(lock))}"
        ) from None


def _exchange(new: Path, target: Path, old: Path, replaced: list[str]) -> None:
    """The config leaves first and arrives last, so a mix of two models can never be loaded."""
    old.mkdir()
    arriving = sorted(os.listdir(new), key=CONFIG.__eq__)
    leaving = sorted({*replaced, *arriving}, key=lambda name: (name != CONFIG, name))
    moves = [(target / name, old / name) for name in leaving if os.path.lexists(target / name)]
    moves += [(new / name, target / name) for name in arriving]
    started = 0
    try:
        for source, destination in moves:
            started += 1
            os.rename(source, destination)
    except BaseException:
        for source, destination in reversed(moves[:started]):
            if not os.path.lexists(source):
                os.rename(destination, source)
        raise
    shutil.rmtree(old, ignore_errors=True)


@contextmanager
def _reported(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"cannot write {visible(label)}: {error.strerror or error}") from None


def typed(value: Any, expected: Any) -> Any:
    """A value from the metadata, which has to be of this type."""
    if not isinstance(value, expected):
        raise ValueError(f"unexpected value {value!r}")
    return value
