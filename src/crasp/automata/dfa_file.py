"""A DFA written as JSON, with the fields that automata-lib's constructor takes."""

from __future__ import annotations

import json
from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass
from typing import Any

from crasp.base.errors import RegexError
from crasp.base.files import MAX_SOURCE, check_size, open_text
from crasp.base.text import shortened, visible

_NEEDED = ("transitions", "initial_state", "final_states")


@dataclass
class WrittenDFA:
    """A move that is left out rejects the word."""

    input_symbols: Set[str]
    transitions: Mapping[Hashable, Mapping[str, Hashable]]
    initial_state: Hashable
    final_states: Set[Hashable]
    allow_partial: bool = True


def read_dfa(path: str) -> WrittenDFA:
    with open_text(path) as stream:
        check_size(text := stream.read(MAX_SOURCE + 1), path)
    try:
        return written_dfa(json.loads(text, object_pairs_hook=_without_repeats))
    except json.JSONDecodeError as error:
        raise RegexError(f"{visible(path)}:{error.lineno}: this is not JSON: {error.msg}") from None
    except (RegexError, RecursionError, ValueError) as error:
        raise RegexError(f"{visible(path)}: {shortened(str(error), 300)}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value:
            raise RegexError(f"{shortened(repr(key))} is given twice, with different values")
    return found


def written_dfa(fields: Any) -> WrittenDFA:
    """States and symbols are compared as text, since JSON's keys cannot be numbers."""
    if not isinstance(fields, Mapping) or not all(name in fields for name in _NEEDED):
        raise RegexError(f"a DFA is an object with the fields {', '.join(_NEEDED)}")
    rows = fields["transitions"]
    if not isinstance(rows, Mapping) or not all(isinstance(x, Mapping) for x in rows.values()):
        raise RegexError("transitions maps each state to an object from symbols to states")
    moves = {str(q): {str(x): _name(r) for x, r in row.items()} for q, row in rows.items()}
    used = {symbol for row in moves.values() for symbol in row}
    reached = {target for row in moves.values() for target in row.values()}
    initial, finals = _name(fields["initial_state"]), _names(fields, "final_states", set())
    states = _names(fields, "states", {*moves, *(finals & reached)})
    symbols = _names(fields, "input_symbols", used)
    if unknown := sorted({*moves, *reached, *finals, initial} - states):
        raise RegexError(f"the state {shortened(repr(unknown[0]))} is used, but never listed")
    if unknown := sorted(used - symbols):
        raise RegexError(f"the symbol {shortened(repr(unknown[0]))} is not in input_symbols")
    return WrittenDFA(symbols, dict(moves.items()), initial, finals)


def _name(value: object) -> str:
    if type(value) not in (str, int):
        raise RegexError(f"a state or a symbol is a string or an integer: {shortened(repr(value))}")
    return str(value)


def _names(fields: Mapping[str, Any], field: str, default: set[str]) -> set[str]:
    if not isinstance(listed := fields.get(field, default), list | tuple | Set):
        raise RegexError(f"{field} is a list, not {shortened(repr(listed))}")
    return set(map(_name, listed))
