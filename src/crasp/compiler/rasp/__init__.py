"""RASP's front end: from a plan to a circuit. docs/guides/rasp-compiler.md has the method."""

from __future__ import annotations

from collections.abc import Iterable, Set
from typing import Any

from crasp.base.alphabet import symbol_fault
from crasp.base.errors import CompileError
from crasp.base.outputs import ERROR, NUMERIC
from crasp.base.text import shortened
from crasp.circuit.placement import Placement
from crasp.compiler.interface import Translation, checked_length
from crasp.compiler.rasp.check.steps import RaspCheck
from crasp.compiler.rasp.positions import MAX_LENGTH
from crasp.compiler.rasp.translation import build_circuit
from crasp.models.decoding import can_be_saved
from crasp.models.rasp_model import RaspModel
from crasp.rasp.expressions import SOp
from crasp.rasp.scalars import plain
from crasp.targets.interface import Network


def translate(sequence: SOp, alphabet: Any, max_length: object, keep: bool) -> Translation:
    length = checked_length(max_length, MAX_LENGTH, alphabet)
    circuit, translator = build_circuit(sequence.plan, checked_alphabet(alphabet), length, keep)

    def make_model(network: Network, placement: Placement) -> RaspModel:
        slots, decoding = placement.slots(), translator.decoding
        numbers = {(slot.written, slot.dimension): number for number, slot in enumerate(slots)}
        slot_of = {k: numbers[step, placement.dimensions[k]] for k, step in placement.steps.items()}
        decoding.rows = {name: row.renumbered(slot_of) for name, row in translator.rows.items()}
        decoding.faults = tuple((slot_of[signal], place) for signal, place in translator.faults)
        model = RaspModel(network, circuit.vocabulary, slots, circuit.exact, sequence.source)
        model.program = sequence
        return model

    return Translation(circuit, make_model, lambda model, x: RaspCheck(model, x, translator).run())


def checked_alphabet(alphabet: Iterable[Any]) -> tuple[Any, ...]:
    if not isinstance(alphabet, Iterable):
        raise CompileError(f"an alphabet is a string or a list, not {shortened(repr(alphabet))}")
    tokens = list(map(plain, alphabet))
    if isinstance(alphabet, Set):
        tokens.sort(key=lambda x: (str(type(x)), x if isinstance(x, int | float) else str(x)))
    for token in tokens:
        fault = symbol_fault(str(token)) if can_be_saved(token) else "it cannot be saved"
        if isinstance(token, str) and len(token) == 1 and token.isspace():
            whole_words = any(len(str(other)) > 1 for other in tokens)
            fault = "white space parts the alphabet's whole words" if whole_words else None
        if fault or token in (ERROR, *NUMERIC):
            raise CompileError(
                f"{shortened(repr(token))} cannot be in the alphabet: {fault or 'it is reserved'}"
            )
    distinct = tuple({(type(token), token): token for token in tokens}.values())
    if not distinct or len(set(map(str, distinct))) < len(distinct):
        raise CompileError("an alphabet needs at least one symbol, and no two that print alike")
    return distinct
