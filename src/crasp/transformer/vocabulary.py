"""A model's tokens, and the tokenizer files that produce them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crasp.alphabet import Alphabet

ACCEPT, REJECT, ERROR = "<accept>", "<reject>", "<error>"
_SPECIAL = ("unk", "bos", "eos", "pad")

# The characters that str.split takes for white space, so that both read a word alike.
_SPACE = (
    r"\t-\r\x{1c}-\x{20}\x{85}\x{a0}\x{1680}\x{2000}-\x{200a}"
    r"\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}"
)


@dataclass(frozen=True)
class Vocabulary:
    """The symbols, then the special tokens, then the outputs. A symbol's id is its code."""

    alphabet: Alphabet
    tokens: tuple[str, ...]

    @staticmethod
    def of(alphabet: Alphabet) -> Vocabulary:
        specials = []
        for role in _SPECIAL:
            token = f"<{role}>"
            # A tokenizer would cut a special token out of a symbol that contained it.
            while any(token in symbol for symbol in alphabet.symbols):
                token = f"<{token}>"
            specials.append(token)
        outputs = [token for token in (ACCEPT, REJECT, ERROR) if token not in alphabet.codes]
        return Vocabulary(alphabet, (*alphabet.symbols, *specials, *outputs))

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}

    @cached_property
    def specials(self) -> dict[str, int]:
        return {role: self.alphabet.other + index for index, role in enumerate(_SPECIAL)}

    @property
    def unknown(self) -> int:
        return self.specials["unk"]

    @property
    def bos(self) -> int:
        return self.specials["bos"]

    @property
    def pad(self) -> int:
        return self.specials["pad"]

    def tokenizer(self) -> dict[str, Any]:
        """The contents of tokenizer.json."""
        bos = self.tokens[self.bos]
        start = {"SpecialToken": {"id": bos, "type_id": 0}}
        first, second = ({"Sequence": {"id": part, "type_id": 0}} for part in "AB")
        flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
        symbol = f"[^{_SPACE}]" + ("" if self.alphabet.by_character else "+")
        return {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [
                {"id": index, "content": self.tokens[index], "special": True, **flags}
                for index in self.specials.values()
            ],
            "normalizer": None,
            "pre_tokenizer": {
                "type": "Split",
                "pattern": {"Regex": symbol},
                "behavior": "Removed",
                "invert": True,
            },
            "post_processor": {
                "type": "TemplateProcessing",
                "single": [start, first],
                "pair": [start, first, second],
                "special_tokens": {bos: {"id": bos, "ids": [self.bos], "tokens": [bos]}},
            },
            "decoder": None,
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
            "model_max_length": max_tokens,
            "model_input_names": ["input_ids", "attention_mask"],
            "clean_up_tokenization_spaces": False,
        }
