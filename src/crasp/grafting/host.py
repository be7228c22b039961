"""A pretrained model's files: its settings, its tokens' texts and its tensors. None is changed."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crasp.base.errors import CraspError, ModelError
from crasp.base.extras import require
from crasp.base.files import PathLike, path_text
from crasp.base.text import shortened, visible
from crasp.models.folder import CARD, CONFIG, GENERATION, GRAFT, WEIGHTS

if TYPE_CHECKING:
    from torch import Tensor

INDEX = f"{WEIGHTS}.index.json"
EMBEDDING, UNEMBEDDING, FINAL_NORM = (
    "model.embed_tokens.weight",
    "lm_head.weight",
    "model.norm.weight",
)
CARRIED = (
    "tokenizer*.json", "tokenizer.model", "special_tokens_map.json", "added_tokens.json",
    "vocab.json", "merges.txt", "chat_template.j*", GENERATION, "LICEN[CS]E*", "NOTICE*",
    "USE_POLICY*", "additional_chat_templates",
)  # fmt: skip
_STEADY = "default", "linear", "llama3"  # rotary embeddings that depend on nothing but the distance
_LOCAL = {"local_files_only": True, "trust_remote_code": False}


class Host:
    """`settings` is its config.json, and `config` that with transformers' defaults filled in."""

    def __init__(self, name: PathLike) -> None:
        self._transformers = require("transformers", "transformers")
        require("torch", "transformers")
        self.name = path_text(name)
        self.label, self.is_local = visible(self.name), os.path.isdir(self.name)
        with self.reading():
            self.settings = json.loads(Path(self._fetched([CONFIG]), CONFIG).read_bytes())
            self._check_architecture()
            wanted = [CONFIG, CARD, INDEX, "model*.safetensors", *CARRIED, f"{CARRIED[-1]}/*"]
            self.folder = self._fetched(wanted)
            self.config = self._transformers.LlamaConfig.from_dict(dict(self.settings))
            self._files = self._weight_files()
        if self.config.hidden_act != "silu":
            raise ModelError(f"{self.label} has {shortened(str(self.config.hidden_act))}, not SiLU")

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (CraspError, MemoryError):
            raise
        except Exception as error:  # transformers and the hub raise many kinds.
            cause = shortened(" ".join(str(error).split()), 300)
            raise ModelError(f"cannot read the host {self.label}: {cause}") from None

    def _fetched(self, patterns: list[str]) -> Path:
        if self.is_local:
            return Path(self.name)
        if os.path.exists(self.name) or self.name.startswith((".", "/", "~")):
            raise ModelError(f"there is no folder {self.label}")
        hub = require("huggingface_hub", "transformers")
        return Path(hub.snapshot_download(self.name, allow_patterns=patterns))

    def _check_architecture(self) -> None:
        kind, classes = self.settings.get("model_type"), self.settings.get("architectures")
        if kind != "llama" or classes not in (None, ["LlamaForCausalLM"]):
            found = shortened(f"{', '.join(classes or ['a model'])} (model_type {kind})", 200)
            raise ModelError(f"{self.label} is {found}, and a host must be LlamaForCausalLM")
        if self.settings.get("quantization_config"):
            raise ModelError(f"{self.label} is quantised; graft onto the full model")
        if any("Model" in key for key in self.settings.get("auto_map", ())):
            raise ModelError(f"{self.label} has model code of its own, which crasp does not run")
        if self.settings.get("is_causal") is False:
            raise ModelError(f"{self.label} attends both ways, and so does not write text")

    def _weight_files(self) -> dict[str, Path]:
        if (self.folder / WEIGHTS).exists():
            with self._opened(self.folder / WEIGHTS) as file:
                return dict.fromkeys(file.keys(), self.folder / WEIGHTS)
        if not (self.folder / INDEX).exists():
            raise ModelError(f"{self.label} has no {WEIGHTS}; save it with save_pretrained")
        places = json.loads((self.folder / INDEX).read_bytes())["weight_map"]
        return {name: self.folder / Path(file).name for name, file in places.items()}

    @staticmethod
    def _opened(path: Path) -> Any:
        from safetensors import safe_open

        return safe_open(path, "pt")

    @property
    def is_graft(self) -> bool:
        return (self.folder / GRAFT).exists()

    def tensor(self, name: str, shape: tuple[int, ...]) -> Tensor:
        if name == UNEMBEDDING and (name not in self._files and self.config.tie_word_embeddings):
            name = EMBEDDING
        if name not in self._files:
            raise ModelError(f"{self.label} lacks the weights {name}")
        with self.reading(), self._opened(self._files[name]) as file:
            tensor: Tensor = file.get_tensor(name)
        if tensor.shape != shape or not tensor.is_floating_point() or tensor.element_size() < 2:
            found = f"{tuple(tensor.shape)} in {tensor.dtype}"
            raise ModelError(f"{self.label} has {name} as {found}, and its config says {shape}")
        return tensor

    def embedding(self) -> Tensor:
        return self.tensor(EMBEDDING, (self.config.vocab_size, self.config.hidden_size))

    def carried(self) -> list[Path]:
        """The tokenizer, the chat template, the generation settings and the licence."""
        files = sorted(self.folder.iterdir())
        return [x for x in files if any(fnmatch(x.name.upper(), y.upper()) for y in CARRIED)]

    @cached_property
    def tokenizer(self) -> Any:
        with self.reading():
            if not any(x.name.startswith(("tokenizer", "vocab")) for x in self.carried()):
                raise ModelError(f"{self.label} has no tokenizer")
            return self._transformers.AutoTokenizer.from_pretrained(self.folder, **_LOCAL)

    @cached_property
    def ends(self) -> list[int]:
        """The tokens at which the tokenizer, the config or the generation settings end a text."""
        found = [self.settings.get("eos_token_id"), self.tokenizer.eos_token_id]
        with self.reading():
            if (self.folder / GENERATION).exists():
                found.append(
                    json.loads((self.folder / GENERATION).read_bytes()).get("eos_token_id")
                )
            ids = {int(k) for x in found if x is not None for k in (x if type(x) is list else [x])}
        if not (ends := sorted(k for k in ids if 0 <= k < self.config.vocab_size)):
            raise ModelError(f"{self.label} has no end token, so the graft could not stop it")
        return ends

    @cached_property
    def texts(self) -> list[str]:
        """What each token adds in the middle of a text. A special token adds nothing."""
        tokenizer, size = self.tokenizer, min(len(self.tokenizer), self.config.vocab_size)
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        with self.reading():
            alone = tokenizer.batch_decode([[k] for k in range(size)], **options)
            # Some decoders drop a space at the start, so each token is decoded after another.
            plain = next((k for k, x in enumerate(alone) if x.strip() and x.isascii()), None)
            if plain is None:
                raise ModelError(f"no token of {self.label} has any text")
            both = tokenizer.batch_decode([[plain, k] for k in range(size)], **options)
        texts = [text.removeprefix(alone[plain]) for text in both]
        texts += [""] * (self.config.vocab_size - size)
        return ["" if k in self.ends else text for k, text in enumerate(texts)]

    @cached_property
    def frequencies(self) -> list[float]:
        """Of its rotary pairs, as transformers computes them; none if they vary with the length."""
        from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

        with self.reading():
            rotary: Any = LlamaRotaryEmbedding(self.config)
        return list(rotary.inv_freq.tolist()) if rotary.rope_type in _STEADY else []
