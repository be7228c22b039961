"""Words to show a program on, when the user gives none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from crasp.base.errors import CraspError, GenerationError, RaspError, WordError
from crasp.base.text import visible
from crasp.datasets.sampler import sample
from crasp.datasets.source import Record
from crasp.program import Program
from crasp.rasp import forms as f
from crasp.rasp.expressions import EXAMPLE, SOp

_USUAL = (EXAMPLE, "31415", "683+345", "0110", "([])[]", "bacca")
_PROMPT = re.compile(r'^//.*--prompt (?:"([^"]*)"|(\S+?)\.?$)', re.MULTILINE)


def program_words(program: Program, longest: int) -> list[Any]:
    """The prompt that a comment gives, or else an accepted word and one that nearly is.

    A program with labels gets two words whose labels differ.
    """
    if program.output.labels and (found := _PROMPT.search(program.source)):
        with suppress(WordError):
            if len(program.encoding.encode(prompt := found[1] or found[2] or "")) <= longest:
                return [prompt]
    words: list[Record] = []
    unnamed = list("123" if program.encoding.matched else "x" * (not program.alphabet))
    symbols, limit = list(dict.fromkeys([*program.alphabet, *unnamed])), min(longest, 30)
    choices: list[dict[str, Any]] = [{"near_miss": 1, "positive": share} for share in (1, 0)]
    for options in [{}] if program.output.labels else choices:
        for lengths in ((min(6, limit), min(9, limit)), (0, limit)):
            with suppress(GenerationError):
                words += sample(program, 1 + (not options), lengths, alphabet=symbols, **options)
                break
    return [record["word"] for record in words] or [""]


def sequence_word(sequence: SOp) -> str:
    """A word on which it has a value, and that has the most of the tokens that it looks for."""
    named = dict.fromkeys(x for x in _constants(sequence) if isinstance(x, str) and len(x) == 1)
    words = sorted(_USUAL, key=lambda word: -len(named.keys() & word))
    if named and not named.keys() & words[0]:
        words.insert(0, ("".join(named) * 2)[:8])
    faults = []
    for word in words:
        try:
            sequence(word)
        except RaspError as fault:
            faults.append(f"On {visible(word)}, {fault}")
        else:
            return word
    raise CraspError(f"the program has no value on the usual examples; give a word. {faults[0]}")


def _constants(sequence: SOp) -> Iterator[object]:
    """Those that are compared with something, or that something is looked up among."""
    steps = sequence.plan.steps
    for node, operands in steps:
        tests = isinstance(node, f.Apply) and node.operator in ("==", "!=", "in", "lookup")
        for operand in (steps[k].node for k in operands if tests or isinstance(node, f.Select)):
            if isinstance(operand, f.Constant):
                value = operand.value
                yield from value if isinstance(value, tuple | dict) else [value]
