"""The model card."""

from __future__ import annotations

import re

from crasp.models.base import BaseModel
from crasp.models.rasp_model import RaspModel
from crasp.network.limits import SETTINGS, extent

_CARD = """\
---
library_name: transformers
pipeline_tag: text-generation
tags:
- c-rasp
- compiled
---

# A compiled {kind}

crasp compiled this transformer from the program below. It was not trained. It is a stock OLMo 2
model with {layers:,} layers, width {width:,} and {parameters:,} parameters.

{fence}text
{source}{fence}

## Use

{meaning}

```python
from transformers import AutoModelForCausalLM, AutoTokenizer

folder = "."  # this folder
tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder)
{usage}
```

{symbols} `crasp.json` names each residual dimension.

## Limits

An error bound guarantees the model on words up to these lengths.

| setting | exact to |
| --- | --- |
{lengths}

{guard}Choose the type with `from_pretrained(dtype=...)`. float16 does not work, and nor do
loaders that assume OLMo 2's usual SiLU, such as llama.cpp, vLLM and MLX.
"""
_GUARDED = """\
Wherever the model could be wrong, its top logit is `<error>`: past these lengths, in a type in
which it is not exact, with TF32, and without exactly one BOS, which the tokenizer adds.
"""
_UNGUARDED = """\
These weights come from an earlier crasp. They may be wrong without an error past these lengths,
with TF32, under some attention kernels, or with a second BOS. For weights that notice all of these,
compile the program again.
"""
_RECOGNISER = {
    "kind": "C-RASP recogniser",
    "meaning": (
        "The top logit at each position, BOS included, is the verdict on that prefix:\n"
        "`<accept>` or `<reject>`. Past a symbol outside a declared alphabet it is `<reject>`.\n"
        "A pad has no verdict, so in a padded batch read each word's at its own last symbol."
    ),
    "usage": (
        'logits = model(**tokenizer({word}, return_tensors="pt")).logits\n'
        "print(tokenizer.decode(logits[0].argmax(-1)))"
    ),
}
_GENERATOR = {
    "kind": "C-RASP generator",
    "meaning": (
        "The next token is uniform over those that the program allows, and the rest have\n"
        "probability 0. After a prefix that allows nothing, the model produces `<error>` and stops."
    ),
    "usage": (
        'tokens = model.generate(**tokenizer("", return_tensors="pt"), max_new_tokens=100)\n'
        "print(tokenizer.decode(tokens[0]))  # a whole word if it ends with the EOS token"
    ),
}
_BOTH_WAYS = (
    "Attention looks both ways, and the tokenizer puts the word between BOS and EOS. The value at\n"
    "each position of the word is {}.\n"
    "If the word is too long, has a foreign symbol or has no value in RASP, the top logit is\n"
    "`<error>` at every position."
)
_RASP = {
    "kind": "RASP program",
    "meaning": _BOTH_WAYS.format("the token with the top logit"),
    "usage": (
        'logits = model(**tokenizer({word}, return_tensors="pt")).logits[0, 1:-1]\n'
        "print(tokenizer.convert_ids_to_tokens(logits.argmax(-1)))"
    ),
}
_NUMERIC = {
    "kind": _RASP["kind"],
    "meaning": _BOTH_WAYS.format("the logit of `<top>` over that of `<bottom>`"),
    "usage": (
        'logits = model(**tokenizer({word}, return_tensors="pt")).logits[0, 1:-1]\n'
        'top, bottom = tokenizer.convert_tokens_to_ids(["<top>", "<bottom>"])\n'
        "print(logits[:, top] / logits[:, bottom])"
    ),
}


def model_card(model: BaseModel) -> str:
    parts = _GENERATOR if model.vocabulary.generator else _RECOGNISER
    if isinstance(model, RaspModel):
        parts = _NUMERIC if model.outputs is None else _RASP
    longest = max(map(len, re.findall("`+", model.source)), default=0)
    lengths = model.exact_lengths.to_dict()
    return _CARD.format(
        kind=parts["kind"],
        meaning=parts["meaning"],
        usage=parts["usage"].format(
            word=ascii(
                model.encoding.join(model.encoding.symbols[: min(4, lengths["float32"] or 1)])
            )
        ),
        layers=model.num_layers,
        width=len(model.dimensions),
        parameters=model.num_parameters,
        fence="`" * max(longest + 1, 3),
        source=model.source,
        guard=_GUARDED if model.is_guarded else _UNGUARDED,
        symbols=(
            "Each character is a symbol."
            if model.encoding.by_character
            else "Symbols are separated by white space."
        ),
        lengths="\n".join(f"| {SETTINGS[key]} | {extent(lengths[key])} |" for key in lengths),
    )
