"""Lists of examples as users give them."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from crasp.base.errors import CraspError
from crasp.base.text import counted, shortened


def paired(**two: Any) -> list[tuple[Any, Any]]:
    """The items of two lists of one length, which errors call by their keywords."""
    lists = []
    for name, items in two.items():
        if isinstance(items, str | bytes | Set | Mapping) or not isinstance(items, Iterable):
            raise CraspError(f"{name} must be a list, not {shortened(repr(items))}")
        lists.append(items.tolist() if hasattr(items, "tolist") else list(items))
    if len(lists[0]) != len(lists[1]):
        sizes = (counted(len(items), name[:-1]) for name, items in zip(two, lists, strict=True))
        raise CraspError(f"the lists differ in length: {' and '.join(sizes)}")
    return list(zip(*lists, strict=True))
