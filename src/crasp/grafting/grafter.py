"""`graft`: generator and host → design → Llama → the host's layers → check → folder."""

from __future__ import annotations

import math
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crasp.base.errors import CompileError, CraspError, ModelError
from crasp.base.files import PathLike, path_text
from crasp.base.progress import Task
from crasp.base.text import visible
from crasp.compiler.interface import checked_length
from crasp.grafting.blocks import Blocks, Room
from crasp.grafting.circuit import described
from crasp.grafting.folder import Graft, replaceable
from crasp.grafting.host import CARRIED, Host
from crasp.grafting.lifting import Lifted, Lifting
from crasp.grafting.spelling import Spelling, spellings
from crasp.loading import load
from crasp.models.folder import check_destination, replacing
from crasp.program import Program
from crasp.targets import Built, Imprecise, build_llama
from crasp.targets.interface import Mismatch

if TYPE_CHECKING:
    from crasp.grafting.weights import Weights

MAX_LENGTH, MAX_WIDTH, MAX_LAYERS = 16_384, 8192, 200  # of a text, and of what is added
_ROUNDING = 2**-7  # twice what bfloat16 does to a number, at most
_REPLACEABLE = partial(replaceable, CARRIED)


class NewGraft(Graft):
    """One that can be saved. It reads the host's files again to do so."""

    def __init__(self, host: Host, weights: Weights, *parts: Any) -> None:
        super().__init__(*parts)
        self._host, self._weights = host, weights

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        from crasp.grafting.saving import write

        _check_folder(folder, self._host.folder, force)
        with replacing(folder, force, _REPLACEABLE) as new:
            write(new, self, self._host, self._weights)
        self.folder = path_text(folder)


def graft(
    program: Program | PathLike,
    host: PathLike,
    output: PathLike | None = None,
    *,
    max_length: int,
    force: bool = False,
) -> NewGraft:
    """Put a generator inside a pretrained Llama, which then cannot break its rule.

    The `host` is a folder or a name on the Hugging Face hub. The result is saved to `output`, or by
    its `save`. It is a stock checkpoint, which is right for texts of up to `max_length` tokens.
    """
    program = load(program) if isinstance(program, str | os.PathLike) else program
    if not isinstance(program, Program) or not program.is_generator:
        raise CraspError("a graft takes a generator, with a Next_a for each symbol a, and Next_EOS")
    length = checked_length(max_length, MAX_LENGTH, None, False)
    if output is not None:
        _check_folder(output, Path(path_text(host)), force)
    with Task("grafting"):
        with Task("opening the host"):
            opened = Host(host)
        found = _grafted(program, opened, length)
        if output is not None:
            found.save(output, force=force)
    return found


def _check_folder(folder: PathLike, host: Path, force: bool) -> None:
    target = Path(path_text(folder)).resolve()
    if host.resolve() in (target, *target.parents):
        raise ModelError(
            f"{visible(path_text(folder))} is the host's folder or in it; choose another"
        )
    check_destination(folder, force, _REPLACEABLE)


def _grafted(program: Program, host: Host, length: int) -> NewGraft:
    from crasp.grafting.check import check
    from crasp.grafting.weights import Weights

    config = host.config
    if host.is_graft:
        raise ModelError(f"{host.label} is a graft; join the two rules in one program instead")
    if length > config.max_position_embeddings:
        most = f"{config.max_position_embeddings:,} tokens"
        raise CompileError(f"max_length is {length:,}, and {host.label} takes at most {most}")
    spelled = spellings(program.alphabet, host.texts)
    limit = _limit(length)
    stop = math.floor(limit * (1 + _ROUNDING) + 0.25) + 1
    with Task("compiling"):
        lifted, built = _compiled(program, spelled, stop, host)
        room = Room(
            config.num_key_value_heads, config.head_dim, config.intermediate_size, host.frequencies
        )
        _check_size(len(built.layout.dimensions) + len(lifted.witnesses), MAX_WIDTH, "dimensions")
        blocks = Blocks(lifted, built, spelled, room, limit)
        _check_size(len(blocks.blocks), MAX_LAYERS, "layers")
    weights = Weights(host, blocks, _banned(lifted, spelled, host.ends))
    try:
        with Task("checking the graft"):
            check(program, lifted, blocks, weights, spelled, length)
    except Mismatch as finding:
        advice = "This is a bug in crasp, and no model was made. Please report the program."
        raise CompileError(f"{finding}. {advice}") from None
    facts = {
        "host": host.folder.resolve().name if host.is_local else host.name,
        "max_length": length,
        "stop": stop,
        "types": ["float32", "bfloat16"][: 2 - blocks.needs_float32],
        "layers": config.num_hidden_layers + len(blocks.blocks),
        "width": weights.width,
        "added_layers": len(blocks.blocks),
        "added_width": weights.width - weights.start,
    }
    group = config.num_attention_heads // config.num_key_value_heads
    slots, circuit = described(blocks, group, weights.start, weights.width, weights.unit)
    return NewGraft(host, weights, program, facts, slots, circuit)


def _limit(length: int) -> float:
    """The nearest number of tokens that bfloat16 holds, and can tell from the length."""
    fraction, exponent = math.frexp(max(length + 0.5, length * (1 + _ROUNDING)))
    return math.ldexp(math.ceil(fraction * 256), exponent - 8)


def _compiled(
    program: Program, spelled: list[Spelling], tokens: int, host: Host
) -> tuple[Lifted, Built]:
    for careful in (False, True):
        lifted = Lifting(program, spelled, tokens, host.frequencies, careful).lifted()
        try:
            return lifted, build_llama(lifted.design, None)
        except Imprecise as error:
            value = str(error).partition(" cannot be compiled")[0].partition(" (")[0]
    raise CompileError(
        f"{value} cannot be grafted: in a text of this length, rounding in float32 could outgrow "
        "its margin; use a smaller max_length"
    )


def _check_size(size: int, most: int, noun: str) -> None:
    if size > most:
        raise CompileError(f"the graft would add {size:,} {noun}, and the limit is {most:,}")


def _banned(lifted: Lifted, spelled: list[Spelling], ends: list[int]) -> list[Any]:
    """For each condition, the tokens that need it."""
    tokens: list[list[int]] = [[] for _ in lifted.witnesses]
    for token, spelling in enumerate(spelled):
        for number in lifted.conditions[None if token in ends else spelling]:
            tokens[number].append(token)
    return [np.array(x, int) for x in tokens]
