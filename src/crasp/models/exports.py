"""Opening a model in transformers and in TransformerLens."""

from __future__ import annotations

import json
import tempfile
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from crasp.base.errors import ModelError, WordError
from crasp.base.extras import require
from crasp.base.text import shortened
from crasp.network.limits import SETTINGS, ExactLengths

if TYPE_CHECKING:
    from crasp.models.base import BaseModel


def to_transformers(model: BaseModel, dtype: Any, attention: str) -> tuple[Any, Any]:
    torch, transformers = (require(name, "transformers") for name in ("torch", "transformers"))
    if attention not in ("sdpa", "eager"):
        raise ModelError(f"attention is 'sdpa' or 'eager', not {shortened(repr(attention))}")
    name, _ = _limit(model.exact_lengths, dtype, attention)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model.save(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        network = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=getattr(torch, name), attn_implementation=attention
        )
    _add_checks(network, model)
    return network, tokenizer


def to_transformer_lens(model: BaseModel, dtype: Any, device: Any) -> Any:
    lens = require("transformer_lens.model_bridge", "lens")
    name, _ = _limit(model.exact_lengths, dtype, "eager")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model.save(folder)
        bridge = lens.TransformerBridge.boot_transformers(
            folder, dtype=getattr(require("torch", "lens"), name), device=device
        )
    bridge.cfg.n_ctx += 1  # It truncates text to this without a word; leave enough to refuse.
    bridge.residual_labels = list(model.dimensions)
    vars(bridge)["process_weights"] = _keep_weights
    if not model.network.causal:
        # Its own attention masks later positions, and its tokenizer drops EOS.
        bridge.cfg.attention_dir = "bidirectional"
        for block in bridge.blocks:
            vars(block.attn)["is_causal"] = False  # setattr would go to the module that it wraps
        stock = require("tokenizers", "lens").Tokenizer.from_str(
            json.dumps(model.vocabulary.tokenizer())
        )
        bridge.tokenizer.backend_tokenizer.post_processor = stock.post_processor
    _add_checks(bridge.original_model, model)
    return bridge


def _keep_weights(*arguments: Any, **options: Any) -> None:
    """In place of the folding and centring of compatibility mode.

    They keep an ordinary network's function, but round away the exactness of these weights.
    """


def _limit(lengths: ExactLengths, dtype: Any, attention: str) -> tuple[str, str]:
    """The name of a torch type, and the setting of `lengths` that applies."""
    name = str(dtype).removeprefix("torch.")
    if name not in ("float32", "bfloat16") or getattr(lengths, name) is None:
        types = "float32" if lengths.bfloat16 is None else "float32 or bfloat16"
        raise ModelError(f"this model is not exact in {shortened(name)}; use {types}")
    return name, name + ("_eager" if attention == "eager" else "")


def _add_checks(network: Any, model: BaseModel) -> None:
    """The rotary embedding sees the positions of every call, cached ones too."""
    hook = _LengthCheck(model.exact_lengths, model.vocabulary.closing, network.config)
    network.model.rotary_emb.register_forward_pre_hook(hook, with_kwargs=True)
    sums = _FullSums()
    network.register_forward_pre_hook(sums.enter)
    network.register_forward_hook(sums.leave, always_call=True)


class _FullSums:
    """By default, CUDA may split a product in bfloat16 and round each part's sum.

    The weights cannot notice that, as it is chosen for each product, so it is off while they run.
    """

    def __init__(self) -> None:
        self._allowed: list[bool] = []

    def enter(self, *arguments: Any) -> None:
        settings = require("torch", "transformers").backends.cuda.matmul
        self._allowed.append(settings.allow_bf16_reduced_precision_reduction)
        if self._allowed[-1]:
            settings.allow_bf16_reduced_precision_reduction = False

    def leave(self, *arguments: Any) -> None:
        if self._allowed and self._allowed.pop():
            settings = require("torch", "transformers").backends.cuda.matmul
            settings.allow_bf16_reduced_precision_reduction = True


@dataclass
class _LengthCheck:
    lengths: ExactLengths
    closing: int
    config: Any

    def __call__(self, module: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        _, setting = _limit(self.lengths, arguments[0].dtype, self.config._attn_implementation)
        positions = named["position_ids"] if "position_ids" in named else arguments[1]
        length, limit = int(positions.max()) - self.closing, getattr(self.lengths, setting)
        if length > limit:
            raise WordError(
                f"the input has {length:,} symbols, and this model is exact to {limit:,} "
                f"in {SETTINGS[setting]}"
            )
