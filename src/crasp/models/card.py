"""The model card."""

from __future__ import annotations

import re

from crasp.models.base import BaseModel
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

crasp compiled this transformer from the program below. It was not trained. It is a stock {name}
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

{guard}Choose the type with `from_pretrained(dtype=...)`. {caveat}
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


def model_card(model: BaseModel) -> str:
    longest = max(map(len, re.findall("`+", model.source)), default=0)
    lengths = model.exact_lengths.to_dict()
    word = model.encoding.join(model.encoding.symbols[: min(4, lengths["float32"] or 1)])
    return _CARD.format(
        kind=f"{model.language} {model.output.noun}",
        name=model.network.name,
        caveat=model.network.caveat,
        meaning=model.output.meaning,
        usage=model.output.usage.format(word=ascii(word)),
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
