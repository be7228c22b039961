"""The graft's layers, run by transformers, against the interpreter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import numpy as np
import torch
from transformers import LlamaConfig, LlamaModel

from crasp.base.arrays import Flags
from crasp.grafting.blocks import Blocks
from crasp.grafting.lifting import Lifted
from crasp.grafting.spelling import Spelling
from crasp.grafting.weights import BALLAST, Weights
from crasp.program import Program
from crasp.targets.interface import Mismatch

_TEXTS, _LENGTH, _LONG = 12, 24, 1024  # short ones, their tokens, and those of one more
_TRIED = 60  # spellings, as the next token at each position


def check(
    program: Program,
    lifted: Lifted,
    blocks: Blocks,
    weights: Weights,
    spellings: Sequence[Spelling],
    max_length: int,
) -> None:
    """Raise `Mismatch` unless each type that is claimed gives the interpreter's bans."""
    random, examples = Random(0), {spelling: k for k, spelling in enumerate(spellings)}
    tried = random.sample(list(examples), min(_TRIED, len(examples)))
    texts = list(_texts(list(examples.values()), spellings, max_length, random))
    wanted = [_allowed(program, [spellings[k] for k in ids], tried) for ids in texts]
    needs = np.zeros((len(blocks.bans), len(tried) + 1))
    for column, spelling in enumerate([*tried, None]):
        needs[lifted.conditions[spelling], column] = 1
    embedded = weights.embedding(torch.tensor([k for ids in texts for k in ids]))
    model = _front(weights, len(blocks.blocks))
    for dtype in [torch.float32, torch.bfloat16][: 2 - blocks.needs_float32]:
        model.layers.to(dtype)
        for rows, right in zip(torch.split(embedded, list(map(len, texts))), wanted, strict=True):
            with torch.no_grad():
                output = model(
                    inputs_embeds=rows[None].to(dtype), use_cache=False
                ).last_hidden_state
            stream = output[0, :, weights.start :].double().numpy() / weights.unit
            bans = stream[:, blocks.bans]
            is_clean = ((bans == 0) | (bans > 0.25)).all() and not stream[:, blocks.alarm].any()
            if not is_clean or np.abs(stream[:, -BALLAST:]).max() > blocks.peak:
                raise Mismatch(f"the graft's layers do not settle in {dtype}")
            if ((bans @ needs == 0) != right).any():
                raise Mismatch(f"the graft and the interpreter allow different tokens in {dtype}")


def _front(weights: Weights, layers: int) -> Any:
    """Only the graft's own layers, with no embedding to speak of and no final norm."""
    tokens = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"))
    settings = weights.settings() | tokens | {"num_hidden_layers": layers, "vocab_size": 1}
    config = LlamaConfig.from_dict(settings)
    with torch.device("meta"):
        model: Any = LlamaModel(config)
    model.norm = model.embed_tokens = torch.nn.Identity()
    model.rotary_emb = type(model.rotary_emb)(config)
    own = {name.removeprefix("model."): tensor for name, tensor in weights.own_layers()}
    model.load_state_dict(own, assign=True)
    return model.eval()


def _texts(
    tokens: list[int], spellings: Sequence[Spelling], most: int, random: Random
) -> Iterator[list[int]]:
    """Each has a few tokens, mostly short ones, so that counts cross their thresholds often."""
    tokens = sorted(tokens, key=lambda k: len(spellings[k]))
    for length in [min(_LENGTH, most)] * _TEXTS + [min(_LONG, most)]:
        some = [*random.choices(tokens[:12], k=4), *random.choices(tokens, k=2)]
        ids = random.choices(some, k=length)
        ids[0] = random.choice([k for k in (*tokens, *range(2)) if [k] != ids[1:2]])
        yield ids


def _allowed(program: Program, text: list[Spelling], tried: list[Spelling]) -> Flags:
    """At each token, whether each tried spelling may follow, and then whether the end may."""
    symbols, stream, rows = program.alphabet, program.stream(), []
    for spelling in text:
        stream.feed([symbols[code] for code in spelling])
        row = []
        for candidate in tried:
            ahead, is_allowed = stream.copy(), True
            for symbol in map(symbols.__getitem__, candidate):
                is_allowed = is_allowed and symbol in ahead.allowed
                ahead.feed([symbol])
            row.append(is_allowed)
        rows.append([*row, None in stream.allowed])
    return np.array(rows)
