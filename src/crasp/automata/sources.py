"""The forms in which a user gives a regular language: a pattern, or an automata-lib DFA."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Protocol, runtime_checkable

from crasp.automata.automaton import Automaton, explore
from crasp.automata.notation import Syntax, checked_syntax
from crasp.automata.pattern import Pattern
from crasp.automata.subsets import determinize
from crasp.automata.syntaxes import readings
from crasp.base.alphabet import quote, symbol_fault
from crasp.base.errors import RegexError
from crasp.base.text import composed, shortened

_MISSING = object()  # the state after a move that a partial DFA lacks


@runtime_checkable
class DFA(Protocol):
    """What is read from an `automata.fa.dfa.DFA`. Its NFAs have no `allow_partial`."""

    input_symbols: Set[str]
    transitions: Mapping[Hashable, Mapping[str, Hashable]]
    initial_state: Hashable
    final_states: Set[Hashable]
    allow_partial: bool


Regular = str | re.Pattern[str] | DFA


def read_regular(
    source: Regular, alphabet: tuple[str, ...], syntax: Syntax | None
) -> Sequence[Pattern | DFA]:
    """Its one reading or, for a pattern that means something else in each syntax, both."""
    syntax = checked_syntax(syntax)
    if isinstance(source, re.Pattern):
        if syntax == "textbook":
            raise RegexError("a compiled pattern is in Python's syntax; give its text")
        if source.flags & ~re.UNICODE:
            raise RegexError("a compiled pattern with flags is not supported")
        source, syntax = source.pattern, "python"
    if isinstance(source, str):
        found = readings(source, alphabet, syntax)
        return found[:1] if found[0].steps == found[-1].steps else found
    if not isinstance(source, DFA):
        raise RegexError(
            f"expected a regex or an automata-lib DFA, not {shortened(type(source).__name__)}"
        )
    for symbol in source.input_symbols:
        if fault := symbol_fault(symbol):
            raise RegexError(f"the DFA reads {shortened(repr(symbol))}, but {fault}")
    return [source]


def named_symbols(source: Pattern | DFA, classes: bool) -> tuple[str, ...]:
    if isinstance(source, Pattern):
        return source.symbols(classes)
    return tuple(sorted(map(composed, source.input_symbols)))


def closed_automaton(source: Pattern | DFA, given: tuple[str, ...]) -> Automaton:
    """The minimal automaton over the given alphabet, or else over the symbols that are named."""
    if isinstance(source, Pattern):
        for atom, offset in source.atoms.items():
            if atom.negated and not given:
                source.fail(offset, "which symbols this matches is open; give an alphabet")
            if given and atom.literal is not None and atom.literal not in given:
                source.fail(offset, f"{shortened(quote(atom.literal))} is not in the alphabet")
    symbols = given or tuple(sorted(named_symbols(source, classes=True)))
    if not symbols:
        raise RegexError("the language names no symbol; give an alphabet")
    return automaton_over(source, symbols)


def automaton_over(source: Pattern | DFA, symbols: tuple[str, ...]) -> Automaton:
    """The minimal automaton of the source's words over these symbols."""
    if isinstance(source, Pattern):
        return determinize(source, symbols)
    spelled = {composed(symbol): symbol for symbol in source.input_symbols}
    own = [spelled.get(symbol, symbol) for symbol in symbols]
    states, moves = explore(
        source.initial_state,
        lambda state: [source.transitions.get(state, {}).get(s, _MISSING) for s in own],
    )
    return Automaton(symbols, moves, [state in source.final_states for state in states]).minimal()
