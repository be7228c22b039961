"""Importing the optional dependencies."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from crasp.base.errors import CraspError

_PACKAGES = {
    "transformers": "torch transformers",
    "lens": "transformer-lens",
    "onnx": "onnx",
    "gguf": "gguf",
    "train": "torch transformers joblib matplotlib",
}


class MissingExtra(CraspError, ImportError):
    """An optional dependency that is not installed."""


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"this needs the {extra} extra ({error}); run `pip install {_PACKAGES[extra]}`, "
            f'or `pip install ".[{extra}]"` in crasp\'s folder'
        ) from None
