"""A model's tokens, and the tokenizer files that produce them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from crasp.base.alphabet import SPACES, Alphabet, Codes
from crasp.base.arrays import Array
from crasp.base.outputs import EOS, ERROR, NO_LABEL, Output

_SPECIAL = ("unk", "bos", "eos", "pad")

_SPACE = "".join(rf"\x{{{ord(space):x}}}" for space in SPACES)
_JOINED = {"type": "Fuse"}


class Vocabulary:
    """The symbols, then the special tokens, then the outputs that are not symbols.

    Where a word ends with EOS, `<error>` comes before them all. It is then also the top token of
    logits that are not numbers.
    """

    def __init__(self, alphabet: Alphabet, output: Output) -> None:
        self.alphabet, self.output = alphabet, output
        self.first = int(not output.causal)  # the id of the first symbol
        self.closing = int(not output.causal)  # the EOS tokens that the tokenizer adds
        specials = []
        for role in _SPECIAL:
            token = f"<{role}>"
            # A tokenizer would cut a special token out of a symbol that contained it.
            while any(token in text for text in (*alphabet.symbols, *output.tokens)):
                token = f"<{token}>"
            specials.append(token)
        listed = [*[ERROR] * self.first, *alphabet.symbols, *specials, *output.tokens]
        self.tokens = tuple(dict.fromkeys(listed))
        self.ids = {token: index for index, token in enumerate(self.tokens)}
        self.specials = dict(zip(_SPECIAL, map(self.ids.__getitem__, specials), strict=True))
        self.unknown, self.bos, self.eos, self.pad = self.specials.values()

    @property
    def answers(self) -> list[int]:
        """The tokens whose logits are the output. A generator's are its symbols and EOS."""
        if self.output.generates:
            return [*range(self.unknown), self.eos]
        if labels := self.output.labels:
            return [self.eos if x == EOS else self.ids[x] for x in (*labels, NO_LABEL)]
        return [self.ids[token] for token in self.output.tokens if token != ERROR]

    def encode(self, words: Sequence[Codes]) -> Array:
        """The ids of encoded words, end to end, as the tokenizer would give them."""
        if self.bos < 256 and not self.closing:
            return np.frombuffer(bytes([self.bos]).join([b"", *map(bytes, words)]), np.uint8)
        if self.pad < 256:
            start, end = (bytes([token - self.first]) for token in (self.bos, self.eos))
            text = start + (end + start).join(map(bytes, words)) + end if words else b""
            return np.frombuffer(text, np.uint8) + np.uint8(self.first)
        before, after = [self.bos - self.first], [self.eos - self.first] * self.closing
        codes = chain.from_iterable(chain(before, word, after) for word in words)
        return np.fromiter(codes, np.int32) + self.first

    def token_ids(self) -> dict[str, int]:
        """The special tokens, as config.json names them."""
        return {f"{role}_token_id": self.specials[role] for role in ("bos", "eos", "pad")}

    def generation_config(self) -> dict[str, Any]:
        """Sample from the whole distribution, or follow the labels. A dead end stops it too."""
        if self.output.labels:
            ends = [self.eos, self.ids[NO_LABEL], self.ids[ERROR]]
            return {**self.token_ids(), "eos_token_id": ends, "do_sample": False}
        stops = {"eos_token_id": [self.eos, self.ids[ERROR]]}
        return {**self.token_ids(), **stops, "do_sample": True, "top_k": 0}

    def tokenizer(self) -> dict[str, Any]:
        """The contents of tokenizer.json."""
        added = {self.tokens[index]: index for index in [self.bos, *[self.eos] * self.closing]}
        start, *end = ({"SpecialToken": {"id": token, "type_id": 0}} for token in added)
        first, second = ({"Sequence": {"id": part, "type_id": 0}} for part in "AB")
        flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
        symbol = f"[^{_SPACE}]" + ("" if self.alphabet.by_character else "+")
        decoder: dict[str, Any] | None = None  # which puts a space between tokens
        if any(map(str.isspace, self.alphabet.symbols)):
            symbol, decoder = r"[\s\S]", _JOINED
        elif self.output.continues and not self.alphabet.by_character:
            # A continuation is decoded apart from its prompt, so it has to bring its own space.
            pattern = {"Regex": rf"\A(?!{self.tokens[self.bos]}\z)"}
            spaced = {"type": "Replace", "pattern": pattern, "content": " "}
            decoder = {"type": "Sequence", "decoders": [spaced, _JOINED]}
        return {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [
                {"id": index, "content": self.tokens[index], "special": True, **flags}
                for index in self.specials.values()
            ],
            "normalizer": self.alphabet.normal_form and {"type": self.alphabet.normal_form},
            "pre_tokenizer": {
                "type": "Split",
                "pattern": {"Regex": symbol},
                "behavior": "Removed",
                "invert": True,
            },
            "post_processor": {
                "type": "TemplateProcessing",
                "single": [start, first, *end],
                "pair": [start, first, second, *end],
                "special_tokens": {
                    x: {"id": x, "ids": [k], "tokens": [x]} for x, k in added.items()
                },
            },
            "decoder": decoder,
            "model": {
                "type": "WordLevel",
                "vocab": self.ids,
                "unk_token": self.tokens[self.unknown],
            },
        }

    def tokenizer_config(self, max_tokens: int) -> dict[str, Any]:
        """The contents of tokenizer_config.json."""
        return {
            "tokenizer_class": "PreTrainedTokenizerFast",
            **{f"{role}_token": self.tokens[index] for role, index in self.specials.items()},
            # Where a word can spell a special token, or hold one in a symbol, it must stay text.
            "split_special_tokens": not self.alphabet.by_character
            or not self.alphabet.declared
            or "<" in self.alphabet.codes,
            # `generate()` goes on from the last token, which must not be a pad.
            "padding_side": "left" if self.output.continues else "right",
            "model_max_length": max_tokens,
            "model_input_names": ["input_ids", "attention_mask"],
            "clean_up_tokenization_spaces": False,
        }
