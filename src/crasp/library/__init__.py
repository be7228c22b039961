"""The bundled C-RASP programs, and families of programs. It may use `program` and below."""

from __future__ import annotations

from pathlib import Path

from crasp.library.families import alternating_blocks, bounded_dyck, piecewise_testable

__all__ = ["alternating_blocks", "bounded_dyck", "names", "piecewise_testable"]


def files() -> dict[str, Path]:
    return {file.stem: file for file in sorted(Path(__file__).parent.glob("*.crasp"))}


def names() -> list[str]:
    """The names that `crasp.load` and the commands take in place of a file."""
    return list(files())
