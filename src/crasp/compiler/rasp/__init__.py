"""The RASP compiler: plan → circuit → placement → weights. docs/rasp-compiler.md has the method."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import replace
from numbers import Integral
from typing import Any

from crasp.base.alphabet import symbol_fault
from crasp.base.errors import CompileError
from crasp.base.text import shortened
from crasp.compiler.rasp import check as checking
from crasp.compiler.rasp.positions import MAX_LENGTH
from crasp.compiler.rasp.translation import translate
from crasp.models.decoding import NUMERIC, can_be_saved
from crasp.models.rasp_model import RaspModel
from crasp.network.vocabulary import ERROR
from crasp.rasp.expressions import SOp
from crasp.rasp.scalars import plain
from crasp.targets.olmo2.bidirectional import place, write_weights


def compile_rasp(
    sequence: object, alphabet: Iterable[Any] | None, max_length: object, keep: bool, check: bool
) -> RaspModel:
    if not isinstance(sequence, SOp):
        raise CompileError(
            f"compile takes a Program or a RASP sequence, not {type(sequence).__name__}; "
            "get one from crasp.load, crasp.parse, crasp.rasp or crasp.rasp.from_tracr"
        )
    if alphabet is None or max_length is None:
        raise CompileError("a RASP program is compiled for an alphabet and a max_length; give both")
    if not isinstance(max_length, Integral) or not 1 <= int(max_length) <= MAX_LENGTH:
        raise CompileError(
            f"max_length must be from 1 to {MAX_LENGTH:,}, not {shortened(repr(max_length))}"
        )
    wired = translate(sequence.plan, _checked_alphabet(alphabet), int(max_length), keep)
    placement = place(wired.translation)
    network = write_weights(placement, wired.meaning.vocabulary, wired.special)

    slots = placement.slots()
    numbers = {(slot.dimension, slot.written): number for number, slot in enumerate(slots)}

    def slot_of(signal: int) -> int:
        return numbers[placement.dimensions[signal], placement.steps[signal]]

    def part(signal: int | None, offset: int) -> tuple[int | None, int]:
        return None if signal is None else slot_of(signal), offset

    rows = {
        name: replace(row, top=part(*row.top), bottom=part(*row.bottom))
        for name, row in wired.meaning.rows.items()
    }
    faults = tuple((slot_of(signal), text) for signal, text in wired.meaning.faults)
    meaning = replace(wired.meaning, rows=rows, faults=faults)
    model = RaspModel(
        network, meaning, slots, wired.translation.exact, sequence.plan.listing(), sequence
    )
    if check:
        checking.check(model, placement, wired)
    return model


def _checked_alphabet(alphabet: Iterable[Any]) -> tuple[Any, ...]:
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
