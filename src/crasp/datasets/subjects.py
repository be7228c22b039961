"""What words are drawn for: a program in either language, or a regular language."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from crasp.automata.automaton import Automaton
from crasp.automata.dfa_file import read_dfa, written_dfa
from crasp.automata.notation import Syntax
from crasp.automata.pattern import Pattern
from crasp.automata.sources import DFA, closed_automaton, read_regular
from crasp.automata.syntaxes import check_agreement, describe
from crasp.base.alphabet_text import read_alphabet
from crasp.base.errors import CraspError
from crasp.base.files import path_text
from crasp.base.text import counted, shortened
from crasp.loading import load_any
from crasp.program.interface import BaseProgram, refuse_rasp_options

_OPERATOR = re.compile(r"[*+?|()\[\]{}∪⁺∗]")
_SUFFIXES = (".crasp", ".cr", ".tex", ".rasp", ".json")


class RegularLanguage(NamedTuple):
    """`reading` says how its pattern was read, if there was a choice."""

    automaton: Automaton
    source: str
    reading: str | None = None


Subject = BaseProgram | RegularLanguage


def subject_of(
    program: Any = None,
    regex: Any = None,
    alphabet: Iterable[Any] | None = None,
    syntax: Syntax | None = None,
    name: str | None = None,
) -> Subject:
    """A string is a path or a bundled name, unless it has a regex's operators and is no path."""
    if (program is None) == (regex is None):
        raise CraspError("give either a PROGRAM or --regex (regex)")
    found = program if regex is None else regex
    if regex is None and is_name(program):
        if (path := path_text(program)).lower().endswith(".json"):
            found = read_dfa(path)
        else:
            found, name = load_any(path, name, weights=False), None
    refuse_rasp_options(name is not None)
    if isinstance(found, BaseProgram | RegularLanguage) and regex is None:
        if syntax is not None:
            raise CraspError("--syntax (syntax) is for a regex")
        return found
    if regex is None and not isinstance(found, str | re.Pattern | DFA | Mapping):
        raise CraspError(f"expected a program, a regex or a DFA, not {type(found).__name__}")
    return _regular(written_dfa(found) if isinstance(found, Mapping) else found, alphabet, syntax)


def is_name(program: object) -> bool:
    if not isinstance(program, str):
        return isinstance(program, os.PathLike)
    is_path = os.path.exists(program) or "/" in program or program.lower().endswith(_SUFFIXES)
    return is_path or ":=" in program or not _OPERATOR.search(program)


def _regular(source: Any, alphabet: Iterable[str] | None, syntax: Syntax | None) -> RegularLanguage:
    given = () if alphabet is None else read_alphabet(alphabet)
    readings = read_regular(source, given, syntax)
    automata = [closed_automaton(reading, given) for reading in readings]
    check_agreement(readings, _differences(automata))
    if isinstance(pattern := readings[0], Pattern):
        return RegularLanguage(automata[0], " ".join(pattern.text.split()), describe(pattern))
    return RegularLanguage(automata[0], f"a DFA of {counted(len(automata[0].moves), 'state')}")


def _differences(automata: Sequence[Automaton]) -> list[str]:
    """What each reading says on a point where they differ."""
    first, second = automata[0], automata[-1]
    if first.symbols != second.symbols:
        return [f"the symbols are {shortened(' '.join(x.symbols))}" for x in automata]
    if first == second:
        return [""]
    size = len(first.moves)
    moves = [*first.moves, *([size + state for state in row] for row in second.moves)]
    both = Automaton(first.symbols, moves, [*first.accepting, *second.accepting])
    codes = both.distinguishing(0, size, may_be_empty=True)
    word = first.quoted([first.symbols[code] for code in codes], 60)
    return [
        f"{word} is {'accepted' if x.accepting[x.after(codes)] else 'rejected'}" for x in automata
    ]
