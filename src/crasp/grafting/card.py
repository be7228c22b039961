"""A grafted model's card."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

from crasp.base.text import visible
from crasp.models.folder import CARD

if TYPE_CHECKING:
    from crasp.grafting.host import Host

HOST_CARD = "HOST_README.md"
_KEPT = "license", "license_name", "license_link", "language"
_CARD = """\
---
{metadata}---

# {name}, with a rule grafted in

This is {name} with a C-RASP program in its weights, made by crasp. It is a stock Llama. Tokens that
the program rules out have probability 0, and the others keep the host's logits. The tokenizer, the
chat template and the generation settings are the host's. So is the licence{where}.

{fence}text
{source}{fence}

The program reads those characters of the text that are in its alphabet, the prompt's included. A
token is allowed if each of its symbols is in turn, and an end token if `Next_EOS` holds.

## What was added

{added_layers} layers in front of the host's {layers}, and {added_width} dimensions after its
{width}. The embeddings are untied, and the norms' weights are rescaled for the greater width.
`graft.json` names the added dimensions, and `circuit.json` has the heads and MLPs that ban tokens.

## Limits

- The rule holds for {max_length:,} tokens, the prompt's included. From {stop:,} on, the model only
  ends the text, whether or not the rule is met. So it does if a text starts with one token twice.
- The rule holds in {types}. In float16 the logits are not numbers{float32}.
- Quantising the weights or training them breaks the rule.
"""


def card(host: Host, facts: dict[str, Any], source: str) -> str:
    """JSON is YAML too, and quotes whatever the host's card has."""
    metadata = {
        "library_name": "transformers",
        "pipeline_tag": "text-generation",
        "tags": ["c-rasp"],
    }
    metadata |= _hosts_metadata(host) | ({} if host.is_local else {"base_model": host.name})
    needs_float32 = "bfloat16" not in facts["types"]
    return _CARD.format(
        metadata="".join(f"{key}: {json.dumps(x, default=str)}\n" for key, x in metadata.items()),
        name="`" + visible(facts["host"]).replace("`", "'") + "`",
        where=f", and its card is in {HOST_CARD}" * (host.folder / CARD).exists(),
        fence="`" * max(3, 1 + max(map(len, re.findall("`*", source)))),
        source=source,
        layers=host.config.num_hidden_layers,
        width=host.config.hidden_size,
        types=" and ".join(facts["types"]),
        float32=", and in bfloat16 or with TF32 the model only ends the text" * needs_float32,
        **{key: facts[key] for key in ("added_layers", "added_width", "max_length", "stop")},
    )


def _hosts_metadata(host: Host) -> dict[str, Any]:
    from huggingface_hub.repocard import metadata_load

    with host.reading():
        found = metadata_load(host.folder / CARD) if (host.folder / CARD).exists() else None
    return {key: found[key] for key in _KEPT if found and key in found}
