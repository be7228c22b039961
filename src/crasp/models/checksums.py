"""Checksums of a model folder's files, which tell a damaged, edited or foreign file from ours.

They go by content, so a copy with other line endings or another JSON layout still matches.
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

FIELD = "checksums"  # of the metadata, which lists its own checksum too


def checksum(path: Path) -> str:
    """A file's SHA-256. That of a file that cannot be read matches nothing."""
    try:
        if path.suffix == ".json":
            return of_document(json.loads(path.read_bytes()))
        if path.suffix in (".crasp", ".md", ".txt"):
            return hashlib.sha256(path.read_text(encoding="utf-8-sig").encode()).hexdigest()
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except (OSError, ValueError, RecursionError):
        return "unreadable"


def of_document(document: Any) -> str:
    if isinstance(document, dict):
        document = {name: value for name, value in document.items() if name != FIELD}
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
