"""A model's tokens, and the tokenizer files that produce them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

from crasp.base.alphabet import SPACES, Alphabet

ACCEPT, REJECT, ERROR = "<accept>", "<reject>", "<error>"
_SPECIAL = ("unk", "bos", "eos", "pad")

_SPACE = "".join(rf"\x{{{ord(space):x}}}" for space in SPACES)
_JOINED = {"type": "Fuse"}


@dataclass(frozen=True)
class Vocabulary:
    """The symbols, then the special tokens, then the outputs. A symbol's id is its code."""

    alphabet: Alphabet
    generator: bool
    first: ClassVar[int] = 0  # the id of the first symbol
    closing: ClassVar[int] = 0  # the EOS tokens that the tokenizer adds

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        # A recogniser never produces symbols, so one of them can double as an output.
        outputs = (ERROR,) if self.generator else (ACCEPT, REJECT, ERROR)
        symbols = self.alphabet.symbols
        return (
            *symbols,
            *self._special_tokens(symbols),
            *(x for x in outputs if x not in self.alphabet.codes),
        )

    @staticmethod
    def _special_tokens(symbols: Sequence[str]) -> list[str]:
        specials = []
        for role in _SPECIAL:
            token = f"<{role}>"
            # A tokenizer would cut a special token out of a symbol that contained it.
            while any(token in symbol for symbol in symbols):
                token = f"<{token}>"
            specials.append(token)
        return specials

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}

    @cached_property
    def specials(self) -> dict[str, int]:
        return {
            role: self.first + self.alphabet.other + index for index, role in enumerate(_SPECIAL)
        }

    @property
    def unknown(self) -> int:
        return self.specials["unk"]

    @property
    def bos(self) -> int:
        return self.specials["bos"]

    @property
    def eos(self) -> int:
        return self.specials["eos"]

    @property
    def pad(self) -> int:
        return self.specials["pad"]

    @property
    def next_tokens(self) -> list[int]:
        """What a generator can produce, in the order of its definitions: symbols, then EOS."""
        return [*range(self.unknown), self.eos]

    def __reduce__(self) -> tuple[type[Vocabulary], tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def token_ids(self) -> dict[str, int]:
        """The special tokens, as config.json names them."""
        return {f"{role}_token_id": self.specials[role] for role in ("bos", "eos", "pad")}

    def generation_config(self) -> dict[str, Any]:
        """Sample from the whole distribution, and stop at a dead end as at the end of a word."""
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
        elif self.generator and not self.alphabet.by_character:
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
            # A generator goes on from the last token, which must not be a pad.
            "padding_side": "left" if self.generator else "right",
            "model_max_length": max_tokens,
            "model_input_names": ["input_ids", "attention_mask"],
            "clean_up_tokenization_spaces": False,
        }
