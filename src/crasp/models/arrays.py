"""A folder's files of numbers. A reader raises ValueError or the like if its file is damaged."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, deserialize
from safetensors.numpy import save_file

from crasp.base.arrays import Matrix

_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


def write_weights(path: Path, tensors: dict[str, Matrix]) -> None:
    try:
        save_file(tensors, path, metadata={"format": "pt"})
    except SafetensorError as error:
        raise OSError(str(error)) from None


def read_trained_weights(path: Path) -> dict[str, Matrix]:
    """In float32, whichever float type they were saved in."""
    tensors = {}
    for name, saved in deserialize(path.read_bytes()):  # type: ignore[no-untyped-call]
        if saved["dtype"] == "BF16":  # which NumPy lacks: it is the upper half of a float32
            values = (np.frombuffer(saved["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif saved["dtype"] in _FLOATS:
            with np.errstate(over="ignore"):
                values = np.frombuffer(saved["data"], _FLOATS[saved["dtype"]]).astype(np.float32)
        else:
            raise ValueError(f"{name} has the type {saved['dtype']}")
        if not np.isfinite(values).all():
            raise ValueError(f"{name} has weights that are not finite")
        tensors[name] = values.reshape(saved["shape"])
    return tensors


def weights_checksum(tensors: Mapping[str, Matrix]) -> str:
    """It depends on the values alone, and not on how a file lays them out."""
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.shape}".encode() + tensor.astype("<f4").tobytes())
    return digest.hexdigest()


def read_axes(path: Path, width: int) -> Matrix:
    with path.open("rb") as stream:
        axes: Matrix = np.lib.format.read_array(stream, allow_pickle=False)
    if axes.shape != (width, width) or axes.dtype.kind != "f":
        raise ValueError(f"expected {width} × {width} floats")
    return axes
