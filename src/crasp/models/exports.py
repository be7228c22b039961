"""Opening a model in transformers, TransformerLens and llama.cpp."""

from __future__ import annotations

import json
import tempfile
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from crasp.base.errors import ModelError, WordError
from crasp.base.extras import require
from crasp.base.text import shortened
from crasp.network.limits import SETTINGS, ExactLengths

if TYPE_CHECKING:
    from crasp.models.base import BaseModel

_TYPES = ("float32", "bfloat16", "float16")


def to_transformers(model: BaseModel, dtype: Any, attention: str) -> tuple[Any, Any]:
    torch, transformers = (require(name, "transformers") for name in ("torch", "transformers"))
    if attention not in ("sdpa", "eager"):
        raise ModelError(f"attention is 'sdpa' or 'eager', not {shortened(repr(attention))}")
    name = _type_name(model, dtype)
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
    name = _type_name(model, dtype)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model.save(folder)
        bridge = lens.TransformerBridge.boot_transformers(
            folder, dtype=getattr(require("torch", "lens"), name), device=device
        )
    bridge.cfg.n_ctx += 1  # It truncates text to this without a word; leave enough to refuse.
    bridge.residual_labels = list(model.dimensions)
    if model.network.is_ordinary:
        if model.network.frequencies:  # GPT-2's norm has a bias too, and is left as it is.
            _fold_final_norm(bridge)
        vars(bridge)["process_weights"] = partial(_fold_weights, bridge)
    else:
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


def to_gguf(model: BaseModel) -> bytes:
    file = model.network.to_gguf(model.vocabulary, model.max_tokens)  # Its refusals come first.
    if model.is_compiled and model.exact_lengths.llama_cpp is None:
        raise ModelError(
            "llama.cpp adds up attention in float16, which could make this model wrong; compile it "
            "with a smaller max_length, or without keep and dense"
        )
    return file


def _fold_final_norm(bridge: Any) -> None:
    """`logit_attrs` takes the final norm's weight to be 1."""
    unembedding, norm = bridge.unembed.weight.data, bridge.ln_final.weight.data
    if (folded := unembedding * norm).isfinite().all():
        unembedding.copy_(folded)
        norm.fill_(1)


def _fold_weights(bridge: Any, **options: Any) -> None:
    """Compatibility mode, without the steps that could change an answer.

    Centring the logits would change their ratios, and folded weights may not fit in float16.
    """
    options["center_unembed"] = False
    if _name(bridge.cfg.dtype) == "float16":
        options["fold_ln"] = False
    type(bridge).process_weights(bridge, **options)


def _keep_weights(*arguments: Any, **options: Any) -> None:
    """In place of the folding and centring of compatibility mode.

    They keep an ordinary network's function, but round away the exactness of these weights.
    """


def _name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _type_name(model: BaseModel, dtype: Any) -> str:
    """The name of a torch type in which the model may be loaded."""
    name = _name(dtype)
    if model.is_compiled:
        _setting(model.exact_lengths, name, "sdpa")
    elif name not in (*_TYPES, "float64"):
        raise ModelError(f"dtype is {', '.join(_TYPES)} or float64, not {shortened(name)}")
    return name


def _setting(lengths: ExactLengths, name: str, attention: str) -> str:
    """The one of `lengths` that applies. A type that has none is refused."""
    right = [each for each in _TYPES if getattr(lengths, each) is not None]
    if name not in right:
        raise ModelError(f"this model is not exact in {shortened(name)}; use {' or '.join(right)}")
    return both if (both := f"{name}_{attention}") in SETTINGS else name


def _add_checks(network: Any, model: BaseModel) -> None:
    """The rotary or learned embedding sees the positions of every call, cached ones too."""
    ordinary, turns = model.network.is_ordinary, bool(model.network.frequencies)
    rotary = network.model.rotary_emb if turns else network.transformer.wpe
    hook = _InputCheck(
        model.limits, model.is_compiled, ordinary, model.vocabulary.closing, network.config
    )
    rotary.register_forward_pre_hook(hook, with_kwargs=True)
    if ordinary and turns:
        rotary.register_forward_pre_hook(partial(_restore_frequencies, model.network.frequencies))
    sums = _FullSums()
    network.register_forward_pre_hook(sums.enter)
    network.register_forward_hook(sums.leave, always_call=True)


def _restore_frequencies(frequencies: tuple[float, ...], rotary: Any, arguments: Any) -> None:
    """`half()` and `to(dtype)` round them along with the weights, which upsets every position."""
    for name, buffer in list(rotary.named_buffers()):
        if name.endswith("inv_freq") and buffer.element_size() < 4:
            setattr(rotary, name, buffer.float().new_tensor(frequencies))


class _FullSums:
    """By default, CUDA may split a product in a short type and round each part's sum.

    The weights cannot notice that, as it is chosen for each product, so it is off while they run.
    """

    _FLAGS = "allow_bf16_reduced_precision_reduction", "allow_fp16_reduced_precision_reduction"

    def __init__(self) -> None:
        self._allowed: list[list[str]] = []

    def enter(self, *arguments: Any) -> None:
        settings = require("torch", "transformers").backends.cuda.matmul
        self._allowed.append([flag for flag in self._FLAGS if getattr(settings, flag)])
        for flag in self._allowed[-1]:
            setattr(settings, flag, False)

    def leave(self, *arguments: Any) -> None:
        for flag in self._allowed.pop() if self._allowed else ():
            setattr(require("torch", "transformers").backends.cuda.matmul, flag, True)


@dataclass
class _InputCheck:
    lengths: ExactLengths
    compiled: bool
    ordinary: bool  # Such weights do not notice autocast for themselves.
    closing: int
    config: Any

    def __call__(self, module: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        positions = named["position_ids"] if "position_ids" in named else arguments[-1]
        length, setting = int(positions.max()) - self.closing, "float32"
        if self.compiled:
            name = self._type_in_use(arguments[0])
            setting = _setting(self.lengths, name, self.config._attn_implementation)
        if length > (limit := getattr(self.lengths, setting)):
            exact = f"is exact to {limit:,} in {SETTINGS[setting]}"
            raise WordError(
                f"the input has {length:,} symbols, and this model "
                + (exact if self.compiled else f"takes at most {limit:,}")
            )

    def _type_in_use(self, stream: Any) -> str:
        torch, device = require("torch", "transformers"), stream.device.type
        if self.ordinary and torch.is_autocast_enabled(device):
            return _name(torch.get_autocast_dtype(device))
        matmul, name = torch.backends.cuda.matmul, _name(stream.dtype)
        if (
            self.ordinary
            and device == "cuda"
            and name == "float32"
            and self.lengths.float16 is None
        ):
            # TF32 has float16's precision. The older flag cannot be read once the newer one is set.
            newer = getattr(matmul, "fp32_precision", None)
            if matmul.allow_tf32 if newer is None else newer == "tf32":
                raise ModelError("this model is not exact with TF32; turn that off in PyTorch")
        return name
