"""The model card."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from crasp.transformer.limits import SETTINGS, extent

if TYPE_CHECKING:
    from crasp.transformer.model import Model

_CARD = """\
---
library_name: transformers
pipeline_tag: text-generation
tags:
- c-rasp
- compiled
---

# A compiled C-RASP {kind}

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

An error bound guarantees the model on words up to these lengths. Past them, transformers may give
wrong answers without an error.

| setting | exact to |
| --- | --- |
{lengths}

The bound assumes that products are accumulated in float32, so TF32 and reduced-precision reduction
must be off. The input needs exactly one BOS, which the tokenizer adds. Choose the type with
`from_pretrained(dtype=...)`. float16 does not work. Without BOS, or in a type in which the model is
not exact, the top logit is `<error>`.
"""
_RECOGNISER = {
    "kind": "recogniser",
    "meaning": (
        "The top logit at each position, BOS included, is the verdict on that prefix:\n"
        "`<accept>` or `<reject>`. Past a symbol outside a declared alphabet it is `<reject>`."
    ),
    "usage": (
        'logits = model(**tokenizer({word}, return_tensors="pt")).logits\n'
        "print(tokenizer.decode(logits[0].argmax(-1)))"
    ),
}
_GENERATOR = {
    "kind": "generator",
    "meaning": (
        "The next token is uniform over those that the program allows, and the rest have\n"
        "probability 0. After a prefix that allows nothing, the model produces `<error>` and stops."
    ),
    "usage": (
        'tokens = model.generate(**tokenizer("", return_tensors="pt"), max_new_tokens=100)\n'
        "print(tokenizer.decode(tokens[0]))  # a whole word if it ends with the EOS token"
    ),
}


def model_card(model: Model) -> str:
    parts = _GENERATOR if model.is_generator else _RECOGNISER
    longest = max(map(len, re.findall("`+", model.source)), default=0)
    lengths = model.exact_lengths.to_dict()
    return _CARD.format(
        kind=parts["kind"],
        meaning=parts["meaning"],
        usage=parts["usage"].format(word=ascii(model.encoding.join(model.alphabet[:4]))),
        layers=model.num_layers,
        width=len(model.dimensions),
        parameters=model.num_parameters,
        fence="`" * max(longest + 1, 3),
        source=model.source,
        symbols=(
            "Each character is a symbol."
            if model.encoding.by_character
            else "Symbols are separated by white space."
        ),
        lengths="\n".join(f"| {SETTINGS[key]} | {extent(lengths[key])} |" for key in lengths),
    )
