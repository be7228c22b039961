"""The model card."""

from __future__ import annotations

import re

from crasp.base.text import visible
from crasp.models.base import BaseModel
from crasp.network.limits import SETTINGS, extent

_CARD = """\
---
library_name: transformers
pipeline_tag: text-generation
tags:
- c-rasp
- {state}
---

# A {state} {kind}

{origin} It is a stock {name}
model with {layers:,} layers, width {width:,} and {parameters:,} parameters.
{source}
## Use

{meaning}

```python
from transformers import AutoModelForCausalLM, AutoTokenizer

folder = "."  # this folder
tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder)
{usage}
```

{symbols} {inside}

## Limits

{limits}
"""
_COMPILED = "crasp compiled this transformer from the program below. It was not trained."
_EXACT = """\
An error bound guarantees the model on words up to these lengths.

| setting | exact to |
| --- | --- |
{lengths}

{guard}Choose the type with `from_pretrained(dtype=...)`. {caveat}\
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
_LLAMA_GUARD = """\
The top logit is `<error>` past these lengths, and without exactly one BOS, which the tokenizer
adds. The weights do not notice TF32, or a type in which they are not exact, and may then be wrong
without an error. crasp's own loaders refuse such a type.
"""
_NEARLY_UNIFORM = """\
The tokens that the program allows have logits within 0.1 of each other, and the rest are at least
20 lower. After a prefix that allows nothing, the model produces `<error>` and stops.\
"""
_NAMED = "`crasp.json` names each residual dimension."
_HIDDEN = """\
The program is hidden in a rotated basis. Column k of `axes.npy` is the
direction of what the slots in `crasp.json` call dimension k.\
"""
_CIRCUIT = "\n`circuit.json` has the heads, MLPs and edges that the answers depend on."

_CHANGED = """\
crasp compiled a transformer from the program below, and this is a copy that may have been trained
or changed since. It is no longer the compiled one.\
"""
_FORMERLY = "What follows was true of the compiled model, and is not guaranteed of this one.\n\n"
_UNKNOWN = "Its residual dimensions and its circuit are not known."
_INEXACT = """\
Nothing guarantees that it computes the program, at any length, or that it answers `<error>` where
it is wrong. crasp runs it on words of up to {length}.\
"""

_TRAINED = """\
crasp trained this transformer on {origin}.
`training.json` has the settings and the measured accuracy, and `accuracy.png` plots it by length.\
"""
_TAUGHT = "It was trained towards what follows, which is not guaranteed.\n\n"
_GUIDED = """\
It was guided towards a circuit, which is in `circuit.json`. `locations.json` says where each value
lives, along the columns of `axes.npy`, and how often that held on unseen words.\
"""


def model_card(model: BaseModel) -> str:
    longest = max(map(len, re.findall("`+", model.source)), default=0)
    word = model.encoding.join(model.encoding.symbols[: min(4, model.limits.float32 or 1)])
    nearly = model.network.is_ordinary and model.output.generates
    meaning = _NEARLY_UNIFORM if nearly else model.output.meaning
    state, origin, caution = "compiled", _COMPILED, ""
    if model.origin:
        subject = _code(str(model.origin))
        state, origin, caution = "trained", _TRAINED.format(origin=subject), _TAUGHT
        meaning = model.output.meaning
    elif not model.is_compiled:
        state, origin, caution = "fine-tuned", _CHANGED, _FORMERLY
    fence = "`" * max(longest + 1, 3)
    return _CARD.format(
        state=state,
        kind=f"{model.language} {model.output.noun}",
        origin=origin,
        name=model.network.name,
        meaning=caution + meaning,
        usage=model.output.usage.format(word=ascii(word)),
        layers=model.num_layers,
        width=len(model.dimensions),
        parameters=model.num_parameters,
        source=f"\n{fence}text\n{model.source}{fence}\n" * bool(model.source),
        symbols=(
            "Each character is a symbol."
            if model.encoding.by_character
            else "Symbols are separated by white space."
        ),
        inside=_inside(model),
        limits=_limits(model),
    )


def _code(text: str) -> str:
    """A span in which Markdown reads nothing."""
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks}{visible(text)}{ticks}"


def _inside(model: BaseModel) -> str:
    if not model.is_compiled:
        return _GUIDED if model.is_guided else _UNKNOWN
    return (_NAMED if model.axes is None else _HIDDEN) + _CIRCUIT * (model.network.is_ordinary)


def _limits(model: BaseModel) -> str:
    if not model.is_compiled:
        return _INEXACT.format(length=extent(model.limits.runtime))
    guard = (
        _LLAMA_GUARD if model.network.is_ordinary else _GUARDED if model.is_guarded else _UNGUARDED
    )
    lengths = model.exact_lengths.to_dict()
    rows = "\n".join(f"| {SETTINGS[key]} | {extent(lengths[key])} |" for key in lengths)
    return _EXACT.format(lengths=rows, guard=guard, caveat=model.network.caveat)
